#include "repository/schema.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#define FORMAT "2"

#define COUNTS                                                                                     \
  "read_count BIGINT NOT NULL DEFAULT 0, written_count BIGINT NOT NULL DEFAULT 0, "                \
  "filtered_count BIGINT NOT NULL DEFAULT 0, read_skips BIGINT NOT NULL DEFAULT 0, "               \
  "process_skips BIGINT NOT NULL DEFAULT 0, write_skips BIGINT NOT NULL DEFAULT 0, "               \
  "commits BIGINT NOT NULL DEFAULT 0, rollbacks BIGINT NOT NULL DEFAULT 0"
#define OUTCOME                                                                                    \
  "status TEXT NOT NULL, exit_code TEXT, error_kind TEXT, error_message TEXT, "                    \
  "error_traceback TEXT, error_place TEXT, recovered BIGINT NOT NULL DEFAULT 0, "                  \
  "started_at TEXT NOT NULL, ended_at TEXT"

/* In these statements @ stands for the type of an id, and # for that of raw bytes. A step's
 * database may be one that wants to know more of a text: $ is one of any length, and $N a key of up
 * to N bytes. The keys of a table take 3,072 bytes at most. */
static const char *const target_tables[] = {
    "CREATE TABLE rebatch_meta (name $100 PRIMARY KEY, value $ NOT NULL)",

    "CREATE TABLE rebatch_checkpoint (instance_key $200 NOT NULL, step $800 NOT NULL, "
    "part $2000 NOT NULL, token BIGINT NOT NULL, kind $ NOT NULL, location $ NOT NULL, "
    "sequence BIGINT NOT NULL DEFAULT 0, visit $ NOT NULL DEFAULT (''), "
    "round BIGINT NOT NULL DEFAULT 0, exhausted BIGINT NOT NULL DEFAULT 0, "
    "completed BIGINT NOT NULL DEFAULT 0, exit_code $, " COUNTS ", "
    "job_state_version BIGINT NOT NULL DEFAULT 0, reader_state $, processor_state $, "
    "writer_state $, tasklet_state $, step_state $, job_state $, "
    "PRIMARY KEY (instance_key, step, part))",

    "CREATE TABLE rebatch_reject (instance_key $200 NOT NULL, step $800 NOT NULL, "
    "part $2000 NOT NULL, sequence BIGINT NOT NULL, number BIGINT NOT NULL, "
    "execution_id BIGINT NOT NULL, phase $ NOT NULL, kind $ NOT NULL, "
    "message $ NOT NULL, item $, file $, line BIGINT, raw #, header #, encoding $, "
    "PRIMARY KEY (instance_key, step, part, sequence, number))",

    "INSERT INTO rebatch_meta (name, value) VALUES ('format', '1')",
    NULL,
};

/* From format 1, which is what those make. It alters no table that a running worker of that format
 * uses, and what only reads can do without it. */
static const char *const to_format_2[] = {
    "CREATE TABLE rebatch_entry (owner $1000 NOT NULL, name $2000 NOT NULL, value $ NOT NULL, "
    "PRIMARY KEY (owner, name))",
    "CREATE TABLE rebatch_ledger (job $1000 NOT NULL, name $500 NOT NULL, "
    "entry_key $1500 NOT NULL, value $ NOT NULL, changed_at $ NOT NULL, "
    "PRIMARY KEY (job, name, entry_key))",
    "CREATE TABLE rebatch_pending (owner $1000 NOT NULL, name $500 NOT NULL, "
    "entry_key $1500 NOT NULL, value $ NOT NULL, replaces $ NOT NULL, "
    "PRIMARY KEY (owner, name, entry_key))",
    "CREATE TABLE rebatch_nested (execution_id BIGINT PRIMARY KEY, instance_id BIGINT NOT NULL, "
    "place $2000 NOT NULL, parent_instance_id BIGINT NOT NULL, "
    "parent_execution_id BIGINT NOT NULL, parent_step_id BIGINT NOT NULL)",
    "CREATE INDEX rebatch_nested_by_parent ON rebatch_nested (parent_instance_id, place)",
    "UPDATE rebatch_meta SET value = '" FORMAT "' WHERE name = 'format'",
    NULL,
};

static const char *const repository_tables[] = {
    "CREATE TABLE rebatch_instance (id @, job TEXT NOT NULL, params TEXT NOT NULL, "
    "number BIGINT NOT NULL, instance_key TEXT NOT NULL, version TEXT NOT NULL, "
    "status TEXT NOT NULL, last_completed_id BIGINT, outline TEXT, UNIQUE (job, params, number))",
    "CREATE INDEX rebatch_instance_by_status ON rebatch_instance (job, status, id)",

    "CREATE TABLE rebatch_execution (id @, instance_id BIGINT NOT NULL, job TEXT NOT NULL, "
    "params TEXT NOT NULL, job_file TEXT, host TEXT NOT NULL, pid BIGINT NOT NULL, " OUTCOME ", "
    "warnings TEXT NOT NULL, job_state TEXT)",
    "CREATE INDEX rebatch_execution_by_instance ON rebatch_execution (instance_id, id)",
    "CREATE INDEX rebatch_execution_by_job ON rebatch_execution (job, id)",
    "CREATE INDEX rebatch_execution_by_status ON rebatch_execution (job, status, id)",

    "CREATE TABLE rebatch_step (id @, execution_id BIGINT NOT NULL, instance_id BIGINT NOT NULL, "
    "step TEXT NOT NULL, part TEXT NOT NULL, " COUNTS ", fraction DOUBLE PRECISION, " OUTCOME ")",
    "CREATE INDEX rebatch_step_by_instance ON rebatch_step (instance_id, step, part, id)",
    "CREATE INDEX rebatch_step_by_execution ON rebatch_step (execution_id, id)",

    "CREATE TABLE rebatch_visit (instance_id BIGINT NOT NULL, step TEXT NOT NULL, "
    "visit TEXT NOT NULL, status TEXT NOT NULL, exit_code TEXT NOT NULL, route TEXT NOT NULL, "
    "target TEXT NOT NULL, PRIMARY KEY (instance_id, step, visit))",

    "CREATE TABLE rebatch_part (instance_id BIGINT NOT NULL, step TEXT NOT NULL, "
    "number BIGINT NOT NULL, id @, part TEXT NOT NULL, part_values TEXT NOT NULL, "
    "visit TEXT NOT NULL, UNIQUE (instance_id, step, number))",

    "CREATE TABLE rebatch_audit (id @, instance_id BIGINT NOT NULL, execution_id BIGINT NOT NULL, "
    "action TEXT NOT NULL, who TEXT NOT NULL, done_at TEXT NOT NULL, reason TEXT, proof TEXT)",
    "CREATE INDEX rebatch_audit_by_instance ON rebatch_audit (instance_id, id)",
    NULL,
};

/* Returns the last character of the type's mark. */
static const char *append_text_type(const rb_driver *driver, const char *mark, rb_buffer *sql) {
  int digits = (int)strspn(mark + 1, "0123456789");
  if (digits && driver->sized_key_type) {
    rb_buffer_format(sql, "%s(%.*s)", driver->sized_key_type, digits, mark + 1);
  } else {
    rb_buffer_append_text(sql, driver->text_type ? driver->text_type : "TEXT");
  }
  return mark + digits;
}

static bool create_tables(rb_db *db, const char *const *statements, rb_error *error) {
  rb_buffer sql = {0};
  bool ok = true;
  for (; ok && *statements; statements++) {
    rb_buffer_clear(&sql);
    for (const char *at = *statements; *at; at++) {
      if (*at == '@' || *at == '#') {
        rb_buffer_append_text(&sql, *at == '@' ? db->driver->serial_key : db->driver->blob_type);
      } else if (*at == '$') {
        at = append_text_type(db->driver, at, &sql);
      } else {
        rb_buffer_append_byte(&sql, *at);
      }
    }
    ok = rb_check_buffer(&sql, error) && rb_db_exec(db, sql.data, NULL, 0, error);
  }
  rb_buffer_free(&sql);
  return ok;
}

typedef enum layout { NO_TABLES, FORMAT_1, CURRENT } layout;

static bool read_meta(rb_repository *found, layout *tables, rb_error *error) {
  rb_db *db = found->db;
  rb_rows rows = {0};
  bool has_tables = false;
  bool ok = db->driver->has_engine_tables(db, &has_tables, error);
  *tables = NO_TABLES;
  if (ok && has_tables) {
    ok = rb_db_query(db, &rows,
                     "SELECT (SELECT value FROM rebatch_meta WHERE name = 'format'), "
                     "(SELECT value FROM rebatch_meta WHERE name = 'repository_id')",
                     NULL, 0, error);
  }
  /* Where DDL commits, a crash can leave some of the tables, and no format. */
  if (ok && has_tables && rows.cells[0].type != RB_NULL) {
    *tables = strcmp(rb_cell_text(&rows.cells[0]), "1") == 0 ? FORMAT_1 : CURRENT;
    if (*tables == CURRENT && strcmp(rb_cell_text(&rows.cells[0]), FORMAT) != 0) {
      ok = rb_fail_fatal(error, "db",
                         "%s holds rebatch tables of format %.20s, which is newer than this "
                         "release's format " FORMAT "; upgrade rebatch",
                         rb_buffer_text(&db->location), rb_cell_text(&rows.cells[0]));
    }
    if (ok) snprintf(found->id, sizeof found->id, "%s", rb_cell_text(&rows.cells[1]));
  }
  rb_rows_free(&rows);
  return ok;
}

static bool create_repository(rb_repository *repository, rb_error *error) {
  uint64_t random[2];
  if (getentropy(random, sizeof random) != 0) return rb_fail_errno(error, "cannot make an id");
  snprintf(repository->id, sizeof repository->id, "%016" PRIx64 "%016" PRIx64, random[0],
           random[1]);
  return create_tables(repository->db, repository_tables, error) &&
         rb_db_exec(repository->db,
                    "INSERT INTO rebatch_meta (name, value) VALUES ('repository_id', ?)",
                    RB_VALUES(rb_text(repository->id)), error);
}

/* Looks again inside the transaction, since another process may have been quicker. */
static bool create_missing(rb_repository *found, bool whole, rb_error *error) {
  layout tables = NO_TABLES;
  bool ok = rb_db_begin(found->db, true, error) && read_meta(found, &tables, error) &&
            (tables != NO_TABLES || create_tables(found->db, target_tables, error)) &&
            (tables == CURRENT || create_tables(found->db, to_format_2, error)) &&
            (!whole || found->id[0] || create_repository(found, error));
  if (rb_db_end(found->db, ok, error)) return true;
  found->id[0] = '\0';
  return false;
}

bool rb_repository_load(rb_repository *repository, bool create, rb_error *error) {
  layout tables = NO_TABLES;
  return read_meta(repository, &tables, error) &&
         (repository->id[0] || !create || create_missing(repository, true, error));
}

bool rb_is_prepared(rb_db *db, bool *is_current, rb_error *error) {
  layout tables = NO_TABLES;
  bool ok = read_meta(&(rb_repository){.db = db}, &tables, error);
  *is_current = tables == CURRENT;
  return ok;
}

bool rb_prepare_target(rb_db *db, rb_error *error) {
  bool is_current = false;
  return rb_is_prepared(db, &is_current, error) &&
         (is_current || create_missing(&(rb_repository){.db = db}, false, error));
}
