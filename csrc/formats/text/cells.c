#include "formats/text/cells.h"

#include "base/text.h"
#include "rows/blob.h"

#include <stdlib.h>

enum { SHOWN_VALUE_BYTES = 60 };

static const char *read_boolean(const char *text, size_t length, int64_t *truth) {
  static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
  char lower[sizeof "false"] = "";
  for (size_t i = 0; i < length && length < sizeof lower; i++)
    lower[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] | 0x20 : text[i]);
  for (size_t i = 0; i < RB_COUNT(words); i++) {
    *truth = (int64_t)(i % 2);
    if (strlen(words[i]) == length && strcmp(words[i], lower) == 0) return NULL;
  }
  return "is not true or false, yes or no, 1 or 0";
}

static const char *read_decimal(const rb_cell_rule *rule, const rb_value *text, rb_buffer *out) {
  const char *problem = rb_read_decimal(text->bytes, text->length, &rule->notation, out);
  rb_value decimal = rb_bytes_of(RB_DECIMAL, out);
  size_t scale = (size_t)rule->column.scale;
  if (problem || out->failed || !rule->has_scale || rb_decimal_places(&decimal) == scale)
    return problem;
  rb_value trimmed = rb_decimal_trim(&decimal);
  if (!rule->rounds && rb_decimal_places(&trimmed) > scale)
    return "has more places than the column's `scale`; raise that, or set `round`";
  rb_buffer rounded = {0};
  rb_decimal_round(&rounded, &decimal, scale, rule->rounding);
  rb_buffer_free(out);
  *out = rounded;
  return NULL;
}

/* The types whose values have other bytes than their text. */
static const char *respell(const rb_cell_rule *rule, const rb_value *text, rb_buffer *out,
                           rb_type *type) {
  *type = RB_TEXT;
  switch (rule->column.type) {
  case RB_COLUMN_DATE:
    return rb_read_date(text->bytes, text->length, &rule->time, out);
  case RB_COLUMN_TIMESTAMP:
    return rb_read_timestamp(text->bytes, text->length, &rule->time, out);
  case RB_COLUMN_DECIMAL:
    *type = RB_DECIMAL;
    return read_decimal(rule, text, out);
  default:
    *type = RB_BLOB;
    return rb_read_blob(text->bytes, text->length, rule->time.format, out);
  }
}

static bool refuse(const rb_cell_rule *rule, const rb_value *text, const char *problem,
                   rb_error *error) {
  rb_fail(error, "parse", "column \"%s\": \"", rule->column.name.bytes);
  rb_append_printable(&error->message, text->bytes, text->length, SHOWN_VALUE_BYTES);
  rb_buffer_format(&error->message, "\" %s", problem);
  return false;
}

static bool check_json(rb_cells *cells, const rb_cell_rule *rule, const rb_value *text,
                       rb_error *error) {
  rb_error cause = {0};
  if (rb_json_decode(&cells->json, text, true, &cause)) return true;
  refuse(rule, text, "is not JSON: ", error);
  rb_buffer_append_text(&error->message, rb_buffer_text(&cause.message));
  if (cause.fatal) rb_error_move(error, &cause);
  rb_error_free(&cause);
  return false;
}

static bool read_typed(rb_cells *cells, const rb_cell_rule *rule, rb_value *cell, rb_batch *batch,
                       rb_error *error) {
  const rb_value text = *cell;
  const char *problem = NULL;
  switch (rule->column.type) {
  case RB_COLUMN_INTEGER:
    cell->type = RB_INTEGER;
    problem = rb_read_integer(text.bytes, text.length, &rule->notation, &cell->integer);
    break;
  case RB_COLUMN_NUMBER:
    cell->type = RB_FLOAT;
    problem =
        rb_read_float(text.bytes, text.length, &rule->notation, &cells->scratch, &cell->number);
    break;
  case RB_COLUMN_BOOLEAN:
    cell->type = RB_BOOLEAN;
    problem = read_boolean(text.bytes, text.length, &cell->integer);
    break;
  case RB_COLUMN_JSON:
    cell->type = RB_JSON;
    return check_json(cells, rule, &text, error);
  default: {
    rb_type type = RB_TEXT;
    rb_buffer_clear(&cells->scratch);
    problem = respell(rule, &text, &cells->scratch, &type);
    *cell = rb_bytes_of(type, &cells->scratch);
    if (!rb_own(&batch->arena, cell, error)) return false;
  }
  }
  if (cells->scratch.failed) return rb_fail_memory(error);
  return !problem || refuse(rule, &text, problem, error);
}

bool rb_cells_is_null(const rb_cells *cells, const rb_value *text) {
  for (size_t index = 0; index < cells->null_count; index++) {
    if (rb_same_bytes(&cells->nulls[index], text)) return true;
  }
  return false;
}

void rb_cells_keep_text(const rb_cells *cells, rb_cell_rule *rule, rb_value *cell) {
  if (cells->trim) *cell = rb_trimmed(*cell);
  rule->filled = true;
}

bool rb_cells_convert(rb_cells *cells, rb_cell_rule *rule, rb_value *cell, rb_batch *batch,
                      rb_error *error) {
  bool is_string = rule->column.type == RB_COLUMN_STRING;
  if (cells->trim || !is_string) *cell = rb_trimmed(*cell);
  if ((cell->length == 0 && rule->empty_is_nil) || rb_cells_is_null(cells, cell)) {
    cell->type = RB_BLANK;
    return !rule->required ||
           refuse(rule, cell, "is no value, and the column is `required`", error);
  }
  rule->filled = true;
  return is_string || read_typed(cells, rule, cell, batch, error);
}

bool rb_cells_lay_out(rb_cells *cells, size_t width, size_t null_count, rb_error *error) {
  cells->rules = cells->all_rules = calloc(width + 1, sizeof *cells->rules);
  cells->nulls = calloc(null_count + 1, sizeof *cells->nulls);
  if (!cells->rules || !cells->nulls) return rb_fail_memory(error);
  cells->width = cells->rule_count = width;
  cells->null_count = null_count;
  return true;
}

bool rb_cells_add_kinds(rb_cells *cells, size_t count, rb_error *error) {
  cells->kinds = calloc(count + 1, sizeof *cells->kinds);
  if (!cells->kinds) return rb_fail_memory(error);
  cells->kind_count = count;
  return true;
}

bool rb_cells_choose_kind(rb_cells *cells, rb_value text, bool is_field, rb_error *error) {
  enum { SHOWN_START_BYTES = 12 };
  rb_cell_rule *rules = cells->all_rules;
  if (is_field) text = rb_trimmed(text);
  for (rb_record_kind *kind = cells->kinds; kind < cells->kinds + cells->kind_count; kind++) {
    bool fits = is_field ? text.length == kind->name.length : text.length >= kind->name.length;
    if (fits && memcmp(text.bytes, kind->name.bytes, kind->name.length) == 0) {
      cells->kind = kind;
      cells->rules = rules;
      cells->width = kind->width;
      return true;
    }
    rules += kind->width;
  }
  rb_fail(error, "parse", "the record starts with \"");
  rb_append_printable(&error->message, text.bytes, text.length, SHOWN_START_BYTES);
  rb_buffer_append_text(&error->message, "\", which names none of the `layouts`; add one for it, "
                                         "or pass over a title with `skip_lines`");
  return false;
}

void rb_cells_free(rb_cells *cells) {
  for (size_t index = 0; index < cells->rule_count; index++)
    free(cells->all_rules[index].time.zone);
  free(cells->all_rules);
  free(cells->kinds);
  free(cells->nulls);
  rb_buffer_free(&cells->scratch);
  rb_json_decoder_free(&cells->json);
  *cells = (rb_cells){0};
}
