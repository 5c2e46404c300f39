#include "rows/rows.h"

#include <stdlib.h>

enum { FIRST_BLOCK_SIZE = 1024, LARGEST_BLOCK_SIZE = 1 << 20 };

/* Text lives in blocks that never move, newest first. */
typedef struct rb_block {
  struct rb_block *older;
  size_t used;
  size_t size;
  char bytes[];
} rb_block;

static char *allocate(rb_rows *rows, size_t length) {
  rb_block *block = rows->blocks;
  if (!block || block->size - block->used < length) {
    size_t size = block ? block->size * 2 : FIRST_BLOCK_SIZE;
    if (size > LARGEST_BLOCK_SIZE) size = LARGEST_BLOCK_SIZE;
    if (size < length) size = length;
    block = malloc(sizeof *block + size);
    if (!block) return NULL;
    *block = (rb_block){.older = rows->blocks, .size = size};
    rows->blocks = block;
  }
  block->used += length;
  return block->bytes + block->used - length;
}

static void free_blocks(rb_block *block) {
  while (block) {
    rb_block *older = block->older;
    free(block);
    block = older;
  }
}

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

bool rb_rows_own_bytes(rb_rows *rows, rb_value *value, rb_error *error) {
  char *copy = allocate(rows, value->length + 1);
  if (!copy) return rb_fail_memory(error);
  if (value->length) memcpy(copy, value->bytes, value->length);
  copy[value->length] = '\0';
  value->bytes = copy;
  return true;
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
  if (!rows->names) rows->names = calloc(rows->width, sizeof *rows->names);
  if (!rows->names) return rb_fail_memory(error);
  rows->names[column] = rb_text(name);
  return rb_rows_own(rows, &rows->names[column], error);
}

void rb_rows_clear(rb_rows *rows) {
  free(rows->names);
  rows->names = NULL;
  rows->count = 0;
  if (!rows->blocks) return;
  free_blocks(rows->blocks->older);
  rows->blocks->older = NULL;
  rows->blocks->used = 0;
}

void rb_rows_free(rb_rows *rows) {
  free_blocks(rows->blocks);
  free(rows->names);
  free(rows->cells);
  *rows = (rb_rows){0};
}
