/* SIGINT and SIGTERM as a request to stop. A second signal ends the process. */
#ifndef REBATCH_BASE_SIGNALS_H
#define REBATCH_BASE_SIGNALS_H

#include <stdbool.h>

void rb_signals_catch(void);
/* Gives the signals back to the handlers they had before. */
void rb_signals_release(void);
bool rb_signalled(void);

#endif
