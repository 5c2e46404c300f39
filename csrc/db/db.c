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

static bool has_settings_of(const rb_db *db, const rb_db *other) {
  return !db->guests &&
         strcmp(rb_buffer_text(&db->settings), rb_buffer_text(&other->settings)) == 0;
}

static bool admit(rb_db *db, rb_db *fresh, rb_db_guest *guest, rb_error *error) {
  rb_buffer apply = {0};
  bool ok = rb_db_settle(db, error) &&
            db->driver->script_settings(db, fresh, &apply, &guest->undo, error) &&
            rb_db_exec(db, rb_buffer_text(&apply), NULL, 0, error);
  rb_buffer_free(&apply);
  if (!ok) {
    rb_buffer_free(&guest->undo);
    return false;
  }
  guest->earlier = db->guests;
  db->guests = guest;
  return true;
}

/* One who leaves out of turn hands the undoing to the next to have come. */
static void dismiss(rb_db *db, rb_db_guest *guest) {
  if (db->guests == guest) {
    rb_error lost = {0}; /* and the settings with it */
    rb_db_exec(db, rb_buffer_text(&guest->undo), NULL, 0, &lost);
    rb_error_free(&lost);
    db->guests = guest->earlier;
  }
  for (rb_db_guest *later = db->guests; later; later = later->earlier) {
    if (later->earlier != guest) continue;
    rb_buffer_append_text(&later->undo, rb_buffer_text(&guest->undo));
    later->earlier = guest->earlier;
  }
  rb_buffer_free(&guest->undo);
}

/* Returns the connection to use, and closes `fresh` if that is another. */
static rb_db *share_or_keep(rb_db *fresh, bool is_source, rb_db_guest *guest, rb_error *error) {
  rb_db *db = find_open(&fresh->identity);
  bool differs = db && !has_settings_of(db, fresh);
  if (db && !(differs && is_source)) {
    if (differs && !admit(db, fresh, guest, error)) db = NULL;
    fresh->driver->close(fresh);
    return db;
  }
  fresh->process = getpid();
  if (!db && !fresh->is_private) {
    fresh->next_open = open_connections;
    open_connections = fresh;
  }
  return fresh;
}

rb_db *rb_db_open(const char *location, rb_connect connect, const rb_db_options *options,
                  rb_db_guest *guest, rb_error *error) {
  rb_db *db = connect ? NULL : find_open_file(location);
  if (!db) {
    rb_db *fresh = (connect ? connect : rb_sqlite_connect)(location, options, error);
    db = fresh ? share_or_keep(fresh, options->is_source, guest, error) : NULL;
  }
  if (db) db->references++;
  return db;
}

void rb_db_release(rb_db *db, rb_db_guest *guest) {
  if (!db || db->process != getpid()) return;
  dismiss(db, guest);
  if (--db->references > 0) return;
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
