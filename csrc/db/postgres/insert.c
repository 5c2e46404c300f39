/* Many rows into one table: by COPY where that does what INSERT would, and else by a pipeline of
 * single INSERTs, which keeps their order. A row that COPY refuses is tried by INSERT, so that
 * its error is the same either way. */
#include "db/postgres/connection.h"

#include "db/sql_text.h"

#include <stdlib.h>

enum { FEWEST_ROWS_TO_COPY = 8, COPY_PIECE_BYTES = 8192, ROWS_PER_SYNC = 1000 };

/* Rows that lack the same fields as the first, and so can share a statement. */
typedef struct run {
  rb_pg *pg;
  const rb_insert *insert;
  PGresult *shape; /* describes each of the insert's columns */
  const rb_value *first;
  size_t count;
  size_t *columns; /* those that the statement names */
  size_t width;
  rb_value *arguments; /* room for one row's */
} run;

static const rb_value *arguments_of(const run *rows, size_t index) {
  const rb_value *row = rows->first + index * rows->insert->width;
  if (rows->width == rows->insert->width) return row;
  for (size_t at = 0; at < rows->width; at++) rows->arguments[at] = row[rows->columns[at]];
  return rows->arguments;
}

static void append_target(const run *rows, rb_buffer *sql) {
  rb_buffer_append_text(sql, rows->insert->table);
  for (size_t at = 0; at < rows->width; at++) {
    rb_buffer_append_text(sql, at ? ", " : " (");
    rb_sql_append_name(sql, rows->insert->columns[rows->columns[at]].name);
  }
  if (rows->width) rb_buffer_append_byte(sql, ')');
}

/* Another session may have changed a column's type since the last chunk. Parsing a query needs no
 * privilege, and takes a lock that keeps the types as they are until the commit. */
static bool learn_shape(run *rows, rb_error *error) {
  rb_buffer sql = {0};
  rb_buffer_set(&sql, "SELECT ");
  for (size_t column = 0; column < rows->insert->width; column++) {
    if (column) rb_buffer_append_text(&sql, ", ");
    rb_sql_append_name(&sql, rows->insert->columns[column].name);
  }
  rb_buffer_format(&sql, " FROM %s", rows->insert->table);
  bool ok = rb_check_buffer(&sql, error);
  if (ok) {
    rows->shape = rb_pg_describe(rows->pg, "", sql.data, 0, NULL);
    ok = rb_pg_succeeded(rows->shape) || rb_pg_fail(rows->pg, rows->shape, NULL, error);
  }
  rb_buffer_free(&sql);
  return ok;
}

/* The type is in the text, so that no statement that was prepared for another is reused. */
static void append_parameter(const run *rows, size_t at, rb_buffer *sql) {
  Oid type = PQftype(rows->shape, (int)rows->columns[at]);
  int modifier = PQfmod(rows->shape, (int)rows->columns[at]);
  if (type == RB_PG_INTERVAL && modifier >= 0) {
    /* In `interval minute`, 5 is minutes as a literal or by COPY, but seconds as a parameter. */
    rb_buffer_format(sql, "pg_catalog.interval_in($%zu::text::cstring, 0, %d)", at + 1, modifier);
  } else {
    rb_buffer_format(sql, "$%zu /* %u */", at + 1, type);
  }
}

/* COPY needs it too, for the types of the columns. */
static rb_pg_prepared *prepare_insert(const run *rows, rb_error *error) {
  rb_pg_sql sql = {.placeholders = rows->width, .effect = RB_PG_STORES};
  rb_buffer_set(&sql.text, RB_PG_JOB_MARK "INSERT INTO ");
  append_target(rows, &sql.text);
  /* As COPY does, so that the size of a chunk makes no difference. */
  if (rows->width) rb_buffer_append_text(&sql.text, " OVERRIDING SYSTEM VALUE VALUES (");
  for (size_t at = 0; at < rows->width; at++) {
    append_parameter(rows, at, &sql.text);
    rb_buffer_append_text(&sql.text, at + 1 < rows->width ? ", " : ")");
    rb_buffer_append_byte(&sql.stored, true);
  }
  if (!rows->width) rb_buffer_append_text(&sql.text, " DEFAULT VALUES");
  if (rows->insert->upsert) rb_sql_append_upsert(&sql.text, rows->insert, rows->first);
  rb_pg_prepared *prepared =
      rb_check_buffer(&sql.text, error) && rb_check_buffer(&sql.stored, error)
          ? rb_pg_prepare(rows->pg, &sql, arguments_of(rows, 0), error)
          : NULL;
  rb_buffer_free(&sql.text);
  rb_buffer_free(&sql.stored);
  return prepared;
}

static bool insert_some(const run *rows, const rb_pg_prepared *prepared, size_t from, size_t to,
                        rb_error *error) {
  rb_pg *pg = rows->pg;
  size_t next = from;
  PQenterPipelineMode(pg->session);
  while (next < to && rb_pg_send(pg, prepared, arguments_of(rows, next), error)) next++;
  PQpipelineSync(pg->session);
  size_t inserted = 0;
  PGresult *result = rb_pg_collect(pg, &inserted);
  PQexitPipelineMode(pg->session);
  bool ok = next == from || rb_pg_succeeded(result) || rb_pg_fail(pg, result, NULL, error);
  PQclear(result);
  if (ok && next == to) return true;
  if (!error->fatal) {
    rb_insert_name_row(rows->insert, rows->first + (from + inserted) * rows->insert->width,
                       &error->message);
    error->row = from + inserted + 1;
  }
  return false;
}

static bool all_fit_binary(const run *rows, const Oid *types) {
  for (size_t at = 0; at < rows->width; at++) {
    if (types[at] != PQftype(rows->shape, (int)rows->columns[at])) return false;
  }
  for (size_t index = 0; index < rows->count; index++) {
    const rb_value *row = arguments_of(rows, index);
    for (size_t at = 0; at < rows->width; at++) {
      if (!rb_pg_fits_binary(&row[at], types[at])) return false;
    }
  }
  return true;
}

/* Sends the rows in pieces, so that the server works on one while the next is made. */
static bool stream(const run *rows, const Oid *types, bool binary, rb_buffer *piece) {
  if (binary) rb_pg_append_binary_header(piece);
  for (size_t index = 0; index < rows->count; index++) {
    bool last = index + 1 == rows->count;
    (binary ? rb_pg_append_binary_row : rb_pg_append_text_row)(piece, arguments_of(rows, index),
                                                               types, rows->width);
    if (binary && last) rb_pg_append_binary_trailer(piece);
    if (piece->length < COPY_PIECE_BYTES && !last) continue;
    if (piece->failed || piece->length > INT32_MAX) return false;
    if (PQputCopyData(rows->pg->session, piece->data, (int)piece->length) != 1) return false;
    rb_buffer_clear(piece);
  }
  return true;
}

/* Each COPY sets up a buffer for up to 1000 rows, in time that grows with their square. Unless it
 * is small or is filled several times over, that costs the server more than it saves. A volatile
 * condition makes it do without. */
static bool is_better_unbuffered(size_t count) {
  return count > 250 && count < 4000;
}

/* Returns the server's first complaint, or else its last answer. */
static PGresult *copy(const run *rows, const Oid *types) {
  PGconn *session = rows->pg->session;
  bool binary = all_fit_binary(rows, types);
  rb_buffer text = {0};
  rb_buffer_set(&text, RB_PG_JOB_MARK "SAVEPOINT rebatch_copy; COPY ");
  append_target(rows, &text);
  rb_buffer_format(&text, " FROM STDIN (FORMAT %s)%s; RELEASE rebatch_copy",
                   binary ? "binary" : "text",
                   is_better_unbuffered(rows->count) ? " WHERE pg_catalog.random() >= 0" : "");
  PGresult *result = text.failed ? NULL : PQexec(session, text.data);
  if (PQresultStatus(result) == PGRES_COPY_IN) {
    PQclear(result);
    rb_buffer_clear(&text);
    PQputCopyEnd(session, stream(rows, types, binary, &text) ? NULL : "a row is too large to send");
    result = PQgetResult(session);
    for (PGresult *next; (next = PQgetResult(session));) {
      bool replaces = rb_pg_succeeded(result);
      PQclear(replaces ? result : next);
      if (replaces) result = next;
    }
  }
  rb_buffer_free(&text);
  return result;
}

/* A hint that spares work: 0 if the server does not say, or not in English. */
static size_t rows_before_refused(const PGresult *result, size_t count) {
  const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
  const char *line = context ? strstr(context, ", line ") : NULL;
  size_t number = line ? strtoul(line + strlen(", line "), NULL, 10) : 0;
  return number > 0 && number <= count ? number - 1 : 0;
}

/* Copies all the rows, or else some that come before the first that is refused. */
static bool copy_leading(const run *rows, const Oid *types, size_t *copied, rb_error *error) {
  run leading = *rows;
  while (leading.count >= FEWEST_ROWS_TO_COPY) {
    PGresult *result = copy(&leading, types);
    bool ok = rb_pg_succeeded(result) || rb_pg_fail(rows->pg, result, NULL, error);
    if (ok) *copied = leading.count;
    leading.count = rows_before_refused(result, leading.count);
    PQclear(result);
    if (ok || !rb_error_is(error, "constraint")) return ok;
    rb_error_free(error);
    if (!rb_pg_command(rows->pg, "ROLLBACK TO rebatch_copy; RELEASE rebatch_copy", error))
      return false;
  }
  return true;
}

/* COPY ignores rules, and refuses views and row security. */
static bool learn_about_table(const run *rows, rb_pg_prepared *prepared, rb_error *error) {
  static const char sql[] = "SELECT relkind IN ('r', 'p') AND NOT (relhasrules OR relrowsecurity),"
                            " EXISTS (SELECT FROM pg_catalog.pg_depend JOIN pg_catalog.pg_sequence "
                            "ON seqrelid = objid WHERE refobjid = c.oid)"
                            " FROM pg_catalog.pg_class c WHERE oid = $1::pg_catalog.regclass";
  PGresult *facts = rb_pg_ask(rows->pg, sql, rows->insert->table, error);
  if (!facts) return false;
  prepared->table.is_known = true;
  prepared->table.can_copy = PQgetvalue(facts, 0, 0)[0] == 't';
  prepared->table.has_sequence = PQgetvalue(facts, 0, 1)[0] == 't';
  PQclear(facts);
  return true;
}

/* The server has taken each value for an integer. */
static int64_t highest_in(const run *rows, size_t at) {
  int64_t highest = INT64_MIN;
  rb_buffer text = {0};
  for (size_t index = 0; index < rows->count; index++) {
    const rb_value *cell = &rows->first[index * rows->insert->width + rows->columns[at]];
    int64_t value = cell->type == RB_INTEGER ? cell->integer : INT64_MIN;
    if (cell->type == RB_FLOAT) value = (int64_t)cell->number;
    if (rb_has_bytes(cell)) {
      rb_buffer_clear(&text);
      rb_buffer_append(&text, cell->bytes, cell->length);
      value = strtoll(rb_buffer_text(&text), NULL, 10);
    }
    if (value > highest) highest = value;
  }
  rb_buffer_free(&text);
  return highest;
}

static bool advance_sequences(const run *rows, const Oid *types, rb_error *error) {
  for (size_t at = 0; at < rows->width; at++) {
    const rb_insert_column *column = &rows->insert->columns[rows->columns[at]];
    if (column->has_default && rb_pg_is_integer_type(types[at]) &&
        !rb_pg_advance_sequence(rows->pg, rows->insert->table, column->name, highest_in(rows, at),
                                error))
      return false;
  }
  return true;
}

static bool insert_run(run *rows, rb_error *error) {
  rows->width = 0;
  for (size_t column = 0; column < rows->insert->width; column++) {
    if (!rb_insert_omits(rows->insert, rows->first, column)) rows->columns[rows->width++] = column;
  }
  rb_pg_prepared *prepared = prepare_insert(rows, error);
  if (!prepared || (!prepared->table.is_known && !learn_about_table(rows, prepared, error)))
    return false;
  size_t copied = 0;
  bool copies = !rows->insert->upsert && rows->width && prepared->table.can_copy;
  if (copies && !copy_leading(rows, prepared->types, &copied, error)) return false;
  for (size_t from = copied; from < rows->count; from += ROWS_PER_SYNC) {
    size_t to = rows->count - from < ROWS_PER_SYNC ? rows->count : from + ROWS_PER_SYNC;
    if (!insert_some(rows, prepared, from, to, error)) return false;
  }
  return !prepared->table.has_sequence || advance_sequences(rows, prepared->types, error);
}

bool rb_pg_insert(rb_db *db, const rb_insert *insert, const rb_rows *rows, rb_error *error) {
  run some = {.pg = (rb_pg *)db, .insert = insert};
  some.columns = calloc(insert->width + 1, sizeof *some.columns);
  some.arguments = calloc(insert->width + 1, sizeof *some.arguments);
  bool ok = some.columns && some.arguments;
  if (!ok) rb_fail_memory(error);
  ok = ok && rb_pg_transaction_stands(some.pg, error) && learn_shape(&some, error);
  some.pg->unchecked = true;
  for (size_t first = 0; ok && first < rows->count; first += some.count) {
    some.first = rb_rows_at(rows, first);
    some.count = rb_insert_run_length(insert, rows, first);
    ok = insert_run(&some, error);
    if (!ok && error->row) error->row += first;
  }
  PQclear(some.shape);
  free(some.columns);
  free(some.arguments);
  return ok;
}
