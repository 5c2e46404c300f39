/* The restart rules: whether a job may start, and as an execution of which instance. */
#ifndef REBATCH_ENGINE_LAUNCH_H
#define REBATCH_ENGINE_LAUNCH_H

#include "engine/run.h"

/* Stores a new execution and takes its lock. A refusal stores nothing, takes no write lock, and has
 * the API's error code as its kind. */
bool rb_launch(rb_run *run, rb_error *error);

#endif
