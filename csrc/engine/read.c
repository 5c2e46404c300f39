/* Reading and processing a chunk, item by item. */
#include "engine/attempt.h"

#include <inttypes.h>

typedef bool (*item_call)(rb_scope *scope, bool *answer, rb_error *error);

/* Calls until the call succeeds or the rules run out, and says whether a failure may be skipped. */
static bool call_with_retries(rb_attempt *attempt, rb_phase phase, bool *answer, bool *skippable,
                              rb_error *error) {
  item_call call = phase == RB_READING ? attempt->calls->read : attempt->calls->process;
  for (int64_t calls = 1; !call(attempt->scope, answer, error); calls++) {
    rb_remedy remedy = rb_choose_remedy(attempt, phase, calls, error);
    *skippable = remedy == RB_SKIP;
    if (remedy != RB_RETRY || !rb_await_retry(attempt, calls, error)) return false;
  }
  return true;
}

static bool blame_record(rb_attempt *attempt, rb_error *error) {
  if (error->place.length || attempt->stopped) return false;
  rb_attempt_blame(attempt, "process", error);
  rb_rows origin = {.width = RB_ORIGIN_WIDTH};
  rb_error unknown = {0};
  if (attempt->calls->origin(attempt->scope, &origin, &unknown) &&
      origin.cells[0].type == RB_TEXT) {
    rb_buffer_format(&error->place, ", %s line %" PRId64, origin.cells[0].bytes,
                     rb_cell_integer(&origin.cells[1]));
  } else {
    rb_buffer_format(&error->place, ", item %" PRId64,
                     attempt->checkpoint.counts.read + attempt->chunk->counts.read);
  }
  rb_error_free(&unknown);
  rb_rows_free(&origin);
  return false;
}

static bool process_item(rb_attempt *attempt, rb_error *error) {
  rb_chunk *chunk = attempt->chunk;
  bool kept = false;
  bool skippable = false;
  if (!call_with_retries(attempt, RB_PROCESSING, &kept, &skippable, error)) {
    return (skippable && rb_skip(attempt, RB_PROCESSING, 0, error)) || blame_record(attempt, error);
  }
  chunk->kept += kept;
  chunk->counts.filtered += !kept;
  /* By the time its write fails, the reader will have forgotten where an item came from. */
  return !kept || !attempt->step->skips ||
         attempt->calls->origin(attempt->scope, &chunk->origins, error);
}

bool rb_fill_chunk(rb_attempt *attempt, int64_t size, rb_error *error) {
  rb_chunk *chunk = attempt->chunk;
  /* A write that may be tried again needs its items as they were. */
  bool one_try = !attempt->step->skips && !attempt->step->retry.attempts;
  if (!attempt->calls->begin_chunk(attempt->scope, one_try ? &chunk->rows : NULL, &chunk->insert,
                                   error)) {
    return false;
  }
  while (rb_records_taken(&chunk->counts) < size) {
    bool found = false;
    bool skippable = false;
    if (!call_with_retries(attempt, RB_READING, &found, &skippable, error)) {
      if (skippable && rb_skip(attempt, RB_READING, 0, error)) continue;
      return rb_attempt_blame(attempt, "read", error);
    }
    chunk->last = !found;
    if (chunk->last) break;
    chunk->counts.read++;
    if (!process_item(attempt, error)) return false;
  }
  return true;
}

bool rb_check_resumable(rb_attempt *attempt, rb_error *error) {
  int64_t taken = rb_records_taken(&attempt->checkpoint.counts);
  if (attempt->traits.resume != RB_RESUME_UNKNOWN || !taken || attempt->checkpoint.exhausted) {
    return true;
  }
  return rb_fail_fatal(
      error, "reader_not_restartable",
      "%" PRId64 " records are committed, but the reader has no `update` to say where "
      "it was. Give it resume = \"count\" if it gives the same records in the same "
      "order again, or resume = \"fresh\" if it leaves out those that are done",
      taken);
}

bool rb_catch_up_reader(rb_attempt *attempt, rb_error *error) {
  enum { RECORDS_BETWEEN_STOP_CHECKS = 1024 };
  if (attempt->traits.resume != RB_RESUME_BY_COUNT || attempt->checkpoint.exhausted) return true;
  int64_t taken = rb_records_taken(&attempt->checkpoint.counts);
  for (int64_t dropped = 0; dropped < taken; dropped++) {
    if (dropped % RECORDS_BETWEEN_STOP_CHECKS == 0 && rb_run_should_stop(attempt->run)) {
      return rb_attempt_stop(attempt, error);
    }
    bool found = false;
    bool skippable = false;
    if (!call_with_retries(attempt, RB_READING, &found, &skippable, error)) {
      if (!skippable) return rb_attempt_blame(attempt, "read", error);
      rb_error_free(error);
    } else if (!found) {
      return rb_fail_fatal(error, "input_changed",
                           "the input ends after %" PRId64 " records, though %" PRId64
                           " are committed; put it back as it was, or abandon this instance",
                           dropped, taken);
    }
  }
  return true;
}
