#include "rows/picker.h"

static void match(rb_picker *picker, const rb_schema *schema) {
  picker->schema = schema;
  picker->matched = 0;
  for (size_t index = 0; index < picker->count; index++) {
    const rb_value *name = &picker->names[index];
    bool in_place = !schema->is_whole && index < schema->width &&
                    rb_compare_values(&schema->columns[index].name, name) == 0;
    picker->positions[index] = in_place ? index : rb_schema_find(schema, name);
    picker->matched += picker->positions[index] < schema->width;
  }
}

void rb_pick(rb_picker *picker, const rb_row *row) {
  if (row->schema != picker->schema) match(picker, row->schema);
  for (size_t index = 0; index < picker->count; index++) {
    size_t position = picker->positions[index];
    picker->values[index] = position < row->schema->width ? row->cells[position] : (rb_value){0};
  }
}

const rb_value *rb_unpicked(const rb_picker *picker, const rb_row *row) {
  size_t width = row->schema->width;
  if (picker->matched == width) return NULL;
  size_t unpicked = 0;
  for (size_t position = 0; position < width; position++)
    unpicked += !rb_is_nil(&row->cells[position]);
  for (size_t index = 0; index < picker->count; index++)
    unpicked -= !rb_is_nil(&picker->values[index]);
  for (size_t position = 0; unpicked && position < width; position++) {
    size_t index = 0;
    while (index < picker->count && picker->positions[index] != position) index++;
    if (index == picker->count && !rb_is_nil(&row->cells[position]))
      return &row->schema->columns[position].name;
  }
  return NULL;
}
