/* A row and its schema as text, so that they can wait in a state with their types.
 *
 * Each is a run of values. A value is a letter for its type, a number, and a colon. The number is
 * the value itself, the bits of a float, or the length of the bytes that follow. */
#ifndef REBATCH_ROWS_PACKING_H
#define REBATCH_ROWS_PACKING_H

#include "rows/batch.h"

void rb_pack_schema(rb_buffer *out, const rb_schema *schema);
void rb_pack_cells(rb_buffer *out, const rb_row *row);

/* These take text that ends in a NUL, and copy it into the batch. They give NULL on failure. */
const rb_schema *rb_unpack_schema(rb_batch *batch, rb_value text, rb_error *error);
rb_value *rb_unpack_cells(rb_batch *batch, rb_value text, size_t width, rb_error *error);

#endif
