#include "formats/csv/encode.h"

#include "base/number.h"
#include "base/text.h"
#include "rows/blob.h"

static bool may_need_quotes(const char *text, size_t length, char delimiter) {
  uint64_t odd = 0;
  for (size_t at = 0; at < length; at += sizeof odd) {
    uint64_t word = rb_word_of(text + at, length - at);
    odd |= rb_word_has_less(word, ' ') | rb_word_has(word, '"') | rb_word_has(word, delimiter);
  }
  return odd;
}

static bool needs_quotes(const char *text, size_t length, const rb_csv_style *style) {
  if (rb_is_space(text[0]) || rb_is_space(text[length - 1])) return true;
  if (length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) return true;
  if (!style->is_header && !style->spreadsheet && !may_need_quotes(text, length, *style->delimiter))
    return false;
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
  bool is_like_null =
      style->null && strlen(style->null) == length && !memcmp(style->null, text, length);
  if (length == 0) {
    if (is_like_null) rb_buffer_append_text(out, "\"\"");
    return;
  }
  bool quoted = is_like_null || needs_quotes(text, length, style);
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

static void append_value(rb_buffer *out, const rb_value *value, bool exact,
                         const rb_csv_style *style) {
  if (value->type == RB_INTEGER) {
    rb_append_integer(out, value->integer);
  } else if (value->type == RB_FLOAT) {
    rb_append_float(out, value->number);
  } else if (value->type == RB_BOOLEAN) {
    rb_buffer_append_text(out, value->integer ? "true" : "false");
  } else if (rb_has_digits(value)) {
    rb_buffer_append(out, value->bytes, value->length);
  } else if (value->type == RB_BLOB && exact) {
    rb_buffer_append_text(out, "\\x");
    rb_append_hex(out, value);
  } else if (rb_has_bytes(value)) {
    append_text(out, value->bytes, value->length, style);
  } else if (style->null) {
    rb_buffer_append_text(out, style->null);
  }
}

void rb_csv_append_row(rb_buffer *out, const rb_value *values, size_t count, bool exact,
                       const rb_csv_style *style) {
  size_t start = out->length;
  size_t delimiter_length = strlen(style->delimiter);
  for (const rb_value *value = values; value < values + count; value++) {
    if (value > values) rb_buffer_append(out, style->delimiter, delimiter_length);
    append_value(out, value, exact, style);
  }
  size_t separators = count ? (count - 1) * delimiter_length : 0;
  if (out->length - start == separators) { /* bare separators are no row */
    rb_buffer_truncate(out, start);
    rb_buffer_append_text(out, "\"\"");
    for (size_t index = 1; index < count; index++) rb_buffer_append_text(out, style->delimiter);
  }
  rb_buffer_append_text(out, style->line_end);
}

static bool check_item(const rb_row *row, const rb_picker *columns, bool complete,
                       rb_error *error) {
  if (row->schema->is_whole) {
    rb_fail(error, "encoding", "a CSV row is made of a table, not of ");
    rb_append_shown(&error->message, row->cells);
    return false;
  }
  for (size_t index = 0; index < columns->count; index++) {
    const rb_value *value = &columns->values[index];
    if (value->type < RB_NESTED) continue;
    rb_fail(error, "encoding", "column ");
    rb_append_shown(&error->message, &columns->names[index]);
    rb_buffer_format(&error->message, ": CSV cannot hold %s; turn it into text in the processor",
                     rb_misfit(value));
    return false;
  }
  const rb_value *further = complete ? rb_unpicked(columns, row) : NULL;
  if (!further) return true;
  rb_fail(error, "encoding", "an item has the field ");
  rb_append_shown(&error->message, further);
  rb_buffer_append_text(&error->message,
                        ", which the first items did not, so the CSV file has no column for it; "
                        "list the `columns`, and start a new instance to have this one among them");
  return false;
}

bool rb_csv_append_items(rb_buffer *out, const rb_item *items, size_t count, rb_picker *columns,
                         bool complete, const rb_csv_style *style, rb_error *error) {
  for (const rb_item *item = items; item < items + count; item++) {
    rb_pick(columns, &item->row);
    if (!check_item(&item->row, columns, complete, error)) return false;
    rb_csv_append_row(out, columns->values, columns->count, item->row.schema->exactness == RB_EXACT,
                      style);
  }
  return rb_check_buffer(out, error);
}
