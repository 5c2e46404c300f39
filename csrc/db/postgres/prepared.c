/* Prepared statements: giving their parameters types, and keeping the most recently used.
 *
 * A parameter can take its type from the argument or from the SQL around it. A query is best
 * served by the first, so that `SELECT ?` and `quantity > 2.5` work. A statement that stores is
 * best served by the second, so that 2.5 is refused by an integer column and not rounded. Where the
 * server can make no sense of the one, the other is tried. */
#include "db/postgres/connection.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_USER_TYPE = 16384, MOST_PARAMETERS = 65535 };

static void forget(rb_pg_prepared *prepared) {
  free(prepared->sql);
  free(prepared->types);
  prepared->sql = NULL;
  prepared->types = prepared->declared = NULL;
  prepared->last_use = 0;
}

/* The server's copies go when their slots are next used: it may not be listening now. */
void rb_pg_forget_statements(rb_pg *pg) {
  for (size_t index = 0; index < RB_PG_CACHE_SIZE; index++) forget(&pg->cache[index]);
}

static bool serves(const rb_pg_prepared *prepared, const char *sql, const rb_value *arguments) {
  if (!prepared->sql || strcmp(prepared->sql, sql) != 0) return false;
  for (size_t index = 0; prepared->declared && index < prepared->width; index++) {
    if (prepared->declared[index] != rb_pg_natural_type(&arguments[index])) return false;
  }
  return true;
}

static bool resolve_domain(rb_pg *pg, Oid *type, rb_error *error) {
  static const char sql[] =
      "SELECT typbasetype FROM pg_catalog.pg_type WHERE oid = $1 AND typbasetype <> 0";
  for (bool is_domain = true; is_domain && *type >= FIRST_USER_TYPE;) {
    char id[16];
    snprintf(id, sizeof id, "%u", *type);
    PGresult *base = rb_pg_ask(pg, sql, id, error);
    if (!base) return false;
    is_domain = PQntuples(base) > 0;
    if (is_domain) *type = (Oid)strtoul(PQgetvalue(base, 0, 0), NULL, 10);
    PQclear(base);
  }
  return true;
}

static bool learn_types(rb_pg *pg, rb_pg_prepared *prepared, rb_error *error) {
  PGresult *description = PQdescribePrepared(pg->session, prepared->name);
  bool ok = rb_pg_succeeded(description) || rb_pg_fail(pg, description, prepared->sql, error);
  for (size_t index = 0; ok && index < prepared->width; index++) {
    prepared->types[index] = PQparamtype(description, (int)index);
    ok = resolve_domain(pg, &prepared->types[index], error);
  }
  PQclear(description);
  return ok;
}

static PGresult *try_to_parse(rb_pg *pg, const rb_pg_prepared *prepared, const char *name) {
  bool shield = PQtransactionStatus(pg->session) == PQTRANS_INTRANS;
  if (shield) PQclear(PQexec(pg->session, "SAVEPOINT rebatch_parse"));
  int declared_count = prepared->declared ? (int)prepared->width : 0;
  PGresult *result =
      PQprepare(pg->session, name, prepared->sql, declared_count, prepared->declared);
  if (shield) PQclear(PQexec(pg->session, "ROLLBACK TO rebatch_parse; RELEASE rebatch_parse"));
  return result;
}

static bool parse(rb_pg *pg, rb_pg_prepared *prepared, rb_pg_effect effect, Oid *natural,
                  rb_error *error) {
  char name[sizeof prepared->name];
  snprintf(name, sizeof name, "rebatch_%" PRIx64, pg->uses & 0xFFFFFFFFFFFFU);
  prepared->declared = effect == RB_PG_STORES ? NULL : natural;
  PGresult *first = try_to_parse(pg, prepared, name);
  bool ok = rb_pg_succeeded(first);
  if (!ok && rb_pg_state_is(first, "42")) {
    prepared->declared = prepared->declared ? NULL : natural;
    PGresult *second = try_to_parse(pg, prepared, name);
    ok = rb_pg_succeeded(second);
    PQclear(second);
  }
  if (ok) memcpy(prepared->name, name, sizeof name);
  ok = ok || rb_pg_fail(pg, first, prepared->sql, error);
  PQclear(first);
  return ok;
}

static bool vacate(rb_pg *pg, rb_pg_prepared *slot, rb_error *error) {
  forget(slot);
  if (!slot->name[0]) return true;
  char sql[sizeof slot->name + sizeof "DEALLOCATE "];
  snprintf(sql, sizeof sql, "DEALLOCATE %s", slot->name);
  slot->name[0] = '\0';
  return rb_pg_command(pg, sql, error);
}

static bool fill(rb_pg *pg, rb_pg_prepared *slot, const rb_pg_sql *sql, const rb_value *arguments,
                 rb_error *error) {
  if (sql->placeholders > MOST_PARAMETERS) {
    return rb_fail(error, "db", "PostgreSQL takes at most %d arguments a statement",
                   MOST_PARAMETERS);
  }
  slot->width = sql->placeholders;
  slot->copy = RB_PG_COPY_UNKNOWN;
  slot->sql = strdup(sql->text.data);
  slot->types = calloc(2 * slot->width + 1, sizeof *slot->types);
  if (!slot->sql || !slot->types) return rb_fail_memory(error);
  Oid *natural = slot->types + slot->width;
  for (size_t index = 0; index < slot->width; index++) {
    natural[index] = rb_pg_natural_type(&arguments[index]);
  }
  return parse(pg, slot, sql->effect, natural, error) && learn_types(pg, slot, error);
}

rb_pg_prepared *rb_pg_prepare(rb_pg *pg, const rb_pg_sql *sql, const rb_value *arguments,
                              rb_error *error) {
  rb_pg_prepared *oldest = pg->cache;
  pg->uses++;
  for (rb_pg_prepared *slot = pg->cache; slot < pg->cache + RB_PG_CACHE_SIZE; slot++) {
    if (serves(slot, sql->text.data, arguments)) {
      slot->last_use = pg->uses;
      return slot;
    }
    if (slot->last_use < oldest->last_use) oldest = slot;
  }
  if (!vacate(pg, oldest, error) || !fill(pg, oldest, sql, arguments, error)) {
    forget(oldest);
    return NULL;
  }
  oldest->last_use = pg->uses;
  return oldest;
}
