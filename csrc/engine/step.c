#include "engine/step.h"

#include "engine/partition.h"

#include <inttypes.h>

static bool is_this_visit(const rb_attempt *attempt) {
  return strcmp(rb_buffer_text(&attempt->checkpoint.visit), attempt->work.visit) == 0;
}

static bool is_done(const rb_attempt *attempt) {
  return attempt->checkpoint.completed && is_this_visit(attempt) && !attempt->work.again;
}

/* A step that did not complete resumes, on whichever visit. One that did starts from nothing, but
 * for a split that is entered only for the sake of steps within. So does a part of an older plan.
 */
static bool choose_starting_point(rb_attempt *attempt, rb_error *error) {
  rb_checkpoint *checkpoint = &attempt->checkpoint;
  const rb_step *step = attempt->step;
  bool same_visit = is_this_visit(attempt);
  bool reentered = step->kind == RB_SPLIT && same_visit && !step->allow_start_if_complete;
  bool outdated = *attempt->work.part && !same_visit;
  /* A tasklet that runs on every execution does so too if only its completion went unrecorded. */
  bool repeats = step->kind == RB_TASKLET_STEP && attempt->work.again && checkpoint->exhausted;
  if (checkpoint->round == 0 || outdated || repeats || (checkpoint->completed && !reentered)) {
    rb_checkpoint fresh = {.token = checkpoint->token,
                           .sequence = checkpoint->sequence,
                           .round = checkpoint->round + 1};
    rb_checkpoint_free(checkpoint);
    *checkpoint = fresh;
  }
  checkpoint->completed = false;
  rb_buffer_set(&checkpoint->visit, attempt->work.visit);
  rb_buffer_set(&checkpoint->states[RB_JOB_STATE], rb_buffer_text(&attempt->run->job_state));
  return rb_check_buffer(&checkpoint->visit, error) &&
         rb_check_buffer(&checkpoint->states[RB_JOB_STATE], error);
}

static bool check_start_limit(rb_attempt *attempt, rb_error *error) {
  int64_t limit = attempt->step->start_limit;
  int64_t starts = 0;
  if (!limit || *attempt->work.part) return true;
  return rb_step_count_starts(attempt->run->repository->db, &attempt->name, &starts, error) &&
         (starts < limit ||
          rb_fail(error, "start_limit",
                  "the step \"%s\" has used up its start_limit of %" PRId64 "; raise the limit, or "
                  "abandon this instance",
                  attempt->step->name, limit));
}

static bool record_start(rb_attempt *attempt, rb_error *error) {
  rb_run *run = attempt->run;
  rb_db *db = run->repository->db;
  int64_t id = 0;
  bool ok =
      rb_run_hold(run, error) && rb_step_start(db, run->execution_id, &attempt->name, &id, error);
  if (rb_db_end(db, ok, error)) attempt->id = id;
  return attempt->id != 0;
}

static bool announce_position(rb_attempt *attempt, rb_error *error) {
  if (!attempt->calls->measure(attempt->scope, &attempt->commit.fraction, error)) return false;
  rb_attempt_report(attempt, attempt->checkpoint.counts.read, attempt->commit.fraction);
  return true;
}

/* File writers seal their output here, and publish it in `close` once that is committed. */
static bool finish_writer(rb_attempt *attempt, rb_error *error) {
  bool any = false;
  attempt->transaction.writable = true;
  bool ok = attempt->calls->finish_writer(attempt->scope, &any, error);
  attempt->transaction.writable = false;
  if (!ok) return rb_attempt_blame(attempt, "writer's finish", error);
  return !any || rb_commit_now(attempt, error);
}

static bool run_components(rb_attempt *attempt, rb_error *error) {
  /* The round names the nested instance, so it commits first. */
  if (attempt->step->nests_job)
    return rb_commit_now(attempt, error) && rb_run_nested(attempt, error);
  bool is_tasklet = attempt->traits.plays[RB_TASKLET];
  return (is_tasklet || rb_check_resumable(attempt, error)) && rb_attempt_open(attempt, error) &&
         announce_position(attempt, error) && rb_commit_now(attempt, error) &&
         (is_tasklet ? rb_run_tasklet(attempt, error) : rb_run_chunks(attempt, error));
}

static bool run_body(rb_attempt *attempt, rb_error *error) {
  bool is_part = *attempt->work.part;
  switch (attempt->step->kind) {
  case RB_DECISION:
    return attempt->calls->notify(attempt->scope, &(rb_event){.type = RB_DECIDE}, error);
  case RB_PARTITIONED_STEP:
    return is_part ? run_components(attempt, error) : rb_manage_parts(attempt, error);
  case RB_SPLIT:
    return is_part ? rb_run_branch(attempt, error) : rb_manage_parts(attempt, error);
  default:
    return run_components(attempt, error);
  }
}

static void record_failure(rb_attempt *attempt, int64_t rollbacks, rb_outcome *outcome) {
  rb_run *run = attempt->run;
  rb_db *db = run->repository->db;
  outcome->status = outcome->error.kind[0] ? RB_FAILED : RB_STOPPED;
  rb_attempt_blame(attempt, NULL, &outcome->error);
  rb_error error = {0};
  bool ok = rb_run_hold(run, &error) && rb_step_end(db, attempt->id, outcome, rollbacks, &error);
  ok = rb_db_end(db, ok, &error);
  outcome->routable = ok && outcome->status == RB_FAILED && !attempt->unroutable;
  rb_error_free(&error);
}

static void run_started(rb_attempt *attempt, rb_outcome *outcome) {
  rb_error *error = &outcome->error;
  rb_checkpoint *checkpoint = &attempt->checkpoint;
  rb_verdict verdict = RB_CARRY_ON;
  bool loaded = choose_starting_point(attempt, error) && rb_attempt_load(attempt, error) &&
                rb_review(attempt, &verdict, error) &&
                attempt->calls->snapshot(attempt->scope, attempt->committed_state, error);
  bool exhausted =
      loaded && rb_attempt_notify(attempt, RB_BEFORE_STEP, error) &&
      (verdict == RB_PASS_OVER || (run_body(attempt, error) && finish_writer(attempt, error)));
  const rb_event conclusion = {.type = RB_CONCLUDE, .counts = &checkpoint->counts};
  bool ok = exhausted &&
            (attempt->calls->notify(attempt->scope, &conclusion, error) ||
             rb_attempt_blame(attempt, "exit_code", error)) &&
            rb_publish_staged(attempt, verdict, error);
  int64_t rollbacks = ok || !loaded ? 0 : rb_commit_abandon(attempt);
  /* A writer told that all is done would publish what it failed to seal. */
  if (rb_attempt_close(attempt, ok, error) && ok) {
    checkpoint->completed = true;
    ok = rb_commit_now(attempt, error);
  } else {
    ok = false;
  }
  if (ok) {
    outcome->status = RB_COMPLETED;
    return;
  }
  rb_transaction_rollback(&attempt->transaction);
  attempt->goes_again = loaded && rb_review_failure(attempt, error);
  record_failure(attempt, rollbacks, outcome);
}

static void announce_end(rb_attempt *attempt) {
  const rb_event event = {.type = RB_AFTER_STEP, .step_id = attempt->id};
  rb_error failure = {0};
  if (attempt->scope && !attempt->calls->notify(attempt->scope, &event, &failure)) {
    rb_run_warn(attempt->run, "an after_step listener", &failure);
  }
  rb_run_store_warnings(attempt->run);
}

/* A manager learns only from the repository why a part could not start. */
static void fail_to_start(rb_attempt *attempt, rb_outcome *outcome) {
  rb_error error = {0};
  outcome->status = RB_FAILED;
  rb_attempt_blame(attempt, NULL, &outcome->error);
  if (*attempt->work.part && record_start(attempt, &error)) record_failure(attempt, 0, outcome);
  outcome->routable = false;
  rb_error_free(&error);
}

static void run_attempt(rb_attempt *attempt, rb_outcome *outcome) {
  rb_run *run = attempt->run;
  rb_error *error = &outcome->error;
  bool ok = rb_checkpoint_load(run->repository->db, &attempt->key, &attempt->checkpoint, error);
  if (ok && !is_done(attempt) && rb_run_should_stop(run)) {
    outcome->status = RB_STOPPED;
    return;
  }
  ok = ok && (is_done(attempt) || (rb_attempt_enter(attempt, error) && rb_claim(attempt, error)));
  if (ok && is_done(attempt)) {
    outcome->status = RB_COMPLETED;
  } else if (ok && check_start_limit(attempt, error) && record_start(attempt, error)) {
    run_started(attempt, outcome);
    announce_end(attempt);
  } else {
    fail_to_start(attempt, outcome);
  }
}

/* Returns whether another attempt is to follow. */
static bool try_step(rb_run *run, const rb_assignment *work, rb_outcome *outcome) {
  rb_attempt attempt;
  rb_attempt_init(&attempt, run, work);
  rb_outcome_free(outcome);
  run_attempt(&attempt, outcome);
  if (outcome->status == RB_COMPLETED) {
    outcome->routable = true;
    outcome->exit_code = attempt.checkpoint.exit_code;
    attempt.checkpoint.exit_code = (rb_buffer){0};
  }
  rb_attempt_free(&attempt);
  return attempt.goes_again;
}

void rb_run_step(rb_run *run, const rb_assignment *work, rb_outcome *outcome) {
  while (try_step(run, work, outcome)) continue;
}

/* Parts and branches cannot change job_state, so theirs can wait until they are resumed. */
bool rb_reconcile(rb_run *run, rb_error *error) {
  rb_db *db = run->repository->db;
  const char *key = run->instance.key.data;
  const rb_flow *flow = &run->job->flow;
  rb_rows begun = {0};
  bool ok = rb_job_state_load(db, key, &run->job_state, &run->job_state_version, error) &&
            rb_checkpoints_begun(db, key, &begun, error);
  /* Only the step that was claimed last can have been cut short. */
  const rb_value *last = ok && begun.count ? rb_rows_at(&begun, begun.count - 1) : NULL;
  const rb_step *step = last ? rb_find_step(flow, last[RB_BEGUN_STEP].bytes) : NULL;
  if (step && last[RB_BEGUN_LOCATION].length && !last[RB_BEGUN_COMPLETED].integer) {
    rb_attempt attempt;
    rb_attempt_init(&attempt, run, &(rb_assignment){.step = step, .visit = "", .part = ""});
    ok = (rb_attempt_enter(&attempt, error) && rb_claim(&attempt, error)) ||
         rb_attempt_blame(&attempt, NULL, error);
    rb_attempt_free(&attempt);
  }
  rb_rows_free(&begun);
  return ok;
}
