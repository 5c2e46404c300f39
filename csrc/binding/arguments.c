/* A blob or a long number that goes from a reader, through Lua, into a statement. */
#include "binding/items.h"

#include "base/text.h"
#include "binding/run.h"
#include "binding/scope.h"

enum { SAMPLED_BYTES = 256 };

/* Blobs are known by their length and their ends, so that none has to be kept. */
static lua_Integer fingerprint(const rb_value *bytes) {
  size_t sampled = bytes->length < SAMPLED_BYTES ? bytes->length : SAMPLED_BYTES;
  uint64_t hash = rb_hash(bytes->bytes, sampled) * 31 + bytes->length;
  hash = hash * 31 + rb_hash(bytes->bytes + bytes->length - sampled, sampled);
  return (lua_Integer)hash;
}

/* Notes which of RB_TEXT and RB_BLOB each string has been, as bits. The empty string is left out,
 * since a job may well pass one of its own. */
void rb_lua_note_blobs(lua_State *L, const rb_value *cells, size_t count) {
  rb_scope *scope = rb_lua_current_scope();
  bool has_blob = false;
  for (size_t index = 0; index < count; index++) has_blob |= cells[index].type == RB_BLOB;
  if (!scope || !has_blob) return;
  rb_lua_push_slot(L, scope, RB_BLOBS);
  for (const rb_value *cell = cells; cell < cells + count; cell++) {
    if ((cell->type != RB_BLOB && cell->type != RB_TEXT) || !cell->length) continue;
    lua_Integer key = fingerprint(cell);
    lua_rawgeti(L, -1, key);
    lua_pushinteger(L, lua_tointeger(L, -1) | 1 << cell->type);
    lua_rawseti(L, -3, key);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
  scope->has_blobs = true;
}

static void doubt_kind(lua_State *L, const rb_scope *scope) {
  rb_error error = {0};
  if (!rb_run_doubt(rb_lua_current_run(), scope->step, "blob",
                    "an argument for SQL was read both as text and as a blob, and is sent as text; "
                    "pass the item itself and name its fields, as in :name",
                    &error))
    rb_lua_raise(L, &error);
}

const rb_record *rb_lua_find_record(lua_State *L, int index) {
  rb_scope *scope = rb_lua_current_scope();
  if (!scope || !scope->batch || !lua_istable(L, index)) return &rb_no_record;
  const void *address = lua_topointer(L, index);
  rb_lua_push_slot(L, scope, RB_PLACES);
  rb_lua_push_slot(L, scope, RB_ITEMS);
  for (; scope->placed < scope->handed; scope->placed++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, -1, (lua_Integer)scope->placed + 1) != LUA_TTABLE) continue;
    lua_pushinteger(L, (lua_Integer)scope->placed);
    lua_rawsetp(L, -4, lua_topointer(L, -2));
  }
  bool is_known = lua_rawgetp(L, -2, address) != LUA_TNIL;
  size_t place = (size_t)lua_tointeger(L, -1);
  lua_pop(L, 3);
  if (is_known && place < scope->batch->count) return scope->batch->items[place].record;
  const rb_record *traced = rb_lua_find_traced(L, scope, index);
  return traced ? traced : &rb_no_record;
}

void rb_lua_recall_argument(lua_State *L, int item, const rb_value *name, rb_value *argument) {
  rb_scope *scope = rb_lua_current_scope();
  bool may_be_blob = scope && scope->has_blobs && argument->type == RB_TEXT;
  bool is_empty = argument->type == RB_TEXT && !argument->length;
  if (item && (may_be_blob || is_empty || argument->type == RB_FLOAT)) {
    const rb_row *given = &rb_lua_find_record(L, item)->row;
    size_t position = given->schema ? rb_schema_find(given->schema, name) : 0;
    if (given->schema && position < given->schema->width &&
        rb_is_unchanged(&given->cells[position], argument)) {
      *argument = given->cells[position];
      return;
    }
  }
  if (!may_be_blob) return;
  rb_lua_push_slot(L, scope, RB_BLOBS);
  lua_rawgeti(L, -1, fingerprint(argument));
  lua_Integer kinds = lua_tointeger(L, -1);
  lua_pop(L, 2);
  if (kinds == 1 << RB_BLOB) argument->type = RB_BLOB;
  if (kinds == (1 << RB_BLOB | 1 << RB_TEXT)) doubt_kind(L, scope);
}
