/* Records whose fields are parted by a delimiter. */
#include "formats/format.h"

static bool check_field_count(const rb_cells *cells, const rb_split *split, rb_error *error) {
  bool fits = split->count >= cells->fewest_fields && split->count <= cells->most_fields;
  for (size_t i = cells->header_fields; fits && i < split->count; i++)
    fits = split->fields[i].length == 0;
  return fits || rb_fail(error, "parse", "expected %zu field%s, found %zu; %s",
                         cells->header_fields, cells->header_fields == 1 ? "" : "s", split->count,
                         split->count < cells->header_fields
                             ? "mend the record, or set `comment` if it is none"
                             : "quote a field that holds the delimiter, or set `skip_lines` if a"
                               " title was taken for the header");
}

static bool convert(rb_file_reader *reader, rb_batch *batch, rb_record *record, rb_error *error) {
  rb_cells *cells = &reader->cells;
  const rb_split *split = &reader->parser.split;
  if (split->count != cells->header_fields && !check_field_count(cells, split, error)) return false;
  if (!rb_file_reader_start_cells(reader, batch, record, error)) return false;
  for (size_t index = 0; index < cells->width; index++) {
    rb_cell_rule *rule = &cells->rules[index];
    rb_value *cell = &record->row.cells[index];
    *cell = rb_bytes(RB_TEXT, "", 0);
    if (rule->from < split->count) {
      /* A field lies within the record's text, unless it had to be unescaped. */
      const rb_field *field = &split->fields[rule->from];
      size_t offset = (uintptr_t)field->bytes - (uintptr_t)reader->parser.raw.bytes;
      bool is_within = offset <= record->raw.length;
      *cell =
          rb_bytes(RB_TEXT, is_within ? record->raw.bytes + offset : field->bytes, field->length);
      if (!is_within && !rb_own(&batch->arena, cell, error)) return false;
    }
    if (!rb_cells_convert(cells, rule, cell, batch, error)) return false;
  }
  return true;
}

const rb_format rb_csv_format = {"csv", rb_parser_next_fields, convert};
