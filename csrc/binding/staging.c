/* Staging files for the file writers. An extent is a table in the writer's state, and is advanced
 * in place. */
#include "streams/staging.h"
#include "binding/database.h"
#include "binding/files.h"
#include "binding/parts.h"

#include <fcntl.h>
#include <stdlib.h>

#define STAGING_TYPE "rebatch.staging"

static int release(lua_State *L) {
  rb_staging_close(luaL_checkudata(L, 1, STAGING_TYPE));
  return 0;
}

static rb_staging *check_open(lua_State *L, int index) {
  rb_staging *file = luaL_checkudata(L, index, STAGING_TYPE);
  luaL_argcheck(L, file->path, index, "the file is closed");
  return file;
}

static rb_extent get_extent(lua_State *L) {
  return (rb_extent){.length = rb_field_integer(L, 2, "length"),
                     .checksum = (uint32_t)rb_field_integer(L, 2, "checksum"),
                     .text_length = rb_field_integer(L, 2, "text_length"),
                     .text_checksum = (uint32_t)rb_field_integer(L, 2, "text_checksum")};
}

static int set_extent(lua_State *L, const rb_staging *file, const rb_extent *extent) {
  rb_lua_set_integer_field(L, 2, "length", extent->length);
  rb_lua_set_integer_field(L, 2, "checksum", extent->checksum);
  if (!file->codec) return 0;
  rb_lua_set_integer_field(L, 2, "text_length", extent->text_length);
  rb_lua_set_integer_field(L, 2, "text_checksum", extent->text_checksum);
  return 0;
}

/* file:verify(extent [, copy]) */
static int verify(lua_State *L) {
  rb_staging *file = check_open(L, 1);
  rb_extent extent = get_extent(L);
  rb_staging *copy = lua_isnoneornil(L, 3) ? NULL : check_open(L, 3);
  rb_error error = {0};
  return rb_staging_verify(file, &extent, copy, &error) ? 0 : rb_lua_raise(L, &error);
}

/* file:append(extent, text) */
static int append(lua_State *L) {
  rb_staging *file = check_open(L, 1);
  rb_extent extent = get_extent(L);
  size_t length = 0;
  const char *text = luaL_checklstring(L, 3, &length);
  rb_error error = {0};
  if (!rb_staging_append(file, &extent, text, length, &error)) return rb_lua_raise(L, &error);
  return set_extent(L, file, &extent);
}

/* It borrows nothing from Lua, which runs on while it is done. */
typedef struct pending_sync {
  rb_chore chore;
  rb_staging file;
  char path[];
} pending_sync;

static bool run_sync(rb_chore *chore, rb_error *error) {
  return rb_staging_sync(&((pending_sync *)chore)->file, error);
}

static void free_sync(rb_chore *chore) {
  rb_staging_close(&((pending_sync *)chore)->file);
  free(chore);
}

static bool add_sync(rb_transaction *transaction, const rb_staging *file, rb_error *error) {
  size_t path_size = strlen(file->path) + 1;
  pending_sync *pending = malloc(sizeof *pending + path_size);
  if (!pending) return rb_fail_memory(error);
  *pending = (pending_sync){.chore = {.run = run_sync, .free = free_sync}};
  pending->file.path = memcpy(pending->path, file->path, path_size);
  if (!rb_staging_duplicate(file, &pending->file, error)) {
    free(pending);
    return false;
  }
  rb_transaction_add_chore(transaction, &pending->chore);
  return true;
}

/* file:sync([db]) syncs now, or else before `db` next commits */
static int sync_file(lua_State *L) {
  rb_staging *file = check_open(L, 1);
  rb_error error = {0};
  bool ok = lua_isnoneornil(L, 2) ? rb_staging_sync(file, &error)
                                  : add_sync(rb_lua_check_db(L, 2)->transaction, file, &error);
  return ok ? 0 : rb_lua_raise(L, &error);
}

/* sync_before_commit(path, db) does the same for any file or folder */
static int sync_before_commit(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  rb_transaction *transaction = rb_lua_check_db(L, 2)->transaction;
  rb_error error = {0};
  rb_staging file = {.path = path, .descriptor = open(path, O_RDONLY | O_CLOEXEC)};
  bool ok = file.descriptor >= 0 ? add_sync(transaction, &file, &error)
                                 : rb_fail_errno(&error, "cannot sync %s", path);
  if (file.descriptor >= 0) rb_staging_close(&file);
  return ok ? 0 : rb_lua_raise(L, &error);
}

/* file:seal(extent) */
static int seal(lua_State *L) {
  rb_staging *file = check_open(L, 1);
  rb_extent extent = get_extent(L);
  rb_error error = {0};
  if (!rb_staging_seal(file, &extent, &error)) return rb_lua_raise(L, &error);
  return set_extent(L, file, &extent);
}

/* open_staging(path, codec [, target]) -> file, and whether it got the lock */
static int open_staging(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"verify", verify}, {"append", append}, {"sync", sync_file}, {"seal", seal}, {NULL, NULL}};
  const char *path = rb_lua_check_absolute_path(L, 1);
  const char *codec_name = luaL_optstring(L, 2, NULL);
  const char *target = luaL_optstring(L, 3, NULL);
  rb_staging *file = rb_lua_new_handle(L, sizeof *file, STAGING_TYPE, methods, release);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1);
  rb_error error = {0};
  const rb_loader loader = rb_lua_loader(L);
  const rb_codec *codec =
      codec_name ? rb_codec_named(codec_name, target ? target : path, &loader, &error) : NULL;
  if ((codec_name && !codec) || !rb_staging_open(file, path, target, codec, &error)) {
    rb_staging_close(file);
    return rb_lua_raise(L, &error);
  }
  lua_pushboolean(L, file->locked);
  return 2;
}

/* publish(path, target) */
static int publish(lua_State *L) {
  const char *path = rb_lua_check_absolute_path(L, 1);
  const char *target = rb_lua_check_absolute_path(L, 2);
  rb_error error = {0};
  return rb_publish(path, target, &error) ? 0 : rb_lua_raise(L, &error);
}

void rb_lua_add_staging(lua_State *L) {
  static const luaL_Reg functions[] = {{"open_staging", open_staging},
                                       {"publish", publish},
                                       {"sync_before_commit", sync_before_commit},
                                       {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
