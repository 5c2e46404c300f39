#include "formats/csv/doubts.h"

/* Rows that a stray quote has swallowed bring their tabs with them. */
static bool may_hold_rows(const rb_field *field) {
  return field->quoted && memchr(field->bytes, '\t', field->length) &&
         (memchr(field->bytes, '\n', field->length) || memchr(field->bytes, '\r', field->length));
}

void rb_csv_doubt_quotes(rb_file_reader *reader) {
  const rb_split *split = &reader->parser.split;
  if (split->has_space_before_quote)
    rb_file_reader_doubt(reader, RB_DOUBT_SPACE_BEFORE_QUOTE,
                         "a space comes before an opening quote, so the quotes stay in the value;"
                         " set trim = true to drop them, or trim = false to keep them");
  for (size_t index = 0; split->spans_lines && index < split->count; index++) {
    if (!may_hold_rows(&split->fields[index])) continue;
    rb_file_reader_doubt(reader, RB_DOUBT_QUOTED_ROWS,
                         "the quote that opens field %zu takes in several lines and their tabs; if"
                         " those are rows, set quote = false, and if not, set quote = '\"'",
                         index + 1);
  }
}

void rb_csv_doubt_unnamed(rb_file_reader *reader) {
  const rb_split *split = &reader->parser.split;
  for (size_t index = reader->cells.fewest_fields; index < split->count; index++) {
    const rb_field *field = &split->fields[index];
    size_t blanks = 0;
    while (blanks < field->length && rb_is_space(field->bytes[blanks])) blanks++;
    if (blanks == field->length) continue;
    rb_file_reader_doubt(reader, RB_DOUBT_UNNAMED_FIELD,
                         "field %zu has a value and no heading, so the fields may have shifted; "
                         "quote a field that holds the delimiter, or if the record is right, name "
                         "all fields in `header` and pass over the file's own with `skip_lines`",
                         index + 1);
  }
}

/* Such as 25.000. Any other three digits have made a bad record. */
static bool may_be_thousands(const rb_field *field, const rb_value *cell) {
  const char *point = memchr(field->bytes, '.', field->length);
  if (!point || cell->integer == 0 || cell->integer <= -1000 || cell->integer >= 1000) return false;
  const char *end = field->bytes + field->length;
  while (rb_is_space(end[-1])) end--;
  return end - point == 4 && memcmp(point, ".000", 4) == 0;
}

/* Where other values are quoted for no need, the quotes round this one mean nothing either. */
static bool quotes_for_a_reason(const rb_parser *parser, const rb_field *null) {
  const rb_split *split = &parser->split;
  const char marks[] = {parser->dialect.delimiter[0], '"', '\n', '\r'};
  for (const rb_field *field = split->fields; field < split->fields + split->count; field++) {
    bool has_reason = !field->quoted || (field->length == null->length &&
                                         memcmp(field->bytes, null->bytes, null->length) == 0);
    for (size_t index = 0; !has_reason && index < sizeof marks; index++)
      has_reason = memchr(field->bytes, marks[index], field->length) != NULL;
    if (!has_reason) return false;
  }
  return true;
}

void rb_csv_doubt_cells(rb_file_reader *reader, const rb_value *cells) {
  const rb_parser *parser = &reader->parser;
  for (size_t index = 0; index < reader->cells.width; index++) {
    const rb_cell_rule *rule = &reader->cells.rules[index];
    if (rule->from >= parser->split.count) continue;
    const rb_field *field = &parser->split.fields[rule->from];
    if (rule->has_unsaid_marks && cells[index].type == RB_INTEGER &&
        may_be_thousands(field, &cells[index])) {
      int whole = (int)cells[index].integer;
      rb_file_reader_doubt(
          reader, RB_DOUBT_THOUSANDS,
          "column \"%s\": %d.000 is read as %d, but in a file with semicolons it"
          " may mean %d000; set thousands = \".\" if so, or decimal = \".\" if not",
          rule->column.name.bytes, whole, whole, whole);
    } else if (field->quoted && cells[index].type == RB_BLANK &&
               rule->column.type == RB_COLUMN_STRING &&
               rb_file_reader_watches(reader, RB_DOUBT_QUOTED_NULL) &&
               rb_cells_is_null(
                   &reader->cells,
                   &(rb_value){.type = RB_TEXT, .bytes = field->bytes, .length = field->length}) &&
               quotes_for_a_reason(parser, field)) {
      rb_file_reader_doubt(reader, RB_DOUBT_QUOTED_NULL,
                           "column \"%s\" has a spelling of `null` in quotes, and is read as no"
                           " value; set quoted_null = false if it is text, or true if not",
                           rule->column.name.bytes);
    }
  }
}
