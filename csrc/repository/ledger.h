/* The ledger: what a job remembers across instances, in the database of its step. An entry that
 * waits for a publication is pending, and belongs to an owner. The empty value stands for no entry.
 *
 * Each change names the value that it replaces, so that of two who race one changes no row, or
 * breaks a primary key. */
#ifndef REBATCH_REPOSITORY_LEDGER_H
#define REBATCH_REPOSITORY_LEDGER_H

#include "repository/model.h"

/* The most that a statement takes: "find" has a job, a name and 64 keys. */
enum { RB_MOST_LEDGER_ARGUMENTS = 66 };

/* Gives the statement the SQL of that name, and runs it. One that writes joins the transaction, or
 * begins it. */
bool rb_ledger_run(rb_db *db, const char *name, rb_statement *statement, rb_error *error);

#endif
