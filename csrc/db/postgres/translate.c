/* From SQL as rebatch takes it to SQL as PostgreSQL does: one statement at a time, with numbered
 * parameters, and with the engine's tables named in full. */
#include "db/postgres/connection.h"

#include "db/sql_text.h"

#include <strings.h>

static bool is_word(const char *token, size_t length, const char *word) {
  return strlen(word) == length && strncasecmp(token, word, length) == 0;
}

bool rb_pg_is_among(const char *token, size_t length, const char *const *words) {
  while (*words && !is_word(token, length, *words)) words++;
  return *words != NULL;
}

bool rb_pg_is_reserved(const char *token) {
  return strncasecmp(token + (*token == '"'), "rebatch_", strlen("rebatch_")) == 0;
}

const char *rb_pg_skip_space(const char *sql) {
  size_t length = 0;
  while (rb_sql_token(&rb_pg_syntax, sql, &length) == RB_TOKEN_SPACE) sql += length;
  return sql;
}

static bool starts_with(const char *sql, const char *word) {
  size_t length = 0;
  sql = rb_pg_skip_space(sql);
  rb_sql_token(&rb_pg_syntax, sql, &length);
  return is_word(sql, length, word);
}

/* A rule's actions, in parentheses, and a BEGIN ATOMIC body have semicolons of their own. */
const char *rb_pg_statement_end(const char *sql) {
  int parentheses = 0;
  int blocks = 0;
  size_t length = 0;
  for (; rb_sql_token(&rb_pg_syntax, sql, &length) != RB_TOKEN_END; sql += length) {
    if (*sql == ';' && parentheses <= 0 && blocks == 0) break;
    parentheses += (*sql == '(') - (*sql == ')');
    if (blocks) {
      blocks += is_word(sql, length, "case") - is_word(sql, length, "end");
    } else if (is_word(sql, length, "begin") && starts_with(sql + length, "atomic")) {
      blocks = 1;
    }
  }
  return sql;
}

static rb_pg_effect effect_of(const char *start, const char *end) {
  static const char *const on_rows[] = {"select", "values", "table", "with",    "(",    "insert",
                                        "update", "delete", "merge", "explain", "show", NULL};
  static const char *const storing[] = {"insert", "update", "merge", NULL};
  size_t length = 0;
  for (const char *at = start; at < end; at += length) {
    rb_sql_token(&rb_pg_syntax, at, &length);
    if (at == start && !rb_pg_is_among(at, length, on_rows)) return RB_PG_DEFINES;
    if (rb_pg_is_among(at, length, storing)) return RB_PG_STORES;
  }
  return RB_PG_QUERIES;
}

/* `? IS NULL` gives the server nothing to infer a type from. */
static bool is_null_test(const char *sql) {
  if (!starts_with(sql, "is")) return starts_with(sql, "isnull") || starts_with(sql, "notnull");
  sql = rb_pg_skip_space(sql) + strlen("is");
  if (starts_with(sql, "not")) sql = rb_pg_skip_space(sql) + strlen("not");
  return starts_with(sql, "null");
}

void rb_pg_translate(const rb_pg *pg, const rb_statement *statement, const char *start,
                     const char *end, rb_pg_sql *out) {
  bool by_engine = statement->author == RB_BY_ENGINE;
  bool names_index = false; /* an index goes where its table is, and takes no schema */
  rb_buffer_set(&out->text, by_engine ? "" : RB_PG_JOB_MARK);
  out->placeholders = 0;
  out->effect = effect_of(start, end);
  rb_buffer_clear(&out->stored);
  if (out->effect == RB_PG_STORES) rb_pg_find_stored(start, end, &out->stored);
  bool follows_operator = false;
  size_t length = 0;
  for (const char *at = start; at < end; at += length) {
    rb_token token = rb_sql_token(&rb_pg_syntax, at, &length);
    out->placeholders += token == RB_TOKEN_POSITIONAL;
    /* With no arguments to take, it can only be one of jsonb's operators. */
    if (token == RB_TOKEN_POSITIONAL && statement->argument_count) {
      bool untyped = !follows_operator && is_null_test(at + 1);
      rb_buffer_format(&out->text, " $%zu%s ", out->placeholders, untyped ? "::text" : "");
      continue;
    }
    if (token != RB_TOKEN_SPACE) follows_operator = token == RB_TOKEN_SYMBOL && !strchr("(,[", *at);
    if (by_engine && rb_pg_is_reserved(at)) {
      if (!names_index) rb_buffer_format(&out->text, "%s.", pg->schema.data);
      names_index = false;
    }
    names_index = names_index || (is_word(at, length, "index") && starts_with(start, "create"));
    rb_buffer_append(&out->text, at, length);
  }
}
