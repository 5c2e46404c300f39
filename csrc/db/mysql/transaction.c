/* Transactions and their savepoint. InnoDB defers no constraint. */
#include "db/mysql/connection.h"

bool rb_my_start_transaction(rb_my *my, rb_error *error) {
  my->transaction.has_ended = my->transaction.has_written = false;
  return rb_my_command(my, my->session, "START TRANSACTION READ WRITE", error);
}

bool rb_my_transaction_stands(rb_my *my, rb_error *error) {
  if (my->is_lost) {
    return rb_fail_fatal(error, "db",
                         "lost the connection to %s; run the job again once the server answers",
                         rb_buffer_text(&my->base.location));
  }
  return !my->base.in_transaction || !my->transaction.has_ended ||
         rb_fail_fatal(error, "db",
                       "an earlier error ended the chunk's transaction, and a callback caught it "
                       "and went on; let that error through");
}

bool rb_my_note(rb_my *my, const char *owner, const char *name, rb_error *error) {
  my->transaction.has_written = true;
  return rb_my_transaction_stands(my, error) &&
         rb_my_ask(my, NULL,
                   "INSERT INTO rebatch_entry (owner, name, value) VALUES (?, ?, '')"
                   " ON DUPLICATE KEY UPDATE value = ''",
                   RB_VALUES(rb_text(owner), rb_text(name)), error);
}

static void end_transaction(rb_my *my) {
  if (my->transaction.is_alone) rb_my_leave_gate(my);
  my->transaction.is_alone = my->transaction.has_sequel = false;
}

bool rb_my_begin(rb_db *db, bool alone, rb_error *error) {
  rb_my *my = (rb_my *)db;
  my->transaction.is_alone = alone;
  if (rb_my_transaction_stands(my, error) && (!alone || rb_my_enter_gate(my, error)) &&
      rb_my_start_transaction(my, error))
    return true;
  end_transaction(my);
  return false;
}

bool rb_my_check(rb_db *db, rb_error *error) {
  return rb_my_transaction_stands((rb_my *)db, error);
}

static bool command_within(rb_db *db, const char *sql, rb_error *error) {
  rb_my *my = (rb_my *)db;
  return rb_my_transaction_stands(my, error) && rb_my_command(my, my->session, sql, error);
}

/* A view or a trigger can lead to any table. A rollback of nothing warns if the transaction has
 * changed one that cannot roll back, but it warns of a temporary table too. */
static bool check_all_can_roll_back(rb_my *my, rb_error *error) {
  static const unsigned numbers[] = {ER_WARNING_NOT_COMPLETE_ROLLBACK, 0};
  if (!my->transaction.has_written || my->may_have_temporary_tables) return true;
  rb_buffer warning = {0};
  bool ok = command_within(&my->base, "SAVEPOINT rebatch_watch", error) &&
            command_within(&my->base, "ROLLBACK TO SAVEPOINT rebatch_watch", error) &&
            rb_my_find_warning(my, numbers, &warning, error) &&
            (!warning.length ||
             rb_fail_fatal(error, "db",
                           "a view, a trigger or a function has written to a table that cannot "
                           "roll back, such as a MyISAM one, so a restart could write a row twice. "
                           "Convert it with ALTER TABLE ... ENGINE = InnoDB, and undo what this "
                           "chunk did there before you restart"));
  rb_buffer_free(&warning);
  return ok;
}

bool rb_my_commit(rb_db *db, rb_error *error) {
  rb_my *my = (rb_my *)db;
  if (!check_all_can_roll_back(my, error) || !command_within(db, "COMMIT", error)) return false;
  bool has_sequel = my->transaction.has_sequel;
  end_transaction(my);
  return !has_sequel || rb_my_run_sequels(my, error);
}

void rb_my_rollback(rb_db *db) {
  rb_my *my = (rb_my *)db;
  /* The next transaction's start would commit whatever this one left. */
  my->is_lost = my->is_lost || mysql_query(my->session, "ROLLBACK") != 0;
  end_transaction(my);
}

bool rb_my_mark(rb_db *db, rb_error *error) {
  return command_within(db, "SAVEPOINT rebatch_mark", error);
}

/* The next mark takes the place of this one. */
bool rb_my_keep(rb_db *db, rb_error *error) {
  return rb_my_check(db, error);
}

bool rb_my_undo(rb_db *db) {
  rb_error lost = {0};
  bool ok = command_within(db, "ROLLBACK TO SAVEPOINT rebatch_mark", &lost);
  rb_error_free(&lost);
  return ok;
}
