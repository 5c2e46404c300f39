#include "repository/steps.h"

#include "base/clock.h"

#define HAS_NAME "instance_id = ? AND step = ? AND part = ?"
#define NAME_VALUES(name)                                                                          \
  rb_integer((name)->instance_id), rb_text((name)->step), rb_text((name)->part)
#define SELECT_PLAN                                                                                \
  "SELECT part, part_values, id, visit FROM rebatch_part WHERE instance_id = ? AND step = ? "
#define RECOVER_STEPS                                                                              \
  "UPDATE rebatch_step SET status = 'FAILED', exit_code = 'FAILED', recovered = 1, "               \
  "ended_at = ?, " RB_ERROR_ASSIGNMENTS " WHERE execution_id = ? AND status = 'STARTED'"

bool rb_step_count_starts(rb_db *db, const rb_step_name *name, int64_t *starts, rb_error *error) {
  return rb_query_integer(db, starts, "SELECT count(*) FROM rebatch_step WHERE " HAS_NAME,
                          RB_VALUES(NAME_VALUES(name)), error);
}

bool rb_step_start(rb_db *db, int64_t execution_id, const rb_step_name *name, int64_t *id,
                   rb_error *error) {
  rb_timestamp now = rb_now();
  return rb_query_integer(
      db, id,
      "INSERT INTO rebatch_step (execution_id, instance_id, step, part, status, "
      "started_at) VALUES (?, ?, ?, ?, 'STARTED', ?) RETURNING id",
      RB_VALUES(rb_integer(execution_id), NAME_VALUES(name), rb_text(now.text)), error);
}

bool rb_step_advance(rb_db *db, int64_t id, const rb_counts *counts, double fraction,
                     bool *stopping, rb_error *error) {
  int64_t requests = 0;
  bool ok = rb_query_integer(
      db, &requests,
      "UPDATE rebatch_step SET " RB_COUNT_ASSIGNMENTS ", fraction = ? WHERE id = ? RETURNING "
      "(SELECT count(*) FROM rebatch_execution e WHERE e.id = execution_id "
      "AND e.status = 'STOPPING')",
      RB_VALUES(RB_COUNT_VALUES(counts), fraction < 0 ? rb_null() : rb_float(fraction),
                rb_integer(id)),
      error);
  *stopping = requests > 0;
  return ok;
}

bool rb_step_end(rb_db *db, int64_t id, const rb_outcome *outcome, int64_t rollbacks,
                 rb_error *error) {
  rb_timestamp now = rb_now();
  rb_rows failure = {0};
  bool ok =
      rb_error_to_row(&outcome->error, &failure, error) &&
      rb_db_exec(db,
                 "UPDATE rebatch_step SET status = ?, exit_code = ?, " RB_ERROR_ASSIGNMENTS
                 ", rollbacks = rollbacks + ?, ended_at = ? WHERE id = ? AND status = 'STARTED'",
                 RB_VALUES(rb_text(rb_status_name(outcome->status)),
                           rb_text(rb_outcome_exit_code(outcome)), RB_ERROR_VALUES(failure.cells),
                           rb_integer(rollbacks), rb_text(now.text), rb_integer(id)),
                 error);
  rb_rows_free(&failure);
  return ok;
}

bool rb_step_catch_up(rb_db *db, const rb_step_name *name, const rb_counts *missed,
                      const char *exit_code, rb_error *error) {
  rb_rows last = {0};
  bool ok = rb_db_query(db, &last,
                        "SELECT id, " RB_COUNT_COLUMNS " FROM rebatch_step WHERE " HAS_NAME
                        " ORDER BY id DESC LIMIT 1",
                        RB_VALUES(NAME_VALUES(name)), error);
  if (ok && last.count) {
    rb_counts counts = rb_counts_from(&last.cells[1]);
    rb_counts_add(&counts, missed, 1);
    ok = rb_db_exec(db, "UPDATE rebatch_step SET " RB_COUNT_ASSIGNMENTS " WHERE id = ?",
                    RB_VALUES(RB_COUNT_VALUES(&counts), last.cells[0]), error) &&
         (!exit_code ||
          rb_db_exec(db,
                     "UPDATE rebatch_step SET status = 'COMPLETED', exit_code = ?, error_kind = "
                     "NULL, error_message = NULL, error_traceback = NULL, error_place = NULL "
                     "WHERE id = ?",
                     RB_VALUES(rb_text(exit_code), last.cells[0]), error));
  }
  rb_rows_free(&last);
  return ok;
}

bool rb_steps_recover(rb_db *db, int64_t execution_id, const rb_step_name *name,
                      const rb_error *cause, rb_error *error) {
  rb_timestamp now = rb_now();
  rb_rows failure = {0};
  bool ok = rb_error_to_row(cause, &failure, error);
  if (ok && name) {
    ok = rb_db_exec(db, RECOVER_STEPS " AND " HAS_NAME,
                    RB_VALUES(rb_text(now.text), RB_ERROR_VALUES(failure.cells),
                              rb_integer(execution_id), NAME_VALUES(name)),
                    error);
  } else if (ok) {
    ok = rb_db_exec(
        db, RECOVER_STEPS,
        RB_VALUES(rb_text(now.text), RB_ERROR_VALUES(failure.cells), rb_integer(execution_id)),
        error);
  }
  rb_rows_free(&failure);
  return ok;
}

bool rb_steps_forget(rb_db *db, const rb_step_name *name, rb_error *error) {
#define FORGET                                                                                     \
  "UPDATE rebatch_step SET read_count = 0, written_count = 0, filtered_count = 0, "                \
  "read_skips = 0, process_skips = 0, write_skips = 0, commits = 0 "                               \
  "WHERE id > (SELECT coalesce(max(id), 0) FROM rebatch_step WHERE " HAS_NAME " "                  \
  "AND status = 'COMPLETED') AND instance_id = ? AND step = ?"
  return rb_db_exec(db, *name->part ? FORGET " AND part = ?" : FORGET " AND part >= ?",
                    RB_VALUES(NAME_VALUES(name), NAME_VALUES(name)), error);
}

bool rb_visit_load(rb_db *db, const rb_step_name *name, const char *visit, rb_rows *row,
                   rb_error *error) {
  return rb_db_query(db, row,
                     "SELECT status, route, target FROM rebatch_visit "
                     "WHERE instance_id = ? AND step = ? AND visit = ?",
                     RB_VALUES(rb_integer(name->instance_id), rb_text(name->step), rb_text(visit)),
                     error);
}

bool rb_visit_store(rb_db *db, const rb_step_name *name, const char *visit,
                    const rb_outcome *outcome, const char *route, const char *target,
                    rb_error *error) {
  return rb_db_exec(
      db,
      "INSERT INTO rebatch_visit (instance_id, step, visit, status, exit_code, route, "
      "target) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (instance_id, step, visit) DO "
      "UPDATE SET status = excluded.status, exit_code = excluded.exit_code, "
      "route = excluded.route, target = excluded.target",
      RB_VALUES(rb_integer(name->instance_id), rb_text(name->step), rb_text(visit),
                rb_text(rb_status_name(outcome->status)), rb_text(rb_outcome_exit_code(outcome)),
                rb_text(route), rb_text(target)),
      error);
}

bool rb_visit_targets(rb_db *db, int64_t instance_id, rb_rows *rows, rb_error *error) {
  return rb_db_query(db, rows,
                     "SELECT DISTINCT target FROM rebatch_visit WHERE instance_id = ? "
                     "AND route IN ('step', 'stop') AND target <> ''",
                     RB_VALUES(rb_integer(instance_id)), error);
}

bool rb_plan_load(rb_db *db, const rb_step_name *name, rb_rows *plan, rb_error *error) {
  return rb_db_query(db, plan, SELECT_PLAN "ORDER BY number",
                     RB_VALUES(rb_integer(name->instance_id), rb_text(name->step)), error);
}

bool rb_plan_find(rb_db *db, const rb_step_name *name, int64_t position, rb_rows *row,
                  rb_error *error) {
  return rb_db_query(db, row,
                     name->part ? SELECT_PLAN "AND part = ?" : SELECT_PLAN "AND number = ?",
                     RB_VALUES(rb_integer(name->instance_id), rb_text(name->step),
                               name->part ? rb_text(name->part) : rb_integer(position)),
                     error);
}

bool rb_plan_store(rb_db *db, const rb_step_name *name, const char *visit, const rb_rows *plan,
                   rb_error *error) {
  bool ok = rb_db_exec(db, "DELETE FROM rebatch_part WHERE instance_id = ? AND step = ?",
                       RB_VALUES(rb_integer(name->instance_id), rb_text(name->step)), error);
  for (size_t index = 0; ok && index < plan->count; index++) {
    const rb_value *part = rb_rows_at(plan, index);
    ok =
        rb_db_exec(db,
                   "INSERT INTO rebatch_part (instance_id, step, number, part, part_values, visit) "
                   "VALUES (?, ?, ?, ?, ?, ?)",
                   RB_VALUES(rb_integer(name->instance_id), rb_text(name->step),
                             rb_integer((int64_t)index + 1), part[RB_PART_NAME],
                             part[RB_PART_VALUES], rb_text(visit)),
                   error);
  }
  return ok;
}

bool rb_plan_predecessor(rb_db *db, const rb_step_name *name, const char *instance_key,
                         const char *visit, int64_t execution_id, rb_rows *row, rb_error *error) {
  return rb_db_query(
      db, row,
      "SELECT p.part, p.id, (SELECT s.status FROM rebatch_step s "
      "WHERE s.instance_id = p.instance_id AND s.step = p.step AND s.part = p.part "
      "AND s.execution_id + 0 = ? ORDER BY s.id DESC LIMIT 1) "
      "FROM rebatch_part p WHERE p.instance_id = ? AND p.step = ? AND p.number = "
      "(SELECT number - 1 FROM rebatch_part WHERE " HAS_NAME ") AND NOT EXISTS "
      "(SELECT 1 FROM rebatch_checkpoint c WHERE c.instance_key = ? AND c.step = p.step "
      "AND c.part = p.part AND c.completed = 1 AND c.visit = ?)",
      RB_VALUES(rb_integer(execution_id), rb_integer(name->instance_id), rb_text(name->step),
                NAME_VALUES(name), rb_text(instance_key), rb_text(visit)),
      error);
}

bool rb_plan_report(rb_db *db, const rb_step_name *name, const char *instance_key,
                    int64_t manager_id, rb_rows *report, rb_error *error) {
  return rb_db_query(
      db, report,
      "SELECT CASE WHEN c.completed = 1 THEN c.visit END, c.read_count, s.status, "
      "s.fraction, " RB_ERROR_COLUMNS " FROM rebatch_part p "
      "LEFT JOIN rebatch_checkpoint c ON c.instance_key = ? AND c.step = p.step "
      "AND c.part = p.part "
      "LEFT JOIN rebatch_step s ON s.id = (SELECT max(t.id) FROM rebatch_step t WHERE "
      "t.instance_id = p.instance_id AND t.step = p.step AND t.part = p.part AND t.id > ?) "
      "WHERE p.instance_id = ? AND p.step = ? ORDER BY p.number",
      RB_VALUES(rb_text(instance_key), rb_integer(manager_id), rb_integer(name->instance_id),
                rb_text(name->step)),
      error);
}
