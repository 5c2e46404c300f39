/* The items of one chunk, on their way from a source to a sink.
 *
 * All that a batch points to lies in its own arena, schemas included. So it outlasts the reader
 * that filled it, and another thread may write it. Writing never changes it. */
#ifndef REBATCH_ROWS_BATCH_H
#define REBATCH_ROWS_BATCH_H

#include "rows/rows.h"

/* Neighbours mostly share a schema, so a sink matches its columns once for each that it meets. */
typedef struct rb_row {
  const rb_schema *schema; /* NULL while only Lua has the values */
  rb_value *cells;
} rb_row;

/* What the records of one file have in common. Each is text, or RB_ABSENT. */
typedef struct rb_file {
  rb_value path;
  rb_value header;
  rb_value encoding;
} rb_file;

/* A reading that may be wrong. The step warns once for each topic, or if strict fails. */
typedef struct rb_doubt {
  const char *topic;
  const char *message;
  const struct rb_doubt *next;
} rb_doubt;

/* What a source gave, or refused, and where that came from. */
typedef struct rb_record {
  rb_row row;
  const rb_file *file; /* may be NULL */
  int64_t line;        /* 0 if it is not known */
  rb_value raw;
  const rb_doubt *doubts; /* valid until the source is next called */
  bool is_held;           /* a Lua reader gave it; `row` is then at most what that was made from */
} rb_record;

typedef struct rb_item {
  rb_row row;
  const rb_record *record; /* that it was made from; never NULL */
  bool is_held;            /* the binding has a Lua value for it, from which `row` is taken */
  bool is_partial;         /* `row` leaves out what that value nests or inherits */
} rb_item;

typedef struct rb_batch {
  rb_arena arena;
  rb_item *items;
  size_t count;
  size_t capacity;
  uint64_t generation; /* no other batch has it, and nor has this one once it is cleared */
} rb_batch;

/* Whatever gives records. It never reads past them, so its position is the checkpoint's. */
typedef struct rb_source {
  /* Fills a zeroed record from the batch's arena. After an error that is not fatal the bad record
   * is behind, and `record` has its origin. */
  bool (*next)(struct rb_source *source, rb_batch *batch, rb_record *record, bool *found,
               rb_error *error);
} rb_source;

/* Makes a batch ready, zeroed or used. */
void rb_batch_clear(rb_batch *batch);
void rb_batch_free(rb_batch *batch);

/* These give NULL without memory. */
rb_schema *rb_batch_copy_schema(rb_batch *batch, const rb_schema *schema, rb_error *error);
rb_file *rb_batch_copy_file(rb_batch *batch, const rb_file *file, rb_error *error);

bool rb_batch_grow(rb_batch *batch);

static inline rb_item *rb_batch_add(rb_batch *batch, const rb_record *record) {
  if (batch->count == batch->capacity && !rb_batch_grow(batch)) return NULL;
  batch->items[batch->count] = (rb_item){.record = record};
  return &batch->items[batch->count++];
}

static inline void *rb_batch_take(rb_batch *batch, size_t size, rb_error *error) {
  void *memory = rb_arena_take(&batch->arena, size);
  if (!memory) rb_fail_memory(error);
  return memory;
}

/* Whether every item is a row of scalars. */
bool rb_batch_is_flat(const rb_batch *batch);
/* Appends ", FILE line N", if the record's file is known. */
bool rb_append_origin(rb_buffer *out, const rb_record *record);
/* Gives an error the record's file and line, unless it has its own. */
void rb_place_error(rb_error *error, const rb_record *record);

/* For an item that is no table of fields, and for one that no record stands behind. */
extern const rb_schema rb_whole_schema;
extern const rb_record rb_no_record;

#endif
