/* Many rows into one table: by COPY where that does what INSERT would, and else by a pipeline of
 * single INSERTs, which keeps their order. */
#include "db/postgres/connection.h"

#include "db/sql_text.h"

#include <stdlib.h>

enum { FEWEST_ROWS_TO_COPY = 8, COPY_PIECE_BYTES = 8192, ROWS_PER_SYNC = 1000 };

/* Rows that lack the same fields as the first, and so can share a statement. */
typedef struct run {
  rb_pg *pg;
  const rb_insert *insert;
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

/* COPY needs it too, for the types of the columns. */
static rb_pg_prepared *prepare_insert(const run *rows, rb_error *error) {
  rb_pg_sql sql = {.placeholders = rows->width, .effect = RB_PG_STORES};
  rb_buffer_set(&sql.text, RB_PG_JOB_MARK "INSERT INTO ");
  append_target(rows, &sql.text);
  /* As COPY does, so that the size of a chunk makes no difference. */
  if (rows->width) rb_buffer_append_text(&sql.text, " OVERRIDING SYSTEM VALUE VALUES (");
  for (size_t at = 1; at <= rows->width; at++) {
    rb_buffer_format(&sql.text, "$%zu%s", at, at < rows->width ? ", " : ")");
  }
  if (!rows->width) rb_buffer_append_text(&sql.text, " DEFAULT VALUES");
  if (rows->insert->upsert) rb_sql_append_upsert(&sql.text, rows->insert, rows->first);
  rb_pg_prepared *prepared = rb_check_buffer(&sql.text, error)
                                 ? rb_pg_prepare(rows->pg, &sql, arguments_of(rows, 0), error)
                                 : NULL;
  rb_buffer_free(&sql.text);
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
  }
  return false;
}

static bool all_fit_binary(const run *rows, const Oid *types) {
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

static bool copy(const run *rows, const Oid *types, rb_error *error) {
  PGconn *session = rows->pg->session;
  bool binary = all_fit_binary(rows, types);
  rb_buffer text = {0};
  rb_buffer_set(&text, RB_PG_JOB_MARK "COPY ");
  append_target(rows, &text);
  rb_buffer_format(&text, " FROM STDIN (FORMAT %s)%s", binary ? "binary" : "text",
                   is_better_unbuffered(rows->count) ? " WHERE pg_catalog.random() >= 0" : "");
  PGresult *result = text.failed ? NULL : PQexec(session, text.data);
  if (PQresultStatus(result) == PGRES_COPY_IN) {
    PQclear(result);
    rb_buffer_clear(&text);
    PQputCopyEnd(session, stream(rows, types, binary, &text) ? NULL : "a row is too large to send");
    result = PQgetResult(session);
    PQclear(PQgetResult(session));
  }
  bool ok = rb_check_buffer(&text, error) &&
            (rb_pg_succeeded(result) || rb_pg_fail(rows->pg, result, NULL, error));
  PQclear(result);
  rb_buffer_free(&text);
  return ok;
}

/* COPY ignores rules, and refuses views and row security. */
static bool learn_whether_copy_fits(const run *rows, rb_pg_prepared *prepared, rb_error *error) {
  static const char sql[] = "SELECT relkind IN ('r', 'p') AND NOT (relhasrules OR relrowsecurity)"
                            " FROM pg_catalog.pg_class WHERE oid = pg_catalog.to_regclass($1)";
  bool fits = false;
  if (!rb_pg_ask_whether(rows->pg, sql, rows->insert->table, &fits, error)) return false;
  prepared->copy = fits ? RB_PG_COPY_FITS : RB_PG_COPY_DIFFERS;
  return true;
}

static bool insert_run(run *rows, rb_error *error) {
  rows->width = 0;
  for (size_t column = 0; column < rows->insert->width; column++) {
    if (!rb_insert_omits(rows->insert, rows->first, column)) rows->columns[rows->width++] = column;
  }
  rb_pg_prepared *prepared = prepare_insert(rows, error);
  if (!prepared) return false;
  if (!rows->insert->upsert && rows->width && rows->count >= FEWEST_ROWS_TO_COPY) {
    if (prepared->copy == RB_PG_COPY_UNKNOWN && !learn_whether_copy_fits(rows, prepared, error))
      return false;
    if (prepared->copy == RB_PG_COPY_FITS) return copy(rows, prepared->types, error);
  }
  for (size_t from = 0; from < rows->count; from += ROWS_PER_SYNC) {
    size_t to = rows->count - from < ROWS_PER_SYNC ? rows->count : from + ROWS_PER_SYNC;
    if (!insert_some(rows, prepared, from, to, error)) return false;
  }
  return true;
}

bool rb_pg_insert(rb_db *db, const rb_insert *insert, const rb_rows *rows, rb_error *error) {
  run some = {.pg = (rb_pg *)db, .insert = insert};
  some.columns = calloc(insert->width + 1, sizeof *some.columns);
  some.arguments = calloc(insert->width + 1, sizeof *some.arguments);
  bool ok = some.columns && some.arguments;
  if (!ok) rb_fail_memory(error);
  ok = ok && rb_pg_transaction_stands(some.pg, error);
  some.pg->unchecked = true;
  for (size_t first = 0; ok && first < rows->count; first += some.count) {
    some.first = rb_rows_at(rows, first);
    some.count = rb_insert_run_length(insert, rows, first);
    ok = insert_run(&some, error);
  }
  free(some.columns);
  free(some.arguments);
  return ok;
}
