/* Bytes that are read in order. A transport gives a stream, and a codec wraps one.
 *
 * A kind of stream is a struct that starts with an rb_stream, and a table of methods. Closing a
 * stream leaves the one that it wraps open. Every error here is fatal. */
#ifndef REBATCH_STREAMS_STREAM_H
#define REBATCH_STREAMS_STREAM_H

#include "base/error.h"

/* How much to read at a time. The fuzzers make it tiny, so that short inputs cross many
 * boundaries. */
#ifndef RB_BLOCK_SIZE
#define RB_BLOCK_SIZE 65536
#endif

/* Equal stamps mean untouched bytes, unless they are empty. A file's stamp is its inode, size,
 * mtime and ctime, and is empty while another write could leave those times as they are. */
typedef struct rb_stamp {
  char text[128];
} rb_stamp;

typedef struct rb_stream rb_stream;

typedef struct rb_stream_methods {
  /* Appends at least one byte, or none at the end. */
  bool (*read)(rb_stream *stream, rb_buffer *out, rb_error *error);
  /* A transport that can be read twice has these two in place of `read`. `stat` leaves alone what
   * it cannot tell. */
  bool (*read_at)(rb_stream *stream, int64_t offset, rb_buffer *out, rb_error *error);
  void (*stat)(rb_stream *stream, int64_t *size, rb_stamp *stamp);
  /* What a codec is given has this too, unless it is a pipe. It works as lseek does. */
  int64_t (*seek)(rb_stream *stream, int64_t offset, int whence);
  /* Optional. Releases what the stream holds, but not the stream. */
  void (*close)(rb_stream *stream);
} rb_stream_methods;

struct rb_stream {
  const rb_stream_methods *methods;
  const char *path;   /* borrowed; for messages */
  const char *member; /* the name of the archive's file, or the sheet, that it reads; or NULL */
  int64_t fetched;    /* how many bytes its `read` has given */
  rb_buffer ahead;    /* what was peeked at, */
  size_t taken;       /* of which this much is behind */
};

/* Makes a zeroed struct of `size` bytes that starts with an rb_stream. NULL on failure. */
void *rb_stream_new(size_t size, const rb_stream_methods *methods, const char *path,
                    rb_error *error);
/* Appends at least one byte, or none at the end. */
bool rb_stream_read(rb_stream *stream, rb_buffer *out, rb_error *error);
/* Makes the stream hold at least `count` bytes, or all that are left. */
bool rb_stream_peek(rb_stream *stream, size_t count, rb_error *error);
/* Accepts NULL. */
void rb_stream_close(rb_stream *stream);

/* How many bytes were peeked at and are not yet taken. */
static inline size_t rb_stream_held(const rb_stream *stream) {
  return stream->ahead.length - stream->taken;
}

static inline const char *rb_stream_bytes(const rb_stream *stream) {
  return rb_buffer_text(&stream->ahead) + stream->taken;
}

static inline void rb_stream_take(rb_stream *stream, size_t count) {
  stream->taken += count;
}

#endif
