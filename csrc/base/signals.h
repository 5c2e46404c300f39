/* SIGINT, SIGTERM and SIGHUP as a request to stop. A second SIGINT or SIGTERM ends the process.
 * SIGHUP never does, since a closing terminal sends it twice, and under nohup it stays ignored. */
#ifndef REBATCH_BASE_SIGNALS_H
#define REBATCH_BASE_SIGNALS_H

#include <stdbool.h>

void rb_signals_catch(void);
/* Gives the signals back to the handlers they had before. */
void rb_signals_release(void);
bool rb_signalled(void);

#endif
