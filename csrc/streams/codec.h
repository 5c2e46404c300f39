/* A way of packing a file, such as gzip. Every error here is fatal. */
#ifndef REBATCH_STREAMS_CODEC_H
#define REBATCH_STREAMS_CODEC_H

#include "streams/stream.h"

/* How much of an output has been written, and its CRC-32. */
typedef struct rb_extent {
  int64_t length;
  uint32_t checksum;
  int64_t text_length; /* of a packed file: the same of the text before packing */
  uint32_t text_checksum;
} rb_extent;

/* How many of a file's first bytes `recognises` may ask for. */
enum { RB_MAGIC_SIZE = 16 };

typedef struct rb_codec {
  const char *name;
  /* Whether a file that starts so is of this codec. `length` is less than RB_MAGIC_SIZE only for a
   * short file, or a pipe that has given a whole line. */
  bool (*recognises)(const char *bytes, size_t length);
  /* The unpacked bytes of `source`; NULL on failure. Reading them to their end must fail, with kind
   * "io", if `source` is damaged or cut short. `source` may start where a whole file ended. */
  rb_stream *(*unpack)(rb_stream *source, rb_error *error);

  /* The rest is for a codec that also writes. `pack` appends to `out` what carries a file on from
   * `extent` with `text`, and `end` what closes it. They may depend on no earlier call, since a
   * file goes on from any extent, in any process. `*packer` starts as NULL, and may keep memory. */
  bool (*pack)(void **packer, const rb_extent *extent, const char *text, size_t length,
               rb_buffer *out, rb_error *error);
  void (*end)(const rb_extent *extent, rb_buffer *out);
  void (*free_packer)(void *packer);
} rb_codec;

/* These two give NULL if there is none. */
const rb_codec *rb_codec_named(const char *name);
const rb_codec *rb_codec_recognising(const char *bytes, size_t length);

#endif
