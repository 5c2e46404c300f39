/* Running one part, in the manager's process or in a worker. */
#include "engine/partition.h"

#include "engine/flow.h"
#include "engine/step.h"

#include <inttypes.h>
#include <stdio.h>

static const double LOCK_POLL_SECONDS = 0.1;

/* A branch is named for its first step. */
static const rb_flow *find_branch(const rb_step *step, const char *part) {
  for (size_t index = 0; index < step->branch_count; index++) {
    if (strcmp(step->branches[index].steps->name, part) == 0) return &step->branches[index];
  }
  return NULL;
}

/* A branch with steps that run on every execution is due again for each new manager. */
rb_part_visit rb_visit_of_part(const rb_step *step, const rb_checkpoint *manager,
                               const char *part) {
  const rb_flow *branch = find_branch(step, part);
  rb_part_visit visit;
  if (branch && rb_flow_repeats(branch)) {
    snprintf(visit.text, sizeof visit.text, "%" PRId64 "/%" PRId64, manager->round, manager->token);
  } else {
    snprintf(visit.text, sizeof visit.text, "%" PRId64, manager->round);
  }
  return visit;
}

bool rb_run_branch(rb_attempt *attempt, rb_error *error) {
  const rb_flow *branch = find_branch(attempt->step, attempt->work.part);
  if (!branch) {
    return rb_fail(error, "definition_changed",
                   "the split no longer has a branch that starts with \"%s\"", attempt->work.part);
  }
  rb_outcome outcome = {0};
  rb_run_flow(attempt->run, branch, attempt->work.manager_round, &outcome);
  bool completed = outcome.status == RB_COMPLETED;
  attempt->stopped = outcome.status == RB_STOPPED;
  rb_error_move(error, &outcome.error);
  rb_outcome_free(&outcome);
  return completed;
}

bool rb_fail_part_lost(const rb_step *step, const char *part, rb_error *error) {
  return rb_fail(error, "worker_lost",
                 "the worker for \"%s:%s\" died, or never started; run the job again to resume it",
                 step->name, part);
}

static bool mark_lost(rb_run *run, const char *step, const char *part, const rb_error *cause,
                      rb_error *error) {
  rb_db *db = run->repository->db;
  return rb_checkpoint_revoke(db, &(rb_checkpoint_key){run->instance.key.data, step, part},
                              error) &&
         rb_steps_recover(db, run->execution_id, &(rb_step_name){run->instance.id, step, part},
                          cause, error);
}

bool rb_mark_part_lost(rb_run *run, const rb_step *step, const char *part, rb_error *error) {
  const rb_flow *branch = find_branch(step, part);
  rb_error cause = {0};
  rb_fail_part_lost(step, part, &cause);
  bool ok = mark_lost(run, step->name, part, &cause, error);
  for (size_t index = 0; ok && branch && index < branch->count; index++) {
    ok = mark_lost(run, branch->steps[index].name, "", &cause, error);
  }
  rb_error_free(&cause);
  return ok;
}

/* A scheduler may start a task again while its old self still runs. The new one waits its turn, and
 * an attempt that it then finds running has no worker. */
static bool take_turn(rb_run *run, const rb_step *step, const char *part, rb_lock lock, bool *taken,
                      rb_error *error) {
  rb_db *db = run->repository->db;
  do {
    if (!db->driver->lock(db, lock, taken, error)) return false;
  } while (!*taken && rb_run_wait(run, LOCK_POLL_SECONDS));
  return !*taken ||
         rb_db_end(db, rb_run_hold(run, error) && rb_mark_part_lost(run, step, part, error), error);
}

void rb_run_part(rb_run *run, const rb_step *step, const rb_checkpoint *manager,
                 const rb_value *part, rb_outcome *outcome) {
  rb_db *db = run->repository->db;
  const char *name = part[RB_PART_NAME].bytes;
  const rb_part_visit visit = rb_visit_of_part(step, manager, name);
  const rb_assignment work = {.step = step,
                              .visit = visit.text,
                              .part = name,
                              .part_values = part[RB_PART_VALUES].bytes,
                              .manager_round = manager->round,
                              .side_by_side = true};
  const rb_lock lock = {RB_LOCK_PART, part[RB_PART_ID].integer};
  bool taken = false;
  rb_outcome_free(outcome);
  if (!take_turn(run, step, name, lock, &taken, &outcome->error)) {
    outcome->status = RB_FAILED;
  } else if (!taken) {
    outcome->status = RB_STOPPED;
  } else {
    rb_run_step(run, &work, outcome);
  }
  if (taken) db->driver->unlock(db, lock);
}
