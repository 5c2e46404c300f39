/* A process that runs one part for a manager elsewhere. */
#include "engine/engine.h"

#include "base/exit_guard.h"
#include "engine/operator.h"
#include "engine/partition.h"

#include <inttypes.h>

/* The worker shares the execution's lock, so that nobody can recover the execution under it even
 * if the manager dies. */
static bool join_execution(rb_run *run, bool *locked, rb_error *error) {
  rb_db *db = run->repository->db;
  rb_worker manager;
  if (!rb_probe_worker(db, run->execution_id, &manager, error)) return false;
  if (!rb_is_running(manager.execution.status)) {
    return rb_fail(error, "stopped", "execution %" PRId64 " is %s, and needs no more workers",
                   run->execution_id, rb_status_name(manager.execution.status));
  }
  if (!manager.alive) return rb_refuse_running(&manager, error);
  run->stopping = manager.execution.status == RB_STOPPING;
  run->first_token = 0; /* only the manager knows which work came before this execution */
  return rb_prepare_target(db, error) &&
         db->driver->lock(db, (rb_lock){RB_LOCK_EXECUTION, run->execution_id}, locked, error) &&
         rb_instance_load(db, manager.execution.instance_id, &run->instance, error) &&
         rb_job_state_load(db, run->instance.key.data, &run->job_state, &run->job_state_version,
                           error);
}

static bool check_version(const rb_run *run, rb_error *error) {
  return strcmp(rb_buffer_text(&run->instance.version), run->job->record.version) == 0 ||
         rb_fail(error, "definition_changed",
                 "the job's file now has another version than execution %" PRId64 " began with",
                 run->execution_id);
}

static void work(rb_run *run, const char *step_name, const char *part, int64_t position,
                 rb_outcome *outcome) {
  rb_db *db = run->repository->db;
  rb_error *error = &outcome->error;
  const rb_step *step = rb_find_step(&run->job->flow, step_name);
  rb_checkpoint manager = {0};
  rb_rows planned = {0};
  if (rb_checkpoint_load(db, &(rb_checkpoint_key){run->instance.key.data, step_name, ""}, &manager,
                         error) &&
      rb_plan_find(db, &(rb_step_name){run->instance.id, step_name, part}, position, &planned,
                   error)) {
    if (step && planned.count) {
      rb_exit_guard_raise(run->execution_id);
      rb_run_part(run, step, &manager, planned.cells, outcome);
      rb_exit_guard_lower();
    } else {
      rb_fail(error, "not_found", "execution %" PRId64 " has planned no such part of a step \"%s\"",
              run->execution_id, step_name);
    }
  }
  rb_rows_free(&planned);
  rb_checkpoint_free(&manager);
}

void rb_run_worker(rb_run *run, const char *step, const char *part, int64_t position,
                   rb_outcome *outcome) {
  rb_db *db = run->repository->db;
  bool locked = false;
  if (join_execution(run, &locked, &outcome->error) && check_version(run, &outcome->error)) {
    work(run, step, part, position, outcome);
  }
  /* ctx:stop() means the whole job, while a signal may mean only that this task is being moved. */
  rb_error failure = {0};
  if (run->stop_called &&
      !rb_request_stop(db, run->execution_id, "a part called ctx:stop()", &failure)) {
    rb_run_warn(run, "passing on ctx:stop()", &failure);
  }
  if (locked) db->driver->unlock(db, (rb_lock){RB_LOCK_EXECUTION, run->execution_id});
}
