/* One chunk on its way into the sink: what write.c and narrow.c share. */
#ifndef REBATCH_ENGINE_WRITING_H
#define REBATCH_ENGINE_WRITING_H

#include "engine/attempt.h"

typedef struct rb_writing {
  rb_attempt *attempt;
  rb_chunk *chunk;
  bool is_bound;
  bool is_native; /* as the sink last said */
} rb_writing;

/* write.c */
bool rb_writing_bind(rb_writing *writing, rb_error *error);
/* `is_piece` says that this is not a try of the whole chunk. */
bool rb_writing_write(rb_writing *writing, size_t first, size_t count, bool is_piece,
                      rb_error *error);
/* These take the state tables and the writer back: to the chunk's start, along with the database,
 * or to where the last piece began. If they cannot, nothing more may be written, and their error
 * replaces `failure`. */
bool rb_writing_undo_all(rb_writing *writing, rb_error *failure);
bool rb_writing_undo_piece(rb_writing *writing, rb_error *failure);

/* narrow.c: after the whole chunk has failed with `error` and been undone, skips the items that
 * are at fault, and writes the others in order. */
bool rb_narrow_down(rb_writing *writing, rb_error *error);

#endif
