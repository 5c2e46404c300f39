/* The native sinks, as handles. Each has `bind(rows)`, which must come before any write of those
 * rows, and `write(rows, db)`. Its user value is what it borrows from. */
#include "binding/module.h"
#include "binding/rows.h"
#include "sinks/statement.h"
#include "sinks/table.h"

#define TABLE_TYPE "rebatch.table_sink"
#define STATEMENT_TYPE "rebatch.statement_sink"

enum { SELF = 1, ROWS };

static const char *const doubt_names[] = {"new_columns", "defaults", "rounded",  "nil_key",
                                          "cleared",     "inexact",  "cut_time", "cut_text",
                                          "nan",         NULL};

static int write_rows(lua_State *L) {
  rb_sink *sink = rb_lua_to_interface(L, SELF, "sink");
  const rb_lua_rows *rows = rb_lua_take_rows(L, ROWS, NULL);
  const rb_write write = {rows->batch, rows->first, rows->count, rb_lua_check_db(L, 3)->transaction,
                          NULL};
  rb_error error = {0};
  return sink->write(sink, &write, &error) ? 0 : rb_lua_raise(L, &error);
}

static const rb_lua_rows *take_named(lua_State *L, bool only) {
  lua_settop(L, ROWS);
  lua_getiuservalue(L, SELF, 1);
  lua_getfield(L, -1, "fields");
  return rb_lua_take_rows(L, ROWS, &(rb_wish){.names = lua_gettop(L), .only = only});
}

/* table:bind(rows) -> the first doubt that is not settled, as { topic, name, value, place }, or nil
 */
static int bind_table(lua_State *L) {
  rb_table_sink *table = luaL_checkudata(L, SELF, TABLE_TYPE);
  const rb_lua_rows *rows = take_named(L, table->is_listed);
  rb_scratch *scratch = rb_lua_push_scratch(L);
  rb_table_finding finding;
  if (!rb_table_inspect(table, rb_lua_items_of(rows), rows->count, &finding, &scratch->error))
    return rb_lua_raise(L, &scratch->error);
  if (!finding.item) return 0;
  lua_newtable(L);
  rb_set_field(L, "topic", rb_text(doubt_names[finding.doubt]));
  rb_set_field(L, "name", finding.name);
  rb_append_shown(&scratch->buffer, &finding.value);
  rb_set_field(L, "value", rb_text_of(&scratch->buffer));
  rb_buffer_clear(&scratch->buffer);
  rb_append_origin(&scratch->buffer, finding.item->record);
  rb_set_field(L, "place", rb_text_of(&scratch->buffer));
  return 1;
}

/* table:settle(topic) */
static int settle(lua_State *L) {
  rb_table_sink *table = luaL_checkudata(L, SELF, TABLE_TYPE);
  table->settled[luaL_checkoption(L, 2, NULL, doubt_names)] = true;
  return 0;
}

/* table:has_met(column) -> whether the rows that it was bound to had a value there, a nil, and no
 * such field */
static int has_met(lua_State *L) {
  const rb_table_sink *table = luaL_checkudata(L, SELF, TABLE_TYPE);
  size_t column = (size_t)luaL_checkinteger(L, 2) - 1;
  luaL_argcheck(L, column < table->insert.width, 2, "no such column");
  for (int meeting = 0; meeting < RB_MEETINGS; meeting++)
    lua_pushboolean(L, table->targets[column].has_met[meeting]);
  return RB_MEETINGS;
}

static int release_table(lua_State *L) {
  rb_table_sink_free(luaL_checkudata(L, SELF, TABLE_TYPE));
  return 0;
}

static void read_column(lua_State *L, rb_insert_column *column, rb_target *target) {
  static const char *const types[] = {RB_COLUMN_TYPE_NAMES, NULL};
  *column =
      (rb_insert_column){rb_field_text(L, -1, "name"), rb_field_flag(L, -1, "has_default"),
                         rb_field_flag(L, -1, "is_key"), rb_field_flag(L, -1, "always_replaced")};
  *target =
      (rb_target){.field = rb_field_text(L, -1, "field"),
                  .holds = (rb_column_type)rb_field_option(L, -1, "holds", types, RB_COLUMN_ANY),
                  .is_guessed = rb_field_flag(L, -1, "is_guessed"),
                  .is_text = rb_field_flag(L, -1, "is_text"),
                  .keeps_misfits = rb_field_flag(L, -1, "keeps_misfits"),
                  .is_zoned = rb_field_flag(L, -1, "is_zoned"),
                  .has_places = rb_field_flag(L, -1, "places"),
                  .places = (int)rb_field_integer(L, -1, "places"),
                  .is_time = rb_field_flag(L, -1, "is_time"),
                  .longest = (size_t)rb_field_integer(L, -1, "longest"),
                  .digits = (int)rb_field_integer(L, -1, "digits"),
                  .is_nullable = rb_field_flag(L, -1, "is_nullable"),
                  .is_declared = rb_field_flag(L, -1, "is_declared"),
                  .is_reshaped = rb_field_flag(L, -1, "is_reshaped"),
                  .witness_of = (size_t)rb_field_integer(L, -1, "witness_of"),
                  .takes_null = rb_field_flag(L, -1, "takes_null")};
}

/* table_sink(plan) -> sink. The plan is a rebatch.TablePlan, which must not change. */
static int new_table_sink(lua_State *L) {
  enum { PLAN = 1 };
  static const luaL_Reg methods[] = {{"bind", bind_table},
                                     {"settle", settle},
                                     {"has_met", has_met},
                                     {"write", write_rows},
                                     {NULL, NULL}};
  size_t width = lua_rawlen(L, PLAN);
  size_t size = sizeof(rb_table_sink) + width * (sizeof(rb_target) + sizeof(rb_insert_column));
  rb_table_sink *table = rb_lua_new_handle(L, size, TABLE_TYPE, methods, release_table);
  rb_lua_implement(L, "sink");
  lua_pushvalue(L, PLAN);
  lua_setiuservalue(L, -2, 1);
  table->targets = (rb_target *)(table + 1);
  rb_insert_column *columns = (rb_insert_column *)(table->targets + width);
  table->insert = (rb_insert){rb_field_text(L, PLAN, "table"), columns, width,
                              rb_field_flag(L, PLAN, "upsert")};
  table->work_name = rb_field_text(L, PLAN, "work_name");
  table->real_name = rb_field_text(L, PLAN, "real_name");
  table->is_listed = rb_field_flag(L, PLAN, "is_listed");
  for (size_t index = 0; index < width; index++, lua_pop(L, 1)) {
    lua_rawgeti(L, PLAN, (lua_Integer)index + 1);
    read_column(L, &columns[index], &table->targets[index]);
  }
  rb_error error = {0};
  return rb_table_sink_begin(table, &error) ? 1 : rb_lua_raise(L, &error);
}

/* statement:bind(rows) */
static int bind_statement(lua_State *L) {
  take_named(L, true);
  return 0;
}

static int release_statement(lua_State *L) {
  rb_statement_sink_free(luaL_checkudata(L, SELF, STATEMENT_TYPE));
  return 0;
}

/* statement_sink(db, sql [, expect_rows]) -> sink, and the list of the fields that it takes */
static int new_statement_sink(lua_State *L) {
  static const luaL_Reg methods[] = {{"bind", bind_statement}, {"write", write_rows}, {NULL, NULL}};
  const rb_syntax *syntax = rb_lua_check_db(L, 1)->transaction->db->driver->syntax;
  size_t length = 0;
  const char *sql = luaL_checklstring(L, 2, &length);
  if (strlen(sql) != length)
    return luaL_error(L, "the SQL holds a NUL; pass such text as an argument");
  int64_t expected_rows = luaL_optinteger(L, 3, -1);
  rb_statement_sink *statement =
      rb_lua_new_handle(L, sizeof *statement, STATEMENT_TYPE, methods, release_statement);
  int self = lua_gettop(L);
  rb_lua_implement(L, "sink");
  statement->expected_rows = expected_rows;
  rb_error error = {0};
  if (!rb_statement_sink_begin(statement, syntax, sql, &error)) return rb_lua_raise(L, &error);
  lua_newtable(L);
  for (size_t index = 0; index < statement->fields.count; index++) {
    rb_lua_push_value(L, &statement->fields.names[index]);
    lua_rawseti(L, -2, (lua_Integer)index + 1);
  }
  lua_newtable(L);
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, "fields");
  lua_pushvalue(L, 2);
  lua_setfield(L, -2, "sql");
  lua_setiuservalue(L, self, 1);
  return 2;
}

void rb_lua_add_sinks(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"table_sink", new_table_sink}, {"statement_sink", new_statement_sink}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
