#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns 0 or an errno. A `group` of 0 makes a new one, and an `input` of -1 is /dev/null. */
static int spawn(pid_t *pid, char *const argv[], char *const environment[], pid_t group,
                 int input) {
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_t actions;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawn_file_actions_init(&actions);
  int cause = input < 0 ? posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0)
                        : posix_spawn_file_actions_adddup2(&actions, input, 0);
  if (!cause) cause = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  if (!cause) cause = posix_spawnp(pid, argv[0], &actions, &attributes, argv, environment);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  return cause;
}

static size_t count_words(char *const words[]) {
  size_t count = 0;
  while (words[count]) count++;
  return count;
}

static bool is_overridden(const char *variable, char *const settings[]) {
  for (; *settings; settings++) {
    if (strncmp(variable, *settings, strcspn(*settings, "=") + 1) == 0) return true;
  }
  return false;
}

static char **environment_with(char *const settings[]) {
  size_t count = count_words(settings);
  char **environment = calloc(count + count_words(environ) + 1, sizeof *environment);
  if (!environment) return NULL;
  memcpy(environment, settings, count * sizeof *environment);
  for (char **variable = environ; *variable; variable++) {
    if (!is_overridden(*variable, settings)) environment[count++] = *variable;
  }
  return environment;
}

static bool start_guard(rb_child *child, rb_error *error) {
  char *const argv[] = {"/bin/sh", "-c", "trap '' INT TERM HUP; read _; kill -s KILL 0", NULL};
  char *const no_environment[] = {NULL};
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return rb_fail_errno(error, "cannot make a pipe");
  int cause = spawn(&child->guard, argv, no_environment, 0, ends[0]);
  close(ends[0]);
  child->guard_pipe = ends[1];
  if (!cause) return true;
  close(ends[1]);
  errno = cause;
  return rb_fail_errno(error, "cannot start /bin/sh");
}

static void dismiss_guard(rb_child *child) {
  kill(child->guard, SIGKILL);
  while (waitpid(child->guard, NULL, 0) < 0 && errno == EINTR) continue;
  close(child->guard_pipe);
  child->pid = 0;
}

bool rb_child_start(rb_child *child, char *const argv[], char *const settings[], rb_error *error) {
  *child = (rb_child){.parent = getpid()};
  if (!start_guard(child, error)) return false;
  char **environment = environment_with(settings);
  int cause = environment ? spawn(&child->pid, argv, environment, child->guard, -1) : ENOMEM;
  free(environment);
  if (!cause) return true;
  dismiss_guard(child);
  errno = cause;
  return rb_fail_errno(error, "cannot run \"%s\"", argv[0]);
}

bool rb_child_ended(rb_child *child, bool wait) {
  if (!child->pid) return true;
  pid_t ended = 0;
  do {
    ended = waitpid(child->pid, &child->wait_status, wait ? 0 : WNOHANG);
  } while (ended < 0 && errno == EINTR);
  if (ended == 0) return false;
  /* Where SIGCHLD is ignored the status is lost, and that must not pass for success. */
  if (ended < 0) child->wait_status = W_EXITCODE(255, 0);
  dismiss_guard(child);
  return true;
}

void rb_child_release(rb_child *child) {
  if (!child->pid || child->parent != getpid()) return;
  kill(-child->guard, SIGKILL);
  kill(child->pid, SIGKILL); /* in case it has left the group */
  rb_child_ended(child, true);
}
