/* A page of a query's result, as the handle that readers.sql is built on. */
#include "db/page.h"

#include "binding/database.h"
#include "binding/items.h"
#include "binding/module.h"

#include <inttypes.h>

#define PAGE_TYPE "rebatch.page"

static int release(lua_State *L) {
  rb_page_free(luaL_checkudata(L, 1, PAGE_TYPE));
  return 0;
}

/* page:columns() -> a rebatch.Column for each of the result's */
static int list_columns(lua_State *L) {
  static const char *const types[] = {RB_COLUMN_TYPE_NAMES};
  const rb_rows *rows = &((rb_page *)luaL_checkudata(L, 1, PAGE_TYPE))->rows;
  lua_newtable(L);
  for (size_t index = 0; index < rows->width; index++) {
    const rb_column *column = &rows->columns[index];
    lua_newtable(L);
    rb_set_field(L, "name", column->name);
    if (column->type) rb_set_field(L, "type", rb_text(types[column->type]));
    if (column->precision) rb_set_field(L, "precision", rb_integer(column->precision));
    if (column->precision) rb_set_field(L, "scale", rb_integer(column->scale));
    if (column->zoned) rb_set_field(L, "zoned", rb_boolean(true));
    if (column->verbatim) rb_set_field(L, "verbatim", rb_boolean(true));
    if (column->is_ordinal) rb_set_field(L, "is_ordinal", rb_boolean(true));
    lua_rawseti(L, -2, (lua_Integer)index + 1);
  }
  return 1;
}

/* page:cell(row, column) -> its value, and whether that is a blob. Both count from 1. */
static int get_cell(lua_State *L) {
  const rb_rows *rows = &((rb_page *)luaL_checkudata(L, 1, PAGE_TYPE))->rows;
  size_t row = (size_t)luaL_checkinteger(L, 2) - 1;
  size_t column = (size_t)luaL_checkinteger(L, 3) - 1;
  luaL_argcheck(L, row < rows->count && column < rows->width, 2, "out of range");
  const rb_value *cell = &rb_rows_at(rows, row)[column];
  rb_lua_push_value(L, cell);
  lua_pushboolean(L, cell->type == RB_BLOB);
  return 2;
}

/* page:limit { width, count, exact } says what to give as items */
static int limit(lua_State *L) {
  rb_page *page = luaL_checkudata(L, 1, PAGE_TYPE);
  size_t width = (size_t)rb_field_integer(L, 2, "width");
  size_t count = (size_t)rb_field_integer(L, 2, "count");
  luaL_argcheck(L, width <= page->rows.width && count <= page->rows.count, 2, "out of range");
  page->width = width;
  page->count = count;
  page->exactness = rb_lua_read_exactness(L, 2);
  return 0;
}

/* page:given() -> how many items it has given */
static int given(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)((rb_page *)luaL_checkudata(L, 1, PAGE_TYPE))->given);
  return 1;
}

/* page:hide_last() leaves the item's last column out */
static int hide_last(lua_State *L) {
  ((rb_page *)luaL_checkudata(L, 1, PAGE_TYPE))->hides_last = true;
  return 0;
}

/* page:omit(known) passes over the rows whose digests are keys of that table */
static int omit(lua_State *L) {
  rb_page *page = luaL_checkudata(L, 1, PAGE_TYPE);
  luaL_checktype(L, 2, LUA_TTABLE);
  lua_pushnil(L);
  if (!lua_next(L, 2)) return 0;
  page->omitted = rb_arena_take(&page->rows.arena, page->rows.count * sizeof *page->omitted);
  if (!page->omitted) return luaL_error(L, "not enough memory");
  for (size_t row = 0; row < page->count; row++, lua_pop(L, 1))
    page->omitted[row] = lua_rawgeti(L, 2, (lua_Integer)rb_page_digest(page, row)) != LUA_TNIL;
  return 0;
}

/* page:digests() -> in hex, those of the rows that it has come to since the last call, and that
 * have 1 in the column after the item's */
static int list_digests(lua_State *L) {
  rb_page *page = luaL_checkudata(L, 1, PAGE_TYPE);
  luaL_argcheck(L, page->width < page->rows.width, 1, "it has no flag");
  luaL_Buffer digests;
  luaL_buffinit(L, &digests);
  for (; page->digested < page->given; page->digested++) {
    if (!rb_rows_at(&page->rows, page->digested)[page->width].integer) continue;
    char digits[sizeof "0123456789abcdef"];
    snprintf(digits, sizeof digits, "%016" PRIx64, rb_page_digest(page, page->digested));
    luaL_addstring(&digests, digits);
  }
  luaL_pushresult(&digests);
  return 1;
}

/* page:bytes() -> about how much memory it takes */
static int count_bytes(lua_State *L) {
  const rb_rows *rows = &((rb_page *)luaL_checkudata(L, 1, PAGE_TYPE))->rows;
  size_t bytes = rows->arena.used + rows->count * rows->width * sizeof *rows->cells;
  lua_pushinteger(L, (lua_Integer)bytes);
  return 1;
}

/* page:check_keys(columns, is_ranked) -> nil, or "null", "duplicate" or "alike", and the row */
static int check_keys(lua_State *L) {
  static const char *const faults[] = {NULL, "null", "duplicate", "alike"};
  const rb_page *page = luaL_checkudata(L, 1, PAGE_TYPE);
  rb_page_key key = {.width = (size_t)luaL_len(L, 2), .is_ranked = lua_toboolean(L, 3)};
  size_t *columns = lua_newuserdatauv(L, key.width * sizeof *columns, 0);
  for (size_t index = 0; index < key.width; index++, lua_pop(L, 1)) {
    lua_geti(L, 2, (lua_Integer)index + 1);
    columns[index] = (size_t)lua_tointeger(L, -1) - 1;
    luaL_argcheck(L, columns[index] < page->rows.width, 2, "out of range");
  }
  key.columns = columns;
  size_t row = 0;
  lua_pushstring(L, faults[rb_page_check_keys(page, &key, &row)]);
  lua_pushinteger(L, (lua_Integer)row + 1);
  return 2;
}

/* fetch_page(db, sql, ...) -> page, and how many rows it has */
static int fetch_page(lua_State *L) {
  static const luaL_Reg methods[] = {{"columns", list_columns},
                                     {"cell", get_cell},
                                     {"limit", limit},
                                     {"given", given},
                                     {"omit", omit},
                                     {"hide_last", hide_last},
                                     {"digests", list_digests},
                                     {"bytes", count_bytes},
                                     {"check_keys", check_keys},
                                     {"read", rb_lua_read_source},
                                     {NULL, NULL}};
  int last = lua_gettop(L);
  rb_page *page = rb_lua_new_handle(L, sizeof *page, PAGE_TYPE, methods, release);
  rb_lua_implement(L, "source");
  rb_page_begin(page);
  rb_lua_run_statement(L, last, &page->rows);
  lua_pushvalue(L, last + 1);
  lua_pushinteger(L, (lua_Integer)page->rows.count);
  return 2;
}

void rb_lua_add_page(lua_State *L) {
  lua_pushcfunction(L, fetch_page);
  lua_setfield(L, -2, "fetch_page");
}
