/* Records whose fields lie at fixed positions in a line. */
#include "formats/format.h"

/* A file's only line is this long before it is doubted in spite of its line end. */
enum { LONG_LINE_BYTES = 1000 };

/* DOS ends a file with this byte. */
static bool is_end_mark(const rb_parser *parser) {
  return parser->raw.length == 1 && *parser->raw.bytes == '\x1A' &&
         !rb_window_available(&parser->window) && parser->window.ended;
}

static bool cut(rb_parser *parser, rb_error *error) {
  if (!rb_parser_next_line(parser, false, error)) return false;
  if (!is_end_mark(parser)) return true;
  parser->raw = (rb_value){.type = RB_ABSENT};
  parser->count--;
  return true;
}

/* Joined files and printed pages have these, and they push every field along. */
static void doubt_start(rb_file_reader *reader) {
  const rb_value *line = &reader->parser.raw;
  bool is_mark = line->length >= 3 && memcmp(line->bytes, "\xEF\xBB\xBF", 3) == 0;
  if (is_mark || *line->bytes == '\f')
    rb_file_reader_doubt(reader, RB_DOUBT_LINE_ENDS,
                         "the line starts with a %s, which shifts its fields; remove it, or set"
                         " record_length = false if the positions count it",
                         is_mark ? "byte order mark" : "form feed");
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

static bool is_digit_at(const rb_value *line, size_t at) {
  return at < line->length && rb_is_digit(line->bytes[at]);
}

/* Such a line may be two records, as where files were joined. */
static bool is_twice_as_long(rb_value line, size_t end) {
  size_t length = line.length;
  while (length > end && rb_is_space(line.bytes[length - 1])) length--;
  return length > end && line.length / 2 >= end;
}

/* What follows the last column may be a field that is not read, but then every line has it. */
static void doubt_long_line(rb_file_reader *reader, const rb_cell_rule *rule, size_t end) {
  rb_cells *cells = &reader->cells;
  const rb_value *line = &reader->parser.raw;
  bool runs_on = holds_number(rule) ? is_digit_at(line, end) : is_twice_as_long(*line, end);
  bool *seen = runs_on ? &cells->some_run_on : &cells->some_end_there;
  if (*seen || (!runs_on && end < line->length)) return;
  *seen = true;
  if (cells->some_run_on && cells->some_end_there)
    rb_file_reader_doubt(reader, RB_DOUBT_LONG_NUMBER,
                         "some lines end with the %s in column \"%s\", and in others %s; set "
                         "`record_length` to refuse such lines, or record_length = false if they "
                         "are right",
                         holds_number(rule) ? "number" : "text", rule->column.name.bytes,
                         holds_number(rule) ? "its digits run on and are lost"
                                            : "as much again follows and is lost");
}

static bool is_read(const rb_cells *cells, size_t position) {
  for (const rb_cell_rule *rule = cells->rules; rule < cells->rules + cells->width; rule++)
    if (position >= rule->from && position < rule->to) return true;
  return false;
}

/* The number lies from byte `start` to `end`. Between digits, a hyphen is no sign. */
static void doubt_sign(rb_file_reader *reader, const rb_cell_rule *rule, size_t start, size_t end) {
  const rb_value *line = &reader->parser.raw;
  bool leads = start && line->bytes[start - 1] == '-' && !is_digit_at(line, start - 2) &&
               !is_read(&reader->cells, rule->from - 1);
  bool trails = end < line->length && line->bytes[end] == '-' && !is_digit_at(line, end + 1) &&
                !is_read(&reader->cells, rule->to);
  if (leads || trails)
    rb_file_reader_doubt(reader, RB_DOUBT_SIGN,
                         "a minus sign stands next to the number in column \"%s\", and is lost; %s"
                         " position %zu",
                         rule->column.name.bytes,
                         leads ? "start that column, or another, at"
                               : "apply it in the processor, from a column of its own at",
                         leads ? rule->from : rule->to + 1);
}

/* Lines of a layout that all have as many bytes, but not as many characters, were padded by bytes.
 */
static void doubt_unit(rb_file_reader *reader) {
  rb_cells *cells = &reader->cells;
  rb_line_size *first = cells->kinds ? &cells->kind->first_line : &cells->first_line;
  const rb_value *line = &reader->parser.raw;
  size_t characters = 0;
  for (size_t index = 0; index < line->length; index++)
    characters += (line->bytes[index] & 0xC0) != 0x80;
  if (!first->bytes) {
    *first = (rb_line_size){line->length, characters};
  } else if (line->length != first->bytes) {
    reader->watched &= ~(1U << RB_DOUBT_UNIT);
  } else if (characters != first->characters) {
    rb_file_reader_doubt(reader, RB_DOUBT_UNIT,
                         "the lines have the same length in bytes but not in characters; set unit "
                         "= \"bytes\" if the positions count those, or unit = \"characters\"");
  }
}

static void doubt_missing_number(rb_file_reader *reader, const rb_cell_rule *rule) {
  if (holds_number(rule) && rule->filled && rb_window_lacks_last_line_end(&reader->parser.window))
    rb_file_reader_doubt(reader, RB_DOUBT_CUT_NUMBER,
                         "the file ends before the number in column \"%s\", with no line end, so it"
                         " may be cut short; set `record_length` to refuse such a line, or"
                         " record_length = false if it is right",
                         rule->column.name.bytes);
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
  doubt_start(reader);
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
    if (cell->type == RB_BLANK) {
      if (at.units < rule->to) doubt_missing_number(reader, rule);
    } else if (at.units < rule->to) {
      doubt_short_field(reader, rule, &text);
    } else {
      if (holds_number(rule)) doubt_sign(reader, rule, from.byte, at.byte);
      if (index + 1 == reader->cells.last_column) doubt_long_line(reader, rule, at.byte);
    }
  }
  if (rb_file_reader_watches(reader, RB_DOUBT_UNIT)) doubt_unit(reader);
  return true;
}

const rb_format rb_fixed_format = {.name = "fixed", .cut = cut, .convert = convert};
