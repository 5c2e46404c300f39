/* Just enough of SQL's lexical rules to tell code from strings, quoted names and comments. */
#ifndef REBATCH_DB_SQL_TEXT_H
#define REBATCH_DB_SQL_TEXT_H

#include "db/driver.h"

typedef enum rb_token {
  RB_TOKEN_END,
  RB_TOKEN_SPACE, /* or a comment */
  RB_TOKEN_WORD,
  RB_TOKEN_STRING,
  RB_TOKEN_QUOTED_NAME,
  RB_TOKEN_POSITIONAL, /* ? */
  RB_TOKEN_NAMED,      /* :name */
  RB_TOKEN_SYMBOL,
} rb_token;

/* The kind and length of the token that `sql` starts with. */
rb_token rb_sql_token(const rb_syntax *syntax, const char *sql, size_t *length);
void rb_sql_append_name(rb_buffer *sql, const char *name);
/* Appends " ON CONFLICT ..." for an upsert of rows that lack the same fields as `row`. */
void rb_sql_append_upsert(rb_buffer *sql, const rb_insert *insert, const rb_value *row);
/* How many rows, from `first` on, can share a statement, because they lack the same fields as far
 * as that matters. */
size_t rb_insert_run_length(const rb_insert *insert, const rb_rows *rows, size_t first);
/* Whether the statement for `row` must leave the column out, so that it takes its default. */
bool rb_insert_omits(const rb_insert *insert, const rb_value *row, size_t column);
/* Whether an upsert of `row` leaves the column as it is. */
bool rb_insert_keeps_old_value(const rb_insert *insert, const rb_value *row, size_t column);
/* Ends an error's message with the row that it is about. */
void rb_insert_name_row(const rb_insert *insert, const rb_value *row, rb_buffer *message);

#endif
