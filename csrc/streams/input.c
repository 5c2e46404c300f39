#include "streams/input.h"

#include "streams/conversion.h"
#include "streams/encoding.h"
#include "streams/file.h"
#include "streams/foreign.h"

#include <stdio.h>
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

static int64_t seek_pass(rb_stream *stream, int64_t offset, int whence) {
  pass *self = (pass *)stream;
  size_t held = rb_stream_held(stream);
  int64_t base = whence == SEEK_CUR ? self->offset - (int64_t)held : 0;
  if (whence == SEEK_END) self->transport->methods->stat(self->transport, &base, &(rb_stamp){""});
  if (__builtin_add_overflow(base, offset, &offset) || offset < 0) return -1;
  rb_stream_take(stream, held);
  self->offset = offset;
  return offset;
}

static rb_stream *open_pass(rb_stream *transport, int64_t offset, rb_error *error) {
  static const rb_stream_methods piped = {.read = read_pass};
  static const rb_stream_methods seeking = {.read = read_pass, .seek = seek_pass};
  const rb_stream_methods *methods = transport->methods->read_at ? &seeking : &piped;
  pass *self = rb_stream_new(sizeof *self, methods, transport->path, error);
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

static bool start(rb_input *input, rb_stream *transport, rb_error *error) {
  input->stored = open_pass(transport, 0, error);
  if (!input->stored) return false;
  input->path = transport->path;
  input->is_pipe = !transport->methods->read_at;
  input->first_stamp = rb_input_stamp(input);
  return true;
}

static const char *codec_of(const rb_stream *stream) {
  return rb_codec_recognising(rb_stream_bytes(stream), rb_stream_held(stream));
}

static bool choose_codec(rb_input *input, rb_error *error) {
  if (!peek_head(input, input->stored, RB_MAGIC_SIZE, error)) return false;
  const char *name = codec_of(input->stored);
  if (name) input->codec = rb_codec_named(name, input->path, &input->loader, error);
  return !name || input->codec;
}

static bool unpack(rb_input *input, rb_error *error) {
  if (!input->codec) return true;
  if (input->codec->seeks && input->is_pipe)
    return rb_fail_fatal(
        error, "io",
        "%s is a pipe, but an archive or a workbook is read from its end; save it to a file first",
        input->path);
  input->unpacked = input->codec->unpack(input->stored, &input->unpacking, error);
  return input->unpacked != NULL;
}

static bool convert(rb_input *input, const char *encoding, rb_error *error) {
  input->encoding = encoding;
  if (encoding) input->converted = rb_conversion_open(unconverted(input), encoding, error);
  return !encoding || input->converted;
}

static bool check_head(const rb_input *input, rb_error *error) {
  rb_stream *stream = unconverted(input);
  if (!peek_head(input, stream, HEAD_SIZE, error)) return false;
  const char *head = rb_stream_bytes(stream);
  size_t length = rb_stream_held(stream) < HEAD_SIZE ? rb_stream_held(stream) : HEAD_SIZE;
  if (codec_of(stream))
    return rb_fail_fatal(
        error, "parse",
        "%s is not text, but a %s file within a packed file; unpack it, and read the result",
        input->path, codec_of(stream));
  return rb_refuse_foreign(input->path, head, length, "text", error) &&
         rb_check_encoding(input->path, head, length, input->encoding, error);
}

static bool find_encoding(rb_input *input, const char **encoding, rb_error *error) {
  rb_stream *stream = unconverted(input);
  if (*encoding || !input->find_encoding) return true;
  if (!peek_head(input, stream, HEAD_SIZE, error) ||
      !input->find_encoding(rb_stream_bytes(stream), rb_stream_held(stream), input->found_encoding,
                            error))
    return false;
  if (input->found_encoding[0]) *encoding = input->found_encoding;
  return true;
}

bool rb_input_open_stored(rb_input *input, const char *path, rb_error *error) {
  const rb_loader *loader = &input->loader;
  input->transport =
      loader->open ? loader->open(loader->context, path, error) : rb_file_open(path, error);
  return input->transport && start(input, input->transport, error);
}

bool rb_input_open(rb_input *input, const char *path, const char *encoding, rb_error *error) {
  if (!rb_input_open_stored(input, path, error)) return false;
  if (input->codec) return unpack(input, error); /* which judges the file for itself */
  return choose_codec(input, error) && unpack(input, error) &&
         find_encoding(input, &encoding, error) && convert(input, encoding, error) &&
         check_head(input, error);
}

bool rb_input_open_again(rb_input *input, const rb_input *other, rb_error *error) {
  input->codec = other->codec;
  input->unpacking = other->unpacking;
  return start(input, transport_of(other), error) && unpack(input, error) &&
         convert(input, other->encoding, error);
}

bool rb_input_read(rb_input *input, rb_buffer *out, rb_error *error) {
  return rb_stream_read(input->converted ? input->converted : unconverted(input), out, error);
}

static bool unpack_to_end(const rb_input *input, rb_stream *stored, rb_error *error) {
  rb_stream *unpacked = input->codec->unpack(stored, &input->unpacking, error);
  rb_buffer block = {0};
  bool ok = unpacked != NULL;
  do {
    rb_buffer_clear(&block);
    ok = ok && rb_stream_read(unpacked, &block, error);
  } while (ok && block.length);
  rb_buffer_free(&block);
  rb_stream_close(unpacked);
  return ok;
}

bool rb_input_verify(const rb_input *input, int64_t *offset, rb_error *error) {
  const rb_codec *codec = input->codec;
  rb_stream *stored = open_pass(transport_of(input), *offset, error);
  bool ok = stored && (codec->verify ? codec->verify(stored, &input->unpacking, error)
                                     : unpack_to_end(input, stored, error));
  if (ok) *offset = seek_pass(stored, 0, codec->seeks ? SEEK_END : SEEK_CUR);
  rb_stream_close(stored);
  return ok;
}

int64_t rb_input_offset(const rb_input *input) {
  return ((pass *)input->stored)->offset - (int64_t)rb_stream_held(input->stored);
}

void rb_input_seek(rb_input *input, int64_t offset) {
  seek_pass(input->stored, offset, SEEK_SET);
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
