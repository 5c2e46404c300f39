/* fork(2) for specs: gives true in the child, and in the parent the child's wait status. */
#include <lua.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((visibility("default"))) int fork_and_wait(lua_State *L);

int fork_and_wait(lua_State *L) {
  int status = -1;
  pid_t child = fork();
  if (child == 0) {
    lua_pushboolean(L, 1);
    return 1;
  }
  if (child > 0) waitpid(child, &status, 0);
  lua_pushinteger(L, status);
  return 1;
}
