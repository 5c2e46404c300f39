/* Keeps a user's SQL from committing part of a chunk, and from altering the engine's tables. */
#include "db/sqlite/connection.h"

#include <strings.h>

static bool is_among(const char *word, const char *const *words) {
  while (*words && strcasecmp(word, *words) != 0) words++;
  return *words != NULL;
}

static bool is_reserved(const char *name) {
  return name && strncasecmp(name, "rebatch_", strlen("rebatch_")) == 0;
}

/* Pragmas that only report must pass, for FTS5 runs some of its own. */
static bool is_harmless_pragma(const char *name, const char *argument) {
  static const char *const may_take_argument[] = {
      "application_id",   "defer_foreign_keys", "foreign_key_check",
      "foreign_key_list", "index_info",         "index_list",
      "index_xinfo",      "integrity_check",    "quick_check",
      "table_info",       "table_list",         "table_xinfo",
      "user_version",     "legacy_alter_table", NULL};
  return argument ? is_among(name, may_take_argument) : strcasecmp(name, "wal_checkpoint") != 0;
}

static const char *objection(int action, const char *first, const char *second) {
  static const char reserved[] = "names that start with rebatch_ are the engine's, and read-only";
  switch (action) {
  case SQLITE_READ:
  case SQLITE_SELECT:
  case SQLITE_FUNCTION:
  case SQLITE_RECURSIVE:
  case SQLITE_ANALYZE:
  case SQLITE_REINDEX:
    return NULL;
  case SQLITE_TRANSACTION:
  case SQLITE_SAVEPOINT:
    return "rebatch begins and commits each transaction itself; leave this statement out";
  case SQLITE_ATTACH:
  case SQLITE_DETACH:
    return "an attached database cannot commit with the checkpoint; give the step a `database`, or "
           "read it with readers.sql";
  case SQLITE_PRAGMA:
    return is_harmless_pragma(first, second)
               ? NULL
               : "this pragma could change how rebatch commits, and is not allowed in a job";
  case SQLITE_UPDATE: /* the second name is a column's */
    return is_reserved(first) ? reserved : NULL;
  case SQLITE_ALTER_TABLE:
    /* SQLite does not say what a table is renamed to, and a temporary one hides its namesake. */
    if (first && strcmp(first, "temp") == 0) return "a temporary table cannot be altered in a job";
    return is_reserved(second) ? reserved : NULL;
  default:
    return is_reserved(first) || is_reserved(second) ? reserved : NULL;
  }
}

static int authorize(void *connection, int action, const char *first, const char *second,
                     const char *database, const char *trigger) {
  (void)database;
  (void)trigger;
  rb_sqlite *sqlite = connection;
  const char *denial = sqlite->author == RB_BY_ENGINE ? NULL : objection(action, first, second);
  if (!denial) return SQLITE_OK;
  sqlite->denial = denial;
  return SQLITE_DENY;
}

static int veto_stray_commit(void *connection) {
  return !((rb_sqlite *)connection)->committing;
}

void rb_sqlite_install_guards(rb_sqlite *sqlite) {
  sqlite3_set_authorizer(sqlite->handle, authorize, sqlite);
  sqlite3_commit_hook(sqlite->handle, veto_stray_commit, sqlite);
}

bool rb_sqlite_transaction_stands(rb_sqlite *sqlite, rb_error *error) {
  if (!sqlite->base.in_transaction || !sqlite3_get_autocommit(sqlite->handle)) return true;
  return rb_fail_fatal(error, "db",
                       "an earlier error ended the chunk's transaction, and a callback caught it "
                       "and went on; let that error through. Nothing of the chunk is stored");
}
