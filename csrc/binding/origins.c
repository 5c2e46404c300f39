/* A record as a rebatch.Origin, which is plain data and so outlasts its batch, and back. */
#include "binding/module.h"
#include "binding/scope.h"
#include "rows/packing.h"

static bool has_blob(const rb_row *row) {
  for (size_t position = 0; position < row->schema->width; position++) {
    if (row->cells[position].type == RB_BLOB) return true;
  }
  return false;
}

static void set_packed(lua_State *L, const char *name, rb_scratch *scratch) {
  if (!rb_check_buffer(&scratch->buffer, &scratch->error)) rb_lua_raise(L, &scratch->error);
  rb_set_field(L, name, rb_text_of(&scratch->buffer));
  rb_buffer_clear(&scratch->buffer);
}

/* origin() -> that of the record last read; empty if none is in hand */
static int origin(lua_State *L) {
  const rb_scope *scope = rb_lua_current_scope();
  const rb_record *record = scope && scope->record ? scope->record : &rb_no_record;
  rb_scratch *scratch = rb_lua_push_scratch(L);
  lua_createtable(L, 0, 8);
  if (record->file) {
    rb_set_field(L, "path", record->file->path);
    rb_set_field(L, "header", record->file->header);
    rb_set_field(L, "encoding", record->file->encoding);
  }
  if (record->line) rb_set_field(L, "line", rb_integer(record->line));
  rb_set_field(L, "raw", record->raw);
  if (!record->row.schema) return 1;
  rb_pack_schema(&scratch->buffer, record->row.schema);
  set_packed(L, "schema", scratch);
  rb_pack_cells(&scratch->buffer, &record->row);
  set_packed(L, "cells", scratch);
  if (has_blob(&record->row)) rb_set_field(L, "has_blob", rb_boolean(true));
  return 1;
}

/* Neighbours share their schema, as they did when they were read. */
static bool unpack_row(rb_scope *scope, rb_value schema, rb_value cells, rb_row *row,
                       rb_error *error) {
  rb_batch *batch = scope->batch;
  if (scope->unpacked_generation != batch->generation ||
      !rb_same_bytes(&schema, &scope->packed_schema)) {
    const rb_schema *unpacked = rb_unpack_schema(batch, schema, error);
    if (!unpacked || !rb_own(&batch->arena, &schema, error)) return false;
    scope->unpacked_schema = unpacked;
    scope->packed_schema = schema;
    scope->unpacked_generation = batch->generation;
  }
  *row = (rb_row){scope->unpacked_schema,
                  rb_unpack_cells(batch, cells, scope->unpacked_schema->width, error)};
  return row->cells != NULL;
}

const rb_record *rb_lua_to_record(lua_State *L, rb_scope *scope, int index) {
  if (!lua_istable(L, index)) luaL_error(L, "an origin is a table, as attempt:origin() gives");
  rb_error error = {0};
  rb_record *record = rb_batch_take(scope->batch, sizeof *record, &error);
  if (!record) {
    rb_error_free(&error);
    rb_lua_raise_memory(L);
  }
  *record = (rb_record){0};
  rb_lua_read_origin(L, scope, index, record);
  const rb_value schema = rb_field_bytes(L, index, "schema");
  const rb_value cells = rb_field_bytes(L, index, "cells");
  if (!schema.bytes || !cells.bytes) return record;
  if (!unpack_row(scope, schema, cells, &record->row, &error)) rb_lua_raise(L, &error);
  rb_lua_note_blobs(L, record->row.cells, record->row.schema->width);
  return record;
}

const rb_record *rb_lua_find_traced(lua_State *L, rb_scope *scope, int index) {
  index = lua_absindex(L, index);
  rb_lua_push_slot(L, scope, RB_ORIGINS);
  lua_pushvalue(L, index);
  bool is_traced = lua_rawget(L, -2) != LUA_TNIL;
  const rb_record *record = is_traced ? rb_lua_to_record(L, scope, lua_gettop(L)) : NULL;
  lua_pop(L, 2);
  return record;
}

/* recall_blobs(origin): until the chunk ends, its blobs are such as arguments for SQL too */
static int recall_blobs(lua_State *L) {
  rb_scope *scope = rb_lua_current_scope();
  if (scope && scope->stage.referee) rb_lua_to_record(L, scope, 1);
  return 0;
}

void rb_lua_add_origins(lua_State *L) {
  const luaL_Reg functions[] = {{"origin", origin}, {"recall_blobs", recall_blobs}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
