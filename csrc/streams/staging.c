#include "streams/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { BLOCK_SIZE = 32768 };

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

/* Some file systems, such as shared folders of virtual machines, have no way to sync a folder. */
static bool sync_if_possible(int folder) {
  return fsync(folder) == 0 || errno == EINVAL || errno == ENOTSUP || errno == ENOSYS;
}

bool rb_sync_folder_of(const char *path, rb_error *error) {
  rb_buffer folder = {0};
  rb_buffer_append(&folder, path, (size_t)(strrchr(path, '/') + 1 - path));
  if (!rb_check_buffer(&folder, error)) return false;
  int descriptor = open(folder.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  bool synced =
      (descriptor >= 0 && sync_if_possible(descriptor)) || fail("sync", folder.data, error);
  if (descriptor >= 0) close(descriptor);
  rb_buffer_free(&folder);
  return synced;
}

bool rb_staging_open(rb_staging *file, const char *path, const char *target, const rb_codec *codec,
                     rb_error *error) {
  struct stat old;
  bool replaces = target && stat(target, &old) == 0;
  mode_t mode = replaces ? (old.st_mode & 0777) | 0600 : 0666;
  int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | (target ? O_CREAT : 0), mode);
  if (descriptor < 0 && !target && errno == ENOENT) return fail_changed(path, "is gone", error);
  if (descriptor < 0) return fail("write", target ? target : path, error);
  *file = (rb_staging){.path = path, .descriptor = descriptor, .codec = codec};
  if (replaces) fchmod(descriptor, mode); /* undoes the umask, where the file system has modes */
  file->locked = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
  if (!file->locked && errno != EWOULDBLOCK) return fail("lock", path, error);
  return !target || rb_sync_folder_of(path, error);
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

static bool put_packed(rb_staging *file, rb_extent *extent, rb_error *error) {
  return rb_check_buffer(&file->packed, error) &&
         put(file, extent, file->packed.data, file->packed.length, error);
}

bool rb_staging_append(rb_staging *file, rb_extent *extent, const char *text, size_t length,
                       rb_error *error) {
  if (!file->codec) return put(file, extent, text, length, error);
  rb_buffer_clear(&file->packed);
  if (!file->codec->pack(&file->packer, extent, text, length, &file->packed, error) ||
      !put_packed(file, extent, error))
    return false;
  if (length) /* zlib answers a NULL text with 0 */
    extent->text_checksum = (uint32_t)crc32_z(extent->text_checksum, (const Bytef *)text, length);
  extent->text_length += (int64_t)length;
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

static bool end_packing(rb_staging *file, rb_extent *extent, rb_error *error) {
  rb_buffer_clear(&file->packed);
  file->codec->end(extent, &file->packed);
  return put_packed(file, extent, error);
}

bool rb_staging_seal(rb_staging *file, rb_extent *extent, rb_error *error) {
  if (file->codec && !end_packing(file, extent, error)) return false;
  if (ftruncate(file->descriptor, extent->length) != 0) return fail("write", file->path, error);
  return rb_staging_sync(file, error);
}

void rb_staging_close(rb_staging *file) {
  if (file->path) close(file->descriptor);
  if (file->packer) file->codec->free_packer(file->packer);
  rb_buffer_free(&file->packed);
  *file = (rb_staging){0};
}

bool rb_publish(const char *path, const char *target, rb_error *error) {
  if (rename(path, target) != 0 && errno != ENOENT) return fail("publish", target, error);
  return rb_sync_folder_of(target, error);
}
