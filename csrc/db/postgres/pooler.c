/* Noticing a pooler that hands a session to another client between transactions. The session's
 * locks would then say nothing of whether this process is alive. */
#include "db/postgres/connection.h"

#include <poll.h>
#include <stdlib.h>

enum { ANSWER_MS = 1000 };

static const char WHICH_PROCESS[] = "SELECT pg_catalog.pg_backend_pid()";

static long process_in(PGresult *result) {
  long process = PQntuples(result) ? strtol(PQgetvalue(result, 0, 0), NULL, 10) : 0;
  PQclear(result);
  return process;
}

/* 0 if no answer comes, as when a pool of whole sessions has none to spare. */
static long process_of_another_client(const char *const *keywords, const char *const *values) {
  PGconn *other = PQconnectdbParams(keywords, values, true);
  struct pollfd answer = {.fd = PQsocket(other), .events = POLLIN};
  bool answers = PQsendQuery(other, WHICH_PROCESS) && poll(&answer, 1, ANSWER_MS) > 0;
  long process = answers ? process_in(PQgetResult(other)) : 0;
  if (answers) PQclear(PQgetResult(other));
  PQfinish(other);
  return process;
}

bool rb_pg_refuse_pooling(rb_pg *pg, const char *const *keywords, const char *const *values,
                          rb_error *error) {
  long process = process_in(rb_pg_ask(pg, WHICH_PROCESS, NULL, error));
  if (!process) return false;
  /* A pooler greets a client with a number of its own. */
  if (process == PQbackendPID(pg->session)) return true;
  bool is_shared = process_of_another_client(keywords, values) == process;
  long again = process_in(rb_pg_ask(pg, WHICH_PROCESS, NULL, error));
  if (!again) return false;
  return (!is_shared && again == process) ||
         rb_fail_fatal(error, "db",
                       "%s: a pooler there shares sessions between clients, so a dead worker would "
                       "pass for a live one; connect directly, or set pool_mode = session",
                       rb_buffer_text(&pg->base.location));
}
