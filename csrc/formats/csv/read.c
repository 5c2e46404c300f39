/* Records whose fields are parted by a delimiter. */
#include "formats/csv/doubts.h"

#include <inttypes.h>

/* Nobody knows how much is missing, so this is more than one bad record. */
static bool fail_cut_short(const rb_parser *parser, rb_error *error) {
  return rb_fail_fatal(error, "parse",
                       "%s, line %" PRId64 ": the last line has no line end, so the file may be cut"
                       " short; put the whole file there, or leave `require_line_end` out",
                       parser->window.input.path, parser->window.passed.line - 1);
}

static bool cut(rb_parser *parser, rb_error *error) {
  if (!parser->requires_line_end) return rb_parser_next_fields(parser, error);
  bool is_cut = rb_parser_next_fields(parser, error);
  if (!is_cut && error->fatal) return false;
  return rb_window_lacks_last_line_end(&parser->window) ? fail_cut_short(parser, error) : is_cut;
}

static const char *advise_on_count(const rb_parser *parser, bool is_short) {
  if (is_short)
    return parser->comment.length ? "mend the record"
                                  : "mend the record, or set `comment` if it is none";
  if (parser->split.has_space_before_quote)
    return "set trim = true, since a space comes before an opening quote";
  return "quote a field that holds the delimiter, or start over with `skip_lines` if a title was"
         " taken for the header";
}

static bool check_field_count(const rb_cells *cells, const rb_parser *parser, rb_error *error) {
  const rb_split *split = &parser->split;
  bool fits = split->count >= cells->fewest_fields && split->count <= cells->most_fields;
  for (size_t i = cells->header_fields; fits && i < split->count; i++)
    fits = split->fields[i].length == 0;
  return fits || rb_fail(error, "parse", "expected %zu field%s, found %zu; %s",
                         cells->header_fields, cells->header_fields == 1 ? "" : "s", split->count,
                         advise_on_count(parser, split->count < cells->header_fields));
}

/* A spreadsheet fills up the shorter kinds of record with empty fields. */
static bool choose_kind(rb_cells *cells, const rb_split *split, rb_error *error) {
  const rb_value first = rb_bytes(RB_TEXT, split->fields->bytes, split->fields->length);
  if (!rb_cells_choose_kind(cells, first, true, error)) return false;
  size_t count = split->count;
  while (count > cells->width && !split->fields[count - 1].length) count--;
  return count == cells->width ||
         rb_fail(error, "parse",
                 "expected %zu fields, found %zu; mend the record, or list a column for each field"
                 " of layout \"%s\", the first included",
                 cells->width, count, cells->kind->name.bytes);
}

static bool convert(rb_file_reader *reader, rb_batch *batch, rb_record *record, rb_error *error) {
  rb_cells *cells = &reader->cells;
  const rb_split *split = &reader->parser.split;
  if (cells->kinds ? !choose_kind(cells, split, error)
                   : split->count != cells->header_fields &&
                         !check_field_count(cells, &reader->parser, error))
    return false;
  if (split->spans_lines || split->has_space_before_quote) rb_csv_doubt_quotes(reader);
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
      if (rule->quoted_is_text && field->quoted) {
        rb_cells_keep_text(cells, rule, cell);
        continue;
      }
    }
    if (!rb_cells_convert(cells, rule, cell, batch, error)) return false;
  }
  if (rb_file_reader_watches(reader, RB_DOUBT_THOUSANDS) ||
      rb_file_reader_watches(reader, RB_DOUBT_QUOTED_NULL))
    rb_csv_doubt_cells(reader, record->row.cells);
  if (rb_parser_is_at(&reader->parser, &cells->heading))
    rb_file_reader_doubt(reader, RB_DOUBT_REPEATED_HEADER,
                         "this record repeats the header; set repeated_header = \"skip\" to pass "
                         "over such lines, or repeated_header = \"keep\"");
  if (split->count > cells->fewest_fields && rb_file_reader_watches(reader, RB_DOUBT_UNNAMED_FIELD))
    rb_csv_doubt_unnamed(reader);
  return true;
}

const rb_format rb_csv_format = {.name = "csv", .cut = cut, .convert = convert};
