/* What a database must do to serve as a repository or a step's target. The engine and the
 * repository reach it through db.h, and know nothing else of it.
 *
 * A result gives a number that is stored with exact digits as RB_DIGITS. No argument or row holds
 * an RB_NESTED or an RB_UNFIT.
 *
 * A connection is used by one thread at a time, though not always the same one.
 *
 * Error kinds: "constraint" for a row that the database refuses for its values, "busy" for a wait
 * that ran out or a deadlock, and "db" otherwise. Lack of disk or memory, an I/O error and a lost
 * connection are fatal. No message may hold a password. */
#ifndef REBATCH_DB_DRIVER_H
#define REBATCH_DB_DRIVER_H

#include "rows/rows.h"

#include <sys/types.h>

typedef struct rb_db rb_db;

/* Where a database's SQL departs from the standard's lexical rules. */
typedef struct rb_syntax {
  const char *name_quotes;  /* each of these opens a quoted name */
  const char *comment_ends; /* each of these ends a comment that starts with -- */
  bool comments_nest;
  bool has_dollar_quotes;  /* $tag$...$tag$ */
  bool has_escape_strings; /* E'...' */
  bool has_mysql_comments; /* # starts one, -- needs a space, and one that starts with ! is code */
} rb_syntax;

/* A user's statement may never end the transaction, change how it commits, or alter a table whose
 * name starts with rebatch_. */
typedef enum rb_author {
  RB_BY_ENGINE,
  RB_BY_READER, /* a user's, which may change nothing; inside a transaction or outside */
  RB_BY_WRITER, /* a user's, always inside the engine's transaction */
} rb_author;

typedef struct rb_statement {
  rb_author author;
  const char *sql; /* `?` takes the next argument; without arguments, it may be a whole script */
  const rb_value *arguments;
  size_t argument_count;
  rb_rows *result; /* empty on entry; gets the last statement's rows and columns; may be NULL */
  int64_t changes; /* 0 on entry; gets the number of rows inserted, updated or deleted */
} rb_statement;

typedef struct rb_insert_column {
  const char *name; /* as the database spells it, unquoted */
  bool has_default; /* if not, nil and NULL insert the same */
  bool is_key;
  bool always_replaced; /* an upsert takes RB_ABSENT for RB_BLANK: the default, not the old value */
} rb_insert_column;

typedef struct rb_insert {
  const char *table; /* quoted, ready for SQL */
  const rb_insert_column *columns;
  size_t width;
  bool upsert; /* on the key columns; of two rows with one key, the later wins */
} rb_insert;

/* A lock lasts until it is released or its connection dies. */
typedef enum rb_lock_space {
  RB_LOCK_EXECUTION,  /* shared, by every process that works for the execution */
  RB_LOCK_PART,       /* exclusive, by the worker that runs the part */
  RB_LOCK_CHECKPOINT, /* exclusive, by its owner, in a step's own database that can `evict` */
} rb_lock_space;

typedef struct rb_lock {
  rb_lock_space space;
  int64_t id;
} rb_lock;

typedef struct rb_driver {
  const char *name; /* of its Lua half, in rebatch/db */
  const rb_syntax *syntax;
  const char *blob_type;
  /* Optional, where TEXT will not do: the types of a text of any length, and of a key, which gets
   * its length in bytes. Texts that differ must not be equal there. */
  const char *text_type;
  const char *sized_key_type;
  /* Only a repository needs these, `is_locked`, and locks other than a checkpoint's. */
  const char *serial_key;  /* the column type of an id that is never given out twice */
  const char *death_proof; /* for the audit: what a free lock proves */

  bool (*run)(rb_db *db, rb_statement *statement, rb_error *error);
  /* Whether the table rebatch_meta exists. */
  bool (*has_engine_tables)(rb_db *db, bool *found, rb_error *error);
  /* Inserts rows in order, under the same guards as RB_BY_WRITER. */
  bool (*insert)(rb_db *db, const rb_insert *insert, const rb_rows *rows, rb_error *error);
  /* Optional, where DDL commits: runs a definition that is harmless to repeat, and leaves the
   * transaction open. It runs at once, or else after the transaction commits, even across a crash.
   * In such a database, the engine's CREATE of what exists already must succeed. */
  bool (*define)(rb_db *db, const char *sql, bool after_commit, rb_error *error);
  /* Optional, where a job's SQL cannot: waits for the other transactions that have given `name`. */
  bool (*take_turn)(rb_db *db, const char *name, rb_error *error);

  /* `alone` transactions exclude one another, and each sees all that the one before committed. */
  bool (*begin)(rb_db *db, bool alone, rb_error *error);
  /* Fails if a commit would: a deferred constraint is broken, or an error has ended the
   * transaction and the user's code swallowed it (fatal). */
  bool (*check)(rb_db *db, rb_error *error);
  /* Succeeds only if the work is durable. After a failure the caller rolls back. */
  bool (*commit)(rb_db *db, rb_error *error);
  void (*rollback)(rb_db *db);
  /* One savepoint at a time. `undo` drops it too, and returns false if what came before it is
   * lost as well. */
  bool (*mark)(rb_db *db, rb_error *error);
  bool (*keep)(rb_db *db, rb_error *error);
  bool (*undo)(rb_db *db);

  /* Never waits. */
  bool (*lock)(rb_db *db, rb_lock lock, bool *taken, rb_error *error);
  void (*unlock)(rb_db *db, rb_lock lock);
  /* Counts this connection's own locks too, and changes nothing. */
  bool (*is_locked)(rb_db *db, rb_lock lock, bool *locked, rb_error *error);
  /* Optional: ends the other connections that hold the lock, and returns once they are gone. */
  bool (*evict)(rb_db *db, rb_lock lock, rb_error *error);

  /* Optional, where one writer shuts out all others: a mark on an execution that needs no
   * transaction. `stop_flag` alone may be called while another thread uses the connection. */
  bool (*set_stop_flag)(rb_db *db, int64_t execution_id, bool raised, rb_error *error);
  bool (*stop_flag)(rb_db *db, int64_t execution_id);

  /* Optional, where a location can carry settings: writes the script that gives `db` those of
   * `other`, and the one that takes them back. */
  bool (*script_settings)(rb_db *db, rb_db *other, rb_buffer *apply, rb_buffer *undo,
                          rb_error *error);

  /* Rolls back, and frees all that the driver made, the buffers and `db` itself included. */
  void (*close)(rb_db *db);
} rb_driver;

/* A driver's connection starts with this. The driver fills the first six fields. */
struct rb_db {
  const rb_driver *driver;
  rb_buffer location;  /* to show and store: an absolute path, or a URL without its password */
  rb_buffer identity;  /* equal for two connections that reach the same tables */
  rb_buffer settings;  /* those that the location carries, in any form */
  double busy_seconds; /* the longest wait for another writer */
  bool is_private;     /* whoever opens the location later gets another connection */

  bool in_transaction;
  bool runs_tasklet; /* where DDL commits, only then may a job define anything */
  int references;
  pid_t process;
  struct rb_helper *borrower; /* a thread that may be using the connection */
  struct rb_db_guest *guests; /* the latest first */
  rb_db *next_open;
};

typedef struct rb_db_options {
  bool create; /* a SQLite file that is missing */
  double busy_seconds;
  bool is_source; /* it is only read, and holds neither tables nor locks of the engine's */
} rb_db_options;

typedef rb_db *(*rb_connect)(const char *location, const rb_db_options *options, rb_error *error);

/* What `require` of a driver's module points to. It is built apart from the core, which refuses
 * another interface version: raise it with any change to this file or to what it includes. */
enum { RB_DRIVER_INTERFACE = 4 };

typedef struct rb_driver_module {
  int interface;
  rb_connect connect;
} rb_driver_module;

#endif
