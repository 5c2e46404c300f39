/* Which step comes next. */
#ifndef REBATCH_ENGINE_FLOW_H
#define REBATCH_ENGINE_FLOW_H

#include "engine/run.h"

/* Walks a list of steps from its first, following the visits that the instance has stored for as
 * far as they go. In a branch of a split, `split_round` tells its visits from those of the split's
 * other rounds; it is 0 for the job's own list. */
void rb_run_flow(rb_run *run, const rb_flow *flow, int64_t split_round, rb_outcome *outcome);

#endif
