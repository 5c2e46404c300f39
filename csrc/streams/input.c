#include "streams/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16 };

static bool fail_to_read(const char *path, rb_error *error) {
  return rb_fail_fatal(error, "io", "cannot read %s: %s", path, strerror(errno));
}

static bool load(rb_input *input, rb_buffer *out, rb_error *error) {
  if (!rb_buffer_reserve(out, RB_BLOCK_SIZE)) return rb_fail_memory(error);
  char *free_space = out->data + out->length;
  ssize_t count = 0;
  do {
    count = input->is_pipe ? read(input->descriptor, free_space, RB_BLOCK_SIZE)
                           : pread(input->descriptor, free_space, RB_BLOCK_SIZE, input->offset);
  } while (count < 0 && errno == EINTR);
  if (count < 0) return fail_to_read(input->path, error);
  input->offset += count;
  out->length += (size_t)count;
  out->data[out->length] = '\0';
  return true;
}

static bool load_ahead(rb_input *input, rb_error *error) {
  if (!load(input, &input->loaded, error)) return false;
  input->unpacker.next_in = (Bytef *)input->loaded.data;
  input->unpacker.avail_in = (uInt)input->loaded.length;
  return true;
}

static bool start(rb_input *input, const char *path, int descriptor, rb_error *error) {
  if (descriptor < 0) return fail_to_read(path, error);
  *input = (rb_input){.path = path, .descriptor = descriptor};
  struct stat status;
  if (fstat(descriptor, &status) != 0) return fail_to_read(path, error);
  input->is_pipe = !S_ISREG(status.st_mode);
  if (!load_ahead(input, error)) return false;
  if (input->loaded.length == 1 && !load_ahead(input, error)) return false;
  if (strncmp(input->loaded.data, "\x1F\x8B", 2) != 0) return true;
  input->is_gzip = inflateInit2(&input->unpacker, GZIP_WINDOW_BITS) == Z_OK;
  return input->is_gzip || rb_fail_memory(error);
}

bool rb_input_open(rb_input *input, const char *path, rb_error *error) {
  return start(input, path, open(path, O_RDONLY | O_CLOEXEC), error);
}

bool rb_input_open_again(rb_input *input, const rb_input *other, rb_error *error) {
  return start(input, other->path, fcntl(other->descriptor, F_DUPFD_CLOEXEC, 0), error);
}

/* Unpacks some of what is loaded, which may yield nothing yet. */
static bool unpack_loaded(rb_input *input, rb_buffer *out, rb_error *error) {
  z_stream *stream = &input->unpacker;
  if (!input->within_member && *stream->next_in == 0) { /* padding, as tapes and tar leave */
    stream->next_in++;
    stream->avail_in--;
    return true;
  }
  if (!rb_buffer_reserve(out, RB_BLOCK_SIZE)) return rb_fail_memory(error);
  stream->next_out = (Bytef *)out->data + out->length;
  stream->avail_out = RB_BLOCK_SIZE;
  int status = inflate(stream, Z_NO_FLUSH);
  if (status == Z_MEM_ERROR) return rb_fail_memory(error);
  if (status != Z_OK && status != Z_STREAM_END)
    return rb_fail_fatal(error, "io", "%s is a damaged gzip file (%s); get a good copy and restart",
                         input->path, stream->msg ? stream->msg : zError(status));
  out->length += RB_BLOCK_SIZE - stream->avail_out;
  out->data[out->length] = '\0';
  input->within_member = status == Z_OK;
  if (!input->within_member) inflateReset(stream);
  return true;
}

static bool unpack(rb_input *input, rb_buffer *out, rb_error *error) {
  for (size_t before = out->length; out->length == before;) {
    if (input->unpacker.avail_in == 0) {
      rb_buffer_clear(&input->loaded);
      if (!load_ahead(input, error)) return false;
    }
    if (input->unpacker.avail_in == 0)
      return !input->within_member ||
             rb_fail_fatal(error, "io", "%s is a truncated gzip file; get all of it and restart",
                           input->path);
    if (!unpack_loaded(input, out, error)) return false;
  }
  return true;
}

bool rb_input_read(rb_input *input, rb_buffer *out, rb_error *error) {
  if (input->is_gzip) return unpack(input, out, error);
  if (input->unpacker.avail_in == 0) return load(input, out, error);
  rb_buffer_append(out, input->loaded.data, input->loaded.length);
  input->unpacker.avail_in = 0;
  return rb_check_buffer(out, error);
}

void rb_input_seek(rb_input *input, int64_t offset) {
  input->unpacker.avail_in = 0;
  input->offset = offset;
}

/* File times come from the coarse clock, and some file systems round them to two seconds. */
static bool is_settled(struct timespec changed, struct timespec now) {
  if (changed.tv_nsec == 0) return changed.tv_sec + 2 < now.tv_sec;
  return changed.tv_sec == now.tv_sec ? changed.tv_nsec < now.tv_nsec : changed.tv_sec < now.tv_sec;
}

rb_stamp rb_input_stamp(rb_input *input) {
  rb_stamp stamp = {""};
  struct timespec now;
  struct stat status;
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  if (input->is_pipe || fstat(input->descriptor, &status) != 0) return stamp;
  input->size = status.st_size;
  if (is_settled(status.st_ctim, now))
    snprintf(stamp.text, sizeof stamp.text, "inode %ju size %jd mtime %jd.%09ld ctime %jd.%09ld",
             (uintmax_t)status.st_ino, (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec,
             status.st_mtim.tv_nsec, (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  return stamp;
}

void rb_input_close(rb_input *input) {
  if (input->path) close(input->descriptor);
  if (input->is_gzip) inflateEnd(&input->unpacker);
  rb_buffer_free(&input->loaded);
  *input = (rb_input){0};
}
