/* Keeps a callback's os.exit(0) from passing for the success of an unfinished execution: the
 * process says so, and exits with 1. Any other status is left as it is, and so is a forked child's.
 */
#ifndef REBATCH_BASE_EXIT_GUARD_H
#define REBATCH_BASE_EXIT_GUARD_H

#include <stdint.h>

void rb_exit_guard_raise(int64_t execution_id);
void rb_exit_guard_lower(void);

#endif
