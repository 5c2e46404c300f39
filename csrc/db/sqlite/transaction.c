/* Transactions. Each runs inside the gate, and takes SQLite's write lock at once. */
#include "db/sqlite/connection.h"

#include "base/clock.h"

static bool command(rb_sqlite *sqlite, const char *sql, rb_rows *result, rb_error *error) {
  rb_statement statement = {.author = RB_BY_ENGINE, .sql = sql, .result = result};
  return rb_sqlite_run(&sqlite->base, &statement, error);
}

/* The switch does not wait for readers, whatever the busy timeout. */
static bool switch_to_wal(rb_sqlite *sqlite, rb_error *error) {
  double deadline = rb_monotonic_seconds() + sqlite->base.busy_seconds;
  sqlite->committing = true;
  bool ok = command(sqlite, "PRAGMA journal_mode = WAL", NULL, error);
  while (!ok && rb_error_is(error, "busy") && rb_monotonic_seconds() < deadline) {
    rb_error_free(error);
    rb_sleep(0.002);
    ok = command(sqlite, "PRAGMA journal_mode = WAL", NULL, error);
  }
  sqlite->committing = false;
  return ok;
}

/* A new database gets a write-ahead log. One that has a rollback journal keeps it; there a commit
 * is the journal's removal, which only EXTRA makes durable. */
static bool choose_journal(rb_sqlite *sqlite, rb_error *error) {
  rb_rows rows = {0};
  bool ok = command(sqlite, "PRAGMA page_count", &rows, error) &&
            (rb_cell_integer(rows.cells) > 0 || switch_to_wal(sqlite, error)) &&
            command(sqlite, "PRAGMA journal_mode", &rows, error) &&
            (strcmp(rb_cell_text(rows.cells), "delete") != 0 ||
             command(sqlite, "PRAGMA synchronous = EXTRA", NULL, error));
  rb_rows_free(&rows);
  return ok;
}

bool rb_sqlite_begin(rb_db *db, bool alone, rb_error *error) {
  (void)alone; /* every SQLite writer is */
  rb_sqlite *sqlite = (rb_sqlite *)db;
  if (sqlite3_db_readonly(sqlite->handle, "main") == 1) {
    return rb_fail_fatal(
        error, "db", "%s is read-only; you need permission to write both the file and its folder",
        rb_buffer_text(&db->location));
  }
  if (!rb_sqlite_enter_gate(sqlite, db->busy_seconds, error)) return false;
  if ((sqlite->has_written || choose_journal(sqlite, error)) &&
      command(sqlite, "BEGIN IMMEDIATE", NULL, error)) {
    sqlite->has_written = true;
    return true;
  }
  rb_sqlite_leave_gate(sqlite);
  return false;
}

bool rb_sqlite_check(rb_db *db, rb_error *error) {
  rb_sqlite *sqlite = (rb_sqlite *)db;
  if (!rb_sqlite_transaction_stands(sqlite, error)) return false;
  if (!rb_sqlite_end_rebuild(sqlite, error)) return false;
  int broken = 0;
  int highest = 0;
  sqlite3_db_status(sqlite->handle, SQLITE_DBSTATUS_DEFERRED_FKS, &broken, &highest, 0);
  return !broken || rb_fail(error, "constraint", "FOREIGN KEY constraint failed (a deferred one)");
}

bool rb_sqlite_commit(rb_db *db, rb_error *error) {
  rb_sqlite *sqlite = (rb_sqlite *)db;
  if (!rb_sqlite_end_rebuild(sqlite, error)) return false;
  sqlite->committing = true;
  bool ok = command(sqlite, "COMMIT", NULL, error);
  sqlite->committing = false;
  if (ok) rb_sqlite_leave_gate(sqlite);
  return ok;
}

void rb_sqlite_rollback(rb_db *db) {
  rb_sqlite *sqlite = (rb_sqlite *)db;
  if (!sqlite3_get_autocommit(sqlite->handle)) {
    sqlite3_exec(sqlite->handle, "ROLLBACK", NULL, NULL, NULL);
  }
  rb_sqlite_enforce_keys(sqlite, true);
  rb_sqlite_leave_gate(sqlite);
}

bool rb_sqlite_mark(rb_db *db, rb_error *error) {
  return command((rb_sqlite *)db, "SAVEPOINT rebatch", NULL, error);
}

bool rb_sqlite_keep(rb_db *db, rb_error *error) {
  return command((rb_sqlite *)db, "RELEASE rebatch", NULL, error);
}

bool rb_sqlite_undo(rb_db *db) {
  rb_error lost = {0};
  bool undone =
      command((rb_sqlite *)db, "ROLLBACK TO rebatch", NULL, &lost) && rb_sqlite_keep(db, &lost);
  rb_error_free(&lost);
  return undone;
}
