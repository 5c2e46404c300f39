/* The local half of rebatch/inbox/folder.lua. */
#include "streams/folder.h"
#include "binding/files.h"
#include "streams/file.h"

#include <errno.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <sys/stat.h>
#include <unistd.h>

/* look_at_file(path) -> stamp, age in seconds, and whether the stamp is reliable; or nothing */
static int look_at_file(lua_State *L) {
  rb_file_facts facts;
  rb_error error = {0};
  if (!rb_file_look(rb_lua_check_path(L, 1), &facts, &error)) return rb_lua_raise(L, &error);
  if (!facts.is_file) return 0;
  lua_pushstring(L, facts.stamp);
  lua_pushnumber(L, facts.age_seconds);
  lua_pushboolean(L, facts.is_reliable);
  return 3;
}

static bool digest(rb_stream *file, struct sha256_ctx *hash, rb_error *error) {
  if (!file->methods->read_at) return rb_fail_fatal(error, "io", "%s is no plain file", file->path);
  rb_buffer block = {0};
  bool ok = true;
  for (int64_t offset = 0; ok; offset += (int64_t)block.length) {
    rb_buffer_clear(&block);
    ok = file->methods->read_at(file, offset, &block, error);
    if (!block.length) break;
    sha256_update(hash, block.length, (const uint8_t *)block.data);
  }
  rb_buffer_free(&block);
  return ok;
}

/* hash_file(path) -> its SHA-256, in hex */
static int hash_file(lua_State *L) {
  rb_error error = {0};
  struct sha256_ctx hash;
  sha256_init(&hash);
  rb_stream *file = rb_file_open(rb_lua_check_path(L, 1), &error);
  bool ok = file && digest(file, &hash, &error);
  rb_stream_close(file);
  if (!ok) return rb_lua_raise(L, &error);
  uint8_t bytes[SHA256_DIGEST_SIZE];
  char hex[2 * SHA256_DIGEST_SIZE];
  sha256_digest(&hash, sizeof bytes, bytes);
  base16_encode_update(hex, sizeof bytes, bytes);
  lua_pushlstring(L, hex, sizeof hex);
  return 1;
}

/* make_folders(path) */
static int make_folders(lua_State *L) {
  rb_error error = {0};
  return rb_make_folders(rb_lua_check_absolute_path(L, 1), &error) ? 0 : rb_lua_raise(L, &error);
}

/* own_folder(stem) -> a folder whose name starts so, and which only this user can enter */
static int own_folder(lua_State *L) {
  const char *path = lua_pushfstring(L, "%s-%I", rb_lua_check_path(L, 1), (lua_Integer)geteuid());
  rb_error error = {0};
  struct stat status;
  if ((mkdir(path, S_IRWXU) != 0 && errno != EEXIST) || lstat(path, &status) != 0) {
    rb_fail_errno(&error, "cannot make the folder %s", path);
  } else if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
             status.st_mode & (S_IRWXG | S_IRWXO)) {
    rb_fail(&error, "io", "%s is not this user's alone; remove it, or set TMPDIR", path);
  }
  return *error.kind ? rb_lua_raise(L, &error) : 1;
}

/* move_file(path, target) -> false if the one is gone, or the other taken */
static int move_file(lua_State *L) {
  const char *path = rb_lua_check_absolute_path(L, 1);
  const char *target = rb_lua_check_absolute_path(L, 2);
  bool moved = false;
  rb_error error = {0};
  if (!rb_file_move(path, target, &moved, &error)) return rb_lua_raise(L, &error);
  lua_pushboolean(L, moved);
  return 1;
}

void rb_lua_add_folder(lua_State *L) {
  static const luaL_Reg functions[] = {{"look_at_file", look_at_file}, {"hash_file", hash_file},
                                       {"make_folders", make_folders}, {"move_file", move_file},
                                       {"own_folder", own_folder},     {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
