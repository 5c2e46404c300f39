/* The gzip codec. It reads any number of members, and writes one. */
#include "streams/codec.h"

#include <stdlib.h>
#include <zlib.h>

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, LARGEST_DEFLATE_INPUT = 1 << 30, MEMORY_LEVEL = 8 };

typedef struct unpacker {
  rb_stream stream;
  rb_stream *source;
  bool within_member;
  z_stream zlib;
} unpacker;

static bool recognises(const char *bytes, size_t length) {
  return length >= 2 && bytes[0] == '\x1F' && bytes[1] == '\x8B';
}

/* Unpacks some of what the source holds, which may yield nothing yet. */
static bool unpack_held(unpacker *self, rb_buffer *out, rb_error *error) {
  rb_stream *source = self->source;
  if (!self->within_member && *rb_stream_bytes(source) == 0) { /* padding, as tapes and tar leave */
    rb_stream_take(source, 1);
    return true;
  }
  if (!rb_buffer_reserve(out, RB_BLOCK_SIZE)) return rb_fail_memory(error);
  z_stream *zlib = &self->zlib;
  zlib->next_in = (Bytef *)rb_stream_bytes(source);
  zlib->avail_in = (uInt)rb_stream_held(source);
  zlib->next_out = (Bytef *)out->data + out->length;
  zlib->avail_out = RB_BLOCK_SIZE;
  int status = inflate(zlib, Z_NO_FLUSH);
  if (status == Z_MEM_ERROR) return rb_fail_memory(error);
  if (status != Z_OK && status != Z_STREAM_END)
    return rb_fail_fatal(error, "io", "%s is a damaged gzip file (%s); get a good copy and restart",
                         source->path, zlib->msg ? zlib->msg : zError(status));
  rb_stream_take(source, rb_stream_held(source) - zlib->avail_in);
  out->length += RB_BLOCK_SIZE - zlib->avail_out;
  out->data[out->length] = '\0';
  self->within_member = status == Z_OK;
  if (!self->within_member) inflateReset(zlib);
  return true;
}

static bool read_unpacked(rb_stream *stream, rb_buffer *out, rb_error *error) {
  unpacker *self = (unpacker *)stream;
  for (size_t before = out->length; out->length == before;) {
    if (!rb_stream_peek(self->source, 1, error)) return false;
    if (rb_stream_held(self->source) == 0)
      return !self->within_member ||
             rb_fail_fatal(error, "io", "%s is a truncated gzip file; get all of it and restart",
                           stream->path);
    if (!unpack_held(self, out, error)) return false;
  }
  return true;
}

static void close_unpacker(rb_stream *stream) {
  inflateEnd(&((unpacker *)stream)->zlib);
}

static rb_stream *unpack(rb_stream *source, rb_error *error) {
  static const rb_stream_methods methods = {.read = read_unpacked, .close = close_unpacker};
  unpacker *self = rb_stream_new(sizeof *self, &methods, source->path, error);
  if (!self) return NULL;
  self->source = source;
  if (inflateInit2(&self->zlib, GZIP_WINDOW_BITS) == Z_OK) return &self->stream;
  rb_stream_close(&self->stream);
  rb_fail_memory(error);
  return NULL;
}

static void begin(const rb_extent *extent, rb_buffer *out) {
  static const Bytef header[] = {0x1F, 0x8B, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3 /* Unix */};
  if (extent->length == 0) rb_buffer_append(out, header, sizeof header);
}

static z_stream *new_packer(void) {
  z_stream *zlib = calloc(1, sizeof *zlib);
  if (zlib && deflateInit2(zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                           Z_DEFAULT_STRATEGY) == Z_OK)
    return zlib;
  free(zlib);
  return NULL;
}

/* The blocks refer to no earlier text and end on a byte, so the member can go on after them. */
static void pack_piece(z_stream *zlib, const char *text, uInt length, rb_buffer *out) {
  deflateReset(zlib);
  zlib->next_in = (Bytef *)text;
  zlib->avail_in = length;
  Bytef block[32768];
  do {
    zlib->next_out = block;
    zlib->avail_out = sizeof block;
    deflate(zlib, Z_SYNC_FLUSH);
    rb_buffer_append(out, block, sizeof block - zlib->avail_out);
  } while (zlib->avail_out == 0);
}

static bool pack(void **packer, const rb_extent *extent, const char *text, size_t length,
                 rb_buffer *out, rb_error *error) {
  if (!*packer) *packer = new_packer();
  if (!*packer) return rb_fail_memory(error);
  begin(extent, out);
  for (size_t at = 0; at < length; at += LARGEST_DEFLATE_INPUT) {
    size_t piece = length - at < LARGEST_DEFLATE_INPUT ? length - at : LARGEST_DEFLATE_INPUT;
    pack_piece(*packer, text + at, (uInt)piece, out);
  }
  return true;
}

static void end(const rb_extent *extent, rb_buffer *out) {
  Bytef ending[10] = {3, 0}; /* an empty last block, then the text's checksum and length */
  for (unsigned i = 0; i < 4; i++) {
    ending[2 + i] = (Bytef)(extent->text_checksum >> 8 * i);
    ending[6 + i] = (Bytef)(extent->text_length >> 8 * i);
  }
  begin(extent, out);
  rb_buffer_append(out, ending, sizeof ending);
}

static void free_packer(void *packer) {
  deflateEnd(packer);
  free(packer);
}

const rb_codec rb_gzip = {.name = "gzip",
                          .recognises = recognises,
                          .unpack = unpack,
                          .pack = pack,
                          .end = end,
                          .free_packer = free_packer};
