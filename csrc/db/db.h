/* Connections, as the layers above use them. driver.h says what each operation promises. */
#ifndef REBATCH_DB_DB_H
#define REBATCH_DB_DB_H

#include "db/driver.h"

/* Expands to an array of rb_values and its length. */
#define RB_VALUES(...) (const rb_value[]){__VA_ARGS__}, RB_COUNT(((const rb_value[]){__VA_ARGS__}))

/* One who shares a connection and changes its settings. It starts zeroed, and must not move. */
typedef struct rb_db_guest {
  rb_buffer undo;
  struct rb_db_guest *earlier;
} rb_db_guest;

/* Opens a SQLite path, or with `connect` another kind of database. A database that this thread has
 * open already is shared, because two connections to one would wait for each other. The
 * location's settings then hold until `guest` is released; a source with others is not shared. */
rb_db *rb_db_open(const char *location, rb_connect connect, const rb_db_options *options,
                  rb_db_guest *guest, rb_error *error);
/* Accepts NULL. Does nothing in a forked child, where it would break the parent's connection. */
void rb_db_release(rb_db *db, rb_db_guest *guest);
/* Whether the file is a SQLite database that this thread has open. */
bool rb_db_is_open_file(const char *path);
/* Must come before any use from a callback: waits for a commit in flight, and refuses a forked
 * child. */
bool rb_db_settle(rb_db *db, rb_error *error);

/* The engine's own statements. `rb_db_query` first empties `result`. */
bool rb_db_exec(rb_db *db, const char *sql, const rb_value *arguments, size_t count,
                rb_error *error);
bool rb_db_query(rb_db *db, rb_rows *result, const char *sql, const rb_value *arguments,
                 size_t count, rb_error *error);

/* Does nothing inside a transaction. */
bool rb_db_begin(rb_db *db, bool alone, rb_error *error);
/* Commits if `ok`, and else rolls back. Returns whether it committed; a failed commit is fatal. */
bool rb_db_end(rb_db *db, bool ok, rb_error *error);
/* Does nothing outside a transaction. */
void rb_db_rollback(rb_db *db);

/* For `rebatch crashtest`: the moments just before and just after each commit are counted, and the
 * process can be set to kill itself at one. */
int64_t rb_commit_points_passed(void);
void rb_kill_at_commit_point(int64_t point);

#endif
