/* What an operator can do to an execution. A refusal has the API's error code as its kind. */
#ifndef REBATCH_ENGINE_OPERATOR_H
#define REBATCH_ENGINE_OPERATOR_H

#include "repository/executions.h"

typedef struct rb_worker {
  rb_execution execution;
  bool alive;
} rb_worker;

/* Only the execution's lock can say that it is alive or dead: no pid, and no timeout. Fails with
 * "not_found" for an unknown id. */
bool rb_probe_worker(rb_db *db, int64_t execution_id, rb_worker *worker, rb_error *error);
/* Fails with "already_running" or "orphaned". */
bool rb_refuse_running(const rb_worker *worker, rb_error *error);
/* In the caller's transaction: ends a dead worker's execution, and fences the worker out. */
bool rb_mark_recovered(rb_db *db, const rb_worker *worker, const char *reason, bool forced,
                       rb_error *error);

/* `reason` may be NULL. */
bool rb_recover(rb_db *db, int64_t execution_id, const char *reason, bool force, rb_error *error);
bool rb_abandon(rb_db *db, int64_t execution_id, const char *reason, rb_error *error);
bool rb_request_stop(rb_db *db, int64_t execution_id, const char *reason, rb_error *error);

#endif
