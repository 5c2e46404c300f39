#ifndef REBATCH_BINDING_RUN_H
#define REBATCH_BINDING_RUN_H

#include "engine/run.h"

/* The run whose callback is executing on this thread, or NULL. */
rb_run *rb_lua_current_run(void);

#endif
