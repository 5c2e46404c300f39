/* Keeps a job's SQL from committing part of a chunk, from dropping the locks that show it to be
 * alive, and from altering the engine's tables. Words betray most of that. Triggers catch the
 * changes to rows, which may also come through a view, a function or another trigger. */
#include "db/postgres/connection.h"

#include "db/sql_text.h"

#define RESERVED_NAMES "names that start with rebatch_ are the engine's, and read-only"

typedef struct word {
  const char *text;
  size_t length;
} word;

#define IS(candidate, ...)                                                                         \
  rb_pg_is_among((candidate).text, (candidate).length, (const char *const[]){__VA_ARGS__, NULL})

static word word_at(const char *sql) {
  word found = {rb_pg_skip_space(sql), 0};
  rb_sql_token(&rb_pg_syntax, found.text, &found.length);
  return found;
}

static word after(word previous) {
  return word_at(previous.text + previous.length);
}

static bool sets_what_is_fixed(word first) {
  word setting = after(first);
  if (IS(setting, "session", "local")) setting = after(setting);
  return IS(first, "set", "reset") &&
         IS(setting, "all", "transaction", "characteristics", "transaction_isolation",
            "transaction_read_only", "default_transaction_isolation",
            "default_transaction_read_only", "synchronous_commit", "names", "client_encoding",
            "standard_conforming_strings");
}

/* A definition may read the engine's tables, and have columns with names like theirs. */
static bool defines_reserved_name(word first, const char *end) {
  int depth = 0;
  bool in_query = false;
  word clause = first;
  for (word at = first; at.text < end && !in_query; at = after(at)) {
    depth += IS(at, "(") - IS(at, ")");
    in_query = IS(first, "create") && IS(at, "select");
    bool is_column = IS(clause, "column") || (depth > 0 && !IS(clause, "references", "inherits"));
    if (rb_pg_is_reserved(at.text) && !is_column && !IS(after(at), ".")) return true;
    if (!IS(at, "(", ".") && !IS(after(at), ".")) clause = at;
  }
  return false;
}

const char *rb_pg_objection(const char *start, const char *end, rb_pg_effect effect) {
  word first = word_at(start);
  if (IS(first, "begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release") ||
      (IS(first, "prepare") && IS(after(first), "transaction"))) {
    return "rebatch begins and commits each transaction itself; leave this statement out";
  }
  if (IS(first, "discard", "deallocate") || sets_what_is_fixed(first)) {
    return "this could change how rebatch commits, and is not allowed in a job";
  }
  for (word at = first; at.text < end; at = after(at)) {
    if (IS(at, "pg_advisory_unlock_all")) {
      return "this would drop the lock that shows the job to be alive; unlock your own by key";
    }
    if (IS(first, "copy") && IS(at, "stdin", "stdout")) {
      return "a statement has no stream to copy; use writers.table or readers.sql";
    }
  }
  return effect == RB_PG_DEFINES && defines_reserved_name(first, end) ? RESERVED_NAMES : NULL;
}

bool rb_pg_guard_tables(rb_pg *pg, rb_error *error) {
  static const char write_definitions[] =
      "SELECT format('CREATE OR REPLACE FUNCTION %1$s.rebatch_refuse() RETURNS trigger"
      "     LANGUAGE plpgsql AS %2$L;', $1::text,"
      "   $$BEGIN RAISE insufficient_privilege USING MESSAGE = $m$" RESERVED_NAMES "$m$; END$$)"
      " || string_agg(format('CREATE TRIGGER rebatch_guard"
      "     BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %1$s.%2$I"
      "     WHEN (starts_with(current_query(), %3$L)) EXECUTE FUNCTION %1$s.rebatch_refuse();',"
      "   $1::text, relname, '" RB_PG_JOB_MARK "'), '')"
      " FROM pg_class c WHERE relnamespace = $1::text::regnamespace AND relkind = 'r'"
      " AND starts_with(relname, 'rebatch_')"
      " AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'rebatch_guard')";
  PGresult *definitions = rb_pg_ask(pg, write_definitions, pg->schema.data, error);
  bool ok = definitions && (PQgetisnull(definitions, 0, 0) ||
                            rb_pg_command(pg, PQgetvalue(definitions, 0, 0), error));
  PQclear(definitions);
  return ok;
}
