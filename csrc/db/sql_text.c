#include "db/sql_text.h"

enum { COLUMNS_SHOWN = 8 };

static bool starts_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (unsigned char)c >= 0x80;
}

static const char *after_word(const char *at, bool with_dollars) {
  while (starts_word(*at) || rb_is_digit(*at) || (with_dollars && *at == '$')) at++;
  return at;
}

static const char *after_quoted(const char *at, char closer, bool with_backslashes) {
  for (at++; *at; at++) {
    bool escaped = with_backslashes && *at == '\\' && at[1];
    bool doubled = *at == closer && at[1] == closer;
    if (escaped || doubled) {
      at++;
    } else if (*at == closer) {
      return at + 1;
    }
  }
  return at;
}

static const char *after_comment(const char *at, bool nests) {
  int depth = 1;
  for (at += 2; *at && depth > 0; at++) {
    if (at[0] == '*' && at[1] == '/') {
      depth--;
      at++;
    } else if (nests && at[0] == '/' && at[1] == '*') {
      depth++;
      at++;
    }
  }
  return at;
}

/* PostgreSQL's $tag$...$tag$; NULL if `at` starts none. */
static const char *after_dollar_quoted(const char *at) {
  const char *tag_end = rb_is_digit(at[1]) ? at + 1 : after_word(at + 1, false);
  if (*tag_end != '$') return NULL;
  size_t tag_length = (size_t)(tag_end + 1 - at);
  for (const char *closer = tag_end + 1; *closer; closer++) {
    if (strncmp(closer, at, tag_length) == 0) return closer + tag_length;
  }
  return at + strlen(at);
}

static bool starts_line_comment(const rb_syntax *syntax, const char *at) {
  bool has_dashes = at[0] == '-' && at[1] == '-';
  if (!syntax->has_mysql_comments) return has_dashes;
  return at[0] == '#' || (has_dashes && (unsigned char)at[2] <= ' ');
}

static rb_token token(rb_token kind, const char *start, const char *end, size_t *length) {
  *length = (size_t)(end - start);
  return kind;
}

rb_token rb_sql_token(const rb_syntax *syntax, const char *sql, size_t *length) {
  char c = sql[0];
  if (!c) return token(RB_TOKEN_END, sql, sql, length);
  size_t spaces = strspn(sql, " \t\r\n\f");
  if (spaces) return token(RB_TOKEN_SPACE, sql, sql + spaces, length);
  if (starts_line_comment(syntax, sql)) {
    return token(RB_TOKEN_SPACE, sql, sql + strcspn(sql, syntax->comment_ends), length);
  }
  if (c == '/' && sql[1] == '*') {
    bool is_code = syntax->has_mysql_comments && sql[2 + (sql[2] == 'M')] == '!';
    return token(is_code ? RB_TOKEN_SYMBOL : RB_TOKEN_SPACE, sql,
                 after_comment(sql, syntax->comments_nest), length);
  }
  if (c == '\'') return token(RB_TOKEN_STRING, sql, after_quoted(sql, c, false), length);
  if (syntax->has_escape_strings && (c == 'E' || c == 'e') && sql[1] == '\'') {
    return token(RB_TOKEN_STRING, sql, after_quoted(sql + 1, '\'', true), length);
  }
  const char *dollar_end = syntax->has_dollar_quotes && c == '$' ? after_dollar_quoted(sql) : NULL;
  if (dollar_end) return token(RB_TOKEN_STRING, sql, dollar_end, length);
  if (strchr(syntax->name_quotes, c)) {
    const char *end = c == '[' ? after_quoted(sql, ']', false) : after_quoted(sql, c, false);
    return token(RB_TOKEN_QUOTED_NAME, sql, end, length);
  }
  if (starts_word(c) || rb_is_digit(c))
    return token(RB_TOKEN_WORD, sql, after_word(sql, true), length);
  if (c == '?') return token(RB_TOKEN_POSITIONAL, sql, sql + 1, length);
  if (c == ':' && starts_word(sql[1])) {
    return token(RB_TOKEN_NAMED, sql, after_word(sql + 1, false), length);
  }
  return token(RB_TOKEN_SYMBOL, sql, sql + (c == ':' && sql[1] == ':' ? 2 : 1), length);
}

void rb_sql_append_name(rb_buffer *sql, const char *name) {
  rb_buffer_append_byte(sql, '"');
  for (; *name; name++) {
    if (*name == '"') rb_buffer_append_byte(sql, '"');
    rb_buffer_append_byte(sql, *name);
  }
  rb_buffer_append_byte(sql, '"');
}

static bool absence_matters(const rb_insert *insert, size_t index) {
  const rb_insert_column *column = &insert->columns[index];
  return column->has_default || (insert->upsert && !column->always_replaced);
}

bool rb_insert_keeps_old_value(const rb_insert *insert, const rb_value *row, size_t column) {
  return row[column].type == RB_ABSENT && insert->upsert &&
         !insert->columns[column].always_replaced;
}

bool rb_insert_omits(const rb_insert *insert, const rb_value *row, size_t column) {
  return (rb_is_nil(&row[column]) && insert->columns[column].has_default) ||
         rb_insert_keeps_old_value(insert, row, column);
}

size_t rb_insert_run_length(const rb_insert *insert, const rb_rows *rows, size_t first) {
  const rb_value *model = rb_rows_at(rows, first);
  bool any_matters = false;
  for (size_t column = 0; column < insert->width; column++) {
    any_matters = any_matters || absence_matters(insert, column);
  }
  for (size_t index = first + 1; any_matters && index < rows->count; index++) {
    const rb_value *row = rb_rows_at(rows, index);
    for (size_t column = 0; column < insert->width; column++) {
      if (rb_insert_omits(insert, row, column) != rb_insert_omits(insert, model, column) ||
          rb_insert_keeps_old_value(insert, row, column) !=
              rb_insert_keeps_old_value(insert, model, column)) {
        return index - first;
      }
    }
  }
  return rows->count - first;
}

void rb_sql_append_upsert(rb_buffer *sql, const rb_insert *insert, const rb_value *row) {
  const char *separator = " ON CONFLICT (";
  for (size_t index = 0; index < insert->width; index++) {
    if (!insert->columns[index].is_key) continue;
    rb_buffer_append_text(sql, separator);
    rb_sql_append_name(sql, insert->columns[index].name);
    separator = ", ";
  }
  bool replaces_any = false;
  for (size_t index = 0; index < insert->width; index++) {
    const rb_insert_column *column = &insert->columns[index];
    if (column->is_key || rb_insert_keeps_old_value(insert, row, index)) continue;
    rb_buffer_append_text(sql, replaces_any ? ", " : ") DO UPDATE SET ");
    rb_sql_append_name(sql, column->name);
    rb_buffer_append_text(sql, " = excluded.");
    rb_sql_append_name(sql, column->name);
    replaces_any = true;
  }
  if (!replaces_any) rb_buffer_append_text(sql, ") DO NOTHING");
}

void rb_insert_name_row(const rb_insert *insert, const rb_value *row, rb_buffer *message) {
  for (size_t column = 0; column < insert->width && column < COLUMNS_SHOWN; column++) {
    rb_buffer_format(message, "%s%s = ", column ? ", " : ", for the row ",
                     insert->columns[column].name);
    rb_append_shown(message, &row[column]);
  }
  if (insert->width > COLUMNS_SHOWN) rb_buffer_append_text(message, ", ...");
}
