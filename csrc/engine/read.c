/* Reading and processing a chunk, item by item. */
#include "engine/attempt.h"

#include "base/clock.h"
#include "base/signals.h"

#include <inttypes.h>

/* The bounds of a chunk that has no size of its own. */
enum { AUTO_BYTES = 8 << 20, RECORDS_BETWEEN_LOOKS = 32 };
static const double AUTO_SECONDS = 0.25;

/* How far the filling of a chunk has come. */
typedef struct filling {
  rb_referee referee;
  rb_attempt *attempt;
  int64_t size;
  double began;
  rb_phase phase;
  rb_record *record;   /* in hand; NULL once the chunk is full or the input has ended */
  size_t items_before; /* that record was processed */
  int64_t failures;    /* in a row, of this phase */
  bool is_flushed;
  bool is_lost; /* the referee has given up, for `cause` */
  rb_error cause;
} filling;

/* Whether to call again. If not, `skippable` says whether the failure may be skipped. */
static bool retries(rb_attempt *attempt, rb_phase phase, int64_t calls, bool *skippable,
                    rb_error *error) {
  rb_remedy remedy = rb_choose_remedy(attempt, phase, calls, error);
  *skippable = remedy == RB_SKIP;
  return remedy == RB_RETRY && rb_await_retry(attempt, calls, error);
}

static bool blame_record(const filling *fill, const rb_record *record, rb_error *error) {
  rb_attempt *attempt = fill->attempt;
  bool is_last_read = record == fill->record;
  /* The counts are the commit's until it has ended. */
  if (error->place.length || attempt->stopped || !rb_commit_settle(attempt, error)) return false;
  rb_attempt_blame(attempt, record || !attempt->chunk->last ? "process" : "processor's finish",
                   error);
  if (record && !rb_append_origin(&error->place, record) && is_last_read) {
    rb_buffer_format(&error->place, ", item %" PRId64,
                     attempt->checkpoint.counts.read + attempt->chunk->counts.read);
  }
  return false;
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

static bool read_record(filling *fill, rb_error *error) {
  rb_source *source = fill->attempt->traits.source;
  rb_chunk *chunk = fill->attempt->chunk;
  rb_record *record = fill->record = rb_batch_take(&chunk->batch, sizeof *record, error);
  bool found = false;
  if (!record) return false;
  *record = (rb_record){0};
  if (!source->next(source, &chunk->batch, record, &found, error)) return false;
  chunk->last = !found;
  chunk->counts.read += found;
  chunk->read_by_lua |= record->is_held;
  fill->record = found ? record : NULL;
  fill->failures = 0;
  return true;
}

/* With no record in hand: takes what the stage has left to give. */
static bool end_chunk(filling *fill) {
  rb_chunk *chunk = fill->attempt->chunk;
  rb_stage *stage = fill->attempt->traits.stage;
  fill->phase = RB_PROCESSING;
  fill->record = NULL;
  fill->items_before = chunk->batch.count;
  if (stage->flush && !fill->is_flushed) {
    stage->flush(stage, &chunk->batch);
    fill->is_flushed = true;
    fill->items_before = chunk->batch.count;
    fill->failures = 0;
  }
  if (chunk->last) stage->run(stage, &chunk->batch, NULL);
  return true;
}

/* Goes on until the chunk is full, or something fails. */
static bool flow(void *data, rb_error *error) {
  filling *fill = data;
  rb_chunk *chunk = fill->attempt->chunk;
  rb_stage *stage = fill->attempt->traits.stage;
  for (;;) {
    if (fill->phase == RB_READING) {
      if (is_full(fill->attempt, fill->size, fill->began)) return end_chunk(fill);
      if (!read_record(fill, error)) return false;
    }
    if (!fill->record) return end_chunk(fill);
    fill->phase = RB_PROCESSING;
    fill->items_before = chunk->batch.count;
    bool is_held = stage->run(stage, &chunk->batch, fill->record);
    chunk->counts.filtered += !is_held && chunk->batch.count == fill->items_before;
    fill->phase = RB_READING;
    fill->failures = 0;
  }
}

/* Leaves the record in hand for another try, or skips it. */
static bool remedy(filling *fill, rb_error *error) {
  rb_attempt *attempt = fill->attempt;
  bool skippable = false;
  if (fill->is_lost) return false;
  if (fill->phase == RB_PROCESSING) attempt->chunk->batch.count = fill->items_before;
  if (fill->record) rb_place_error(error, fill->record);
  if (retries(attempt, fill->phase, ++fill->failures, &skippable, error)) return true;
  if (!skippable || !fill->record || !rb_skip_record(attempt, fill->phase, fill->record, error)) {
    return fill->phase == RB_READING ? rb_attempt_blame(attempt, "read", error)
                                     : blame_record(fill, fill->record, error);
  }
  fill->phase = RB_READING;
  fill->failures = 0;
  return true;
}

static bool give_up(filling *fill, const rb_record *record, rb_error *failure) {
  blame_record(fill, record, failure);
  rb_error_move(&fill->cause, failure);
  fill->is_lost = true;
  return false;
}

static bool judge(rb_referee *referee, const rb_record *record, int64_t calls,
                  double *delay_seconds, rb_error *failure) {
  filling *fill = (filling *)referee;
  if (fill->is_lost) return false;
  rb_place_error(failure, record);
  rb_remedy remedy = rb_choose_remedy(fill->attempt, RB_PROCESSING, calls, failure);
  *delay_seconds = remedy == RB_RETRY ? rb_retry_delay(fill->attempt, calls, failure) : -1;
  return remedy == RB_SKIP ||
         (remedy == RB_RETRY && rb_announce_retry(fill->attempt, calls, failure)) ||
         give_up(fill, record, failure);
}

static bool skip(rb_referee *referee, const rb_record *record, rb_error *failure) {
  filling *fill = (filling *)referee;
  if (fill->is_lost) return false;
  rb_place_error(failure, record);
  return rb_skip_record(fill->attempt, RB_PROCESSING, record, failure) ||
         give_up(fill, record, failure);
}

static void filter(rb_referee *referee) {
  ((filling *)referee)->attempt->chunk->counts.filtered++;
}

/* ctx:stop() lets the chunk end. */
static bool heed_stop(rb_referee *referee) {
  static const double SHORTEST_WAIT = 1e-4; /* only a wait asks the repository */
  filling *fill = (filling *)referee;
  rb_run *run = fill->attempt->run;
  if (!fill->is_lost && (run->stop_called ? rb_signalled() : !rb_run_wait(run, SHORTEST_WAIT))) {
    rb_attempt_stop(fill->attempt, &fill->cause);
    fill->is_lost = true;
  }
  return fill->is_lost;
}

bool rb_fill_chunk(rb_attempt *attempt, int64_t size, rb_error *error) {
  rb_stage *stage = attempt->traits.stage;
  filling fill = {.referee = {judge, skip, filter, heed_stop},
                  .attempt = attempt,
                  .size = size,
                  .began = rb_monotonic_seconds()};
  bool ok = true;
  stage->referee = &fill.referee;
  while (ok && !stage->shield(stage, flow, &fill, error)) ok = remedy(&fill, error);
  stage->referee = NULL;
  if (fill.is_lost) rb_error_move(error, &fill.cause);
  return ok && !fill.is_lost;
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
    filling fill = {.attempt = attempt};
    bool skippable = false;
    bool ok = read_record(&fill, error);
    while (!ok && retries(attempt, RB_READING, ++fill.failures, &skippable, error))
      ok = read_record(&fill, error);
    bool found = fill.record != NULL;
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
