#include "base/exit_guard.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Thread_local pid_t guarded_process;
static _Thread_local int64_t unfinished_execution;

static void check_status(int status, void *unused) {
  (void)unused;
  if (guarded_process != getpid() || (unsigned char)status != 0) return;
  fprintf(stderr,
          "rebatch: a callback exited with status 0, but execution %" PRId64
          " has not completed, so the status is 1. To end a job early, call ctx:stop() or use "
          "flow.complete. To resume it, run the job again with --recover (recover = true)\n",
          unfinished_execution);
  fflush(NULL);
  _exit(EXIT_FAILURE);
}

/* The module is linked so that it is never unloaded, and the handler thus outlives Lua's state. */
static void install(void) {
  on_exit(check_status, NULL);
}

void rb_exit_guard_raise(int64_t execution_id) {
  static pthread_once_t installed = PTHREAD_ONCE_INIT;
  pthread_once(&installed, install);
  guarded_process = getpid();
  unfinished_execution = execution_id;
}

void rb_exit_guard_lower(void) {
  guarded_process = 0;
}
