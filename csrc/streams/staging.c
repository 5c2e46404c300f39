#include "streams/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK_SIZE = 32768, LARGEST_DEFLATE_INPUT = 1 << 30, DEFLATE_MEMORY_LEVEL = 8 };

/* A skip rule that matched "io" would otherwise blame an item for the disk. */
static bool fail(const char *action, const char *path, rb_error *error) {
  return rb_fail_fatal(error, "io", "cannot %s %s: %s", action, path, strerror(errno));
}

static bool fail_changed(const char *path, const char *how, rb_error *error) {
  return rb_fail_fatal(error, "output_changed",
                       "the unfinished output %s %s; put it back, or abandon the execution and run"
                       " the job again with --next",
                       path, how);
}

/* `path` is absolute. */
static bool sync_folder_of(const char *path, rb_error *error) {
  rb_buffer folder = {0};
  rb_buffer_append(&folder, path, (size_t)(strrchr(path, '/') + 1 - path));
  if (!rb_check_buffer(&folder, error)) return false;
  int descriptor = open(folder.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  bool synced = (descriptor >= 0 && fsync(descriptor) == 0) || fail("sync", folder.data, error);
  if (descriptor >= 0) close(descriptor);
  rb_buffer_free(&folder);
  return synced;
}

bool rb_staging_open(rb_staging *file, const char *path, const char *target, bool gzip,
                     rb_error *error) {
  struct stat old;
  bool replaces = target && stat(target, &old) == 0;
  mode_t mode = replaces ? (old.st_mode & 0777) | 0600 : 0666;
  int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | (target ? O_CREAT : 0), mode);
  if (descriptor < 0 && !target && errno == ENOENT) return fail_changed(path, "is gone", error);
  if (descriptor < 0) return fail("write", target ? target : path, error);
  *file = (rb_staging){.path = path, .descriptor = descriptor, .gzip = gzip};
  if (replaces) fchmod(descriptor, mode); /* undoes the umask, where the file system has modes */
  file->locked = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
  if (!file->locked && errno != EWOULDBLOCK) return fail("lock", path, error);
  return !target || sync_folder_of(path, error);
}

static bool put(rb_staging *file, rb_extent *extent, const void *bytes, size_t length,
                rb_error *error) {
  for (const Bytef *at = bytes; length > 0;) {
    ssize_t count = pwrite(file->descriptor, at, length, extent->length);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return fail("write", file->path, error);
    extent->checksum = (uint32_t)crc32_z(extent->checksum, at, (size_t)count);
    extent->length += count;
    at += count;
    length -= (size_t)count;
  }
  return true;
}

bool rb_staging_verify(rb_staging *file, const rb_extent *extent, rb_staging *copy,
                       rb_error *error) {
  Bytef block[BLOCK_SIZE];
  rb_extent seen = {0};
  rb_extent copied = {0};
  while (seen.length < extent->length) {
    int64_t left = extent->length - seen.length;
    ssize_t count =
        pread(file->descriptor, block, left < BLOCK_SIZE ? (size_t)left : BLOCK_SIZE, seen.length);
    if (count < 0) return fail("read", file->path, error);
    if (count == 0) return fail_changed(file->path, "is shorter than what was committed", error);
    seen.checksum = (uint32_t)crc32_z(seen.checksum, block, (size_t)count);
    seen.length += count;
    if (copy && !put(copy, &copied, block, (size_t)count, error)) return false;
  }
  return seen.checksum == extent->checksum ||
         fail_changed(file->path, "differs from what was committed", error);
}

static bool start_gzip(rb_staging *file, rb_extent *extent, rb_error *error) {
  static const Bytef header[] = {0x1F, 0x8B, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3 /* Unix */};
  return extent->length > 0 || put(file, extent, header, sizeof header, error);
}

/* Each call's blocks refer to no earlier text and end on a byte, so the one gzip stream can go on
 * from any extent. */
static bool pack(rb_staging *file, rb_extent *extent, const char *text, uInt length,
                 rb_error *error) {
  z_stream *stream = &file->packer;
  if (!file->packer_ready)
    file->packer_ready = deflateInit2(stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS,
                                      DEFLATE_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
  if (!file->packer_ready) return rb_fail_memory(error);
  deflateReset(stream);
  stream->next_in = (Bytef *)text;
  stream->avail_in = length;
  Bytef block[BLOCK_SIZE];
  do {
    stream->next_out = block;
    stream->avail_out = sizeof block;
    deflate(stream, Z_SYNC_FLUSH);
    if (!put(file, extent, block, sizeof block - stream->avail_out, error)) return false;
  } while (stream->avail_out == 0);
  extent->text_checksum = (uint32_t)crc32_z(extent->text_checksum, (const Bytef *)text, length);
  extent->text_length += length;
  return true;
}

bool rb_staging_append(rb_staging *file, rb_extent *extent, const char *text, size_t length,
                       rb_error *error) {
  if (!file->gzip) return put(file, extent, text, length, error);
  if (!start_gzip(file, extent, error)) return false;
  for (size_t at = 0; at < length; at += LARGEST_DEFLATE_INPUT) {
    size_t piece = length - at < LARGEST_DEFLATE_INPUT ? length - at : LARGEST_DEFLATE_INPUT;
    if (!pack(file, extent, text + at, (uInt)piece, error)) return false;
  }
  return true;
}

bool rb_staging_sync(rb_staging *file, rb_error *error) {
  struct stat status;
  if (fdatasync(file->descriptor) != 0 || fstat(file->descriptor, &status) != 0)
    return fail("sync", file->path, error);
  /* Once sealed, a file that is gone would pass for published. */
  return status.st_nlink > 0 || fail_changed(file->path, "was deleted", error);
}

bool rb_staging_duplicate(const rb_staging *file, rb_staging *twin, rb_error *error) {
  twin->descriptor = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
  return twin->descriptor >= 0 || fail("sync", file->path, error);
}

static bool end_gzip(rb_staging *file, rb_extent *extent, rb_error *error) {
  Bytef ending[10] = {3, 0}; /* an empty last block, then the text's checksum and length */
  for (unsigned i = 0; i < 4; i++) {
    ending[2 + i] = (Bytef)(extent->text_checksum >> 8 * i);
    ending[6 + i] = (Bytef)(extent->text_length >> 8 * i);
  }
  return start_gzip(file, extent, error) && put(file, extent, ending, sizeof ending, error);
}

bool rb_staging_seal(rb_staging *file, rb_extent *extent, rb_error *error) {
  if (file->gzip && !end_gzip(file, extent, error)) return false;
  if (ftruncate(file->descriptor, extent->length) != 0) return fail("write", file->path, error);
  return rb_staging_sync(file, error);
}

void rb_staging_close(rb_staging *file) {
  if (file->path) close(file->descriptor);
  if (file->packer_ready) deflateEnd(&file->packer);
  *file = (rb_staging){0};
}

bool rb_publish(const char *path, const char *target, rb_error *error) {
  if (rename(path, target) != 0 && errno != ENOENT) return fail("publish", target, error);
  return sync_folder_of(target, error);
}
