/* Taking over a step's checkpoint. Where the step has a database of its own, the checkpoint there
 * is the truth: it committed with the data, and the repository's copy only afterwards. */
#include "engine/attempt.h"

#include "base/clock.h"
#include "base/text.h"

static const char *target_location(const rb_attempt *attempt) {
  const rb_db *target = attempt->transaction.db;
  return target == attempt->run->repository->db ? "" : target->location.data;
}

static bool claim_in(rb_attempt *attempt, rb_db *db, int64_t token, rb_checkpoint *checkpoint,
                     rb_error *error) {
  return rb_checkpoint_claim(db, &attempt->key, token, rb_step_kind_names[attempt->step->kind],
                             target_location(attempt), checkpoint, error);
}

/* An unfinished step may go on in another place only if its database has moved there. This comes
 * before the claim, which forgets the old place. */
static bool check_move(const rb_attempt *attempt, rb_error *error) {
  rb_db *target = attempt->transaction.db;
  const char *now = target_location(attempt);
  rb_checkpoint copy = {0};
  rb_checkpoint found = {0};
  bool ok = rb_checkpoint_load(attempt->run->repository->db, &attempt->key, &copy, error);
  const char *before = rb_buffer_text(&copy.location);
  if (ok && copy.sequence > 0 && !copy.completed && strcmp(before, now) != 0) {
    ok = (!*now || (rb_prepare_target(target, error) &&
                    rb_checkpoint_load(target, &attempt->key, &found, error))) &&
         (found.sequence >= copy.sequence ||
          rb_fail_fatal(
              error, "target_behind",
              "the step \"%s\" has committed to %s, but its database is now %s; put `database` "
              "back, run the job from the folder that it began in, or abandon this instance",
              attempt->step->name, *before ? before : "the repository",
              *now ? now : "the repository"));
  }
  rb_checkpoint_free(&found);
  rb_checkpoint_free(&copy);
  return ok;
}

/* A token is the time, unless that would not be higher than the last. So it also outranks those
 * that a repository restored from a backup has forgotten. */
static bool claim_in_repository(rb_attempt *attempt, rb_error *error) {
  rb_db *db = attempt->run->repository->db;
  rb_checkpoint *checkpoint = &attempt->checkpoint;
  bool ok =
      rb_run_hold(attempt->run, error) && rb_checkpoint_load(db, &attempt->key, checkpoint, error);
  int64_t now = rb_epoch_microseconds();
  int64_t token = now > checkpoint->token ? now : checkpoint->token + 1;
  return rb_db_end(db, ok && claim_in(attempt, db, token, checkpoint, error), error);
}

static bool refuse_older_target(const rb_attempt *attempt, const char *step, rb_error *error) {
  return rb_fail_fatal(
      error, "target_behind",
      "%s lacks work that the step \"%s\" has committed, as if it were replaced or "
      "restored from a backup; bring back the newer database, or abandon this "
      "instance and start afresh with --next",
      attempt->transaction.db->location.data, step);
}

/* Before a step first uses a database, the work that earlier executions did there must be there. */
static bool check_earlier_steps(rb_attempt *attempt, rb_error *error) {
  rb_run *run = attempt->run;
  rb_db *target = attempt->transaction.db;
  rb_rows begun = {0};
  rb_checkpoint found = {0};
  bool ok = rb_checkpoints_begun(run->repository->db, attempt->key.instance, &begun, error);
  for (size_t index = 0; ok && index < begun.count; index++) {
    const rb_value *row = rb_rows_at(&begun, index);
    const rb_checkpoint_key key = {attempt->key.instance, row[RB_BEGUN_STEP].bytes, ""};
    if (row[RB_BEGUN_TOKEN].integer >= run->first_token ||
        strcmp(row[RB_BEGUN_LOCATION].bytes, target->location.data) != 0) {
      continue;
    }
    ok = rb_checkpoint_load(target, &key, &found, error) &&
         (found.sequence >= row[RB_BEGUN_SEQUENCE].integer ||
          refuse_older_target(attempt, key.step, error));
  }
  rb_checkpoint_free(&found);
  rb_rows_free(&begun);
  return ok;
}

static rb_lock lock_of(const rb_attempt *attempt) {
  uint64_t hash = rb_hash(attempt->output_id, strlen(attempt->output_id));
  return (rb_lock){RB_LOCK_CHECKPOINT, (int64_t)(hash & INT64_MAX)};
}

/* Forced recovery ends an old worker's session with the repository alone. Its session here can
 * commit nothing past the fence, but may hold rows locked for as long as the worker is frozen. Only
 * the owner may end it, or a worker that has been replaced could end its successor's. */
static bool evict_old_owner(rb_attempt *attempt, rb_error *error) {
  rb_db *target = attempt->transaction.db;
  if (!target->driver->evict) return true;
  rb_lock lock = lock_of(attempt);
  return rb_checkpoint_check_owner(attempt->run->repository->db, &attempt->key,
                                   attempt->checkpoint.token, error) &&
         target->driver->evict(target, lock, error) &&
         target->driver->lock(target, lock, &attempt->locks_target, error) &&
         (attempt->locks_target || rb_fail_fenced(error));
}

void rb_unclaim(rb_attempt *attempt) {
  rb_db *target = attempt->transaction.db;
  if (attempt->locks_target) target->driver->unlock(target, lock_of(attempt));
  attempt->locks_target = false;
}

static bool claim_in_target(rb_attempt *attempt, rb_checkpoint *truth, rb_error *error) {
  rb_db *target = attempt->transaction.db;
  const rb_checkpoint *copy = &attempt->checkpoint;
  if (!evict_old_owner(attempt, error) || !rb_prepare_target(target, error)) return false;
  if (copy->sequence == 0 && !check_earlier_steps(attempt, error)) return false;
  /* A completed step that runs again starts from nothing, so its database may be a new one. */
  bool ok = rb_db_begin(target, false, error) &&
            claim_in(attempt, target, copy->token, truth, error) &&
            (truth->sequence >= copy->sequence || copy->completed ||
             refuse_older_target(attempt, attempt->step->name, error));
  return rb_db_end(target, ok, error);
}

static bool catch_up_repository(rb_attempt *attempt, const rb_checkpoint *truth, rb_error *error) {
  rb_run *run = attempt->run;
  rb_db *db = run->repository->db;
  const rb_checkpoint *copy = &attempt->checkpoint;
  rb_counts missed = truth->counts;
  if (truth->round == copy->round) rb_counts_add(&missed, &copy->counts, -1);
  bool started_over = truth->round != copy->round && copy->round && !copy->completed;
  const rb_outcome completion = {.status = RB_COMPLETED, .exit_code = truth->exit_code};
  bool ok = rb_run_hold(run, error) && rb_checkpoint_store(db, &attempt->key, truth, error) &&
            (!started_over || rb_forget_work(attempt, db, error)) &&
            rb_rejects_copy(attempt->transaction.db, db, &attempt->key, copy->sequence, error) &&
            rb_step_catch_up(db, &attempt->name, &missed,
                             truth->completed ? rb_outcome_exit_code(&completion) : NULL, error);
  return rb_db_end(db, ok, error) && rb_job_state_load(db, attempt->key.instance, &run->job_state,
                                                       &run->job_state_version, error);
}

bool rb_claim(rb_attempt *attempt, rb_error *error) {
  if (!check_move(attempt, error) || !claim_in_repository(attempt, error)) return false;
  if (attempt->transaction.db == attempt->run->repository->db) return true;
  rb_checkpoint truth = {0};
  bool ok = claim_in_target(attempt, &truth, error);
  if (ok && truth.sequence > attempt->checkpoint.sequence) {
    ok = catch_up_repository(attempt, &truth, error);
    rb_checkpoint copy = attempt->checkpoint;
    attempt->checkpoint = truth;
    truth = copy;
  }
  rb_checkpoint_free(&truth);
  return ok;
}
