#include "repository/nested.h"

#define IS_UNFINISHED "i.status NOT IN ('COMPLETED', 'ABANDONED')"

bool rb_nested_link(rb_db *db, int64_t execution_id, const char *place, int64_t parent_step_id,
                    rb_error *error) {
  return rb_db_exec(db,
                    "INSERT INTO rebatch_nested (execution_id, instance_id, place, "
                    "parent_instance_id, parent_execution_id, parent_step_id) SELECT e.id, "
                    "e.instance_id, ?, s.instance_id, s.execution_id, s.id FROM "
                    "rebatch_execution e, rebatch_step s WHERE e.id = ? AND s.id = ?",
                    RB_VALUES(rb_text(place), rb_integer(execution_id), rb_integer(parent_step_id)),
                    error);
}

/* An operator may act on a repository of format 1, which has nested nothing. */
static bool query(rb_db *db, rb_rows *rows, const char *sql, int64_t id, rb_error *error) {
  bool has_table = false;
  return rb_is_prepared(db, &has_table, error) &&
         (!has_table || rb_db_query(db, rows, sql, RB_VALUES(rb_integer(id)), error));
}

bool rb_nested_unfinished(rb_db *db, int64_t instance_id, rb_rows *rows, rb_error *error) {
  return query(db, rows,
               "SELECT max(n.execution_id) FROM rebatch_nested n JOIN rebatch_instance i "
               "ON i.id = n.instance_id WHERE n.parent_instance_id = ? AND " IS_UNFINISHED
               " GROUP BY n.instance_id ORDER BY n.instance_id",
               instance_id, error);
}

bool rb_nested_unfinished_parent(rb_db *db, int64_t execution_id, int64_t *parent_id,
                                 rb_error *error) {
  rb_rows rows = {0};
  bool ok = query(db, &rows,
                  "SELECT n.parent_execution_id FROM rebatch_nested n JOIN rebatch_instance i "
                  "ON i.id = n.parent_instance_id WHERE n.execution_id = ? AND " IS_UNFINISHED,
                  execution_id, error);
  *parent_id = ok && rows.count ? rows.cells->integer : 0;
  rb_rows_free(&rows);
  return ok;
}
