/* The engine's entry points. Each takes an rb_run that the caller has begun, and will free. */
#ifndef REBATCH_ENGINE_ENGINE_H
#define REBATCH_ENGINE_ENGINE_H

#include "engine/run.h"

/* Launches the job and runs it to its end. An outcome with no status is a refusal. */
void rb_run_job(rb_run *run, rb_outcome *outcome);
/* Runs one part for an execution that another process manages. The part is named, or else it is the
 * one at `position` in the plan, from 1. An outcome with no status is a refusal. */
void rb_run_worker(rb_run *run, const char *step, const char *part, int64_t position,
                   rb_outcome *outcome);
/* Reads and processes up to `limit` records of each chunk step, from its start. Stores nothing. */
void rb_dry_run(rb_run *run, int64_t limit, rb_outcome *outcome);

#endif
