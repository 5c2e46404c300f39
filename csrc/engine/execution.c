/* An execution from its launch to its end. */
#include "engine/engine.h"

#include "base/exit_guard.h"
#include "engine/flow.h"
#include "engine/launch.h"
#include "engine/step.h"

/* Job listeners get a scope of their own. What before_job puts in job_state commits with the first
 * step that runs. */
static bool notify(rb_run *run, rb_event_type type, rb_error *error) {
  rb_transaction transaction = {.db = run->repository->db};
  const rb_scope_setup setup = {.part = "",
                                .job_state = rb_buffer_text(&run->job_state),
                                .instance_id = run->instance.id,
                                .execution_id = run->execution_id,
                                .transaction = &transaction,
                                .stop_called = &run->stop_called};
  rb_scope *scope = run->calls->enter(run->host, &setup, error);
  if (!scope) return false;
  rb_checkpoint after = {0};
  bool ok = run->calls->notify(scope, &(rb_event){.type = type}, error) &&
            (type != RB_BEFORE_JOB || run->calls->save(scope, &after, error));
  const char *job_state = rb_buffer_text(&after.states[RB_JOB_STATE]);
  if (ok && type == RB_BEFORE_JOB && strcmp(job_state, setup.job_state) != 0) {
    rb_buffer_set(&run->job_state, job_state);
    run->job_state_is_unsaved = true;
    ok = rb_check_buffer(&run->job_state, error);
  }
  rb_checkpoint_free(&after);
  run->calls->leave(scope);
  return ok;
}

/* A stop that came by the flag alone has not been audited by its sender. */
static bool audit_flagged_stop(rb_run *run, rb_error *error) {
  rb_db *db = run->repository->db;
  if (!db->driver->stop_flag || !db->driver->stop_flag(db, run->execution_id)) return true;
  const rb_audit audit = {
      .action = "stop", .who = "unknown", .reason = "asked while the worker was writing"};
  rb_execution execution;
  return rb_execution_load(db, run->execution_id, &execution, error) &&
         (execution.status != RB_STARTED || rb_audit_add(db, run->execution_id, &audit, error));
}

/* If the end cannot be stored, the execution is left as a crash would leave it. */
static bool record_end(rb_run *run, rb_outcome *outcome) {
  rb_db *db = run->repository->db;
  rb_error error = {0};
  /* A step whose own end could not be stored must not be left running. */
  bool ok = rb_db_begin(db, true, &error) && audit_flagged_stop(run, &error) &&
            rb_execution_end(db, run->execution_id, &run->instance, outcome, false, &error) &&
            rb_steps_recover(db, run->execution_id, NULL, &outcome->error, &error);
  if (rb_db_end(db, ok, &error)) return true;
  if (outcome->status == RB_FAILED) {
    rb_run_warn(run, "storing the end of the execution", &error);
  } else {
    outcome->status = RB_FAILED;
    rb_error_move(&outcome->error, &error);
  }
  return false;
}

static void announce_end(rb_run *run) {
  rb_error failure = {0};
  if (!notify(run, RB_AFTER_JOB, &failure)) rb_run_warn(run, "an after_job listener", &failure);
  rb_run_store_warnings(run);
}

void rb_run_job(rb_run *run, rb_outcome *outcome) {
  rb_db *db = run->repository->db;
  rb_error *error = &outcome->error;
  if (!rb_launch(run, error)) return;
  if (!run->parent) rb_exit_guard_raise(run->execution_id);
  if (notify(run, RB_JOB_STARTED, error) && rb_reconcile(run, error) &&
      notify(run, RB_BEFORE_JOB, error)) {
    rb_run_flow(run, &run->job->flow, 0, outcome);
  } else {
    outcome->status = RB_FAILED;
  }
  bool recorded = record_end(run, outcome);
  db->driver->unlock(db, (rb_lock){RB_LOCK_EXECUTION, run->execution_id});
  if (run->parent && recorded) rb_tell_parent(run, outcome);
  if (!run->parent && outcome->status == RB_COMPLETED) rb_exit_guard_lower();
  if (recorded) announce_end(run);
  if (!run->parent) rb_exit_guard_lower();
}
