/* What the files of the MySQL driver share. */
#ifndef REBATCH_DB_MYSQL_CONNECTION_H
#define REBATCH_DB_MYSQL_CONNECTION_H

#include "db/db.h"

#include <errmsg.h>
#include <mysql.h>
#include <mysqld_error.h>

/* The session's time zone, as a timestamp spells it. */
#define RB_MY_UTC "+00:00"

typedef enum rb_my_part {
  RB_MY_USER,
  RB_MY_PASSWORD,
  RB_MY_HOST,
  RB_MY_DATABASE,
  RB_MY_SOCKET,
  RB_MY_SSL_MODE,
  RB_MY_SSL_CA,
  RB_MY_SSL_CERT,
  RB_MY_SSL_KEY,
  RB_MY_PARTS,
} rb_my_part;

typedef struct rb_my_address {
  rb_buffer parts[RB_MY_PARTS]; /* decoded; `data` is NULL for one that the URL lacks */
  unsigned port;                /* 0 likewise */
} rb_my_address;

typedef enum rb_my_effect {
  RB_MY_QUERIES,
  RB_MY_WRITES,            /* INSERT, REPLACE, UPDATE or DELETE */
  RB_MY_CALLS,             /* a procedure, which may do anything */
  RB_MY_SETS,              /* a variable */
  RB_MY_DEFINES_TEMPORARY, /* which commits nothing */
  RB_MY_DEFINES,           /* any other, which may commit the transaction */
} rb_my_effect;

typedef struct rb_my_prepared {
  rb_buffer sql;
  MYSQL_STMT *statement; /* NULL if this slot is free */
  MYSQL_BIND *binds;
  size_t width;
  bool is_vetted;  /* the tables that it writes can roll back */
  rb_buffer notes; /* what its user has learned of the arguments */
  uint64_t last_use;
} rb_my_prepared;

enum { RB_MY_CACHE_SIZE = 48 };

typedef struct rb_my {
  rb_db base;
  MYSQL *session;
  rb_my_address address;
  size_t largest_packet;
  bool is_lost;
  bool may_have_temporary_tables;
  struct {
    bool is_alone;
    bool has_written;
    bool has_ended; /* by the server's doing */
    bool has_sequel;
  } transaction;
  uint64_t uses;
  rb_my_prepared cache[RB_MY_CACHE_SIZE];
} rb_my;

extern const rb_syntax rb_my_syntax;

/* url.c: also appends the URL less its password to `shown`. */
bool rb_my_parse_url(const char *url, rb_my_address *address, rb_buffer *shown, rb_error *error);

/* connection.c: a session that may write. */
MYSQL *rb_my_dial(const rb_my *my, rb_error *error);
/* The longest wait for a lock, in the server's unit. */
int rb_my_wait_seconds(const rb_my *my);

/* errors.c. `sql` is shown, unless NULL. */
bool rb_my_fail(rb_my *my, MYSQL *session, const char *sql, rb_error *error);
bool rb_my_fail_prepared(rb_my *my, MYSQL_STMT *statement, const char *sql, rb_error *error);

/* Leaves `text` empty unless the last statement left one of these warnings. They end with a 0. */
bool rb_my_find_warning(rb_my *my, const unsigned *numbers, rb_buffer *text, rb_error *error);

/* words.c. Each takes one statement, but for the first two. */
/* Skips spaces, comments and semicolons. */
const char *rb_my_statement_start(const char *script);
const char *rb_my_statement_end(const char *sql);
rb_my_effect rb_my_effect_of(const char *sql);
/* Why a job may not run the statement; NULL if it may. */
const char *rb_my_objection(const char *sql, rb_my_effect effect);
/* Adds a row of a database, or NULL, and a name for each table that the write may change. */
bool rb_my_written_tables(const char *sql, rb_rows *tables, rb_error *error);

/* prepared.c. The result stays valid while fewer others than the cache holds are prepared. */
rb_my_prepared *rb_my_prepare(rb_my *my, const char *sql, rb_error *error);
void rb_my_forget_statements(rb_my *my);
/* Runs it with its `binds`. Either result may be NULL. */
bool rb_my_execute(rb_my *my, rb_my_prepared *prepared, rb_rows *rows, int64_t *changes,
                   rb_error *error);
/* These run the driver's own SQL. */
bool rb_my_command(rb_my *my, MYSQL *session, const char *sql, rb_error *error);
bool rb_my_ask(rb_my *my, rb_rows *rows, const char *sql, const rb_value *arguments, size_t count,
               rb_error *error);

/* values.c. The bind borrows from the value. */
bool rb_my_bind(const rb_value *value, MYSQL_BIND *bind, rb_error *error);
bool rb_my_is_utc(const rb_value *value);
/* The server hangs up on a request that is larger. */
bool rb_my_check_size(const rb_my *my, const rb_value *values, size_t count, rb_error *error);
size_t rb_my_size_of(const rb_value *values, size_t count);
bool rb_my_read_rows(MYSQL_STMT *statement, rb_rows *rows, rb_error *error);

/* statement.c */
bool rb_my_run(rb_db *db, rb_statement *statement, rb_error *error);
/* Refuses a write of a job's to a table that a rollback would leave changed. */
bool rb_my_vet(rb_my *my, rb_my_prepared *prepared, rb_error *error);

/* insert.c */
bool rb_my_insert(rb_db *db, const rb_insert *insert, const rb_rows *rows, rb_error *error);

/* table.c */
typedef struct rb_my_column {
  const char *name;
  const char *type; /* as the server spells it; empty for a column that it does not have */
  unsigned char kind;
} rb_my_column;
/* Appends a note on each of the insert's columns. */
bool rb_my_study_table(rb_my *my, const rb_insert *insert, rb_buffer *notes, rb_error *error);
/* Reads one of those, and moves on to the next. */
rb_my_column rb_my_next_column(const char **notes, const char *name);
/* Gives a value the form in which the column keeps it, or refuses it. New bytes go in `arena`. */
bool rb_my_adapt(const rb_my_column *column, rb_value *value, rb_arena *arena, rb_error *error);

/* definitions.c */
/* Runs DDL on the job's own session, which commits what came before. */
bool rb_my_define_here(rb_my *my, const char *sql, bool may_exist, rb_error *error);
bool rb_my_define(rb_db *db, const char *sql, bool after_commit, rb_error *error);
/* Runs the definitions that committed transactions have left to do. */
bool rb_my_run_sequels(rb_my *my, rb_error *error);

/* transaction.c */
bool rb_my_start_transaction(rb_my *my, rb_error *error);
bool rb_my_transaction_stands(rb_my *my, rb_error *error);
/* Adds a row to rebatch_entry, or locks the one that is there. */
bool rb_my_note(rb_my *my, const char *owner, const char *name, rb_error *error);
bool rb_my_begin(rb_db *db, bool alone, rb_error *error);
bool rb_my_check(rb_db *db, rb_error *error);
bool rb_my_commit(rb_db *db, rb_error *error);
void rb_my_rollback(rb_db *db);
bool rb_my_mark(rb_db *db, rb_error *error);
bool rb_my_keep(rb_db *db, rb_error *error);
bool rb_my_undo(rb_db *db);

/* locks.c. One session at a time is inside the gate. */
bool rb_my_enter_gate(rb_my *my, rb_error *error);
void rb_my_leave_gate(rb_my *my);
bool rb_my_lock(rb_db *db, rb_lock lock, bool *taken, rb_error *error);
bool rb_my_take_turn(rb_db *db, const char *name, rb_error *error);
void rb_my_unlock(rb_db *db, rb_lock lock);
bool rb_my_evict(rb_db *db, rb_lock lock, rb_error *error);

#endif
