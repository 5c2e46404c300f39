/* The stream of a codec whose library takes some bytes and gives some. A file is any number of
 * members, end to end, with NULs between them if it was padded. */
#ifndef REBATCH_STREAMS_UNPACKER_H
#define REBATCH_STREAMS_UNPACKER_H

#include "streams/codec.h"

/* A step lessens `in_left` and `out_left` by what it has used. */
typedef struct rb_byte_flow {
  const char *in;
  size_t in_left;
  char *out;
  size_t out_left;
  const char *damage; /* what is wrong, with RB_MEMBER_DAMAGED */
} rb_byte_flow;

typedef enum rb_member_status {
  RB_MEMBER_GOES_ON,
  RB_MEMBER_ENDED,
  RB_MEMBER_DAMAGED,
  RB_MEMBER_TOO_WIDE, /* it refers further back than RB_WIDEST_WINDOW */
  RB_MEMBER_NO_MEMORY,
} rb_member_status;

enum { RB_WIDEST_WINDOW_BITS = 27, RB_WIDEST_WINDOW = 1 << RB_WIDEST_WINDOW_BITS };

/* `state` is `state_size` bytes, zeroed at first. */
typedef struct rb_unpacker {
  const char *name;
  size_t state_size;
  bool (*begin_member)(void *state); /* false without memory */
  rb_member_status (*step)(void *state, rb_byte_flow *flow);
  void (*release)(void *state);
} rb_unpacker;

rb_stream *rb_unpacker_open(const rb_unpacker *library, rb_stream *source,
                            const rb_unpacking *options, rb_error *error);

#endif
