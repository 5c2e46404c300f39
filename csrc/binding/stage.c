/* The step's processor as a stage. */
#include "binding/scope.h"

typedef struct processing {
  rb_scope *scope;
  const rb_record *record;
} processing;

static rb_item *add_item(lua_State *L, rb_scope *scope) {
  rb_error error = {0};
  rb_item *item = rb_batch_add(scope->batch, scope->record ? scope->record : &rb_no_record, &error);
  if (!item) rb_lua_raise(L, &error);
  return item;
}

/* Keeps the value on top as the batch's next item, until that is written. */
static void hold(lua_State *L, int slots, rb_scope *scope) {
  add_item(L, scope)->is_held = true;
  lua_rawgeti(L, slots, RB_ITEMS);
  lua_insert(L, -2);
  lua_rawseti(L, -2, (lua_Integer)scope->batch->count);
  lua_pop(L, 1);
}

/* Pushes the list of a schema's names, as Lua strings. With `fields`, notes which go round Lua. */
static void push_keys(lua_State *L, rb_scope *scope, const rb_schema *schema) {
  if (scope->keyed == schema) {
    lua_rawgeti(L, RB_SLOTS, RB_KEYS);
    return;
  }
  lua_createtable(L, (int)schema->width, 1);
  scope->hidden = lua_newuserdatauv(L, schema->width * sizeof *scope->hidden, 0);
  lua_setfield(L, -2, "hidden");
  lua_rawgeti(L, RB_SLOTS, RB_FIELDS);
  for (size_t position = 0; position < schema->width; position++) {
    rb_lua_push_value(L, &schema->columns[position].name);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -4, (lua_Integer)position + 1);
    scope->hidden[position] = scope->has_fields && lua_rawget(L, -2) == LUA_TNIL;
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
  lua_pushvalue(L, -1);
  lua_rawseti(L, RB_SLOTS, RB_KEYS);
  lua_pushnil(L);
  lua_rawseti(L, RB_SLOTS, RB_VIEW);
  scope->keyed = schema;
}

/* A Lua reader's item is the only one there is, so what a failed call did to it must be undone. */
static void push_held_record(lua_State *L, rb_scope *scope) {
  if (scope->has_rules && scope->processing != RB_NO_PROCESSOR) {
    rb_lua_begin_call(L, scope->is_pristine ? "copy_item" : "restore_item");
    lua_rawgeti(L, RB_SLOTS, scope->is_pristine ? RB_ITEM : RB_ITEM_COPY);
    lua_call(L, 2, 1);
    lua_rawseti(L, RB_SLOTS, RB_ITEM_COPY);
  }
  scope->is_pristine = false;
  lua_rawgeti(L, RB_SLOTS, RB_ITEM);
}

void rb_lua_push_record(lua_State *L, rb_scope *scope) {
  const rb_record *record = scope->record;
  if (record->is_held) {
    push_held_record(L, scope);
    return;
  }
  push_keys(L, scope, record->row.schema);
  rb_lua_push_item(L, &record->row, record, lua_gettop(L), 1);
  lua_remove(L, -2);
}

/* With `fields`, a row goes round Lua if it is native. Any other item is split and joined in Lua.
 */
static bool goes_round(const rb_scope *scope) {
  const rb_record *record = scope->record;
  return scope->has_fields && record && !record->is_held && !record->row.schema->is_whole;
}

/* The view's __index. */
static int refuse_hidden(lua_State *L) {
  const rb_scope *scope = rb_lua_current_scope();
  rb_value name;
  if (!scope || !goes_round(scope) || !rb_lua_to_value(L, 2, &name)) return 0;
  size_t position = rb_schema_find(scope->keyed, &name);
  if (position == scope->keyed->width || !scope->hidden[position]) return 0;
  rb_error error = {0};
  rb_fail_fatal(&error, "lua",
                "the processor reads \"%s\", which the step's `fields` lack; add it there",
                name.bytes);
  return rb_lua_raise(L, &error);
}

/* The table is used again if the last call gave it back, since taking that has emptied it. */
static void push_view(lua_State *L, rb_scope *scope) {
  const rb_row *row = &scope->record->row;
  push_keys(L, scope, row->schema);
  int keys = lua_gettop(L);
  if (lua_rawgeti(L, RB_SLOTS, RB_VIEW) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_createtable(L, 0, 4);
    lua_rawgeti(L, RB_SLOTS, RB_VIEW_METATABLE);
    lua_setmetatable(L, -2);
  }
  lua_pushnil(L);
  lua_rawseti(L, RB_SLOTS, RB_VIEW);
  for (size_t position = 0; position < row->schema->width; position++) {
    const rb_value *cell = &row->cells[position];
    if (scope->hidden[position]) continue;
    lua_rawgeti(L, keys, (lua_Integer)position + 1);
    if (cell->type > RB_NULL && cell->type <= RB_TEXT) {
      rb_lua_push_value(L, cell);
    } else {
      rb_lua_push_cell(L, row, position, scope->record);
      if (cell->type == RB_BLOB) rb_lua_note_blobs(L, row->cells, row->schema->width);
    }
    lua_rawset(L, -3);
  }
  lua_remove(L, keys);
}

static void push_input(lua_State *L, rb_scope *scope) {
  if (goes_round(scope)) {
    push_view(L, scope);
  } else if (scope->has_fields) {
    rb_lua_begin_call(L, "split_item");
    rb_lua_push_record(L, scope);
    lua_call(L, 2, 1);
  } else {
    rb_lua_push_record(L, scope);
  }
}

static bool is_view(lua_State *L, int slots) {
  if (!lua_getmetatable(L, -1)) return false;
  lua_rawgeti(L, slots, RB_VIEW_METATABLE);
  bool is_its = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return is_its;
}

static bool is_flat(lua_State *L) {
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    rb_value scalar;
    if (lua_type(L, -2) == LUA_TSTRING && rb_lua_to_value(L, -1, &scalar)) continue;
    lua_pop(L, 2);
    return false;
  }
  return true;
}

/* Joins the result on top with the fields that went round. The slots are at RB_SLOTS. */
static void join_fields(lua_State *L, rb_scope *scope) {
  bool is_own = lua_istable(L, -1) && is_view(L, RB_SLOTS);
  if (goes_round(scope) && is_own && is_flat(L)) {
    lua_rawgeti(L, RB_SLOTS, RB_POSITIONS);
    const rb_taking taking = {scope->batch, &scope->taker, lua_gettop(L),
                              NULL,         scope->hidden, !scope->is_emitting};
    lua_pushvalue(L, -2);
    rb_item *item = add_item(L, scope);
    rb_lua_take_item(L, &taking, item);
    item->is_partial = false;
    lua_pop(L, 1);
    taking.empties ? lua_rawseti(L, RB_SLOTS, RB_VIEW) : lua_pop(L, 1);
    return;
  }
  bool has_doubted = scope->has_doubted_digits;
  scope->has_doubted_digits = true; /* the processor has seen no more of it than before */
  rb_lua_begin_call(L, "join_item");
  scope->record->is_held ? (void)lua_rawgeti(L, RB_SLOTS, RB_ITEM) : rb_lua_push_record(L, scope);
  scope->has_doubted_digits = has_doubted;
  lua_rotate(L, -4, -1);
  lua_call(L, 3, 1);
  hold(L, RB_SLOTS, scope);
}

/* Adds the value on top as an item, and pops it. */
static void keep(lua_State *L, rb_scope *scope) {
  scope->has_fields && scope->record ? join_fields(L, scope) : hold(L, RB_SLOTS, scope);
}

/* emit(item) */
static int emit(lua_State *L) {
  rb_scope *scope = rb_lua_current_scope();
  if (!scope || !scope->is_emitting)
    return luaL_error(L, "`emit` works only during the call that it was given to");
  if (lua_isnoneornil(L, 1))
    return luaL_error(L, "`emit` needs an item; to give none, do not call it");
  lua_settop(L, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, scope->reference);
  lua_pushvalue(L, 1);
  scope->may_repeat = true;
  keep(L, scope);
  return 0;
}

static int call_emitting(lua_State *L) {
  const processing *request = lua_touserdata(L, RB_DATA);
  rb_scope *scope = request->scope;
  int arguments =
      rb_lua_push_method(L, RB_PROCESSOR + 1, request->record ? "transform" : "finish", true);
  if (request->record) push_input(L, scope);
  lua_pushcfunction(L, emit);
  scope->is_emitting = true;
  rb_lua_finish_call(L, arguments + (request->record ? 2 : 1));
  return 0;
}

static int call_process(lua_State *L) {
  enum { INPUT = RB_SLOTS + 1 };
  rb_scope *scope = ((const processing *)lua_touserdata(L, RB_DATA))->scope;
  push_input(L, scope);
  if (scope->processing == RB_PROCESSES) {
    int arguments = rb_lua_push_method(L, RB_PROCESSOR + 1, "process", true);
    lua_pushvalue(L, INPUT);
    if (rb_lua_finish_call(L, arguments + 1) == 0) {
      rb_error error = {0};
      rb_fail_fatal(&error, "lua",
                    "the processor returned no value; return the item, or nil to filter it out");
      return rb_lua_raise(L, &error);
    }
    if (!lua_toboolean(L, -1)) return 0;
  }
  scope->may_repeat |= scope->record->is_held || !lua_rawequal(L, -1, INPUT);
  keep(L, scope);
  return 0;
}

static bool run(rb_stage *stage, rb_batch *batch, const rb_record *record, rb_error *error) {
  rb_scope *scope = RB_SCOPE_OF(stage, stage);
  scope->record = record;
  if (!record && !scope->finishes) return true;
  if (record && !record->is_held && scope->processing == RB_NO_PROCESSOR) {
    rb_item *item = rb_batch_add(batch, record, error);
    if (item) item->row = record->row;
    return item != NULL;
  }
  bool emits = !record || scope->processing == RB_TRANSFORMS;
  bool ok =
      rb_protect(scope, emits ? call_emitting : call_process, &(processing){scope, record}, error);
  scope->is_emitting = false;
  return ok;
}

static size_t bytes_held(rb_stage *stage) {
  const rb_scope *scope = RB_SCOPE_OF(stage, stage);
  size_t memory = (size_t)lua_gc(scope->host->L, LUA_GCCOUNT) << 10;
  const rb_batch *batch = scope->batch;
  bool holds = batch->count && batch->items[batch->count - 1].is_held;
  return holds && memory > scope->memory_at_start ? memory - scope->memory_at_start : 0;
}

void rb_lua_adapt_stage(lua_State *L, rb_scope *scope) {
  static const char *const kinds[] = {"none", "process", "transform", NULL};
  scope->stage = (rb_stage){run, bytes_held};
  scope->processing = rb_field_option(L, -1, "processing", kinds, RB_NO_PROCESSOR);
  scope->finishes = rb_field_flag(L, -1, "processor_finishes");
  scope->has_rules = rb_field_flag(L, -1, "has_rules");
  scope->has_fields = lua_getfield(L, -1, "fields") == LUA_TTABLE;
  lua_rawseti(L, RB_SLOTS, RB_FIELDS);
  lua_newtable(L);
  lua_rawseti(L, RB_SLOTS, RB_POSITIONS);
  lua_newtable(L);
  lua_pushcfunction(L, refuse_hidden);
  lua_setfield(L, -2, "__index");
  lua_rawseti(L, RB_SLOTS, RB_VIEW_METATABLE);
}
