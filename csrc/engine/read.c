/* Reading and processing a chunk, item by item. */
#include "engine/attempt.h"

#include "base/clock.h"

#include <inttypes.h>

/* The bounds of a chunk that has no size of its own. */
enum { AUTO_BYTES = 8 << 20, RECORDS_BETWEEN_LOOKS = 32 };
static const double AUTO_SECONDS = 0.25;

/* Whether to call again. If not, `skippable` says whether the failure may be skipped. */
static bool retries(rb_attempt *attempt, rb_phase phase, int64_t calls, bool *skippable,
                    rb_error *error) {
  rb_remedy remedy = rb_choose_remedy(attempt, phase, calls, error);
  *skippable = remedy == RB_SKIP;
  return remedy == RB_RETRY && rb_await_retry(attempt, calls, error);
}

static bool read_record(rb_attempt *attempt, rb_record *record, bool *found, bool *skippable,
                        rb_error *error) {
  rb_source *source = attempt->traits.source;
  for (int64_t calls = 1;; calls++) {
    *record = (rb_record){0};
    if (source->next(source, &attempt->chunk->batch, record, found, error)) return true;
    rb_place_error(error, record);
    if (!retries(attempt, RB_READING, calls, skippable, error)) return false;
  }
}

static bool blame_record(rb_attempt *attempt, const rb_record *record, rb_error *error) {
  /* The counts are the commit's until it has ended. */
  if (error->place.length || attempt->stopped || !rb_commit_settle(attempt, error)) return false;
  rb_attempt_blame(attempt, record ? "process" : "processor's finish", error);
  if (record && !rb_append_origin(&error->place, record)) {
    rb_buffer_format(&error->place, ", item %" PRId64,
                     attempt->checkpoint.counts.read + attempt->chunk->counts.read);
  }
  return false;
}

/* With no record, the input has ended. */
static bool process(rb_attempt *attempt, const rb_record *record, rb_error *error) {
  rb_chunk *chunk = attempt->chunk;
  rb_stage *stage = attempt->traits.stage;
  size_t before = chunk->batch.count;
  for (int64_t calls = 1; !stage->run(stage, &chunk->batch, record, error); calls++) {
    bool skippable = false;
    chunk->batch.count = before;
    if (record) rb_place_error(error, record);
    if (retries(attempt, RB_PROCESSING, calls, &skippable, error)) continue;
    return (skippable && record && rb_skip_record(attempt, RB_PROCESSING, record, error)) ||
           blame_record(attempt, record, error);
  }
  chunk->counts.filtered += record && chunk->batch.count == before;
  return true;
}

static bool is_full(const rb_attempt *attempt, int64_t size, double began) {
  const rb_chunk *chunk = attempt->chunk;
  int64_t taken = rb_records_taken(&chunk->counts);
  if (size || !taken) return taken && taken >= size;
  if (chunk->batch.arena.used >= AUTO_BYTES) return true;
  if (taken > RECORDS_BETWEEN_LOOKS && taken % RECORDS_BETWEEN_LOOKS) return false;
  rb_stage *stage = attempt->traits.stage;
  return chunk->batch.arena.used + stage->bytes_held(stage) >= AUTO_BYTES ||
         rb_monotonic_seconds() - began >= AUTO_SECONDS;
}

bool rb_fill_chunk(rb_attempt *attempt, int64_t size, rb_error *error) {
  rb_chunk *chunk = attempt->chunk;
  for (double began = rb_monotonic_seconds(); !is_full(attempt, size, began);) {
    rb_record *record = rb_batch_take(&chunk->batch, sizeof *record, error);
    bool found = false;
    bool skippable = false;
    if (!record || !read_record(attempt, record, &found, &skippable, error)) {
      if (skippable && rb_skip_record(attempt, RB_READING, record, error)) continue;
      return rb_attempt_blame(attempt, "read", error);
    }
    chunk->last = !found;
    if (chunk->last) return process(attempt, NULL, error);
    chunk->counts.read++;
    chunk->read_by_lua = chunk->read_by_lua || record->is_held;
    if (!process(attempt, record, error)) return false;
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
    rb_record record;
    bool found = false;
    bool skippable = false;
    bool ok = read_record(attempt, &record, &found, &skippable, error);
    rb_chunk_clear(attempt->chunk);
    if (!ok) {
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
