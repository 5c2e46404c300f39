/* Writing a chunk: at once if that works, and else item by item, to find those to skip. */
#include "engine/attempt.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct item_record {
  int64_t failures;
  bool skipped;
} item_record;

static bool call_writer(rb_attempt *attempt, size_t first, size_t count, bool alone,
                        rb_error *error) {
  char key[96];
  snprintf(key, sizeof key, "%s-%" PRId64 "-%" PRId64 "-%zu", attempt->output_id,
           attempt->checkpoint.round, rb_records_taken(&attempt->checkpoint.counts),
           alone ? first + 1 : 0);
  attempt->chunk->written = true;
  attempt->transaction.writable = true;
  bool ok = attempt->calls->write(attempt->scope, &(rb_write){first, count, key}, error);
  /* A later item's rollback drops all that the writer has buffered, so this one's is flushed. */
  if (ok && alone && attempt->traits.writer_buffers) {
    ok = attempt->calls->update(attempt->scope, RB_WRITER, true, error);
  }
  attempt->transaction.writable = false;
  return ok;
}

static bool try_write(rb_attempt *attempt, size_t first, size_t count, bool alone,
                      rb_error *error) {
  return call_writer(attempt, first, count, alone, error) &&
         rb_transaction_check(&attempt->transaction, error);
}

/* The database has been rolled back; this takes the state tables and the writer back as well. If it
 * cannot, nothing more may be written, and its error replaces `failure`. */
static bool undo(rb_attempt *attempt, rb_snapshot snapshot, rb_error *failure) {
  attempt->chunk->counts.rollbacks++;
  attempt->chunk->written = snapshot == RB_BEFORE_ITEM;
  rb_error error = {0};
  if (attempt->calls->restore(attempt->scope, snapshot, &error) &&
      attempt->calls->rollback(attempt->scope, &error)) {
    return true;
  }
  rb_error_move(failure, &error);
  return rb_attempt_blame(attempt, "writer's rollback", failure);
}

static bool undo_chunk(rb_attempt *attempt, rb_error *failure) {
  rb_transaction_rollback(&attempt->transaction);
  return undo(attempt, RB_BEFORE_WRITE, failure);
}

/* Moves `*index` on, leaves it for another try, or takes it back to 0 if all had to be undone. */
static bool write_one(rb_attempt *attempt, size_t *index, item_record *record, rb_error *error) {
  rb_transaction *transaction = &attempt->transaction;
  size_t item = *index;
  if (!attempt->calls->snapshot(attempt->scope, RB_BEFORE_ITEM, error)) return false;
  rb_trial_begin(transaction);
  if (try_write(attempt, item, 1, true, error) && rb_trial_keep(transaction, error)) {
    ++*index;
    return true;
  }
  bool intact = rb_trial_undo(transaction);
  if (!intact) rb_transaction_rollback(transaction);
  rb_remedy remedy = rb_choose_remedy(attempt, RB_WRITING, ++record->failures, error);
  if (remedy == RB_GIVE_UP) return false;
  /* Nobody waits while holding the write lock. */
  bool must_let_go = remedy == RB_RETRY && transaction->db->in_transaction &&
                     rb_retry_delay(attempt, record->failures, error) > 0;
  if (!intact || must_let_go) {
    *index = 0;
    if (!undo_chunk(attempt, error)) return false;
  } else if (!undo(attempt, RB_BEFORE_ITEM, error)) {
    return false;
  }
  if (remedy == RB_RETRY) return rb_await_retry(attempt, record->failures, error);
  record->skipped = true;
  return rb_skip(attempt, RB_WRITING, item, error);
}

static bool write_one_by_one(rb_attempt *attempt, rb_error *error) {
  size_t count = attempt->chunk->kept;
  item_record *records = calloc(count, sizeof *records);
  if (!records) return rb_fail_memory(error);
  rb_error_free(error);
  bool ok = true;
  for (size_t index = 0; ok && index < count;) {
    if (records[index].skipped) {
      index++;
    } else {
      ok = write_one(attempt, &index, &records[index], error);
    }
  }
  free(records);
  return ok;
}

static bool write_under_rules(rb_attempt *attempt, rb_error *error) {
  if (!attempt->calls->snapshot(attempt->scope, RB_BEFORE_WRITE, error)) return false;
  for (int64_t calls = 1; !try_write(attempt, 0, attempt->chunk->kept, false, error); calls++) {
    rb_transaction_rollback(&attempt->transaction);
    rb_remedy remedy = rb_choose_remedy(attempt, RB_WRITING, calls, error);
    if (remedy == RB_GIVE_UP || !undo_chunk(attempt, error)) return false;
    if (remedy == RB_SKIP) return write_one_by_one(attempt, error);
    if (!rb_await_retry(attempt, calls, error)) return false;
  }
  return true;
}

bool rb_write_chunk(rb_attempt *attempt, rb_error *error) {
  rb_chunk *chunk = attempt->chunk;
  bool has_rules = attempt->step->skips || attempt->step->retry.attempts;
  /* Rows that are ready in C are inserted by the commit. */
  bool ok = chunk->insert || chunk->kept == 0 ||
            (has_rules ? write_under_rules(attempt, error)
                       : call_writer(attempt, 0, chunk->kept, false, error));
  chunk->counts.written = (int64_t)chunk->kept - chunk->counts.write_skips;
  return ok || rb_attempt_blame(attempt, "write", error);
}
