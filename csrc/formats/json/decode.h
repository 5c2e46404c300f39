/* JSON text into a tree, by yajl, which gives numbers with their digits. */
#ifndef REBATCH_FORMATS_JSON_DECODE_H
#define REBATCH_FORMATS_JSON_DECODE_H

#include "rows/rows.h"

enum { RB_MAX_JSON_DEPTH = 200 };

/* The nodes of a tree lie in one array, each before those within it. */
typedef struct rb_json_node {
  rb_value key;   /* of a member of an object */
  rb_value value; /* RB_NESTED, with no bytes, for an object or an array */
  bool is_array;
  size_t count; /* of its members */
  size_t size;  /* how far it is to the node after all of those */
} rb_json_node;

/* A zeroed decoder is ready. */
typedef struct rb_json_decoder {
  rb_json_node *nodes;
  size_t count;
  size_t capacity;

  struct yajl_handle_t *yajl;
  rb_value text;
  bool exact;
  rb_arena arena; /* for strings that had escapes */
  rb_buffer scratch;
  rb_value key;
  size_t open[RB_MAX_JSON_DEPTH];
  size_t depth;
  rb_error *error;
} rb_json_decoder;

/* Decodes one whole value, or fails with kind "parse". The tree borrows from the text, which must
 * be UTF-8, and lasts until the next call. If `exact`, a number that is no 64-bit integer is a
 * decimal.
 */
bool rb_json_decode(rb_json_decoder *decoder, const rb_value *text, bool exact, rb_error *error);
void rb_json_decoder_free(rb_json_decoder *decoder);
/* What yajl has found wrong. */
void rb_json_append_complaint(rb_buffer *out, struct yajl_handle_t *yajl);

#endif
