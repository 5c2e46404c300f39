#include "db/db.h"

#include "base/helper.h"
#include "db/sqlite/sqlite.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static _Thread_local rb_db *open_connections;
static _Atomic int64_t commit_points;
static _Atomic int64_t fatal_commit_point;

static rb_db *find_open(const rb_buffer *identity) {
  for (rb_db *db = open_connections; db && identity->length; db = db->next_open) {
    bool same = strcmp(rb_buffer_text(&db->identity), identity->data) == 0;
    if (same && db->process == getpid()) return db;
  }
  return NULL;
}

static rb_db *find_open_file(const char *path) {
  rb_buffer identity = {0};
  rb_sqlite_identify(path, &identity);
  rb_db *db = find_open(&identity);
  rb_buffer_free(&identity);
  return db;
}

bool rb_db_is_open_file(const char *path) {
  return find_open_file(path) != NULL;
}

rb_db *rb_db_open(const char *location, rb_connect connect, const rb_db_options *options,
                  rb_error *error) {
  rb_db *db = connect ? NULL : find_open_file(location);
  if (!db) {
    rb_db *fresh = (connect ? connect : rb_sqlite_connect)(location, options, error);
    if (!fresh) return NULL;
    db = find_open(&fresh->identity);
    if (db) {
      fresh->driver->close(fresh);
    } else {
      db = fresh;
      db->process = getpid();
      db->next_open = open_connections;
      open_connections = db;
    }
  }
  db->references++;
  return db;
}

void rb_db_release(rb_db *db) {
  if (!db || db->process != getpid() || --db->references > 0) return;
  rb_db **link = &open_connections;
  while (*link && *link != db) link = &(*link)->next_open;
  if (*link) *link = db->next_open;
  db->driver->close(db);
}

bool rb_db_settle(rb_db *db, rb_error *error) {
  if (db->process != getpid()) {
    return rb_fail_fatal(error, "db", "a forked process cannot use its parent's connection to %s",
                         rb_buffer_text(&db->location));
  }
  if (db->borrower) rb_helper_wait(db->borrower);
  return true;
}

bool rb_db_query(rb_db *db, rb_rows *result, const char *sql, const rb_value *arguments,
                 size_t count, rb_error *error) {
  if (result) rb_rows_clear(result);
  rb_statement statement = {RB_BY_ENGINE, sql, arguments, count, result, 0};
  return db->driver->run(db, &statement, error);
}

bool rb_db_exec(rb_db *db, const char *sql, const rb_value *arguments, size_t count,
                rb_error *error) {
  return rb_db_query(db, NULL, sql, arguments, count, error);
}

bool rb_db_begin(rb_db *db, bool alone, rb_error *error) {
  if (!db->in_transaction) db->in_transaction = db->driver->begin(db, alone, error);
  return db->in_transaction;
}

static void pass_commit_point(void) {
  if (++commit_points == fatal_commit_point) kill(getpid(), SIGKILL);
}

bool rb_db_end(rb_db *db, bool ok, rb_error *error) {
  if (ok) {
    pass_commit_point();
    if (db->driver->commit(db, error)) {
      db->in_transaction = false;
      pass_commit_point();
      return true;
    }
    error->fatal = true;
  }
  rb_db_rollback(db);
  return false;
}

void rb_db_rollback(rb_db *db) {
  if (db->in_transaction) db->driver->rollback(db);
  db->in_transaction = false;
}

int64_t rb_commit_points_passed(void) {
  return commit_points;
}

void rb_kill_at_commit_point(int64_t point) {
  fatal_commit_point = point;
}
