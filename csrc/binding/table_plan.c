#include "binding/table_plan.h"

#include "binding/database.h"
#include "binding/module.h"

#define PLAN_TYPE "rebatch.table_plan"

rb_table_plan *rb_lua_to_table_plan(lua_State *L, int index) {
  return luaL_testudata(L, index, PLAN_TYPE);
}

static void refuse_item(lua_State *L, const rb_table_plan *plan, const char *field) {
  rb_error error = {0};
  if (field) {
    rb_fail(&error, "constraint",
            "the field \"%s\" is a %s, which the table %s cannot hold; make text of it in the "
            "processor",
            field, luaL_typename(L, -1), plan->insert.table);
  } else {
    rb_fail(&error, "constraint", "an item for the table %s must be a table of fields, not a %s",
            plan->insert.table, luaL_typename(L, -1));
  }
  rb_lua_raise(L, &error);
}

static bool has_column_for(lua_State *L, const rb_table_plan *plan, int key) {
  const char *field = lua_type(L, key) == LUA_TSTRING ? lua_tostring(L, key) : NULL;
  for (size_t column = 0; field && column < plan->insert.width; column++) {
    if (strcmp(field, plan->fields[column]) == 0) return true;
  }
  return false;
}

/* Counting first spares the usual item the search. */
static void refuse_further_fields(lua_State *L, const rb_table_plan *plan, int item, size_t taken) {
  size_t count = 0;
  for (lua_pushnil(L); lua_next(L, item); lua_pop(L, 1)) count++;
  if (count <= taken) return;
  for (lua_pushnil(L); lua_next(L, item); lua_pop(L, 1)) {
    if (has_column_for(L, plan, -2)) continue;
    rb_error error = {0};
    rb_fail_fatal(&error, "db",
                  "writers.table: an item has the field \"%s\", which is no column of %s; add one "
                  "with ALTER TABLE and restart, or list the `columns` to write",
                  luaL_tolstring(L, -2, NULL), plan->insert.table);
    rb_lua_raise(L, &error);
  }
}

void rb_plan_add_item(lua_State *L, const rb_table_plan *plan, rb_rows *rows) {
  enum { FIELDS_BETWEEN_POPS = 8 };
  int item = lua_gettop(L);
  if (!lua_istable(L, item)) refuse_item(L, plan, NULL);
  rb_error error = {0};
  size_t taken = 0;
  rb_value *row = rb_rows_add(rows, &error);
  for (size_t column = 0; row && column < plan->insert.width; column++) {
    if (column && column % FIELDS_BETWEEN_POPS == 0) lua_settop(L, item);
    int type = lua_getfield(L, item, plan->fields[column]);
    taken += type != LUA_TNIL;
    if (!rb_lua_to_typed_value(L, -1, type, &row[column]))
      refuse_item(L, plan, plan->fields[column]);
    if (!rb_rows_own(rows, &row[column], &error)) row = NULL;
  }
  if (!row) rb_lua_raise(L, &error);
  if (plan->takes_all) refuse_further_fields(L, plan, item, taken);
  lua_settop(L, item - 1);
}

void rb_plan_match_records(rb_table_plan *plan, const rb_records *records) {
  for (size_t column = 0; column < plan->insert.width; column++) {
    size_t length = strlen(plan->fields[column]);
    size_t source = 0;
    while (source < records->width &&
           (records->names[source].length != length ||
            memcmp(records->names[source].bytes, plan->fields[column], length) != 0)) {
      source++;
    }
    plan->sources[column] = source;
  }
}

bool rb_plan_add_record(const rb_table_plan *plan, const rb_records *records,
                        const rb_value *record, rb_rows *rows, rb_error *error) {
  rb_value *row = rb_rows_add(rows, error);
  for (size_t column = 0; row && column < plan->insert.width; column++) {
    size_t source = plan->sources[column];
    bool has_value = source < records->width && record[source].type != RB_NULL;
    row[column] = has_value ? record[source] : (rb_value){.type = RB_ABSENT};
    if (!rb_rows_own(rows, &row[column], error)) return false;
  }
  return row != NULL;
}

/* insert_items(plan, db, items) */
static int insert_items(lua_State *L) {
  const rb_table_plan *plan = luaL_checkudata(L, 1, PLAN_TYPE);
  lua_Integer count = luaL_len(L, 3);
  rb_scratch *scratch = rb_lua_push_scratch(L);
  scratch->rows.width = plan->insert.width;
  for (lua_Integer index = 1; index <= count; index++) {
    lua_geti(L, 3, index);
    rb_plan_add_item(L, plan, &scratch->rows);
  }
  rb_transaction *transaction = rb_lua_check_db(L, 2)->transaction;
  rb_db *db = transaction->db;
  rb_author author = RB_BY_READER;
  bool ok =
      rb_transaction_use(transaction, &author, &scratch->error) &&
      (author == RB_BY_WRITER ||
       rb_fail(&scratch->error, "db", "only a writer or a tasklet may change the database")) &&
      db->driver->insert(db, &plan->insert, &scratch->rows, &scratch->error);
  return ok ? 0 : rb_lua_raise(L, &scratch->error);
}

/* table_plan { table, upsert, takes_all, COLUMN, ... } -> plan, where a COLUMN is
 * { name, field, has_default, is_key, always_replaced }.
 * The plan borrows that table's strings, so it keeps the table, which must not change. */
static int table_plan(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  size_t width = lua_rawlen(L, 1);
  size_t per_column = sizeof(rb_insert_column) + sizeof(const char *) + sizeof(size_t);
  rb_table_plan *plan = lua_newuserdatauv(L, sizeof *plan + width * per_column, 1);
  rb_insert_column *columns = (rb_insert_column *)(plan + 1);
  plan->fields = (const char **)(columns + width);
  plan->sources = (size_t *)(plan->fields + width);
  lua_pushvalue(L, 1);
  plan->insert =
      (rb_insert){rb_field_text(L, -1, "table"), columns, width, rb_field_flag(L, -1, "upsert")};
  plan->takes_all = rb_field_flag(L, -1, "takes_all");
  for (size_t index = 0; index < width; index++) {
    lua_rawgeti(L, 1, (lua_Integer)index + 1);
    columns[index] =
        (rb_insert_column){rb_field_text(L, -1, "name"), rb_field_flag(L, -1, "has_default"),
                           rb_field_flag(L, -1, "is_key"), rb_field_flag(L, -1, "always_replaced")};
    plan->fields[index] = rb_field_text(L, -1, "field");
    lua_pop(L, 1);
  }
  lua_setiuservalue(L, -2, 1);
  luaL_newmetatable(L, PLAN_TYPE);
  lua_setmetatable(L, -2);
  return 1;
}

void rb_lua_add_table_plan(lua_State *L) {
  const luaL_Reg functions[] = {
      {"table_plan", table_plan}, {"insert_items", insert_items}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
