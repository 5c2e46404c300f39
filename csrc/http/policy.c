#include "http/policy.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static CURLU *parse(const char *url) {
  CURLU *parsed = curl_url();
  if (parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK) return parsed;
  curl_url_cleanup(parsed);
  return NULL;
}

static void append_part(rb_buffer *out, CURLU *parsed, CURLUPart part, const char *before) {
  char *text = NULL;
  unsigned flags = part == CURLUPART_PORT ? CURLU_NO_DEFAULT_PORT : 0;
  if (curl_url_get(parsed, part, &text, flags) == CURLUE_OK)
    rb_buffer_format(out, "%s%s", before, text);
  curl_free(text);
}

bool rb_curl_append_site(rb_buffer *out, const char *url) {
  CURLU *parsed = parse(url);
  if (!parsed) return false;
  append_part(out, parsed, CURLUPART_SCHEME, "");
  append_part(out, parsed, CURLUPART_HOST, "://");
  append_part(out, parsed, CURLUPART_PORT, ":");
  curl_url_cleanup(parsed);
  return true;
}

bool rb_curl_fail(rb_error *error, const char *kind, const char *url, const char *format, ...) {
  rb_buffer message = {0};
  if (!rb_curl_append_site(&message, url)) rb_buffer_append_text(&message, "the URL");
  rb_buffer_append_byte(&message, ' ');
  va_list arguments;
  va_start(arguments, format);
  rb_buffer_vformat(&message, format, arguments);
  va_end(arguments);
  rb_fail(error, kind, "%s", rb_buffer_text(&message));
  rb_buffer_free(&message);
  return false;
}

static bool is_loopback(CURLU *parsed) {
  rb_buffer host = {0};
  append_part(&host, parsed, CURLUPART_HOST, "");
  const char *name = rb_buffer_text(&host);
  unsigned char address[4];
  bool found = strcasecmp(name, "localhost") == 0 || strcmp(name, "[::1]") == 0 ||
               (inet_pton(AF_INET, name, address) == 1 && address[0] == 127);
  rb_buffer_free(&host);
  return found;
}

static bool trust(CURL *handle, const char *ca_file) {
  if (!ca_file) ca_file = getenv("SSL_CERT_FILE");
  return !ca_file || !*ca_file ||
         (!curl_easy_setopt(handle, CURLOPT_CAINFO, ca_file) &&
          !curl_easy_setopt(handle, CURLOPT_CAPATH, NULL));
}

CURL *rb_curl_open(const char *url, const char *protocols, const char *ca_file, rb_error *error) {
  CURLU *parsed = parse(url);
  if (!parsed) {
    rb_curl_fail(error, "http", url,
                 "is not valid; start it with its scheme, such as https://, and pass the values in "
                 "it through rebatch.http.escape");
    return NULL;
  }
  /* A proxy's loopback is not this machine's. */
  const char *proxy = is_loopback(parsed) ? "" : NULL;
  curl_url_cleanup(parsed);
  CURL *handle = curl_easy_init();
  if (handle && !curl_easy_setopt(handle, CURLOPT_URL, url) &&
      !curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, protocols) &&
      !curl_easy_setopt(handle, CURLOPT_PROXY, proxy) &&
      !curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) &&
      !curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L) &&
      !curl_easy_setopt(handle, CURLOPT_USERAGENT, "rebatch") && trust(handle, ca_file)) {
    return handle;
  }
  curl_easy_cleanup(handle);
  rb_fail_fatal(error, "http", "libcurl cannot be set up for %s", protocols);
  return NULL;
}

static bool is_same_site(const char *one, const char *other) {
  rb_buffer first = {0};
  rb_buffer second = {0};
  bool same = rb_curl_append_site(&first, one) && rb_curl_append_site(&second, other) &&
              !first.failed && strcasecmp(rb_buffer_text(&first), rb_buffer_text(&second)) == 0;
  rb_buffer_free(&first);
  rb_buffer_free(&second);
  return same;
}

bool rb_curl_find_redirect(CURL *handle, const char *url, rb_buffer *next, bool *stays,
                           rb_error *error) {
  const char *location = NULL;
  curl_easy_getinfo(handle, CURLINFO_REDIRECT_URL, &location);
  if (!location) return true;
  if (strncasecmp(url, "https:", 6) == 0 && strncasecmp(location, "https:", 6) != 0)
    return rb_curl_fail(error, "http", url, "redirects away from https, which is not followed");
  CURLU *parsed = parse(location);
  if (!parsed) return rb_curl_fail(error, "http", url, "redirects to a URL that is not valid");
  *stays = is_same_site(url, location);
  if (!*stays) {
    curl_url_set(parsed, CURLUPART_USER, NULL, 0);
    curl_url_set(parsed, CURLUPART_PASSWORD, NULL, 0);
  }
  append_part(next, parsed, CURLUPART_URL, "");
  curl_url_cleanup(parsed);
  return rb_check_buffer(next, error);
}

static bool fail_transfer(const char *url, CURLcode result, rb_error *error) {
  const char *cause = curl_easy_strerror(result);
  switch (result) {
  case CURLE_OUT_OF_MEMORY:
    return rb_fail_memory(error);
  case CURLE_OPERATION_TIMEDOUT:
    return rb_curl_fail(error, "unavailable", url, "did not answer within the timeout");
  case CURLE_COULDNT_RESOLVE_PROXY:
  case CURLE_COULDNT_RESOLVE_HOST:
  case CURLE_COULDNT_CONNECT:
  case CURLE_SSL_CONNECT_ERROR:
    return rb_curl_fail(error, "unavailable", url, "cannot be reached: %s", cause);
  case CURLE_PARTIAL_FILE:
  case CURLE_GOT_NOTHING:
  case CURLE_SEND_ERROR:
  case CURLE_RECV_ERROR:
  case CURLE_HTTP2:
  case CURLE_HTTP2_STREAM:
    return rb_curl_fail(error, "unavailable", url, "cut its reply short: %s", cause);
  case CURLE_PEER_FAILED_VERIFICATION:
    return rb_curl_fail(error, "http", url,
                        "has a certificate that is not trusted, has expired or names another host; "
                        "for an authority of your own, name its file in SSL_CERT_FILE");
  default:
    return rb_curl_fail(error, "http", url, "cannot be asked: %s", cause);
  }
}

bool rb_curl_check_sftp(const char *url, CURLcode result, long *status, rb_error *error) {
  switch (result) {
  case CURLE_OK:
    *status = 200;
    return true;
  case CURLE_REMOTE_FILE_NOT_FOUND:
    *status = 404;
    return rb_curl_fail(error, "http", url, "has no such file or folder");
  case CURLE_REMOTE_ACCESS_DENIED:
    *status = 403;
    return rb_curl_fail(error, "http", url, "does not permit this user to");
  case CURLE_QUOTE_ERROR:
    *status = 409;
    return rb_curl_fail(error, "http", url, "refuses it; check this user's permissions there");
  case CURLE_BAD_DOWNLOAD_RESUME:
    *status = 416;
    return rb_curl_fail(error, "http", url, "has a shorter file");
  case CURLE_PEER_FAILED_VERIFICATION:
    return rb_curl_fail(error, "http", url,
                        "has a host key that is unknown or has changed; check it, and add it to "
                        "~/.ssh/known_hosts or the file in REBATCH_SSH_KNOWN_HOSTS");
  case CURLE_LOGIN_DENIED:
    return rb_curl_fail(error, "http", url,
                        "refuses the login; check the user in the URL, and name a key in "
                        "REBATCH_SSH_KEY or put a password in ~/.netrc");
  case CURLE_SSH:
  case CURLE_FAILED_INIT:
    return rb_curl_fail(error, "unavailable", url,
                        "broke off the session, or failed at the request");
  default:
    return fail_transfer(url, result, error);
  }
}

bool rb_curl_check(CURL *handle, const char *url, CURLcode result, rb_error *error) {
  if (result != CURLE_OK) return fail_transfer(url, result, error);
  long status = 0;
  curl_off_t seconds = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  if (status < 400) return true;
  bool may_pass = status == 408 || status == 429 || status >= 500;
  rb_curl_fail(error, may_pass ? "unavailable" : "http", url, "answered with status %ld", status);
  curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &seconds);
  error->has_retry_after = may_pass && seconds > 0;
  error->retry_after_seconds = (double)seconds;
  return false;
}
