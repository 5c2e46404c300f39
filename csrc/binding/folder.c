/* The C half of rebatch/stores/disk.lua, and the hashes that every store needs. */
#include "streams/folder.h"
#include "binding/files.h"
#include "binding/transport.h"
#include "streams/staging.h"

#include <errno.h>
#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <nettle/sha2.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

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

static int push_digest(lua_State *L, struct sha256_ctx *hash) {
  uint8_t bytes[SHA256_DIGEST_SIZE];
  char hex[2 * SHA256_DIGEST_SIZE];
  sha256_digest(hash, sizeof bytes, bytes);
  base16_encode_update(hex, sizeof bytes, bytes);
  lua_pushlstring(L, hex, sizeof hex);
  return 1;
}

/* sha256(bytes) -> in hex */
static int hash_bytes(lua_State *L) {
  size_t length = 0;
  const char *bytes = luaL_checklstring(L, 1, &length);
  struct sha256_ctx hash;
  sha256_init(&hash);
  sha256_update(&hash, length, (const uint8_t *)bytes);
  return push_digest(L, &hash);
}

/* hmac_sha256(key, bytes) -> as bytes */
static int sign_bytes(lua_State *L) {
  size_t key_length = 0;
  size_t length = 0;
  const char *key = luaL_checklstring(L, 1, &key_length);
  const char *bytes = luaL_checklstring(L, 2, &length);
  struct hmac_sha256_ctx hmac;
  uint8_t digest[SHA256_DIGEST_SIZE];
  hmac_sha256_set_key(&hmac, key_length, (const uint8_t *)key);
  hmac_sha256_update(&hmac, length, (const uint8_t *)bytes);
  hmac_sha256_digest(&hmac, sizeof digest, digest);
  lua_pushlstring(L, (const char *)digest, sizeof digest);
  return 1;
}

/* crc32(that of the bytes before, bytes) -> that of them all */
static int extend_crc32(lua_State *L) {
  size_t length = 0;
  const Bytef *bytes = (const Bytef *)luaL_checklstring(L, 2, &length);
  lua_pushinteger(L, (lua_Integer)crc32_z((uLong)luaL_checkinteger(L, 1), bytes, length));
  return 1;
}

/* hash_file(path) -> its SHA-256, in hex */
static int hash_file(lua_State *L) {
  rb_error error = {0};
  struct sha256_ctx hash;
  sha256_init(&hash);
  rb_stream *file = rb_lua_open_transport(L, rb_lua_check_path(L, 1), &error);
  bool ok = file && digest(file, &hash, &error);
  rb_stream_close(file);
  return ok ? push_digest(L, &hash) : rb_lua_raise(L, &error);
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
  bool is_new = mkdir(path, S_IRWXU) == 0;
  if ((!is_new && errno != EEXIST) || lstat(path, &status) != 0) {
    rb_fail_errno(&error, "cannot make the folder %s", path);
  } else if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
             status.st_mode & (S_IRWXG | S_IRWXO)) {
    rb_fail(&error, "io", "%s is not this user's alone; remove it, or set TMPDIR", path);
  } else if (is_new && *path == '/') {
    rb_sync_folder_of(path, &error);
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
  static const luaL_Reg functions[] = {
      {"look_at_file", look_at_file}, {"hash_file", hash_file},   {"make_folders", make_folders},
      {"move_file", move_file},       {"own_folder", own_folder}, {"sha256", hash_bytes},
      {"hmac_sha256", sign_bytes},    {"crc32", extend_crc32},    {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
