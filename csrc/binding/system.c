/* What the library needs of the operating system, and Lua's own lacks. */
#include "binding/module.h"

#include "base/clock.h"
#include "base/machine.h"
#include "base/process.h"
#include "base/text.h"
#include "db/db.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_TYPE "rebatch.child"

static int push_ending(lua_State *L, bool wait) {
  rb_child *child = luaL_checkudata(L, 1, CHILD_TYPE);
  if (!rb_child_ended(child, wait)) return 0;
  bool exited = WIFEXITED(child->wait_status);
  lua_pushstring(L, exited ? "exit" : "signal");
  lua_pushinteger(L, exited ? WEXITSTATUS(child->wait_status) : WTERMSIG(child->wait_status));
  return 2;
}

static int child_poll(lua_State *L) {
  return push_ending(L, false);
}

static int child_wait(lua_State *L) {
  return push_ending(L, true);
}

static int child_signal(lua_State *L) {
  const rb_child *child = luaL_checkudata(L, 1, CHILD_TYPE);
  int number = (int)luaL_checkinteger(L, 2);
  if (child->pid) kill(child->pid, number);
  return 0;
}

static int child_release(lua_State *L) {
  rb_child_release(luaL_checkudata(L, 1, CHILD_TYPE));
  return 0;
}

/* Pushes an array of the strings in a list, which ends in NULL and borrows from the list. */
static char **push_words(lua_State *L, int list) {
  size_t count = lua_istable(L, list) ? lua_rawlen(L, list) : 0;
  char **words = lua_newuserdatauv(L, (count + 1) * sizeof *words, 0);
  for (size_t index = 0; index < count; index++) {
    size_t length = 0;
    luaL_argexpected(L, lua_rawgeti(L, list, (lua_Integer)index + 1) == LUA_TSTRING, list,
                     "strings");
    words[index] = (char *)lua_tolstring(L, -1, &length);
    if (strlen(words[index]) != length) luaL_error(L, "a word of a command cannot hold a NUL");
    lua_pop(L, 1);
  }
  words[count] = NULL;
  return words;
}

/* spawn(words [, { "NAME=VALUE", ... }]) -> child, with poll, wait, signal and close */
static int spawn(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"poll", child_poll}, {"wait", child_wait}, {"signal", child_signal}, {NULL, NULL}};
  lua_settop(L, 2);
  char **argv = push_words(L, 1);
  char **settings = push_words(L, 2);
  luaL_argcheck(L, argv[0], 1, "expected a command");
  rb_child *child = rb_lua_new_handle(L, sizeof *child, CHILD_TYPE, methods, child_release);
  rb_error error = {0};
  return rb_child_start(child, argv, settings, &error) ? 1 : rb_lua_raise(L, &error);
}

static int absolute_path(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  rb_scratch *scratch = rb_lua_push_scratch(L);
  rb_append_absolute_path(&scratch->buffer, path);
  return rb_lua_push_scratch_text(L, scratch);
}

/* change_folder(path) -> true, or nil and why not */
static int change_folder(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  return luaL_fileresult(L, chdir(path) == 0, path);
}

static int monotonic(lua_State *L) {
  lua_pushnumber(L, rb_monotonic_seconds());
  return 1;
}

static int now(lua_State *L) {
  lua_pushstring(L, rb_now().text);
  return 1;
}

static int sleep_for(lua_State *L) {
  rb_sleep(luaL_checknumber(L, 1));
  return 0;
}

static int is_terminal(lua_State *L) {
  lua_pushboolean(L, isatty((int)luaL_checkinteger(L, 1)));
  return 1;
}

static int hash(lua_State *L) {
  size_t length = 0;
  const char *bytes = luaL_checklstring(L, 1, &length);
  lua_pushinteger(L, (lua_Integer)rb_hash(bytes, length));
  return 1;
}

static int commit_points(lua_State *L) {
  lua_pushinteger(L, rb_commit_points_passed());
  return 1;
}

static int kill_at_commit_point(lua_State *L) {
  rb_kill_at_commit_point(luaL_checkinteger(L, 1));
  return 0;
}

void rb_lua_add_system(lua_State *L) {
  const luaL_Reg functions[] = {{"spawn", spawn},
                                {"absolute_path", absolute_path},
                                {"change_folder", change_folder},
                                {"monotonic", monotonic},
                                {"now", now},
                                {"sleep", sleep_for},
                                {"is_terminal", is_terminal},
                                {"hash", hash},
                                {"commit_points", commit_points},
                                {"kill_at_commit_point", kill_at_commit_point},
                                {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
