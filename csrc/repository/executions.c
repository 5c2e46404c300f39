#include "repository/executions.h"

#include "base/clock.h"
#include "base/machine.h"
#include "repository/nested.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define LAST_EXECUTION "(SELECT max(e.id) FROM rebatch_execution e WHERE e.instance_id = i.id)"
#define SELECT_INSTANCE                                                                            \
  "SELECT id, number, status, " LAST_EXECUTION ", instance_key, version FROM rebatch_instance i "
#define IS_RUNNING "status IN ('STARTED', 'STOPPING')"

static bool load_instance(rb_db *db, rb_instance *instance, const char *sql,
                          const rb_value *arguments, size_t count, rb_error *error) {
  rb_rows rows = {0};
  rb_instance_free(instance);
  bool ok = rb_db_query(db, &rows, sql, arguments, count, error);
  if (ok && rows.count) {
    const rb_value *row = rows.cells;
    instance->id = row[0].integer;
    instance->number = row[1].integer;
    instance->status = rb_status_named(rb_cell_text(&row[2]));
    instance->last_execution_id = rb_cell_integer(&row[3]);
    rb_buffer_set(&instance->key, rb_cell_text(&row[4]));
    rb_buffer_set(&instance->version, rb_cell_text(&row[5]));
    ok = rb_check_buffer(&instance->key, error) && rb_check_buffer(&instance->version, error);
  }
  rb_rows_free(&rows);
  return ok;
}

bool rb_instance_load(rb_db *db, int64_t id, rb_instance *instance, rb_error *error) {
  return load_instance(db, instance, SELECT_INSTANCE "WHERE id = ?", RB_VALUES(rb_integer(id)),
                       error);
}

bool rb_instance_load_newest(rb_db *db, const rb_job_record *record, rb_instance *instance,
                             rb_error *error) {
  return load_instance(db, instance,
                       SELECT_INSTANCE "WHERE job = ? AND params = ? ORDER BY number DESC LIMIT 1",
                       RB_VALUES(rb_text(record->job), rb_text(record->identifying_params)), error);
}

bool rb_instance_create(const rb_repository *repository, const rb_job_record *record,
                        rb_instance *instance, rb_error *error) {
  int64_t number = instance->number + 1;
  /* No row id is part of the key: a repository restored from a backup gives those out again. */
  rb_buffer key = {0};
  rb_buffer_format(&key, "%s %" PRId64 " %s %s", repository->id, number, record->identifying_params,
                   record->job);
  bool ok = rb_check_buffer(&key, error) &&
            rb_db_exec(repository->db,
                       "INSERT INTO rebatch_instance (job, params, number, instance_key, version, "
                       "status, last_completed_id) VALUES (?, ?, ?, ?, ?, 'STARTED', (SELECT "
                       "max(id) FROM rebatch_execution WHERE job = ? AND status = 'COMPLETED'))",
                       RB_VALUES(rb_text(record->job), rb_text(record->identifying_params),
                                 rb_integer(number), rb_text_of(&key), rb_text(record->version),
                                 rb_text(record->job)),
                       error) &&
            rb_instance_load_newest(repository->db, record, instance, error);
  rb_buffer_free(&key);
  return ok;
}

void rb_instance_free(rb_instance *instance) {
  rb_buffer_free(&instance->key);
  rb_buffer_free(&instance->version);
  *instance = (rb_instance){0};
}

bool rb_instances_with_status(rb_db *db, const char *job, rb_status status, int64_t limit,
                              rb_rows *rows, rb_error *error) {
  return rb_db_query(
      db, rows,
      "SELECT " LAST_EXECUTION ", params FROM rebatch_instance i "
      "WHERE job = ? AND status = ? AND NOT " RB_IS_NESTED " ORDER BY id DESC LIMIT ?",
      RB_VALUES(rb_text(job), rb_text(rb_status_name(status)), rb_integer(limit)), error);
}

bool rb_execution_load(rb_db *db, int64_t id, rb_execution *execution, rb_error *error) {
  rb_rows rows = {0};
  bool ok = rb_db_query(db, &rows,
                        "SELECT instance_id, status, pid, host FROM rebatch_execution WHERE id = ?",
                        RB_VALUES(rb_integer(id)), error);
  *execution = (rb_execution){0};
  if (ok && rows.count) {
    const rb_value *row = rows.cells;
    execution->id = id;
    execution->instance_id = row[0].integer;
    execution->status = rb_status_named(rb_cell_text(&row[1]));
    snprintf(execution->worker, sizeof execution->worker, "process %" PRId64 " on %s",
             row[2].integer, rb_cell_text(&row[3]));
  }
  rb_rows_free(&rows);
  return ok;
}

static bool set_instance_status(rb_db *db, const rb_instance *instance, rb_status status,
                                rb_error *error) {
  return rb_db_exec(db, "UPDATE rebatch_instance SET status = ? WHERE id = ?",
                    RB_VALUES(rb_text(rb_status_name(status)), rb_integer(instance->id)), error);
}

bool rb_execution_create(rb_db *db, const rb_instance *instance, const rb_job_record *record,
                         const char *warnings, int64_t *id, rb_error *error) {
  rb_timestamp now = rb_now();
  rb_buffer host = {0};
  rb_append_host_name(&host);
  bool ok =
      rb_query_integer(
          db, id,
          "INSERT INTO rebatch_execution (instance_id, job, params, job_file, host, pid, "
          "status, started_at, warnings) VALUES (?, ?, ?, ?, ?, ?, 'STARTED', ?, ?) "
          "RETURNING id",
          RB_VALUES(rb_integer(instance->id), rb_text(record->job), rb_text(record->params),
                    rb_text(record->file), rb_text_of(&host), rb_integer(getpid()),
                    rb_text(now.text), rb_text(warnings)),
          error) &&
      rb_db_exec(db, "UPDATE rebatch_instance SET status = 'STARTED', outline = ? WHERE id = ?",
                 RB_VALUES(rb_text(record->outline), rb_integer(instance->id)), error);
  rb_buffer_free(&host);
  return ok;
}

bool rb_execution_hold(rb_db *db, int64_t id, rb_error *error) {
  return rb_update_fenced(db, "UPDATE rebatch_execution SET pid = pid WHERE id = ? AND " IS_RUNNING,
                          RB_VALUES(rb_integer(id)), error);
}

bool rb_execution_end(rb_db *db, int64_t id, const rb_instance *instance, const rb_outcome *outcome,
                      bool recovered, rb_error *error) {
  rb_timestamp now = rb_now();
  rb_rows failure = {0};
  bool ok = rb_error_to_row(&outcome->error, &failure, error) &&
            rb_update_fenced(
                db,
                "UPDATE rebatch_execution SET status = ?, exit_code = ?, " RB_ERROR_ASSIGNMENTS
                ", recovered = ?, ended_at = ?, job_state = (SELECT job_state FROM "
                "rebatch_checkpoint WHERE instance_key = ? ORDER BY job_state_version DESC "
                "LIMIT 1) WHERE id = ? AND " IS_RUNNING,
                RB_VALUES(rb_text(rb_status_name(outcome->status)),
                          rb_text(rb_outcome_exit_code(outcome)), RB_ERROR_VALUES(failure.cells),
                          rb_integer(recovered), rb_text(now.text), rb_text_of(&instance->key),
                          rb_integer(id)),
                error) &&
            set_instance_status(db, instance, outcome->status, error);
  rb_rows_free(&failure);
  return ok;
}

bool rb_execution_mark_stopping(rb_db *db, int64_t id, rb_error *error) {
  return rb_db_exec(db,
                    "UPDATE rebatch_execution SET status = 'STOPPING' WHERE id = ? AND " IS_RUNNING,
                    RB_VALUES(rb_integer(id)), error);
}

bool rb_execution_abandon(rb_db *db, const rb_instance *instance, rb_error *error) {
  return rb_db_exec(db,
                    "UPDATE rebatch_execution SET status = 'ABANDONED', exit_code = 'ABANDONED' "
                    "WHERE id = ?",
                    RB_VALUES(rb_integer(instance->last_execution_id)), error) &&
         set_instance_status(db, instance, RB_ABANDONED, error);
}

bool rb_execution_add_warnings(rb_db *db, int64_t id, const char *lines, rb_error *error) {
  /* Every part of a step tends to have the same to say. */
  return rb_db_exec(db,
                    "UPDATE rebatch_execution SET warnings = warnings || ? "
                    "WHERE id = ? AND replace(warnings, ?, '') = warnings",
                    RB_VALUES(rb_text(lines), rb_integer(id), rb_text(lines)), error);
}

bool rb_audit_add(rb_db *db, int64_t execution_id, const rb_audit *audit, rb_error *error) {
  rb_timestamp now = rb_now();
  rb_buffer who = {0};
  rb_append_operator(&who);
  rb_rows texts = {0};
  rb_value reason = rb_text(audit->reason);
  bool ok =
      (!audit->reason || rb_storable_text(&texts, reason.bytes, reason.length, &reason, error)) &&
      rb_db_exec(db,
                 "INSERT INTO rebatch_audit (instance_id, execution_id, action, who, done_at, "
                 "reason, proof) VALUES ((SELECT instance_id FROM rebatch_execution WHERE "
                 "id = ?), ?, ?, ?, ?, ?, ?)",
                 RB_VALUES(rb_integer(execution_id), rb_integer(execution_id),
                           rb_text(audit->action),
                           audit->who ? rb_text(audit->who) : rb_text_of(&who), rb_text(now.text),
                           reason, rb_text(audit->proof)),
                 error);
  rb_rows_free(&texts);
  rb_buffer_free(&who);
  return ok;
}
