/* What the files of the SQLite driver share. */
#ifndef REBATCH_DB_SQLITE_CONNECTION_H
#define REBATCH_DB_SQLITE_CONNECTION_H

#include "db/driver.h"

#include <sqlite3.h>

/* Weak, so that an older library loads, and can be refused in words. */
#pragma weak sqlite3_changes64
#pragma weak sqlite3_total_changes64
#pragma weak sqlite3_filename_wal

enum { RB_OLDEST_SQLITE = 3037000 };
enum { RB_SQLITE_CACHE_SIZE = 48 };

typedef struct rb_sqlite_cache {
  struct {
    char *sql;
    sqlite3_stmt *prepared;
  } entries[RB_SQLITE_CACHE_SIZE];
  size_t next_victim;
} rb_sqlite_cache;

typedef struct rb_sqlite {
  rb_db base;
  sqlite3 *handle;
  /* Apart, because the guard judges a statement only when it is prepared. */
  rb_sqlite_cache engine_statements;
  rb_sqlite_cache user_statements;
  rb_author author;   /* of the statement that is being prepared or run */
  const char *denial; /* why the guard refused it */
  bool committing;
  bool has_written;
  bool keys_suspended; /* foreign keys, for a rebuild */
  int64_t orphans_before;

  rb_buffer lock_path;
  int lock_file; /* -1 until it is needed */
  int locks_held;
} rb_sqlite;

extern const rb_syntax rb_sqlite_syntax;

/* statement.c */
bool rb_sqlite_run(rb_db *db, rb_statement *statement, rb_error *error);
/* A cached statement, valid until the next call. `sql` must hold exactly one. */
sqlite3_stmt *rb_sqlite_prepare(rb_sqlite *sqlite, const char *sql, rb_error *error);
int rb_sqlite_bind(sqlite3_stmt *prepared, int position, const rb_value *value);
/* Turns a result code and the connection's message into an error. `sql` may be NULL. */
bool rb_sqlite_fail(rb_sqlite *sqlite, int code, const char *sql, rb_error *error);
void rb_sqlite_forget_statements(rb_sqlite *sqlite);

/* guard.c */
void rb_sqlite_install_guards(rb_sqlite *sqlite);
/* Fails if an error has ended the engine's transaction. */
bool rb_sqlite_transaction_stands(rb_sqlite *sqlite, rb_error *error);

/* insert.c */
bool rb_sqlite_insert(rb_db *db, const rb_insert *insert, const rb_rows *rows, rb_error *error);

/* lock_file.c */
bool rb_sqlite_enter_gate(rb_sqlite *sqlite, double seconds, rb_error *error);
void rb_sqlite_leave_gate(rb_sqlite *sqlite);
bool rb_sqlite_lock(rb_db *db, rb_lock lock, bool *taken, rb_error *error);
void rb_sqlite_unlock(rb_db *db, rb_lock lock);
bool rb_sqlite_is_locked(rb_db *db, rb_lock lock, bool *locked, rb_error *error);
bool rb_sqlite_set_stop_flag(rb_db *db, int64_t execution_id, bool raised, rb_error *error);
bool rb_sqlite_stop_flag(rb_db *db, int64_t execution_id);

/* rebuild.c */
/* Comes before a writer's statement. Moves `*sql` past one that it has carried out itself. */
bool rb_sqlite_allow_rebuild(rb_sqlite *sqlite, const char **sql, rb_error *error);
/* Enforces foreign keys again, unless a row has lost its parent meanwhile. */
bool rb_sqlite_end_rebuild(rb_sqlite *sqlite, rb_error *error);
void rb_sqlite_enforce_keys(rb_sqlite *sqlite, bool enforced);

/* transaction.c */
bool rb_sqlite_begin(rb_db *db, bool alone, rb_error *error);
bool rb_sqlite_check(rb_db *db, rb_error *error);
bool rb_sqlite_commit(rb_db *db, rb_error *error);
void rb_sqlite_rollback(rb_db *db);
bool rb_sqlite_mark(rb_db *db, rb_error *error);
bool rb_sqlite_keep(rb_db *db, rb_error *error);
bool rb_sqlite_undo(rb_db *db);

#endif
