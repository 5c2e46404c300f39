#include "streams/stream.h"

#include <stdlib.h>
#include <string.h>

void *rb_stream_new(size_t size, const rb_stream_methods *methods, const char *path,
                    rb_error *error) {
  rb_stream *stream = calloc(1, size);
  if (stream)
    *stream = (rb_stream){.methods = methods, .path = path};
  else
    rb_fail_memory(error);
  return stream;
}

static bool fetch(rb_stream *stream, rb_buffer *out, rb_error *error) {
  size_t before = out->length;
  if (!stream->methods->read(stream, out, error)) return false;
  stream->fetched += (int64_t)(out->length - before);
  return true;
}

bool rb_stream_read(rb_stream *stream, rb_buffer *out, rb_error *error) {
  size_t held = rb_stream_held(stream);
  if (held == 0) return fetch(stream, out, error);
  rb_buffer_append(out, rb_stream_bytes(stream), held);
  rb_stream_take(stream, held);
  return rb_check_buffer(out, error);
}

bool rb_stream_peek(rb_stream *stream, size_t count, rb_error *error) {
  for (size_t held = rb_stream_held(stream); held < count; held = stream->ahead.length) {
    if (stream->taken) memmove(stream->ahead.data, rb_stream_bytes(stream), held);
    rb_buffer_truncate(&stream->ahead, held);
    stream->taken = 0;
    if (!fetch(stream, &stream->ahead, error)) return false;
    if (stream->ahead.length == held) break;
  }
  return true;
}

void rb_stream_close(rb_stream *stream) {
  if (!stream) return;
  if (stream->methods->close) stream->methods->close(stream);
  rb_buffer_free(&stream->ahead);
  free(stream);
}
