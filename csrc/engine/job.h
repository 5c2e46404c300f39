/* A job's definition, as far as the engine needs it. The binding builds and owns it, and the Lua
 * library has checked it. */
#ifndef REBATCH_ENGINE_JOB_H
#define REBATCH_ENGINE_JOB_H

#include "repository/executions.h"

typedef enum rb_step_kind {
  RB_CHUNK_STEP,
  RB_TASKLET_STEP,
  RB_DECISION,
  RB_PARTITIONED_STEP,
  RB_SPLIT,
  RB_JOB_STEP,
} rb_step_kind;

typedef enum rb_action { RB_GO_ON, RB_GO_TO, RB_COMPLETE, RB_FAIL, RB_STOP } rb_action;

/* The names of the kinds and actions above, as they are stored. Each list ends in NULL. */
extern const char *const rb_step_kind_names[];
extern const char *const rb_action_names[];

typedef struct rb_route {
  rb_action action;
  const char *target; /* a step's name, or the job's exit code; "" for the default */
} rb_route;

typedef struct rb_transition {
  const char *pattern;
  rb_route route;
} rb_transition;

/* Which errors a skip or retry rule covers. */
typedef struct rb_rule {
  const char **kinds; /* NULL if the host must be asked */
  size_t count;
} rb_rule;

typedef struct rb_retry {
  int64_t attempts; /* 0 if there is no rule */
  double delay_seconds;
  double multiplier;
  double max_delay_seconds;
  rb_rule on;
} rb_retry;

typedef enum rb_overlap { RB_OVERLAP_IF_UNSEEN, RB_OVERLAP_NEVER, RB_OVERLAP_ASKED } rb_overlap;

typedef struct rb_flow {
  struct rb_step *steps;
  size_t count;
} rb_flow;

typedef struct rb_step {
  const char *name;
  rb_step_kind kind;
  bool nests_job; /* itself, or in each of its parts */
  bool allow_start_if_complete;
  int64_t start_limit; /* 0 for none */
  rb_transition *transitions;
  size_t transition_count;

  double pause_seconds;
  rb_overlap overlap;
  bool skips;
  double skip_ratio; /* the largest share that may be skipped */
  rb_rule skip_on;
  rb_retry retry;

  rb_flow *branches;
  size_t branch_count;
} rb_step;

typedef struct rb_job {
  rb_job_record record;
  bool restartable;
  rb_flow flow;
} rb_job;

/* Looks inside splits too. NULL if there is no such step. */
const rb_step *rb_find_step(const rb_flow *flow, const char *name);
/* Whether a restart must enter the step, or the flow, though it has completed. */
bool rb_step_repeats(const rb_step *step);
bool rb_flow_repeats(const rb_flow *flow);
/* The transition that fits an exit code best, or NULL. */
const rb_route *rb_match_route(const rb_step *step, const char *exit_code);

#endif
