/* A thread that runs one task at a time for its owner. */
#ifndef REBATCH_BASE_HELPER_H
#define REBATCH_BASE_HELPER_H

#include "base/error.h"

typedef struct rb_helper rb_helper;

rb_helper *rb_helper_start(void (*task)(void *argument), void *argument, rb_error *error);
/* Has the task run once more. The run before must have been waited for. */
void rb_helper_wake(rb_helper *helper);
/* Returns once the task is not running; all that it wrote is then visible. The task
 * itself may call it, and does not wait. */
void rb_helper_wait(rb_helper *helper);
/* Waits, and ends the thread. Accepts NULL. */
void rb_helper_free(rb_helper *helper);

/* Between these two no task runs, so that what the whole process shares can be changed. */
void rb_helpers_pause(void);
void rb_helpers_resume(void);

#endif
