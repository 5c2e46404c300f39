/* The step executor. */
#ifndef REBATCH_ENGINE_STEP_H
#define REBATCH_ENGINE_STEP_H

#include "engine/attempt.h"

/* Runs or resumes one visit to a step, or one part. If that has completed already, and is not to be
 * run again, it only gives the stored outcome. */
void rb_run_step(rb_run *run, const rb_assignment *work, rb_outcome *outcome);
/* Brings the repository up to date with the own databases of the steps that were cut short. */
bool rb_reconcile(rb_run *run, rb_error *error);

#endif
