/* mysql://user:password@host:port/database?option=value */
#include "db/mysql/connection.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static const char *const option_names[RB_MY_PARTS] = {
    [RB_MY_SOCKET] = "socket",     [RB_MY_SSL_MODE] = "ssl-mode", [RB_MY_SSL_CA] = "ssl-ca",
    [RB_MY_SSL_CERT] = "ssl-cert", [RB_MY_SSL_KEY] = "ssl-key",
};

static bool decode(const char *start, const char *end, rb_buffer *out) {
  rb_buffer_set(out, "");
  for (const char *at = start; at < end; at++) {
    char byte = *at;
    if (byte == '%') {
      if (end - at < 3 || !isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
        return false;
      byte = (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
      at += 2;
    }
    if (!byte) return false;
    rb_buffer_append_byte(out, byte);
  }
  return !out->failed;
}

static bool parse_server(const char *start, const char *end, rb_my_address *address) {
  const char *bracket = *start == '[' ? memchr(start, ']', (size_t)(end - start)) : NULL;
  if (*start == '[' && !bracket) return false;
  const char *host_end = bracket ? bracket + 1 : start + strcspn(start, ":/");
  if (host_end < end) {
    char *port_end = NULL;
    long port = strtol(host_end + 1, &port_end, 10);
    if (*host_end != ':' || port_end != end || port < 1 || port > UINT16_MAX) return false;
    address->port = (unsigned)port;
  }
  rb_buffer *host = &address->parts[RB_MY_HOST];
  return host_end == start ||
         (bracket ? decode(start + 1, bracket, host) : decode(start, host_end, host));
}

static bool parse_option(const char *start, const char *end, rb_my_address *address) {
  size_t length = strcspn(start, "=&");
  for (int part = RB_MY_SOCKET; part < RB_MY_PARTS && start[length] == '='; part++) {
    if (strlen(option_names[part]) == length && memcmp(start, option_names[part], length) == 0)
      return decode(start + length + 1, end, &address->parts[part]);
  }
  return false;
}

static bool has_known_ssl_mode(const rb_my_address *address) {
  static const char *const modes[] = {"DISABLED", "PREFERRED", "REQUIRED", "VERIFY_IDENTITY"};
  const char *mode = address->parts[RB_MY_SSL_MODE].data;
  for (size_t index = 0; mode && index < RB_COUNT(modes); index++) {
    if (strcasecmp(mode, modes[index]) == 0) return true;
  }
  return !mode;
}

static bool parse(const char *url, rb_my_address *address, rb_buffer *shown) {
  const char *user = strstr(url, "://");
  if (!user) return false;
  user += strlen("://");
  const char *path = user + strcspn(user, "/?");
  const char *at = memchr(user, '@', (size_t)(path - user));
  const char *server = at ? at + 1 : user;
  const char *user_end = at ? user + strcspn(user, ":@") : user;
  const char *query = path + strcspn(path, "?");
  /* A further @ shows that a bare character has split a password. */
  bool ok = *path == '/' && query > path + 1 && !strchr(server, '@') &&
            (user_end == user || decode(user, user_end, &address->parts[RB_MY_USER])) &&
            (!at || user_end == at || decode(user_end + 1, at, &address->parts[RB_MY_PASSWORD])) &&
            parse_server(server, path, address) &&
            decode(path + 1, query, &address->parts[RB_MY_DATABASE]);
  while (ok && *query) {
    const char *option = query + 1;
    query = option + strcspn(option, "&");
    ok = parse_option(option, query, address);
  }
  rb_buffer_format(shown, "%.*s%s%s", (int)(user_end - url), url, user_end > user ? "@" : "",
                   server);
  return ok && has_known_ssl_mode(address);
}

bool rb_my_parse_url(const char *url, rb_my_address *address, rb_buffer *shown, rb_error *error) {
  if (parse(url, address, shown)) return rb_check_buffer(shown, error);
  return rb_fail_fatal(
      error, "db",
      "the MySQL URL is malformed (it is not shown, as it may hold a password). "
      "Write it as mysql://user:password@host:port/database?option=value, with "
      "%%40 for @, %%2F for /, %%3F for ? and %%25 for %% inside any of these. The "
      "options are socket, ssl-ca, ssl-cert, ssl-key and ssl-mode, which is "
      "DISABLED, PREFERRED, REQUIRED or VERIFY_IDENTITY");
}
