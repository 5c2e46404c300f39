#include "formats/text/table.h"

#include "base/text.h"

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

static inline const char *read_typed(rb_table *table, rb_column *column, const char *text,
                                     size_t length, rb_value *value) {
  switch (column->type) {
  case RB_COLUMN_INTEGER:
    value->type = RB_INTEGER;
    return rb_read_integer(text, length, &table->notation, &value->integer);
  case RB_COLUMN_NUMBER:
    value->type = RB_FLOAT;
    return rb_read_float(text, length, &table->notation, &table->scratch, &value->number);
  case RB_COLUMN_BOOLEAN:
    value->type = RB_BOOLEAN;
    return read_boolean(text, length, &value->integer);
  case RB_COLUMN_DATE:
    *value = (rb_value){.type = RB_TEXT, .bytes = column->date, .length = RB_DATE_LENGTH};
    return rb_read_date(text, length, column->format, column->date);
  default:
    *value = (rb_value){.type = RB_TEXT, .bytes = text, .length = length};
    return NULL;
  }
}

static bool fail_value(rb_table *table, size_t index, const char *text, size_t length,
                       const char *problem, rb_error *error) {
  if (!rb_check_buffer(&table->scratch, error)) return false;
  rb_buffer_clear(&table->scratch);
  rb_append_printable(&table->scratch, text, length, SHOWN_VALUE_BYTES);
  return rb_parser_fail(&table->parser, error, "parse", "column \"%s\": \"%s\" %s",
                        table->names[index].bytes, rb_buffer_text(&table->scratch), problem);
}

static inline bool is_null(const rb_table *table, const char *text, size_t length) {
  for (size_t i = 0; i < table->null_count; i++)
    if (table->nulls[i].length == length && memcmp(table->nulls[i].bytes, text, length) == 0)
      return true;
  return false;
}

static inline bool convert(rb_table *table, size_t index, const char *text, size_t length,
                           rb_error *error) {
  rb_column *column = &table->columns[index];
  if (table->parser.dialect.trim || column->type != RB_COLUMN_STRING) {
    while (length && rb_is_space(text[length - 1])) length--;
    while (length && rb_is_space(*text)) text++, length--;
  }
  const char *problem = NULL;
  if ((length == 0 && column->empty_is_nil) || is_null(table, text, length)) {
    table->values[index].type = RB_ABSENT;
    if (column->required) problem = "is no value, and the column is `required`";
  } else {
    column->filled = true;
    problem = read_typed(table, column, text, length, &table->values[index]);
  }
  return !problem || fail_value(table, index, text, length, problem, error);
}

static bool check_field_count(const rb_table *table, rb_error *error) {
  const rb_split *split = &table->parser.split;
  bool fits = split->count >= table->fewest_fields && split->count <= table->most_fields;
  for (size_t i = table->header_fields; fits && i < split->count; i++)
    fits = split->fields[i].length == 0;
  if (fits) return true;
  return rb_parser_fail(&table->parser, error, "parse", "expected %zu field%s, found %zu; %s",
                        table->header_fields, table->header_fields == 1 ? "" : "s", split->count,
                        split->count < table->header_fields
                            ? "mend the record, or set `comment` if it is none"
                            : "quote a field that holds the delimiter, or set `skip_lines` if a"
                              " title was taken for the header");
}

static bool next_delimited(rb_records *records, const rb_value **values, rb_error *error) {
  rb_table *table = (rb_table *)records;
  const rb_split *split = &table->parser.split;
  *values = NULL;
  if (!rb_parser_next_fields(&table->parser, error)) return false;
  if (table->parser.raw.type == RB_ABSENT) return true;
  if (split->count != table->header_fields && !check_field_count(table, error)) return false;
  for (size_t i = split->count; i < table->header_fields; i++)
    split->fields[i] = (rb_field){.bytes = ""};
  for (size_t index = 0; index < records->width; index++) {
    const rb_field *field = &split->fields[table->columns[index].from];
    if (!convert(table, index, field->bytes, field->length, error)) return false;
  }
  *values = table->values;
  return true;
}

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

static bool next_fixed(rb_records *records, const rb_value **values, rb_error *error) {
  rb_table *table = (rb_table *)records;
  const rb_value *line = &table->parser.raw;
  *values = NULL;
  if (!rb_parser_next_line(&table->parser, false, error)) return false;
  if (line->type == RB_ABSENT) return true;
  place at = {0};
  for (size_t index = 0; index < records->width; index++) {
    size_t from = move_to(&at, line, table->columns[index].from);
    size_t to = move_to(&at, line, table->columns[index].to);
    if (!convert(table, index, line->bytes + from, to - from, error)) return false;
  }
  *values = table->values;
  return true;
}

bool rb_table_lay_out(rb_table *table, bool fixed_width, size_t width, size_t null_count,
                      rb_error *error) {
  table->columns = calloc(width, sizeof *table->columns);
  table->names = calloc(2 * width + null_count, sizeof *table->names);
  if (!table->columns || !table->names) return rb_fail_memory(error);
  table->values = table->names + width;
  table->nulls = table->values + width;
  table->null_count = null_count;
  table->records = (rb_records){width, table->names, fixed_width ? next_fixed : next_delimited};
  return true;
}

static bool next_after_close(rb_records *records, const rb_value **values, rb_error *error) {
  (void)records;
  *values = NULL;
  return rb_fail_fatal(error, "io", "the reader was closed while its step was running");
}

void rb_table_close(rb_table *table) {
  rb_parser_close(&table->parser);
  rb_buffer_free(&table->scratch);
  free(table->columns);
  free(table->names);
  *table = (rb_table){.records.next = next_after_close};
}
