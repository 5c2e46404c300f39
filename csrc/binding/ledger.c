/* The ledger's statements, and the transactions that the library itself needs. Each function takes
 * a database first, and raises on failure. */
#include "repository/ledger.h"
#include "binding/database.h"
#include "binding/module.h"
#include "repository/executions.h"

/* ledger(db, statement, ...) -> rows, and how many it changed */
static int run_statement(lua_State *L) {
  enum { FIRST_ARGUMENT = 3 };
  rb_db *db = rb_lua_check_db(L, 1)->transaction->db;
  const char *name = luaL_checkstring(L, 2);
  rb_value arguments[RB_MOST_LEDGER_ARGUMENTS];
  int count = lua_gettop(L) - FIRST_ARGUMENT + 1;
  luaL_argcheck(L, count <= RB_MOST_LEDGER_ARGUMENTS, lua_gettop(L), "too many");
  for (int index = 0; index < count; index++)
    arguments[index] = rb_text(luaL_checkstring(L, FIRST_ARGUMENT + index));
  rb_scratch *scratch = rb_lua_push_scratch(L);
  rb_statement statement = {
      .arguments = arguments, .argument_count = (size_t)count, .result = &scratch->rows};
  if (!rb_ledger_run(db, name, &statement, &scratch->error))
    return rb_lua_raise(L, &scratch->error);
  rb_lua_push_rows(L, &scratch->rows);
  lua_pushinteger(L, statement.changes);
  return 2;
}

/* has_ledger(db, create) -> whether the database has its tables */
static int has_ledger(lua_State *L) {
  rb_db *db = rb_lua_check_db(L, 1)->transaction->db;
  bool is_current = true;
  rb_error error = {0};
  if (!(lua_toboolean(L, 2) ? rb_prepare_target(db, &error)
                            : rb_is_prepared(db, &is_current, &error)))
    return rb_lua_raise(L, &error);
  lua_pushboolean(L, is_current);
  return 1;
}

/* transact(db, action) lets the action write, in the transaction that is open or else in its own */
static int transact(lua_State *L) {
  rb_transaction *transaction = rb_lua_check_db(L, 1)->transaction;
  bool joins = transaction->db->in_transaction;
  bool was_writable = transaction->writable;
  rb_error error = {0};
  lua_settop(L, 2);
  if (!rb_db_begin(transaction->db, false, &error)) return rb_lua_raise(L, &error);
  transaction->writable = true;
  bool ok = lua_pcall(L, 0, 0, 0) == LUA_OK;
  transaction->writable = was_writable;
  bool ended = joins || rb_db_end(transaction->db, ok, &error);
  return !ok ? lua_error(L) : ended ? 0 : rb_lua_raise(L, &error);
}

/* try(db, action) -> nothing, or what the action raised, once its changes are undone. It is for a
 * publication, where the engine has no trial of its own. */
static int try_action(lua_State *L) {
  rb_transaction *transaction = rb_lua_check_db(L, 1)->transaction;
  rb_error error = {0};
  lua_settop(L, 2);
  rb_trial_begin(transaction);
  if (lua_pcall(L, 0, 0, 0) != LUA_OK) return rb_trial_undo(transaction) ? 1 : lua_error(L);
  return rb_trial_keep(transaction, &error) ? 0 : rb_lua_raise(L, &error);
}

/* check_deferred(db) raises if the transaction has broken a deferred constraint */
static int check_deferred(lua_State *L) {
  rb_transaction *transaction = rb_lua_check_db(L, 1)->transaction;
  rb_error error = {0};
  return rb_transaction_check(transaction, &error) ? 0 : rb_lua_raise(L, &error);
}

/* audit(repository, execution_id, action, reason) needs a transaction */
static int audit(lua_State *L) {
  rb_db *db = rb_lua_check_db(L, 1)->transaction->db;
  lua_Integer id = luaL_checkinteger(L, 2);
  const rb_audit entry = {.action = luaL_checkstring(L, 3), .reason = luaL_checkstring(L, 4)};
  rb_error error = {0};
  return rb_audit_add(db, id, &entry, &error) ? 0 : rb_lua_raise(L, &error);
}

/* administer(db, sql) runs a statement that no transaction may hold, such as CREATE DATABASE */
static int administer(lua_State *L) {
  rb_db *db = rb_lua_check_db(L, 1)->transaction->db;
  rb_statement statement = {.sql = luaL_checkstring(L, 2)};
  rb_error error = {0};
  return db->driver->run(db, &statement, &error) ? 0 : rb_lua_raise(L, &error);
}

void rb_lua_add_ledger(lua_State *L) {
  const luaL_Reg functions[] = {{"ledger", run_statement},
                                {"has_ledger", has_ledger},
                                {"transact", transact},
                                {"try", try_action},
                                {"check_deferred", check_deferred},
                                {"audit", audit},
                                {"administer", administer},
                                {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
