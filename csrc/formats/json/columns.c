#include "formats/json/columns.h"

#include "formats/json/encode.h"

static const rb_json_node *member_of(const rb_json_node *object, const rb_value *key) {
  if (object->value.type != RB_NESTED || object->is_array) return NULL;
  for (const rb_json_node *member = object + 1; member < object + object->size;
       member += member->size) {
    if (rb_same_bytes(&member->key, key)) return member;
  }
  return NULL;
}

/* Many programs spell an object that is not there as null, false, "" or []. */
static bool may_have_members(const rb_json_node *node) {
  const rb_value *value = &node->value;
  if (value->type == RB_NESTED) return !node->is_array || !node->count;
  return value->type == RB_NULL || (value->type == RB_TEXT && !value->length) ||
         (value->type == RB_BOOLEAN && !value->integer);
}

/* Moves `*node` from the record to the column's value, or to NULL. */
static bool find(const rb_json_node **node, const rb_cell_rule *rule, rb_error *error) {
  if (!rule->path) *node = member_of(*node, &rule->column.name);
  for (const char *key = rule->path; key; key++) {
    size_t length = strcspn(key, ".");
    *node = member_of(*node, &(rb_value){.type = RB_TEXT, .bytes = key, .length = length});
    key += length;
    if (!*node || !*key) break;
    if (!may_have_members(*node))
      return rb_fail(error, "parse",
                     "column \"%s\": \"%.*s\" is no object, so the `path` cannot lead into it; mend"
                     " the record, or read that value with the type \"json\"",
                     rule->column.name.bytes, (int)(key - rule->path), rule->path);
  }
  return true;
}

/* Any value but a string is converted from its spelling, in which a number has JSON's own marks. */
static bool convert_value(rb_file_reader *reader, rb_batch *batch, rb_cell_rule *rule,
                          const rb_json_node *node, rb_value *cell, rb_error *error) {
  bool is_json = rule->column.type == RB_COLUMN_JSON;
  if (node->value.type == RB_NESTED && !is_json)
    return rb_fail(error, "parse",
                   "column \"%s\" holds an %s; give it the type \"json\", or a `path` to a value",
                   rule->column.name.bytes, node->is_array ? "array" : "object");
  *cell = node->value;
  if (cell->type == RB_TEXT && !is_json)
    return rb_own(&batch->arena, cell, error) &&
           rb_cells_convert(&reader->cells, rule, cell, batch, error);
  if (cell->type == RB_INTEGER && rule->column.type == RB_COLUMN_INTEGER &&
      !reader->cells.null_count)
    return true;
  rb_buffer_clear(&reader->scratch);
  rb_json_append_tree(&reader->scratch, node);
  *cell = rb_bytes_of(is_json ? RB_JSON : RB_TEXT, &reader->scratch);
  if (!rb_check_buffer(&reader->scratch, error) || !rb_own(&batch->arena, cell, error))
    return false;
  rb_cell_rule plain = *rule;
  plain.notation = *RB_PLAIN_NOTATION;
  return is_json || rb_cells_convert(&reader->cells, &plain, cell, batch, error);
}

bool rb_json_convert_columns(rb_file_reader *reader, rb_batch *batch, rb_record *record,
                             rb_error *error) {
  const rb_json_node *root = reader->json.nodes;
  if (root->value.type != RB_NESTED || root->is_array)
    return rb_fail(error, "parse", "the value is no object, so it has no `columns`");
  if (!rb_file_reader_start_cells(reader, batch, record, error)) return false;
  for (size_t index = 0; index < reader->cells.width; index++) {
    rb_cell_rule *rule = &reader->cells.rules[index];
    rb_value *cell = &record->row.cells[index];
    const rb_json_node *node = root;
    if (!find(&node, rule, error)) return false;
    rule->filled |= node != NULL;
    if (node && node->value.type != RB_NULL) {
      if (!convert_value(reader, batch, rule, node, cell, error)) return false;
    } else if (rule->required) {
      return rb_fail(error, "parse", "column \"%s\" has no value, and is `required`",
                     rule->column.name.bytes);
    } else {
      *cell = (rb_value){.type = node ? RB_NULL : RB_BLANK};
    }
  }
  return true;
}
