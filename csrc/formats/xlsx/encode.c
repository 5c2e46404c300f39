#include "formats/xlsx/encode.h"

#include "base/number.h"
#include "base/text.h"
#include "rows/blob.h"
#include "rows/decimal.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_SHOWN_PLACES = 30, ESCAPE_LENGTH = sizeof "_x000D_" - 1 };

/* The limit of a cell then counts the text as XML, in which a character may take six. */
enum { MOST_LIKE_MARKUP = 5000 };

static const char TOO_LONG[] = "a text of over 32,767 characters";

/* LibreOffice takes fewer digits than four, and the closing mark may come from another escape. */
static bool starts_escape(const char *at, size_t left) {
  return left > 3 && at[1] == 'x' && isxdigit((unsigned char)at[2]);
}

/* A workbook spells as _xHHHH_ what XML cannot hold, and so must escape text that looks like that.
 * Gives -1 for no escape. */
static int code_to_escape(const char *at, size_t left) {
  unsigned char byte = (unsigned char)*at;
  if (byte < ' ') return byte == '\t' || byte == '\n' ? -1 : byte;
  if (byte == '_') return starts_escape(at, left) ? byte : -1;
  if (byte == 0xEF && at[1] == '\xBF' && (unsigned char)at[2] >= 0xBE) return 0xFFFE | (at[2] & 1);
  return -1;
}

/* Returns NULL, or what a cell cannot hold. */
static const char *append_text(rb_buffer *out, const rb_value *text) {
  size_t characters = 0;
  size_t plain = 0;
  for (size_t at = 0; at < text->length;) {
    const char *bytes = text->bytes + at;
    size_t width = (unsigned char)*bytes < 0x80 ? 1 : rb_utf8_width(bytes, text->length - at);
    if (width == 0) return "text that is not UTF-8";
    int code = code_to_escape(bytes, text->length - at);
    characters += code >= 0 ? ESCAPE_LENGTH : 1 + (size_t)(width == 4);
    if (characters > RB_XLSX_MAX_CHARACTERS) return TOO_LONG;
    if (code >= 0) {
      rb_buffer_append(out, text->bytes + plain, at - plain);
      rb_buffer_format(out, "_x%04X_", (unsigned)code);
      plain = at + width;
    }
    at += width;
  }
  if (characters > MOST_LIKE_MARKUP && rb_xlsx_is_like_markup(text->bytes, text->length))
    return "a text within <r> and </r> of over 5,000 characters";
  rb_buffer_append(out, text->bytes + plain, text->length - plain);
  return NULL;
}

/* A spreadsheet keeps 15 digits of a number. One with more stays whole as text. */
static bool fits_cell(const rb_value *digits) {
  return rb_decimal_whole_digits(digits) <= RB_FLOAT_DIGITS &&
         rb_decimal_places(digits) <= MOST_SHOWN_PLACES &&
         rb_decimal_significant_digits(digits) <= RB_FLOAT_DIGITS;
}

static char kind_of_float(rb_xlsx_encoder *encoder, double number, size_t spelled_length) {
  if (!isfinite(number)) return RB_XLSX_CELL_TEXT;
  if (spelled_length <= RB_FLOAT_DIGITS) return RB_XLSX_CELL_FLOAT;
  char text[RB_FLOAT_TEXT_SIZE];
  snprintf(text, sizeof text, "%.16G", number);
  double written = strtod(text, NULL);
  if (written == number || (encoder->rounds_floats && isfinite(written))) return RB_XLSX_CELL_FLOAT;
  encoder->has_float_as_text = true;
  return RB_XLSX_CELL_TEXT;
}

/* `*kind` comes as that of text. */
static const char *append_value(rb_buffer *out, rb_xlsx_encoder *encoder, const rb_value *value,
                                char *kind) {
  char spelling[RB_INTEGER_TEXT_SIZE];
  rb_value digits = *value;
  if (value->type == RB_INTEGER)
    digits = rb_bytes(RB_DECIMAL, spelling, rb_format_integer(value->integer, spelling));
  if (value->type >= RB_NESTED) return rb_misfit(value);
  if (rb_has_digits(&digits)) {
    bool is_float = value->type == RB_DIGITS && rb_decimal_places(value) && rb_float_holds(value);
    *kind = fits_cell(&digits) ? RB_XLSX_CELL_DIGITS : RB_XLSX_CELL_TEXT;
    if (is_float) *kind = kind_of_float(encoder, rb_decimal_to_float(value), value->length);
    return append_text(out, &digits);
  }
  if (value->type == RB_FLOAT) {
    size_t start = out->length;
    rb_append_float(out, value->number);
    *kind = kind_of_float(encoder, value->number, out->length - start);
  } else if (value->type == RB_BOOLEAN) {
    *kind = RB_XLSX_CELL_BOOLEAN;
    rb_buffer_append_text(out, value->integer ? "true" : "false");
  } else if (value->type == RB_BLOB) {
    if (value->length > (RB_XLSX_MAX_CHARACTERS - 2) / 2) return TOO_LONG;
    rb_buffer_append_text(out, "\\x");
    rb_append_hex(out, value);
  } else if (rb_has_bytes(value) && value->length) {
    return append_text(out, value);
  } else {
    *kind = RB_XLSX_CELL_EMPTY;
  }
  return NULL;
}

static const char *append_cell(rb_buffer *out, rb_xlsx_encoder *encoder, const rb_value *value,
                               char kind) {
  size_t start = out->length;
  rb_buffer_append(out, (char[RB_XLSX_CELL_HEAD]){0}, RB_XLSX_CELL_HEAD);
  const char *misfit = value ? append_value(out, encoder, value, &kind) : NULL;
  if (out->failed) return NULL;
  size_t length = out->length - start - RB_XLSX_CELL_HEAD;
  out->data[start] = kind;
  for (size_t byte = 1; byte < RB_XLSX_CELL_HEAD; byte++, length >>= 8)
    out->data[start + byte] = (char)length;
  return misfit;
}

static bool check_fields(const rb_row *row, const rb_picker *columns, bool complete,
                         rb_error *error) {
  if (row->schema->is_whole) {
    rb_fail(error, "encoding", "a sheet's row is made of a table, not of ");
    rb_append_shown(&error->message, row->cells);
    return false;
  }
  const rb_value *further = complete ? rb_unpicked(columns, row) : NULL;
  if (!further) return true;
  rb_fail(error, "encoding", "an item has the field ");
  rb_append_shown(&error->message, further);
  rb_buffer_append_text(&error->message,
                        ", which the first items did not, so the sheet has no column for it; list "
                        "the `columns`, and start a new instance to have this one among them");
  return false;
}

bool rb_xlsx_append_items(rb_buffer *out, const rb_item *items, size_t count,
                          rb_xlsx_encoder *encoder, rb_error *error) {
  rb_picker *columns = encoder->columns;
  for (const rb_item *item = items; item < items + count; item++) {
    rb_pick(columns, &item->row);
    if (!check_fields(&item->row, columns, encoder->complete, error)) return false;
    size_t start = out->length;
    for (size_t index = 0; index < columns->count; index++) {
      const char *misfit =
          append_cell(out, encoder, &columns->values[index], encoder->text_kinds[index]);
      if (!misfit) continue;
      rb_fail(error, "encoding", "column ");
      rb_append_shown(&error->message, &columns->names[index]);
      rb_buffer_format(&error->message, ": a cell cannot hold %s; change it in the processor",
                       misfit);
      return false;
    }
    encoder->has_empty_row |= out->length - start == columns->count * RB_XLSX_CELL_HEAD;
    append_cell(out, encoder, NULL, RB_XLSX_ROW_END);
  }
  return rb_check_buffer(out, error);
}
