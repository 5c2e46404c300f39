/* The step's processor as a stage. A whole run of records goes under one protected call, whose
 * stack keeps what each of them needs. */
#include "binding/scope.h"

/* After RB_SLOTS, in the shield's frame, and up to POSITIONS in that of `emit`. */
enum { ITEMS = RB_SLOTS + 1, POSITIONS, CTX, PROCESSOR, VIEW, FIRST_KEY };

char rb_lua_held;

static rb_item *add_item(lua_State *L, rb_scope *scope) {
  rb_item *item = rb_batch_add(scope->batch, scope->record ? scope->record : &rb_no_record);
  if (!item) rb_lua_raise_memory(L);
  return item;
}

/* Keeps the value on top as the batch's next item, until that is written, and pops it. */
static void hold(lua_State *L, rb_scope *scope) {
  add_item(L, scope)->is_held = true;
  size_t count = scope->batch->count;
  if (count > scope->most_held) scope->most_held = count;
  lua_rawseti(L, ITEMS, (lua_Integer)count);
}

/* Puts a schema's names on the stack. With `fields`, notes which of them go round Lua. */
static void lay_out_keys(lua_State *L, rb_scope *scope, const rb_schema *schema) {
  lua_settop(L, PROCESSOR);
  lua_pushnil(L); /* no view yet */
  luaL_checkstack(L, (int)schema->width + LUA_MINSTACK, "too many fields");
  scope->hidden = rb_arena_take(&scope->batch->arena, schema->width * sizeof *scope->hidden);
  if (!scope->hidden) rb_lua_raise_memory(L);
  for (size_t position = 0; position < schema->width; position++) {
    rb_lua_push_value(L, &schema->columns[position].name);
    if (!scope->has_fields) continue;
    lua_rawgeti(L, RB_SLOTS, RB_FIELDS);
    lua_pushvalue(L, -2);
    scope->hidden[position] = lua_rawget(L, -2) == LUA_TNIL;
    lua_pop(L, 2);
  }
  scope->keyed = schema;
  scope->top = lua_gettop(L);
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
  record->is_held ? push_held_record(L, scope) : rb_lua_push_item(L, &record->row, record, 0, 0);
}

/* With `fields`, a row goes round Lua if it is native. Any other item is split and joined in Lua.
 */
static bool goes_round(const rb_scope *scope) {
  const rb_record *record = scope->record;
  return scope->has_fields && record && !record->is_held && !record->row.schema->is_whole;
}

/* Whether the key that a view's metamethod is called with goes round Lua. */
static bool is_hidden(lua_State *L, const rb_scope *scope) {
  if (!scope || !scope->keyed || !goes_round(scope) || lua_type(L, 2) != LUA_TSTRING) return false;
  rb_value name = {.type = RB_TEXT};
  name.bytes = lua_tolstring(L, 2, &name.length);
  for (size_t position = 0; position < scope->keyed->width; position++) {
    const rb_value *other = &scope->keyed->columns[position].name;
    if (rb_same_bytes(other, &name) && other->type == RB_TEXT) return scope->hidden[position];
  }
  return false;
}

/* Hands a view's metamethod on to calls.lua. */
static void call_for_view(lua_State *L, const rb_scope *scope, const char *name) {
  rb_lua_push_slot(L, scope, RB_CALLS);
  lua_getfield(L, -1, name);
  lua_pushvalue(L, 1);
  lua_pushvalue(L, 2);
  lua_call(L, 2, 0);
  lua_pop(L, 1);
}

static int index_view(lua_State *L) {
  const rb_scope *scope = rb_lua_current_scope();
  if (is_hidden(L, scope)) call_for_view(L, scope, "read_hidden");
  return 0;
}

static int assign_in_view(lua_State *L) {
  rb_scope *scope = rb_lua_current_scope();
  if (is_hidden(L, scope)) {
    call_for_view(L, scope, "assign_hidden");
    scope->has_assigned_hidden = true;
  }
  lua_rawset(L, 1);
  return 0;
}

static void fill_view(lua_State *L, rb_scope *scope) {
  const rb_row *row = &scope->record->row;
  if (!scope->view_is_clean) {
    lua_createtable(L, 0, 4);
    lua_rawgeti(L, RB_SLOTS, RB_VIEW_METATABLE);
    lua_setmetatable(L, -2);
    lua_replace(L, VIEW);
  }
  scope->view_is_clean = scope->has_assigned_hidden = false;
  for (size_t position = 0; position < row->schema->width; position++) {
    const rb_value *cell = &row->cells[position];
    if (scope->hidden[position]) continue;
    lua_pushvalue(L, FIRST_KEY + (int)position);
    if (cell->type > RB_NULL && cell->type <= RB_TEXT) {
      rb_lua_push_value(L, cell);
    } else {
      rb_lua_push_cell(L, row, position, scope->record);
      if (cell->type == RB_BLOB) rb_lua_note_blobs(L, row->cells, row->schema->width);
    }
    lua_rawset(L, VIEW);
  }
}

/* Leaves what the processor gets at VIEW. */
static void prepare_input(lua_State *L, rb_scope *scope) {
  const rb_record *record = scope->record;
  if (!record->is_held && record->row.schema != scope->keyed) {
    lay_out_keys(L, scope, record->row.schema);
    scope->view_is_clean = false;
  }
  if (goes_round(scope)) {
    fill_view(L, scope);
    return;
  }
  scope->view_is_clean = false;
  if (scope->has_fields) rb_lua_begin_call(L, "split_item");
  record->is_held ? push_held_record(L, scope)
                  : rb_lua_push_item(L, &record->row, record, FIRST_KEY, 1);
  if (scope->has_fields) lua_call(L, 2, 1);
  lua_copy(L, -1, VIEW);
}

static bool has_view_metatable(lua_State *L) {
  if (!lua_getmetatable(L, -1)) return false;
  lua_rawgeti(L, RB_SLOTS, RB_VIEW_METATABLE);
  bool is_its = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return is_its;
}

/* Makes a row of the view on top and the fields that went round. False for any other table, and for
 * one that has more than scalars, which only Lua can keep as they are. */
static bool join_in_row(lua_State *L, rb_scope *scope) {
  bool is_input = !scope->is_emitting && lua_rawequal(L, -1, VIEW);
  if (scope->has_assigned_hidden || !(is_input || has_view_metatable(L))) return false;
  const rb_taking taking = {scope->batch, &scope->taker, POSITIONS, NULL, scope->hidden};
  rb_item *item = add_item(L, scope);
  rb_lua_take_item(L, &taking, item);
  scope->batch->count -= item->is_partial;
  scope->view_is_clean = is_input && !item->is_partial;
  if (scope->view_is_clean) rb_lua_empty_item(L, &taking, VIEW, &item->row);
  return !item->is_partial;
}

/* Joins the result on top with the fields that went round. */
static void join_fields(lua_State *L, rb_scope *scope) {
  if (goes_round(scope) && lua_istable(L, -1) && join_in_row(L, scope)) return;
  bool has_doubted = scope->has_doubted_digits;
  scope->has_doubted_digits = true; /* the processor has seen no more of it than before */
  rb_lua_begin_call(L, "join_item");
  scope->record->is_held ? (void)lua_rawgeti(L, RB_SLOTS, RB_ITEM) : rb_lua_push_record(L, scope);
  scope->has_doubted_digits = has_doubted;
  lua_rotate(L, -4, -1);
  lua_call(L, 3, 1);
  hold(L, scope);
}

/* Adds the value on top as an item. */
static void keep(lua_State *L, rb_scope *scope) {
  scope->has_fields && scope->record ? join_fields(L, scope) : hold(L, scope);
}

static void push_keepers(lua_State *L) {
  lua_rawgeti(L, RB_SLOTS, RB_ITEMS);
  lua_rawgeti(L, RB_SLOTS, RB_POSITIONS);
}

/* emit(item [, origin]) */
static int emit(lua_State *L) {
  rb_scope *scope = rb_lua_current_scope();
  if (!scope || !scope->is_emitting)
    return luaL_error(L, "`emit` works only during the call that it was given to");
  if (lua_isnoneornil(L, 1))
    return luaL_error(L, "`emit` needs an item; to give none, do not call it");
  const rb_record *record =
      lua_isnoneornil(L, 2) ? rb_lua_find_traced(L, scope, 1) : rb_lua_to_record(L, scope, 2);
  lua_settop(L, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, scope->reference);
  push_keepers(L);
  lua_pushvalue(L, 1);
  scope->may_repeat = true;
  keep(L, scope);
  if (record && !scope->has_fields) scope->batch->items[scope->batch->count - 1].record = record;
  return 0;
}

/* Returns whether the method answers for the record. */
static bool call_emitting(lua_State *L, rb_scope *scope, const char *method) {
  bool has_input = scope->record != NULL;
  int arguments = rb_lua_push_method(L, RB_PROCESSOR + 1, method, true);
  if (has_input) lua_pushvalue(L, VIEW);
  lua_pushcfunction(L, emit);
  scope->is_emitting = true;
  scope->items_before = scope->batch->count;
  rb_lua_finish_call(L, arguments + has_input + 1);
  scope->is_emitting = false;
  if (lua_istable(L, -1) && scope->batch->count == scope->items_before) {
    rb_error error = {0};
    rb_fail_fatal(&error, "lua",
                  "`%s` returned a table, which would be lost; pass each item to `emit`", method);
    rb_lua_raise(L, &error);
  }
  return lua_touserdata(L, -1) == &rb_lua_held;
}

static void refuse_result(lua_State *L, int first) {
  if (lua_gettop(L) < first) {
    rb_error error = {0};
    rb_fail_fatal(&error, "lua",
                  "the processor returned no value; return the item, or nil to filter it out");
    rb_lua_raise(L, &error);
  }
  if (lua_toboolean(L, first) || lua_isnil(L, first + 1)) return;
  lua_settop(L, first + 1);
  lua_error(L);
}

/* Leaves the result on top. */
static void call_process(lua_State *L, const rb_scope *scope) {
  int first = lua_gettop(L) + 1;
  int arguments = 2;
  if (scope->is_function) {
    lua_pushvalue(L, PROCESSOR);
  } else {
    arguments += rb_lua_push_method(L, RB_PROCESSOR + 1, "process", true);
  }
  lua_pushvalue(L, VIEW);
  lua_pushvalue(L, CTX);
  lua_call(L, arguments, LUA_MULTRET);
  if (lua_gettop(L) == first) return;
  refuse_result(L, first);
  lua_settop(L, first);
}

static bool run(rb_stage *stage, rb_batch *batch, const rb_record *record) {
  rb_scope *scope = RB_SCOPE_OF(stage, stage);
  lua_State *L = scope->host->L;
  scope->batch = batch;
  scope->record = record;
  if (record && !record->is_held && scope->processing == RB_NO_PROCESSOR) {
    add_item(L, scope)->row = record->row;
    return false;
  }
  bool is_held = false;
  if (record) prepare_input(L, scope);
  if (record ? scope->processing == RB_TRANSFORMS : scope->finishes) {
    is_held = call_emitting(L, scope, record ? "transform" : "finish");
  } else if (record) {
    if (scope->processing == RB_PROCESSES) call_process(L, scope);
    bool is_input = lua_rawequal(L, -1, VIEW);
    bool is_kept = lua_toboolean(L, -1) || scope->processing == RB_NO_PROCESSOR;
    scope->may_repeat |= is_kept && (record->is_held || !is_input);
    if (is_kept) keep(L, scope);
  }
  lua_settop(L, scope->top);
  return is_held;
}

static void flush(rb_stage *stage, rb_batch *batch) {
  rb_scope *scope = RB_SCOPE_OF(stage, stage);
  scope->batch = batch;
  scope->record = NULL;
  call_emitting(scope->host->L, scope, "flush");
  lua_settop(scope->host->L, scope->top);
}

typedef struct shielded {
  rb_scope *scope;
  bool (*work)(void *data, rb_error *error);
  void *data;
  rb_error *error;
  bool ok;
} shielded;

static int do_work(lua_State *L) {
  shielded *request = lua_touserdata(L, RB_DATA);
  rb_scope *scope = request->scope;
  luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
  push_keepers(L);
  lua_rawgeti(L, RB_SLOTS, RB_CTX);
  scope->is_function = lua_rawgeti(L, RB_SLOTS, RB_PROCESSOR + 1) == LUA_TFUNCTION;
  lua_pushnil(L);
  scope->top = VIEW;
  request->ok = request->work(request->data, request->error);
  return 0;
}

/* What a failed call emitted is dropped, but nothing puts back what the processor had held. */
static void refuse_to_go_on(const rb_scope *scope, rb_error *error) {
  bool may_lose = !scope->record || (scope->finishes && scope->batch->count > scope->items_before);
  if (!scope->is_emitting || !scope->has_rules || !may_lose || error->fatal) return;
  error->fatal = true;
  rb_buffer_append_text(&error->message,
                        "; a skip or retry could lose items that the processor held back. Do what "
                        "can fail in `transform`, before its first `emit`");
}

static bool shield(rb_stage *stage, bool (*work)(void *data, rb_error *error), void *data,
                   rb_error *error) {
  rb_scope *scope = RB_SCOPE_OF(stage, stage);
  shielded request = {scope, work, data, error, false};
  bool ok = rb_protect(scope, do_work, &request, error) && request.ok;
  if (!ok) refuse_to_go_on(scope, error);
  scope->keyed = NULL;
  scope->is_emitting = false;
  return ok;
}

static size_t bytes_held(rb_stage *stage) {
  const rb_scope *scope = RB_SCOPE_OF(stage, stage);
  size_t memory = (size_t)lua_gc(scope->host->L, LUA_GCCOUNT) << 10;
  return scope->most_held && memory > scope->memory_at_start ? memory - scope->memory_at_start : 0;
}

void rb_lua_adapt_stage(lua_State *L, rb_scope *scope) {
  static const char *const kinds[] = {"none", "process", "transform", NULL};
  static const luaL_Reg view_methods[] = {
      {"__index", index_view}, {"__newindex", assign_in_view}, {NULL, NULL}};
  scope->stage = (rb_stage){.shield = shield, .run = run, .bytes_held = bytes_held};
  if (rb_field_flag(L, -1, "processor_flushes")) scope->stage.flush = flush;
  scope->processing = (unsigned)rb_field_option(L, -1, "processing", kinds, RB_NO_PROCESSOR);
  scope->finishes = rb_field_flag(L, -1, "processor_finishes");
  scope->stage.merges = scope->finishes;
  scope->has_rules = rb_field_flag(L, -1, "has_rules");
  scope->has_fields = lua_getfield(L, -1, "fields") == LUA_TTABLE;
  lua_rawseti(L, RB_SLOTS, RB_FIELDS);
  lua_newtable(L);
  lua_rawseti(L, RB_SLOTS, RB_POSITIONS);
  lua_getfield(L, -1, "view_metatable");
  luaL_setfuncs(L, view_methods, 0);
  lua_rawseti(L, RB_SLOTS, RB_VIEW_METATABLE);
}
