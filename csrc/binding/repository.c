/* History and operator actions. Each function takes a connection first, and raises on failure. */
#include "binding/database.h"
#include "binding/module.h"
#include "binding/run.h"
#include "engine/attempt.h"
#include "engine/operator.h"
#include "repository/history.h"

enum { MOST_VIEW_ARGUMENTS = 4 };

static rb_repository *check_repository(lua_State *L) {
  rb_lua_db *handle = rb_lua_check_db(L, 1);
  luaL_argcheck(L, handle->repository.db, 1, "expected a connection");
  return &handle->repository;
}

/* A transaction that is open belongs to a chunk, which an action's commit would commit too. */
static rb_repository *check_idle_repository(lua_State *L) {
  rb_repository *repository = check_repository(L);
  if (repository->db->in_transaction) {
    luaL_error(L, "a callback cannot change the repository while its chunk's transaction is open");
  }
  return repository;
}

static int finish(lua_State *L, bool ok, rb_error *error) {
  return ok ? 0 : rb_lua_raise(L, error);
}

/* load_repository(connection, create) */
static int load_repository(lua_State *L) {
  rb_repository *repository = check_repository(L);
  rb_error error = {0};
  if (!rb_repository_load(repository, false, &error)) return rb_lua_raise(L, &error);
  if (repository->id[0] || !lua_toboolean(L, 2)) return 0;
  return finish(L, rb_repository_load(check_idle_repository(L), true, &error), &error);
}

/* history(connection, view, ...) -> rows */
static int history(lua_State *L) {
  rb_repository *repository = check_repository(L);
  const char *view = luaL_checkstring(L, 2);
  rb_value arguments[MOST_VIEW_ARGUMENTS];
  int count = lua_gettop(L) - 2;
  luaL_argcheck(L, count <= MOST_VIEW_ARGUMENTS, count + 2, "too many");
  for (int index = 0; index < count; index++) {
    luaL_argcheck(L, rb_lua_to_value(L, index + 3, &arguments[index]), index + 3,
                  "expected a scalar");
  }
  rb_scratch *scratch = rb_lua_push_scratch(L);
  if (!rb_history_read(repository, view, arguments, (size_t)count, &scratch->rows,
                       &scratch->error)) {
    return rb_lua_raise(L, &scratch->error);
  }
  rb_lua_push_rows(L, &scratch->rows);
  return 1;
}

/* probe(connection, execution_id) -> alive, status */
static int probe(lua_State *L) {
  rb_db *db = check_repository(L)->db;
  lua_Integer id = luaL_checkinteger(L, 2);
  rb_worker worker;
  rb_error error = {0};
  if (!rb_probe_worker(db, id, &worker, &error)) return rb_lua_raise(L, &error);
  rb_status status = worker.execution.status;
  bool flagged = status == RB_STARTED && db->driver->stop_flag && db->driver->stop_flag(db, id);
  lua_pushboolean(L, worker.alive);
  lua_pushstring(L, rb_status_name(flagged ? RB_STOPPING : status));
  return 2;
}

/* recover(connection, execution_id, reason, force) */
static int recover(lua_State *L) {
  rb_db *db = check_idle_repository(L)->db;
  lua_Integer id = luaL_checkinteger(L, 2);
  const char *reason = luaL_optstring(L, 3, NULL);
  rb_error error = {0};
  return finish(L, rb_recover(db, id, reason, lua_toboolean(L, 4), &error), &error);
}

/* abandon(connection, execution_id, reason) */
static int abandon(lua_State *L) {
  rb_db *db = check_idle_repository(L)->db;
  lua_Integer id = luaL_checkinteger(L, 2);
  const char *reason = luaL_optstring(L, 3, NULL);
  rb_error error = {0};
  return finish(L, rb_abandon(db, id, reason, &error), &error);
}

/* stop(connection, execution_id, reason) */
static int stop(lua_State *L) {
  rb_db *db = check_repository(L)->db;
  lua_Integer id = luaL_checkinteger(L, 2);
  const char *reason = luaL_optstring(L, 3, NULL);
  rb_run *run = rb_lua_current_run();
  while (run && run->parent && run->execution_id != id) run = run->parent->run;
  if (run && run->repository->db == db && run->execution_id == id) {
    run->stop_called = true;
    if (db->in_transaction) return 0;
  }
  rb_error error = {0};
  return finish(L, rb_request_stop(check_idle_repository(L)->db, id, reason, &error), &error);
}

/* purge(connection, older_than_seconds, dry_run) -> executions dropped */
static int purge(lua_State *L) {
  rb_repository *repository = check_idle_repository(L);
  double seconds = luaL_checknumber(L, 2);
  int64_t dropped = 0;
  rb_error error = {0};
  if (!rb_history_purge(repository, seconds, lua_toboolean(L, 3), &dropped, &error)) {
    return rb_lua_raise(L, &error);
  }
  lua_pushinteger(L, dropped);
  return 1;
}

void rb_lua_add_repository(lua_State *L) {
  const luaL_Reg functions[] = {{"load_repository", load_repository},
                                {"history", history},
                                {"probe", probe},
                                {"recover", recover},
                                {"abandon", abandon},
                                {"stop", stop},
                                {"purge", purge},
                                {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
