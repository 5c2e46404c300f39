/* What skip and retry rules make of an error. */
#include "engine/attempt.h"

#include "rows/literal.h"

#include <inttypes.h>
#include <math.h>

static const char *const phase_names[] = {"read", "process", "write"};

static bool rule_covers(rb_attempt *attempt, const rb_rule *rule, rb_error *failure) {
  if (failure->fatal || !failure->kind[0]) return false;
  for (size_t index = 0; index < rule->count; index++) {
    if (rb_error_is(failure, rule->kinds[index])) return true;
  }
  if (rule->kinds) return false;
  const char *name = rule == &attempt->step->skip_on ? "skip" : "retry";
  rb_error error = {0};
  bool covered = false;
  if (attempt->calls->rule_covers(attempt->scope, name, failure, &covered, &error)) return covered;
  rb_error_move(failure, &error);
  failure->fatal = true;
  return rb_attempt_blame(attempt, *name == 's' ? "skip rule" : "retry rule", failure);
}

rb_remedy rb_choose_remedy(rb_attempt *attempt, rb_phase phase, int64_t calls, rb_error *failure) {
  const rb_step *step = attempt->step;
  bool may_retry =
      calls < step->retry.attempts && (phase != RB_READING || attempt->traits.reads_are_retryable);
  if (may_retry && rule_covers(attempt, &step->retry.on, failure)) return RB_RETRY;
  return step->skips && rule_covers(attempt, &step->skip_on, failure) ? RB_SKIP : RB_GIVE_UP;
}

double rb_retry_delay(const rb_attempt *attempt, int64_t calls, const rb_error *failure) {
  const rb_retry *retry = &attempt->step->retry;
  if (failure->has_retry_after) return failure->retry_after_seconds;
  if (retry->delay_seconds == 0) return 0;
  return fmin(retry->delay_seconds * pow(retry->multiplier, (double)(calls - 1)),
              retry->max_delay_seconds);
}

bool rb_announce_retry(rb_attempt *attempt, int64_t calls, rb_error *failure) {
  const rb_event event = {.type = RB_ON_RETRY, .error = failure, .attempt = calls};
  rb_error error = {0};
  bool notified = !attempt->traits.has_fault_listeners ||
                  attempt->calls->notify(attempt->scope, &event, &error);
  rb_error_move(failure, &error);
  return notified || rb_attempt_blame(attempt, "on_retry listener", failure);
}

bool rb_await_retry(rb_attempt *attempt, int64_t calls, rb_error *failure) {
  double delay_seconds = rb_retry_delay(attempt, calls, failure);
  if (!rb_announce_retry(attempt, calls, failure)) return false;
  return rb_run_wait(attempt->run, delay_seconds) || rb_attempt_stop(attempt, failure);
}

static rb_value blob_or_null(const rb_value *text) {
  return rb_has_bytes(text) ? rb_bytes(RB_BLOB, text->bytes, text->length) : rb_null();
}

static bool add_reject(rb_chunk *chunk, rb_phase phase, const rb_record *record,
                       const rb_buffer *item, const rb_error *failure, rb_error *error) {
  const rb_file *file = record->file ? record->file : &(const rb_file){0};
  rb_rows scratch = {0};
  rb_value cells[RB_REJECT_WIDTH] = {[RB_REJECT_PHASE] = rb_text(phase_names[phase]),
                                     [RB_REJECT_ITEM] = rb_text(item->data),
                                     [RB_REJECT_LINE] =
                                         record->line ? rb_integer(record->line) : rb_null(),
                                     [RB_REJECT_RAW] = blob_or_null(&record->raw),
                                     [RB_REJECT_HEADER] = blob_or_null(&file->header),
                                     [RB_REJECT_ENCODING] = file->encoding};
  bool ok = rb_check_buffer(item, error) &&
            rb_storable_text(&scratch, failure->kind, strlen(failure->kind), &cells[RB_REJECT_KIND],
                             error) &&
            rb_storable_text(&scratch, failure->message.data, failure->message.length,
                             &cells[RB_REJECT_MESSAGE], error) &&
            (!record->file || rb_storable_text(&scratch, file->path.bytes, file->path.length,
                                               &cells[RB_REJECT_FILE], error)) &&
            rb_rows_append(&chunk->rejects, cells, error);
  rb_rows_free(&scratch);
  return ok;
}

static bool skip(rb_attempt *attempt, rb_chunk *chunk, rb_phase phase, const rb_item *item,
                 rb_error *failure) {
  rb_counts *counts = &chunk->counts;
  int64_t limit = attempt->traits.skip_limit;
  if (attempt->settled_skips + rb_count_skips(counts) >= limit) {
    return rb_fail_fatal(failure, "skip_limit",
                         "the skip limit of %" PRId64 " is used up; mend the input, or raise the "
                         "limit. The error that went over it (%s): %s",
                         limit, failure->kind, rb_buffer_text(&failure->message));
  }
  rb_error error = {0};
  rb_buffer text = {0};
  bool ok = true;
  if (chunk->left_to_commit) {
    rb_append_row_literal(&text, &item->row);
  } else if (phase != RB_READING) {
    int64_t index = phase == RB_WRITING ? item - chunk->batch.items : -1;
    ok = attempt->calls->encode_item(attempt->scope, index, &text, &error);
  }
  rb_hide_secrets(&attempt->run->secrets, &failure->message);
  rb_hide_secrets_in_item(&attempt->run->secrets, &text);
  ok = ok && add_reject(chunk, phase, item->record, &text, failure, &error);
  rb_buffer_free(&text);
  rb_error_move(failure, &error);
  counts->read_skips += phase == RB_READING;
  counts->process_skips += phase == RB_PROCESSING;
  counts->write_skips += phase == RB_WRITING;
  return ok;
}

bool rb_skip_record(rb_attempt *attempt, rb_phase phase, const rb_record *record,
                    rb_error *failure) {
  /* The commit in flight may be skipping too, and its skips come first. */
  int64_t most =
      attempt->settled_skips + attempt->unsettled_skips + rb_count_skips(&attempt->chunk->counts);
  return (most < attempt->traits.skip_limit || rb_commit_settle(attempt, failure)) &&
         skip(attempt, attempt->chunk, phase, &(rb_item){.record = record}, failure);
}

bool rb_skip_item(rb_attempt *attempt, rb_chunk *chunk, size_t index, rb_error *failure) {
  return skip(attempt, chunk, RB_WRITING, &chunk->batch.items[index], failure);
}

static bool check_share(const rb_step *step, int64_t skipped, int64_t all, const char *what,
                        rb_error *error) {
  return !skipped || !step->skips || (double)skipped / (double)all <= step->skip_ratio ||
         rb_fail_fatal(error, "skip_limit",
                       "%" PRId64 " of %" PRId64 " %s were skipped, which is more than the "
                       "skip ratio of %g allows; see the rejects, and then raise the ratio or "
                       "abandon this instance",
                       skipped, all, what, step->skip_ratio);
}

/* A share of anything less than the whole input would depend on where the chunks end. */
bool rb_check_skip_ratio(const rb_attempt *attempt, rb_error *error) {
  const rb_counts *counts = &attempt->checkpoint.counts;
  int64_t skipped = rb_count_skips(counts);
  int64_t items = counts->written + counts->filtered + skipped;
  int64_t all = items > rb_records_taken(counts) ? items : rb_records_taken(counts);
  int64_t skipped_items = skipped - counts->read_skips;
  return check_share(attempt->step, skipped, all, "records", error) &&
         (!attempt->traits.stage->merges ||
          check_share(attempt->step, skipped_items, counts->written + skipped_items,
                      "grouped items", error));
}
