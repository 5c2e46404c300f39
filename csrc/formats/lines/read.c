/* Each line is an item. */
#include "formats/format.h"

static bool cut(rb_parser *parser, rb_error *error) {
  return rb_parser_next_line(parser, true, error);
}

static bool convert(rb_file_reader *reader, rb_batch *batch, rb_record *record, rb_error *error) {
  if (!rb_file_reader_start_row(reader, batch, &rb_whole_schema, record, error)) return false;
  *record->row.cells = record->raw;
  return true;
}

const rb_format rb_lines_format = {.name = "lines", .cut = cut, .convert = convert};
