/* Many rows into one table, several to a statement. */
#include "db/sqlite/connection.h"

#include "db/sql_text.h"

enum { ROWS_PER_STATEMENT = 32 };

/* Rows that lack the same fields as `model`, and so can share statements. */
typedef struct run {
  rb_sqlite *sqlite;
  const rb_insert *insert;
  const rb_value *model;
  size_t bound_width;
} run;

static void write_sql(const run *rows, size_t row_count, rb_buffer *sql) {
  const rb_insert *insert = rows->insert;
  rb_buffer_format(sql, "INSERT INTO %s", insert->table);
  if (rows->bound_width == 0) {
    rb_buffer_append_text(sql, " DEFAULT VALUES");
    return;
  }
  const char *separator = " (";
  for (size_t column = 0; column < insert->width; column++) {
    if (rb_insert_omits(insert, rows->model, column)) continue;
    rb_buffer_append_text(sql, separator);
    rb_sql_append_name(sql, insert->columns[column].name);
    separator = ", ";
  }
  for (size_t row = 0; row < row_count; row++) {
    rb_buffer_append_text(sql, row ? "), (?" : ") VALUES (?");
    for (size_t column = 1; column < rows->bound_width; column++) rb_buffer_append(sql, ",?", 2);
  }
  rb_buffer_append_byte(sql, ')');
  if (insert->upsert) rb_sql_append_upsert(sql, insert, rows->model);
}

static int execute(const run *rows, sqlite3_stmt *prepared, const rb_value *row, size_t row_count) {
  const rb_insert *insert = rows->insert;
  bool omits_any = rows->bound_width < insert->width;
  int position = 0;
  for (size_t index = 0; index < row_count; index++, row += insert->width) {
    for (size_t column = 0; column < insert->width; column++) {
      if (omits_any && rb_insert_omits(insert, rows->model, column)) continue;
      int code = rb_sqlite_bind(prepared, ++position, &row[column]);
      if (code != SQLITE_OK) return code;
    }
  }
  return sqlite3_step(prepared);
}

/* Inserts as many whole groups as there are from `*next` on. On failure `*next` is the bad group.
 */
static bool insert_groups(const run *rows, size_t *next, size_t count, size_t group,
                          rb_error *error) {
  if (count - *next < group) return true;
  rb_buffer sql = {0};
  write_sql(rows, group, &sql);
  sqlite3_stmt *prepared =
      rb_check_buffer(&sql, error) ? rb_sqlite_prepare(rows->sqlite, sql.data, error) : NULL;
  rb_buffer_free(&sql);
  bool ok = prepared != NULL;
  while (ok && count - *next >= group) {
    const rb_value *first = rows->model + *next * rows->insert->width;
    int code = execute(rows, prepared, first, group);
    ok = code == SQLITE_DONE || rb_sqlite_fail(rows->sqlite, code, NULL, error);
    if (!ok && group == 1 && !error->fatal) {
      rb_insert_name_row(rows->insert, first, &error->message);
      error->row = *next + 1;
    }
    sqlite3_reset(prepared);
    if (ok) *next += group;
  }
  if (prepared) sqlite3_clear_bindings(prepared);
  return ok;
}

static bool insert_run(rb_sqlite *sqlite, const rb_insert *insert, const rb_value *first,
                       size_t count, rb_error *error) {
  run rows = {sqlite, insert, first, 0};
  for (size_t column = 0; column < insert->width; column++) {
    rows.bound_width += !rb_insert_omits(insert, first, column);
  }
  size_t most_variables = (size_t)sqlite3_limit(sqlite->handle, SQLITE_LIMIT_VARIABLE_NUMBER, -1);
  bool groups = rows.bound_width > 0 && rows.bound_width * ROWS_PER_STATEMENT <= most_variables;
  size_t next = 0;
  if (!groups || insert_groups(&rows, &next, count, ROWS_PER_STATEMENT, error)) {
    return insert_groups(&rows, &next, count, 1, error);
  }
  /* If the bad group left no trace, its rows one by one show which is at fault. */
  bool clean = !sqlite3_get_autocommit(sqlite->handle) && sqlite3_changes(sqlite->handle) == 0;
  if (clean && rb_error_is(error, "constraint")) {
    insert_groups(&rows, &next, next + ROWS_PER_STATEMENT, 1, error);
  }
  return false;
}

bool rb_sqlite_insert(rb_db *db, const rb_insert *insert, const rb_rows *rows, rb_error *error) {
  rb_sqlite *sqlite = (rb_sqlite *)db;
  sqlite->author = RB_BY_WRITER;
  bool ok = rb_sqlite_transaction_stands(sqlite, error);
  for (size_t first = 0; ok && first < rows->count;) {
    size_t count = rb_insert_run_length(insert, rows, first);
    ok = insert_run(sqlite, insert, rb_rows_at(rows, first), count, error);
    if (!ok && error->row) error->row += first;
    first += count;
  }
  sqlite->author = RB_BY_ENGINE;
  sqlite->denial = NULL;
  return ok;
}
