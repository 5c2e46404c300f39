/* Preparing, binding and running statements, and saying why one failed. */
#include "db/sqlite/connection.h"

#include "base/text.h"
#include "db/sql_text.h"

#include <stdlib.h>
#include <strings.h>

enum { SQL_SHOWN_BYTES = 200, MOST_DECLARED_DIGITS = 1000 };

static const char *advice_for(int code) {
  switch (code) {
  case SQLITE_BUSY:
    return "another program has held its write lock for too long; end that, or raise busy_timeout";
  case SQLITE_NOTADB:
    return "check the path, which must name a SQLite database or a file to create";
  case SQLITE_CANTOPEN:
    return "check that its folder exists, and that you may write there";
  case SQLITE_READONLY:
    return "you need permission to write both the file and its folder";
  case SQLITE_FULL:
    return "free some space, then run the job again";
  case SQLITE_IOERR:
    return "check the disk, then run the job again";
  case SQLITE_CORRUPT:
    return "restore it from a backup";
  default:
    return NULL;
  }
}

bool rb_sqlite_fail(rb_sqlite *sqlite, int code, const char *sql, rb_error *error) {
  code &= 0xFF;
  if (code == SQLITE_NOMEM) return rb_fail_memory(error);
  const char *message = sqlite->denial ? sqlite->denial : sqlite3_errmsg(sqlite->handle);
  const char *advice = advice_for(code);
  if (advice) {
    rb_fail(error, code == SQLITE_BUSY ? "busy" : "db", "%s: %s; %s",
            rb_buffer_text(&sqlite->base.location), message, advice);
    error->fatal = code != SQLITE_BUSY;
    return false;
  }
  bool refused = code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG;
  rb_fail(error, refused ? "constraint" : "db", "%s", message);
  if (sql) {
    rb_buffer_append_text(&error->message, ", in: ");
    rb_append_printable(&error->message, sql, strlen(sql), SQL_SHOWN_BYTES);
  }
  return false;
}

static void forget(rb_sqlite_cache *cache, size_t index) {
  sqlite3_finalize(cache->entries[index].prepared);
  free(cache->entries[index].sql);
  cache->entries[index].prepared = NULL;
  cache->entries[index].sql = NULL;
}

void rb_sqlite_forget_statements(rb_sqlite *sqlite) {
  for (size_t index = 0; index < RB_SQLITE_CACHE_SIZE; index++) {
    forget(&sqlite->engine_statements, index);
    forget(&sqlite->user_statements, index);
  }
}

static const char *skip_blanks(const char *sql) {
  size_t length = 0;
  while (rb_sql_token(&rb_sqlite_syntax, sql, &length) == RB_TOKEN_SPACE || *sql == ';')
    sql += length;
  return sql;
}

/* Prepares the first statement of `sql`. If that is all of it, the cache owns the result. */
static sqlite3_stmt *prepare_first(rb_sqlite *sqlite, const char *sql, const char **rest,
                                   rb_error *error) {
  rb_sqlite_cache *cache =
      sqlite->author == RB_BY_ENGINE ? &sqlite->engine_statements : &sqlite->user_statements;
  *rest = "";
  sqlite->denial = NULL;
  for (size_t index = 0; index < RB_SQLITE_CACHE_SIZE && cache->entries[index].sql; index++) {
    if (strcmp(cache->entries[index].sql, sql) == 0) return cache->entries[index].prepared;
  }
  sqlite3_stmt *prepared = NULL;
  int code = sqlite3_prepare_v2(sqlite->handle, sql, -1, &prepared, rest);
  if (code != SQLITE_OK) {
    rb_sqlite_fail(sqlite, code, sql, error);
    return NULL;
  }
  *rest = skip_blanks(*rest);
  if (**rest) return prepared;
  char *copy = strdup(sql);
  if (!copy) {
    sqlite3_finalize(prepared);
    rb_fail_memory(error);
    return NULL;
  }
  size_t index = cache->next_victim++ % RB_SQLITE_CACHE_SIZE;
  forget(cache, index);
  cache->entries[index].sql = copy;
  cache->entries[index].prepared = prepared;
  return prepared;
}

sqlite3_stmt *rb_sqlite_prepare(rb_sqlite *sqlite, const char *sql, rb_error *error) {
  const char *rest = NULL;
  return prepare_first(sqlite, sql, &rest, error);
}

int rb_sqlite_bind(sqlite3_stmt *prepared, int position, const rb_value *value) {
  switch (value->type) {
  case RB_TEXT:
  case RB_DECIMAL: /* only text keeps its digits; a column of numbers converts it */
  case RB_DIGITS:
  case RB_JSON:
    return sqlite3_bind_text64(prepared, position, value->bytes, value->length, SQLITE_STATIC,
                               SQLITE_UTF8);
  case RB_BLOB:
    return sqlite3_bind_blob64(prepared, position, value->bytes, value->length, SQLITE_STATIC);
  case RB_BOOLEAN:
  case RB_INTEGER:
    return sqlite3_bind_int64(prepared, position, value->integer);
  case RB_FLOAT:
    return sqlite3_bind_double(prepared, position, value->number);
  default:
    return sqlite3_bind_null(prepared, position);
  }
}

static rb_value column_value(sqlite3_stmt *prepared, int column) {
  /* One thread has the connection, so the value needs no protection. */
  sqlite3_value *stored = sqlite3_column_value(prepared, column);
  int type = sqlite3_value_type(stored);
  if (type == SQLITE_NULL) return rb_null();
  if (type == SQLITE_INTEGER) return rb_integer(sqlite3_value_int64(stored));
  if (type == SQLITE_FLOAT) return rb_float(sqlite3_value_double(stored));
  rb_value value = {.type = type == SQLITE_BLOB ? RB_BLOB : RB_TEXT};
  value.bytes =
      type == SQLITE_BLOB ? sqlite3_value_blob(stored) : (const char *)sqlite3_value_text(stored);
  value.length = (size_t)sqlite3_value_bytes(stored);
  return value;
}

/* SQLite has no such types, but a column may be declared by their names. */
static void read_declared_type(const char *declared, rb_column *column) {
  static const struct {
    const char *start;
    rb_column_type type;
  } known[] = {{"DECIMAL", RB_COLUMN_DECIMAL},    {"NUMERIC", RB_COLUMN_DECIMAL},
               {"DATETIME", RB_COLUMN_TIMESTAMP}, {"TIMESTAMP", RB_COLUMN_TIMESTAMP},
               {"DATE", RB_COLUMN_DATE},          {"JSON", RB_COLUMN_JSON},
               {"BLOB", RB_COLUMN_BLOB},          {"TEXT", RB_COLUMN_STRING},
               {"BOOL", RB_COLUMN_BOOLEAN}};
  if (!declared) return;
  for (size_t index = 0; !column->type && index < RB_COUNT(known); index++) {
    const char *start = known[index].start;
    if (strncasecmp(declared, start, strlen(start)) == 0) column->type = known[index].type;
  }
  const char *size = column->type == RB_COLUMN_DECIMAL ? strchr(declared, '(') : NULL;
  char *end = NULL;
  long precision = size ? strtol(size + 1, &end, 10) : 0;
  long scale = size && *end == ',' ? strtol(end + 1, NULL, 10) : 0;
  if (scale < 0 || scale > precision || precision > MOST_DECLARED_DIGITS) return;
  column->precision = (int)precision;
  column->scale = (int)scale;
}

static bool name_columns(sqlite3_stmt *prepared, rb_rows *result, rb_error *error) {
  rb_rows_clear(result);
  result->width = (size_t)sqlite3_column_count(prepared);
  for (size_t column = 0; column < result->width; column++) {
    const char *name = sqlite3_column_name(prepared, (int)column);
    if (!name) return rb_fail_memory(error);
    if (!rb_rows_name_column(result, column, name, error)) return false;
    read_declared_type(sqlite3_column_decltype(prepared, (int)column), &result->columns[column]);
  }
  return true;
}

static bool collect_row(sqlite3_stmt *prepared, rb_rows *result, rb_error *error) {
  rb_value *row = rb_rows_add(result, error);
  for (size_t column = 0; row && column < result->width; column++) {
    row[column] = column_value(prepared, (int)column);
    if (!rb_rows_own(result, &row[column], error)) return false;
  }
  return row != NULL;
}

static bool bind_arguments(rb_sqlite *sqlite, sqlite3_stmt *prepared, const rb_statement *statement,
                           rb_error *error) {
  int count = sqlite3_bind_parameter_count(prepared);
  if ((size_t)count != statement->argument_count) {
    return rb_fail(error, "db", "the statement takes %d argument(s), but got %zu: %.200s", count,
                   statement->argument_count, sqlite3_sql(prepared));
  }
  for (int index = 0; index < count; index++) {
    int code = rb_sqlite_bind(prepared, index + 1, &statement->arguments[index]);
    if (code != SQLITE_OK) return rb_sqlite_fail(sqlite, code, sqlite3_sql(prepared), error);
  }
  return true;
}

static bool run_prepared(rb_sqlite *sqlite, sqlite3_stmt *prepared, rb_statement *statement,
                         rb_error *error) {
  if (statement->author == RB_BY_READER && !sqlite3_stmt_readonly(prepared)) {
    return rb_fail(error, "db", "only a writer or a tasklet may change the database: %.200s",
                   sqlite3_sql(prepared));
  }
  if (!bind_arguments(sqlite, prepared, statement, error)) return false;
  sqlite3_int64 changes_before = sqlite3_total_changes64(sqlite->handle);
  int code = sqlite3_step(prepared);
  /* Only now, since a change of schema makes the first step prepare the statement anew. */
  bool stepped = code == SQLITE_ROW || code == SQLITE_DONE;
  if (stepped && statement->result && !name_columns(prepared, statement->result, error)) {
    return false;
  }
  for (; code == SQLITE_ROW; code = sqlite3_step(prepared)) {
    if (statement->result && !collect_row(prepared, statement->result, error)) return false;
  }
  if (code != SQLITE_DONE) return rb_sqlite_fail(sqlite, code, sqlite3_sql(prepared), error);
  /* After a statement that is no INSERT, UPDATE or DELETE, sqlite3_changes64 is stale. */
  if (sqlite3_total_changes64(sqlite->handle) != changes_before) {
    statement->changes += sqlite3_changes64(sqlite->handle);
  }
  return true;
}

static bool run_first(rb_sqlite *sqlite, rb_statement *statement, const char **sql,
                      rb_error *error) {
  if (statement->author != RB_BY_READER && !rb_sqlite_transaction_stands(sqlite, error)) {
    return false;
  }
  const char *start = *sql;
  if (statement->author == RB_BY_WRITER && !rb_sqlite_allow_rebuild(sqlite, sql, error))
    return false;
  if (*sql != start) {
    *sql = skip_blanks(*sql);
    return true;
  }
  sqlite3_stmt *prepared = prepare_first(sqlite, *sql, sql, error);
  if (!prepared) return false;
  bool more = **sql != '\0';
  bool ok = more && statement->argument_count
                ? rb_fail(error, "db", "only a single statement can take arguments: %.200s",
                          statement->sql)
                : run_prepared(sqlite, prepared, statement, error);
  /* An unfinished statement would pin a snapshot, or make COMMIT busy. */
  sqlite3_reset(prepared);
  sqlite3_clear_bindings(prepared);
  if (more) sqlite3_finalize(prepared);
  return ok;
}

bool rb_sqlite_run(rb_db *db, rb_statement *statement, rb_error *error) {
  rb_sqlite *sqlite = (rb_sqlite *)db;
  sqlite->author = statement->author;
  bool ok = true;
  for (const char *sql = skip_blanks(statement->sql); ok && *sql;) {
    ok = run_first(sqlite, statement, &sql, error);
  }
  sqlite->author = RB_BY_ENGINE;
  sqlite->denial = NULL;
  return ok;
}
