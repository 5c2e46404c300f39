/* Named locks, held by the session that commits: once one is free, its holder can commit nothing
 * more. */
#include "db/mysql/connection.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

static const double EVICTION_POLL_SECONDS = 0.01;

typedef struct lock_name {
  char text[64];
} lock_name;

/* A server has one range of names for all its databases. */
static lock_name name_of(const rb_my *my, int space, int64_t id) {
  const rb_buffer *database = &my->address.parts[RB_MY_DATABASE];
  lock_name name;
  snprintf(name.text, sizeof name.text, "rebatch %" PRIx64 " %d %" PRId64,
           rb_hash(database->data, database->length), space, id);
  return name;
}

static bool ask_integer(rb_my *my, const char *sql, const rb_value *arguments, size_t count,
                        int64_t *answer, rb_error *error) {
  rb_rows rows = {0};
  bool ok = rb_my_ask(my, &rows, sql, arguments, count, error);
  *answer = ok ? rb_cell_integer(rows.cells) : 0;
  rb_rows_free(&rows);
  return ok;
}

static bool take(rb_my *my, lock_name name, int seconds, bool *taken, rb_error *error) {
  int64_t answer = 0;
  bool ok = ask_integer(my, "SELECT get_lock(?, ?)",
                        RB_VALUES(rb_text(name.text), rb_integer(seconds)), &answer, error);
  *taken = answer == 1;
  return ok;
}

static void release(rb_my *my, lock_name name) {
  rb_error lost = {0}; /* and the lock with it */
  rb_my_ask(my, NULL, "SELECT release_lock(?)", RB_VALUES(rb_text(name.text)), &lost);
  rb_error_free(&lost);
}

bool rb_my_enter_gate(rb_my *my, rb_error *error) {
  bool taken = false;
  return take(my, name_of(my, -1, 0), rb_my_wait_seconds(my), &taken, error) &&
         (taken || rb_fail(error, "busy",
                           "%s: waited %d s for another session to define the engine's tables; if "
                           "that is stuck, find it with SHOW PROCESSLIST and KILL it",
                           rb_buffer_text(&my->base.location), rb_my_wait_seconds(my)));
}

void rb_my_leave_gate(rb_my *my) {
  release(my, name_of(my, -1, 0));
}

/* Only a row's lock ends with the transaction. */
bool rb_my_take_turn(rb_db *db, const char *name, rb_error *error) {
  return rb_my_note((rb_my *)db, "turns", name, error);
}

bool rb_my_lock(rb_db *db, rb_lock lock, bool *taken, rb_error *error) {
  rb_my *my = (rb_my *)db;
  /* Work is about to start, so finish what a crash has left. A new database has no such table. */
  rb_error ignored = {0};
  rb_my_run_sequels(my, &ignored);
  rb_error_free(&ignored);
  return take(my, name_of(my, (int)lock.space, lock.id), 0, taken, error);
}

void rb_my_unlock(rb_db *db, rb_lock lock) {
  rb_my *my = (rb_my *)db;
  release(my, name_of(my, (int)lock.space, lock.id));
}

/* This also ends the statement of a client that has died, which the server would let run on. */
bool rb_my_evict(rb_db *db, rb_lock lock, rb_error *error) {
  rb_my *my = (rb_my *)db;
  const lock_name name = name_of(my, (int)lock.space, lock.id);
  double deadline = rb_monotonic_seconds() + db->busy_seconds;
  for (;;) {
    int64_t holder = 0;
    bool late = rb_monotonic_seconds() > deadline;
    if (!ask_integer(my, "SELECT CAST(nullif(is_used_lock(?), connection_id()) AS SIGNED)",
                     RB_VALUES(rb_text(name.text)), &holder, error))
      return false;
    if (!holder) return true;
    if (late) {
      return rb_fail(error, "busy",
                     "%s: the old worker's session %" PRId64
                     " was told to end, but has not; it may "
                     "be rolling back, so look for it in SHOW PROCESSLIST",
                     rb_buffer_text(&db->location), holder);
    }
    char sql[48];
    snprintf(sql, sizeof sql, "KILL %" PRId64, holder);
    if (mysql_query(my->session, sql) && mysql_errno(my->session) != ER_NO_SUCH_THREAD)
      return rb_my_fail(my, my->session, sql, error);
    rb_sleep(EVICTION_POLL_SECONDS);
  }
}
