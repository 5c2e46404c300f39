#include "engine/operator.h"

#include "repository/checkpoints.h"
#include "repository/nested.h"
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

/* What is done to an execution is done to the unfinished jobs that its instance has nested. */
typedef struct order {
  bool (*apply)(rb_db *db, const rb_worker *worker, const struct order *given, rb_error *error);
  const char *reason;
  bool forced;
} order;

static bool pass_on(rb_db *db, const rb_worker *parent, const order *given, rb_error *error) {
  rb_rows nested = {0};
  bool ok = rb_nested_unfinished(db, parent->execution.instance_id, &nested, error);
  for (size_t index = 0; ok && index < nested.count; index++) {
    rb_worker worker;
    ok = rb_probe_worker(db, rb_rows_at(&nested, index)->integer, &worker, error) &&
         given->apply(db, &worker, given, error);
  }
  rb_rows_free(&nested);
  return ok;
}

/* The workers of a nested job hold its lock, and not its parent's. */
static bool recover_if_dead(rb_db *db, const rb_worker *worker, const order *given,
                            rb_error *error) {
  if (!rb_is_running(worker->execution.status)) return true;
  return worker->alive && !given->forced
             ? rb_refuse_running(worker, error)
             : rb_mark_recovered(db, worker, given->reason, given->forced, error);
}

static bool evict(rb_db *db, const rb_worker *worker, const order *given, rb_error *error) {
  return db->driver->evict(db, (rb_lock){RB_LOCK_EXECUTION, worker->execution.id}, error) &&
         pass_on(db, worker, given, error);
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
            rb_audit_add(db, execution->id, &audit, error) &&
            pass_on(db, worker, &(order){recover_if_dead, reason, forced}, error);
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
  if (forced && !evict(db, &worker, &(order){.apply = evict}, error)) return false;
  bool ok = rb_db_begin(db, true, error) && rb_probe_worker(db, execution_id, &worker, error) &&
            recover_if_dead(db, &worker, &(order){recover_if_dead, reason, forced}, error);
  return rb_db_end(db, ok, error);
}

/* Leaves `worker` at the instance's last execution. */
static bool check_abandonable(rb_db *db, int64_t execution_id, rb_worker *worker, rb_error *error) {
  rb_instance instance = {0};
  int64_t parent_id = 0;
  bool ok = rb_probe_worker(db, execution_id, worker, error) &&
            rb_instance_load(db, worker->execution.instance_id, &instance, error) &&
            rb_probe_worker(db, instance.last_execution_id, worker, error) &&
            rb_nested_unfinished_parent(db, worker->execution.id, &parent_id, error);
  rb_instance_free(&instance);
  if (!ok) return false;
  if (rb_is_running(worker->execution.status)) return rb_refuse_running(worker, error);
  if (worker->execution.status == RB_COMPLETED) {
    return rb_fail(error, "already_complete",
                   "execution %" PRId64
                   " has completed this instance, so there is nothing to abandon",
                   worker->execution.id);
  }
  if (!parent_id) return true;
  return rb_fail(error, "usage",
                 "execution %" PRId64 " is nested in a job that cannot finish without it; "
                 "`rebatch abandon %" PRId64 "` gives up both",
                 execution_id, parent_id);
}

/* A nested job is left running if the worker of a part died in it. */
static bool abandon(rb_db *db, const rb_worker *worker, const order *given, rb_error *error) {
  const rb_audit audit = {.action = "abandon", .reason = given->reason};
  rb_instance instance = {0};
  bool ok =
      recover_if_dead(db, worker, given, error) &&
      rb_instance_load(db, worker->execution.instance_id, &instance, error) &&
      (instance.status == RB_ABANDONED || (rb_execution_abandon(db, &instance, error) &&
                                           rb_audit_add(db, worker->execution.id, &audit, error) &&
                                           pass_on(db, worker, given, error)));
  rb_instance_free(&instance);
  return ok;
}

bool rb_abandon(rb_db *db, int64_t execution_id, const char *reason, rb_error *error) {
  rb_worker worker;
  bool ok = check_abandonable(db, execution_id, &worker, error) && rb_db_begin(db, true, error) &&
            check_abandonable(db, execution_id, &worker, error) &&
            abandon(db, &worker, &(order){abandon, reason, false}, error);
  return rb_db_end(db, ok, error);
}

static bool mark_stopping(rb_db *db, const rb_worker *worker, const order *given, rb_error *error) {
  const rb_audit audit = {.action = "stop", .reason = given->reason};
  int64_t id = worker->execution.id;
  return worker->execution.status != RB_STARTED ||
         (rb_execution_mark_stopping(db, id, error) && rb_audit_add(db, id, &audit, error) &&
          pass_on(db, worker, given, error));
}

static bool store_stop_request(rb_db *db, int64_t execution_id, const char *reason,
                               rb_error *error) {
  rb_worker worker = {0};
  bool ok = rb_db_begin(db, true, error) &&
            rb_execution_load(db, execution_id, &worker.execution, error) &&
            mark_stopping(db, &worker, &(order){mark_stopping, reason, false}, error);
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
