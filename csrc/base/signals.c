#include "base/signals.h"

#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t signalled;
static volatile sig_atomic_t hung_up;
static struct sigaction previous_interrupt;
static struct sigaction previous_terminate;
static struct sigaction previous_hangup;

static void note_signal(int number) {
  if (number == SIGHUP) {
    hung_up = 1;
    return;
  }
  if (signalled) {
    signal(number, SIG_DFL);
    raise(number);
  }
  signalled = 1;
}

void rb_signals_catch(void) {
  /* With SA_RESTART, a callback's own reads and writes do not fail with EINTR. */
  struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
  sigemptyset(&action.sa_mask);
  sigaction(SIGINT, &action, &previous_interrupt);
  sigaction(SIGTERM, &action, &previous_terminate);
  sigaction(SIGHUP, NULL, &previous_hangup);
  if (previous_hangup.sa_handler == SIG_DFL) sigaction(SIGHUP, &action, NULL);
}

void rb_signals_release(void) {
  sigaction(SIGINT, &previous_interrupt, NULL);
  sigaction(SIGTERM, &previous_terminate, NULL);
  sigaction(SIGHUP, &previous_hangup, NULL);
  signalled = hung_up = 0;
}

bool rb_signalled(void) {
  return signalled || hung_up;
}
