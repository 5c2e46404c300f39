#include "streams/folder.h"

#include "streams/file.h"
#include "streams/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static double seconds_between(struct timespec earlier, struct timespec later) {
  return (double)(later.tv_sec - earlier.tv_sec) + (double)(later.tv_nsec - earlier.tv_nsec) / 1e9;
}

static uintmax_t nanoseconds(struct timespec time) {
  return (uintmax_t)time.tv_sec * 1000000000U + (uintmax_t)time.tv_nsec;
}

bool rb_file_look(const char *path, rb_file_facts *facts, rb_error *error) {
  struct timespec now;
  struct stat status;
  *facts = (rb_file_facts){0};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  if (stat(path, &status) != 0) {
    return errno == ENOENT || errno == ENOTDIR ||
           rb_fail_fatal(error, "io", "cannot read %s: %s", path, strerror(errno));
  }
  facts->is_file = S_ISREG(status.st_mode);
  facts->is_reliable = rb_file_time_is_past(status.st_ctim, now);
  /* A sender whose clock is ahead must not keep its file young. */
  bool is_ahead = seconds_between(status.st_ctim, status.st_mtim) > 0;
  facts->age_seconds = seconds_between(is_ahead ? status.st_ctim : status.st_mtim, now);
  snprintf(facts->stamp, sizeof facts->stamp, "%jx-%jx-%jx-%jx", (uintmax_t)status.st_size,
           nanoseconds(status.st_mtim), nanoseconds(status.st_ctim), (uintmax_t)status.st_ino);
  return true;
}

bool rb_make_folders(const char *path, rb_error *error) {
  rb_buffer folder = {0};
  bool ok = true;
  for (const char *slash = path; ok && (slash = strchr(slash + 1, '/'));) {
    rb_buffer_clear(&folder);
    rb_buffer_append(&folder, path, (size_t)(slash - path));
    ok = rb_check_buffer(&folder, error);
    if (!ok || access(folder.data, F_OK) == 0) continue;
    ok = mkdir(folder.data, 0777) == 0 || errno == EEXIST
             ? rb_sync_folder_of(folder.data, error)
             : rb_fail_fatal(error, "io", "cannot make %s: %s", folder.data, strerror(errno));
  }
  rb_buffer_free(&folder);
  return ok;
}

/* NFS cannot rename on a condition, but it can link on one. */
static int rename_beside(const char *path, const char *target) {
  int status = renameat2(AT_FDCWD, path, AT_FDCWD, target, RENAME_NOREPLACE);
  if (status == 0 || errno != EINVAL) return status;
  return link(path, target) == 0 ? unlink(path) : -1;
}

bool rb_file_move(const char *path, const char *target, bool *moved, rb_error *error) {
  *moved = rename_beside(path, target) == 0;
  if (*moved) return rb_sync_folder_of(target, error) && rb_sync_folder_of(path, error);
  int cause = errno;
  /* ENOENT may also be the target's, if its folder is a link that leads nowhere. */
  return cause == EEXIST || (cause == ENOENT && access(path, F_OK) != 0) ||
         rb_fail_fatal(error, "io", "cannot move %s to %s: %s", path, target,
                       cause == EXDEV ? "choose a folder on the same file system"
                                      : strerror(cause));
}
