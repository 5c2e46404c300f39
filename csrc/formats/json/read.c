/* JSON Lines, and the elements of an array. An object's members are the fields of its row, and what
 * they nest stays text. */
#include "formats/json/columns.h"
#include "formats/json/encode.h"

#include <inttypes.h>

static bool fits(const rb_file_reader *reader, const rb_schema *schema,
                 const rb_json_node *object) {
  if (schema->width != object->count + reader->origin_count) return false;
  const rb_json_node *member = object + 1;
  for (size_t index = 0; index < object->count; index++, member += member->size) {
    if (!rb_same_bytes(&schema->columns[index].name, &member->key)) return false;
  }
  return true;
}

static const rb_schema *schema_of(rb_file_reader *reader, rb_batch *batch,
                                  const rb_json_node *object, rb_error *error) {
  for (size_t index = 0; index < reader->schema_count && index < RB_RECENT_SCHEMAS; index++) {
    if (fits(reader, reader->schemas[index], object)) return reader->schemas[index];
  }
  for (const rb_json_node *member = object + 1; member < object + object->size;
       member += member->size) {
    for (size_t index = 0; index < reader->origin_count; index++) {
      if (!rb_same_bytes(&reader->origin_fields[index].name, &member->key)) continue;
      rb_fail(error, "parse",
              "the record has a field \"%s\" of its own; choose another name in `source`",
              reader->origin_fields[index].name.bytes);
      return NULL;
    }
  }
  rb_schema *schema = rb_file_reader_add_schema(reader, batch, object->count, error);
  const rb_json_node *member = object + 1;
  for (size_t index = 0; schema && index < object->count; index++, member += member->size) {
    schema->columns[index].name = member->key;
    if (!rb_own(&batch->arena, &schema->columns[index].name, error)) return NULL;
  }
  return schema;
}

static bool take_value(rb_file_reader *reader, rb_batch *batch, const rb_record *record,
                       const rb_json_node *node, rb_value *cell, rb_error *error) {
  *cell = node->value;
  if (cell->type == RB_NESTED) {
    rb_buffer_clear(&reader->scratch);
    rb_json_append_tree(&reader->scratch, node);
    *cell = rb_bytes_of(reader->exactness == RB_EXACT ? RB_JSON : RB_NESTED, &reader->scratch);
    if (!rb_check_buffer(&reader->scratch, error)) return false;
  }
  return !rb_has_bytes(cell) ||
         (uintptr_t)cell->bytes - (uintptr_t)record->raw.bytes < record->raw.length ||
         rb_own(&batch->arena, cell, error);
}

static bool decode(rb_file_reader *reader, const rb_record *record, rb_error *error) {
  return rb_json_decode(&reader->json, &record->raw, reader->exactness == RB_EXACT, error);
}

static bool make_row(rb_file_reader *reader, rb_batch *batch, rb_record *record, rb_error *error) {
  if (reader->cells.rules) return rb_json_convert_columns(reader, batch, record, error);
  const rb_json_node *root = reader->json.nodes;
  if (root->value.type != RB_NESTED || root->is_array) {
    if (reader->origin_count)
      return rb_fail(error, "parse", "the value is no object, so `source` cannot add fields to it");
    rb_schema *whole = rb_batch_copy_schema(batch, &rb_whole_schema, error);
    if (whole) whole->exactness = reader->exactness;
    return whole && rb_file_reader_start_row(reader, batch, whole, record, error) &&
           take_value(reader, batch, record, root, record->row.cells, error);
  }
  const rb_schema *schema = schema_of(reader, batch, root, error);
  if (!schema || !rb_file_reader_start_row(reader, batch, schema, record, error)) return false;
  const rb_json_node *member = root + 1;
  for (size_t index = 0; index < root->count; index++, member += member->size) {
    if (!take_value(reader, batch, record, member, &record->row.cells[index], error)) return false;
  }
  return true;
}

static bool cut_line(rb_parser *parser, rb_error *error) {
  return rb_parser_next_line(parser, false, error);
}

static bool convert_line(rb_file_reader *reader, rb_batch *batch, rb_record *record,
                         rb_error *error) {
  if (decode(reader, record, error)) return make_row(reader, batch, record, error);
  if (error->fatal) return false;
  rb_buffer_append_text(&error->message, "; each line must hold one whole JSON value");
  if (reader->parser.count == 1)
    rb_buffer_append_text(&error->message, ", and for an array there is readers.json");
  return false;
}

static bool cut_element(rb_parser *parser, rb_error *error) {
  rb_file_reader *reader = (rb_file_reader *)((char *)parser - offsetof(rb_file_reader, parser));
  return rb_json_array_next(reader->array, parser, error);
}

/* A whole array may be one line, so that alone is no place to look. */
static bool convert_element(rb_file_reader *reader, rb_batch *batch, rb_record *record,
                            rb_error *error) {
  if (decode(reader, record, error) && make_row(reader, batch, record, error)) return true;
  return !error->fatal && rb_fail(error, "parse", "record %" PRId64 ": %s", reader->parser.count,
                                  rb_buffer_text(&error->message));
}

const rb_format rb_json_format = {.name = "json", .cut = cut_element, .convert = convert_element};
const rb_format rb_jsonl_format = {.name = "jsonl", .cut = cut_line, .convert = convert_line};
