/* Giving a shared session the settings of another URL, and taking them back. */
#include "db/postgres/connection.h"

/* Writes what gives a session the values that `pg` has, for each setting that `options` names. The
 * names are taken from there because pg_settings leaves out an application's own. */
static bool script(rb_pg *pg, const rb_buffer *options, rb_buffer *out, rb_error *error) {
  static const char sql[] =
      "SELECT string_agg(format('SELECT pg_catalog.set_config(%1$L, %2$L, false)"
      "   WHERE pg_catalog.current_setting(%1$L, true) IS DISTINCT FROM %2$L;', name, "
      "current_setting(name, true)), '')"
      " FROM regexp_matches($1, '(?:^|[^\\\\]\\s)\\s*(?:-c\\s*|--)([^=\\s]+)(?==)', 'g') AS found,"
      "   replace(found[1], '-', '_') AS name";
  PGresult *result = rb_pg_ask(pg, sql, rb_buffer_text(options), error);
  if (!result) return false;
  rb_buffer_set(out, PQgetvalue(result, 0, 0));
  PQclear(result);
  return rb_check_buffer(out, error);
}

bool rb_pg_script_settings(rb_db *db, rb_db *other, rb_buffer *apply, rb_buffer *undo,
                           rb_error *error) {
  rb_buffer options = {0};
  rb_buffer_format(&options, "%s %s", rb_buffer_text(&db->settings),
                   rb_buffer_text(&other->settings));
  bool ok = rb_check_buffer(&options, error) && script((rb_pg *)other, &options, apply, error) &&
            script((rb_pg *)db, &options, undo, error);
  rb_buffer_free(&options);
  rb_pg_forget_statements((rb_pg *)db); /* their names may come to mean other tables */
  return ok;
}
