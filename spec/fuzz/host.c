/* Hands each of libFuzzer's inputs to the Lua function that the module $REBATCH_FUZZ_TARGET
 * returns, as a string and as the path of a file. An error from that function is a finding. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int luaopen_rebatch_core(lua_State *L);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static void call(lua_State *L, int arguments, int results) {
  if (lua_pcall(L, arguments, results, 0) == LUA_OK) return;
  fprintf(stderr, "%s\n", luaL_tolstring(L, -1, NULL));
  abort();
}

static lua_State *load_target(void) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  luaL_requiref(L, "rebatch.core", luaopen_rebatch_core, 0);
  lua_getglobal(L, "require");
  lua_pushstring(L, getenv("REBATCH_FUZZ_TARGET"));
  call(L, 1, 1);
  return L;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  static lua_State *L;
  static int file;
  if (!L) {
    L = load_target();
    file = memfd_create("input", 0);
  }
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes, length, 0) != (ssize_t)length) abort();
  lua_pushvalue(L, -1);
  lua_pushlstring(L, (const char *)bytes, length);
  lua_pushfstring(L, "/proc/self/fd/%d", file);
  call(L, 2, 0);
  return 0;
}
