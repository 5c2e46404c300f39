/* fork(2) and its companions, as a Lua module for specs. */
#include <fcntl.h>
#include <lauxlib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((visibility("default"))) int luaopen_fork(lua_State *L);

/* Gives the child's pid in the parent, and 0 in the child. */
static int start(lua_State *L) {
  fflush(NULL);
  pid_t child = fork();
  if (child < 0) return luaL_error(L, "cannot fork");
  lua_pushinteger(L, child);
  return 1;
}

/* Gives the status as a shell does: death by signal N is 128 + N. */
static int wait_for(lua_State *L) {
  int status = 0;
  if (waitpid((pid_t)luaL_checkinteger(L, 1), &status, 0) < 0) return luaL_error(L, "no child");
  lua_pushinteger(L, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
  return 1;
}

static int kill_child(lua_State *L) {
  kill((pid_t)luaL_checkinteger(L, 1), SIGKILL);
  return 0;
}

/* Sends standard output and standard error to the end of a file. */
static int print_to(lua_State *L) {
  int file = open(luaL_checkstring(L, 1), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0 || dup2(file, STDOUT_FILENO) < 0 || dup2(file, STDERR_FILENO) < 0) abort();
  close(file);
  return 0;
}

static int set_variable(lua_State *L) {
  setenv(luaL_checkstring(L, 1), luaL_checkstring(L, 2), 1);
  return 0;
}

int luaopen_fork(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"start", start},       {"wait", wait_for},       {"kill", kill_child},
      {"print_to", print_to}, {"setenv", set_variable}, {NULL, NULL},
  };
  luaL_newlib(L, functions);
  return 1;
}
