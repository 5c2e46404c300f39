/* DDL, which commits the transaction of the session that runs it. */
#include "db/mysql/connection.h"

#define SEQUELS "definitions that follow a commit"

static bool define(rb_my *my, MYSQL *session, const char *sql, bool may_exist, rb_error *error) {
  if (!may_exist) return rb_my_command(my, session, sql, error);
  if (mysql_query(session, sql) == 0) return true;
  unsigned number = mysql_errno(session);
  return number == ER_TABLE_EXISTS_ERROR || number == ER_DUP_KEYNAME ||
         rb_my_fail(my, session, sql, error);
}

bool rb_my_define_here(rb_my *my, const char *sql, bool may_exist, rb_error *error) {
  MYSQL *session = my->session;
  rb_my_forget_statements(my);
  bool ok = rb_my_command(my, session, "COMMIT", error) &&
            rb_my_command(my, session, "SET SESSION TRANSACTION READ WRITE", error) &&
            define(my, session, sql, may_exist, error);
  rb_error later = {0};
  rb_error *failure = ok ? error : &later;
  bool is_back = rb_my_command(my, session, "SET SESSION TRANSACTION READ ONLY", failure) &&
                 (!my->base.in_transaction || rb_my_start_transaction(my, failure));
  rb_error_free(&later);
  return ok && is_back;
}

/* The definition is kept in the transaction, so that a crash after the commit does not lose it. */
static bool define_after_commit(rb_my *my, const char *sql, rb_error *error) {
  my->transaction.has_sequel = true;
  return rb_my_note(my, SEQUELS, sql, error);
}

bool rb_my_define(rb_db *db, const char *sql, bool after_commit, rb_error *error) {
  rb_my *my = (rb_my *)db;
  const char *objection = rb_my_objection(sql, RB_MY_DEFINES);
  if (objection) return rb_fail(error, "db", "%s, in: %.200s", objection, sql);
  if (after_commit) return define_after_commit(my, sql, error);
  MYSQL *beside = rb_my_transaction_stands(my, error) ? rb_my_dial(my, error) : NULL;
  bool ok = beside && rb_my_command(my, beside, sql, error);
  mysql_close(beside);
  rb_my_forget_statements(my);
  return ok;
}

static bool find_sequels(rb_my *my, rb_rows *sequels, rb_error *error) {
  return rb_my_ask(my, sequels, "SELECT name FROM rebatch_entry WHERE owner = '" SEQUELS "'", NULL,
                   0, error);
}

static bool run_sequel(rb_my *my, const rb_value *sql, rb_error *error) {
  return rb_my_define_here(my, sql->bytes, false, error) && rb_my_start_transaction(my, error) &&
         rb_my_ask(my, NULL, "DELETE FROM rebatch_entry WHERE owner = '" SEQUELS "' AND name = ?",
                   sql, 1, error) &&
         rb_my_command(my, my->session, "COMMIT", error);
}

/* Within the gate, or a slow session could drop a table that has been made anew since. */
bool rb_my_run_sequels(rb_my *my, rb_error *error) {
  rb_rows sequels = {0};
  bool ok = find_sequels(my, &sequels, error);
  if (ok && sequels.count) {
    ok = rb_my_enter_gate(my, error) && find_sequels(my, &sequels, error);
    for (size_t index = 0; ok && index < sequels.count; index++)
      ok = run_sequel(my, &sequels.cells[index], error);
    mysql_query(my->session, "ROLLBACK");
    rb_my_leave_gate(my);
  }
  rb_rows_free(&sequels);
  return ok;
}
