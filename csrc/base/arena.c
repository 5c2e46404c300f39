#include "base/arena.h"

#include <stdlib.h>

enum { FIRST_BLOCK_SIZE = 1024, BLOCK_SIZE = 1 << 16 };

typedef struct rb_block {
  struct rb_block *next;
  size_t size;
  char bytes[];
} rb_block;

void *rb_arena_grow(rb_arena *arena, size_t size) {
  rb_block *block = size <= BLOCK_SIZE ? arena->spare : NULL;
  if (block) {
    arena->spare = block->next;
  } else {
    size_t room = arena->blocks || size > FIRST_BLOCK_SIZE ? BLOCK_SIZE : FIRST_BLOCK_SIZE;
    if (room < size) room = size;
    block = malloc(sizeof *block + room);
    if (!block) return NULL;
    block->size = room;
  }
  block->next = arena->blocks;
  arena->blocks = block;
  arena->next = block->bytes + size;
  arena->left = block->size - size;
  return block->bytes;
}

void rb_arena_clear(rb_arena *arena) {
  rb_block *spare = arena->spare;
  for (rb_block *block = arena->blocks, *older; block; block = older) {
    older = block->next;
    if (block->size == BLOCK_SIZE) {
      block->next = spare;
      spare = block;
    } else {
      free(block);
    }
  }
  *arena = (rb_arena){.spare = spare};
}

void rb_arena_free(rb_arena *arena) {
  rb_arena_clear(arena);
  while (arena->spare) {
    rb_block *block = arena->spare;
    arena->spare = block->next;
    free(block);
  }
}
