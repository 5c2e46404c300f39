#include "formats/xml/record.h"

static rb_xml_node *nodes_of(const rb_xml_record *self) {
  return (rb_xml_node *)self->nodes.data;
}

static size_t count_of(const rb_xml_record *self) {
  return self->nodes.length / sizeof(rb_xml_node);
}

static bool has_failed(const rb_xml_record *self) {
  return self->nodes.failed || self->names.failed || self->text.failed;
}

static const char *path_of(const rb_xml_record *self, const rb_xml_node *node) {
  return self->names.data + node->path;
}

/* Spells the path of a part of the node at `parent`. */
static size_t add_path(rb_xml_record *self, size_t parent, const char *mark, const char *name) {
  rb_buffer *names = &self->names;
  size_t start = names->length;
  size_t length = has_failed(self) ? 0 : strlen(path_of(self, &nodes_of(self)[parent]));
  if (length && rb_buffer_reserve(names, length)) {
    rb_buffer_append(names, path_of(self, &nodes_of(self)[parent]), length);
    rb_buffer_append_byte(names, '/');
  }
  rb_buffer_append_text(names, mark);
  rb_buffer_append(names, name, strlen(name) + 1);
  return start;
}

/* Some attributes are for XML itself, and no data. */
static void add_attribute(rb_xml_record *self, size_t owner, const char *name, const char *value) {
  if (has_failed(self) || strcmp(name, "xmlns") == 0 || strncmp(name, "xmlns:", 6) == 0) return;
  if (strchr(name, ':') && strcmp(rb_xml_local(name), "nil") == 0) {
    nodes_of(self)[owner].is_nil = strcmp(value, "true") == 0 || strcmp(value, "1") == 0;
    return;
  }
  nodes_of(self)[owner].has_attributes = true;
  rb_xml_node node = {.path = add_path(self, owner, "@", name), .is_attribute = true};
  node.start = self->names.length;
  rb_buffer_append_text(&self->names, value);
  node.end = self->names.length;
  rb_buffer_append(&self->nodes, &node, sizeof node);
}

void rb_xml_record_open(rb_xml_record *self, const char *name, const char **attributes,
                        size_t most_bytes) {
  rb_xml_node node = {0};
  if (self->depth == 0) {
    rb_buffer_clear(&self->nodes);
    rb_buffer_clear(&self->names);
    rb_buffer_clear(&self->text);
    rb_buffer_append_byte(&self->names, '\0');
  } else if (!has_failed(self)) {
    nodes_of(self)[self->open[self->depth - 1]].has_children = true;
    node.path = add_path(self, self->open[self->depth - 1], "", name);
  }
  size_t index = count_of(self);
  self->open[self->depth++] = index;
  node.start = self->text.length;
  rb_buffer_append(&self->nodes, &node, sizeof node);
  for (; *attributes && rb_xml_record_size(self) <= most_bytes; attributes += 2)
    add_attribute(self, index, attributes[0], attributes[1]);
}

void rb_xml_record_add_text(rb_xml_record *self, const char *text, size_t length) {
  rb_buffer_append(&self->text, text, length);
  if (!has_failed(self) && !rb_xml_is_blank(text, length))
    nodes_of(self)[self->open[self->depth - 1]].has_own_text = true;
}

void rb_xml_record_close(rb_xml_record *self) {
  self->depth--;
  if (!has_failed(self)) nodes_of(self)[self->open[self->depth]].end = self->text.length;
}

/* `node` may be NULL. */
static bool fill_cell(const rb_xml_record *self, const rb_xml_node *node, rb_cells *cells,
                      rb_cell_rule *rule, rb_value *cell, rb_batch *batch, rb_error *error) {
  *cell = rb_bytes(RB_TEXT, "", 0);
  if (node && !node->is_nil) {
    const rb_buffer *holder = node->is_attribute ? &self->names : &self->text;
    *cell = rb_bytes(RB_TEXT, rb_buffer_text(holder) + node->start, node->end - node->start);
  }
  if (cells->trim || rule->column.type != RB_COLUMN_STRING) {
    while (cell->length && rb_xml_is_space(cell->bytes[cell->length - 1])) cell->length--;
    while (cell->length && rb_xml_is_space(*cell->bytes)) cell->bytes++, cell->length--;
  }
  rule->filled |= node != NULL;
  return rb_own(&batch->arena, cell, error) && rb_cells_convert(cells, rule, cell, batch, error);
}

/* Passes the prefix of the name that starts at `path`. */
static const char *skip_prefix(const char *path) {
  size_t length = strcspn(path, ":/@");
  return path[length] == ':' ? path + length + 1 : path;
}

/* Takes the next character of a path without its prefixes. */
static char next_local(const char **path) {
  char byte = *(*path)++;
  if (byte == '/' || byte == '@') *path = skip_prefix(*path);
  return byte;
}

static bool is_local_form(const char *local, const char *path) {
  for (path = skip_prefix(path); *path; local++)
    if (next_local(&path) != *local) return false;
  return *local == '\0';
}

/* A hash of a path or a name, without its prefixes, marks and letter case. */
static uint64_t likeness_of(const char *path) {
  uint64_t hash = 0xCBF29CE484222325;
  for (path = skip_prefix(path); *path;) {
    char byte = next_local(&path);
    if (byte == '/' || byte == '@' || byte == '_' || byte == '-' || byte == '.' || byte == ' ')
      continue;
    hash = (hash ^ (uint8_t)(byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte)) * 0x100000001B3;
  }
  return hash;
}

typedef enum fit { NO_FIT, ALIKE, WITHOUT_PREFIXES, EXACT } fit;

/* What a column looks for, and the best that this record has. */
typedef struct wish {
  const char *path;
  uint64_t likeness;
  bool is_loose; /* the column has no `path`, so its name stands for one */
  fit best;
  const rb_xml_node *node;
  const rb_xml_node *rival;
} wish;

static void consider(wish *column, const rb_xml_node *node, const char *path) {
  fit found = column->is_loose ? ALIKE : NO_FIT;
  if (strcmp(column->path, path) == 0)
    found = EXACT;
  else if (is_local_form(column->path, path))
    found = WITHOUT_PREFIXES;
  if (found == NO_FIT || found < column->best) return;
  column->rival = found == column->best ? column->node : NULL;
  column->node = node;
  column->best = found;
}

/* Only a string that asks for it gets the texts of several elements as one. */
static bool joins_texts(const wish *column, const rb_cell_rule *rule) {
  const rb_xml_node *node = column->node;
  if (!node || !node->has_children || node->is_nil) return false;
  return rule->column.type != RB_COLUMN_STRING || (column->is_loose && !node->has_own_text);
}

static bool convert_declared(rb_xml_record *self, rb_file_reader *reader, rb_batch *batch,
                             rb_record *record, rb_error *error) {
  rb_cells *cells = &reader->cells;
  for (size_t index = self->wishes.length / sizeof(wish); index < cells->width; index++) {
    const rb_cell_rule *rule = &cells->rules[index];
    const char *path = rule->path ? rule->path : rule->column.name.bytes;
    wish column = {strcmp(path, ".") ? path : "", likeness_of(path), !rule->path, 0, NULL, NULL};
    rb_buffer_append(&self->wishes, &column, sizeof column);
  }
  if (!rb_check_buffer(&self->wishes, error)) return false;
  wish *wishes = (wish *)self->wishes.data;
  for (wish *column = wishes; column < wishes + cells->width; column++) {
    column->best = NO_FIT;
    column->node = column->rival = NULL;
    if (column->is_loose && nodes_of(self)->has_own_text && strcasecmp(column->path, "text") == 0)
      column->node = nodes_of(self); /* unless something has that name */
  }
  for (const rb_xml_node *node = nodes_of(self); node < nodes_of(self) + count_of(self); node++) {
    uint64_t likeness = likeness_of(path_of(self, node));
    for (wish *column = wishes; column < wishes + cells->width; column++)
      if (column->likeness == likeness) consider(column, node, path_of(self, node));
  }
  if (!rb_file_reader_start_cells(reader, batch, record, error)) return false;
  for (size_t index = 0; index < cells->width; index++) {
    const wish *column = &wishes[index];
    rb_cell_rule *rule = &cells->rules[index];
    if (column->rival)
      return rb_fail(error, "parse",
                     "column \"%s\": both %.100s and a later %.100s fit it; give it a `path` that"
                     " fits one, or set `element` to what repeats",
                     rule->column.name.bytes, path_of(self, column->rival),
                     path_of(self, column->node));
    if (joins_texts(column, rule))
      return rb_fail(error, "parse",
                     "column \"%s\": its element holds other elements; give it the `path` of one",
                     rule->column.name.bytes);
    if (!fill_cell(self, column->node, cells, rule, &record->row.cells[index], batch, error))
      return false;
  }
  return true;
}

/* An element that only holds other things is no field. */
static bool is_field(const rb_xml_record *self, const rb_xml_node *node) {
  if (node->is_attribute) return strncmp(path_of(self, node), "@xsi:", 5) != 0;
  return node->has_own_text ||
         !(node->has_children || node->has_attributes || node == nodes_of(self));
}

/* Appends a field's name and a NUL: "price/@currency" gives "price_currency". */
static void append_name(rb_buffer *out, const char *path) {
  if (!*path) rb_buffer_append_text(out, "text");
  for (path = skip_prefix(path); *path;) {
    char byte = next_local(&path);
    if (byte != '@') rb_buffer_append_byte(out, (char)(byte == '/' ? '_' : byte));
  }
  rb_buffer_append_byte(out, '\0');
}

static bool has_names(const rb_schema *schema, const char *names, size_t count) {
  for (size_t index = 0; index < count; names += schema->columns[index++].name.length + 1)
    if (strcmp(schema->columns[index].name.bytes, names) != 0) return false;
  return true;
}

static bool check_names(const rb_file_reader *reader, const char *names, size_t count,
                        rb_error *error) {
  for (const char *name = names; count--; name += strlen(name) + 1) {
    for (const char *earlier = names; earlier < name; earlier += strlen(earlier) + 1) {
      if (strcmp(earlier, name) != 0) continue;
      return rb_fail(error, "parse",
                     "the record has \"%.100s\" more than once; set `element` to what repeats, or"
                     " declare the `columns` that you want",
                     name);
    }
    for (size_t index = 0; index < reader->origin_count; index++) {
      if (strcmp(reader->origin_fields[index].name.bytes, name) != 0) continue;
      return rb_fail(error, "parse",
                     "the record has a field \"%s\" of its own; choose another name in `source`",
                     name);
    }
  }
  return true;
}

static const rb_schema *schema_of(rb_file_reader *reader, rb_batch *batch, const char *names,
                                  size_t count, rb_error *error) {
  for (size_t index = 0; index < reader->schema_count && index < RB_RECENT_SCHEMAS; index++) {
    const rb_schema *known = reader->schemas[index];
    if (known->width == count + reader->origin_count && has_names(known, names, count))
      return known;
  }
  if (!check_names(reader, names, count < RB_MAX_COLUMNS ? count : RB_MAX_COLUMNS, error))
    return NULL;
  if (count > RB_MAX_COLUMNS) {
    rb_fail(error, "parse", "the record has more than %d fields, which is the limit",
            RB_MAX_COLUMNS);
    return NULL;
  }
  rb_schema *schema = rb_file_reader_add_schema(reader, batch, count, error);
  for (size_t index = 0; schema && index < count; index++, names += strlen(names) + 1) {
    schema->columns[index] = (rb_column){.name = rb_text(names), .type = RB_COLUMN_STRING};
    if (!rb_own(&batch->arena, &schema->columns[index].name, error)) return NULL;
  }
  return schema;
}

static bool convert_all(rb_xml_record *self, rb_file_reader *reader, rb_batch *batch,
                        rb_record *record, rb_error *error) {
  const rb_xml_node *end = nodes_of(self) + count_of(self);
  size_t count = 0;
  rb_buffer_clear(&reader->scratch);
  for (const rb_xml_node *node = nodes_of(self); node < end; node++) {
    if (!is_field(self, node)) continue;
    append_name(&reader->scratch, path_of(self, node));
    count++;
  }
  if (!rb_check_buffer(&reader->scratch, error)) return false;
  const rb_schema *schema =
      schema_of(reader, batch, rb_buffer_text(&reader->scratch), count, error);
  if (!schema || !rb_file_reader_start_row(reader, batch, schema, record, error)) return false;
  rb_value *cell = record->row.cells;
  rb_cell_rule rule = {.column.type = RB_COLUMN_STRING};
  for (const rb_xml_node *node = nodes_of(self); node < end; node++) {
    rule.empty_is_nil = node->is_nil;
    if (is_field(self, node) && !fill_cell(self, node, &reader->cells, &rule, cell++, batch, error))
      return false;
  }
  return true;
}

bool rb_xml_record_convert(rb_xml_record *self, rb_file_reader *reader, rb_batch *batch,
                           rb_record *record, rb_error *error) {
  if (has_failed(self)) return rb_fail_memory(error);
  return reader->cells.width ? convert_declared(self, reader, batch, record, error)
                             : convert_all(self, reader, batch, record, error);
}

void rb_xml_record_free(rb_xml_record *self) {
  rb_buffer_free(&self->nodes);
  rb_buffer_free(&self->names);
  rb_buffer_free(&self->text);
  rb_buffer_free(&self->wishes);
}
