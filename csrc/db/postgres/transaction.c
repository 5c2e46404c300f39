/* Transactions and their savepoint. */
#include "db/postgres/connection.h"

#include <inttypes.h>
#include <stdio.h>

/* Each statement sees what others have committed, which the fence and `alone` both rely on. */
#define BEGIN "BEGIN ISOLATION LEVEL READ COMMITTED"

bool rb_pg_transaction_stands(rb_pg *pg, rb_error *error) {
  if (PQstatus(pg->session) != CONNECTION_OK) return rb_pg_fail(pg, NULL, NULL, error);
  if (!pg->base.in_transaction || PQtransactionStatus(pg->session) == PQTRANS_INTRANS) return true;
  return rb_fail_fatal(error, "db",
                       "an earlier error ended the chunk's transaction, and a callback caught it "
                       "and went on; let that error through. Nothing of the chunk is stored");
}

bool rb_pg_begin(rb_db *db, bool alone, rb_error *error) {
  rb_pg *pg = (rb_pg *)db;
  char sql[128] = BEGIN;
  if (alone) {
    snprintf(sql, sizeof sql, BEGIN "; SELECT pg_catalog.pg_advisory_xact_lock(%" PRId64 ")",
             rb_pg_gate_key(pg));
  }
  pg->unchecked = false;
  if (rb_pg_command(pg, sql, error)) return true;
  if (rb_error_is(error, "busy")) rb_pg_name_holders(pg, error);
  rb_pg_rollback(db);
  return false;
}

bool rb_pg_check(rb_db *db, rb_error *error) {
  static const char sql[] =
      RB_PG_JOB_MARK "SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED";
  rb_pg *pg = (rb_pg *)db;
  if (!rb_pg_transaction_stands(pg, error)) return false;
  if (db->in_transaction && pg->unchecked && !rb_pg_command(pg, sql, error)) return false;
  pg->unchecked = false;
  return true;
}

bool rb_pg_commit(rb_db *db, rb_error *error) {
  rb_pg *pg = (rb_pg *)db;
  if (!rb_pg_transaction_stands(pg, error)) return false;
  PGresult *result = PQexec(pg->session, pg->commit_sql.data);
  /* The COMMIT of a failed transaction succeeds too, with the tag ROLLBACK. */
  bool ok = rb_pg_succeeded(result) && strcmp(PQcmdStatus(result), "COMMIT") == 0;
  if (!ok) rb_pg_fail(pg, result, NULL, error);
  PQclear(result);
  return ok;
}

void rb_pg_rollback(rb_db *db) {
  rb_pg *pg = (rb_pg *)db;
  if (PQtransactionStatus(pg->session) != PQTRANS_IDLE) PQclear(PQexec(pg->session, "ROLLBACK"));
  rb_pg_forget_statements(pg); /* the tables that they were prepared for may be undone too */
}

bool rb_pg_mark(rb_db *db, rb_error *error) {
  rb_pg *pg = (rb_pg *)db;
  return rb_pg_transaction_stands(pg, error) && rb_pg_command(pg, "SAVEPOINT rebatch_mark", error);
}

bool rb_pg_keep(rb_db *db, rb_error *error) {
  rb_pg *pg = (rb_pg *)db;
  return rb_pg_transaction_stands(pg, error) && rb_pg_command(pg, "RELEASE rebatch_mark", error);
}

bool rb_pg_undo(rb_db *db) {
  rb_pg *pg = (rb_pg *)db;
  PGresult *result = PQexec(pg->session, "ROLLBACK TO rebatch_mark; RELEASE rebatch_mark");
  bool ok = rb_pg_succeeded(result);
  PQclear(result);
  pg->unchecked = true; /* checks that ran since the mark are due again */
  return ok;
}
