#include "engine/operator.h"

#include "repository/checkpoints.h"
#include "repository/steps.h"

#include <inttypes.h>
#include <math.h>

static const double STOP_PATIENCE_SECONDS = 1;

bool rb_probe_worker(rb_db *db, int64_t execution_id, rb_worker *worker, rb_error *error) {
  rb_execution *execution = &worker->execution;
  worker->alive = false;
  if (!rb_execution_load(db, execution_id, execution, error)) return false;
  if (!execution->id) {
    return rb_fail(error, "not_found", "there is no execution %" PRId64 "; see `rebatch list`",
                   execution_id);
  }
  if (!rb_is_running(execution->status)) return true;
  rb_lock lock = {RB_LOCK_EXECUTION, execution_id};
  /* The lock is free too if the worker has just finished, so the status is read once more. */
  return db->driver->is_locked(db, lock, &worker->alive, error) &&
         (worker->alive || rb_execution_load(db, execution_id, execution, error));
}

bool rb_refuse_running(const rb_worker *worker, rb_error *error) {
  int64_t id = worker->execution.id;
  if (worker->alive) {
    return rb_fail(error, "already_running",
                   "execution %" PRId64 " is still running, as %s; wait for it, or "
                   "`rebatch stop %" PRId64 "`",
                   id, worker->execution.worker, id);
  }
  return rb_fail(error, "orphaned",
                 "execution %" PRId64
                 " is orphaned: its worker, %s, died. See `rebatch show %" PRId64
                 "`, then `rebatch recover %" PRId64 "` and run the job again, or run it with "
                 "--recover (recover = true)",
                 id, worker->execution.worker, id, id);
}

bool rb_mark_recovered(rb_db *db, const rb_worker *worker, const char *reason, bool forced,
                       rb_error *error) {
  const rb_execution *execution = &worker->execution;
  const rb_audit audit = {
      .action = forced ? "force_recover" : "recover",
      .reason = reason,
      .proof = forced ? "forced: its database sessions were ended, and then its lock was free"
                      : db->driver->death_proof};
  rb_outcome outcome = {.status = RB_FAILED};
  rb_fail(&outcome.error, "worker_lost", "the worker, %s, %s; run the job again to resume",
          execution->worker, forced ? "was cut off by a forced recovery" : "died");
  rb_instance instance = {0};
  bool ok = rb_instance_load(db, execution->instance_id, &instance, error) &&
            rb_checkpoint_revoke(db, &(rb_checkpoint_key){.instance = instance.key.data}, error) &&
            rb_execution_end(db, execution->id, &instance, &outcome, true, error) &&
            rb_steps_recover(db, execution->id, NULL, &outcome.error, error) &&
            rb_audit_add(db, execution->id, &audit, error);
  rb_instance_free(&instance);
  rb_outcome_free(&outcome);
  return ok;
}

bool rb_recover(rb_db *db, int64_t execution_id, const char *reason, bool force, rb_error *error) {
  rb_worker worker;
  if (!rb_probe_worker(db, execution_id, &worker, error)) return false;
  if (!rb_is_running(worker.execution.status)) return true;
  bool forced = worker.alive && force && db->driver->evict;
  if (worker.alive && !forced) {
    rb_refuse_running(&worker, error);
    if (force) {
      rb_buffer_append_text(&error->message, ". On SQLite nothing needs force: kill the process");
    }
    return false;
  }
  if (forced && !db->driver->evict(db, (rb_lock){RB_LOCK_EXECUTION, execution_id}, error)) {
    return false;
  }
  bool ok = rb_db_begin(db, true, error) && rb_probe_worker(db, execution_id, &worker, error);
  if (ok && rb_is_running(worker.execution.status)) {
    ok = worker.alive && !forced ? rb_refuse_running(&worker, error)
                                 : rb_mark_recovered(db, &worker, reason, forced, error);
  }
  return rb_db_end(db, ok, error);
}

static bool check_abandonable(rb_db *db, int64_t execution_id, rb_instance *instance,
                              rb_error *error) {
  rb_worker worker;
  if (!rb_probe_worker(db, execution_id, &worker, error) ||
      !rb_instance_load(db, worker.execution.instance_id, instance, error) ||
      !rb_probe_worker(db, instance->last_execution_id, &worker, error)) {
    return false;
  }
  if (rb_is_running(worker.execution.status)) return rb_refuse_running(&worker, error);
  return worker.execution.status != RB_COMPLETED ||
         rb_fail(error, "already_complete",
                 "execution %" PRId64
                 " has completed this instance, so there is nothing to abandon",
                 instance->last_execution_id);
}

bool rb_abandon(rb_db *db, int64_t execution_id, const char *reason, rb_error *error) {
  const rb_audit audit = {.action = "abandon", .reason = reason};
  rb_instance instance = {0};
  bool ok = check_abandonable(db, execution_id, &instance, error) && rb_db_begin(db, true, error) &&
            check_abandonable(db, execution_id, &instance, error);
  if (ok && instance.status != RB_ABANDONED) {
    ok = rb_execution_abandon(db, &instance, error) &&
         rb_audit_add(db, instance.last_execution_id, &audit, error);
  }
  rb_instance_free(&instance);
  return rb_db_end(db, ok, error);
}

static bool store_stop_request(rb_db *db, int64_t execution_id, const char *reason,
                               rb_error *error) {
  const rb_audit audit = {.action = "stop", .reason = reason};
  rb_execution execution;
  bool ok = rb_db_begin(db, true, error) && rb_execution_load(db, execution_id, &execution, error);
  if (ok && execution.status == RB_STARTED) {
    ok = rb_execution_mark_stopping(db, execution_id, error) &&
         rb_audit_add(db, execution_id, &audit, error);
  }
  return rb_db_end(db, ok, error);
}

/* Where the worker itself may hold the only write lock, the request does not wait for it, but goes
 * by the flag alone. The worker then writes the audit entry. */
bool rb_request_stop(rb_db *db, int64_t execution_id, const char *reason, rb_error *error) {
  rb_worker worker;
  if (!rb_probe_worker(db, execution_id, &worker, error)) return false;
  if (!rb_is_running(worker.execution.status)) return true;
  if (!worker.alive) return rb_refuse_running(&worker, error);
  if (!db->driver->set_stop_flag) return store_stop_request(db, execution_id, reason, error);

  double busy_seconds = db->busy_seconds;
  db->busy_seconds = fmin(busy_seconds, STOP_PATIENCE_SECONDS);
  bool stored = store_stop_request(db, execution_id, reason, error);
  db->busy_seconds = busy_seconds;
  if (!stored && !rb_error_is(error, "busy")) return false;
  rb_error_free(error);
  return db->driver->set_stop_flag(db, execution_id, true, error);
}
