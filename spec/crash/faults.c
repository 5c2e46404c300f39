/* A preloaded library that spoils the Nth system call to change or sync a file in one folder.
 *
 *   FAULT_FOLDER     the folder
 *   FAULT_AT         N, from 1
 *   FAULT            kill: SIGKILL just before the call
 *                    EIO: that call fails
 *                    ENOSPC: that call writes half or fails, and all later writes fail
 *                    NFS: none, but the folder seems to be on NFS
 *                    EINVAL: none, but no folder can be synced
 *                    list: none; print every call, and not only the Nth
 *   FAULT_DISK       an empty folder, in which to keep what a power cut would leave
 *   FAULT_LOST_SYNC  a pattern of paths whose syncs do nothing, as if the code had none
 *
 * On the disk, inodes/N is that file's contents at its last sync, and names/ is the folder as of
 * its own last sync, as hard links to those. A subfolder's file is named "folder:file" there, and
 * the sync of any folder keeps all names, as a journal does. No real sync is made, for no real
 * power is cut. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

typedef struct path {
  char text[PATH_MAX];
} path;

typedef enum verdict { PROCEED, WRITE_HALF, FAIL } verdict;

/* The committing thread must not be killed halfway through keeping the disk. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static long calls;

static const char *setting(const char *name) {
  const char *value = getenv(name);
  return value ? value : "";
}

static void require(bool ok) {
  if (!ok) abort();
}

static bool is_watched(const path *file) {
  const char *folder = setting("FAULT_FOLDER");
  return *folder && strncmp(file->text, folder, strlen(folder)) == 0;
}

static path path_of(int descriptor) {
  char link[32];
  path file = {{0}};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, file.text, sizeof file.text - 1) < 0) file.text[0] = '\0';
  return file;
}

static path resolve(const char *name) {
  path file = {{0}};
  if (!realpath(name, file.text)) file.text[0] = '\0';
  return file;
}

static verdict judge(const char *call, const path *file, bool takes_space) {
  if (!is_watched(file)) return PROCEED;
  const char *fault = setting("FAULT");
  long chosen = strtol(setting("FAULT_AT"), NULL, 10);
  pthread_mutex_lock(&turn);
  long number = ++calls;
  if (number == chosen || strcmp(fault, "list") == 0) {
    dprintf(STDOUT_FILENO, "call %ld: %s %s\n", number, call, strrchr(file->text, '/'));
  }
  if (number == chosen && strcmp(fault, "kill") == 0) kill(getpid(), SIGKILL);
  pthread_mutex_unlock(&turn);
  bool is_full = strcmp(fault, "ENOSPC") == 0 && number >= chosen;
  if (number != chosen && !(is_full && takes_space)) return PROCEED;
  errno = is_full ? ENOSPC : EIO;
  return is_full && takes_space && number == chosen ? WRITE_HALF : FAIL;
}

static path copy_of(ino_t inode) {
  path copy;
  snprintf(copy.text, sizeof copy.text, "%s/inodes/%lu", setting("FAULT_DISK"), inode);
  return copy;
}

static void keep_contents(int descriptor, const struct stat *status) {
  int copy = open(copy_of(status->st_ino).text, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  off_t from = 0;
  require(copy >= 0 && sendfile(copy, descriptor, &from, (size_t)status->st_size) == from);
  close(copy);
}

static void link_names(DIR *kept, const char *subfolder) {
  path folder;
  snprintf(folder.text, sizeof folder.text, "%s/%s", setting("FAULT_FOLDER"), subfolder);
  DIR *live = opendir(folder.text);
  require(live);
  for (const struct dirent *entry = readdir(live); entry; entry = readdir(live)) {
    if (entry->d_type == DT_DIR && !*subfolder && entry->d_name[0] != '.')
      link_names(kept, entry->d_name);
    if (entry->d_type != DT_REG) continue;
    path copy = copy_of(entry->d_ino);
    path name;
    snprintf(name.text, sizeof name.text, "%s%s%s", subfolder, *subfolder ? ":" : "",
             entry->d_name);
    close(open(copy.text, O_WRONLY | O_CREAT, 0666));
    require(linkat(AT_FDCWD, copy.text, dirfd(kept), name.text, 0) == 0);
  }
  closedir(live);
}

static void keep_names(void) {
  path names;
  snprintf(names.text, sizeof names.text, "%s/names", setting("FAULT_DISK"));
  DIR *kept = opendir(names.text);
  require(kept);
  for (const struct dirent *entry = readdir(kept); entry; entry = readdir(kept)) {
    unlinkat(dirfd(kept), entry->d_name, 0);
  }
  link_names(kept, "");
  closedir(kept);
}

/* A later file may get the same inode number. */
static void forget_contents(const path *file) {
  struct stat status;
  if (is_watched(file) && stat(file->text, &status) == 0) {
    unlinkat(AT_FDCWD, copy_of(status.st_ino).text, 0);
  }
}

EXPORTED int fsync(int descriptor) {
  path file = path_of(descriptor);
  if (judge("sync", &file, false) == FAIL) return -1;
  if (!is_watched(&file)) return 0;
  struct stat status;
  require(fstat(descriptor, &status) == 0);
  if (S_ISDIR(status.st_mode) && strcmp(setting("FAULT"), "EINVAL") == 0) {
    errno = EINVAL;
    return -1;
  }
  if (!*setting("FAULT_DISK") || fnmatch(setting("FAULT_LOST_SYNC"), file.text, 0) == 0) return 0;
  pthread_mutex_lock(&turn);
  if (S_ISDIR(status.st_mode)) {
    keep_names();
  } else {
    keep_contents(descriptor, &status);
  }
  pthread_mutex_unlock(&turn);
  return 0;
}

EXPORTED int fdatasync(int descriptor) {
  return fsync(descriptor);
}

static ssize_t spoil_write(long call, int descriptor, const void *bytes, size_t size, off_t at) {
  path file = path_of(descriptor);
  verdict result = judge("write", &file, true);
  if (result == FAIL || (result == WRITE_HALF && size < 2)) return -1;
  return syscall(call, descriptor, bytes, result == WRITE_HALF ? size / 2 : size, at);
}

EXPORTED ssize_t write(int descriptor, const void *bytes, size_t size) {
  return spoil_write(SYS_write, descriptor, bytes, size, 0);
}

EXPORTED ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t at) {
  return spoil_write(SYS_pwrite64, descriptor, bytes, size, at);
}

EXPORTED ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t at) {
  return pwrite(descriptor, bytes, size, at);
}

EXPORTED int ftruncate(int descriptor, off_t size) {
  path file = path_of(descriptor);
  if (judge("truncate", &file, false) == FAIL) return -1;
  return (int)syscall(SYS_ftruncate, descriptor, size);
}

EXPORTED int ftruncate64(int descriptor, off64_t size) {
  return ftruncate(descriptor, size);
}

EXPORTED int unlink(const char *name) {
  path file = resolve(name);
  if (judge("unlink", &file, false) == FAIL) return -1;
  forget_contents(&file);
  return unlinkat(AT_FDCWD, name, 0);
}

EXPORTED int remove(const char *name) {
  return unlink(name);
}

EXPORTED int rename(const char *from, const char *to) {
  path source = resolve(from);
  path replaced = resolve(to);
  if (judge("rename", &source, false) == FAIL) return -1;
  if (source.text[0]) forget_contents(&replaced);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

EXPORTED int renameat2(int from_folder, const char *from, int to_folder, const char *to,
                       unsigned flags) {
  path source = resolve(from);
  if (judge("move", &source, false) == FAIL) return -1;
  return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

EXPORTED int statfs(const char *name, struct statfs *status) {
  path folder = resolve(name);
  int result = (int)syscall(SYS_statfs, name, status);
  if (is_watched(&folder) && strcmp(setting("FAULT"), "NFS") == 0) status->f_type = NFS_SUPER_MAGIC;
  return result;
}
