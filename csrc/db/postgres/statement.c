/* Running statements. Each goes by the extended protocol, in which the server takes only one at a
 * time, so that none can slip past the guard behind another. */
#include "db/postgres/connection.h"

#include <stdlib.h>

/* What is sent before and after a statement, in the same round trip. A reader's runs read-only and
 * is then undone, so that its failure ends no transaction. */
typedef struct wrapping {
  const char *before[3];
  const char *after[3];
} wrapping;

static const wrapping *wrapping_for(const rb_pg *pg, rb_author author) {
  static const wrapping none = {{NULL}, {NULL}};
  static const wrapping outside = {{"BEGIN READ ONLY"}, {"ROLLBACK"}};
  static const wrapping inside = {{"SAVEPOINT rebatch_read", "SET TRANSACTION READ ONLY"},
                                  {"ROLLBACK TO rebatch_read", "RELEASE rebatch_read"}};
  if (author != RB_BY_READER) return &none;
  return PQtransactionStatus(pg->session) == PQTRANS_IDLE ? &outside : &inside;
}

/* A failure to send shows when the answers are collected. */
static void send_plain(rb_pg *pg, const char *sql) {
  PQsendQueryParams(pg->session, sql, 0, NULL, NULL, NULL, NULL, 0);
}

/* Returns false if the statement could not be sent. Else `*result` is the server's answer. */
static bool exchange(rb_pg *pg, const rb_statement *statement, const rb_pg_sql *sql,
                     PGresult **result, rb_error *error) {
  const rb_pg_prepared *prepared = NULL;
  if (statement->argument_count) {
    prepared = rb_pg_prepare(pg, sql, statement->arguments, error);
    if (!prepared) return false;
  }
  rb_rows disguised = {0};
  if (prepared && statement->author == RB_BY_ENGINE &&
      !rb_pg_disguise(pg, prepared, statement->arguments, &disguised, error)) {
    rb_rows_free(&disguised);
    return false;
  }
  const rb_value *arguments = disguised.count ? disguised.cells : statement->arguments;
  const wrapping *around = wrapping_for(pg, statement->author);
  PQenterPipelineMode(pg->session);
  for (const char *const *step = around->before; *step; step++) send_plain(pg, *step);
  bool sent = !prepared || rb_pg_send(pg, prepared, arguments, error);
  rb_rows_free(&disguised);
  if (!prepared) send_plain(pg, sql->text.data);
  PQpipelineSync(pg->session);
  for (const char *const *step = around->after; *step; step++) send_plain(pg, *step);
  if (*around->after) PQpipelineSync(pg->session);

  size_t successes = 0;
  *result = rb_pg_collect(pg, &successes);
  if (*around->after) PQclear(rb_pg_collect(pg, &successes));
  PQexitPipelineMode(pg->session);
  return sent;
}

static int64_t rows_changed(PGresult *result) {
  static const char *const tags[] = {"INSERT", "UPDATE", "DELETE", "MERGE", "COPY", NULL};
  const char *tag = PQcmdStatus(result);
  return rb_pg_is_among(tag, strcspn(tag, " "), tags) ? strtoll(PQcmdTuples(result), NULL, 10) : 0;
}

static bool refuse_arguments(const rb_statement *statement, const rb_pg_sql *sql, rb_error *error) {
  return rb_fail(error, "db", "the statement takes %zu argument(s), but got %zu: %.200s",
                 sql->placeholders, statement->argument_count, statement->sql);
}

static bool accept(rb_pg *pg, rb_statement *statement, const rb_pg_sql *sql, PGresult *result,
                   rb_error *error) {
  bool ok = rb_pg_succeeded(result);
  /* Even a read-only transaction may write to a temporary table. */
  bool writes = ok ? rows_changed(result) > 0 : rb_pg_state_is(result, "25006");
  if (writes && statement->author == RB_BY_READER) {
    return rb_fail(error, "db", "only a writer or a tasklet may change the database: %.200s",
                   statement->sql);
  }
  if (ok) {
    statement->changes += rows_changed(result);
    if (!statement->result) return true;
    if (!rb_pg_read_rows(result, statement->result, error)) return false;
    rb_pg_undisguise(pg, statement->result);
    return true;
  }
  if (rb_pg_state_is(result, "42601") && sql->placeholders != statement->argument_count) {
    return refuse_arguments(statement, sql, error);
  }
  return rb_pg_fail(pg, result, statement->author == RB_BY_ENGINE ? NULL : statement->sql, error);
}

static bool execute(rb_pg *pg, rb_statement *statement, const rb_pg_sql *sql, rb_error *error) {
  PGresult *result = NULL;
  bool ok = exchange(pg, statement, sql, &result, error);
  /* Another session has changed the columns that a prepared statement returns. */
  if (ok && rb_pg_state_is(result, "0A000")) {
    rb_pg_forget_statements(pg);
    if (statement->author == RB_BY_READER) {
      PQclear(result);
      result = NULL;
      ok = exchange(pg, statement, sql, &result, error);
    }
  }
  ok = ok && accept(pg, statement, sql, result, error);
  PQclear(result);
  return ok;
}

static const char *skip_blanks(const char *sql) {
  while (*(sql = rb_pg_skip_space(sql)) == ';') sql++;
  return sql;
}

/* Runs the first statement of `*script`, and moves on to the next. */
static bool run_first(rb_pg *pg, rb_statement *statement, const char **script, rb_pg_sql *sql,
                      rb_error *error) {
  const char *start = *script;
  const char *end = rb_pg_statement_end(start);
  *script = skip_blanks(end);
  rb_pg_translate(pg, statement, start, end, sql);
  if (!rb_check_buffer(&sql->text, error) || !rb_check_buffer(&sql->stored, error) ||
      !rb_pg_transaction_stands(pg, error))
    return false;
  if (statement->argument_count) {
    if (**script) {
      return rb_fail(error, "db", "only a single statement can take arguments: %.200s",
                     statement->sql);
    }
    if (sql->placeholders != statement->argument_count)
      return refuse_arguments(statement, sql, error);
  }
  const char *objection =
      statement->author == RB_BY_ENGINE ? NULL : rb_pg_objection(start, end, sql->effect);
  if (objection) return rb_fail(error, "db", "%s, in: %.200s", objection, start);
  pg->unchecked = pg->unchecked || statement->author == RB_BY_WRITER;
  rb_statement single = *statement;
  single.sql = start;
  bool ok = execute(pg, &single, sql, error);
  statement->changes = single.changes;
  return ok;
}

bool rb_pg_run(rb_db *db, rb_statement *statement, rb_error *error) {
  rb_pg *pg = (rb_pg *)db;
  rb_pg_sql sql = {0};
  bool ok = true;
  bool defined = false;
  for (const char *script = skip_blanks(statement->sql); ok && *script;) {
    ok = run_first(pg, statement, &script, &sql, error);
    defined = defined || sql.effect == RB_PG_DEFINES;
  }
  rb_buffer_free(&sql.text);
  rb_buffer_free(&sql.stored);
  if (defined) rb_pg_forget_statements(pg);
  if (statement->author != RB_BY_ENGINE) return ok;
  if (!ok && rb_error_is(error, "busy")) rb_pg_name_holders(pg, error);
  return ok && (!defined || rb_pg_guard_tables(pg, error));
}
