/* A table of values that owns its bytes: a query's result, or a chunk on its way to a table.
 * A zeroed rb_rows is empty. Text that it holds ends in a NUL and stays put until it is cleared. */
#ifndef REBATCH_ROWS_ROWS_H
#define REBATCH_ROWS_ROWS_H

#include "base/arena.h"
#include "base/error.h"
#include "rows/schema.h"

typedef struct rb_rows {
  size_t width; /* set before the first row is added */
  size_t count;
  rb_column *columns; /* of a result; else NULL */
  rb_value *cells;
  size_t cell_capacity;
  rb_arena arena;
} rb_rows;

/* Adds a row whose cells the caller must all set; NULL without memory. */
rb_value *rb_rows_add(rb_rows *rows, rb_error *error);
/* Adds a copy of `width` values. */
bool rb_rows_append(rb_rows *rows, const rb_value *values, rb_error *error);
bool rb_rows_name_column(rb_rows *rows, size_t column, const char *name, rb_error *error);
/* Drops rows and names, but keeps memory for the next use. */
void rb_rows_clear(rb_rows *rows);
void rb_rows_free(rb_rows *rows);

/* Points a value that has bytes at a copy in the arena. Other values pass unchanged. */
static inline bool rb_own(rb_arena *arena, rb_value *value, rb_error *error) {
  if (!rb_has_bytes(value)) return true;
  char *copy = rb_arena_take(arena, value->length);
  if (!copy) return rb_fail_memory(error);
  if (value->length) memcpy(copy, value->bytes, value->length);
  copy[value->length] = '\0';
  value->bytes = copy;
  return true;
}

static inline bool rb_rows_own(rb_rows *rows, rb_value *value, rb_error *error) {
  return rb_own(&rows->arena, value, error);
}

static inline rb_value *rb_rows_at(const rb_rows *rows, size_t row) {
  return rows->cells + row * rows->width;
}

/* A cell as a C string; "" unless it is text. */
static inline const char *rb_cell_text(const rb_value *cell) {
  return cell->type == RB_TEXT ? cell->bytes : "";
}

/* A cell as an integer; 0 unless it is one. */
static inline int64_t rb_cell_integer(const rb_value *cell) {
  return cell->type == RB_INTEGER ? cell->integer : 0;
}

#endif
