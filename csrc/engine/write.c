/* Writing a chunk under the step's rules, on Lua's thread or on the one that commits. */
#include "engine/writing.h"

#include <inttypes.h>
#include <stdio.h>

static bool has_rules(const rb_step *step) {
  return step->skips || step->retry.attempts;
}

bool rb_writing_bind(rb_writing *writing, rb_error *error) {
  rb_attempt *attempt = writing->attempt;
  rb_sink *sink = attempt->traits.sink;
  if (writing->is_bound) return true;
  writing->chunk->written = true;
  attempt->transaction.writable = true;
  writing->is_bound = sink->bind(sink, &writing->chunk->batch, &writing->is_native, error);
  attempt->transaction.writable = false;
  return writing->is_bound;
}

bool rb_writing_write(rb_writing *writing, size_t first, size_t count, bool is_piece,
                      rb_error *error) {
  rb_attempt *attempt = writing->attempt;
  rb_sink *sink = attempt->traits.sink;
  char key[96];
  snprintf(key, sizeof key, "%s-%" PRId64 "-%" PRId64 "-%zu", attempt->output_id,
           attempt->checkpoint.round, rb_records_taken(&attempt->checkpoint.counts),
           is_piece ? first + 1 : 0);
  const rb_write write = {&writing->chunk->batch, first, count, &attempt->transaction, key};
  writing->chunk->written = true;
  attempt->transaction.writable = true;
  bool ok = sink->write(sink, &write, error);
  /* A later item's rollback drops all that the writer has buffered, so this one's is flushed. */
  if (ok && is_piece && !writing->is_native && attempt->traits.writer_buffers) {
    ok = attempt->calls->call(attempt->scope, RB_WRITER, RB_FLUSH, error);
  }
  attempt->transaction.writable = false;
  return ok;
}

static bool undo(rb_attempt *attempt, rb_snapshot snapshot, rb_error *failure) {
  rb_error error = {0};
  if (attempt->calls->restore(attempt->scope, snapshot, &error) &&
      attempt->calls->call(attempt->scope, RB_WRITER, RB_ROLLBACK, &error)) {
    return true;
  }
  rb_error_move(failure, &error);
  return rb_attempt_blame(attempt, "writer's rollback", failure);
}

bool rb_writing_undo_all(rb_writing *writing, rb_error *failure) {
  rb_transaction_rollback(&writing->attempt->transaction);
  if (writing->chunk->left_to_commit) return true;
  writing->is_bound = writing->chunk->written = false;
  return undo(writing->attempt, RB_BEFORE_WRITE, failure);
}

bool rb_writing_undo_piece(rb_writing *writing, rb_error *failure) {
  return writing->is_native || undo(writing->attempt, RB_BEFORE_ITEM, failure);
}

static bool try_whole(rb_writing *writing, rb_error *error) {
  return rb_writing_bind(writing, error) &&
         rb_writing_write(writing, 0, writing->chunk->batch.count, false, error) &&
         (!has_rules(writing->attempt->step) ||
          rb_transaction_check(&writing->attempt->transaction, error));
}

/* Goes on from a first try, which `ok` says the end of. */
static bool apply_rules(rb_writing *writing, bool ok, rb_error *error) {
  rb_attempt *attempt = writing->attempt;
  rb_chunk *chunk = writing->chunk;
  for (int64_t calls = 1; !ok; calls++) {
    rb_transaction_rollback(&attempt->transaction);
    rb_remedy remedy = rb_choose_remedy(attempt, RB_WRITING, calls, error);
    if (remedy == RB_GIVE_UP) return false;
    chunk->counts.rollbacks++;
    if (!rb_writing_undo_all(writing, error)) return false;
    if (remedy == RB_SKIP ? !rb_narrow_down(writing, error)
                          : !rb_await_retry(attempt, calls, error))
      return false;
    ok = remedy == RB_SKIP || try_whole(writing, error);
  }
  chunk->counts.written = (int64_t)chunk->batch.count - chunk->counts.write_skips;
  return true;
}

/* Whether the write, and all that its failure may bring, can do without Lua, and no Lua that runs
 * before the commit could miss the rows. */
static bool needs_no_lua(const rb_writing *writing) {
  const rb_attempt *attempt = writing->attempt;
  const rb_traits *traits = &attempt->traits;
  const rb_step *step = attempt->step;
  if (!writing->is_native || attempt->transaction.db->in_transaction) return false;
  if (!traits->writer_overlaps || traits->processor_updates || writing->chunk->read_by_lua)
    return false;
  if (has_rules(step) && traits->has_fault_listeners) return false;
  return (!step->retry.attempts || step->retry.on.kinds) &&
         (!step->skips || (step->skip_on.kinds && rb_batch_is_flat(&writing->chunk->batch)));
}

bool rb_write_chunk(rb_attempt *attempt, bool may_leave, rb_error *error) {
  rb_chunk *chunk = attempt->chunk;
  rb_writing writing = {.attempt = attempt, .chunk = chunk};
  if (!chunk->batch.count) return true;
  if (has_rules(attempt->step) && !attempt->calls->snapshot(attempt->scope, RB_BEFORE_WRITE, error))
    return false;
  bool bound = rb_writing_bind(&writing, error);
  chunk->left_to_commit = bound && may_leave && needs_no_lua(&writing);
  return chunk->left_to_commit ||
         apply_rules(&writing, bound && try_whole(&writing, error), error) ||
         rb_attempt_blame(attempt, "write", error);
}

bool rb_write_left_chunk(rb_attempt *attempt, rb_chunk *chunk, rb_error *error) {
  rb_writing writing = {.attempt = attempt, .chunk = chunk, .is_bound = true, .is_native = true};
  return apply_rules(&writing, try_whole(&writing, error), error);
}
