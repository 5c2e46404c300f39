#include "streams/unpacker.h"

typedef struct unpacked {
  rb_stream stream;
  rb_stream *source;
  const rb_unpacker *library;
  rb_unpacking options;
  bool within_member;
  int64_t length;
  max_align_t state[];
} unpacked;

static bool fail(const unpacked *self, rb_member_status status, const char *damage,
                 rb_error *error) {
  const char *path = self->stream.path;
  const char *name = self->library->name;
  if (status == RB_MEMBER_NO_MEMORY) return rb_fail_memory(error);
  if (status == RB_MEMBER_TOO_WIDE)
    return rb_fail_fatal(error, "io",
                         "%s would take over %d MiB of memory to unpack, which is the limit; unpack"
                         " it with %s, and read the result",
                         path, RB_WIDEST_WINDOW >> 20, name);
  if (status == RB_MEMBER_DAMAGED)
    return rb_fail_fatal(error, "io", "%s is a damaged %s file (%s); get a good copy and restart",
                         path, name, damage);
  return rb_fail_fatal(error, "io", "%s is a truncated %s file; get all of it and restart", path,
                       name);
}

/* Unpacks some of what the source holds, which may yield nothing yet. The library may have bytes
 * to give after the source has ended. */
static bool step(unpacked *self, rb_buffer *out, rb_error *error) {
  size_t held = rb_stream_held(self->source);
  if (!rb_buffer_reserve(out, RB_BLOCK_SIZE) ||
      (!self->within_member && !self->library->begin_member(self->state)))
    return rb_fail_memory(error);
  rb_byte_flow flow = {rb_stream_bytes(self->source), held, out->data + out->length, RB_BLOCK_SIZE,
                       ""};
  rb_member_status status = self->library->step(self->state, &flow);
  size_t given = RB_BLOCK_SIZE - flow.out_left;
  self->within_member = status == RB_MEMBER_GOES_ON;
  if (status > RB_MEMBER_ENDED || (self->within_member && !held && !given))
    return fail(self, status, flow.damage, error);
  rb_stream_take(self->source, held - flow.in_left);
  out->length += given;
  out->data[out->length] = '\0';
  self->length += (int64_t)given;
  return rb_check_expansion(self->source, self->length, &self->options, error);
}

static bool read_unpacked(rb_stream *stream, rb_buffer *out, rb_error *error) {
  unpacked *self = (unpacked *)stream;
  for (size_t before = out->length; out->length == before;) {
    if (!rb_stream_peek(self->source, 1, error)) return false;
    if (!self->within_member && rb_stream_held(self->source) == 0) break;
    if (!self->within_member && *rb_stream_bytes(self->source) == 0)
      rb_stream_take(self->source, 1);
    else if (!step(self, out, error))
      return false;
  }
  return true;
}

static void close_unpacked(rb_stream *stream) {
  unpacked *self = (unpacked *)stream;
  self->library->release(self->state);
}

rb_stream *rb_unpacker_open(const rb_unpacker *library, rb_stream *source,
                            const rb_unpacking *options, rb_error *error) {
  static const rb_stream_methods methods = {.read = read_unpacked, .close = close_unpacked};
  unpacked *self = rb_stream_new(sizeof *self + library->state_size, &methods, source->path, error);
  if (!self) return NULL;
  self->source = source;
  self->library = library;
  self->options = *options;
  return &self->stream;
}
