/* The file DATABASE-lock, which is never removed. Locks on its byte ranges belong to the open file,
 * so the kernel drops them when their process dies. It serves three ends:
 *
 * - Liveness: one byte for each execution, and one for each part.
 * - A turnstile for writers. SQLite's busy timeout polls, and loses to a writer that never rests.
 *   Here a writer takes the queue, takes the gate, and drops the queue, so that the one who leaves
 *   the gate cannot re-enter ahead of one who waits. It also keeps commits apart from other
 *   connections' WAL checkpoints, a race that can corrupt a database before SQLite 3.51.3.
 * - Stop requests, as the file's contents: one byte for each execution. */
#include "db/sqlite/connection.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A holder locks as many bytes as its pid, which is how a waiter learns who it is. */
static const off_t QUEUE = 0;
static const off_t GATE = (off_t)1 << 32;

static off_t offset_of(rb_lock lock) {
  return (((off_t)lock.space + 1) << 56) + lock.id;
}

static bool is_current(const rb_sqlite *sqlite) {
  struct stat status;
  return !sqlite->base.identity.length ||
         (fstat(sqlite->lock_file, &status) == 0 && status.st_nlink > 0);
}

/* Whoever may write the database must be able to lock it, even if root came first. */
static void share_like_database(const rb_sqlite *sqlite) {
  struct stat database;
  if (stat(rb_buffer_text(&sqlite->base.location), &database) != 0) return;
  fchmod(sqlite->lock_file, database.st_mode & 0666);
  if (fchown(sqlite->lock_file, database.st_uid, database.st_gid) != 0) return; /* only root may */
}

static bool open_lock_file(rb_sqlite *sqlite, rb_error *error) {
  if (sqlite->lock_file >= 0) {
    if (sqlite->locks_held > 0 || is_current(sqlite)) return true;
    close(sqlite->lock_file);
  }
  const char *path = sqlite->lock_path.data;
  sqlite->lock_file = open(path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
  if (sqlite->lock_file >= 0) {
    share_like_database(sqlite);
  } else if (errno == EEXIST) {
    sqlite->lock_file = open(path, O_RDWR | O_CLOEXEC);
  }
  return sqlite->lock_file >= 0 ||
         rb_fail_errno(error, "you need permission to write the database's folder, and %s", path);
}

static bool set_lock(const rb_sqlite *sqlite, short type, off_t start, off_t length) {
  struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
  return fcntl(sqlite->lock_file, F_OFD_SETLK, &range) == 0;
}

static bool was_contended(void) {
  return errno == EAGAIN || errno == EACCES;
}

static long holder_of(const rb_sqlite *sqlite, off_t start) {
  struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = 1};
  bool held = fcntl(sqlite->lock_file, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
  return held ? (long)range.l_len : 0;
}

static bool await_lock(const rb_sqlite *sqlite, off_t start, double deadline, rb_error *error) {
  double pause_seconds = 0.00005;
  while (!set_lock(sqlite, F_WRLCK, start, getpid())) {
    if (!was_contended()) return rb_fail_errno(error, "cannot lock %s", sqlite->lock_path.data);
    if (rb_monotonic_seconds() >= deadline) {
      long holder = holder_of(sqlite, GATE);
      return rb_fail(error, "busy",
                     "gave up waiting to write %s, which process %ld holds; if that one is stuck, "
                     "end it, and otherwise raise busy_timeout",
                     rb_buffer_text(&sqlite->base.location),
                     holder ? holder : holder_of(sqlite, QUEUE));
    }
    rb_sleep(pause_seconds);
    if (pause_seconds < 0.001) pause_seconds *= 2;
  }
  return true;
}

bool rb_sqlite_enter_gate(rb_sqlite *sqlite, double seconds, rb_error *error) {
  double deadline = rb_monotonic_seconds() + seconds;
  if (!open_lock_file(sqlite, error) || !await_lock(sqlite, QUEUE, deadline, error)) return false;
  bool entered = await_lock(sqlite, GATE, deadline, error);
  set_lock(sqlite, F_UNLCK, QUEUE, getpid());
  return entered;
}

void rb_sqlite_leave_gate(rb_sqlite *sqlite) {
  set_lock(sqlite, F_UNLCK, GATE, getpid());
}

/* Inside a transaction the file is open, and to open it anew would drop the gate. */
static bool ensure_open(rb_sqlite *sqlite, rb_error *error) {
  return sqlite->base.in_transaction || open_lock_file(sqlite, error);
}

bool rb_sqlite_lock(rb_db *db, rb_lock lock, bool *taken, rb_error *error) {
  rb_sqlite *sqlite = (rb_sqlite *)db;
  if (!ensure_open(sqlite, error)) return false;
  *taken =
      set_lock(sqlite, lock.space == RB_LOCK_EXECUTION ? F_RDLCK : F_WRLCK, offset_of(lock), 1);
  sqlite->locks_held += *taken;
  return *taken || was_contended() ||
         rb_fail_errno(error, "cannot lock %s", sqlite->lock_path.data);
}

void rb_sqlite_unlock(rb_db *db, rb_lock lock) {
  rb_sqlite *sqlite = (rb_sqlite *)db;
  set_lock(sqlite, F_UNLCK, offset_of(lock), 1);
  sqlite->locks_held--;
}

/* A descriptor of its own sees this connection's locks too, and needs no right to write. */
bool rb_sqlite_is_locked(rb_db *db, rb_lock lock, bool *locked, rb_error *error) {
  const char *path = ((rb_sqlite *)db)->lock_path.data;
  *locked = false;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return errno == ENOENT || rb_fail_errno(error, "cannot open %s", path);
  struct flock range = {
      .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset_of(lock), .l_len = 1};
  bool ok = fcntl(file, F_OFD_GETLK, &range) == 0 || rb_fail_errno(error, "cannot probe %s", path);
  close(file);
  *locked = range.l_type != F_UNLCK;
  return ok;
}

bool rb_sqlite_set_stop_flag(rb_db *db, int64_t execution_id, bool raised, rb_error *error) {
  rb_sqlite *sqlite = (rb_sqlite *)db;
  if (!ensure_open(sqlite, error)) return false;
  char flag = (char)raised;
  return rb_sqlite_stop_flag(db, execution_id) == raised ||
         pwrite(sqlite->lock_file, &flag, 1, execution_id) == 1 ||
         rb_fail_errno(error, "cannot write %s", sqlite->lock_path.data);
}

bool rb_sqlite_stop_flag(rb_db *db, int64_t execution_id) {
  const rb_sqlite *sqlite = (rb_sqlite *)db;
  /* A worker's descriptor stays as it is for as long as it holds a lock. */
  bool is_worker = sqlite->locks_held > 0;
  int file = is_worker ? sqlite->lock_file : open(sqlite->lock_path.data, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  char flag = 0;
  bool raised = pread(file, &flag, 1, execution_id) == 1 && flag;
  if (!is_worker) close(file);
  return raised;
}
