#include "engine/run.h"

#include "base/clock.h"
#include "base/signals.h"
#include "base/text.h"
#include "engine/attempt.h"

#include <math.h>

enum { MOST_WARNINGS = 20, WARNING_BYTES = 1000 };
static const double POLL_SECONDS = 0.05;

void rb_run_begin(rb_run *run) {
  run->first_token = rb_epoch_microseconds();
  run->deadline = rb_monotonic_seconds() + run->options.deadline_seconds;
  if (run->options.catch_signals) rb_signals_catch();
}

void rb_run_free(rb_run *run) {
  if (run->options.catch_signals) rb_signals_release();
  rb_instance_free(&run->instance);
  rb_buffer_free(&run->job_state);
  rb_buffer_free(&run->warnings);
  rb_buffer_free(&run->doubts);
}

bool rb_run_should_stop(rb_run *run) {
  rb_db *db = run->repository->db;
  if (run->stop_called || rb_signalled() || rb_monotonic_seconds() >= run->deadline ||
      (run->parent && rb_run_should_stop(run->parent->run)) ||
      (db->driver->stop_flag && db->driver->stop_flag(db, run->execution_id))) {
    run->stopping = true;
  }
  return run->stopping;
}

/* Commits bring the status along; a wait must ask. If that fails, so will the next commit. */
static void look_for_stop_status(rb_run *run) {
  rb_db *db = run->repository->db;
  rb_error ignored = {0};
  rb_execution execution;
  if (run->execution_id && rb_db_settle(db, &ignored) &&
      rb_execution_load(db, run->execution_id, &execution, &ignored)) {
    if (execution.status != RB_STARTED) run->stopping = true;
  }
  rb_error_free(&ignored);
}

bool rb_run_wait(rb_run *run, double seconds) {
  double end = rb_monotonic_seconds() + seconds;
  while (!rb_run_should_stop(run)) {
    double left = end - rb_monotonic_seconds();
    if (left <= 0) return true;
    rb_sleep(fmin(left, POLL_SECONDS));
    look_for_stop_status(run);
  }
  return false;
}

bool rb_run_hold(rb_run *run, rb_error *error) {
  rb_db *db = run->repository->db;
  return rb_db_begin(db, true, error) && rb_execution_hold(db, run->execution_id, error);
}

static void add_warning(rb_run *run, rb_buffer *text) {
  rb_buffer *lines = &run->warnings;
  size_t start = lines->length;
  rb_hide_secrets(&run->secrets, text);
  rb_append_printable(lines, rb_buffer_text(text), text->length, WARNING_BYTES);
  for (size_t at = start; at < lines->length; at++) {
    if (lines->data[at] == '\n') lines->data[at] = ' ';
  }
  rb_buffer_append_byte(lines, '\n');
  rb_buffer_free(text);
}

void rb_run_note(rb_run *run, const char *failed, const char *text, size_t length) {
  if (++run->warning_count <= MOST_WARNINGS) {
    rb_buffer warning = {0};
    if (failed) rb_buffer_format(&warning, "%s failed: ", failed);
    rb_buffer_append(&warning, text, length);
    add_warning(run, &warning);
  } else if (run->warning_count == MOST_WARNINGS + 1) {
    rb_buffer_append_text(&run->warnings, "further warnings are left out\n");
  }
}

/* There are only so many steps and topics, so no other warnings may crowd these out. */
bool rb_run_doubt(rb_run *run, const char *step, const char *topic, const char *message,
                  rb_error *error) {
  if (run->options.strict) return rb_fail_fatal(error, "doubt", "%s", message);
  rb_buffer text = {0};
  rb_buffer_format(&text, "\t%s\t%s\n", step, topic);
  if (!strstr(rb_buffer_text(&run->doubts), rb_buffer_text(&text))) {
    rb_buffer_append(&run->doubts, text.data, text.length);
    rb_buffer_clear(&text);
    rb_buffer_format(&text, "step \"%s\": %s", step, message);
    add_warning(run, &text);
  }
  rb_buffer_free(&text);
  return true;
}

void rb_run_warn(rb_run *run, const char *what, rb_error *error) {
  rb_run_note(run, what, error->message.data, error->message.length);
  rb_error_free(error);
}

/* What cannot be stored stays in the buffer, from which the caller of `run` still gets it. */
void rb_run_store_warnings(rb_run *run) {
  if (!run->warnings.length) return;
  rb_db *db = run->repository->db;
  rb_error ignored = {0};
  bool ok = rb_db_begin(db, true, &ignored) &&
            rb_execution_add_warnings(db, run->execution_id, run->warnings.data, &ignored);
  if (rb_db_end(db, ok, &ignored)) rb_buffer_clear(&run->warnings);
  rb_error_free(&ignored);
}
