/* Staged work: publishing it in its turn, and giving it up. Nobody has seen it, so a step whose
 * writers are all staged can go back to its start. The host says when. */
#include "engine/attempt.h"

#include "base/clock.h"

static const double POLL_SECONDS = 0.01;
/* How long a part waits for one before it that no worker has taken up. */
static const double PATIENCE_SECONDS = 30;

static bool tell_writers(rb_attempt *attempt, rb_event_type type, rb_error *error) {
  const rb_event event = {.type = type, .counts = &attempt->checkpoint.counts};
  attempt->transaction.writable = true;
  bool ok = attempt->calls->notify(attempt->scope, &event, error);
  attempt->transaction.writable = false;
  return ok;
}

typedef struct queue {
  rb_rows before;
  double idle_since; /* when the part before was last seen with a worker */
  bool was_locked;
  bool is_due;
} queue;

/* A part that starts over has failed for a moment, but keeps its lock. So a failure counts only if
 * the lock was free before the status was read. */
static bool look_ahead(rb_attempt *attempt, queue *turn, rb_error *error) {
  rb_db *db = attempt->run->repository->db;
  if (!rb_plan_predecessor(db, &attempt->name, attempt->key.instance, attempt->work.visit,
                           attempt->run->execution_id, &turn->before, error))
    return false;
  turn->is_due = !turn->before.count;
  if (turn->is_due) return true;
  const rb_value *before = turn->before.cells;
  rb_status status = rb_status_named(rb_cell_text(&before[RB_BEFORE_STATUS]));
  if (status == RB_STOPPED) return rb_attempt_stop(attempt, error);
  bool has_failed = status == RB_FAILED && !turn->was_locked;
  const rb_lock lock = {RB_LOCK_PART, before[RB_BEFORE_ID].integer};
  if (!db->driver->is_locked(db, lock, &turn->was_locked, error)) return false;
  if (turn->was_locked) turn->idle_since = rb_monotonic_seconds();
  double patience = status == RB_NO_STATUS ? PATIENCE_SECONDS : 1;
  return turn->was_locked ||
         (!has_failed && rb_monotonic_seconds() - turn->idle_since < patience) ||
         rb_fail_fatal(error, "out_of_turn",
                       "the parts publish in order, and \"%s\" has not completed; this one's rows "
                       "are staged, and a restart publishes them after it",
                       rb_cell_text(&before[RB_BEFORE_NAME]));
}

/* No transaction may be open, for the part before needs one. */
static bool await_turn(rb_attempt *attempt, rb_error *error) {
  queue turn = {.idle_since = rb_monotonic_seconds(),
                .was_locked = true,
                .is_due = !attempt->traits.publishes_in_order};
  bool ok = true;
  while (ok && !turn.is_due) {
    ok =
        look_ahead(attempt, &turn, error) &&
        (turn.is_due || rb_run_wait(attempt->run, POLL_SECONDS) || rb_attempt_stop(attempt, error));
  }
  rb_rows_free(&turn.before);
  return ok;
}

bool rb_review(rb_attempt *attempt, rb_verdict *verdict, rb_error *error) {
  if (!attempt->calls->review(attempt->scope, NULL, verdict, error)) return false;
  if (*verdict == RB_CARRY_ON) return true;
  if (*verdict == RB_PASS_OVER && !await_turn(attempt, error)) return false;
  attempt->checkpoint.round++;
  attempt->checkpoint.exhausted = false;
  attempt->checkpoint.counts = (rb_counts){0};
  attempt->settled_skips = 0;
  attempt->forgets = true;
  return tell_writers(attempt, RB_DISCARD, error);
}

bool rb_publish_staged(rb_attempt *attempt, rb_verdict verdict, rb_error *error) {
  return ((verdict == RB_PASS_OVER || await_turn(attempt, error)) &&
          tell_writers(attempt, RB_PUBLISH, error)) ||
         rb_attempt_blame(attempt, "publication", error);
}

bool rb_review_failure(rb_attempt *attempt, const rb_error *failure) {
  rb_verdict verdict = RB_CARRY_ON;
  rb_error error = {0};
  if (!failure->kind[0] || attempt->unroutable) return false;
  if (!attempt->calls->review(attempt->scope, failure, &verdict, &error))
    rb_run_warn(attempt->run, "giving up what was staged", &error);
  return verdict != RB_CARRY_ON;
}

bool rb_forget_work(const rb_attempt *attempt, rb_db *db, rb_error *error) {
  return rb_rejects_drop(db, &attempt->key, error) &&
         (db != attempt->run->repository->db || rb_steps_forget(db, &attempt->name, error));
}
