#include "repository/model.h"

#include "base/text.h"

enum { STORED_TEXT_BYTES = 64 * 1024 };

static const char *const status_names[] = {"",       "STARTED", "STOPPING", "COMPLETED",
                                           "FAILED", "STOPPED", "ABANDONED"};

const char *rb_status_name(rb_status status) {
  return status_names[status];
}

rb_status rb_status_named(const char *name) {
  for (size_t index = 0; index < RB_COUNT(status_names); index++) {
    if (strcmp(name, status_names[index]) == 0) return (rb_status)index;
  }
  return RB_NO_STATUS;
}

void rb_counts_add(rb_counts *sum, const rb_counts *more, int64_t factor) {
  sum->read += factor * more->read;
  sum->written += factor * more->written;
  sum->filtered += factor * more->filtered;
  sum->read_skips += factor * more->read_skips;
  sum->process_skips += factor * more->process_skips;
  sum->write_skips += factor * more->write_skips;
  sum->commits += factor * more->commits;
  sum->rollbacks += factor * more->rollbacks;
}

rb_counts rb_counts_from(const rb_value *cells) {
  return (rb_counts){cells[0].integer, cells[1].integer, cells[2].integer, cells[3].integer,
                     cells[4].integer, cells[5].integer, cells[6].integer, cells[7].integer};
}

const char *rb_outcome_exit_code(const rb_outcome *outcome) {
  return outcome->exit_code.length ? outcome->exit_code.data : rb_status_name(outcome->status);
}

void rb_outcome_free(rb_outcome *outcome) {
  rb_buffer_free(&outcome->exit_code);
  rb_error_free(&outcome->error);
  *outcome = (rb_outcome){0};
}

bool rb_storable_text(rb_rows *rows, const char *bytes, size_t length, rb_value *cell,
                      rb_error *error) {
  rb_buffer text = {0};
  rb_append_printable(&text, bytes, length, STORED_TEXT_BYTES);
  *cell = rb_text_of(&text);
  bool ok = rb_check_buffer(&text, error) && rb_rows_own(rows, cell, error);
  rb_buffer_free(&text);
  return ok;
}

bool rb_error_to_row(const rb_error *failure, rb_rows *rows, rb_error *error) {
  const rb_value texts[] = {rb_text(failure->kind), rb_text_of(&failure->message),
                            rb_text_of(&failure->traceback), rb_text_of(&failure->place)};
  rows->width = RB_COUNT(texts);
  rb_value *cells = rb_rows_add(rows, error);
  for (size_t index = 0; cells && index < RB_COUNT(texts); index++) {
    const rb_value *text = &texts[index];
    cells[index] = rb_null();
    if (text->length && !rb_storable_text(rows, text->bytes, text->length, &cells[index], error)) {
      return false;
    }
  }
  return cells != NULL;
}

void rb_error_from_row(const rb_value *cells, rb_error *failure) {
  rb_fail(failure, rb_cell_text(&cells[0]), "%s", rb_cell_text(&cells[1]));
  rb_buffer_set(&failure->traceback, rb_cell_text(&cells[2]));
  rb_buffer_set(&failure->place, rb_cell_text(&cells[3]));
}

bool rb_query_integer(rb_db *db, int64_t *integer, const char *sql, const rb_value *arguments,
                      size_t count, rb_error *error) {
  rb_rows rows = {0};
  bool ok = rb_db_query(db, &rows, sql, arguments, count, error);
  *integer = ok && rows.count ? rb_cell_integer(rows.cells) : 0;
  rb_rows_free(&rows);
  return ok;
}

bool rb_update_fenced(rb_db *db, const char *sql, const rb_value *arguments, size_t count,
                      rb_error *error) {
  rb_statement statement = {RB_BY_ENGINE, sql, arguments, count, NULL, 0};
  return db->driver->run(db, &statement, error) &&
         (statement.changes == 1 || rb_fail_fenced(error));
}

bool rb_fail_fenced(rb_error *error) {
  return rb_fail_fatal(error, "fenced",
                       "this worker was taken for dead and its work was taken over, so it may "
                       "commit nothing more; `rebatch list` shows where the job stands");
}
