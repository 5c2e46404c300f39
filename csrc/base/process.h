/* A child process that cannot outlive this one, and nor can its descendants.
 *
 * The child joins a process group led by a small guard, which waits on a pipe from this process and
 * kills the group when the pipe closes. The group is not the terminal's, so Ctrl-C lets the child
 * finish; for the same reason its standard input is empty. Its standard output goes to standard
 * error, since this process's own may be a result that another program reads. */
#ifndef REBATCH_BASE_PROCESS_H
#define REBATCH_BASE_PROCESS_H

#include "base/error.h"

#include <sys/types.h>

typedef struct rb_child {
  pid_t pid; /* 0 once it has ended */
  pid_t guard;
  pid_t parent;
  int guard_pipe;
  int wait_status;
} rb_child;

/* Runs argv[0] from the PATH, with no shell. `settings` are NAME=VALUE texts that override this
 * process's environment. Both lists end in NULL. */
bool rb_child_start(rb_child *child, char *const argv[], char *const settings[], rb_error *error);
/* Whether the child has ended, in which case `wait_status` says how. */
bool rb_child_ended(rb_child *child, bool wait);
/* Kills the child and its descendants, if it still runs. Idempotent, and safe on a zeroed child. */
void rb_child_release(rb_child *child);

#endif
