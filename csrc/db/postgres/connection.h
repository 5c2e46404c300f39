/* What the files of the PostgreSQL driver share. */
#ifndef REBATCH_DB_POSTGRES_CONNECTION_H
#define REBATCH_DB_POSTGRES_CONNECTION_H

#include "db/driver.h"

#include <libpq-fe.h>

/* Starts all SQL that runs on a job's behalf. The triggers on the engine's tables look for it, so
 * it is part of the stored format. */
#define RB_PG_JOB_MARK "/* rebatch job */ "

/* The types that the driver converts itself. PostgreSQL never renumbers them. */
enum {
  RB_PG_UNKNOWN = 0,
  RB_PG_BOOL = 16,
  RB_PG_BYTEA = 17,
  RB_PG_INT8 = 20,
  RB_PG_INT2 = 21,
  RB_PG_INT4 = 23,
  RB_PG_TEXT = 25,
  RB_PG_OID = 26,
  RB_PG_JSON = 114,
  RB_PG_FLOAT4 = 700,
  RB_PG_FLOAT8 = 701,
  RB_PG_VARCHAR = 1043,
  RB_PG_DATE = 1082,
  RB_PG_TIMESTAMP = 1114,
  RB_PG_TIMESTAMPTZ = 1184,
  RB_PG_INTERVAL = 1186,
  RB_PG_NUMERIC = 1700,
  RB_PG_JSONB = 3802,
};

typedef enum rb_pg_effect {
  RB_PG_QUERIES, /* SELECT, DELETE and the like */
  RB_PG_STORES,  /* its arguments may end up in columns */
  RB_PG_DEFINES, /* any other, which may change what later statements mean */
} rb_pg_effect;

/* One statement, as the server will get it. */
typedef struct rb_pg_sql {
  rb_buffer text;
  size_t placeholders;
  rb_pg_effect effect;
  rb_buffer stored; /* a byte for each placeholder: whether it is a column's whole new value */
} rb_pg_sql;

typedef struct rb_pg_prepared {
  char name[24]; /* on the server; empty if this slot has nothing there */
  char *sql;     /* NULL once forgotten */
  size_t width;
  Oid *types; /* of the parameters, with each domain resolved to its base */
  Oid *suits; /* the natural types of the arguments that it is for */
  bool takes_any_null;
  uint64_t last_use;
  struct {
    bool is_known;
    bool can_copy;
    bool has_sequence;
  } table; /* of an INSERT */
} rb_pg_prepared;

enum { RB_PG_CACHE_SIZE = 64 };

typedef struct rb_pg {
  rb_db base;
  PGconn *session;
  rb_buffer schema; /* of the engine's tables, quoted */
  rb_buffer commit_sql;
  bool is_own;    /* no pooler gives the session to others */
  bool unchecked; /* a job has written since deferred constraints were last checked */
  uint64_t uses;
  rb_pg_prepared cache[RB_PG_CACHE_SIZE];
} rb_pg;

extern const rb_syntax rb_pg_syntax;

/* url.c: appends the URL less its passwords. Refuses one in which a password could pass for
 * something else, and so be shown. */
bool rb_pg_public_url(const char *url, rb_buffer *out, rb_error *error);

/* settings.c */
bool rb_pg_script_settings(rb_db *db, rb_db *other, rb_buffer *apply, rb_buffer *undo,
                           rb_error *error);

/* pooler.c: fails if the session is not this connection's alone. It may connect again. */
bool rb_pg_refuse_pooling(rb_pg *pg, const char *const *keywords, const char *const *values,
                          rb_error *error);

/* encoding.c. Text of the engine's that the database's encoding lacks is stored in disguise. */
/* Leaves `out` empty if the arguments can go as they are, and else makes it their one row. */
bool rb_pg_disguise(rb_pg *pg, const rb_pg_prepared *prepared, const rb_value *arguments,
                    rb_rows *out, rb_error *error);
void rb_pg_undisguise(const rb_pg *pg, rb_rows *rows);

/* sequence.c: makes the sequence of the column, if it has one, go on after `highest`. */
bool rb_pg_advance_sequence(rb_pg *pg, const char *table, const char *column, int64_t highest,
                            rb_error *error);

/* results.c. A NULL result stands for the session's last error. `sql` is shown, unless NULL. */
bool rb_pg_fail(rb_pg *pg, const PGresult *result, const char *sql, rb_error *error);
bool rb_pg_succeeded(const PGresult *result);
bool rb_pg_state_is(const PGresult *result, const char *prefix);
/* Runs the driver's own SQL, which may be several statements, in one round trip. */
bool rb_pg_command(rb_pg *pg, const char *sql, rb_error *error);
/* Runs the driver's own query, with one parameter or (NULL) none. The caller clears the result. */
PGresult *rb_pg_ask(rb_pg *pg, const char *sql, const char *parameter, rb_error *error);
/* The same, for a query that gives one boolean. */
bool rb_pg_ask_whether(rb_pg *pg, const char *sql, const char *parameter, bool *answer,
                       rb_error *error);
/* What runs between these two is undone, and its failure ends no transaction. */
bool rb_pg_shield(rb_pg *pg);
void rb_pg_unshield(rb_pg *pg, bool is_shielded);
void rb_pg_append_literal(rb_buffer *sql, const char *text);
/* Reads a pipeline up to its next sync. Returns the first failure, or else the last result, and
 * counts the statements that succeeded. */
PGresult *rb_pg_collect(rb_pg *pg, size_t *successes);

/* translate.c */
bool rb_pg_is_among(const char *token, size_t length, const char *const *words);
bool rb_pg_is_reserved(const char *token);
/* Skips spaces and comments. */
const char *rb_pg_skip_space(const char *sql);
/* Where the first statement of a script ends: at its semicolon, or at the NUL. */
const char *rb_pg_statement_end(const char *sql);
void rb_pg_translate(const rb_pg *pg, const rb_statement *statement, const char *start,
                     const char *end, rb_pg_sql *out);

/* placement.c: appends the bytes of `rb_pg_sql.stored`. */
void rb_pg_find_stored(const char *start, const char *end, rb_buffer *stored);

/* guard.c: why a job may not run the statement; NULL if it may. */
const char *rb_pg_objection(const char *start, const char *end, rb_pg_effect effect);
/* Makes the engine's new tables refuse a job's writes. */
bool rb_pg_guard_tables(rb_pg *pg, rb_error *error);

/* values.c */
Oid rb_pg_natural_type(const rb_value *value);
bool rb_pg_is_integer_type(Oid type);
/* A boolean or a number, as text that the type accepts if it can hold the value exactly. */
void rb_pg_append_scalar(rb_buffer *out, const rb_value *value, Oid type);
/* Queues one run of the statement in the open pipeline. */
bool rb_pg_send(rb_pg *pg, const rb_pg_prepared *prepared, const rb_value *arguments,
                rb_error *error);
bool rb_pg_read_rows(const PGresult *result, rb_rows *rows, rb_error *error);

/* Whether the value goes as the bytes that it is, and not as a number. */
static inline bool rb_pg_has_bytes(const rb_value *value) {
  return rb_has_bytes(value) && !rb_has_digits(value);
}

/* copy_format.c */
void rb_pg_append_text_row(rb_buffer *out, const rb_value *row, const Oid *types, size_t width);
bool rb_pg_fits_binary(const rb_value *value, Oid type);
void rb_pg_append_binary_header(rb_buffer *out);
void rb_pg_append_binary_row(rb_buffer *out, const rb_value *row, const Oid *types, size_t width);
void rb_pg_append_binary_trailer(rb_buffer *out);

/* prepared.c. The result is valid until the next call of either. A failure to prepare leaves the
 * transaction as it was. */
rb_pg_prepared *rb_pg_prepare(rb_pg *pg, const rb_pg_sql *sql, const rb_value *arguments,
                              rb_error *error);
void rb_pg_forget_statements(rb_pg *pg);
/* Prepares a statement, unnamed if `name` is empty. Returns its description, or the failure. */
PGresult *rb_pg_describe(rb_pg *pg, const char *name, const char *sql, size_t width,
                         const Oid *types);

/* statement.c and insert.c */
bool rb_pg_run(rb_db *db, rb_statement *statement, rb_error *error);
bool rb_pg_insert(rb_db *db, const rb_insert *insert, const rb_rows *rows, rb_error *error);

/* transaction.c */
bool rb_pg_transaction_stands(rb_pg *pg, rb_error *error);
bool rb_pg_begin(rb_db *db, bool alone, rb_error *error);
bool rb_pg_check(rb_db *db, rb_error *error);
bool rb_pg_commit(rb_db *db, rb_error *error);
void rb_pg_rollback(rb_db *db);
bool rb_pg_mark(rb_db *db, rb_error *error);
bool rb_pg_keep(rb_db *db, rb_error *error);
bool rb_pg_undo(rb_db *db);

/* locks.c */
bool rb_pg_lock(rb_db *db, rb_lock lock, bool *taken, rb_error *error);
void rb_pg_unlock(rb_db *db, rb_lock lock);
bool rb_pg_is_locked(rb_db *db, rb_lock lock, bool *locked, rb_error *error);
bool rb_pg_evict(rb_db *db, rb_lock lock, rb_error *error);
/* The advisory lock that `alone` transactions take. */
int64_t rb_pg_gate_key(const rb_pg *pg);
/* After the engine has waited in vain: rolls back, and adds who is in the way to the message. */
void rb_pg_name_holders(rb_pg *pg, rb_error *error);

#endif
