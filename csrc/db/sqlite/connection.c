/* Opening and closing a SQLite database. */
#include "db/sqlite/connection.h"

#include "base/machine.h"
#include "db/sqlite/sqlite.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

void rb_sqlite_identify(const char *path, rb_buffer *identity) {
  struct stat status;
  if (strcmp(path, ":memory:") == 0 || stat(path, &status) != 0) return;
  rb_buffer_format(identity, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

static bool refuse_network_folder(const char *path, rb_error *error) {
  static const struct {
    uint32_t magic;
    const char *name;
  } unsafe[] = {{0x6969, "NFS"},        {0x517B, "SMB"},      {0xFF534D42, "CIFS"},
                {0xFE534D42, "SMB"},    {0x00C36400, "Ceph"}, {0x5346414F, "AFS"},
                {0x0BD00BD0, "Lustre"}, {0x47504653, "GPFS"}, {0x19830326, "BeeGFS"},
                {0x01021997, "9p"}};
  char *copy = strdup(path);
  if (!copy) return rb_fail_memory(error);
  struct statfs status;
  bool known = statfs(dirname(copy), &status) == 0;
  free(copy);
  for (size_t index = 0; known && index < RB_COUNT(unsafe); index++) {
    if ((uint32_t)status.f_type != unsafe[index].magic) continue;
    return rb_fail(error, "db",
                   "%s is on a network file system (%s), where SQLite's locks are unsafe; keep it "
                   "on a local disk, or use PostgreSQL",
                   path, unsafe[index].name);
  }
  return true;
}

/* An empty log has nothing to copy back, so SQLite may tidy it away. */
static bool log_is_empty(rb_sqlite *sqlite) {
  struct stat status;
  const char *log = sqlite3_filename_wal(sqlite3_db_filename(sqlite->handle, "main"));
  return log && stat(log, &status) == 0 && status.st_size == 0;
}

/* Closing may copy the log into the database, which like every write belongs inside the gate. A
 * connection that only looked leaves that to others, and never waits. */
static void allow_checkpoint_at_close(rb_sqlite *sqlite) {
  rb_error ignored = {0};
  bool allowed = sqlite->has_written ? rb_sqlite_enter_gate(sqlite, 1, &ignored) : false;
  if (!sqlite->has_written && log_is_empty(sqlite)) {
    allowed = access(rb_buffer_text(&sqlite->lock_path), F_OK) != 0 ||
              rb_sqlite_enter_gate(sqlite, 0, &ignored);
  }
  sqlite3_db_config(sqlite->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !allowed, NULL);
  rb_error_free(&ignored);
}

static void close_connection(rb_db *db) {
  rb_sqlite *sqlite = (rb_sqlite *)db;
  rb_sqlite_forget_statements(sqlite);
  if (db->identity.length) allow_checkpoint_at_close(sqlite);
  sqlite3_close_v2(sqlite->handle);
  if (sqlite->lock_file >= 0) close(sqlite->lock_file);
  rb_buffer_free(&sqlite->lock_path);
  rb_buffer_free(&db->location);
  rb_buffer_free(&db->identity);
  free(sqlite);
}

static bool has_engine_tables(rb_db *db, bool *found, rb_error *error) {
  rb_rows columns = {0};
  rb_statement statement = {.sql = "PRAGMA table_info(rebatch_meta)", .result = &columns};
  bool ok = rb_sqlite_run(db, &statement, error);
  *found = columns.count > 0;
  rb_rows_free(&columns);
  return ok;
}

const rb_syntax rb_sqlite_syntax = {.name_quotes = "\"`[", .comment_ends = "\n"};

static const rb_driver driver = {
    .name = "sqlite",
    .syntax = &rb_sqlite_syntax,
    .serial_key = "INTEGER PRIMARY KEY AUTOINCREMENT",
    .blob_type = "BLOB",
    .death_proof = "no process holds its lock, which the kernel drops when a worker dies",
    .run = rb_sqlite_run,
    .has_engine_tables = has_engine_tables,
    .insert = rb_sqlite_insert,
    .begin = rb_sqlite_begin,
    .check = rb_sqlite_check,
    .commit = rb_sqlite_commit,
    .rollback = rb_sqlite_rollback,
    .mark = rb_sqlite_mark,
    .keep = rb_sqlite_keep,
    .undo = rb_sqlite_undo,
    .lock = rb_sqlite_lock,
    .unlock = rb_sqlite_unlock,
    .is_locked = rb_sqlite_is_locked,
    .set_stop_flag = rb_sqlite_set_stop_flag,
    .stop_flag = rb_sqlite_stop_flag,
    .close = close_connection,
};

static bool name_lock_file(rb_sqlite *sqlite, bool in_memory, rb_error *error) {
  if (in_memory) {
    sqlite->lock_file = memfd_create("rebatch-lock", MFD_CLOEXEC);
    if (sqlite->lock_file < 0) return rb_fail_errno(error, "cannot make a lock file in memory");
    rb_buffer_format(&sqlite->lock_path, "/proc/self/fd/%d", sqlite->lock_file);
  } else {
    /* SQLite has resolved symbolic links, so every route to the database meets at one file. */
    rb_buffer_format(&sqlite->lock_path, "%s-lock", sqlite3_db_filename(sqlite->handle, "main"));
  }
  return rb_check_buffer(&sqlite->lock_path, error);
}

static bool open_handle(rb_sqlite *sqlite, const char *name, bool create, rb_error *error) {
  int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (create ? SQLITE_OPEN_CREATE : 0);
  int code = sqlite3_open_v2(name, &sqlite->handle, flags, NULL);
  if (code != SQLITE_OK) return rb_sqlite_fail(sqlite, code, NULL, error);
  sqlite3_db_config(sqlite->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
  sqlite3_db_config(sqlite->handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
  double milliseconds = sqlite->base.busy_seconds * 1000;
  sqlite3_busy_timeout(sqlite->handle, milliseconds < INT_MAX ? (int)milliseconds : INT_MAX);
  /* The first statement also finds out whether the file is a database. */
  code = sqlite3_exec(sqlite->handle, "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON", NULL,
                      NULL, NULL);
  if (code != SQLITE_OK) return rb_sqlite_fail(sqlite, code, NULL, error);
  rb_sqlite_install_guards(sqlite);
  return true;
}

rb_db *rb_sqlite_connect(const char *path, const rb_db_options *options, rb_error *error) {
  if (sqlite3_libversion_number() < RB_OLDEST_SQLITE) {
    rb_fail_fatal(error, "db", "rebatch needs SQLite 3.37 or later, and found %s; upgrade it",
                  sqlite3_libversion());
    return NULL;
  }
  rb_sqlite *sqlite = malloc(sizeof *sqlite);
  if (!sqlite) {
    rb_fail_memory(error);
    return NULL;
  }
  *sqlite = (rb_sqlite){.base = {.driver = &driver, .busy_seconds = options->busy_seconds},
                        .lock_file = -1};
  rb_buffer *location = &sqlite->base.location;
  bool in_memory = strcmp(path, ":memory:") == 0;
  if (in_memory) {
    rb_buffer_set(location, path);
  } else {
    /* An absolute path is never taken for a URI, whose options could switch locking off. */
    rb_append_absolute_path(location, path);
    /* What may not be created stands in as an empty database. */
    in_memory = !options->create && access(path, F_OK) != 0;
  }
  if (!rb_check_buffer(location, error) ||
      !(in_memory || refuse_network_folder(location->data, error)) ||
      !open_handle(sqlite, in_memory ? ":memory:" : location->data, options->create, error) ||
      !name_lock_file(sqlite, in_memory, error)) {
    close_connection(&sqlite->base);
    return NULL;
  }
  if (!in_memory) rb_sqlite_identify(location->data, &sqlite->base.identity);
  return &sqlite->base;
}
