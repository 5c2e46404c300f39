/* The chunk loop, and its plainer cousin for tasklets. */
#include "engine/attempt.h"

#include <inttypes.h>
#include <stdio.h>

static bool announce_skips(rb_attempt *attempt, rb_error *error) {
  const rb_rows *rejects = &attempt->chunk->rejects;
  bool ok = true;
  if (!attempt->traits.has_fault_listeners) return true;
  attempt->transaction.writable = true;
  for (size_t index = 0; ok && index < rejects->count; index++) {
    const rb_event event = {.type = RB_ON_SKIP, .reject = rb_rows_at(rejects, index)};
    ok = attempt->calls->notify(attempt->scope, &event, error);
  }
  attempt->transaction.writable = false;
  return ok || rb_attempt_blame(attempt, "on_skip listener", error);
}

/* Listeners and pauses need each commit to have ended before the next chunk begins, and a stage
 * that flushes is to have no work in flight at one. */
static bool overlaps(const rb_attempt *attempt) {
  const rb_step *step = attempt->step;
  if (attempt->traits.has_chunk_listeners || step->pause_seconds > 0) return false;
  if (attempt->traits.stage->flush) return false;
  if (step->overlap != RB_OVERLAP_IF_UNSEEN) return step->overlap == RB_OVERLAP_ASKED;
  return attempt->traits.writer_overlaps && !attempt->chunk->read_by_lua;
}

static int64_t unanswered(const rb_counts *counts) {
  return counts->read - counts->written - counts->filtered - counts->process_skips -
         counts->write_skips;
}

/* Before the last chunk is written. Only a stage that answers for records can drop them. */
static bool check_all_answered(rb_attempt *attempt, rb_error *error) {
  const rb_chunk *chunk = attempt->chunk;
  int64_t missing = unanswered(&attempt->checkpoint.counts) + unanswered(&chunk->counts) -
                    (int64_t)chunk->batch.count;
  if (missing <= 0) return true;
  rb_fail_fatal(error, "lua",
                "the processor returned rebatch.HELD for %" PRId64 " more records than it emitted, "
                "filtered or skipped; mend it, abandon this instance and start afresh",
                missing);
  return rb_attempt_blame(attempt, "process", error);
}

static bool run_chunk(rb_attempt *attempt, rb_error *error) {
  rb_chunk *chunk = attempt->chunk;
  rb_sink *sink = attempt->traits.sink;
  /* No write lock is held while reading and processing, but the last commit may be in flight. */
  if (!rb_attempt_notify(attempt, RB_BEFORE_CHUNK, error) ||
      !rb_fill_chunk(attempt, attempt->traits.chunk_size, error) ||
      !(sink->take(sink, &chunk->batch, error) || rb_attempt_blame(attempt, "write", error)) ||
      !rb_commit_settle(attempt, error) || (chunk->last && !check_all_answered(attempt, error))) {
    return false;
  }
  chunk->counts.commits = rb_records_taken(&chunk->counts) > 0 || chunk->batch.count > 0;
  bool overlapped = overlaps(attempt);
  return rb_write_chunk(attempt, overlapped, error) && announce_skips(attempt, error) &&
         rb_attempt_update(attempt, error) &&
         attempt->calls->measure(attempt->scope, &attempt->commit.fraction, error) &&
         (overlapped ? rb_commit_soon : rb_commit_now)(attempt, error);
}

/* A failed call is undone before the next: its rows, and its changes to state. */
static bool execute_with_retries(rb_attempt *attempt, const char *key, bool *again,
                                 rb_error *error) {
  const rb_host_calls *host = attempt->calls;
  if (attempt->step->retry.attempts && !host->snapshot(attempt->scope, RB_BEFORE_WRITE, error))
    return false;
  for (int64_t calls = 1;; calls++) {
    attempt->transaction.writable = attempt->transaction.db->runs_tasklet = true;
    bool ok = host->execute(attempt->scope, key, again, error);
    attempt->transaction.writable = attempt->transaction.db->runs_tasklet = false;
    if (ok) return true;
    rb_transaction_rollback(&attempt->transaction);
    if (rb_choose_remedy(attempt, RB_WRITING, calls, error) != RB_RETRY) return false;
    attempt->chunk->counts.rollbacks++;
    if (!host->restore(attempt->scope, RB_BEFORE_WRITE, error) ||
        !rb_await_retry(attempt, calls, error))
      return false;
  }
}

static bool execute_once(rb_attempt *attempt, rb_error *error) {
  char key[64];
  snprintf(key, sizeof key, "%s-%" PRId64 "-%" PRId64, attempt->output_id,
           attempt->checkpoint.round, attempt->checkpoint.counts.commits);
  if (!rb_attempt_notify(attempt, RB_BEFORE_CHUNK, error)) return false;
  bool again = false;
  if (!execute_with_retries(attempt, key, &again, error))
    return rb_attempt_blame(attempt, "tasklet", error);
  attempt->chunk->last = !again;
  attempt->chunk->counts.commits = 1;
  return rb_attempt_update(attempt, error) && rb_commit_now(attempt, error);
}

static bool fail_chunk(rb_attempt *attempt, rb_error *error) {
  rb_commit_settle(attempt, error);
  rb_transaction_rollback(&attempt->transaction);
  /* A signal to the whole process group also ends a command; that is a stop, and no failure. */
  if (rb_error_is(error, "interrupted") && rb_run_should_stop(attempt->run)) {
    rb_attempt_stop(attempt, error);
  }
  if (attempt->stopped) return false;
  attempt->chunk->counts.rollbacks++;
  rb_error failure = {0};
  const rb_event event = {.type = RB_ON_CHUNK_ERROR, .error = error};
  if (!attempt->calls->notify(attempt->scope, &event, &failure)) {
    rb_run_warn(attempt->run, "an on_chunk_error listener", &failure);
  }
  return false;
}

static bool repeat(rb_attempt *attempt, bool (*round)(rb_attempt *, rb_error *), rb_error *error) {
  double pause_seconds = 0;
  while (!attempt->checkpoint.exhausted) {
    if (!rb_run_wait(attempt->run, pause_seconds)) {
      rb_attempt_stop(attempt, error);
      return fail_chunk(attempt, error);
    }
    if (!round(attempt, error)) return fail_chunk(attempt, error);
    pause_seconds = attempt->step->pause_seconds;
  }
  return rb_commit_settle(attempt, error) || fail_chunk(attempt, error);
}

bool rb_run_chunks(rb_attempt *attempt, rb_error *error) {
  return rb_catch_up_reader(attempt, error) && repeat(attempt, run_chunk, error) &&
         rb_check_skip_ratio(attempt, error);
}

bool rb_run_tasklet(rb_attempt *attempt, rb_error *error) {
  return repeat(attempt, execute_once, error);
}
