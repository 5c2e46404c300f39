#include "streams/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

typedef struct file {
  rb_stream stream;
  int descriptor;
} file;

static bool fail_to_read(const char *path, rb_error *error) {
  return rb_fail_fatal(error, "io", "cannot read %s: %s", path, strerror(errno));
}

static bool read_at(rb_stream *stream, int64_t offset, rb_buffer *out, rb_error *error) {
  if (!rb_buffer_reserve(out, RB_BLOCK_SIZE)) return rb_fail_memory(error);
  int descriptor = ((file *)stream)->descriptor;
  char *free_space = out->data + out->length;
  ssize_t count = 0;
  do {
    count = stream->methods->read_at ? pread(descriptor, free_space, RB_BLOCK_SIZE, offset)
                                     : read(descriptor, free_space, RB_BLOCK_SIZE);
  } while (count < 0 && errno == EINTR);
  if (count < 0) return fail_to_read(stream->path, error);
  out->length += (size_t)count;
  out->data[out->length] = '\0';
  return true;
}

static bool read_pipe(rb_stream *stream, rb_buffer *out, rb_error *error) {
  return read_at(stream, 0, out, error);
}

/* File times come from the coarse clock, and some file systems round them to two seconds. */
bool rb_file_time_is_past(struct timespec changed, struct timespec now) {
  if (changed.tv_nsec == 0) return changed.tv_sec + 2 < now.tv_sec;
  return changed.tv_sec == now.tv_sec ? changed.tv_nsec < now.tv_nsec : changed.tv_sec < now.tv_sec;
}

static void stat_file(rb_stream *stream, int64_t *size, rb_stamp *stamp) {
  struct timespec now;
  struct stat status;
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  if (fstat(((file *)stream)->descriptor, &status) != 0) return;
  *size = status.st_size;
  if (rb_file_time_is_past(status.st_ctim, now))
    snprintf(stamp->text, sizeof stamp->text, "inode %ju size %jd mtime %jd.%09ld ctime %jd.%09ld",
             (uintmax_t)status.st_ino, (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec,
             status.st_mtim.tv_nsec, (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

static void close_file(rb_stream *stream) {
  close(((file *)stream)->descriptor);
}

rb_stream *rb_file_open(const char *path, rb_error *error) {
  static const rb_stream_methods regular = {
      .read_at = read_at, .stat = stat_file, .close = close_file};
  static const rb_stream_methods piped = {.read = read_pipe, .close = close_file};
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  struct stat status;
  file *self = NULL;
  if (descriptor >= 0 && fstat(descriptor, &status) == 0)
    self = rb_stream_new(sizeof *self, S_ISREG(status.st_mode) ? &regular : &piped, path, error);
  else
    fail_to_read(path, error);
  if (self)
    self->descriptor = descriptor;
  else if (descriptor >= 0)
    close(descriptor);
  return (rb_stream *)self;
}
