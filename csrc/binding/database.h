/* A database as Lua sees it: a connection of its own, which only reads, or ctx.db, which borrows a
 * step's transaction. */
#ifndef REBATCH_BINDING_DATABASE_H
#define REBATCH_BINDING_DATABASE_H

#include "binding/values.h"
#include "engine/transaction.h"
#include "repository/schema.h"

typedef struct rb_lua_db {
  rb_transaction *transaction; /* NULL once it is closed, or its step has ended */
  rb_transaction own;
  rb_repository repository; /* if the connection is one's */
  rb_db_guest guest;
} rb_lua_db;

/* Pushes a handle on a transaction. The caller ends the loan by setting `transaction` to NULL. */
rb_lua_db *rb_lua_lend_db(lua_State *L, rb_transaction *transaction);
/* Raises unless the value is a handle that can be used, and waits for a commit in flight. */
rb_lua_db *rb_lua_check_db(lua_State *L, int index);

/* Runs the statement that the arguments up to `last` make: a handle, SQL, and values for it.
 * Returns how many rows it changed. `result` may be NULL. */
int64_t rb_lua_run_statement(lua_State *L, int last, rb_rows *result);

#endif
