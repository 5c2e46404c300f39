#include "binding/rows.h"

#include "binding/module.h"

#define ROWS_TYPE "rebatch.rows"

static rb_lua_rows *check_rows(lua_State *L, int index) {
  rb_lua_rows *rows = luaL_checkudata(L, index, ROWS_TYPE);
  if ((rows->db && !rows->db->transaction) || rows->batch->generation != rows->generation)
    luaL_error(L, "rows last only as long as the call that they were given to");
  return rows;
}

static bool needs_taking(const rb_item *item, const rb_wish *wish) {
  const rb_row *row = &item->row;
  if (!row->schema) return true;
  bool is_list = row->schema->is_whole && row->cells->type >= RB_JSON;
  return wish && (item->is_partial || (is_list && !wish->keeps_lists));
}

/* Pushes an item as Lua has it, and from then on holds it. */
static void push_held(lua_State *L, int held, const rb_lua_rows *rows, size_t index) {
  rb_item *item = &rows->batch->items[index];
  if (item->is_held) {
    lua_rawgeti(L, held, (lua_Integer)index + 1);
    return;
  }
  rb_lua_push_item(L, &item->row, item->record, 0, 0);
  lua_pushvalue(L, -1);
  lua_rawseti(L, held, (lua_Integer)index + 1);
  item->is_held = true;
  rb_scope *scope = rb_lua_current_scope();
  if (scope && scope->batch == rows->batch && scope->most_held <= index)
    scope->most_held = index + 1;
}

rb_lua_rows *rb_lua_take_rows(lua_State *L, int index, const rb_wish *wish) {
  rb_lua_rows *rows = check_rows(L, index);
  size_t at = rows->first;
  size_t end = at + rows->count;
  while (at < end && !needs_taking(&rows->batch->items[at], wish)) at++;
  if (at == end) return rows;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  lua_getiuservalue(L, index, 1);
  int held = lua_gettop(L);
  lua_newtable(L);
  rb_taker taker = {0};
  const rb_taking taking = {rows->batch, &taker, held + 1, wish, NULL};
  for (; at < end; at++) {
    if (!needs_taking(&rows->batch->items[at], wish)) continue;
    push_held(L, held, rows, at);
    rb_lua_take_item(L, &taking, &rows->batch->items[at]);
    lua_pop(L, 1);
  }
  lua_pop(L, 2);
  return rows;
}

/* rows:items() -> a list of its own. Lua may change them, so they will be taken anew. */
static int list_items(lua_State *L) {
  const rb_lua_rows *rows = check_rows(L, 1);
  lua_settop(L, 1);
  lua_getiuservalue(L, 1, 1);
  lua_createtable(L, (int)rows->count, 0);
  for (size_t index = 0; index < rows->count; index++) {
    push_held(L, 2, rows, rows->first + index);
    lua_rawseti(L, -2, (lua_Integer)index + 1);
    rows->batch->items[rows->first + index].row.schema = NULL;
  }
  rb_scope *scope = rb_lua_current_scope();
  if (scope && scope->batch == rows->batch) {
    if (scope->placed > rows->first) scope->placed = rows->first;
    scope->handed = rows->first + rows->count;
  }
  return 1;
}

static int count_rows(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)check_rows(L, 1)->count);
  return 1;
}

static int release(lua_State *L) {
  rb_batch_free(&((rb_lua_rows *)luaL_checkudata(L, 1, ROWS_TYPE))->own);
  return 0;
}

static int slice(lua_State *L);

/* Replaces the list of held items on top by rows that keep it. */
static rb_lua_rows *new_rows(lua_State *L) {
  static const luaL_Reg methods[] = {{"items", list_items},
                                     {"slice", slice},
                                     {"survey", rb_lua_survey_rows},
                                     {"sum", rb_lua_sum_rows},
                                     {NULL, NULL}};
  rb_lua_rows *rows = rb_lua_new_handle(L, sizeof *rows, ROWS_TYPE, methods, release);
  lua_getmetatable(L, -1);
  lua_pushcfunction(L, count_rows);
  lua_setfield(L, -2, "__len");
  lua_pop(L, 1);
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, 1);
  return rows;
}

/* rows:slice(first, last) -> those rows, counted from 1 */
static int slice(lua_State *L) {
  const rb_lua_rows *whole = check_rows(L, 1);
  lua_Integer first = luaL_checkinteger(L, 2);
  lua_Integer last = luaL_checkinteger(L, 3);
  luaL_argcheck(L, first >= 1 && last >= first - 1 && (size_t)last <= whole->count, 2,
                "out of range");
  lua_getiuservalue(L, 1, 1);
  *new_rows(L) = (rb_lua_rows){.batch = whole->batch,
                               .generation = whole->generation,
                               .first = whole->first + (size_t)first - 1,
                               .count = (size_t)(last - first + 1),
                               .db = whole->db};
  return 1;
}

void rb_lua_push_batch(lua_State *L, rb_scope *scope, rb_batch *batch, size_t first, size_t count) {
  lua_rawgeti(L, RB_SLOTS, RB_ITEMS);
  lua_rawgeti(L, RB_SLOTS, RB_SCOPE); /* which keeps `db` */
  lua_setfield(L, -2, "owner");
  *new_rows(L) = (rb_lua_rows){.batch = batch,
                               .generation = batch->generation,
                               .first = first,
                               .count = count,
                               .db = scope->db};
}

/* rows_of(items) -> rows. Close them when they have been written. */
static int rows_of(lua_State *L) {
  enum { ITEMS = 1, HELD, ROWS };
  lua_settop(L, ITEMS);
  lua_Integer count = luaL_len(L, ITEMS);
  lua_createtable(L, (int)count, 1);
  lua_pushvalue(L, HELD);
  rb_lua_rows *rows = new_rows(L);
  lua_pushvalue(L, ROWS); /* so that a slice keeps the batch */
  lua_setfield(L, HELD, "owner");
  rows->batch = &rows->own;
  rb_batch_clear(rows->batch);
  rows->generation = rows->batch->generation;
  for (lua_Integer index = 1; index <= count; index++, rows->count++) {
    lua_geti(L, ITEMS, index);
    rb_item *item = rb_batch_add(rows->batch, rb_lua_find_record(L, -1));
    if (!item) rb_lua_raise_memory(L);
    item->is_held = true;
    lua_rawseti(L, HELD, index);
  }
  return 1;
}

rb_picker *rb_lua_push_picker(lua_State *L, int names) {
  size_t count = lua_rawlen(L, names);
  rb_picker *picker =
      lua_newuserdatauv(L, sizeof *picker + count * (2 * sizeof(rb_value) + sizeof(size_t)), 0);
  rb_value *values = (rb_value *)(picker + 1);
  *picker = (rb_picker){.count = count,
                        .names = values,
                        .values = values + count,
                        .positions = (size_t *)(values + 2 * count)};
  for (size_t index = 0; index < count; index++, lua_pop(L, 1)) {
    lua_rawgeti(L, names, (lua_Integer)index + 1);
    rb_lua_to_value(L, -1, &picker->names[index]);
  }
  return picker;
}

void rb_lua_add_rows(lua_State *L) {
  lua_pushcfunction(L, rows_of);
  lua_setfield(L, -2, "rows_of");
}
