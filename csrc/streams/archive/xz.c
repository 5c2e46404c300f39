/* The xz codec, which only reads. */
#include "streams/archive/codecs.h"
#include "streams/unpacker.h"

#include <lzma.h>

enum { ROOM_FOR_TABLES = 1 << 20 };

static bool begin_member(void *state) {
  return lzma_stream_decoder(state, RB_WIDEST_WINDOW + ROOM_FOR_TABLES, 0) == LZMA_OK;
}

static rb_member_status step(void *state, rb_byte_flow *flow) {
  lzma_stream *xz = state;
  xz->next_in = (const uint8_t *)flow->in;
  xz->avail_in = flow->in_left;
  xz->next_out = (uint8_t *)flow->out;
  xz->avail_out = flow->out_left;
  lzma_ret status = lzma_code(xz, LZMA_RUN);
  flow->in_left = xz->avail_in;
  flow->out_left = xz->avail_out;
  if (status == LZMA_OK) return RB_MEMBER_GOES_ON;
  if (status == LZMA_STREAM_END) return RB_MEMBER_ENDED;
  if (status == LZMA_MEMLIMIT_ERROR) return RB_MEMBER_TOO_WIDE;
  flow->damage = status == LZMA_FORMAT_ERROR ? "other bytes follow its end" : "a check failed";
  return status == LZMA_MEM_ERROR ? RB_MEMBER_NO_MEMORY : RB_MEMBER_DAMAGED;
}

static void release(void *state) {
  lzma_end(state);
}

static rb_stream *unpack(rb_stream *source, const rb_unpacking *options, rb_error *error) {
  static const rb_unpacker library = {"xz", sizeof(lzma_stream), begin_member, step, release};
  return rb_unpacker_open(&library, source, options, error);
}

const rb_codec rb_xz = {.unpack = unpack};
