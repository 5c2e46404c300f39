#include "base/helper.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

struct rb_helper {
  pthread_t thread;
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  bool busy;
  bool ending;
  void (*task)(void *argument);
  void *argument;
};

static pthread_rwlock_t tasks_running = PTHREAD_RWLOCK_INITIALIZER;
static _Thread_local const rb_helper *this_helper;

void rb_helpers_pause(void) {
  pthread_rwlock_wrlock(&tasks_running);
}

void rb_helpers_resume(void) {
  pthread_rwlock_unlock(&tasks_running);
}

static void set(rb_helper *helper, bool *flag, bool value) {
  pthread_mutex_lock(&helper->mutex);
  *flag = value;
  pthread_mutex_unlock(&helper->mutex);
  pthread_cond_broadcast(&helper->changed);
}

static bool await_work(rb_helper *helper) {
  pthread_mutex_lock(&helper->mutex);
  while (!helper->busy && !helper->ending) pthread_cond_wait(&helper->changed, &helper->mutex);
  bool busy = helper->busy;
  pthread_mutex_unlock(&helper->mutex);
  return busy;
}

static void *serve(void *argument) {
  rb_helper *helper = argument;
  this_helper = helper;
  while (await_work(helper)) {
    pthread_rwlock_rdlock(&tasks_running);
    helper->task(helper->argument);
    pthread_rwlock_unlock(&tasks_running);
    set(helper, &helper->busy, false);
  }
  return NULL;
}

rb_helper *rb_helper_start(void (*task)(void *argument), void *argument, rb_error *error) {
  rb_helper *helper = malloc(sizeof *helper);
  if (!helper) {
    rb_fail_memory(error);
    return NULL;
  }
  *helper = (rb_helper){.mutex = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .task = task,
                        .argument = argument};
  /* The thread inherits a full mask, which leaves all signals to the owner. */
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  int cause = pthread_create(&helper->thread, NULL, serve, helper);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (cause == 0) return helper;
  free(helper);
  errno = cause;
  rb_fail_errno(error, "cannot start a thread (set overlap = false to do without)");
  return NULL;
}

void rb_helper_wake(rb_helper *helper) {
  set(helper, &helper->busy, true);
}

void rb_helper_wait(rb_helper *helper) {
  if (helper == this_helper) return;
  pthread_mutex_lock(&helper->mutex);
  while (helper->busy) pthread_cond_wait(&helper->changed, &helper->mutex);
  pthread_mutex_unlock(&helper->mutex);
}

void rb_helper_free(rb_helper *helper) {
  if (!helper) return;
  set(helper, &helper->ending, true);
  pthread_join(helper->thread, NULL);
  free(helper);
}
