/* Advisory locks, held by the session that commits: once one is free, its holder can commit
 * nothing more. */
#include "db/postgres/connection.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define IN_THIS_DATABASE                                                                           \
  "database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())"
#define HAS_KEY "(objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1::bigint)"
#define HOLDERS                                                                                    \
  " FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND granted AND " IN_THIS_DATABASE        \
  " AND " HAS_KEY

static const double EVICTION_POLL_SECONDS = 0.01;

/* A database has one range of keys for all its schemas and programs. */
static int64_t make_key(const rb_pg *pg, int space, int64_t id) {
  char name[96];
  int length = snprintf(name, sizeof name, "rebatch %" PRIx64 " %d %" PRId64,
                        rb_hash(pg->schema.data, pg->schema.length), space, id);
  return (int64_t)(rb_hash(name, (size_t)length) & INT64_MAX);
}

int64_t rb_pg_gate_key(const rb_pg *pg) {
  return make_key(pg, -1, 0);
}

static bool ask_about(rb_db *db, rb_lock lock, const char *sql, bool *answer, rb_error *error) {
  rb_pg *pg = (rb_pg *)db;
  char key[24];
  snprintf(key, sizeof key, "%" PRId64, make_key(pg, (int)lock.space, lock.id));
  return rb_pg_ask_whether(pg, sql, key, answer, error);
}

/* A session's locks stack, so one that is held already is not taken again. */
#define TAKE(function)                                                                             \
  "SELECT CASE WHEN EXISTS (SELECT" HOLDERS " AND pid = pg_backend_pid()) THEN true"               \
  " ELSE pg_catalog." function "($1::bigint) END"

bool rb_pg_lock(rb_db *db, rb_lock lock, bool *taken, rb_error *error) {
  /* Work is about to start, and others may have changed any table since the last. */
  rb_pg_forget_statements((rb_pg *)db);
  const char *sql = lock.space == RB_LOCK_EXECUTION ? TAKE("pg_try_advisory_lock_shared")
                                                    : TAKE("pg_try_advisory_lock");
  return ask_about(db, lock, sql, taken, error);
}

void rb_pg_unlock(rb_db *db, rb_lock lock) {
  const char *sql = lock.space == RB_LOCK_EXECUTION
                        ? "SELECT pg_catalog.pg_advisory_unlock_shared($1::bigint)"
                        : "SELECT pg_catalog.pg_advisory_unlock($1::bigint)";
  bool held = false;
  rb_error lost = {0}; /* and the lock with it */
  ask_about(db, lock, sql, &held, &lost);
  rb_error_free(&lost);
}

bool rb_pg_is_locked(rb_db *db, rb_lock lock, bool *locked, rb_error *error) {
  return ask_about(db, lock, "SELECT EXISTS (SELECT" HOLDERS ")", locked, error);
}

bool rb_pg_evict(rb_db *db, rb_lock lock, rb_error *error) {
  static const char sql[] = "SELECT count(pg_catalog.pg_terminate_backend(pid)) > 0" HOLDERS
                            " AND pid <> pg_backend_pid()";
  double deadline = rb_monotonic_seconds() + db->busy_seconds;
  for (;;) {
    bool any_left = false;
    bool late = rb_monotonic_seconds() > deadline;
    if (!ask_about(db, lock, sql, &any_left, error)) return false;
    if (!any_left) return true;
    if (late) {
      return rb_fail(error, "busy",
                     "%s: the old worker's session was told to end, but has not; look for it in "
                     "pg_stat_activity",
                     rb_buffer_text(&db->location));
    }
    rb_sleep(EVICTION_POLL_SECONDS);
  }
}

void rb_pg_name_holders(rb_pg *pg, rb_error *error) {
  /* The wait is over, so the server no longer knows whom it was for. These are the sessions that
   * were writing to the engine's tables all through it. */
  static const char sql[] =
      "SELECT string_agg(format('session %s (%s)', pid, application_name), ', ')"
      " FROM pg_catalog.pg_stat_activity WHERE pid IN (SELECT pid FROM pg_catalog.pg_locks"
      "   WHERE granted AND " IN_THIS_DATABASE " AND (" HAS_KEY " OR mode <> 'AccessShareLock'"
      "     AND relation IN (SELECT oid FROM pg_catalog.pg_class WHERE relname ^@ 'rebatch_')))"
      " AND coalesce(xact_start <= now() - current_setting('lock_timeout')::interval, true)";
  rb_pg_rollback(&pg->base);
  char key[24];
  snprintf(key, sizeof key, "%" PRId64, rb_pg_gate_key(pg));
  rb_error ignored = {0};
  PGresult *holders = rb_pg_ask(pg, sql, key, &ignored);
  if (holders && !PQgetisnull(holders, 0, 0)) {
    rb_fail(error, "busy",
            "%s: waited %g s for a lock that is held by %s; if that is stuck, end it with "
            "pg_terminate_backend",
            rb_buffer_text(&pg->base.location), pg->base.busy_seconds, PQgetvalue(holders, 0, 0));
  }
  PQclear(holders);
  rb_error_free(&ignored);
}
