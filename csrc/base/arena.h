/* Memory that is handed out piece by piece, never moves, and is taken back all at once. A zeroed
 * arena is empty. */
#ifndef REBATCH_BASE_ARENA_H
#define REBATCH_BASE_ARENA_H

#include <stddef.h>

typedef struct rb_arena {
  struct rb_block *blocks; /* in use, newest first */
  struct rb_block *spare;
  char *next;
  size_t left;
  size_t used; /* over all blocks */
} rb_arena;

void *rb_arena_grow(rb_arena *arena, size_t size);
/* Takes back all that was handed out, but keeps the blocks of ordinary size. */
void rb_arena_clear(rb_arena *arena);
void rb_arena_free(rb_arena *arena);

/* Aligned for pointers and numbers. NULL without memory. */
static inline void *rb_arena_take(rb_arena *arena, size_t size) {
  size = (size + sizeof(void *)) & ~(sizeof(void *) - 1); /* never 0, and with room for a NUL */
  arena->used += size;
  if (size > arena->left) return rb_arena_grow(arena, size);
  arena->left -= size;
  arena->next += size;
  return arena->next - size;
}

#endif
