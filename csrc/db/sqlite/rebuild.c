/* Rebuilding a table that others refer to. While foreign keys are enforced, DROP TABLE deletes the
 * children too, and inside a transaction the pragma that would prevent it does nothing. So they are
 * suspended here, and checked before the commit. */
#include "db/sqlite/connection.h"

#include "db/sql_text.h"

#include <strings.h>

/* The next token, less its quotes. It is empty at the end. */
static rb_value take(const char **sql) {
  size_t length = 0;
  rb_token token = RB_TOKEN_SPACE;
  for (; token == RB_TOKEN_SPACE; *sql += length)
    token = rb_sql_token(&rb_sqlite_syntax, *sql, &length);
  size_t quotes = (token == RB_TOKEN_QUOTED_NAME || token == RB_TOKEN_STRING) && length > 2;
  return rb_bytes(RB_TEXT, *sql - length + quotes, length - 2 * quotes);
}

static bool accept_text(const char **sql, rb_value wanted) {
  const char *after = *sql;
  rb_value found = take(&after);
  if (found.length != wanted.length || strncasecmp(found.bytes, wanted.bytes, found.length) != 0)
    return false;
  *sql = after;
  return true;
}

static bool accept(const char **sql, const char *word) {
  return accept_text(sql, rb_text(word));
}

static bool count(rb_sqlite *sqlite, const char *sql, const rb_value *argument, int64_t *result,
                  rb_error *error) {
  rb_rows rows = {0};
  rb_author author = sqlite->author;
  rb_statement statement = {RB_BY_ENGINE, sql, argument, argument != NULL, &rows, 0};
  bool ok = rb_sqlite_run(&sqlite->base, &statement, error);
  sqlite->author = author;
  *result = ok ? rb_cell_integer(rows.cells) : 0;
  rb_rows_free(&rows);
  return ok;
}

static bool count_orphans(rb_sqlite *sqlite, int64_t *orphans, rb_error *error) {
  return count(sqlite, "SELECT count(*) FROM pragma_foreign_key_check", NULL, orphans, error);
}

void rb_sqlite_enforce_keys(rb_sqlite *sqlite, bool enforced) {
  sqlite3_db_config(sqlite->handle, SQLITE_DBCONFIG_ENABLE_FKEY, (int)enforced, NULL);
  sqlite->keys_suspended = !enforced;
}

static bool suspend(rb_sqlite *sqlite, rb_error *error) {
  if (!sqlite->keys_suspended && !count_orphans(sqlite, &sqlite->orphans_before, error))
    return false;
  rb_sqlite_enforce_keys(sqlite, false);
  return true;
}

bool rb_sqlite_end_rebuild(rb_sqlite *sqlite, rb_error *error) {
  if (!sqlite->keys_suspended) return true;
  int64_t orphans = 0;
  if (!count_orphans(sqlite, &orphans, error)) return false;
  if (orphans > sqlite->orphans_before) {
    return rb_fail(
        error, "constraint",
        "FOREIGN KEY constraint failed: %lld row(s) lost their parent while foreign keys "
        "were off; keep the parents, or delete those rows too",
        (long long)(orphans - sqlite->orphans_before));
  }
  rb_sqlite_enforce_keys(sqlite, true);
  return true;
}

/* Any other spelling is left for the guard to refuse. */
static bool obey_pragma(rb_sqlite *sqlite, const char *at, const char **sql, rb_error *error) {
  if (!accept(&at, "foreign_keys") || !accept(&at, "=")) return true;
  bool off = accept(&at, "off") || accept(&at, "0") || accept(&at, "false") || accept(&at, "no");
  bool on =
      !off && (accept(&at, "on") || accept(&at, "1") || accept(&at, "true") || accept(&at, "yes"));
  if (!(on || off) || !(accept(&at, ";") || accept(&at, ""))) return true;
  *sql = at;
  return off ? suspend(sqlite, error) : rb_sqlite_end_rebuild(sqlite, error);
}

/* A script that drops a table and gives another its name is a rebuild, pragma or not. */
static bool notice_rebuild(rb_sqlite *sqlite, const char *at, rb_error *error) {
  static const char sql[] = "SELECT count(*) FROM sqlite_master, pragma_foreign_key_list(name)"
                            " WHERE \"table\" = ? COLLATE NOCASE";
  if (accept(&at, "if")) accept(&at, "exists");
  rb_value name = take(&at);
  if (accept(&at, ".")) name = take(&at);
  while (!(accept(&at, "rename") && accept(&at, "to") && accept_text(&at, name))) {
    if (!take(&at).length) return true;
  }
  int64_t children = 0;
  return count(sqlite, sql, &name, &children, error) && (!children || suspend(sqlite, error));
}

bool rb_sqlite_allow_rebuild(rb_sqlite *sqlite, const char **sql, rb_error *error) {
  const char *at = *sql;
  if (!strchr("PpDd", *at)) return true;
  if (accept(&at, "pragma")) return obey_pragma(sqlite, at, sql, error);
  return !accept(&at, "drop") || !accept(&at, "table") || notice_rebuild(sqlite, at, error);
}
