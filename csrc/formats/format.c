#include "formats/format.h"

#include "streams/conversion.h"

#include <inttypes.h>

/* The table of formats. Each is defined in a folder of its own. */
#define EACH_FORMAT(X)                                                                             \
  X(rb_csv_format) X(rb_fixed_format) X(rb_json_format) X(rb_jsonl_format) X(rb_lines_format)

#define DECLARE(format) extern const rb_format format;
#define ADDRESS(format) &(format),
EACH_FORMAT(DECLARE)
static const rb_format *const formats[] = {EACH_FORMAT(ADDRESS)};

const char *const rb_file_doubt_topics[] = {
    [RB_DOUBT_ENCODING] = "encoding",
    [RB_DOUBT_QUOTED_ROWS] = "quoted_rows",
    [RB_DOUBT_SPACE_BEFORE_QUOTE] = "space_before_quote",
    [RB_DOUBT_THOUSANDS] = "thousands",
    [RB_DOUBT_QUOTED_NULL] = "quoted_null",
    [RB_DOUBT_CUT_NUMBER] = "cut_number",
    [RB_DOUBT_LINE_ENDS] = "line_ends",
    [RB_DOUBT_REPEATED_HEADER] = "repeated_header",
    [RB_DOUBT_UNNAMED_FIELD] = "unnamed_field",
    [RB_DOUBT_LONG_NUMBER] = "long_number",
    [RB_DOUBT_UNIT] = "unit",
    [RB_DOUBT_SIGN] = "sign",
};

const rb_format *rb_find_format(const char *name) {
  for (size_t index = 0; index < RB_COUNT(formats); index++) {
    if (strcmp(formats[index]->name, name) == 0) return formats[index];
  }
  return NULL;
}

rb_schema *rb_file_reader_add_schema(rb_file_reader *reader, rb_batch *batch, size_t width,
                                     rb_error *error) {
  size_t total = width + reader->origin_count;
  rb_schema *schema = rb_batch_take(batch, sizeof *schema + total * sizeof(rb_column), error);
  if (!schema) return NULL;
  *schema = (rb_schema){.columns = memset(schema + 1, 0, total * sizeof(rb_column)),
                        .width = total,
                        .read_width = total,
                        .exactness = reader->exactness};
  for (size_t index = 0; index < reader->origin_count; index++) {
    rb_column *column = &schema->columns[width + index];
    bool is_line = reader->origin_fields[index].part == RB_ORIGIN_LINE;
    column->name = reader->origin_fields[index].name;
    column->type = is_line ? RB_COLUMN_INTEGER : RB_COLUMN_STRING;
    if (!rb_own(&batch->arena, &column->name, error)) return NULL;
  }
  reader->schemas[reader->schema_count++ % RB_RECENT_SCHEMAS] = schema;
  return schema;
}

bool rb_file_reader_start_row(rb_file_reader *reader, rb_batch *batch, const rb_schema *schema,
                              rb_record *record, rb_error *error) {
  rb_value *cells = rb_batch_take(batch, schema->width * sizeof *cells, error);
  record->row = (rb_row){schema, cells};
  for (size_t index = 0; cells && index < reader->origin_count; index++) {
    rb_origin_part part = reader->origin_fields[index].part;
    rb_value *cell = &cells[schema->width - reader->origin_count + index];
    *cell = part == RB_ORIGIN_LINE ? rb_integer(record->line) : record->file->path;
    if (part == RB_ORIGIN_FILE) {
      *cell = rb_bytes(RB_TEXT, cell->bytes + reader->folder_length,
                       cell->length - reader->folder_length);
    }
  }
  return cells != NULL;
}

static const rb_schema *add_cells_schema(rb_file_reader *reader, rb_batch *batch, rb_error *error) {
  const rb_cells *cells = &reader->cells;
  rb_schema *schema = rb_file_reader_add_schema(reader, batch, cells->width + !!cells->kind, error);
  for (size_t index = 0; schema && index < cells->width; index++) {
    schema->columns[index] = cells->rules[index].column;
    if (!rb_own(&batch->arena, &schema->columns[index].name, error)) return NULL;
  }
  if (schema && cells->kind)
    schema->columns[cells->width] =
        (rb_column){.name = rb_text("layout"), .type = RB_COLUMN_STRING};
  return schema;
}

static bool start_cells_of_kind(rb_file_reader *reader, rb_batch *batch, rb_record *record,
                                rb_error *error) {
  rb_record_kind *kind = reader->cells.kind;
  if (kind->generation != batch->generation) kind->schema = add_cells_schema(reader, batch, error);
  if (!kind->schema || !rb_file_reader_start_row(reader, batch, kind->schema, record, error))
    return false;
  kind->generation = batch->generation;
  record->row.cells[kind->width] = kind->name;
  return rb_own(&batch->arena, &record->row.cells[kind->width], error);
}

bool rb_file_reader_start_cells(rb_file_reader *reader, rb_batch *batch, rb_record *record,
                                rb_error *error) {
  if (reader->cells.kind) return start_cells_of_kind(reader, batch, record, error);
  return (reader->schema_count || add_cells_schema(reader, batch, error)) &&
         rb_file_reader_start_row(reader, batch, reader->schemas[0], record, error);
}

void rb_file_reader_doubt(rb_file_reader *reader, rb_file_doubt topic, const char *format, ...) {
  if (!rb_file_reader_watches(reader, topic)) return;
  reader->watched &= ~(1U << topic);
  rb_buffer *message = &reader->doubt_messages[topic];
  rb_buffer_format(message, "%s, line %" PRId64 ": ", reader->file.path.bytes, reader->parser.line);
  va_list arguments;
  va_start(arguments, format);
  rb_buffer_vformat(message, format, arguments);
  va_end(arguments);
  reader->doubts[topic] =
      (rb_doubt){rb_file_doubt_topics[topic], rb_buffer_text(message), reader->record->doubts};
  reader->record->doubts = &reader->doubts[topic];
}

static void doubt_encoding(rb_file_reader *reader) {
  const rb_input *input = &reader->parser.window.input;
  if (!rb_conversion_garbles_utf8(input->converted)) return;
  rb_file_reader_doubt(reader, RB_DOUBT_ENCODING,
                       "text near or below this line looks like UTF-8, which reading it as %s"
                       " garbles; %s, or set doubt_encoding = false if it is right",
                       input->encoding,
                       input->found_encoding[0] ? "set encoding = \"utf-8\""
                                                : "leave `encoding` out");
}

static bool note_origin(rb_file_reader *reader, rb_batch *batch, rb_record *record,
                        rb_error *error) {
  if (reader->generation != batch->generation) {
    reader->batch_file = rb_batch_copy_file(batch, &reader->file, error);
    if (!reader->batch_file) return false;
    reader->generation = batch->generation;
    reader->schema_count = 0;
  }
  record->file = reader->batch_file;
  record->line = reader->parser.line;
  record->raw = reader->parser.raw;
  return rb_own(&batch->arena, &record->raw, error);
}

static bool next_record(rb_source *source, rb_batch *batch, rb_record *record, bool *found,
                        rb_error *error) {
  rb_file_reader *reader = (rb_file_reader *)source;
  if (!reader->format)
    return rb_fail_fatal(error, "io", "the reader was closed while its step was running");
  bool is_cut = reader->format->cut(&reader->parser, error);
  *found = reader->parser.raw.type != RB_ABSENT;
  if (is_cut && !*found) return true;
  if (!note_origin(reader, batch, record, error) || !is_cut) return false;
  reader->record = record;
  if (rb_file_reader_watches(reader, RB_DOUBT_ENCODING)) doubt_encoding(reader);
  if (reader->format->convert(reader, batch, record, error)) return true;
  record->row = (rb_row){0};
  return !error->fatal &&
         rb_fail(error, "parse", "%s, line %" PRId64 ": %s", reader->file.path.bytes, record->line,
                 rb_buffer_text(&error->message));
}

void rb_file_reader_begin(rb_file_reader *reader, const rb_format *format) {
  reader->source.next = next_record;
  reader->format = format;
  reader->parser.window.input.codec = format->codec;
  reader->parser.window.input.find_encoding = format->find_encoding;
}

void rb_file_reader_close(rb_file_reader *reader) {
  if (reader->parser.state) reader->format->free_state(reader->parser.state);
  rb_parser_close(&reader->parser);
  rb_cells_free(&reader->cells);
  rb_json_decoder_free(&reader->json);
  rb_json_array_free(reader->array);
  rb_buffer_free(&reader->scratch);
  for (size_t topic = 0; topic < RB_FILE_DOUBTS; topic++)
    rb_buffer_free(&reader->doubt_messages[topic]);
  *reader = (rb_file_reader){.source.next = next_record};
}
