/* Keeping a serial or identity column's sequence ahead of the ids that a job supplies. */
#include "db/postgres/connection.h"

#include <inttypes.h>

/* nextval covers a sequence that has been restarted, and so shows no last value. The lock keeps one
 * part from setting back what another has just set; the rollback frees it, and undoes no setval. */
bool rb_pg_advance_sequence(rb_pg *pg, const char *table, const char *column, int64_t highest,
                            rb_error *error) {
  rb_buffer sequence = {0};
  rb_buffer sql = {0};
  rb_buffer_set(&sequence, "pg_catalog.pg_get_serial_sequence(");
  rb_pg_append_literal(&sequence, table);
  rb_buffer_append_text(&sequence, ", ");
  rb_pg_append_literal(&sequence, column);
  rb_buffer_append_text(&sequence, ")::pg_catalog.regclass");
  rb_buffer_format(
      &sql,
      "SAVEPOINT rebatch_sequence;"
      "SELECT pg_catalog.pg_advisory_xact_lock('pg_sequence'::regclass::int, %s::int);"
      "SELECT pg_catalog.setval(seqrelid, greatest(highest, pg_catalog.nextval(seqrelid)))"
      " FROM pg_catalog.pg_sequence, CAST('%" PRId64 "' AS bigint) AS highest"
      " WHERE CASE WHEN seqrelid = %s AND seqincrement > 0 AND highest BETWEEN seqmin AND seqmax"
      "   AND has_sequence_privilege(seqrelid, 'UPDATE') AND has_sequence_privilege(seqrelid, "
      "'SELECT, USAGE')"
      "   THEN coalesce(highest > pg_catalog.pg_sequence_last_value(seqrelid), true) END;"
      "ROLLBACK TO rebatch_sequence; RELEASE rebatch_sequence",
      rb_buffer_text(&sequence), highest, rb_buffer_text(&sequence));
  bool ok = rb_check_buffer(&sequence, error) && rb_check_buffer(&sql, error) &&
            rb_pg_command(pg, sql.data, error);
  rb_buffer_free(&sequence);
  rb_buffer_free(&sql);
  return ok;
}
