/* Taking the passwords out of a URL. */
#include "db/postgres/connection.h"

/* libpq's own complaint would quote the URL. */
static bool refuse(rb_error *error) {
  return rb_fail_fatal(error, "db",
                       "the PostgreSQL URL is malformed or has an unknown option (it is not shown, "
                       "as it may hold a password). Write it as "
                       "postgresql://user:password@host:port/database?option=value, with %%40 for "
                       "@, %%2F for /, %%26 for & and %%25 for %% inside any of these");
}

/* Whether libpq accepts the URL, and, unless they are allowed, finds no secrets in it. */
static bool parses(const char *url, bool secrets_allowed) {
  PQconninfoOption *options = PQconninfoParse(url, NULL);
  bool ok = options != NULL;
  for (const PQconninfoOption *option = options; ok && option->keyword; option++) {
    /* libpq does not mark the SCRAM keys, though they log in as a password does. */
    bool is_secret =
        option->dispchar[0] == '*' || strncmp(option->keyword, "scram_", strlen("scram_")) == 0;
    ok = secrets_allowed || !option->val || !is_secret;
  }
  PQconninfoFree(options);
  return ok;
}

static void append_public_options(const char *query, rb_buffer *out) {
  rb_buffer alone = {0};
  char separator = '?';
  while (*query) {
    size_t length = strcspn(++query, "&");
    rb_buffer_set(&alone, "postgresql:///?");
    rb_buffer_append(&alone, query, length);
    if (length && !alone.failed && parses(alone.data, false)) {
      rb_buffer_append_byte(out, separator);
      rb_buffer_append(out, query, length);
      separator = '&';
    }
    query += length;
  }
  rb_buffer_free(&alone);
}

bool rb_pg_public_url(const char *url, rb_buffer *out, rb_error *error) {
  const char *scheme_end = strstr(url, "://");
  if (!scheme_end || !parses(url, true)) return refuse(error);
  const char *user = scheme_end + strlen("://");
  const char *user_end = user + strcspn(user, "@/");
  bool has_user = *user_end == '@';
  size_t name_length = has_user ? strcspn(user, ":@") : 0;
  const char *host = has_user ? user_end + 1 : user;
  size_t address_length = strcspn(host, "?");
  /* Either way a bare @ or / has split a password, and libpq would take a piece for a name. */
  if (memchr(host, '@', address_length) || memchr(user, '?', name_length)) return refuse(error);
  if (has_user && memmem(user, (size_t)(user_end - user), "password=", strlen("password="))) {
    return refuse(error);
  }

  rb_buffer_append(out, url, (size_t)(user - url) + name_length);
  if (name_length) rb_buffer_append_byte(out, '@');
  rb_buffer_append(out, host, address_length);
  append_public_options(host + address_length, out);
  return rb_check_buffer(out, error);
}
