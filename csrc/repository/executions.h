/* Instances, their executions and the audit trail. What writes needs the caller's transaction. */
#ifndef REBATCH_REPOSITORY_EXECUTIONS_H
#define REBATCH_REPOSITORY_EXECUTIONS_H

#include "repository/schema.h"

typedef struct rb_instance {
  int64_t id; /* 0 if there is none */
  int64_t number;
  rb_status status;          /* that of its last execution, which `purge` may have dropped */
  int64_t last_execution_id; /* 0 after that */
  rb_buffer key;             /* names its checkpoints in any database */
  rb_buffer version;
} rb_instance;

typedef struct rb_execution {
  int64_t id; /* 0 if there is none */
  int64_t instance_id;
  rb_status status;
  char worker[320]; /* "process P on HOST" */
} rb_execution;

/* All but `job` and `version` are in the encoding of state. */
typedef struct rb_job_record {
  const char *job;
  const char *version;
  const char *identifying_params;
  const char *params;
  const char *outline; /* the steps and their restart rules, for `rebatch show` */
  const char *file;    /* may be NULL */
} rb_job_record;

typedef struct rb_audit {
  const char *action;
  const char *who;    /* NULL for this process's user */
  const char *reason; /* may be NULL */
  const char *proof;  /* may be NULL */
} rb_audit;

bool rb_instance_load(rb_db *db, int64_t id, rb_instance *instance, rb_error *error);
bool rb_instance_load_newest(rb_db *db, const rb_job_record *record, rb_instance *instance,
                             rb_error *error);
/* Creates the instance that follows `instance`, or the first, and loads it in its place. */
bool rb_instance_create(const rb_repository *repository, const rb_job_record *record,
                        rb_instance *instance, rb_error *error);
void rb_instance_free(rb_instance *instance);
/* The job's newest instances of one status that are not nested, as (last execution's id, params).
 */
bool rb_instances_with_status(rb_db *db, const char *job, rb_status status, int64_t limit,
                              rb_rows *rows, rb_error *error);

bool rb_execution_load(rb_db *db, int64_t id, rb_execution *execution, rb_error *error);
/* `warnings` has one to a line. */
bool rb_execution_create(rb_db *db, const rb_instance *instance, const rb_job_record *record,
                         const char *warnings, int64_t *id, rb_error *error);
/* The fence for what belongs to no step: fails unless the execution is still running. */
bool rb_execution_hold(rb_db *db, int64_t id, rb_error *error);
/* Records the end of a running execution, with the instance's job state. Fenced. */
bool rb_execution_end(rb_db *db, int64_t id, const rb_instance *instance, const rb_outcome *outcome,
                      bool recovered, rb_error *error);
bool rb_execution_mark_stopping(rb_db *db, int64_t id, rb_error *error);
bool rb_execution_abandon(rb_db *db, const rb_instance *instance, rb_error *error);
bool rb_execution_add_warnings(rb_db *db, int64_t id, const char *lines, rb_error *error);
bool rb_audit_add(rb_db *db, int64_t execution_id, const rb_audit *audit, rb_error *error);

#endif
