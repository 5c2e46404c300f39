/* Steps that are run as parts: those with a `partition`, and splits, whose parts are branches.
 * The step's own attempt is the manager. It believes only the repository about what parts did. */
#ifndef REBATCH_ENGINE_PARTITION_H
#define REBATCH_ENGINE_PARTITION_H

#include "engine/attempt.h"

bool rb_manage_parts(rb_attempt *manager, rb_error *error);
/* Runs one part of a stored plan, under its lock. `manager` is the step's own checkpoint. */
void rb_run_part(rb_run *run, const rb_step *step, const rb_checkpoint *manager,
                 const rb_value *part, rb_outcome *outcome);
/* The body of a split's part. */
bool rb_run_branch(rb_attempt *attempt, rb_error *error);
/* The visit that a part's checkpoint must have completed to count for this manager. */
typedef struct rb_part_visit {
  char text[48];
} rb_part_visit;
rb_part_visit rb_visit_of_part(const rb_step *step, const rb_checkpoint *manager, const char *part);
/* In the caller's transaction: ends a part's attempt whose worker has died, and fences it out. */
bool rb_mark_part_lost(rb_run *run, const rb_step *step, const char *part, rb_error *error);
bool rb_fail_part_lost(const rb_step *step, const char *part, rb_error *error);

#endif
