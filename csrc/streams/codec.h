/* A way of packing a file, such as gzip. Every error here is fatal. */
#ifndef REBATCH_STREAMS_CODEC_H
#define REBATCH_STREAMS_CODEC_H

#include "base/loader.h"
#include "streams/stream.h"

/* How much of an output has been written, and its CRC-32. */
typedef struct rb_extent {
  int64_t length;
  uint32_t checksum;
  int64_t text_length; /* of a packed file: the same of the text before packing */
  uint32_t text_checksum;
} rb_extent;

/* How many of a file's first bytes may decide on its codec. */
enum { RB_MAGIC_SIZE = 96 };

/* What a reader's options say to its codec. Each is zero if it is not given. */
typedef struct rb_unpacking {
  const char *member;    /* borrowed; which of an archive's files, or of a workbook's sheets */
  int64_t max_expansion; /* the most bytes that one stored byte may stand for */
  size_t max_held_bytes; /* of what must be kept in memory, because later text refers to it */
} rb_unpacking;

typedef struct rb_codec {
  /* The unpacked bytes of `source`; NULL on failure. Reading them to their end must fail, with kind
   * "io", if `source` is damaged or cut short. `source` may start where a whole file ended. */
  rb_stream *(*unpack)(rb_stream *source, const rb_unpacking *options, rb_error *error);
  /* Optional: a quicker way than that to see that `source` is sound. */
  bool (*verify)(rb_stream *source, const rb_unpacking *options, rb_error *error);
  bool seeks; /* it takes the file as a whole, which therefore cannot be a pipe */

  /* The rest is for a codec that also writes. `pack` appends to `out` what carries a file on from
   * `extent` with `text`, and `end` what closes it. They may depend on no earlier call, since a
   * file goes on from any extent, in any process. `*packer` starts as NULL, and may keep memory. */
  bool (*pack)(void **packer, const rb_extent *extent, const char *text, size_t length,
               rb_buffer *out, rb_error *error);
  void (*end)(const rb_extent *extent, rb_buffer *out);
  void (*free_packer)(void *packer);
} rb_codec;

/* The name of the codec of a file that starts so, or NULL. */
const char *rb_codec_recognising(const char *head, size_t length);
/* Loads the codec's module if need be; NULL on failure. `path` is the file that needs it. */
const rb_codec *rb_codec_named(const char *name, const char *path, const rb_loader *loader,
                               rb_error *error);
/* Fails if `unpacked` bytes are too many for what has been taken from `source`. */
bool rb_check_expansion(const rb_stream *source, int64_t unpacked, const rb_unpacking *options,
                        rb_error *error);

#endif
