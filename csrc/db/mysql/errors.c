/* Saying what the server's complaint means. */
#include "db/mysql/connection.h"

#include "base/text.h"

#include <stdlib.h>

enum { SQL_SHOWN_BYTES = 200, CAUSE_SHOWN_BYTES = 500 };

/* MySQL's numbers, which MariaDB's headers lack, and one of the storage engine's. */
enum {
  IDS_RUN_OUT = 167,
  MYSQL_CHECK_VIOLATED = 3819,
  MYSQL_CANNOT_CONVERT = 3854,
  MYSQL_IMPOSSIBLE_CONVERSION = 3988,
};

static const char *kind_of(unsigned number, const char *state) {
  switch (number) {
  case ER_LOCK_WAIT_TIMEOUT:
  case ER_LOCK_DEADLOCK:
    return "busy";
  case ER_NON_UNIQ_ERROR: /* an ambiguous name */
  case IDS_RUN_OUT:
    return "db";
  case WARN_DATA_TRUNCATED:
  case ER_INVALID_CHARACTER_STRING:
  case ER_NO_DEFAULT_FOR_FIELD:
  case ER_TRUNCATED_WRONG_VALUE_FOR_FIELD:
  case ER_VIEW_CHECK_FAILED:
  case ER_SIGNAL_EXCEPTION:
  case MYSQL_CHECK_VIOLATED:
  case MYSQL_CANNOT_CONVERT:
  case MYSQL_IMPOSSIBLE_CONVERSION:
    return "constraint";
  default:
    return state[0] == '2' && (state[1] == '2' || state[1] == '3') ? "constraint" : "db";
  }
}

/* Only for an error that is fatal, and none of the statement's fault. */
static const char *advice_on(unsigned number) {
  switch (number) {
  case ER_DISK_FULL:
  case ER_RECORD_FILE_FULL:
  case ER_OUTOFMEMORY:
  case ER_OUT_OF_RESOURCES:
  case ER_LOCK_TABLE_FULL:
    return "give the server more room, then run the job again";
  case ER_GET_ERRNO:
  case ER_ERROR_ON_WRITE:
  case ER_ERROR_DURING_COMMIT:
    return "see the server's log";
  case ER_OPTION_PREVENTS_STATEMENT:
  case ER_READ_ONLY_MODE:
    return "use the primary server, and a user that may write";
  default:
    return NULL;
  }
}

/* Some errors roll back the whole transaction, and only the next answer shows it. */
static void take_stock(rb_my *my) {
  my->is_lost = my->is_lost || mysql_query(my->session, "DO 0") != 0;
  if (my->base.in_transaction && !(my->session->server_status & SERVER_STATUS_IN_TRANS))
    my->transaction.has_ended = true;
}

static bool fail(rb_my *my, unsigned number, const char *state, const char *message,
                 const char *sql, rb_error *error) {
  const char *location = rb_buffer_text(&my->base.location);
  rb_fail(error, kind_of(number, state), "%s", "");
  rb_append_printable(&error->message, message, strlen(message), CAUSE_SHOWN_BYTES);
  const char *cause = rb_buffer_text(&error->message);
  take_stock(my);
  if (my->is_lost) {
    return rb_fail_fatal(
        error, "db", "lost the connection to %s (%s); run the job again once the server answers",
        location, cause);
  }
  if (advice_on(number))
    return rb_fail_fatal(error, "db", "%s: %s; %s", location, cause, advice_on(number));
  if (number == ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION)
    rb_buffer_set(&error->message, "only a writer or a tasklet may change the database");
  if (sql) {
    rb_buffer_append_text(&error->message, ", in: ");
    rb_append_printable(&error->message, sql, strlen(sql), SQL_SHOWN_BYTES);
  }
  return false;
}

bool rb_my_fail(rb_my *my, MYSQL *session, const char *sql, rb_error *error) {
  return fail(my, mysql_errno(session), mysql_sqlstate(session), mysql_error(session), sql, error);
}

bool rb_my_fail_prepared(rb_my *my, MYSQL_STMT *statement, const char *sql, rb_error *error) {
  return fail(my, mysql_stmt_errno(statement), mysql_stmt_sqlstate(statement),
              mysql_stmt_error(statement), sql, error);
}

bool rb_my_find_warning(rb_my *my, const unsigned *numbers, rb_buffer *text, rb_error *error) {
  enum { WARNING_NUMBER = 1, WARNING_TEXT };
  if (!mysql_warning_count(my->session)) return true;
  MYSQL_RES *warnings =
      mysql_query(my->session, "SHOW WARNINGS") ? NULL : mysql_store_result(my->session);
  if (!warnings) return rb_my_fail(my, my->session, NULL, error);
  for (MYSQL_ROW row = mysql_fetch_row(warnings); row; row = mysql_fetch_row(warnings)) {
    for (const unsigned *number = numbers; *number && !text->length; number++) {
      if (strtoul(row[WARNING_NUMBER], NULL, 10) == *number) rb_buffer_set(text, row[WARNING_TEXT]);
    }
  }
  mysql_free_result(warnings);
  return rb_check_buffer(text, error);
}
