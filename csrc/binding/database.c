#include "binding/database.h"

#include "binding/items.h"
#include "binding/module.h"
#include "db/sql_text.h"
#include "repository/checkpoints.h"

#define DB_TYPE "rebatch.db"

enum { SELF = 1, SQL, FIRST_ARGUMENT };

rb_lua_db *rb_lua_check_db(lua_State *L, int index) {
  rb_lua_db *handle = luaL_testudata(L, index, DB_TYPE);
  if (!handle)
    luaL_error(L, "a database's methods are called with a colon, as in ctx.db:exec(sql)");
  rb_error error = {0};
  if (!handle || !handle->transaction) {
    rb_fail_fatal(&error, "db",
                  "this database handle is closed; ctx.db lasts only as long as its step");
  } else if (rb_db_settle(handle->transaction->db, &error)) {
    return handle;
  }
  rb_lua_raise(L, &error);
  return handle;
}

/* Adds the value on top as the next argument, and pops it. */
static void add_argument(lua_State *L, rb_scratch *scratch, const char *name, size_t length) {
  rb_value value;
  if (!rb_lua_to_value(L, -1, &value)) {
    rb_fail(&scratch->error, "db",
            "argument %zu (%.*s) is a %s; SQL takes strings, numbers, booleans and nil",
            scratch->rows.count + 1, (int)length, name, luaL_typename(L, -1));
    rb_lua_raise(L, &scratch->error);
  }
  const rb_value field = rb_bytes(RB_TEXT, name + 1, length - 1);
  rb_lua_recall_argument(L, *name == ':' ? FIRST_ARGUMENT : 0, &field, &value);
  if (!rb_rows_append(&scratch->rows, &value, &scratch->error)) rb_lua_raise(L, &scratch->error);
  lua_pop(L, 1);
}

/* Writes the SQL with ? for each :name, and lines the arguments up to match. */
static void gather_arguments(lua_State *L, int last, const rb_syntax *syntax, rb_scratch *scratch) {
  size_t length = 0;
  const char *sql = lua_tolstring(L, SQL, &length);
  if (strlen(sql) != length) luaL_error(L, "the SQL holds a NUL; pass such text as an argument");
  bool has_fields = last >= FIRST_ARGUMENT && lua_istable(L, FIRST_ARGUMENT);
  bool named = false;
  int next = FIRST_ARGUMENT;
  scratch->rows.width = 1;
  for (rb_token token; (token = rb_sql_token(syntax, sql, &length)) != RB_TOKEN_END;
       sql += length) {
    if (token == RB_TOKEN_NAMED && has_fields) {
      named = true;
      lua_pushlstring(L, sql + 1, length - 1);
      lua_gettable(L, FIRST_ARGUMENT);
      add_argument(L, scratch, sql, length);
      rb_buffer_append_byte(&scratch->buffer, '?');
    } else {
      if (token == RB_TOKEN_POSITIONAL && named) luaL_error(L, "SQL cannot mix ? with :name");
      rb_buffer_append(&scratch->buffer, sql, length);
    }
  }
  /* A statement may need none of an item's fields. */
  if (has_fields && (named || !strchr(rb_buffer_text(&scratch->buffer), '?'))) next++;
  for (; next <= last; next++) {
    lua_pushvalue(L, next);
    add_argument(L, scratch, "?", 1);
  }
}

int64_t rb_lua_run_statement(lua_State *L, int last, rb_rows *result) {
  const rb_syntax *syntax = rb_lua_check_db(L, SELF)->transaction->db->driver->syntax;
  luaL_checktype(L, SQL, LUA_TSTRING);
  rb_scratch *call = rb_lua_push_scratch(L);
  gather_arguments(L, last, syntax, call);
  rb_transaction *transaction = rb_lua_check_db(L, SELF)->transaction; /* __index has run since */
  rb_statement statement = {.sql = rb_buffer_text(&call->buffer),
                            .arguments = call->rows.cells,
                            .argument_count = call->rows.count,
                            .result = result};
  if (!rb_check_buffer(&call->buffer, &call->error) ||
      !rb_transaction_use(transaction, &statement.author, &call->error) ||
      !transaction->db->driver->run(transaction->db, &statement, &call->error)) {
    rb_lua_raise(L, &call->error);
  }
  return statement.changes;
}

static const rb_rows *query(lua_State *L) {
  int last = lua_gettop(L);
  rb_rows *result = &rb_lua_push_scratch(L)->rows;
  rb_lua_run_statement(L, last, result);
  for (size_t index = 0; index < result->count; index++)
    rb_lua_note_blobs(L, rb_rows_at(result, index), result->width);
  return result;
}

static int db_exec(lua_State *L) {
  lua_pushinteger(L, rb_lua_run_statement(L, lua_gettop(L), NULL));
  return 1;
}

static int db_query(lua_State *L) {
  rb_lua_push_rows(L, query(L));
  return 1;
}

static int db_row(lua_State *L) {
  rb_rows first = *query(L);
  if (first.count > 1) first.count = 1;
  rb_lua_push_rows(L, &first);
  lua_rawgeti(L, -1, 1);
  return 1;
}

static int db_value(lua_State *L) {
  const rb_rows *rows = query(L);
  const rb_value none = rb_null();
  rb_lua_push_value(L, rows->count && rows->width ? rows->cells : &none);
  return 1;
}

/* query_columns(handle, sql, ...) -> the names of the result's columns in order, and its rows */
static int query_columns(lua_State *L) {
  const rb_rows *rows = query(L);
  lua_newtable(L);
  for (size_t column = 0; column < rows->width; column++) {
    rb_lua_push_value(L, &rows->columns[column].name);
    lua_rawseti(L, -2, (lua_Integer)column + 1);
  }
  rb_lua_push_rows(L, rows);
  return 2;
}

static int release(lua_State *L) {
  rb_lua_db *handle = luaL_checkudata(L, 1, DB_TYPE);
  if (!handle->own.db) return 0; /* ctx.db is not a callback's to close */
  rb_error forked = {0};
  if (rb_db_settle(handle->own.db, &forked)) rb_db_release(handle->own.db, &handle->guest);
  rb_error_free(&forked);
  *handle = (rb_lua_db){0};
  return 0;
}

rb_lua_db *rb_lua_lend_db(lua_State *L, rb_transaction *transaction) {
  static const luaL_Reg methods[] = {
      {"exec", db_exec}, {"query", db_query}, {"row", db_row}, {"value", db_value}, {NULL, NULL}};
  rb_lua_db *handle = rb_lua_new_handle(L, sizeof *handle, DB_TYPE, methods, release);
  handle->transaction = transaction;
  return handle;
}

/* connect(location, { create, busy_seconds, is_source } [, driver_module]) -> handle */
static int connect_to(lua_State *L) {
  const char *location = luaL_checkstring(L, 1);
  const rb_driver_module *module = lua_touserdata(L, 3);
  lua_getfield(L, 2, "busy_seconds");
  const rb_db_options options = {.busy_seconds = luaL_checknumber(L, -1),
                                 .create = rb_field_flag(L, 2, "create"),
                                 .is_source = rb_field_flag(L, 2, "is_source")};
  if (module && module->interface != RB_DRIVER_INTERFACE) {
    return luaL_error(
        L, "this database's driver was built for another release; install the one that matches");
  }
  rb_lua_db *handle = rb_lua_lend_db(L, NULL);
  rb_error error = {0};
  handle->own.db =
      rb_db_open(location, module ? module->connect : NULL, &options, &handle->guest, &error);
  if (!handle->own.db) return rb_lua_raise(L, &error);
  handle->repository.db = handle->own.db;
  handle->transaction = &handle->own;
  return 1;
}

/* about_database(handle) -> location, and the driver's name */
static int about_database(lua_State *L) {
  const rb_db *db = rb_lua_check_db(L, 1)->transaction->db;
  lua_pushstring(L, rb_buffer_text(&db->location));
  lua_pushstring(L, db->driver->name);
  return 2;
}

/* store_entry(db, owner, name [, text]) joins the step's next commit */
static int store_entry(lua_State *L) {
  rb_db *db = rb_lua_check_db(L, 1)->transaction->db;
  const char *owner = luaL_checkstring(L, 2);
  const char *name = luaL_checkstring(L, 3);
  const char *value = luaL_optstring(L, 4, NULL);
  rb_error error = {0};
  return rb_db_begin(db, false, &error) && rb_entry_store(db, owner, name, value, &error)
             ? 0
             : rb_lua_raise(L, &error);
}

/* load_entry(db, owner, name) -> text, or nil */
static int load_entry(lua_State *L) {
  rb_db *db = rb_lua_check_db(L, 1)->transaction->db;
  const char *owner = luaL_checkstring(L, 2);
  const char *name = luaL_checkstring(L, 3);
  rb_scratch *scratch = rb_lua_push_scratch(L);
  if (!rb_entry_load(db, owner, name, &scratch->buffer, &scratch->error))
    return rb_lua_raise(L, &scratch->error);
  lua_pushstring(L, scratch->buffer.data);
  return 1;
}

static rb_db *check_writable(lua_State *L) {
  rb_transaction *transaction = rb_lua_check_db(L, SELF)->transaction;
  rb_author author = RB_BY_READER;
  rb_error error = {0};
  if (rb_transaction_use(transaction, &author, &error) && author != RB_BY_WRITER)
    rb_fail(&error, "db", "only a writer or a tasklet may change the database");
  if (error.kind[0]) rb_lua_raise(L, &error);
  return transaction->db;
}

/* define(db, sql, after_commit), where the driver has it */
static int define(lua_State *L) {
  rb_db *db = check_writable(L);
  const char *sql = luaL_checkstring(L, 2);
  luaL_argcheck(L, db->driver->define, SELF, "its driver has no use for this");
  rb_error error = {0};
  return db->driver->define(db, sql, lua_toboolean(L, 3), &error) ? 0 : rb_lua_raise(L, &error);
}

/* take_turn(db, name), likewise */
static int take_turn(lua_State *L) {
  rb_db *db = check_writable(L);
  const char *name = luaL_checkstring(L, 2);
  luaL_argcheck(L, db->driver->take_turn, SELF, "its driver has no use for this");
  rb_error error = {0};
  return db->driver->take_turn(db, name, &error) ? 0 : rb_lua_raise(L, &error);
}

static int is_open_database(lua_State *L) {
  lua_pushboolean(L, rb_db_is_open_file(luaL_checkstring(L, 1)));
  return 1;
}

void rb_lua_add_database(lua_State *L) {
  const luaL_Reg functions[] = {{"connect", connect_to},
                                {"about_database", about_database},
                                {"query_columns", query_columns},
                                {"store_entry", store_entry},
                                {"load_entry", load_entry},
                                {"define", define},
                                {"take_turn", take_turn},
                                {"is_open_database", is_open_database},
                                {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
