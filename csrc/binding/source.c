/* The step's reader as a source. A reader may stand for others in turn, and those may be native. */
#include "binding/run.h"
#include "binding/scope.h"

enum { SIDE_BYTES = 1 << 16 };

/* Where a native source puts a record that Lua asks it for. Its user value is the item last made.
 */
typedef struct side {
  rb_batch batch;
  rb_record record;
  bool has_failed;
  bool is_fresh; /* it was read during this call of the step's reader */
} side;

static int release_side(lua_State *L) {
  rb_batch_free(&((side *)lua_touserdata(L, 1))->batch);
  return 0;
}

static side *push_side(lua_State *L) {
  static const char key = 0;
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &key) == LUA_TNIL) {
    lua_pop(L, 1);
    side *made = rb_lua_new_handle(L, sizeof *made, "rebatch.side", NULL, release_side);
    rb_batch_clear(&made->batch);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &key);
  }
  return lua_touserdata(L, -1);
}

/* Outside a step, as in a preview, there is nobody to tell. */
static bool tell_doubts(const rb_scope *scope, const rb_record *record, rb_error *error) {
  for (const rb_doubt *doubt = record->doubts; doubt && scope && scope->step; doubt = doubt->next) {
    if (!rb_run_doubt(rb_lua_current_run(), scope->step, doubt->topic, doubt->message, error))
      return false;
  }
  return true;
}

int rb_lua_read_source(lua_State *L) {
  rb_source *source = rb_lua_to_interface(L, 1, "source");
  luaL_argexpected(L, source, 1, "source");
  side *aside = push_side(L);
  if (aside->batch.arena.used > SIDE_BYTES) rb_batch_clear(&aside->batch);
  aside->record = (rb_record){0};
  rb_error error = {0};
  bool found = false;
  aside->has_failed = !source->next(source, &aside->batch, &aside->record, &found, &error);
  if (!tell_doubts(rb_lua_current_scope(), &aside->record, &error)) aside->has_failed = true;
  aside->is_fresh = true;
  if (aside->has_failed) {
    rb_place_error(&error, &aside->record);
    return rb_lua_raise(L, &error);
  }
  found ? rb_lua_push_item(L, &aside->record.row, &aside->record, 0, 0) : lua_pushnil(L);
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, -3, 1);
  return 1;
}

typedef struct reading {
  rb_scope *scope;
  rb_record *record;
  bool found;
  bool has_ended; /* the native reader in use */
} reading;

static bool is_same(const rb_value *a, const rb_value *b) {
  return a->type == b->type && (!rb_has_bytes(a) || rb_same_bytes(a, b));
}

static void adopt_origin(lua_State *L, rb_scope *scope, const rb_record *from, rb_record *record) {
  rb_error error = {0};
  const rb_file *last = scope->file;
  if (!last || !is_same(&last->path, &from->file->path) ||
      !is_same(&last->header, &from->file->header) ||
      !is_same(&last->encoding, &from->file->encoding)) {
    scope->file = rb_batch_copy_file(scope->batch, from->file, &error);
  }
  rb_value raw = from->raw;
  if (!scope->file || !rb_own(&scope->batch->arena, &raw, &error)) rb_lua_raise(L, &error);
  record->file = scope->file;
  record->line = from->line;
  record->raw = raw;
}

void rb_lua_read_origin(lua_State *L, rb_scope *scope, int index, rb_record *record) {
  const rb_file file = {rb_field_bytes(L, index, "path"), rb_field_bytes(L, index, "header"),
                        rb_field_bytes(L, index, "encoding")};
  const rb_record told = {.file = &file,
                          .line = rb_field_integer(L, index, "line"),
                          .raw = rb_field_bytes(L, index, "raw")};
  if (file.path.bytes) adopt_origin(L, scope, &told, record);
}

static void adopt_row(lua_State *L, rb_scope *scope, const side *aside, rb_record *record) {
  rb_error error = {0};
  const rb_row *row = &aside->record.row;
  if (row->schema != scope->inner_schema || aside->batch.generation != scope->inner_generation) {
    scope->copied_schema = rb_batch_copy_schema(scope->batch, row->schema, &error);
    if (!scope->copied_schema) rb_lua_raise(L, &error);
    scope->inner_schema = row->schema;
    scope->inner_generation = aside->batch.generation;
  }
  rb_value *cells = rb_batch_take(scope->batch, row->schema->width * sizeof *cells, &error);
  for (size_t index = 0; cells && index < row->schema->width; index++) {
    cells[index] = row->cells[index];
    if (!rb_own(&scope->batch->arena, &cells[index], &error)) cells = NULL;
  }
  if (!cells) rb_lua_raise(L, &error);
  record->row = (rb_row){scope->copied_schema, cells};
}

/* A reader that does not say where an item came from may have had it from a native one. */
static int trace_record(lua_State *L) {
  reading *request = lua_touserdata(L, RB_DATA);
  rb_scope *scope = request->scope;
  const side *aside = push_side(L);
  if (aside->is_fresh && aside->record.row.schema && request->found)
    adopt_row(L, scope, aside, request->record);
  lua_getiuservalue(L, -1, 1);
  lua_rawgeti(L, RB_SLOTS, RB_ITEM);
  bool is_its = request->found ? !aside->has_failed && lua_rawequal(L, -1, -2) : aside->has_failed;
  if (aside->is_fresh && is_its && aside->record.file)
    adopt_origin(L, scope, &aside->record, request->record);
  if (!scope->tells_origin) return 0;
  rb_lua_begin_call(L, "origin");
  lua_call(L, 1, 1);
  if (lua_istable(L, -1)) rb_lua_read_origin(L, scope, -1, request->record);
  return 0;
}

static size_t memory_in_use(lua_State *L) {
  return (size_t)lua_gc(L, LUA_GCCOUNT) << 10;
}

/* The last chunk's items have just died. Collecting them now is cheap, and puts the next collection
 * off, which in the middle of a chunk would have to mark its items and would make them old. */
static void collect_items(lua_State *L, const rb_scope *scope) {
  size_t memory = memory_in_use(L);
  if (memory / 8 * 7 > scope->memory_at_start && lua_gc(L, LUA_GCISRUNNING))
    lua_gc(L, LUA_GCSTEP, (int)(memory >> 10));
}

/* The list is emptied in place, since rows that await their finalizer still refer to it. */
static void drop_items(lua_State *L, rb_scope *scope) {
  lua_rawgeti(L, RB_SLOTS, RB_ITEMS);
  for (size_t index = scope->most_held; index > 0; index--) {
    lua_pushnil(L);
    lua_rawseti(L, -2, (lua_Integer)index);
  }
  lua_pop(L, 1);
  if (scope->most_held) collect_items(L, scope);
  scope->most_held = 0;
}

static void begin_batch(lua_State *L, rb_scope *scope) {
  drop_items(L, scope);
  lua_newtable(L);
  lua_rawseti(L, RB_SLOTS, RB_PLACES);
  lua_newtable(L);
  lua_rawseti(L, RB_SLOTS, RB_BLOBS);
  scope->generation = scope->batch->generation;
  scope->has_reader = scope->has_blobs = scope->may_repeat = false;
  scope->handed = scope->placed = 0;
  scope->file = NULL;
  scope->inner_schema = NULL;
  scope->memory_at_start = memory_in_use(L);
}

/* Reads an item, or finds the native source that is to give the next. */
static int read_from_lua(lua_State *L) {
  reading *request = lua_touserdata(L, RB_DATA);
  rb_scope *scope = request->scope;
  if (scope->generation != scope->batch->generation) begin_batch(L, scope);
  for (bool has_ended = request->has_ended;; has_ended = true) {
    if (has_ended || !scope->has_reader) {
      scope->has_reader = false;
      rb_lua_begin_call(L, "find_reader");
      lua_pushboolean(L, has_ended);
      lua_call(L, 2, 1);
      scope->has_reader = !lua_isnil(L, -1);
      scope->native = rb_lua_to_interface(L, -1, "source");
      lua_rawseti(L, RB_SLOTS, RB_READER_IN_USE);
      if (scope->native || !scope->has_reader) return 0;
    }
    push_side(L)->is_fresh = false;
    request->record->is_held = true;
    rb_lua_finish_call(L, rb_lua_push_method(L, RB_READER_IN_USE, "read", true));
    request->found = !lua_isnil(L, -1);
    lua_rawseti(L, RB_SLOTS, RB_ITEM);
    lua_settop(L, RB_SLOTS);
    if (request->found) return trace_record(L);
    request->record->is_held = false;
  }
}

static bool next_record(rb_source *source, rb_batch *batch, rb_record *record, bool *found,
                        rb_error *error) {
  rb_scope *scope = RB_SCOPE_OF(source, source);
  if (scope->generation != batch->generation) scope->native = NULL;
  scope->batch = batch;
  scope->record = record;
  scope->is_pristine = true;
  for (;;) {
    reading request = {scope, record, false, scope->native != NULL};
    if (scope->native) {
      bool is_read = scope->native->next(scope->native, batch, record, found, error);
      if (record->doubts && !tell_doubts(scope, record, error)) return false;
      if (!is_read || *found) return is_read;
    }
    scope->native = NULL;
    bool ok = rb_protect(scope, read_from_lua, &request, error);
    if (!ok && record->is_held && !request.found) {
      rb_error unknown = {0};
      rb_protect(scope, trace_record, &request, &unknown);
      rb_error_free(&unknown);
    }
    *found = request.found;
    if (!ok || !scope->native) return ok;
  }
}

void rb_lua_adapt_source(lua_State *L, rb_scope *scope) {
  scope->source.next = next_record;
  lua_newtable(L);
  lua_rawseti(L, RB_SLOTS, RB_ITEMS);
  scope->tells_origin = rb_field_flag(L, -1, "tells_origin");
}
