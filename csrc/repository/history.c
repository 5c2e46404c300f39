#include "repository/history.h"

#include "base/clock.h"
#include "repository/nested.h"

#define EXECUTIONS                                                                                 \
  "SELECT e.*, i.number AS instance_number, i.last_completed_id, i.outline, i.params AS place, "   \
  "CASE WHEN e.ended_at IS NULL THEN (SELECT c.job_state FROM rebatch_checkpoint c WHERE "         \
  "c.instance_key = i.instance_key ORDER BY c.job_state_version DESC LIMIT 1) END "                \
  "AS running_job_state "                                                                          \
  "FROM rebatch_execution e JOIN rebatch_instance i ON i.id = e.instance_id "
#define NEWEST_FIRST " ORDER BY e.id DESC LIMIT ?"
#define LAST_ATTEMPT "(SELECT max(l.id) FROM rebatch_execution l WHERE l.instance_id = i.id)"
#define INSTANCES                                                                                  \
  "SELECT i.id, i.params, i.status, i.outline, e.id AS execution_id, e.params AS last_params "     \
  "FROM rebatch_instance i LEFT JOIN rebatch_execution e ON e.id = " LAST_ATTEMPT " "
#define SUMS                                                                                       \
  "sum(read_count) AS read_count, sum(written_count) AS written_count, "                           \
  "sum(filtered_count) AS filtered_count, sum(read_skips) AS read_skips, "                         \
  "sum(process_skips) AS process_skips, sum(write_skips) AS write_skips, "                         \
  "sum(commits) AS commits, sum(rollbacks) AS rollbacks"
#define STEP_OF_INSTANCE " FROM rebatch_step WHERE instance_id = ? AND step = ?"
#define OF_INSTANCE "instance_key = (SELECT instance_key FROM rebatch_instance WHERE id = ?)"

static const struct {
  const char *name;
  const char *sql;
} views[] = {
    {"execution", EXECUTIONS "WHERE e.id = ?"},
    {"worker's execution", "SELECT job, params FROM rebatch_execution WHERE id = ?"},
    {"executions", EXECUTIONS NEWEST_FIRST},
    {"executions by job", EXECUTIONS "WHERE e.job = ?" NEWEST_FIRST},
    {"executions by status", EXECUTIONS "WHERE e.status = ?" NEWEST_FIRST},
    {"executions by job by status", EXECUTIONS "WHERE e.job = ? AND e.status = ?" NEWEST_FIRST},
    {"attempts", EXECUTIONS "WHERE e.instance_id = ? ORDER BY e.id"},
    {"earlier warnings", "SELECT id, warnings FROM rebatch_execution WHERE instance_id = ? AND "
                         "id < ? AND warnings <> '' ORDER BY id"},
    {"last", EXECUTIONS "WHERE e.instance_id = (SELECT id FROM rebatch_instance WHERE job = ? AND "
                        "params = ? ORDER BY number DESC LIMIT 1) ORDER BY e.id DESC LIMIT 1"},
    {"unfinished", EXECUTIONS "WHERE i.job = ? AND i.status IN ('STARTED', 'STOPPING', 'FAILED', "
                              "'STOPPED') AND (e.ended_at IS NULL OR NOT " RB_IS_NESTED
                              ") AND e.id = " LAST_ATTEMPT " ORDER BY i.id"},
    {"newest completed", "SELECT max(i.id) AS id FROM rebatch_instance i WHERE i.job = ? AND "
                         "i.status = 'COMPLETED' AND NOT " RB_IS_NESTED},
    {"instance", INSTANCES "WHERE i.id = ?"},
    {"instance by params",
     INSTANCES "WHERE i.job = ? AND i.params = ? ORDER BY i.number DESC LIMIT 1"},
    {"instances up to",
     INSTANCES "WHERE i.job = ? AND i.id <= ? AND NOT " RB_IS_NESTED " ORDER BY i.id DESC"},
    {"nested at", EXECUTIONS "WHERE e.id = (SELECT max(execution_id) FROM rebatch_nested WHERE "
                             "parent_instance_id = ? AND place = ?)"},
    {"nested", "SELECT * FROM rebatch_nested WHERE parent_instance_id = ? ORDER BY execution_id"},
    {"parent", "SELECT n.parent_execution_id, i.job, s.step, s.part FROM rebatch_nested n JOIN "
               "rebatch_instance i ON i.id = n.parent_instance_id LEFT JOIN rebatch_step s ON s.id "
               "= n.parent_step_id WHERE n.execution_id = ?"},
    {"newest outline", "SELECT i.outline FROM rebatch_execution e JOIN rebatch_instance i ON i.id "
                       "= e.instance_id WHERE e.job = ? ORDER BY e.id DESC LIMIT 1"},
    {"step", "SELECT * FROM rebatch_step WHERE id = ?"},
    {"last ended step",
     "SELECT *" STEP_OF_INSTANCE " AND part = ? AND ended_at IS NOT NULL ORDER BY id DESC LIMIT 1"},
    {"attempts at step", "SELECT *" STEP_OF_INSTANCE " AND id >= ? ORDER BY id"},
    {"starts", "SELECT count(*) AS starts" STEP_OF_INSTANCE " AND part = ''"},
    {"step totals", "SELECT " SUMS STEP_OF_INSTANCE},
    {"part totals", "SELECT " SUMS STEP_OF_INSTANCE " AND part = ?"},
    {"step state",
     "SELECT step_state FROM rebatch_checkpoint WHERE " OF_INSTANCE " AND step = ? AND part = ?"},
    {"flow checkpoints",
     "SELECT step, part, visit, exhausted, completed FROM rebatch_checkpoint WHERE " OF_INSTANCE
     " AND (part = '' OR kind = 'split')"},
    {"steps", "SELECT * FROM rebatch_step WHERE execution_id = ? ORDER BY id"},
    {"instance steps", "SELECT * FROM rebatch_step WHERE instance_id = ? ORDER BY id"},
    {"totals",
     "SELECT step, part, " SUMS " FROM rebatch_step WHERE instance_id = ? GROUP BY step, part"},
    {"checkpoints", "SELECT * FROM rebatch_checkpoint WHERE " OF_INSTANCE " ORDER BY token"},
    {"visits", "SELECT * FROM rebatch_visit WHERE instance_id = ?"},
    {"parts", "SELECT * FROM rebatch_part WHERE instance_id = ? ORDER BY step, number"},
    {"rejects",
     "SELECT r.* FROM rebatch_reject r JOIN (SELECT step, part, min(id) AS first_id FROM "
     "rebatch_step WHERE instance_id = ? GROUP BY step, part) s USING (step, part) "
     "WHERE " OF_INSTANCE " ORDER BY s.first_id, sequence, number"},
    {"audit", "SELECT * FROM rebatch_audit WHERE instance_id = ? ORDER BY id"},
    {"jobs", "SELECT job, status, count(*) AS instances FROM rebatch_instance "
             "GROUP BY job, status ORDER BY job"},
};

bool rb_history_read(rb_repository *repository, const char *view, const rb_value *arguments,
                     size_t count, rb_rows *rows, rb_error *error) {
  if (!repository->id[0] && !rb_repository_load(repository, false, error)) return false;
  for (size_t index = 0; index < RB_COUNT(views); index++) {
    if (strcmp(views[index].name, view) != 0) continue;
    return !repository->id[0] ||
           rb_db_query(repository->db, rows, views[index].sql, arguments, count, error);
  }
  return rb_fail(error, "db", "the history has no view \"%s\"", view);
}

/* The job's newest completion is what the next instance will take as `last_completed`. */
#define IS_NOT_NEEDED                                                                              \
  "e.id NOT IN (SELECT max(id) FROM rebatch_execution WHERE status = 'COMPLETED' GROUP BY job) "   \
  "AND e.id NOT IN (SELECT last_completed_id FROM rebatch_instance "                               \
  "WHERE status NOT IN ('COMPLETED', 'ABANDONED') AND last_completed_id IS NOT NULL)"
#define IS_OLD "e.status IN ('COMPLETED', 'ABANDONED') AND e.ended_at <= ? AND " IS_NOT_NEEDED
#define PURGEABLE                                                                                  \
  "SELECT i.id, i.instance_key, (SELECT count(*) FROM rebatch_execution a WHERE a.instance_id = "  \
  "i.id) FROM rebatch_instance i JOIN rebatch_execution e ON e.id = " LAST_ATTEMPT " WHERE "

static const char purgeable_in_format_1[] = PURGEABLE IS_OLD;

/* A nested instance goes with its parent, however it ended, or later if it is still needed then. */
static const char purgeable[] =
    "WITH RECURSIVE gone (id) AS (SELECT i.id FROM rebatch_instance i "
    "LEFT JOIN rebatch_execution e ON e.id = " LAST_ATTEMPT " "
    "WHERE e.id IS NULL OR NOT " RB_IS_NESTED " AND " IS_OLD " "
    "UNION SELECT n.instance_id FROM rebatch_nested n JOIN gone ON n.parent_instance_id = gone.id"
    ") " PURGEABLE "i.id IN (SELECT id FROM gone) AND e.ended_at IS NOT NULL AND " IS_NOT_NEEDED;

static bool purge_instance(rb_db *db, const rb_value *id_and_key, int64_t *dropped,
                           rb_error *error) {
  static const char *const by_id[] = {
      "DELETE FROM rebatch_step WHERE instance_id = ?",
      "DELETE FROM rebatch_visit WHERE instance_id = ?",
      "DELETE FROM rebatch_part WHERE instance_id = ?",
      "DELETE FROM rebatch_audit WHERE instance_id = ?",
      "UPDATE rebatch_instance SET outline = NULL WHERE id = ?",
      "UPDATE rebatch_instance SET status = 'ABANDONED' WHERE id = ? AND status <> 'COMPLETED'",
  };
  static const char *const by_key[] = {
      "DELETE FROM rebatch_checkpoint WHERE instance_key = ?",
      "DELETE FROM rebatch_reject WHERE instance_key = ?",
  };
  rb_statement executions = {.sql = "DELETE FROM rebatch_execution WHERE instance_id = ?",
                             .arguments = id_and_key,
                             .argument_count = 1};
  bool ok = db->driver->run(db, &executions, error);
  *dropped += executions.changes;
  for (size_t index = 0; ok && index < RB_COUNT(by_id); index++) {
    ok = rb_db_exec(db, by_id[index], &id_and_key[0], 1, error);
  }
  for (size_t index = 0; ok && index < RB_COUNT(by_key); index++) {
    ok = rb_db_exec(db, by_key[index], &id_and_key[1], 1, error);
  }
  return ok;
}

/* What is purgeable stays so. It can therefore be listed first, and dropped in short transactions
 * that keep no running job waiting. */
bool rb_history_purge(rb_repository *repository, double older_than_seconds, bool dry_run,
                      int64_t *dropped, rb_error *error) {
  enum { INSTANCES_PER_TRANSACTION = 500 };
  rb_db *db = repository->db;
  rb_timestamp cutoff = rb_timestamp_ago(older_than_seconds);
  rb_rows found = {0};
  bool has_nested = false;
  bool ok =
      rb_repository_load(repository, false, error) && rb_is_prepared(db, &has_nested, error) &&
      (!repository->id[0] || rb_db_query(db, &found, has_nested ? purgeable : purgeable_in_format_1,
                                         RB_VALUES(rb_text(cutoff.text)), error));
  for (size_t index = 0; ok && index < found.count; index++) {
    if (dry_run) {
      *dropped += rb_rows_at(&found, index)[2].integer;
      continue;
    }
    ok = rb_db_begin(db, true, error) &&
         (!has_nested || rb_db_exec(db,
                                    "DELETE FROM rebatch_nested WHERE execution_id IN (SELECT id "
                                    "FROM rebatch_execution WHERE instance_id = ?)",
                                    rb_rows_at(&found, index), 1, error)) &&
         purge_instance(db, rb_rows_at(&found, index), dropped, error);
    bool last = index + 1 == found.count || (index + 1) % INSTANCES_PER_TRANSACTION == 0;
    if (!ok || last) ok = rb_db_end(db, ok, error);
  }
  rb_rows_free(&found);
  return ok;
}
