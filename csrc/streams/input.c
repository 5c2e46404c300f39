#include "streams/input.h"

#include "streams/conversion.h"
#include "streams/encoding.h"
#include "streams/file.h"
#include "streams/foreign.h"

#include <string.h>

/* How much of a file's start is judged. */
enum { HEAD_SIZE = 4096 };

/* One reading of a transport. It has an offset of its own, so several can share the transport. */
typedef struct pass {
  rb_stream stream;
  rb_stream *transport;
  int64_t offset;
} pass;

static bool read_pass(rb_stream *stream, rb_buffer *out, rb_error *error) {
  pass *self = (pass *)stream;
  rb_stream *transport = self->transport;
  size_t before = out->length;
  bool ok = transport->methods->read_at
                ? transport->methods->read_at(transport, self->offset, out, error)
                : rb_stream_read(transport, out, error);
  self->offset += (int64_t)(out->length - before);
  return ok;
}

static rb_stream *open_pass(rb_stream *transport, int64_t offset, rb_error *error) {
  static const rb_stream_methods methods = {.read = read_pass};
  pass *self = rb_stream_new(sizeof *self, &methods, transport->path, error);
  if (self) *self = (pass){self->stream, transport, offset};
  return (rb_stream *)self;
}

static rb_stream *transport_of(const rb_input *input) {
  return ((pass *)input->stored)->transport;
}

static rb_stream *unconverted(const rb_input *input) {
  return input->unpacked ? input->unpacked : input->stored;
}

static bool holds_text_line(const rb_stream *stream) {
  const char *bytes = rb_stream_bytes(stream);
  return strlen(bytes) == rb_stream_held(stream) && strpbrk(bytes, "\r\n");
}

/* A pipe may pause after its first line, which must not wait for more. */
static bool peek_head(const rb_input *input, rb_stream *stream, size_t size, rb_error *error) {
  for (size_t held = rb_stream_held(stream); held < size; held = rb_stream_held(stream)) {
    if (input->is_pipe && holds_text_line(stream)) break;
    if (!rb_stream_peek(stream, held + 1, error)) return false;
    if (rb_stream_held(stream) == held) break;
  }
  return true;
}

static bool stack(rb_input *input, rb_stream *transport, const char *encoding, rb_error *error) {
  input->stored = open_pass(transport, 0, error);
  if (!input->stored) return false;
  input->path = transport->path;
  input->encoding = encoding;
  input->is_pipe = !transport->methods->read_at;
  if (!peek_head(input, input->stored, RB_MAGIC_SIZE, error)) return false;
  input->codec =
      rb_codec_recognising(rb_stream_bytes(input->stored), rb_stream_held(input->stored));
  if (input->codec) input->unpacked = input->codec->unpack(input->stored, error);
  if (input->codec && !input->unpacked) return false;
  if (encoding) input->converted = rb_conversion_open(unconverted(input), encoding, error);
  return !encoding || input->converted;
}

static bool check_head(const rb_input *input, rb_error *error) {
  rb_stream *stream = unconverted(input);
  if (!peek_head(input, stream, HEAD_SIZE, error)) return false;
  const char *head = rb_stream_bytes(stream);
  size_t length = rb_stream_held(stream) < HEAD_SIZE ? rb_stream_held(stream) : HEAD_SIZE;
  return rb_refuse_foreign(input->path, head, length, error) &&
         rb_check_encoding(input->path, head, length, input->encoding, error);
}

bool rb_input_open(rb_input *input, const char *path, const char *encoding, rb_error *error) {
  input->transport = rb_file_open(path, error);
  return input->transport && stack(input, input->transport, encoding, error) &&
         check_head(input, error);
}

bool rb_input_open_again(rb_input *input, const rb_input *other, rb_error *error) {
  return stack(input, transport_of(other), other->encoding, error);
}

bool rb_input_read(rb_input *input, rb_buffer *out, rb_error *error) {
  return rb_stream_read(input->converted ? input->converted : unconverted(input), out, error);
}

bool rb_input_verify(const rb_input *input, int64_t *offset, rb_error *error) {
  rb_stream *stored = open_pass(transport_of(input), *offset, error);
  rb_stream *unpacked = stored ? input->codec->unpack(stored, error) : NULL;
  rb_buffer block = {0};
  bool ok = unpacked != NULL;
  do {
    rb_buffer_clear(&block);
    ok = ok && rb_stream_read(unpacked, &block, error);
  } while (ok && block.length);
  if (ok) *offset = ((pass *)stored)->offset;
  rb_buffer_free(&block);
  rb_stream_close(unpacked);
  rb_stream_close(stored);
  return ok;
}

int64_t rb_input_offset(const rb_input *input) {
  return ((pass *)input->stored)->offset - (int64_t)rb_stream_held(input->stored);
}

void rb_input_seek(rb_input *input, int64_t offset) {
  rb_stream_take(input->stored, rb_stream_held(input->stored));
  ((pass *)input->stored)->offset = offset;
}

rb_stamp rb_input_stamp(rb_input *input) {
  rb_stamp stamp = {""};
  rb_stream *transport = transport_of(input);
  if (transport->methods->stat) transport->methods->stat(transport, &input->size, &stamp);
  return stamp;
}

void rb_input_close(rb_input *input) {
  rb_stream_close(input->converted);
  rb_stream_close(input->unpacked);
  rb_stream_close(input->stored);
  rb_stream_close(input->transport);
  *input = (rb_input){0};
}
