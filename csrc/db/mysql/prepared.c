/* Prepared statements. All but definitions go that way, since only it carries every float whole. */
#include "db/mysql/connection.h"

#include <stdlib.h>

static void forget(rb_my_prepared *prepared) {
  if (prepared->statement) mysql_stmt_close(prepared->statement);
  free(prepared->binds);
  rb_buffer_free(&prepared->sql);
  rb_buffer_free(&prepared->notes);
  *prepared = (rb_my_prepared){0};
}

void rb_my_forget_statements(rb_my *my) {
  for (size_t index = 0; index < RB_MY_CACHE_SIZE; index++) forget(&my->cache[index]);
}

static bool fill(rb_my *my, rb_my_prepared *slot, const char *sql, rb_error *error) {
  rb_buffer_set(&slot->sql, sql);
  slot->statement = mysql_stmt_init(my->session);
  if (!slot->statement || slot->sql.failed) return rb_fail_memory(error);
  mysql_stmt_attr_set(slot->statement, STMT_ATTR_UPDATE_MAX_LENGTH, &(my_bool){true});
  if (mysql_stmt_prepare(slot->statement, sql, slot->sql.length))
    return rb_my_fail_prepared(my, slot->statement, sql, error);
  slot->width = mysql_stmt_param_count(slot->statement);
  slot->binds = calloc(slot->width + 1, sizeof *slot->binds);
  return slot->binds || rb_fail_memory(error);
}

rb_my_prepared *rb_my_prepare(rb_my *my, const char *sql, rb_error *error) {
  size_t length = strlen(sql);
  rb_my_prepared *oldest = my->cache;
  for (rb_my_prepared *slot = my->cache; slot < my->cache + RB_MY_CACHE_SIZE; slot++) {
    if (slot->statement && slot->sql.length == length && memcmp(slot->sql.data, sql, length) == 0) {
      slot->last_use = ++my->uses;
      return slot;
    }
    if (slot->last_use < oldest->last_use) oldest = slot;
  }
  forget(oldest);
  oldest->last_use = ++my->uses;
  if (fill(my, oldest, sql, error)) return oldest;
  forget(oldest);
  return NULL;
}

/* A procedure gives any number of results. Returns false if the server or the connection failed. */
static bool take_results(MYSQL_STMT *statement, rb_rows *rows, int64_t *changes, rb_error *error) {
  int status = 0;
  while (status == 0) {
    bool has_rows = mysql_stmt_field_count(statement) > 0;
    if (has_rows && mysql_stmt_store_result(statement)) return false;
    if (changes) *changes += (int64_t)mysql_stmt_affected_rows(statement);
    if (has_rows && rows && !error->kind[0]) rb_my_read_rows(statement, rows, error);
    bool has_more = mysql_stmt_more_results(statement);
    if (has_rows) mysql_stmt_free_result(statement);
    status = has_more ? mysql_stmt_next_result(statement) : -1;
  }
  return status < 0;
}

bool rb_my_execute(rb_my *my, rb_my_prepared *prepared, rb_rows *rows, int64_t *changes,
                   rb_error *error) {
  MYSQL_STMT *statement = prepared->statement;
  rb_error unreadable = {0};
  if (rows) rb_rows_clear(rows);
  bool ok = (!prepared->width || !mysql_stmt_bind_param(statement, prepared->binds)) &&
            !mysql_stmt_execute(statement) && take_results(statement, rows, changes, &unreadable);
  if (!unreadable.kind[0]) return ok || rb_my_fail_prepared(my, statement, NULL, error);
  rb_error_move(error, &unreadable);
  return false;
}

bool rb_my_command(rb_my *my, MYSQL *session, const char *sql, rb_error *error) {
  int status = mysql_query(session, sql);
  while (status == 0) {
    mysql_free_result(mysql_store_result(session));
    status = mysql_errno(session) ? 1 : mysql_next_result(session);
  }
  return status < 0 || rb_my_fail(my, session, sql, error);
}

bool rb_my_ask(rb_my *my, rb_rows *rows, const char *sql, const rb_value *arguments, size_t count,
               rb_error *error) {
  rb_my_prepared *prepared = rb_my_prepare(my, sql, error);
  bool ok = prepared != NULL;
  for (size_t index = 0; ok && index < count; index++)
    ok = rb_my_bind(&arguments[index], &prepared->binds[index], error);
  return ok && rb_my_execute(my, prepared, rows, NULL, error);
}
