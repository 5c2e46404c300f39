/* Opening and closing a session. None is shared, since no repository is ever here to wait for. */
#include "db/mysql/connection.h"

#include "db/mysql/driver.h"

#include <fcntl.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <strings.h>

enum { OLDEST_MYSQL = 80000, OLDEST_MARIADB = 100600, YEAR_SECONDS = 365 * 24 * 3600 };

static void close_session(rb_db *db) {
  rb_my *my = (rb_my *)db;
  rb_my_forget_statements(my);
  mysql_close(my->session);
  for (int part = 0; part < RB_MY_PARTS; part++) rb_buffer_free(&my->address.parts[part]);
  rb_buffer_free(&db->location);
  free(my);
}

static bool has_engine_tables(rb_db *db, bool *found, rb_error *error) {
  rb_rows rows = {0};
  bool ok = rb_my_ask((rb_my *)db, &rows,
                      "SELECT 1 FROM information_schema.tables"
                      " WHERE table_schema = database() AND table_name = 'rebatch_meta'",
                      NULL, 0, error);
  *found = rows.count > 0;
  rb_rows_free(&rows);
  return ok;
}

const rb_syntax rb_my_syntax = {
    .name_quotes = "\"`", .comment_ends = "\n", .has_mysql_comments = true};

static const rb_driver driver = {
    .name = "mysql",
    .syntax = &rb_my_syntax,
    .blob_type = "LONGBLOB",
    .text_type = "LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
    .sized_key_type = "VARBINARY",
    .run = rb_my_run,
    .has_engine_tables = has_engine_tables,
    .insert = rb_my_insert,
    .define = rb_my_define,
    .take_turn = rb_my_take_turn,
    .begin = rb_my_begin,
    .check = rb_my_check,
    .commit = rb_my_commit,
    .rollback = rb_my_rollback,
    .mark = rb_my_mark,
    .keep = rb_my_keep,
    .undo = rb_my_undo,
    .lock = rb_my_lock,
    .unlock = rb_my_unlock,
    .evict = rb_my_evict,
    .close = close_session,
};

int rb_my_wait_seconds(const rb_my *my) {
  return (int)fmin(fmax(ceil(my->base.busy_seconds), 1), YEAR_SECONDS);
}

static bool has_ssl_mode(const rb_my_address *address, const char *mode) {
  return strcasecmp(rb_buffer_text(&address->parts[RB_MY_SSL_MODE]), mode) == 0;
}

static bool must_verify(const rb_my_address *address) {
  return has_ssl_mode(address, "VERIFY_IDENTITY") || address->parts[RB_MY_SSL_CA].data;
}

static void choose_route(MYSQL *session, const rb_my_address *address) {
  const rb_buffer *parts = address->parts;
  const unsigned patience_seconds = 30;
  const bool encrypts = !has_ssl_mode(address, "DISABLED");
  const bool verifies = must_verify(address);
  mysql_options(session, MYSQL_READ_DEFAULT_GROUP, "rebatch");
  mysql_options(session, MYSQL_OPT_CONNECT_TIMEOUT, &patience_seconds);
  mysql_options(session, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_options(session, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0});
  /* The library takes "localhost" for the default socket, whatever the port. */
  if (address->port && !parts[RB_MY_SOCKET].data)
    mysql_options(session, MYSQL_OPT_PROTOCOL, &(unsigned){MYSQL_PROTOCOL_TCP});
  mysql_options(session, MYSQL_OPT_SSL_CA, parts[RB_MY_SSL_CA].data);
  mysql_options(session, MYSQL_OPT_SSL_CERT, parts[RB_MY_SSL_CERT].data);
  mysql_options(session, MYSQL_OPT_SSL_KEY, parts[RB_MY_SSL_KEY].data);
  mysql_options(session, MYSQL_OPT_SSL_ENFORCE, &(my_bool){(my_bool)encrypts});
  mysql_options(session, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){(my_bool)verifies});
}

/* A child must not keep the session alive, and a server that has gone must be noticed. */
static void tend_socket(MYSQL *session) {
  int descriptor = mysql_get_socket(session);
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
  setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, &(int){30}, sizeof(int));
  setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, &(int){10}, sizeof(int));
}

/* The modes are the session's own, whatever the server's are. Zero dates are not banned there, or a
 * query could not name them. A sort looks only at the start of a text; rebatch/db/mysql.lua keeps
 * keys well within that. MySQL lets only an administrator keep more warnings. */
static bool configure(const rb_my *my, MYSQL *session) {
  rb_buffer sql = {0};
  rb_buffer_format(
      &sql,
      "SET NAMES utf8mb4, autocommit = 1, completion_type = 0, time_zone = '" RB_MY_UTC "',"
      " sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,"
      "ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION', default_storage_engine = InnoDB,"
      " sql_select_limit = 18446744073709551615, sql_safe_updates = 0, max_sort_length = 32768,"
      " unique_checks = 1, sql_auto_is_null = 0, group_concat_max_len = 1073741824,"
      " sql_notes = 0, /*M! max_error_count = 65535, */"
      " sort_buffer_size = CAST(greatest(@@sort_buffer_size, 4194304) AS UNSIGNED),"
      " wait_timeout = %d, innodb_lock_wait_timeout = %d, lock_wait_timeout = %d",
      YEAR_SECONDS, rb_my_wait_seconds(my), rb_my_wait_seconds(my));
  bool ok = mysql_query(session, rb_buffer_text(&sql)) == 0 &&
            mysql_query(session, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED") == 0;
  rb_buffer_free(&sql);
  return ok;
}

/* Why the session will not do; NULL if it will. */
static const char *open_session(const rb_my *my, MYSQL *session) {
  const rb_buffer *parts = my->address.parts;
  const char *host = parts[RB_MY_SOCKET].data ? "localhost" : parts[RB_MY_HOST].data;
  choose_route(session, &my->address);
  /* The fence counts the rows that an UPDATE finds, even if it changes none. */
  if (!mysql_real_connect(session, host, parts[RB_MY_USER].data, parts[RB_MY_PASSWORD].data,
                          parts[RB_MY_DATABASE].data, my->address.port, parts[RB_MY_SOCKET].data,
                          CLIENT_FOUND_ROWS | CLIENT_MULTI_RESULTS))
    return mysql_error(session);
  /* Only now, since an option file has the last word until the session is open. */
  mysql_options(session, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0});
  mysql_options(session, MYSQL_OPT_RECONNECT, &(my_bool){false});
  tend_socket(session);
  my_bool has_verified = false;
  mysql_get_option(session, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &has_verified);
  if (must_verify(&my->address) && !has_verified)
    return "an option file such as ~/.my.cnf turns off ssl-verify-server-cert, which the URL needs";
  if (has_ssl_mode(&my->address, "REQUIRED") && !mysql_get_ssl_cipher(session))
    return "the server does not offer TLS";
  if (mysql_get_server_version(session) <
      (mariadb_connection(session) ? OLDEST_MARIADB : OLDEST_MYSQL))
    return "rebatch needs MySQL 8 or MariaDB 10.6, or later";
  return configure(my, session) ? NULL : mysql_error(session);
}

MYSQL *rb_my_dial(const rb_my *my, rb_error *error) {
  MYSQL *session = mysql_init(NULL);
  const char *problem = session ? open_session(my, session) : "out of memory";
  if (!problem) return session;
  rb_fail_fatal(error, "db", "%s: %s; check the URL, and that the server is running",
                rb_buffer_text(&my->base.location), problem);
  mysql_close(session);
  return NULL;
}

/* Outside the engine's transactions, not even a function that a query calls can write. */
static bool settle_in(rb_my *my, rb_error *error) {
  rb_rows limit = {0};
  my->largest_packet = SIZE_MAX;
  bool ok = rb_my_command(my, my->session, "SET SESSION TRANSACTION READ ONLY", error) &&
            rb_my_ask(my, &limit, "SELECT @@max_allowed_packet", NULL, 0, error);
  if (ok) my->largest_packet = (size_t)rb_cell_integer(limit.cells);
  rb_rows_free(&limit);
  return ok;
}

rb_db *rb_my_connect(const char *url, const rb_db_options *options, rb_error *error) {
  rb_my *my = calloc(1, sizeof *my);
  if (!my) {
    rb_fail_memory(error);
    return NULL;
  }
  my->base = (rb_db){.driver = &driver, .busy_seconds = options->busy_seconds, .is_private = true};
  if (rb_my_parse_url(url, &my->address, &my->base.location, error))
    my->session = rb_my_dial(my, error);
  if (my->session && settle_in(my, error)) return &my->base;
  close_session(&my->base);
  return NULL;
}
