#include "rows/batch.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

static rb_column whole_column = {.name = {.type = RB_TEXT, .bytes = ""}};
const rb_schema rb_whole_schema = {
    .columns = &whole_column, .width = 1, .read_width = 1, .is_whole = true};
const rb_record rb_no_record = {0};

void rb_batch_clear(rb_batch *batch) {
  static _Atomic uint64_t generations;
  rb_arena_clear(&batch->arena);
  batch->count = 0;
  batch->generation = ++generations;
}

void rb_batch_free(rb_batch *batch) {
  rb_arena_free(&batch->arena);
  free(batch->items);
  *batch = (rb_batch){0};
}

bool rb_batch_grow(rb_batch *batch) {
  size_t capacity = batch->capacity * 2 + 16;
  rb_item *items = realloc(batch->items, capacity * sizeof *items);
  if (!items) return false;
  batch->items = items;
  batch->capacity = capacity;
  return true;
}

rb_schema *rb_batch_copy_schema(rb_batch *batch, const rb_schema *schema, rb_error *error) {
  rb_schema *copy = rb_batch_take(batch, sizeof *copy + schema->width * sizeof(rb_column), error);
  if (!copy) return NULL;
  *copy = *schema;
  copy->columns = (rb_column *)(copy + 1);
  for (size_t index = 0; index < schema->width; index++) {
    copy->columns[index] = schema->columns[index];
    if (!rb_own(&batch->arena, &copy->columns[index].name, error)) return NULL;
  }
  return copy;
}

rb_file *rb_batch_copy_file(rb_batch *batch, const rb_file *file, rb_error *error) {
  rb_file *copy = rb_batch_take(batch, sizeof *copy, error);
  if (!copy) return NULL;
  *copy = *file;
  bool ok = rb_own(&batch->arena, &copy->path, error) &&
            rb_own(&batch->arena, &copy->header, error) &&
            rb_own(&batch->arena, &copy->encoding, error);
  return ok ? copy : NULL;
}

bool rb_batch_is_flat(const rb_batch *batch) {
  for (const rb_item *item = batch->items; item < batch->items + batch->count; item++) {
    if (!item->row.schema || item->is_partial) return false;
    for (size_t index = 0; index < item->row.schema->width; index++) {
      if (item->row.cells[index].type >= RB_JSON) return false;
    }
  }
  return true;
}

bool rb_append_origin(rb_buffer *out, const rb_record *record) {
  if (!record->file) return false;
  rb_buffer_format(out, ", %s", rb_cell_text(&record->file->path));
  if (record->line) rb_buffer_format(out, " line %" PRId64, record->line);
  return true;
}

void rb_place_error(rb_error *error, const rb_record *record) {
  if (!record->file || error->file.length) return;
  rb_buffer_set(&error->file, rb_cell_text(&record->file->path));
  error->line = record->line;
}
