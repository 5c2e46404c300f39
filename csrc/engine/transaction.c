#include "engine/transaction.h"

bool rb_transaction_use(rb_transaction *transaction, rb_author *author, rb_error *error) {
  rb_db *db = transaction->db;
  if (!rb_db_settle(db, error)) return false;
  *author = transaction->writable ? RB_BY_WRITER : RB_BY_READER;
  if (!transaction->writable) return true;
  if (transaction->trial != RB_TRIAL_UNUSED) return rb_db_begin(db, false, error);
  bool marks = db->in_transaction;
  if (!(marks ? db->driver->mark(db, error) : rb_db_begin(db, false, error))) return false;
  transaction->trial = marks ? RB_TRIAL_MARKED : RB_TRIAL_BEGAN;
  return true;
}

bool rb_transaction_check(rb_transaction *transaction, rb_error *error) {
  rb_db *db = transaction->db;
  return !db->in_transaction || db->driver->check(db, error);
}

void rb_transaction_add_chore(rb_transaction *transaction, rb_chore *chore) {
  chore->next = transaction->chores;
  transaction->chores = chore;
}

static void drop_chores(rb_transaction *transaction) {
  while (transaction->chores) {
    rb_chore *chore = transaction->chores;
    transaction->chores = chore->next;
    chore->free(chore);
  }
}

bool rb_transaction_do_chores(rb_transaction *transaction, rb_error *error) {
  rb_chore *chore = transaction->chores;
  while (chore && chore->run(chore, error)) chore = chore->next;
  bool all_done = chore == NULL;
  drop_chores(transaction);
  return all_done;
}

void rb_transaction_rollback(rb_transaction *transaction) {
  drop_chores(transaction);
  transaction->trial = RB_NO_TRIAL;
  rb_db_rollback(transaction->db);
}

void rb_trial_begin(rb_transaction *transaction) {
  transaction->trial = RB_TRIAL_UNUSED;
}

bool rb_trial_keep(rb_transaction *transaction, rb_error *error) {
  rb_db *db = transaction->db;
  if (transaction->trial == RB_TRIAL_MARKED && !db->driver->keep(db, error)) return false;
  transaction->trial = RB_NO_TRIAL;
  return true;
}

bool rb_trial_undo(rb_transaction *transaction) {
  rb_db *db = transaction->db;
  bool intact = transaction->trial != RB_TRIAL_MARKED || db->driver->undo(db);
  if (transaction->trial == RB_TRIAL_BEGAN) rb_db_rollback(db);
  transaction->trial = RB_NO_TRIAL;
  return intact;
}
