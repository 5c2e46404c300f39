/* Getting the server's answers, and saying what a bad one means. */
#include "db/postgres/connection.h"

#include "base/text.h"

enum { SQL_SHOWN_BYTES = 200, FIELD_SHOWN_BYTES = 500 };

typedef struct meaning {
  const char *state; /* a SQLSTATE, or the start of one */
  const char *kind;
  const char *advice; /* only for an error that is fatal, and none of the statement's fault */
} meaning;

static const meaning meanings[] = {
    {"2200H", "db", NULL}, /* a sequence has run out, which is no row's fault */
    {"22", "constraint", NULL},
    {"23", "constraint", NULL},
    {"44", "constraint", NULL},    /* a view's CHECK OPTION */
    {"P0001", "constraint", NULL}, /* a trigger's RAISE */
    {"40", "busy", NULL},
    {"55P03", "busy", NULL},
    {"25006", "db", "use the primary server, and a role that may write"},
    {"53", "db", "give the server more room, then run the job again"},
    {"58", "db", "check the server's disk, then run the job again"},
    {"XX", "db", "see the server's log"},
    {"", "db", NULL},
};

bool rb_pg_succeeded(const PGresult *result) {
  ExecStatusType status = PQresultStatus(result);
  return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
}

bool rb_pg_state_is(const PGresult *result, const char *prefix) {
  const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  return strncmp(state ? state : "", prefix, strlen(prefix)) == 0;
}

static void append_line(rb_buffer *out, const char *before, const char *text, const char *after) {
  if (!text) return;
  rb_buffer_append_text(out, before);
  rb_append_printable(out, text, strcspn(text, "\n"), FIELD_SHOWN_BYTES);
  rb_buffer_append_text(out, after);
}

static bool is_lost(const rb_pg *pg, const PGresult *result) {
  const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
  return PQstatus(pg->session) != CONNECTION_OK || (severity && strcmp(severity, "ERROR") != 0);
}

/* One code stands for every limit, from a value too long for its index to the server's running out
 * of transaction ids. Only where it was raised tells them apart. */
static bool is_oversized_value(const PGresult *result) {
  static const char *const files[] = {"nbt",  "indextuple", "gin", "gist",     "spg",
                                      "hash", "brin",       "hio", "to_tsany", "tsvector"};
  const char *file = PQresultErrorField(result, PG_DIAG_SOURCE_FILE);
  for (size_t index = 0; file && index < RB_COUNT(files); index++) {
    if (strncmp(file, files[index], strlen(files[index])) == 0)
      return rb_pg_state_is(result, "54000");
  }
  return false;
}

bool rb_pg_fail(rb_pg *pg, const PGresult *result, const char *sql, rb_error *error) {
  const char *location = rb_buffer_text(&pg->base.location);
  const char *primary = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  const char *cause = primary ? primary : PQerrorMessage(pg->session);
  if (!primary || is_lost(pg, result)) {
    rb_buffer_clear(
        &pg->base.identity); /* so that nobody who opens the URL is given this session */
    rb_fail_fatal(error, "db", "lost the connection to %s", location);
    append_line(&error->message, " (", cause, "); run the job again once the server answers");
    return false;
  }
  const meaning *known = meanings;
  while (!rb_pg_state_is(result, known->state)) known++;
  if (known->advice)
    return rb_fail_fatal(error, "db", "%s: %s; %s", location, cause, known->advice);
  rb_fail(error, is_oversized_value(result) ? "constraint" : known->kind, "%s", "");
  append_line(&error->message, "", cause, "");
  append_line(&error->message, " (", PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL), ")");
  append_line(&error->message, " (", PQresultErrorField(result, PG_DIAG_MESSAGE_HINT), ")");
  const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
  if (context && !strstr(context, "unnamed portal"))
    append_line(&error->message, " (", context, ")");
  if (sql) {
    if (strncmp(sql, RB_PG_JOB_MARK, strlen(RB_PG_JOB_MARK)) == 0) sql += strlen(RB_PG_JOB_MARK);
    rb_buffer_append_text(&error->message, ", in: ");
    rb_append_printable(&error->message, sql, strlen(sql), SQL_SHOWN_BYTES);
  }
  return false;
}

bool rb_pg_command(rb_pg *pg, const char *sql, rb_error *error) {
  PGresult *result = PQexec(pg->session, sql);
  bool ok = rb_pg_succeeded(result) || rb_pg_fail(pg, result, NULL, error);
  PQclear(result);
  return ok;
}

PGresult *rb_pg_ask(rb_pg *pg, const char *sql, const char *parameter, rb_error *error) {
  PGresult *result =
      PQexecParams(pg->session, sql, parameter != NULL, NULL, &parameter, NULL, NULL, 0);
  if (rb_pg_succeeded(result)) return result;
  rb_pg_fail(pg, result, NULL, error);
  PQclear(result);
  return NULL;
}

bool rb_pg_ask_whether(rb_pg *pg, const char *sql, const char *parameter, bool *answer,
                       rb_error *error) {
  PGresult *result = rb_pg_ask(pg, sql, parameter, error);
  if (!result) return false;
  *answer = PQntuples(result) > 0 && PQgetvalue(result, 0, 0)[0] == 't';
  PQclear(result);
  return true;
}

bool rb_pg_shield(rb_pg *pg) {
  if (PQtransactionStatus(pg->session) != PQTRANS_INTRANS) return false;
  PQclear(PQexec(pg->session, "SAVEPOINT rebatch_shield"));
  return true;
}

void rb_pg_unshield(rb_pg *pg, bool is_shielded) {
  if (is_shielded)
    PQclear(PQexec(pg->session, "ROLLBACK TO rebatch_shield; RELEASE rebatch_shield"));
}

void rb_pg_append_literal(rb_buffer *sql, const char *text) {
  rb_buffer_append_byte(sql, '\'');
  for (; *text; text++) {
    if (*text == '\'') rb_buffer_append_byte(sql, '\'');
    rb_buffer_append_byte(sql, *text);
  }
  rb_buffer_append_byte(sql, '\'');
}

PGresult *rb_pg_collect(rb_pg *pg, size_t *successes) {
  PGresult *kept = NULL;
  *successes = 0;
  /* One NULL follows each statement. Two in a row mean that the sync will never come. */
  for (int nulls = 0; nulls < 2 && PQstatus(pg->session) == CONNECTION_OK;) {
    PGresult *result = PQgetResult(pg->session);
    nulls = result ? 0 : nulls + 1;
    if (!result) continue;
    if (PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
      PQclear(result);
      return kept;
    }
    if (kept && !rb_pg_succeeded(kept)) {
      PQclear(result);
    } else {
      PQclear(kept);
      kept = result;
      *successes += rb_pg_succeeded(result);
    }
  }
  if (!rb_pg_succeeded(kept)) return kept;
  PQclear(kept);
  return NULL;
}
