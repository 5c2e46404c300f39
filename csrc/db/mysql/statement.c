/* Running statements, one at a time, so that none can slip past the guard behind another. */
#include "db/mysql/connection.h"

#include "base/text.h"

enum { SQL_SHOWN_BYTES = 200 };

bool rb_my_vet(rb_my *my, rb_my_prepared *prepared, rb_error *error) {
  static const char sql[] =
      "SELECT engine FROM information_schema.tables"
      " WHERE table_schema = coalesce(?, database()) AND table_name = ? AND engine NOT IN"
      " (SELECT engine FROM information_schema.engines WHERE transactions = 'YES')"
      " AND engine IS NOT NULL";
  if (prepared->is_vetted) return true;
  rb_rows tables = {0};
  rb_rows engine = {0};
  bool ok = rb_my_written_tables(prepared->sql.data, &tables, error);
  for (size_t index = 0; ok && index < tables.count; index++) {
    const rb_value *table = rb_rows_at(&tables, index);
    ok = rb_my_ask(my, &engine, sql, table, tables.width, error) &&
         (!engine.count ||
          rb_fail_fatal(error, "db",
                        "the table %s is of the engine %s, which cannot roll back, so a restart "
                        "could write a row twice; convert it with ALTER TABLE ... ENGINE = InnoDB",
                        table[1].bytes, engine.cells->bytes));
  }
  rb_rows_free(&engine);
  rb_rows_free(&tables);
  prepared->is_vetted = ok;
  return ok;
}

/* The server gives a part of a result, or NULL for a long value, with only a warning. */
static bool check_whole(rb_my *my, rb_error *error) {
  static const unsigned cuts[] = {ER_CUT_VALUE_GROUP_CONCAT, ER_WARN_ALLOWED_PACKET_OVERFLOWED,
                                  ER_QUERY_RESULT_INCOMPLETE, 0};
  rb_buffer warning = {0};
  bool ok =
      rb_my_find_warning(my, cuts, &warning, error) &&
      (!warning.length ||
       rb_fail(error, "db", "the server cut a result short (%s); raise that limit", warning.data));
  rb_buffer_free(&warning);
  return ok;
}

/* An argument that is noted goes without its offset, which is the session's. */
static bool attempt(rb_my *my, rb_my_prepared *prepared, rb_statement *statement,
                    rb_my_effect effect, rb_error *error) {
  for (size_t index = 0; index < prepared->width; index++) {
    const rb_value *argument = &statement->arguments[index];
    if (!rb_my_bind(argument, &prepared->binds[index], error)) return false;
    if (prepared->notes.length && prepared->notes.data[index] && rb_my_is_utc(argument))
      prepared->binds[index].buffer_length -= strlen(RB_MY_UTC);
  }
  return rb_my_execute(my, prepared, statement->result,
                       effect == RB_MY_WRITES ? &statement->changes : NULL, error) &&
         check_whole(my, error);
}

static bool has_refused_time(const rb_my_prepared *prepared) {
  return mysql_stmt_errno(prepared->statement) == ER_TRUNCATED_WRONG_VALUE;
}

/* MariaDB refuses a time with an offset, and does not say which arguments it takes for times. One
 * is a time if the complaint changes once its offset is gone; any other keeps its text. */
static bool attempt_without_offsets(rb_my *my, rb_my_prepared *prepared, rb_statement *statement,
                                    rb_error *error) {
  while (prepared->notes.length < prepared->width && !prepared->notes.failed)
    rb_buffer_append_byte(&prepared->notes, false);
  bool ok = false;
  for (size_t index = 0; index < prepared->width && !prepared->notes.failed; index++) {
    if (prepared->notes.data[index] || !rb_my_is_utc(&statement->arguments[index])) continue;
    rb_error earlier = {0};
    rb_error_move(&earlier, error);
    prepared->notes.data[index] = true;
    ok = attempt(my, prepared, statement, RB_MY_WRITES, error);
    prepared->notes.data[index] =
        (char)(strcmp(rb_buffer_text(&earlier.message), rb_buffer_text(&error->message)) != 0);
    rb_error_free(&earlier);
    if (ok || !has_refused_time(prepared)) break;
  }
  return ok;
}

static rb_my_prepared *prepare(rb_my *my, const rb_statement *statement, rb_my_effect effect,
                               rb_error *error) {
  rb_my_prepared *prepared = rb_my_prepare(my, statement->sql, error);
  if (prepared && prepared->width != statement->argument_count) {
    rb_fail(error, "db", "the statement takes %zu argument(s), but got %zu: %.200s",
            prepared->width, statement->argument_count, statement->sql);
    return NULL;
  }
  bool needs_vetting = effect == RB_MY_WRITES && statement->author != RB_BY_ENGINE;
  return prepared && (!needs_vetting || rb_my_vet(my, prepared, error)) ? prepared : NULL;
}

static bool execute(rb_my *my, rb_statement *statement, rb_my_effect effect, rb_error *error) {
  rb_my_prepared *prepared = prepare(my, statement, effect, error);
  if (!prepared || !rb_my_check_size(my, statement->arguments, prepared->width, error))
    return false;
  if (attempt(my, prepared, statement, effect, error)) return true;
  /* Another session has changed the columns that the query returns. */
  if (effect == RB_MY_QUERIES && mysql_stmt_errno(prepared->statement) == CR_NEW_STMT_METADATA) {
    rb_error_free(error);
    rb_my_forget_statements(my);
    prepared = prepare(my, statement, effect, error);
    return prepared && attempt(my, prepared, statement, effect, error);
  }
  if (effect == RB_MY_WRITES && has_refused_time(prepared) &&
      attempt_without_offsets(my, prepared, statement, error))
    return true;
  if (!error->fatal && statement->author != RB_BY_ENGINE) {
    rb_buffer_append_text(&error->message, ", in: ");
    rb_append_printable(&error->message, statement->sql, strlen(statement->sql), SQL_SHOWN_BYTES);
  }
  return false;
}

/* What a procedure does shows only afterwards: a commit takes the savepoint with it. A reader's
 * query, which may call a function that writes, is undone. */
static bool execute_watched(rb_my *my, rb_statement *statement, rb_my_effect effect,
                            rb_error *error) {
  if (!rb_my_command(my, my->session, "SAVEPOINT rebatch_watch", error)) return false;
  bool ok = execute(my, statement, effect, error);
  if (my->is_lost || rb_error_is(error, "busy")) return false;
  rb_error gone = {0};
  bool stands = rb_my_command(my, my->session,
                              ok && effect == RB_MY_CALLS ? "RELEASE SAVEPOINT rebatch_watch"
                                                          : "ROLLBACK TO SAVEPOINT rebatch_watch",
                              &gone);
  if (my->is_lost) rb_error_move(error, &gone);
  rb_error_free(&gone);
  if (stands || my->is_lost) return ok && stands;
  my->transaction.has_ended = true;
  return rb_fail_fatal(error, "db",
                       "a procedure has ended the transaction, so what was written before it may "
                       "be stored without its checkpoint. Take COMMIT, ROLLBACK and DDL out of the "
                       "procedure, and remove those rows before you restart: %.200s",
                       statement->sql);
}

static const char *objection_to(const rb_my *my, const rb_statement *statement,
                                rb_my_effect effect) {
  if (statement->author == RB_BY_ENGINE) return NULL;
  const char *objection = rb_my_objection(statement->sql, effect);
  if (objection || effect == RB_MY_QUERIES) return objection;
  if (statement->author == RB_BY_READER)
    return "only a writer or a tasklet may change the database";
  if (effect != RB_MY_DEFINES || (my->base.runs_tasklet && !my->transaction.has_written))
    return NULL;
  return "MySQL commits the transaction at a statement like this, which would store rows without "
         "their checkpoint; run it in a tasklet of its own";
}

static bool run_one(rb_my *my, rb_statement *statement, rb_error *error) {
  rb_my_effect effect = rb_my_effect_of(statement->sql);
  const char *objection = objection_to(my, statement, effect);
  if (objection) return rb_fail(error, "db", "%s, in: %.200s", objection, statement->sql);
  if (!rb_my_transaction_stands(my, error)) return false;
  if (effect == RB_MY_DEFINES) {
    return statement->argument_count
               ? rb_fail(error, "db", "a definition takes no arguments: %.200s", statement->sql)
               : rb_my_define_here(my, statement->sql, statement->author == RB_BY_ENGINE, error);
  }
  if (effect == RB_MY_WRITES || effect == RB_MY_CALLS) my->transaction.has_written = true;
  if (effect == RB_MY_DEFINES_TEMPORARY || effect == RB_MY_CALLS)
    my->may_have_temporary_tables = true;
  bool is_watched =
      my->base.in_transaction && (effect == RB_MY_CALLS || statement->author == RB_BY_READER);
  return (is_watched ? execute_watched : execute)(my, statement, effect, error);
}

/* The engine's keys are stored as bytes, so that no collation takes two for one. */
static void restore_keys(rb_rows *rows) {
  for (size_t column = 0; column < rows->width && rows->columns; column++) {
    const char *name = rows->columns[column].name.bytes;
    if (strcmp(name, "raw") == 0 || strcmp(name, "header") == 0) continue;
    for (size_t row = 0; row < rows->count; row++) {
      rb_value *cell = &rb_rows_at(rows, row)[column];
      if (cell->type == RB_BLOB) cell->type = RB_TEXT;
    }
  }
}

bool rb_my_run(rb_db *db, rb_statement *statement, rb_error *error) {
  rb_buffer sql = {0};
  rb_statement single = *statement;
  bool ok = true;
  for (const char *script = rb_my_statement_start(statement->sql); ok && *script;) {
    const char *end = rb_my_statement_end(script);
    rb_buffer_clear(&sql);
    rb_buffer_append(&sql, script, (size_t)(end - script));
    script = rb_my_statement_start(end);
    single.sql = sql.data;
    ok = (!*script || !statement->argument_count ||
          rb_fail(error, "db", "only a single statement can take arguments: %.200s",
                  statement->sql)) &&
         rb_check_buffer(&sql, error) && run_one((rb_my *)db, &single, error);
  }
  statement->changes = single.changes;
  if (ok && statement->author == RB_BY_ENGINE && statement->result) restore_keys(statement->result);
  rb_buffer_free(&sql);
  return ok;
}
