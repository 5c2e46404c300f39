#include "rows/packing.h"

#include "base/number.h"

#include <stdlib.h>

/* The letters are stored, so they must not follow the order of the types. */
static const char letters[RB_UNFIT + 1] = {
    [RB_ABSENT] = 'a', [RB_BLANK] = 'e',  [RB_NULL] = 'n', [RB_BOOLEAN] = 'y', [RB_INTEGER] = 'i',
    [RB_FLOAT] = 'f',  [RB_TEXT] = 't',   [RB_BLOB] = 'b', [RB_DECIMAL] = 'd', [RB_DIGITS] = 'g',
    [RB_JSON] = 'j',   [RB_NESTED] = 's', [RB_UNFIT] = 'u'};

enum { READ_WIDTH, EXACTNESS, IS_WHOLE, IS_STORED, WIDTH, HEAD_VALUES };
enum { NAME, TYPE, PRECISION, SCALE, ZONED, VERBATIM, COLUMN_VALUES };

static void pack(rb_buffer *out, const rb_value *values, size_t count) {
  for (const rb_value *value = values; value < values + count; value++) {
    int64_t number = rb_has_bytes(value)    ? (int64_t)value->length
                     : rb_is_nothing(value) ? 0
                                            : value->integer;
    rb_buffer_append_byte(out, letters[value->type]);
    rb_append_integer(out, number);
    rb_buffer_append_byte(out, ':');
    if (rb_has_bytes(value)) rb_buffer_append(out, value->bytes, value->length);
  }
}

static bool fail_damaged(rb_error *error) {
  return rb_fail_fatal(error, "state",
                       "an item's origin is damaged; keep what attempt:origin() gave unchanged");
}

/* Takes values off the start of the text. */
static bool unpack(rb_batch *batch, rb_value *text, rb_value *values, size_t count,
                   rb_error *error) {
  const char *end = text->bytes + text->length;
  for (rb_value *value = values; value < values + count; value++) {
    const char *letter = text->length ? memchr(letters, *text->bytes, sizeof letters) : NULL;
    char *colon = NULL;
    int64_t number = letter ? strtoll(text->bytes + 1, &colon, 10) : 0;
    if (!letter || *colon != ':') return fail_damaged(error);
    *value = (rb_value){.type = (rb_type)(letter - letters), .integer = number};
    if (rb_has_bytes(value)) {
      if (number < 0 || number >= end - colon) return fail_damaged(error);
      *value = rb_bytes(value->type, colon + 1, (size_t)number);
    }
    text->bytes = colon + 1 + value->length;
    text->length = (size_t)(end - text->bytes);
    if (!rb_own(&batch->arena, value, error)) return false;
  }
  return true;
}

void rb_pack_schema(rb_buffer *out, const rb_schema *schema) {
  const rb_value head[HEAD_VALUES] = {rb_integer((int64_t)schema->read_width),
                                      rb_integer(schema->exactness), rb_boolean(schema->is_whole),
                                      rb_boolean(schema->is_stored),
                                      rb_integer((int64_t)schema->width)};
  pack(out, head, HEAD_VALUES);
  for (size_t position = 0; position < schema->width; position++) {
    const rb_column *column = &schema->columns[position];
    const rb_value values[COLUMN_VALUES] = {column->name,
                                            rb_integer(column->type),
                                            rb_integer(column->precision),
                                            rb_integer(column->scale),
                                            rb_boolean(column->zoned),
                                            rb_boolean(column->verbatim)};
    pack(out, values, COLUMN_VALUES);
  }
}

void rb_pack_cells(rb_buffer *out, const rb_row *row) {
  pack(out, row->cells, row->schema->width);
}

const rb_schema *rb_unpack_schema(rb_batch *batch, rb_value text, rb_error *error) {
  rb_value head[HEAD_VALUES] = {0};
  if (!unpack(batch, &text, head, HEAD_VALUES, error)) return NULL;
  size_t width = (size_t)head[WIDTH].integer;
  size_t read_width = (size_t)head[READ_WIDTH].integer;
  if (width > text.length || read_width > width || (head[IS_WHOLE].integer && width != 1)) {
    fail_damaged(error);
    return NULL;
  }
  rb_schema *schema = rb_batch_take(batch, sizeof *schema + width * sizeof(rb_column), error);
  if (!schema) return NULL;
  *schema = (rb_schema){.columns = (rb_column *)(schema + 1),
                        .width = width,
                        .read_width = read_width,
                        .exactness = (rb_exactness)head[EXACTNESS].integer,
                        .is_whole = head[IS_WHOLE].integer,
                        .is_stored = head[IS_STORED].integer};
  for (size_t position = 0; position < width; position++) {
    rb_value values[COLUMN_VALUES] = {0};
    if (!unpack(batch, &text, values, COLUMN_VALUES, error)) return NULL;
    schema->columns[position] = (rb_column){.name = values[NAME],
                                            .type = (rb_column_type)values[TYPE].integer,
                                            .precision = (int)values[PRECISION].integer,
                                            .scale = (int)values[SCALE].integer,
                                            .zoned = values[ZONED].integer,
                                            .verbatim = values[VERBATIM].integer};
  }
  return schema;
}

rb_value *rb_unpack_cells(rb_batch *batch, rb_value text, size_t width, rb_error *error) {
  rb_value *cells = rb_batch_take(batch, width * sizeof *cells, error);
  return cells && unpack(batch, &text, cells, width, error) ? cells : NULL;
}
