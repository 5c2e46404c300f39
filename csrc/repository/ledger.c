#include "repository/ledger.h"

#define OF_LEDGER " FROM rebatch_ledger WHERE job = ? AND name = ?"
#define OF_PENDING " FROM rebatch_pending WHERE owner = ? AND name = ?"
#define NEXT_PAGE " AND entry_key > ? ORDER BY entry_key LIMIT 1000"
#define EIGHT(marks) marks "," marks "," marks "," marks "," marks "," marks "," marks "," marks

static const struct {
  const char *name;
  const char *sql;
} statements[] = {
    {"get", "SELECT value" OF_LEDGER " AND entry_key = ?"},
    {"any", "SELECT entry_key" OF_LEDGER " LIMIT 1"},
    {"find", "SELECT entry_key, value" OF_LEDGER " AND entry_key IN (" EIGHT(EIGHT("?")) ")"},
    {"page", "SELECT entry_key, value, changed_at" OF_LEDGER NEXT_PAGE},
    {"next job", "SELECT min(job) AS next FROM rebatch_ledger WHERE job > ?"},
    {"next name", "SELECT min(name) AS next FROM rebatch_ledger WHERE job = ? AND name > ?"},
    {"insert",
     "INSERT INTO rebatch_ledger (value, changed_at, job, name, entry_key) VALUES (?, ?, ?, ?, ?)"},
    {"update", "UPDATE rebatch_ledger SET value = ?, changed_at = ? "
               "WHERE job = ? AND name = ? AND entry_key = ? AND value = ?"},
    {"delete", "DELETE" OF_LEDGER " AND entry_key = ? AND value = ?"},
    {"delete all", "DELETE" OF_LEDGER},

    {"get pending", "SELECT value" OF_PENDING " AND entry_key = ?"},
    {"page pending", "SELECT entry_key, value, replaces" OF_PENDING NEXT_PAGE},
    {"next pending name",
     "SELECT min(name) AS next FROM rebatch_pending WHERE owner = ? AND name > ?"},
    {"insert pending", "INSERT INTO rebatch_pending (value, owner, name, entry_key, replaces) "
                       "VALUES (?, ?, ?, ?, ?)"},
    {"update pending", "UPDATE rebatch_pending SET value = ? "
                       "WHERE owner = ? AND name = ? AND entry_key = ? AND value = ?"},
    {"drop pending", "DELETE FROM rebatch_pending WHERE owner = ?"},

    {"kept", "SELECT owner, name FROM rebatch_entry WHERE owner = ? ORDER BY name"},
    {"drop kept", "DELETE FROM rebatch_entry WHERE owner = ?"},
};

bool rb_ledger_run(rb_db *db, const char *name, rb_statement *statement, rb_error *error) {
  for (size_t index = 0; index < RB_COUNT(statements); index++) {
    if (strcmp(statements[index].name, name) != 0) continue;
    statement->sql = statements[index].sql;
    bool only_reads = strncmp(statement->sql, "SELECT", strlen("SELECT")) == 0;
    return (only_reads || rb_db_begin(db, false, error)) && db->driver->run(db, statement, error);
  }
  return rb_fail(error, "db", "the ledger has no statement \"%s\"", name);
}
