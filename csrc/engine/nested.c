/* A step that runs another job. That is a run of its own, in this process and this repository. */
#include "repository/nested.h"

#include "engine/attempt.h"

/* Only a failure of the nested job itself may be routed. After any other, that job has work left
 * that nobody has judged. */
bool rb_run_nested(rb_attempt *attempt, rb_error *error) {
  rb_run *run = attempt->run;
  bool again = false;
  attempt->unroutable = true;
  run->nesting = attempt;
  bool ok = attempt->calls->execute(attempt->scope, "", &again, error);
  run->nesting = NULL;
  if (attempt->stopped) return rb_attempt_stop(attempt, error);
  if (ok) attempt->unroutable = false;
  return ok;
}

/* A later request to stop the parent finds the link, and an earlier one is seen here. */
bool rb_join_parent(rb_run *run, int64_t execution_id, rb_error *error) {
  rb_db *db = run->repository->db;
  int64_t parent_id = run->parent->run->execution_id;
  rb_execution parent;
  return rb_execution_hold(db, parent_id, error) &&
         rb_nested_link(db, execution_id, run->job->record.identifying_params, run->parent->id,
                        error) &&
         rb_execution_load(db, parent_id, &parent, error) &&
         (parent.status != RB_STOPPING || rb_execution_mark_stopping(db, execution_id, error));
}

void rb_tell_parent(const rb_run *run, const rb_outcome *outcome) {
  run->parent->stopped = outcome->status == RB_STOPPED;
  run->parent->unroutable = outcome->status != RB_FAILED || !outcome->routable;
}
