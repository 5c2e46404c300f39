#include "formats/csv/encode.h"

#include "base/number.h"
#include "formats/text/scanner.h"

static bool needs_quotes(const char *text, size_t length, const rb_csv_style *style) {
  if (rb_is_space(text[0]) || rb_is_space(text[length - 1])) return true;
  if (length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) return true;
  for (size_t i = 0; i < length; i++) {
    char byte = text[i];
    if (byte == style->delimiter[0] || byte == '"' || byte == '\n' || byte == '\r') return true;
    /* A spreadsheet may split at another delimiter than ours, and find a formula behind it. */
    if ((style->is_header || style->spreadsheet) && byte && strchr(",;\t|", byte)) return true;
  }
  return false;
}

static bool looks_like_formula(const char *text, size_t length) {
  size_t at = 0;
  while (at < length && (unsigned char)text[at] <= ' ') at++;
  return text[0] == '\t' || text[0] == '\r' || (at < length && strchr("=+-@", text[at]));
}

static void append_text(rb_buffer *out, const char *text, size_t length,
                        const rb_csv_style *style) {
  if (length == 0) return;
  bool quoted = needs_quotes(text, length, style);
  if (quoted) rb_buffer_append_byte(out, '"');
  if (style->spreadsheet && looks_like_formula(text, length)) rb_buffer_append_byte(out, '\'');
  const char *end = text + length;
  for (const char *quote; quoted && (quote = memchr(text, '"', (size_t)(end - text)));) {
    rb_buffer_append(out, text, (size_t)(quote + 1 - text));
    rb_buffer_append_byte(out, '"');
    text = quote + 1;
  }
  rb_buffer_append(out, text, (size_t)(end - text));
  if (quoted) rb_buffer_append_byte(out, '"');
}

static bool is_empty(const rb_value *value) {
  return value->type == RB_ABSENT || value->type == RB_NULL ||
         (value->type == RB_TEXT && value->length == 0);
}

void rb_csv_append_row(rb_buffer *out, const rb_value *values, size_t count,
                       const rb_csv_style *style) {
  size_t leading_empty = 0;
  while (leading_empty < count && is_empty(&values[leading_empty])) leading_empty++;
  if (leading_empty == count) rb_buffer_append_text(out, "\"\""); /* bare separators are no row */
  size_t delimiter_length = strlen(style->delimiter);
  for (const rb_value *value = values; value < values + count; value++) {
    if (value > values) rb_buffer_append(out, style->delimiter, delimiter_length);
    if (value->type == RB_TEXT) append_text(out, value->bytes, value->length, style);
    if (value->type == RB_INTEGER) rb_append_integer(out, value->integer);
    if (value->type == RB_FLOAT) rb_append_float(out, value->number);
    if (value->type == RB_BOOLEAN) rb_buffer_append_text(out, value->integer ? "true" : "false");
  }
  rb_buffer_append_text(out, style->line_end);
}
