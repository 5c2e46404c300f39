/* Finding the items that make a chunk's write fail.
 *
 * A native sink is tried round the row that it blames, or else by halves. So is a writer in Lua
 * that does not mind where chunks end. Any other may have effects that nothing undoes, so it gets
 * the items one by one. Deferred constraints are checked only on all that remains, since a good row
 * may refer to a later one. */
#include "engine/writing.h"

#include <stdlib.h>

enum { PIECE_AFTER_SKIP = 32, MOST_LEFT_OUT_IN_TURN = 64 };

typedef struct verdict {
  int64_t failures;
  bool skipped;
  bool placed; /* it has passed the deferred constraints */
} verdict;

typedef struct search {
  rb_writing *writing;
  rb_attempt *attempt;
  rb_transaction *transaction;
  verdict *items;
  size_t count;
  bool all_lost; /* by the last trial that failed */
} search;

static bool begin_trial(search *hunt, rb_error *error) {
  rb_attempt *attempt = hunt->attempt;
  hunt->all_lost = true;
  if (!rb_writing_bind(hunt->writing, error)) return false;
  if (!hunt->writing->is_native && !attempt->calls->snapshot(attempt->scope, RB_BEFORE_ITEM, error))
    return false;
  hunt->all_lost = false;
  rb_trial_begin(hunt->transaction);
  return true;
}

static bool end_trial(search *hunt, bool ok, rb_error *error) {
  if (ok && rb_trial_keep(hunt->transaction, error)) return true;
  hunt->all_lost = !rb_trial_undo(hunt->transaction) || hunt->all_lost;
  if (hunt->all_lost) rb_transaction_rollback(hunt->transaction);
  return false;
}

static bool try_piece(search *hunt, size_t first, size_t count, rb_error *error) {
  return end_trial(
      hunt, begin_trial(hunt, error) && rb_writing_write(hunt->writing, first, count, true, error),
      error);
}

static bool undo_trial(search *hunt, rb_error *error) {
  return (hunt->all_lost ? rb_writing_undo_all : rb_writing_undo_piece)(hunt->writing, error);
}

/* One item has failed alone. It is then skipped, or left for another try. */
static bool judge(search *hunt, size_t index, rb_error *error) {
  rb_attempt *attempt = hunt->attempt;
  rb_chunk *chunk = hunt->writing->chunk;
  verdict *item = &hunt->items[index];
  rb_place_error(error, chunk->batch.items[index].record);
  rb_remedy remedy = rb_choose_remedy(attempt, RB_WRITING, ++item->failures, error);
  if (remedy == RB_GIVE_UP) return false;
  /* Nobody waits while holding the write lock. */
  hunt->all_lost = hunt->all_lost || (remedy == RB_RETRY && hunt->transaction->db->in_transaction &&
                                      rb_retry_delay(attempt, item->failures, error) > 0);
  chunk->counts.rollbacks++;
  if (!undo_trial(hunt, error)) return false;
  if (remedy == RB_RETRY) return rb_await_retry(attempt, item->failures, error);
  item->skipped = true;
  return rb_skip_item(attempt, chunk, index, error);
}

typedef struct range {
  size_t first;
  size_t end;
} range;

/* Where to look, after the write of `count` items has failed. */
static range suspects(const rb_error *error, size_t first, size_t count) {
  if (rb_error_is(error, "busy")) return (range){first, first + 1};
  if (error->row && error->row <= count) return (range){first + error->row - 1, first + error->row};
  return (range){first, first + count};
}

/* `bad` is thought to hold a bad item, unless it is empty. It only decides the pieces' sizes. */
static bool write_in_order(search *hunt, range bad, rb_error *error) {
  bool is_one_by_one = !hunt->writing->is_native && !hunt->attempt->traits.writer_overlaps;
  size_t size = hunt->count;
  for (size_t index = 0; index < hunt->count;) {
    if (index >= bad.first && index < bad.end) size = (bad.end - index + 1) / 2;
    size_t most = is_one_by_one ? 1 : index < bad.first ? bad.first - index : size;
    size_t count = 0;
    while (count < most && index + count < hunt->count && !hunt->items[index + count].skipped)
      count++;
    if (!count || try_piece(hunt, index, count, error)) {
      index += count ? count : 1;
      if (size < hunt->count) size *= 2;
      continue;
    }
    if (count == 1 ? !judge(hunt, index, error) : error->fatal || !undo_trial(hunt, error))
      return false;
    bad = count == 1 ? (range){index, index} : suspects(error, index, count);
    size = PIECE_AFTER_SKIP;
    rb_error_free(error);
    if (hunt->all_lost) index = 0;
  }
  return true;
}

static bool is_waiting(const search *hunt, size_t index) {
  return !hunt->items[index].skipped && !hunt->items[index].placed;
}

/* Writes the waiting item `chosen`, or with `others` all but that one, and checks what is deferred.
 */
static bool try_placing(search *hunt, size_t chosen, bool others, rb_error *error) {
  size_t first = others ? 0 : chosen;
  size_t end = others ? hunt->count : chosen + 1;
  bool ok = begin_trial(hunt, error);
  for (size_t index = first; ok && index < end; index++) {
    if (is_waiting(hunt, index) && (index == chosen) != others)
      ok = rb_writing_write(hunt->writing, index, 1, true, error);
  }
  if (!end_trial(hunt, ok && rb_transaction_check(hunt->transaction, error), error)) return false;
  for (size_t index = first; index < end; index++)
    hunt->items[index].placed = hunt->items[index].placed || (index == chosen) != others;
  return true;
}

static bool place_if_possible(search *hunt, size_t chosen, bool others, size_t *placed,
                              rb_error *error) {
  if (!is_waiting(hunt, chosen)) return true;
  if (try_placing(hunt, chosen, others, error)) {
    ++*placed;
    return true;
  }
  if (error->fatal || hunt->all_lost || !undo_trial(hunt, error)) return false;
  rb_error_free(error);
  return true;
}

/* Places what it can, forwards and backwards, so that a chain of references takes few passes. Rows
 * that refer to each other can only go together. What is left then is at fault. */
static bool skip_what_breaks_deferred(search *hunt, rb_error *error) {
  bool ok = true;
  size_t placed = 1;
  for (bool backwards = false; ok && placed; backwards = !backwards) {
    placed = 0;
    for (size_t step = 0; ok && step < hunt->count; step++)
      ok =
          place_if_possible(hunt, backwards ? hunt->count - 1 - step : step, false, &placed, error);
  }
  size_t waiting = 0;
  for (size_t index = 0; index < hunt->count; index++) waiting += is_waiting(hunt, index);
  for (size_t index = 0; ok && index < hunt->count && !placed; index++) {
    if (waiting > 2 && waiting <= MOST_LEFT_OUT_IN_TURN)
      ok = place_if_possible(hunt, index, true, &placed, error);
  }
  for (size_t index = 0; ok && index < hunt->count; index++) {
    while (ok && is_waiting(hunt, index) && !try_placing(hunt, index, false, error))
      ok = judge(hunt, index, error);
  }
  return ok;
}

static bool narrow_down(search *hunt, rb_error *error) {
  range bad = suspects(error, 0, hunt->count);
  rb_error_free(error);
  if (!write_in_order(hunt, bad, error)) return false;
  if (rb_transaction_check(hunt->transaction, error)) return true;
  if (error->fatal || !rb_writing_undo_all(hunt->writing, error)) return false;
  rb_error_free(error);
  return skip_what_breaks_deferred(hunt, error) && rb_writing_undo_all(hunt->writing, error) &&
         write_in_order(hunt, (range){0, 0}, error) &&
         rb_transaction_check(hunt->transaction, error);
}

bool rb_narrow_down(rb_writing *writing, rb_error *error) {
  search hunt = {.writing = writing,
                 .attempt = writing->attempt,
                 .transaction = &writing->attempt->transaction,
                 .count = writing->chunk->batch.count};
  hunt.items = calloc(hunt.count, sizeof *hunt.items);
  bool ok = hunt.items ? narrow_down(&hunt, error) : rb_fail_memory(error);
  free(hunt.items);
  return ok;
}
