/* The zstd codec. It reads any number of frames, and writes one for each piece of text. */
#include "streams/archive/codecs.h"
#include "streams/unpacker.h"

#include <zstd.h>
#include <zstd_errors.h>

static bool begin_member(void *state) {
  ZSTD_DCtx **context = state;
  if (!*context) *context = ZSTD_createDCtx();
  if (*context) ZSTD_DCtx_setParameter(*context, ZSTD_d_windowLogMax, RB_WIDEST_WINDOW_BITS);
  return *context != NULL;
}

static rb_member_status step(void *state, rb_byte_flow *flow) {
  ZSTD_inBuffer in = {flow->in, flow->in_left, 0};
  ZSTD_outBuffer out = {flow->out, flow->out_left, 0};
  size_t result = ZSTD_decompressStream(*(ZSTD_DCtx **)state, &out, &in);
  flow->in_left -= in.pos;
  flow->out_left -= out.pos;
  if (!ZSTD_isError(result)) return result ? RB_MEMBER_GOES_ON : RB_MEMBER_ENDED;
  flow->damage = ZSTD_getErrorName(result);
  ZSTD_ErrorCode code = ZSTD_getErrorCode(result);
  if (code == ZSTD_error_frameParameter_windowTooLarge) return RB_MEMBER_TOO_WIDE;
  return code == ZSTD_error_memory_allocation ? RB_MEMBER_NO_MEMORY : RB_MEMBER_DAMAGED;
}

static void release(void *state) {
  ZSTD_freeDCtx(*(ZSTD_DCtx **)state);
}

static rb_stream *unpack(rb_stream *source, const rb_unpacking *options, rb_error *error) {
  static const rb_unpacker library = {"zstd", sizeof(ZSTD_DCtx *), begin_member, step, release};
  return rb_unpacker_open(&library, source, options, error);
}

static bool pack(void **packer, const rb_extent *extent, const char *text, size_t length,
                 rb_buffer *out, rb_error *error) {
  (void)extent;
  if (length == 0) return true;
  if (!*packer) *packer = ZSTD_createCCtx();
  size_t room = ZSTD_compressBound(length);
  if (!*packer || !rb_buffer_reserve(out, room)) return rb_fail_memory(error);
  ZSTD_CCtx_setParameter(*packer, ZSTD_c_checksumFlag, 1);
  size_t packed = ZSTD_compress2(*packer, out->data + out->length, room, text, length);
  if (ZSTD_isError(packed)) return rb_fail_memory(error);
  out->length += packed;
  out->data[out->length] = '\0';
  return true;
}

/* A file of no frames is no zstd file. */
static void end(const rb_extent *extent, rb_buffer *out) {
  static const unsigned char empty_frame[] = {0x28, 0xB5, 0x2F, 0xFD, 0x20, 0, 1, 0, 0};
  if (extent->length == 0) rb_buffer_append(out, empty_frame, sizeof empty_frame);
}

static void free_packer(void *packer) {
  ZSTD_freeCCtx(packer);
}

const rb_codec rb_zstd = {.unpack = unpack, .pack = pack, .end = end, .free_packer = free_packer};
