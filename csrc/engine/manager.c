/* Planning parts, seeing them run, and judging the step by what the repository says of them. */
#include "engine/partition.h"

#include "base/clock.h"
#include "engine/operator.h"

static const double POLL_SECONDS = 0.02;
static const double REPORT_SECONDS = 0.5;
/* How long workers get to leave after the last part has completed. */
static const double LINGER_SECONDS = 5;

typedef struct manager {
  rb_attempt *attempt;
  rb_run *run;
  rb_db *db;
  rb_rows plan;
  rb_rows report;
} manager;

static bool draw_up_plan(rb_attempt *attempt, rb_rows *plan, rb_error *error) {
  const rb_step *step = attempt->step;
  plan->width = 2;
  if (step->kind != RB_SPLIT) {
    return attempt->calls->plan(attempt->scope, plan, error) ||
           rb_attempt_blame(attempt, "partition", error);
  }
  for (size_t index = 0; index < step->branch_count; index++) {
    const rb_value part[] = {rb_text(step->branches[index].steps->name), rb_text("")};
    if (!rb_rows_append(plan, part, error)) return false;
  }
  return true;
}

/* A plan commits with the manager's checkpoint, and holds until a loop brings the flow back to a
 * step that has completed. A split's follows from the definition. */
static bool settle_plan(manager *parts, rb_error *error) {
  rb_attempt *attempt = parts->attempt;
  if (!rb_plan_load(parts->db, &attempt->name, &parts->plan, error)) return false;
  bool of_this_visit =
      parts->plan.count && strcmp(parts->plan.cells[RB_PART_VISIT].bytes, attempt->work.visit) == 0;
  bool ok = true;
  if (attempt->step->kind == RB_SPLIT || attempt->forgets ||
      !(attempt->checkpoint.exhausted || of_this_visit)) {
    rb_rows fresh = {0};
    ok = draw_up_plan(attempt, &fresh, error) && rb_db_begin(parts->db, false, error) &&
         rb_plan_store(parts->db, &attempt->name, attempt->work.visit, &fresh, error);
    rb_rows_free(&fresh);
  }
  attempt->chunk->last = true;
  return ok && rb_commit_now(attempt, error) &&
         rb_plan_load(parts->db, &attempt->name, &parts->plan, error);
}

static bool refresh_report(manager *parts, rb_error *error) {
  const rb_attempt *attempt = parts->attempt;
  return rb_plan_report(parts->db, &attempt->name, attempt->key.instance, attempt->id,
                        &parts->report, error) &&
         (parts->report.count == parts->plan.count || rb_fail_fenced(error));
}

static const char *name_of(const manager *parts, size_t index) {
  return rb_rows_at(&parts->plan, index)[RB_PART_NAME].bytes;
}

static bool has_completed(const manager *parts, size_t index) {
  const rb_attempt *attempt = parts->attempt;
  rb_part_visit due = rb_visit_of_part(attempt->step, &attempt->checkpoint, name_of(parts, index));
  const rb_value *report = rb_rows_at(&parts->report, index);
  return strcmp(rb_cell_text(&report[RB_REPORT_COMPLETED_VISIT]), due.text) == 0;
}

static rb_status status_of(const manager *parts, size_t index) {
  return rb_status_named(rb_cell_text(&rb_rows_at(&parts->report, index)[RB_REPORT_STATUS]));
}

static void run_in_turn(manager *parts) {
  const rb_attempt *attempt = parts->attempt;
  rb_outcome outcome = {0};
  for (size_t index = 0; index < parts->plan.count && !rb_run_should_stop(parts->run); index++) {
    if (has_completed(parts, index)) continue;
    rb_run_part(parts->run, attempt->step, &attempt->checkpoint, rb_rows_at(&parts->plan, index),
                &outcome);
  }
  rb_outcome_free(&outcome);
}

static bool show_progress(manager *parts, bool *all_completed, rb_error *error) {
  if (!refresh_report(parts, error)) return false;
  int64_t read = 0;
  size_t completed = 0;
  double under_way = 0;
  for (size_t index = 0; index < parts->plan.count; index++) {
    const rb_value *report = rb_rows_at(&parts->report, index);
    read += rb_cell_integer(&report[RB_REPORT_READ]);
    if (has_completed(parts, index)) {
      completed++;
    } else if (report[RB_REPORT_FRACTION].type == RB_FLOAT) {
      under_way += report[RB_REPORT_FRACTION].number;
    }
  }
  *all_completed = completed == parts->plan.count;
  double fraction = ((double)completed + under_way) / (double)parts->plan.count;
  /* Where readers cannot tell how far they are, nothing is known until a part has completed. */
  rb_attempt_report(parts->attempt, read, fraction > 0 ? fraction : -1);
  return true;
}

/* Workers learn of a stop from the repository, whatever brought it on. */
static bool pause_and_relay_stop(manager *parts, bool *relayed, rb_error *error) {
  if (*relayed) {
    rb_sleep(POLL_SECONDS);
    return true;
  }
  *relayed = !rb_run_wait(parts->run, POLL_SECONDS);
  return !*relayed || rb_request_stop(parts->db, parts->run->execution_id,
                                      "passed on to the workers by their manager", error);
}

static bool await_launcher(manager *parts, bool *relayed, rb_error *error) {
  const rb_attempt *attempt = parts->attempt;
  double next_report = 0;
  double last_unfinished = rb_monotonic_seconds();
  for (bool active = true;;) {
    if (!attempt->calls->poll_workers(attempt->scope, *relayed, &active, error)) return false;
    if (!active) return true;
    double now = rb_monotonic_seconds();
    if (now >= next_report) {
      bool all_completed = false;
      if (!show_progress(parts, &all_completed, error)) return false;
      if (!all_completed) last_unfinished = now;
      if (now - last_unfinished > LINGER_SECONDS) return true;
      next_report = now + REPORT_SECONDS;
    }
    if (!pause_and_relay_stop(parts, relayed, error)) return false;
  }
}

/* A worker that its launcher has lost sight of may still run. Its lock says so. */
static bool await_workers(manager *parts, rb_error *error) {
  bool relayed = false;
  bool ok = await_launcher(parts, &relayed, error);
  for (size_t index = 0; ok && index < parts->plan.count;) {
    rb_lock lock = {RB_LOCK_PART, rb_rows_at(&parts->plan, index)[RB_PART_ID].integer};
    bool locked = false;
    ok = parts->db->driver->is_locked(parts->db, lock, &locked, error) &&
         (!locked || pause_and_relay_stop(parts, &relayed, error));
    index += !locked;
  }
  return ok;
}

static bool run_unfinished(manager *parts, rb_error *error) {
  const rb_attempt *attempt = parts->attempt;
  rb_rows positions = {.width = 1};
  bool ok = refresh_report(parts, error);
  for (size_t index = 0; ok && index < parts->plan.count; index++) {
    const rb_value position = rb_integer((int64_t)index + 1);
    ok = has_completed(parts, index) || rb_rows_append(&positions, &position, error);
  }
  bool launched = false;
  if (ok && positions.count && !rb_run_should_stop(parts->run)) {
    ok = attempt->calls->launch(attempt->scope, &positions, &launched, error) &&
         (!launched || await_workers(parts, error));
    if (ok && !launched) run_in_turn(parts);
  }
  rb_rows_free(&positions);
  return ok;
}

static bool is_like_a_crash(const rb_error *failure) {
  return rb_error_is(failure, "worker_lost") || rb_error_is(failure, "start_limit") ||
         rb_error_is(failure, "fenced") || rb_error_is(failure, "target_behind") ||
         rb_error_is(failure, "nested");
}

/* Leaves `failure` empty for a part that has completed or stopped. */
static bool examine(manager *parts, size_t index, rb_error *failure, rb_error *error) {
  rb_run *run = parts->run;
  const rb_step *step = parts->attempt->step;
  rb_status status = status_of(parts, index);
  if (has_completed(parts, index)) return true;
  if (status == RB_STOPPED || (status == RB_NO_STATUS && rb_run_should_stop(run))) {
    parts->attempt->stopped = true;
  } else if (status == RB_FAILED) {
    rb_error_from_row(&rb_rows_at(&parts->report, index)[RB_REPORT_ERROR], failure);
  } else {
    rb_fail_part_lost(step, name_of(parts, index), failure);
  }
  if (status != RB_STARTED) return true;
  bool ok = rb_run_hold(run, error) && rb_mark_part_lost(run, step, name_of(parts, index), error);
  return rb_db_end(parts->db, ok, error);
}

/* The step fails with the error of its first failed part. */
static bool judge(manager *parts, rb_error *error) {
  rb_attempt *attempt = parts->attempt;
  rb_error first = {0};
  bool ok = refresh_report(parts, error);
  for (size_t index = 0; ok && index < parts->plan.count; index++) {
    rb_error failure = {0};
    ok = examine(parts, index, &failure, error);
    attempt->unroutable = attempt->unroutable || attempt->stopped || is_like_a_crash(&failure);
    if (!first.kind[0]) rb_error_move(&first, &failure);
    rb_error_free(&failure);
  }
  if (ok) rb_error_move(error, &first);
  rb_error_free(&first);
  return !error->kind[0] && !attempt->stopped;
}

bool rb_manage_parts(rb_attempt *attempt, rb_error *error) {
  manager parts = {.attempt = attempt, .run = attempt->run, .db = attempt->run->repository->db};
  bool ok = settle_plan(&parts, error);
  if (ok && !run_unfinished(&parts, error)) {
    attempt->unroutable = true; /* nobody knows how far the parts have come */
    ok = false;
  }
  ok = ok && judge(&parts, error);
  rb_rows_free(&parts.plan);
  rb_rows_free(&parts.report);
  return ok;
}
