#include "db/page.h"

#include "base/text.h"
#include "rows/decimal.h"
#include "rows/literal.h"
#include "rows/numeral.h"
#include "rows/time.h"

#include <strings.h>

static void make_decimal(rb_page *page, const rb_column *column, rb_value *cell) {
  rb_buffer *out = &page->scratch;
  bool is_number = cell->type == RB_TEXT
                       ? !rb_read_decimal(cell->bytes, cell->length, RB_PLAIN_NOTATION, out)
                       : rb_decimal_from(out, cell);
  if (!is_number || out->failed) return;
  /* SQLite keeps 12.50 as a float, and only its column remembers the places. */
  rb_value decimal = rb_bytes_of(RB_DECIMAL, out);
  size_t places = rb_decimal_places(&decimal);
  if (!places && column->scale) rb_buffer_append_byte(out, '.');
  for (; places < (size_t)column->scale; places++) rb_buffer_append_byte(out, '0');
  *cell = rb_bytes_of(RB_DECIMAL, out);
}

static bool is_json(rb_page *page, const rb_value *text) {
  rb_error ignored = {0};
  bool valid = rb_utf8_prefix(text->bytes, text->length) == text->length &&
               rb_json_decode(&page->json, text, true, &ignored);
  rb_error_free(&ignored);
  return valid;
}

/* A value that is not of its column's type, as SQLite allows, stays what it is. */
static void make_exact(rb_page *page, const rb_column *column, rb_value *cell) {
  rb_buffer_clear(&page->scratch);
  if (column->type == RB_COLUMN_DECIMAL) make_decimal(page, column, cell);
  if (column->type == RB_COLUMN_BOOLEAN && cell->type == RB_INTEGER && (uint64_t)cell->integer <= 1)
    cell->type = RB_BOOLEAN;
  if (cell->type != RB_TEXT) return;
  if (column->type == RB_COLUMN_JSON && is_json(page, cell)) cell->type = RB_JSON;
  if (column->type == RB_COLUMN_TIMESTAMP &&
      !rb_read_timestamp(cell->bytes, cell->length, &(rb_time_rule){0}, &page->scratch)) {
    *cell = rb_text_of(&page->scratch);
  }
}

static void make_plain(rb_value *cell) {
  if (cell->type != RB_DIGITS) return;
  rb_value number = rb_decimal_to_number(cell);
  *cell = number.type == RB_INTEGER || rb_float_spells(cell) ? number : rb_decimal_trim(cell);
}

static bool adopt_schema(rb_page *page, rb_batch *batch, rb_error *error) {
  if (page->generation == batch->generation) return true;
  const rb_schema schema = {.columns = page->rows.columns,
                            .width = page->width - page->hides_last,
                            .read_width = page->width - page->hides_last,
                            .exactness = page->exactness,
                            .is_stored = true};
  page->schema = rb_batch_copy_schema(batch, &schema, error);
  if (page->schema) page->generation = batch->generation;
  return page->schema != NULL;
}

static bool is_void_date(rb_page *page, const rb_column *column, const rb_value *cell) {
  if (!column->has_void_dates || cell->type != RB_TEXT) return false;
  rb_buffer_clear(&page->scratch);
  return rb_read_date(cell->bytes, strcspn(cell->bytes, " "), &(rb_time_rule){0}, &page->scratch);
}

static bool refuse_void_date(rb_page *page, rb_batch *batch, rb_record *record, size_t column,
                             rb_error *error) {
  rb_buffer_clear(&page->scratch);
  rb_append_row_literal(&page->scratch, &record->row);
  record->raw = rb_text_of(&page->scratch);
  if (!rb_check_buffer(&page->scratch, error) || !rb_own(&batch->arena, &record->raw, error))
    return false;
  rb_fail(error, "parse", "the column \"%s\" is %s, which is no day, in the row with %s = ",
          page->rows.columns[column].name.bytes, record->row.cells[column].bytes,
          page->rows.columns[0].name.bytes);
  rb_append_shown(&error->message, record->row.cells);
  rb_buffer_append_text(&error->message, "; mend the row, or make NULL of such dates in the query");
  record->row = (rb_row){0};
  return false;
}

static bool next_row(rb_source *source, rb_batch *batch, rb_record *record, bool *found,
                     rb_error *error) {
  rb_page *page = (rb_page *)source;
  while (page->omitted && page->given < page->count && page->omitted[page->given]) page->given++;
  *found = page->given < page->count;
  if (!*found) return true;
  rb_value *cells = rb_batch_take(batch, page->width * sizeof *cells, error);
  if (!cells || !adopt_schema(page, batch, error)) return false;
  const rb_value *stored = rb_rows_at(&page->rows, page->given++);
  for (size_t index = 0; index < page->width; index++) {
    rb_value *cell = &cells[index];
    *cell = stored[index];
    if (cell->type == RB_NULL) cell->type = RB_BLANK;
    if (page->exactness == RB_EXACT) {
      make_exact(page, &page->rows.columns[index], cell);
    } else {
      make_plain(cell);
    }
    if (!rb_own(&batch->arena, cell, error)) return false;
  }
  record->row = (rb_row){page->schema, cells};
  if (!rb_check_buffer(&page->scratch, error)) return false;
  for (size_t index = 0; index < page->width; index++) {
    if (is_void_date(page, &page->rows.columns[index], &stored[index]))
      return refuse_void_date(page, batch, record, index, error);
  }
  return true;
}

static size_t significant_length(const rb_value *text) {
  size_t length = strlen(text->bytes);
  while (length && text->bytes[length - 1] == ' ') length--;
  return length;
}

static double as_float(const rb_value *number) {
  return number->type == RB_FLOAT ? number->number : (double)number->integer;
}

/* SQLite's collations overlook at most letter case, spaces at the end, and what follows a NUL. */
static bool may_be_equal(const rb_value *a, const rb_value *b) {
  if (a->type == RB_INTEGER && b->type == RB_INTEGER) return a->integer == b->integer;
  if (!rb_has_bytes(a) && !rb_has_bytes(b)) return as_float(a) == as_float(b);
  if (a->type != b->type) return false;
  if (a->type == RB_BLOB) return rb_same_bytes(a, b);
  size_t length = significant_length(a);
  return length == significant_length(b) && strncasecmp(a->bytes, b->bytes, length) == 0;
}

rb_key_fault rb_page_check_keys(const rb_page *page, const rb_page_key *key, size_t *row) {
  const rb_rows *rows = &page->rows;
  for (size_t at = 0; at < rows->count; at++) {
    const rb_value *cells = rb_rows_at(rows, at);
    bool alike = at > 0 && !key->is_ranked;
    *row = at;
    for (size_t index = 0; index < key->width; index++) {
      const rb_value *cell = &cells[key->columns[index]];
      if (cell->type == RB_NULL) return RB_KEY_NULL;
      alike = alike && may_be_equal(cell - rows->width, cell);
    }
    if (alike) return RB_KEYS_ALIKE;
    if (key->is_ranked && cells[rows->width - 1].integer != (int64_t)at + 1)
      return RB_KEY_DUPLICATE;
  }
  return RB_KEYS_SOUND;
}

/* The finalizer of SplitMix64, without which changes to two columns could cancel in a sum. */
static uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31;
}

uint64_t rb_page_digest(const rb_page *page, size_t row) {
  const rb_value *cells = rb_rows_at(&page->rows, row);
  uint64_t digest = 0;
  for (size_t index = 0; index < page->width; index++) {
    const rb_value *cell = &cells[index];
    const rb_value *name = &page->rows.columns[index].name;
    if (rb_is_nothing(cell)) continue;
    /* A float's bits are its `integer`'s. */
    uint64_t value =
        rb_has_bytes(cell) ? rb_hash(cell->bytes, cell->length) : (uint64_t)cell->integer;
    digest += scramble(scramble(value) ^ rb_hash(name->bytes, name->length));
  }
  return digest;
}

void rb_page_begin(rb_page *page) {
  page->source.next = next_row;
}

void rb_page_free(rb_page *page) {
  rb_rows_free(&page->rows);
  rb_buffer_free(&page->scratch);
  rb_json_decoder_free(&page->json);
  *page = (rb_page){.source.next = next_row};
}
