#include "formats/typing.h"

#include "base/number.h"
#include "formats/json/encode.h"
#include "formats/xlsx/number.h"
#include "rows/census.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool match(rb_typing *typing, rb_batch *batch, const rb_schema *inner, rb_error *error) {
  size_t width = typing->cells.width;
  rb_schema *schema = rb_batch_copy_schema(batch, inner, error);
  size_t *positions = rb_batch_take(batch, inner->width * sizeof *positions, error);
  if (!schema || !positions) return false;
  for (size_t position = 0, at = 0; position < inner->width; position++, at++) {
    rb_column *column = &schema->columns[position];
    size_t tried = 0;
    while (tried < width &&
           rb_compare_values(&typing->rules[(at + tried) % width].field, &column->name))
      tried++;
    at = positions[position] = tried < width ? (at + tried) % width : width;
    if (at == width) continue;
    const rb_column *chosen = &typing->cells.rules[at].column;
    if (chosen->type != RB_COLUMN_ANY) *column = *chosen;
    column->name = chosen->name;
    if (!rb_own(&batch->arena, &column->name, error)) return false;
  }
  schema->exactness = RB_EXACT;
  typing->inner_schema = inner;
  typing->generation = batch->generation;
  typing->schema = schema;
  typing->positions = positions;
  return true;
}

static bool refuse(const rb_typing *typing, size_t at, const rb_value *value, rb_error *error) {
  const rb_typing_rule *rule = &typing->rules[at];
  rb_fail(error, rule->is_inferred ? "input_changed" : "parse",
          "column \"%s\": ", typing->cells.rules[at].column.name.bytes);
  rb_append_shown(&error->message, value);
  rb_buffer_format(&error->message, " %s", rule->misfit);
  error->fatal = rule->is_inferred;
  return false;
}

static bool is_of_type(const rb_value *value, rb_column_type type) {
  static const rb_column_type types[RB_UNFIT + 1] = {
      [RB_BOOLEAN] = RB_COLUMN_BOOLEAN, [RB_INTEGER] = RB_COLUMN_INTEGER,
      [RB_FLOAT] = RB_COLUMN_NUMBER,    [RB_BLOB] = RB_COLUMN_BLOB,
      [RB_DECIMAL] = RB_COLUMN_DECIMAL, [RB_JSON] = RB_COLUMN_JSON};
  return types[value->type] == type;
}

/* A typed value as JSON, which for a number or a truth is also its plain text. */
static bool spell(rb_typing *typing, size_t at, rb_value *cell, rb_batch *batch, rb_error *error) {
  rb_buffer *scratch = &typing->cells.scratch;
  rb_buffer_clear(scratch);
  if (cell->type == RB_FLOAT && !isfinite(cell->number) &&
      typing->cells.rules[at].column.type == RB_COLUMN_STRING) {
    *cell = rb_text(isnan(cell->number) ? "NaN" : cell->number > 0 ? "Infinity" : "-Infinity");
    return true;
  }
  if (cell->type == RB_BLOB || !rb_json_append(scratch, cell))
    return refuse(typing, at, cell, error);
  *cell = rb_text_of(scratch);
  return rb_check_buffer(scratch, error) && rb_own(&batch->arena, cell, error);
}

/* A column that is neither text nor numbers to its database may still make a number of text. */
static bool keeps_text(const rb_value *text, rb_buffer *scratch) {
  rb_value trimmed = rb_trimmed(*text);
  rb_buffer_clear(scratch);
  if (rb_read_decimal(trimmed.bytes, trimmed.length, RB_PLAIN_NOTATION, scratch)) return true;
  return rb_numeral_shape(text, RB_PLAIN_NOTATION, scratch) == (RB_SHAPE_NUMERAL | RB_SHAPE_SHORT);
}

/* Most text is its own value's spelling, and needs no conversion. */
static bool is_verbatim(const rb_cell_rule *rule, unsigned shape, const rb_value *text) {
  if (rule->column.type == RB_COLUMN_DATE) return shape == RB_SHAPE_DAY;
  return rule->column.type == RB_COLUMN_DECIMAL &&
         !(shape & (RB_SHAPE_GROUPED | RB_SHAPE_EXPONENT)) && rule->notation.decimal == '.' &&
         text->bytes[*text->bytes == '-'] != '.';
}

static bool convert_text(rb_typing *typing, size_t at, rb_cell_rule *rule, rb_value *cell,
                         rb_batch *batch, rb_error *error) {
  rb_buffer *scratch = &typing->cells.scratch;
  unsigned allowed = typing->rules[at].shapes;
  rb_column_type type = rule->column.type;
  if (type == RB_COLUMN_STRING)
    return !allowed || keeps_text(cell, scratch) || refuse(typing, at, cell, error);
  *cell = rb_trimmed(*cell);
  if (allowed && cell->length) {
    unsigned shape = type == RB_COLUMN_DATE || type == RB_COLUMN_TIMESTAMP
                         ? rb_time_shape(cell, rule->time.format, scratch)
                         : rb_numeral_shape(cell, &rule->notation, scratch);
    if (!shape || shape & ~allowed)
      return rb_check_buffer(scratch, error) && refuse(typing, at, cell, error);
    if (is_verbatim(rule, shape, cell)) {
      cell->type = type == RB_COLUMN_DATE ? RB_TEXT : RB_DECIMAL;
      return true;
    }
  }
  return rb_cells_convert(&typing->cells, rule, cell, batch, error);
}

static double as_shown(double number) {
  char text[RB_FLOAT_TEXT_SIZE];
  snprintf(text, sizeof text, "%.*e", RB_FLOAT_DIGITS - 1, number);
  return fabs(number) < 1e15 ? strtod(text, NULL) : number;
}

static bool convert(rb_typing *typing, size_t at, bool is_text, rb_value *cell, rb_batch *batch,
                    rb_error *error) {
  rb_cell_rule *rule = &typing->cells.rules[at];
  rb_column_type type = rule->column.type;
  if (type != RB_COLUMN_ANY && cell->type == RB_TEXT && is_text && !cell->length &&
      !rule->quoted_is_text)
    cell->type = RB_BLANK;
  if (rb_is_nothing(cell)) {
    return !rule->required || rb_fail(error, "parse", "column \"%s\" has no value, and needs one",
                                      rule->column.name.bytes);
  }
  if (type == RB_COLUMN_ANY) return true;
  bool is_of_sheet = typing->rules[at].is_of_sheet;
  if (is_of_sheet && cell->type == RB_FLOAT && type != RB_COLUMN_NUMBER)
    cell->number = as_shown(cell->number);
  if (is_of_sheet && cell->type == RB_TEXT && type == RB_COLUMN_DATE) rb_xlsx_drop_midnight(cell);
  if (is_of_sheet && cell->type == RB_TEXT && rule->time.format && rb_xlsx_starts_with_date(cell)) {
    rb_cell_rule iso = *rule;
    iso.time.format = NULL;
    return convert_text(typing, at, &iso, cell, batch, error);
  }
  if (cell->type == RB_TEXT && (is_text || type != RB_COLUMN_JSON))
    return convert_text(typing, at, rule, cell, batch, error);
  if (is_of_type(cell, type) && !rule->has_scale) return true;
  if (!spell(typing, at, cell, batch, error)) return false;
  rb_notation notation = rule->notation;
  rule->notation = *RB_PLAIN_NOTATION;
  bool ok = convert_text(typing, at, rule, cell, batch, error);
  rule->notation = notation;
  return ok;
}

static bool convert_row(rb_typing *typing, rb_batch *batch, rb_row *row, rb_error *error) {
  const rb_schema *inner = row->schema;
  bool is_matched = inner == typing->inner_schema && batch->generation == typing->generation;
  if (!is_matched && !match(typing, batch, inner, error)) return false;
  row->schema = typing->schema;
  for (size_t position = 0; position < inner->width; position++) {
    size_t at = typing->positions[position];
    bool is_text = rb_is_text_field(inner, position);
    if (at < typing->cells.width &&
        !convert(typing, at, is_text, &row->cells[position], batch, error))
      return false;
  }
  return true;
}

/* A database's row has no line, so its first column stands for it. */
static void name_place(const rb_record *record, rb_error *error) {
  rb_buffer message = {0};
  if (record->file) {
    rb_buffer_format(&message, "%s, line %" PRId64, record->file->path.bytes, record->line);
  } else {
    rb_buffer_append_text(&message, "the row whose ");
    rb_append_shown(&message, &record->row.schema->columns[0].name);
    rb_buffer_append_text(&message, " is ");
    rb_append_shown(&message, record->row.cells);
  }
  rb_buffer_format(&message, ": %s", rb_buffer_text(&error->message));
  rb_buffer_free(&error->message);
  error->message = message;
}

static bool next_record(rb_source *source, rb_batch *batch, rb_record *record, bool *found,
                        rb_error *error) {
  rb_typing *typing = (rb_typing *)source;
  if (!typing->inner)
    return rb_fail_fatal(error, "io", "the reader was closed while its step was running");
  if (!typing->inner->next(typing->inner, batch, record, found, error)) return false;
  if (!*found || record->row.schema->is_whole || convert_row(typing, batch, &record->row, error))
    return true;
  name_place(record, error);
  record->row = (rb_row){0};
  return false;
}

bool rb_typing_lay_out(rb_typing *typing, size_t width, rb_error *error) {
  typing->source.next = next_record;
  typing->rules = calloc(width + 1, sizeof *typing->rules);
  return typing->rules ? rb_cells_lay_out(&typing->cells, width, 0, error) : rb_fail_memory(error);
}

void rb_typing_free(rb_typing *typing) {
  rb_cells_free(&typing->cells);
  free(typing->rules);
  *typing = (rb_typing){.source.next = next_record};
}
