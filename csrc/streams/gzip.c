/* The gzip codec. It reads any number of members, and writes one. */
#include "streams/unpacker.h"

#include <stdlib.h>
#include <zlib.h>

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, LARGEST_DEFLATE_INPUT = 1 << 30, MEMORY_LEVEL = 8 };

/* deflate cannot pass 1032, so by default no gzip file is refused. */
enum { DEFAULT_MAX_EXPANSION = 1100 };

static bool begin_member(void *state) {
  z_stream *zlib = state;
  return (zlib->state ? inflateReset(zlib) : inflateInit2(zlib, GZIP_WINDOW_BITS)) == Z_OK;
}

static rb_member_status step(void *state, rb_byte_flow *flow) {
  z_stream *zlib = state;
  zlib->next_in = (Bytef *)flow->in;
  zlib->avail_in = (uInt)flow->in_left;
  zlib->next_out = (Bytef *)flow->out;
  zlib->avail_out = (uInt)flow->out_left;
  int status = inflate(zlib, Z_NO_FLUSH);
  flow->in_left = zlib->avail_in;
  flow->out_left = zlib->avail_out;
  if (status == Z_OK || status == Z_BUF_ERROR) return RB_MEMBER_GOES_ON;
  if (status == Z_STREAM_END) return RB_MEMBER_ENDED;
  flow->damage = zlib->msg ? zlib->msg : zError(status);
  return status == Z_MEM_ERROR ? RB_MEMBER_NO_MEMORY : RB_MEMBER_DAMAGED;
}

static void release(void *state) {
  inflateEnd(state);
}

static rb_stream *unpack(rb_stream *source, const rb_unpacking *options, rb_error *error) {
  static const rb_unpacker library = {"gzip", sizeof(z_stream), begin_member, step, release};
  rb_unpacking own = *options;
  if (!own.max_expansion) own.max_expansion = DEFAULT_MAX_EXPANSION;
  return rb_unpacker_open(&library, source, &own, error);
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

const rb_codec rb_gzip = {.unpack = unpack, .pack = pack, .end = end, .free_packer = free_packer};
