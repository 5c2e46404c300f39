/* Records whose fields lie at fixed positions in a line. */
#include "formats/format.h"

/* A file's only line is this long before it is doubted in spite of its line end. */
enum { LONG_LINE_BYTES = 1000 };

static bool cut(rb_parser *parser, rb_error *error) {
  return rb_parser_next_line(parser, false, error);
}

static bool check_length(const rb_parser *parser, rb_error *error) {
  rb_place end = {0};
  rb_ruler_move(&parser->ruler, &parser->raw, SIZE_MAX, &end);
  return end.units == parser->record_length ||
         rb_fail(error, "parse", "the record has %zu %s, but `record_length` is %zu; mend the file",
                 end.units, parser->ruler.unit == RB_CHARACTERS ? "characters" : "bytes",
                 parser->record_length);
}

static void doubt_only_line(rb_file_reader *reader) {
  const rb_parser *parser = &reader->parser;
  size_t extent = 0;
  for (size_t index = 0; index < reader->cells.width; index++) {
    if (reader->cells.rules[index].to > extent) extent = reader->cells.rules[index].to;
  }
  rb_value line = parser->raw;
  while (line.length && rb_is_space(line.bytes[line.length - 1])) line.length--;
  rb_place end = {0};
  rb_ruler_move(&parser->ruler, &line, extent, &end);
  if (end.byte == line.length || parser->raw.length / 2 < end.byte) return;
  if (line.length < LONG_LINE_BYTES && !rb_window_lacks_last_line_end(&parser->window)) return;
  rb_file_reader_doubt(reader, RB_DOUBT_LINE_ENDS,
                       "the file is one line of %zu bytes, of which only the first %zu are read;"
                       " if it holds records with no line ends, set `record_length` to the length"
                       " of one, and if not, set record_length = false",
                       parser->raw.length, end.byte);
}

static bool holds_number(const rb_cell_rule *rule) {
  rb_column_type type = rule->column.type;
  return type == RB_COLUMN_INTEGER || type == RB_COLUMN_NUMBER || type == RB_COLUMN_DECIMAL;
}

/* More digits may be a field that is not read, but then every line has them. */
static void doubt_long_number(rb_file_reader *reader, const rb_cell_rule *rule, size_t end) {
  rb_cells *cells = &reader->cells;
  const rb_value *line = &reader->parser.raw;
  bool runs_on = end < line->length && line->bytes[end] >= '0' && line->bytes[end] <= '9';
  bool *seen = runs_on ? &cells->some_run_on : &cells->some_end_with_number;
  if (*seen || (!runs_on && end < line->length)) return;
  *seen = true;
  if (cells->some_run_on && cells->some_end_with_number)
    rb_file_reader_doubt(reader, RB_DOUBT_LONG_NUMBER,
                         "some lines end with the number in column \"%s\", and in others its "
                         "digits run on and are lost; set `record_length` to refuse such lines, or "
                         "record_length = false if they are right",
                         rule->column.name.bytes);
}

/* Lines that all have as many bytes, but not as many characters, were padded by bytes. */
static void doubt_unit(rb_file_reader *reader) {
  rb_cells *cells = &reader->cells;
  const rb_value *line = &reader->parser.raw;
  size_t characters = 0;
  for (size_t index = 0; index < line->length; index++)
    characters += (line->bytes[index] & 0xC0) != 0x80;
  if (!cells->line_bytes) {
    cells->line_bytes = line->length;
    cells->line_characters = characters;
  } else if (line->length != cells->line_bytes) {
    reader->watched &= ~(1U << RB_DOUBT_UNIT);
  } else if (characters != cells->line_characters) {
    rb_file_reader_doubt(reader, RB_DOUBT_UNIT,
                         "the lines have the same length in bytes but not in characters; set unit "
                         "= \"bytes\" if the positions count those, or unit = \"characters\"");
  }
}

/* A number that is padded on its left should reach the end of its field. */
static void doubt_short_field(rb_file_reader *reader, const rb_cell_rule *rule,
                              const rb_value *text) {
  if (!holds_number(rule)) return;
  if (!text->length || rb_is_space(text->bytes[text->length - 1])) return;
  bool is_padded = rb_is_space(*text->bytes) || (text->length > 1 && text->bytes[0] == '0' &&
                                                 text->bytes[1] != rule->notation.decimal);
  if (reader->cells.is_ragged && !is_padded) return;
  const rb_parser *parser = &reader->parser;
  bool fits_in_bytes = parser->ruler.unit == RB_CHARACTERS && parser->raw.length >= rule->to;
  rb_file_reader_doubt(reader, RB_DOUBT_CUT_NUMBER,
                       "the line ends within the number in column \"%s\", which may have lost"
                       " digits; %sset `record_length` to refuse such lines, or record_length ="
                       " false if they are right",
                       rule->column.name.bytes,
                       fits_in_bytes ? "set unit = \"bytes\" if the positions count those, " : "");
}

static bool convert(rb_file_reader *reader, rb_batch *batch, rb_record *record, rb_error *error) {
  const rb_parser *parser = &reader->parser;
  if (parser->record_length && !check_length(parser, error)) return false;
  if (reader->cells.kinds && !rb_cells_choose_kind(&reader->cells, parser->raw, false, error))
    return false;
  if (parser->count == 1 && !rb_window_available(&parser->window) &&
      rb_file_reader_watches(reader, RB_DOUBT_LINE_ENDS))
    doubt_only_line(reader);
  if (!rb_file_reader_start_cells(reader, batch, record, error)) return false;
  rb_place at = {0};
  for (size_t index = 0; index < reader->cells.width; index++) {
    rb_cell_rule *rule = &reader->cells.rules[index];
    rb_ruler_move(&parser->ruler, &record->raw, rule->from, &at);
    const rb_place from = at;
    rb_ruler_move(&parser->ruler, &record->raw, rule->to, &at);
    if (from.units > rule->from || at.units > rule->to)
      return rb_fail(error, "parse",
                     "column \"%s\" starts or ends within a character; mend the record, or leave"
                     " `unit` out if the positions count characters",
                     rule->column.name.bytes);
    rb_value *cell = &record->row.cells[index];
    *cell = rb_bytes(RB_TEXT, record->raw.bytes + from.byte, at.byte - from.byte);
    const rb_value text = *cell;
    if (!rb_cells_convert(&reader->cells, rule, cell, batch, error)) return false;
    if (at.units < rule->to && cell->type != RB_BLANK) doubt_short_field(reader, rule, &text);
    if (index + 1 == reader->cells.last_number && at.units == rule->to && cell->type != RB_BLANK)
      doubt_long_number(reader, rule, at.byte);
  }
  if (rb_file_reader_watches(reader, RB_DOUBT_UNIT)) doubt_unit(reader);
  return true;
}

const rb_format rb_fixed_format = {.name = "fixed", .cut = cut, .convert = convert};
