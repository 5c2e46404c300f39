/* Telling an argument that is a column's whole new value from one that is part of an expression. */
#include "db/postgres/connection.h"

#include "db/sql_text.h"

#define IS(token, length, ...)                                                                     \
  rb_pg_is_among(token, length, (const char *const[]){__VA_ARGS__, NULL})

static bool ends_value(const char *sql, const char *end) {
  size_t length = 0;
  sql = rb_pg_skip_space(sql);
  rb_sql_token(&rb_pg_syntax, sql, &length);
  return sql >= end || IS(sql, length, ",", ")", "as", "from", "where", "on", "when", "returning");
}

void rb_pg_find_stored(const char *start, const char *end, rb_buffer *stored) {
  int depth = 0;
  int level = -1;         /* the depth of the INSERT, UPDATE or MERGE */
  bool in_values = false; /* in its VALUES, SET or SELECT list */
  bool in_row = false;    /* in parentheses there that hold several values */
  bool starts_value = false;
  size_t length = 0;
  for (const char *at = start; at < end; at += length) {
    rb_token token = rb_sql_token(&rb_pg_syntax, at, &length);
    if (token == RB_TOKEN_SPACE) continue;
    if (token == RB_TOKEN_POSITIONAL)
      rb_buffer_append_byte(stored, (char)(starts_value && ends_value(at + 1, end)));
    if (IS(at, length, "insert", "update", "merge")) level = depth;
    if (depth == level && IS(at, length, "values", "set", "select")) in_values = true;
    if (depth == level && IS(at, length, "from", "where", "on", "returning", ")"))
      in_values = false;
    if (depth == level && *at == '(') in_row = starts_value;
    depth += IS(at, length, "(", "[") - IS(at, length, ")", "]");
    if (depth == level && IS(at, length, ")")) in_row = false;
    starts_value =
        in_values && (depth == level ? IS(at, length, "values", "select", "row", ",", "=")
                                     : depth == level + 1 && in_row && IS(at, length, "(", ","));
  }
}
