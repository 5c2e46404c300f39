#include "engine/launch.h"

#include "engine/attempt.h"
#include "engine/operator.h"
#include "repository/steps.h"

#include <inttypes.h>

typedef enum verdict { START_NEW_INSTANCE, RESUME, RECOVER_AND_RESUME } verdict;

/* Ends a refusal. An orphan cannot be abandoned until it has been recovered. */
static bool advise_starting_afresh(const rb_run *run, rb_error *error) {
  if (rb_is_running(run->instance.status)) {
    rb_buffer_format(&error->message, "`rebatch recover %" PRId64 "` and ", run->execution_id);
  }
  rb_buffer_format(&error->message,
                   "`rebatch abandon %" PRId64
                   "`, undo what it wrote, and run it with --next to start afresh",
                   run->execution_id);
  return false;
}

static bool check_step_remains(const rb_run *run, const char *name, const char *kind,
                               rb_error *error) {
  const rb_step *step = rb_find_step(&run->job->flow, name);
  if (step && (!kind || strcmp(kind, rb_step_kind_names[step->kind]) == 0)) return true;
  rb_fail(error, "definition_changed",
          "execution %" PRId64 " of %s is unfinished and has reached the step \"%s\", which %s; "
          "put the step back as it was, or ",
          run->execution_id, run->job->record.job, name,
          step ? "is now of another kind" : "the job no longer has");
  return advise_starting_afresh(run, error);
}

static bool check_definition(const rb_run *run, rb_error *error) {
  const rb_job_record *record = &run->job->record;
  const char *version = rb_buffer_text(&run->instance.version);
  if (strcmp(version, record->version) != 0) {
    rb_fail(error, "definition_changed",
            "execution %" PRId64 " of %s is unfinished and began with version \"%s\", not "
            "\"%s\"; finish it with that version, or ",
            run->execution_id, record->job, version, record->version);
    return advise_starting_afresh(run, error);
  }
  rb_db *db = run->repository->db;
  rb_rows rows = {0};
  bool ok = rb_checkpoints_begun(db, run->instance.key.data, &rows, error);
  for (size_t index = 0; ok && index < rows.count; index++) {
    const rb_value *begun = rb_rows_at(&rows, index);
    ok = check_step_remains(run, begun[RB_BEGUN_STEP].bytes, begun[RB_BEGUN_KIND].bytes, error);
  }
  ok = ok && rb_visit_targets(db, run->instance.id, &rows, error);
  for (size_t index = 0; ok && index < rows.count; index++) {
    ok = check_step_remains(run, rb_rows_at(&rows, index)->bytes, NULL, error);
  }
  rb_rows_free(&rows);
  return ok;
}

static bool check_restartable(const rb_run *run, rb_error *error) {
  if (run->job->restartable) return check_definition(run, error);
  rb_fail(error, "not_restartable",
          "execution %" PRId64 " of %s did not finish, and the job has restartable = false; ",
          run->execution_id, run->job->record.job);
  return advise_starting_afresh(run, error);
}

static bool load_instance(rb_run *run, rb_worker *worker, rb_error *error) {
  rb_db *db = run->repository->db;
  rb_instance *instance = &run->instance;
  int64_t id = run->options.instance_id;
  if (!(id ? rb_instance_load(db, id, instance, error)
           : rb_instance_load_newest(db, &run->job->record, instance, error))) {
    return false;
  }
  run->execution_id = instance->last_execution_id;
  if (!rb_is_running(instance->status)) return true;
  if (!rb_probe_worker(db, run->execution_id, worker, error)) return false;
  instance->status = worker->execution.status;
  return true;
}

static bool judge(rb_run *run, rb_worker *worker, verdict *result, rb_error *error) {
  if (!load_instance(run, worker, error)) return false;
  const char *job = run->job->record.job;
  switch (run->instance.status) {
  case RB_NO_STATUS:
    *result = START_NEW_INSTANCE;
    return true;
  case RB_FAILED:
  case RB_STOPPED:
    *result = RESUME;
    return check_restartable(run, error);
  case RB_STARTED:
  case RB_STOPPING:
    *result = RECOVER_AND_RESUME;
    if (worker->alive || !run->options.recover) return rb_refuse_running(worker, error);
    return check_restartable(run, error);
  case RB_COMPLETED:
    *result = START_NEW_INSTANCE;
    return run->options.next || rb_fail(error, "already_complete",
                                        "%s has already completed with these parameters; give it "
                                        "others, or run it with --next "
                                        "(next = true) to do the same work once more",
                                        job);
  case RB_ABANDONED:
  default:
    *result = START_NEW_INSTANCE;
    return run->options.next ||
           rb_fail(
               error, "abandoned",
               "%s was abandoned with these parameters; use --next (next = true) to start afresh",
               job);
  }
}

/* A typo in a parameter, or yesterday's date, easily leaves work behind. */
static bool warn_of_unfinished(const rb_run *run, rb_status status, rb_buffer *warnings,
                               rb_error *error) {
  enum { MOST_NAMED = 3, MOST_PROBED = 100 };
  rb_db *db = run->repository->db;
  rb_rows rows = {0};
  bool running = rb_is_running(status);
  bool ok = rb_instances_with_status(db, run->job->record.job, status,
                                     running ? MOST_PROBED : MOST_NAMED, &rows, error);
  for (size_t index = 0, named = 0; ok && index < rows.count && named < MOST_NAMED; index++) {
    const rb_value *row = rb_rows_at(&rows, index);
    int64_t id = rb_cell_integer(&row[0]);
    rb_worker worker = {0};
    ok = !running || rb_probe_worker(db, id, &worker, error);
    if (!ok || worker.alive) continue;
    named++;
    rb_buffer_format(warnings,
                     "another instance of %s, with the parameters %s, is unfinished: execution "
                     "%" PRId64 " is %s; see `rebatch show %" PRId64 "`\n",
                     run->job->record.job, rb_cell_text(&row[1]), id,
                     running ? "orphaned" : rb_status_name(status), id);
  }
  rb_rows_free(&rows);
  return ok;
}

static bool create_instance(rb_run *run, rb_buffer *warnings, rb_error *error) {
  return warn_of_unfinished(run, RB_STARTED, warnings, error) &&
         warn_of_unfinished(run, RB_STOPPING, warnings, error) &&
         warn_of_unfinished(run, RB_FAILED, warnings, error) &&
         warn_of_unfinished(run, RB_STOPPED, warnings, error) &&
         rb_instance_create(run->repository, &run->job->record, &run->instance, error);
}

static bool store_execution(rb_run *run, int64_t *id, rb_error *error) {
  rb_db *db = run->repository->db;
  const rb_audit accepted = {.action = "accept_changed_input"};
  rb_worker worker = {0};
  verdict result = RESUME;
  rb_buffer warnings = {0};
  bool ok = judge(run, &worker, &result, error) &&
            (result != START_NEW_INSTANCE || create_instance(run, &warnings, error)) &&
            (result != RECOVER_AND_RESUME ||
             rb_mark_recovered(
                 db, &worker, run->parent ? "resumed by its parent" : "run with the option recover",
                 false, error)) &&
            rb_execution_create(db, &run->instance, &run->job->record, rb_buffer_text(&warnings),
                                id, error) &&
            (!run->parent || rb_join_parent(run, *id, error)) &&
            (result == START_NEW_INSTANCE || !run->options.accept_changed_input ||
             rb_audit_add(db, *id, &accepted, error));
  rb_buffer_free(&warnings);
  return ok;
}

/* The first judgement refuses without waiting for anyone; the second, in the transaction, decides a
 * race. The lock is taken before the commit, so a live execution is never seen without it. */
bool rb_launch(rb_run *run, rb_error *error) {
  rb_db *db = run->repository->db;
  rb_worker worker = {0};
  verdict result = RESUME;
  if (!rb_repository_load(run->repository, false, error)) return false;
  if (!run->repository->id[0]) {
    return rb_fail(error, "db", "%s holds no repository; open it without create = false",
                   rb_buffer_text(&db->location));
  }
  if (!judge(run, &worker, &result, error) || !rb_prepare_target(db, error)) return false;

  rb_lock lock = {.space = RB_LOCK_EXECUTION};
  bool locked = false;
  /* A repository restored from a backup gives out ids whose stop flags may be up. */
  bool ok = rb_db_begin(db, true, error) && store_execution(run, &lock.id, error) &&
            (!db->driver->set_stop_flag || db->driver->set_stop_flag(db, lock.id, false, error)) &&
            db->driver->lock(db, lock, &locked, error) &&
            (locked || rb_fail(error, "db", "another program holds a lock of rebatch's on %s",
                               rb_buffer_text(&db->location)));
  if (rb_db_end(db, ok, error)) {
    run->execution_id = lock.id;
    return true;
  }
  if (locked) db->driver->unlock(db, lock);
  return false;
}
