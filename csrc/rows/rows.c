#include "rows/rows.h"

#include <stdlib.h>

rb_value *rb_rows_add(rb_rows *rows, rb_error *error) {
  size_t needed = (rows->count + 1) * rows->width;
  if (needed >= rows->cell_capacity) {
    size_t capacity = needed * 2 + 1;
    rb_value *cells = realloc(rows->cells, capacity * sizeof *cells);
    if (!cells) {
      rb_fail_memory(error);
      return NULL;
    }
    rows->cells = cells;
    rows->cell_capacity = capacity;
  }
  return rb_rows_at(rows, rows->count++);
}

bool rb_rows_append(rb_rows *rows, const rb_value *values, rb_error *error) {
  rb_value *cells = rb_rows_add(rows, error);
  if (!cells) return false;
  for (size_t column = 0; column < rows->width; column++) {
    cells[column] = values[column];
    if (!rb_rows_own(rows, &cells[column], error)) {
      rows->count--;
      return false;
    }
  }
  return true;
}

bool rb_rows_name_column(rb_rows *rows, size_t column, const char *name, rb_error *error) {
  if (!rows->columns) rows->columns = calloc(rows->width, sizeof *rows->columns);
  if (!rows->columns) return rb_fail_memory(error);
  rows->columns[column].name = rb_text(name);
  return rb_rows_own(rows, &rows->columns[column].name, error);
}

void rb_rows_clear(rb_rows *rows) {
  free(rows->columns);
  rows->columns = NULL;
  rows->count = 0;
  rb_arena_clear(&rows->arena);
}

void rb_rows_free(rb_rows *rows) {
  rb_arena_free(&rows->arena);
  free(rows->columns);
  free(rows->cells);
  *rows = (rb_rows){0};
}
