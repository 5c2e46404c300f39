/* Records whose fields lie at fixed positions in a line. */
#include "formats/format.h"

/* A place in a line of valid UTF-8, in both units. */
typedef struct place {
  size_t byte;
  size_t character;
} place;

static size_t move_to(place *at, const rb_value *line, size_t character) {
  if (character < at->character) *at = (place){0};
  for (; at->character < character && at->byte < line->length; at->character++) {
    do at->byte++;
    while (at->byte < line->length && (line->bytes[at->byte] & 0xC0) == 0x80);
  }
  return at->byte;
}

static bool cut(rb_parser *parser, rb_error *error) {
  return rb_parser_next_line(parser, false, error);
}

static bool convert(rb_file_reader *reader, rb_batch *batch, rb_record *record, rb_error *error) {
  if (!rb_file_reader_start_cells(reader, batch, record, error)) return false;
  place at = {0};
  for (size_t index = 0; index < reader->cells.width; index++) {
    rb_cell_rule *rule = &reader->cells.rules[index];
    size_t from = move_to(&at, &record->raw, rule->from);
    size_t to = move_to(&at, &record->raw, rule->to);
    rb_value *cell = &record->row.cells[index];
    *cell = rb_bytes(RB_TEXT, record->raw.bytes + from, to - from);
    if (!rb_cells_convert(&reader->cells, rule, cell, batch, error)) return false;
  }
  return true;
}

const rb_format rb_fixed_format = {"fixed", cut, convert};
