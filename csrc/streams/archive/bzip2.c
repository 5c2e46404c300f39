/* The bzip2 codec, which only reads. */
#include "streams/archive/codecs.h"
#include "streams/unpacker.h"

#include <bzlib.h>

static void release(void *state) {
  BZ2_bzDecompressEnd(state);
}

static bool begin_member(void *state) {
  release(state);
  return BZ2_bzDecompressInit(state, 0, 0) == BZ_OK;
}

static rb_member_status step(void *state, rb_byte_flow *flow) {
  bz_stream *bzip2 = state;
  bzip2->next_in = (char *)flow->in;
  bzip2->avail_in = (unsigned)flow->in_left;
  bzip2->next_out = flow->out;
  bzip2->avail_out = (unsigned)flow->out_left;
  int status = BZ2_bzDecompress(bzip2);
  flow->in_left = bzip2->avail_in;
  flow->out_left = bzip2->avail_out;
  if (status == BZ_OK) return RB_MEMBER_GOES_ON;
  if (status == BZ_STREAM_END) return RB_MEMBER_ENDED;
  flow->damage = status == BZ_DATA_ERROR_MAGIC ? "other bytes follow its end" : "a check failed";
  return status == BZ_MEM_ERROR ? RB_MEMBER_NO_MEMORY : RB_MEMBER_DAMAGED;
}

static rb_stream *unpack(rb_stream *source, const rb_unpacking *options, rb_error *error) {
  static const rb_unpacker library = {"bzip2", sizeof(bz_stream), begin_member, step, release};
  return rb_unpacker_open(&library, source, options, error);
}

const rb_codec rb_bzip2 = {.unpack = unpack};
