/* The transaction that a step's callbacks share through ctx.db. It begins at their first use of it,
 * so that a slow callback holds no write lock before then. */
#ifndef REBATCH_ENGINE_TRANSACTION_H
#define REBATCH_ENGINE_TRANSACTION_H

#include "db/db.h"

/* Slow work that must succeed before the commit, and is left to the thread that commits. */
typedef struct rb_chore {
  bool (*run)(struct rb_chore *chore, rb_error *error);
  void (*free)(struct rb_chore *chore);
  struct rb_chore *next;
} rb_chore;

typedef struct rb_transaction {
  rb_db *db;
  rb_chore *chores;
  bool writable; /* the callback that is running may write */
  enum { RB_NO_TRIAL, RB_TRIAL_UNUSED, RB_TRIAL_MARKED, RB_TRIAL_BEGAN } trial;
} rb_transaction;

/* Comes before each statement of a callback, and says as whose it must run. */
bool rb_transaction_use(rb_transaction *transaction, rb_author *author, rb_error *error);
/* Fails if what has been done so far could not commit. */
bool rb_transaction_check(rb_transaction *transaction, rb_error *error);
/* It drops the chores as well. */
void rb_transaction_rollback(rb_transaction *transaction);

/* The transaction frees the chore, whether it was run or not. */
void rb_transaction_add_chore(rb_transaction *transaction, rb_chore *chore);
bool rb_transaction_do_chores(rb_transaction *transaction, rb_error *error);

/* A trial is a stretch of work that can be undone alone. */
void rb_trial_begin(rb_transaction *transaction);
bool rb_trial_keep(rb_transaction *transaction, rb_error *error);
/* False if the work before the trial is lost too. */
bool rb_trial_undo(rb_transaction *transaction);

#endif
