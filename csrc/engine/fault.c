/* What skip and retry rules make of an error. */
#include "engine/attempt.h"

#include <inttypes.h>
#include <math.h>

static const char *const phase_names[] = {"read", "process", "write"};

static bool rule_covers(rb_attempt *attempt, rb_rule rule, rb_error *failure) {
  rb_error error = {0};
  bool covered = false;
  if (failure->fatal) return false;
  if (attempt->calls->rule_covers(attempt->scope, rule, failure, &covered, &error)) return covered;
  rb_error_move(failure, &error);
  failure->fatal = true;
  return rb_attempt_blame(attempt, rule == RB_SKIP_RULE ? "skip rule" : "retry rule", failure);
}

rb_remedy rb_choose_remedy(rb_attempt *attempt, rb_phase phase, int64_t calls, rb_error *failure) {
  const rb_step *step = attempt->step;
  bool may_retry =
      calls < step->retry.attempts && (phase != RB_READING || attempt->traits.reads_are_retryable);
  if (may_retry && rule_covers(attempt, RB_RETRY_RULE, failure)) return RB_RETRY;
  return step->skips && rule_covers(attempt, RB_SKIP_RULE, failure) ? RB_SKIP : RB_GIVE_UP;
}

double rb_retry_delay(const rb_attempt *attempt, int64_t calls, const rb_error *failure) {
  const rb_retry *retry = &attempt->step->retry;
  if (failure->has_retry_after) return failure->retry_after_seconds;
  if (retry->delay_seconds == 0) return 0;
  return fmin(retry->delay_seconds * pow(retry->multiplier, (double)(calls - 1)),
              retry->max_delay_seconds);
}

bool rb_await_retry(rb_attempt *attempt, int64_t calls, rb_error *failure) {
  double delay_seconds = rb_retry_delay(attempt, calls, failure);
  const rb_event event = {.type = RB_ON_RETRY, .error = failure, .attempt = calls};
  rb_error error = {0};
  bool notified = attempt->calls->notify(attempt->scope, &event, &error);
  rb_error_move(failure, &error);
  if (!notified) return rb_attempt_blame(attempt, "on_retry listener", failure);
  return rb_run_wait(attempt->run, delay_seconds) || rb_attempt_stop(attempt, failure);
}

static bool add_reject(rb_attempt *attempt, rb_phase phase, size_t item, const rb_error *failure,
                       rb_error *error) {
  rb_chunk *chunk = attempt->chunk;
  rb_rows scratch = {.width = RB_ORIGIN_WIDTH};
  rb_buffer encoded = {0};
  rb_value cells[RB_REJECT_WIDTH] = {[RB_REJECT_PHASE] = rb_text(phase_names[phase])};
  bool ok = (phase == RB_WRITING || attempt->calls->origin(attempt->scope, &scratch, error)) &&
            (phase == RB_READING ||
             attempt->calls->encode_item(attempt->scope, phase == RB_WRITING ? (int64_t)item : -1,
                                         &encoded, error)) &&
            rb_storable_text(&scratch, failure->kind, strlen(failure->kind), &cells[RB_REJECT_KIND],
                             error) &&
            rb_storable_text(&scratch, failure->message.data, failure->message.length,
                             &cells[RB_REJECT_MESSAGE], error);
  if (ok) {
    const rb_value *origin =
        phase == RB_WRITING ? rb_rows_at(&chunk->origins, item) : scratch.cells;
    memcpy(&cells[RB_REJECT_FILE], origin, RB_ORIGIN_WIDTH * sizeof *origin);
    cells[RB_REJECT_ITEM] = rb_text(encoded.data);
    ok = rb_rows_append(&chunk->rejects, cells, error);
  }
  rb_buffer_free(&encoded);
  rb_rows_free(&scratch);
  return ok;
}

static int64_t count_skips(const rb_counts *counts) {
  return counts->read_skips + counts->process_skips + counts->write_skips;
}

bool rb_skip(rb_attempt *attempt, rb_phase phase, size_t item, rb_error *failure) {
  rb_counts *counts = &attempt->chunk->counts;
  int64_t limit = attempt->step->skip_limit;
  if (count_skips(&attempt->checkpoint.counts) + count_skips(counts) >= limit) {
    return rb_fail_fatal(failure, "skip_limit",
                         "the skip limit of %" PRId64 " is used up; mend the input, or raise the "
                         "limit. The error that went over it (%s): %s",
                         limit, failure->kind, rb_buffer_text(&failure->message));
  }
  rb_error error = {0};
  bool ok = add_reject(attempt, phase, item, failure, &error);
  rb_error_move(failure, &error);
  counts->read_skips += phase == RB_READING;
  counts->process_skips += phase == RB_PROCESSING;
  counts->write_skips += phase == RB_WRITING;
  return ok;
}
