/* Prepared statements: giving their parameters types, and keeping the most recently used.
 *
 * A parameter can take its type from the argument or from the SQL around it. A query is best
 * served by the first, so that `SELECT ?` and `quantity > 2.5` work. A statement that stores is
 * best served by the second, so that 2.5 is refused by an integer column and not rounded. Where the
 * server can make no sense of the one, the other is tried. Where its guess for an operand would
 * change a number, into text or into an integer, the argument's type is put in its place. */
#include "db/postgres/connection.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_USER_TYPE = 16384, MOST_PARAMETERS = 65535, MOST_SINGLE_CORRECTIONS = 100 };

static const Oid ANY_TYPE = (Oid)-1;

static void forget(rb_pg_prepared *prepared) {
  free(prepared->sql);
  free(prepared->types);
  prepared->sql = NULL;
  prepared->types = prepared->suits = NULL;
  prepared->last_use = 0;
}

/* The server's copies go when their slots are next used: it may not be listening now. */
void rb_pg_forget_statements(rb_pg *pg) {
  for (size_t index = 0; index < RB_PG_CACHE_SIZE; index++) forget(&pg->cache[index]);
}

static bool serves(const rb_pg_prepared *prepared, const char *sql, const rb_value *arguments) {
  if (!prepared->sql || strcmp(prepared->sql, sql) != 0) return false;
  for (size_t index = 0; index < prepared->width; index++) {
    if (prepared->suits[index] == ANY_TYPE) continue;
    if (prepared->takes_any_null && rb_is_nothing(&arguments[index])) continue;
    if (prepared->suits[index] != rb_pg_natural_type(&arguments[index])) return false;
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

static bool deallocate(rb_pg *pg, rb_pg_prepared *slot, rb_error *error) {
  if (!slot->name[0]) return true;
  char sql[sizeof slot->name + sizeof "DEALLOCATE "];
  snprintf(sql, sizeof sql, "DEALLOCATE %s", slot->name);
  slot->name[0] = '\0';
  return rb_pg_command(pg, sql, error);
}

/* A statement on its way into a slot. */
typedef struct typing {
  rb_pg *pg;
  rb_pg_prepared *slot;
  const rb_pg_sql *sql;
  const rb_value *arguments;
  Oid *declared;         /* RB_PG_UNKNOWN where the server is to infer */
  PGresult *description; /* of what was last parsed */
  PGresult *first_failure;
} typing;

static bool learn_types(const typing *work, rb_error *error) {
  bool ok = true;
  for (size_t index = 0; ok && index < work->slot->width; index++) {
    work->slot->types[index] = PQparamtype(work->description, (int)index);
    ok = resolve_domain(work->pg, &work->slot->types[index], error);
  }
  return ok;
}

PGresult *rb_pg_describe(rb_pg *pg, const char *name, const char *sql, size_t width,
                         const Oid *types) {
  size_t successes = 0;
  PQenterPipelineMode(pg->session);
  PQsendPrepare(pg->session, name, sql, (int)width, types);
  PQsendDescribePrepared(pg->session, name);
  PQpipelineSync(pg->session);
  PGresult *result = rb_pg_collect(pg, &successes);
  PQexitPipelineMode(pg->session);
  return result;
}

/* If the server accepts the declared types, the result replaces what the slot had there. */
static bool try_to_parse(typing *work) {
  rb_pg *pg = work->pg;
  rb_pg_prepared *slot = work->slot;
  char name[sizeof slot->name] = "";
  /* Nothing may be left in a session that a pooler might pass on. */
  if (pg->is_own) snprintf(name, sizeof name, "rebatch_%" PRIx64, ++pg->uses & 0xFFFFFFFFFFFFU);
  bool is_shielded = rb_pg_shield(pg);
  PGresult *result = rb_pg_describe(pg, name, slot->sql, slot->width, work->declared);
  rb_pg_unshield(pg, is_shielded);
  bool ok = rb_pg_succeeded(result);
  if (ok) {
    rb_error lost = {0}; /* the next exchange finds that out too */
    deallocate(pg, slot, &lost);
    rb_error_free(&lost);
    memcpy(slot->name, name, sizeof name);
    PQclear(work->description);
    work->description = result;
  } else if (work->first_failure) {
    PQclear(result);
  } else {
    work->first_failure = result;
  }
  return ok;
}

static bool is_stored(const typing *work, size_t index) {
  return index < work->sql->stored.length && work->sql->stored.data[index];
}

typedef enum declaring { NONE, OPERANDS, ALL } declaring;

static bool try_declaring(typing *work, declaring which) {
  if (work->first_failure && !rb_pg_state_is(work->first_failure, "42")) return false;
  for (size_t index = 0; index < work->slot->width; index++) {
    Oid natural = rb_pg_natural_type(&work->arguments[index]);
    bool matters = which == ALL || !is_stored(work, index);
    work->slot->suits[index] = matters ? natural : ANY_TYPE;
    work->declared[index] = matters && which != NONE ? natural : RB_PG_UNKNOWN;
  }
  return try_to_parse(work);
}

/* The type that an operand needs instead of the inferred one; RB_PG_UNKNOWN if that will do. A
 * float gets the type that it would have as a literal. */
static Oid correction(const typing *work, size_t index) {
  Oid natural = work->slot->suits[index];
  Oid inferred = work->slot->types[index];
  bool is_fraction = natural == RB_PG_FLOAT8 || natural == RB_PG_NUMERIC;
  if (is_fraction && (inferred == RB_PG_TEXT || rb_pg_is_integer_type(inferred)))
    return RB_PG_NUMERIC;
  bool is_narrowed = inferred == RB_PG_TEXT || inferred == RB_PG_INT2 || inferred == RB_PG_INT4;
  return natural == RB_PG_INT8 && is_narrowed ? natural : RB_PG_UNKNOWN;
}

/* Some guesses are the only type that fits, such as that of substr's integer. */
static bool correct_guesses(typing *work, rb_error *error) {
  size_t width = work->slot->width;
  size_t wanted = 0;
  if (!learn_types(work, error)) return false;
  for (size_t index = 0; index < width; index++) {
    work->declared[index] = correction(work, index);
    wanted += work->declared[index] != RB_PG_UNKNOWN;
  }
  if (!wanted) return true;
  if (!try_to_parse(work) && wanted > 1) {
    memset(work->declared, 0, width * sizeof *work->declared);
    for (size_t index = 0, tries = 0; index < width && tries < MOST_SINGLE_CORRECTIONS; index++) {
      work->declared[index] = correction(work, index);
      if (work->declared[index] == RB_PG_UNKNOWN) continue;
      tries++;
      if (!try_to_parse(work)) work->declared[index] = RB_PG_UNKNOWN;
    }
  }
  return learn_types(work, error);
}

static bool parse(typing *work, rb_error *error) {
  bool stores = work->sql->effect == RB_PG_STORES;
  if (!stores && try_declaring(work, ALL)) return learn_types(work, error);
  if (try_declaring(work, NONE)) return correct_guesses(work, error);
  if (stores && (try_declaring(work, OPERANDS) || try_declaring(work, ALL)))
    return learn_types(work, error);
  return rb_pg_fail(work->pg, work->first_failure, work->slot->sql, error);
}

static bool fill(rb_pg *pg, rb_pg_prepared *slot, const rb_pg_sql *sql, const rb_value *arguments,
                 rb_error *error) {
  if (sql->placeholders > MOST_PARAMETERS) {
    return rb_fail(error, "db", "PostgreSQL takes at most %d arguments a statement",
                   MOST_PARAMETERS);
  }
  slot->width = sql->placeholders;
  slot->table.is_known = false;
  /* Else a writer would need a statement for each pattern of NULLs. */
  slot->takes_any_null = sql->effect == RB_PG_STORES;
  slot->sql = strdup(sql->text.data);
  slot->types = calloc(3 * slot->width + 1, sizeof *slot->types);
  if (!slot->sql || !slot->types) return rb_fail_memory(error);
  slot->suits = slot->types + slot->width;
  typing work = {pg, slot, sql, arguments, slot->suits + slot->width, NULL, NULL};
  bool ok = parse(&work, error);
  PQclear(work.description);
  PQclear(work.first_failure);
  return ok;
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
  forget(oldest);
  if (!deallocate(pg, oldest, error) || !fill(pg, oldest, sql, arguments, error)) {
    forget(oldest);
    return NULL;
  }
  oldest->last_use = pg->uses;
  return oldest;
}
