/* One process's work for one execution. */
#ifndef REBATCH_ENGINE_RUN_H
#define REBATCH_ENGINE_RUN_H

#include "engine/host.h"
#include "engine/secrets.h"

typedef struct rb_run_options {
  bool recover;
  bool next;
  bool accept_changed_input;
  bool catch_signals;
  bool strict;             /* a doubt is an error */
  double deadline_seconds; /* infinite for none */
  int64_t instance_id;     /* to restart; 0 to find it by the parameters */
} rb_run_options;

typedef struct rb_run {
  /* Set by the caller, who leaves the rest zeroed. */
  rb_repository *repository;
  const rb_job *job;
  const rb_host_calls *calls;
  rb_host *host;
  rb_run_options options;
  rb_secrets secrets;
  struct rb_attempt *parent; /* the step of another run that nests this one, or NULL */

  struct rb_attempt *nesting; /* the step whose job the host has been asked to run */
  rb_instance instance;
  int64_t execution_id; /* after a refusal, that of the execution in the way */
  int64_t first_token;  /* lower tokens belong to earlier executions */
  double deadline;
  atomic_bool stop_called; /* by a callback */
  atomic_bool stopping;
  rb_buffer job_state; /* encoded */
  int64_t job_state_version;
  bool job_state_is_unsaved; /* a before_job listener has changed it */
  rb_buffer warnings;        /* not yet stored */
  int warning_count;
  rb_buffer doubts; /* a line for each step and topic that has had its warning */
} rb_run;

/* Brackets the work, for the deadline and the signals. */
void rb_run_begin(rb_run *run);
void rb_run_free(rb_run *run);

/* Cheap, and safe while a commit is in flight. Once true, it stays true. */
bool rb_run_should_stop(rb_run *run);
/* Sleeps, unless a request to stop comes first; returns whether it slept to the end. */
bool rb_run_wait(rb_run *run, double seconds);

/* Begins a transaction on the repository, and fails if the execution has been taken over. */
bool rb_run_hold(rb_run *run, rb_error *error);
/* Adds a line to the execution's warnings. `failed` names what did, or is NULL. */
void rb_run_note(rb_run *run, const char *failed, const char *text, size_t length);
/* Notes an error that comes too late to fail anything, and frees it. */
void rb_run_warn(rb_run *run, const char *what, rb_error *error);
/* Says that a reading was picked which may be wrong. That is one warning for each step and topic,
 * or in a strict run a failure. */
bool rb_run_doubt(rb_run *run, const char *step, const char *topic, const char *message,
                  rb_error *error);
void rb_run_store_warnings(rb_run *run);

#endif
