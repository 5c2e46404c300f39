#include "repository/checkpoints.h"

#define HAS_KEY "instance_key = ? AND step = ? AND part = ?"
#define KEY_VALUES(key) rb_text((key)->instance), rb_text((key)->step), rb_text((key)->part)
#define CHECKPOINT_COLUMNS                                                                         \
  "token, sequence, visit, round, exhausted, completed, exit_code, job_state_version, "            \
  "location, reader_state, processor_state, writer_state, tasklet_state, step_state, "             \
  "job_state, " RB_COUNT_COLUMNS
#define REJECT_COLUMNS                                                                             \
  "instance_key, step, part, sequence, number, execution_id, phase, kind, message, item, file, "   \
  "line, raw, header, encoding"
#define INSERT_REJECT                                                                              \
  "INSERT INTO rebatch_reject (" REJECT_COLUMNS ") "                                               \
  "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"

enum { FIRST_STATE_CELL = 9 };

static bool copy_text(rb_buffer *to, const rb_value *cell, rb_error *error) {
  rb_buffer_set(to, rb_cell_text(cell));
  return rb_check_buffer(to, error);
}

static bool load(rb_db *db, rb_checkpoint *checkpoint, const char *sql, const rb_value *arguments,
                 size_t count, rb_error *error) {
  rb_rows rows = {0};
  rb_checkpoint_free(checkpoint);
  bool ok = rb_db_query(db, &rows, sql, arguments, count, error);
  if (ok && rows.count) {
    const rb_value *row = rows.cells;
    checkpoint->token = row[0].integer;
    checkpoint->sequence = row[1].integer;
    checkpoint->round = row[3].integer;
    checkpoint->exhausted = row[4].integer;
    checkpoint->completed = row[5].integer;
    checkpoint->job_state_version = row[7].integer;
    checkpoint->counts = rb_counts_from(&row[FIRST_STATE_CELL + RB_SLOT_COUNT]);
    ok = copy_text(&checkpoint->visit, &row[2], error) &&
         copy_text(&checkpoint->exit_code, &row[6], error) &&
         copy_text(&checkpoint->location, &row[8], error);
    for (int slot = 0; ok && slot < RB_SLOT_COUNT; slot++) {
      ok = copy_text(&checkpoint->states[slot], &row[FIRST_STATE_CELL + slot], error);
    }
  }
  rb_rows_free(&rows);
  return ok;
}

bool rb_checkpoint_load(rb_db *db, const rb_checkpoint_key *key, rb_checkpoint *checkpoint,
                        rb_error *error) {
  return load(db, checkpoint,
              "SELECT " CHECKPOINT_COLUMNS " FROM rebatch_checkpoint WHERE " HAS_KEY,
              RB_VALUES(KEY_VALUES(key)), error);
}

void rb_checkpoint_free(rb_checkpoint *checkpoint) {
  rb_buffer_free(&checkpoint->visit);
  rb_buffer_free(&checkpoint->exit_code);
  rb_buffer_free(&checkpoint->location);
  for (int slot = 0; slot < RB_SLOT_COUNT; slot++) rb_buffer_free(&checkpoint->states[slot]);
  *checkpoint = (rb_checkpoint){0};
}

/* The UPDATE comes first, since it waits for a commit that a dead client left in flight. The caller
 * holds a lock that keeps any other claim out. */
bool rb_checkpoint_claim(rb_db *db, const rb_checkpoint_key *key, int64_t token, const char *kind,
                         const char *location, rb_checkpoint *checkpoint, rb_error *error) {
  const rb_value arguments[] = {rb_integer(token), rb_text(kind), rb_text(location),
                                KEY_VALUES(key), rb_integer(token)};
  rb_statement update = {.sql = "UPDATE rebatch_checkpoint SET token = ?, kind = ?, location = ? "
                                "WHERE " HAS_KEY " AND token < ?",
                         .arguments = arguments,
                         .argument_count = RB_COUNT(arguments)};
  if (!db->driver->run(db, &update, error) || !rb_checkpoint_load(db, key, checkpoint, error))
    return false;
  if (checkpoint->token) return update.changes || rb_fail_fenced(error);
  return rb_db_exec(db,
                    "INSERT INTO rebatch_checkpoint (token, kind, location, instance_key, step, "
                    "part) VALUES (?, ?, ?, ?, ?, ?)",
                    arguments, RB_COUNT(arguments) - 1, error) &&
         rb_checkpoint_load(db, key, checkpoint, error);
}

static rb_value text_or_null(const rb_buffer *text) {
  return text->length ? rb_text_of(text) : rb_null();
}

bool rb_checkpoint_store(rb_db *db, const rb_checkpoint_key *key, const rb_checkpoint *checkpoint,
                         rb_error *error) {
  const rb_buffer *states = checkpoint->states;
  return rb_update_fenced(
      db,
      "UPDATE rebatch_checkpoint SET sequence = ?, visit = ?, round = ?, exhausted = ?, "
      "completed = ?, exit_code = ?, job_state_version = ?, reader_state = ?, processor_state = ?, "
      "writer_state = ?, tasklet_state = ?, step_state = ?, job_state = ?, " RB_COUNT_ASSIGNMENTS
      " WHERE " HAS_KEY " AND token = ?",
      RB_VALUES(rb_integer(checkpoint->sequence), rb_text_of(&checkpoint->visit),
                rb_integer(checkpoint->round), rb_integer(checkpoint->exhausted),
                rb_integer(checkpoint->completed), text_or_null(&checkpoint->exit_code),
                rb_integer(checkpoint->job_state_version), text_or_null(&states[RB_READER]),
                text_or_null(&states[RB_PROCESSOR]), text_or_null(&states[RB_WRITER]),
                text_or_null(&states[RB_TASKLET]), text_or_null(&states[RB_STEP_STATE]),
                text_or_null(&states[RB_JOB_STATE]), RB_COUNT_VALUES(&checkpoint->counts),
                KEY_VALUES(key), rb_integer(checkpoint->token)),
      error);
}

bool rb_checkpoint_check_owner(rb_db *db, const rb_checkpoint_key *key, int64_t token,
                               rb_error *error) {
  int64_t owner = 0;
  return rb_query_integer(db, &owner, "SELECT token FROM rebatch_checkpoint WHERE " HAS_KEY,
                          RB_VALUES(KEY_VALUES(key)), error) &&
         (owner == token || rb_fail_fenced(error));
}

bool rb_checkpoint_revoke(rb_db *db, const rb_checkpoint_key *key, rb_error *error) {
  if (key->step) {
    return rb_db_exec(db, "UPDATE rebatch_checkpoint SET token = token + 1 WHERE " HAS_KEY,
                      RB_VALUES(KEY_VALUES(key)), error);
  }
  return rb_db_exec(db, "UPDATE rebatch_checkpoint SET token = token + 1 WHERE instance_key = ?",
                    RB_VALUES(rb_text(key->instance)), error);
}

bool rb_job_state_load(rb_db *db, const char *instance_key, rb_buffer *state, int64_t *version,
                       rb_error *error) {
  rb_rows rows = {0};
  bool ok = rb_db_query(db, &rows,
                        "SELECT job_state, job_state_version FROM rebatch_checkpoint WHERE "
                        "instance_key = ? AND job_state_version > ? "
                        "ORDER BY job_state_version DESC LIMIT 1",
                        RB_VALUES(rb_text(instance_key), rb_integer(*version)), error);
  if (ok && rows.count) {
    *version = rows.cells[1].integer;
    ok = copy_text(state, &rows.cells[0], error);
  }
  rb_rows_free(&rows);
  return ok;
}

bool rb_checkpoints_begun(rb_db *db, const char *instance_key, rb_rows *rows, rb_error *error) {
  return rb_db_query(db, rows,
                     "SELECT step, kind, location, completed, token, sequence FROM "
                     "rebatch_checkpoint WHERE instance_key = ? AND part = '' ORDER BY token",
                     RB_VALUES(rb_text(instance_key)), error);
}

bool rb_rejects_store(rb_db *db, const rb_checkpoint_key *key, int64_t sequence,
                      int64_t execution_id, const rb_rows *rejects, rb_error *error) {
  bool ok = true;
  for (size_t index = 0; ok && index < rejects->count; index++) {
    const rb_value *cells = rb_rows_at(rejects, index);
    ok = rb_db_exec(db, INSERT_REJECT,
                    RB_VALUES(KEY_VALUES(key), rb_integer(sequence), rb_integer((int64_t)index + 1),
                              rb_integer(execution_id), cells[0], cells[1], cells[2], cells[3],
                              cells[4], cells[5], cells[6], cells[7], cells[8]),
                    error);
  }
  return ok;
}

bool rb_rejects_drop(rb_db *db, const rb_checkpoint_key *key, rb_error *error) {
  return rb_db_exec(
      db,
      *key->part ? "DELETE FROM rebatch_reject WHERE " HAS_KEY
                 : "DELETE FROM rebatch_reject WHERE instance_key = ? AND step = ? AND part >= ?",
      RB_VALUES(KEY_VALUES(key)), error);
}

bool rb_rejects_copy(rb_db *from, rb_db *to, const rb_checkpoint_key *key, int64_t after,
                     rb_error *error) {
  rb_rows rows = {0};
  bool ok = rb_db_query(from, &rows,
                        "SELECT " REJECT_COLUMNS " FROM rebatch_reject WHERE " HAS_KEY
                        " AND sequence > ?",
                        RB_VALUES(KEY_VALUES(key), rb_integer(after)), error);
  for (size_t index = 0; ok && index < rows.count; index++) {
    ok = rb_db_exec(to, INSERT_REJECT, rb_rows_at(&rows, index), rows.width, error);
  }
  rb_rows_free(&rows);
  return ok;
}

bool rb_entry_store(rb_db *db, const char *owner, const char *name, const char *value,
                    rb_error *error) {
  return rb_db_exec(db, "DELETE FROM rebatch_entry WHERE owner = ? AND name = ?",
                    RB_VALUES(rb_text(owner), rb_text(name)), error) &&
         (!value ||
          rb_db_exec(db, "INSERT INTO rebatch_entry (owner, name, value) VALUES (?, ?, ?)",
                     RB_VALUES(rb_text(owner), rb_text(name), rb_text(value)), error));
}

bool rb_entry_load(rb_db *db, const char *owner, const char *name, rb_buffer *value,
                   rb_error *error) {
  rb_rows rows = {0};
  bool ok = rb_db_query(db, &rows, "SELECT value FROM rebatch_entry WHERE owner = ? AND name = ?",
                        RB_VALUES(rb_text(owner), rb_text(name)), error) &&
            (!rows.count || copy_text(value, rows.cells, error));
  rb_rows_free(&rows);
  return ok;
}
