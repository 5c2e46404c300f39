#include "formats/xlsx/read.h"

#include "formats/xlsx/number.h"
#include "formats/xlsx/sheet.h"

static bool cut(rb_parser *parser, rb_error *error) {
  return rb_parser_next_fields(parser, error);
}

/* Puts the sheet and the cell before the error's message. */
static bool fail_at(const rb_parser *parser, size_t column, rb_error *error) {
  char letters[4] = "";
  size_t start = sizeof letters - 1;
  for (column++; column && start; column = (column - 1) / 26)
    letters[--start] = (char)('A' + (column - 1) % 26);
  return !error->fatal && rb_fail(error, "parse", "sheet \"%s\", cell %s%lld: %s",
                                  parser->window.input.unpacked->member, letters + start,
                                  (long long)parser->line, rb_buffer_text(&error->message));
}

static bool fail_on_error(const rb_value *cell, rb_error *error) {
  int length = cell->length < 40 ? (int)cell->length : 40;
  if (rb_same_bytes(cell, &(rb_value){.bytes = "#UNCALCULATED!", .length = 14}))
    return rb_fail(error, "parse",
                   "its formula has no stored result; open the workbook in a spreadsheet program, "
                   "recalculate it, and save it");
  return rb_fail(error, "parse", "it holds the error %.*s; mend it, or list \"%.*s\" in `null`",
                 length, cell->bytes, length, cell->bytes);
}

static bool is_time(const rb_value *cell) {
  return memchr(cell->bytes, ':', cell->length) || rb_xlsx_starts_with_date(cell);
}

/* A spreadsheet shows 15 digits, and so hides that its 0.1 + 0.2 is 0.30000000000000004. */
static bool spell_as_shown(rb_value *cell, rb_buffer *scratch, rb_batch *batch, rb_error *error) {
  if (cell->length <= RB_FLOAT_DIGITS && !memchr(cell->bytes, 'e', cell->length)) return true;
  rb_buffer_clear(scratch);
  if (rb_read_decimal(cell->bytes, cell->length, RB_PLAIN_NOTATION, scratch)) return true;
  rb_value exact = rb_bytes_of(RB_DECIMAL, scratch);
  if (!rb_check_buffer(scratch, error) || !rb_own(&batch->arena, &exact, error)) return false;
  exact = rb_decimal_trim(&exact);
  size_t digits = rb_decimal_significant_digits(&exact);
  size_t places = rb_decimal_places(&exact);
  size_t hidden = digits > RB_FLOAT_DIGITS ? digits - RB_FLOAT_DIGITS : 0;
  rb_buffer_clear(scratch);
  rb_decimal_round(scratch, &exact, places > hidden ? places - hidden : 0, RB_HALF_UP);
  rb_value shown = rb_bytes_of(RB_DECIMAL, scratch);
  *cell = rb_decimal_trim(&shown);
  cell->type = RB_TEXT;
  return rb_check_buffer(scratch, error) && rb_own(&batch->arena, cell, error);
}

static bool fit_time(rb_column_type type, rb_value *cell, rb_buffer *scratch, rb_batch *batch,
                     rb_error *error) {
  enum { DATE_LENGTH = 10 };
  if (type == RB_COLUMN_DATE) rb_xlsx_drop_midnight(cell);
  if (type != RB_COLUMN_TIMESTAMP || cell->length != DATE_LENGTH) return true;
  rb_buffer_clear(scratch);
  rb_buffer_format(scratch, "%.*sT00:00:00", DATE_LENGTH, cell->bytes);
  *cell = rb_text_of(scratch);
  return rb_check_buffer(scratch, error) && rb_own(&batch->arena, cell, error);
}

static rb_column_type own_type(const rb_value *cell) {
  int64_t integer = 0;
  if (*cell->bytes == 't' || *cell->bytes == 'f') return RB_COLUMN_BOOLEAN;
  if (is_time(cell)) return RB_COLUMN_STRING;
  if (memchr(cell->bytes, '.', cell->length) || memchr(cell->bytes, 'e', cell->length))
    return RB_COLUMN_NUMBER;
  return rb_read_integer(cell->bytes, cell->length, RB_PLAIN_NOTATION, &integer)
             ? RB_COLUMN_STRING
             : RB_COLUMN_INTEGER;
}

/* A column's marks and `format` say how its text is spelled, and do not apply to typed cells. */
static bool convert_cell(rb_file_reader *reader, rb_cell_rule rule, bool is_text, rb_value *cell,
                         rb_batch *batch, rb_error *error) {
  rb_column_type type = rule.column.type;
  if (is_text || !cell->length || rb_cells_is_null(&reader->cells, cell)) {
    if (type == RB_COLUMN_ANY) rule.column.type = RB_COLUMN_STRING;
  } else if (*cell->bytes == '#') {
    return fail_on_error(cell, error);
  } else {
    rule.notation = *RB_PLAIN_NOTATION;
    if (type == RB_COLUMN_ANY) {
      rule.column.type = own_type(cell);
    } else if (is_time(cell)) {
      rule.time.format = NULL;
      if (!fit_time(type, cell, &reader->scratch, batch, error)) return false;
    } else if (type != RB_COLUMN_NUMBER && !spell_as_shown(cell, &reader->scratch, batch, error)) {
      return false;
    }
  }
  return rb_cells_convert(&reader->cells, &rule, cell, batch, error);
}

/* Without `columns` every cell is to be read. The rules are then in the sheet's order. */
static bool check_headings(const rb_file_reader *reader, rb_error *error) {
  const rb_cells *cells = &reader->cells;
  const rb_split *split = &reader->parser.split;
  if (cells->width && cells->rules[0].column.type != RB_COLUMN_ANY) return true;
  for (size_t column = 0, index = 0; column < split->count; column++) {
    if (index < cells->width && cells->rules[index].from == column) {
      index++;
    } else if (split->fields[column].length) {
      rb_fail(error, "parse",
              "its column has no heading; give it one, or declare the `columns` that you want");
      return fail_at(&reader->parser, column, error);
    }
  }
  return true;
}

/* A reject is printed as CSV, whose records are as wide as its header. */
static bool pad_raw(const rb_file_reader *reader, rb_batch *batch, rb_value *raw, rb_error *error) {
  size_t count = reader->parser.split.count;
  if (count >= reader->cells.header_fields) return true;
  size_t missing = reader->cells.header_fields - count;
  char *padded = rb_batch_take(batch, raw->length + missing, error);
  if (!padded) return false;
  memcpy(padded, raw->bytes, raw->length);
  memset(padded + raw->length, ',', missing);
  *raw = rb_bytes(RB_TEXT, padded, raw->length + missing);
  return true;
}

/* A second table may have the same headings in another order. */
static void doubt_repeated_header(rb_file_reader *reader) {
  const rb_value *heading = &reader->cells.heading;
  const rb_split *split = &reader->parser.split;
  if (reader->parser.raw.length != heading->length) return;
  if (rb_parser_is_at(&reader->parser, heading)) {
    rb_file_reader_doubt(reader, RB_DOUBT_REPEATED_HEADER,
                         "this row repeats the header; set repeated_header = \"skip\" to pass over "
                         "such rows, or repeated_header = \"keep\"");
    return;
  }
  for (const rb_field *field = split->fields; field < split->fields + split->count; field++) {
    if (field->length && (!field->quoted || field->has_escapes ||
                          !memmem(heading->bytes, heading->length, field->bytes - 1,
                                  field->length + 2))) /* with its quotes */
      return;
  }
  rb_file_reader_doubt(reader, RB_DOUBT_REPEATED_HEADER,
                       "this row has the headings in another order; move its table to a sheet of "
                       "its own, or set repeated_header = \"keep\" if it is a record");
}

static bool convert(rb_file_reader *reader, rb_batch *batch, rb_record *record, rb_error *error) {
  const rb_split *split = &reader->parser.split;
  if (!pad_raw(reader, batch, &record->raw, error) || !check_headings(reader, error) ||
      !rb_file_reader_start_cells(reader, batch, record, error))
    return false;
  for (size_t index = 0; index < reader->cells.width; index++) {
    const rb_cell_rule *rule = &reader->cells.rules[index];
    rb_field field =
        rule->from < split->count ? split->fields[rule->from] : (rb_field){.bytes = ""};
    rb_value *cell = &record->row.cells[index];
    *cell = rb_bytes(RB_TEXT, field.bytes, field.length);
    if (!rb_own(&batch->arena, cell, error) ||
        !convert_cell(reader, *rule, field.quoted, cell, batch, error))
      return fail_at(&reader->parser, rule->from, error);
  }
  if (rb_file_reader_watches(reader, RB_DOUBT_REPEATED_HEADER)) doubt_repeated_header(reader);
  return true;
}

const rb_format rb_xlsx_format = {
    .name = "xlsx", .cut = cut, .convert = convert, .codec = &rb_xlsx_sheet_codec};
