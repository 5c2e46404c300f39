#include "sinks/statement.h"

#include "base/text.h"
#include "db/sql_text.h"

#include <inttypes.h>
#include <stdlib.h>

static bool check_arguments(const rb_statement_sink *statement, const rb_row *row,
                            const rb_statement *run, rb_error *error) {
  if (!row->schema->is_whole && statement->has_positional) {
    return rb_fail(error, "db", "an item that is a table fills :name, not ?, in: %.200s",
                   statement->given);
  }
  for (size_t index = 0; index < run->argument_count; index++) {
    if (run->arguments[index].type < RB_NESTED) continue;
    const rb_value name = row->schema->is_whole ? rb_text("") : statement->fields.names[index];
    return rb_fail(error, "db",
                   "argument %zu (%s%.*s) is %s; SQL takes strings, numbers, booleans and nil",
                   index + 1, name.length ? ":" : "?", (int)name.length, name.bytes,
                   rb_misfit(&run->arguments[index]));
  }
  return true;
}

static bool check_changes(const rb_statement_sink *statement, int64_t changes, rb_error *error) {
  return statement->expected_rows < 0 || changes == statement->expected_rows ||
         rb_fail(error, "constraint",
                 "the statement changed %" PRId64 " row%s for an item, and expect_rows is %" PRId64
                 ", in: %.200s",
                 changes, changes == 1 ? "" : "s", statement->expected_rows, statement->given);
}

/* Returns false. The driver quotes the statement with ?, which is not how the job has it. */
static bool show_as_given(const rb_statement_sink *statement, rb_error *error) {
  enum { COMPARED_BYTES = 12, SHOWN_BYTES = 200 };
  const char *message = rb_buffer_text(&error->message);
  const char *sql = rb_buffer_text(&statement->sql);
  sql += strspn(sql, " \t\r\n");
  size_t compared = strcspn(sql, "\t\r\n");
  if (compared > COMPARED_BYTES) compared = COMPARED_BYTES;
  const char *colon = message;
  while ((colon = strstr(colon, ": ")) && strncmp(colon + 2, sql, compared) != 0) colon++;
  if (!colon || !statement->fields.count) return false;
  rb_buffer shown = {0};
  rb_buffer_append(&shown, message, (size_t)(colon + 2 - message));
  rb_append_printable(&shown, statement->given, strlen(statement->given), SHOWN_BYTES);
  rb_buffer_free(&error->message);
  error->message = shown;
  return false;
}

static bool write_rows(rb_sink *sink, const rb_write *write, rb_error *error) {
  rb_statement_sink *statement = (rb_statement_sink *)sink;
  rb_db *db = write->transaction->db;
  rb_author author = RB_BY_READER;
  statement->fields.schema = NULL;
  bool ok = rb_transaction_use(write->transaction, &author, error);
  for (size_t index = write->first; ok && index < write->first + write->count; index++) {
    const rb_row *row = &write->batch->items[index].row;
    rb_statement run = {
        .author = author, .sql = statement->given, .arguments = row->cells, .argument_count = 1};
    if (!row->schema->is_whole) {
      rb_pick(&statement->fields, row);
      run.sql = rb_buffer_text(&statement->sql);
      run.arguments = statement->fields.values;
      run.argument_count = statement->fields.count;
    }
    ok = check_arguments(statement, row, &run, error) &&
         (db->driver->run(db, &run, error) || show_as_given(statement, error)) &&
         check_changes(statement, run.changes, error);
  }
  return ok;
}

bool rb_statement_sink_begin(rb_statement_sink *statement, const rb_syntax *syntax, const char *sql,
                             rb_error *error) {
  rb_picker *fields = &statement->fields;
  size_t most = 1;
  for (const char *colon = sql; (colon = strchr(colon, ':')); colon++) most++;
  statement->sink.write = write_rows;
  statement->given = sql;
  fields->names = calloc(most, 2 * sizeof(rb_value) + sizeof(size_t));
  if (!fields->names) return rb_fail_memory(error);
  fields->values = fields->names + most;
  fields->positions = (size_t *)(fields->values + most);
  size_t length = 0;
  for (rb_token token; (token = rb_sql_token(syntax, sql, &length)) != RB_TOKEN_END;
       sql += length) {
    bool is_named = token == RB_TOKEN_NAMED;
    if (is_named) fields->names[fields->count++] = rb_bytes(RB_TEXT, sql + 1, length - 1);
    statement->has_positional = statement->has_positional || token == RB_TOKEN_POSITIONAL;
    rb_buffer_append(&statement->sql, is_named ? "?" : sql, is_named ? 1 : length);
  }
  return rb_check_buffer(&statement->sql, error);
}

void rb_statement_sink_free(rb_statement_sink *statement) {
  free(statement->fields.names);
  rb_buffer_free(&statement->sql);
  *statement = (rb_statement_sink){0};
}
