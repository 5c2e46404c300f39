/* What holds for every transfer with libcurl: certificates, protocols, redirects, and what its
 * failures are called. No message has more of a URL than its site, since the rest may be secret. */
#ifndef REBATCH_HTTP_POLICY_H
#define REBATCH_HTTP_POLICY_H

#include "base/error.h"

#include <curl/curl.h>

/* A handle that checks certificates, follows no redirect by itself and takes no signals.
 * `protocols` is like "http,https", and `ca_file` may be NULL. It gives NULL on failure. */
CURL *rb_curl_open(const char *url, const char *protocols, const char *ca_file, rb_error *error);

/* Appends the scheme, host and port of a URL. False if it is none. */
bool rb_curl_append_site(rb_buffer *out, const char *url);

/* Sets `next` to where a reply from `url` redirects, or leaves it empty. `stays` says whether that
 * is the same site, to which alone credentials may be sent. */
bool rb_curl_find_redirect(CURL *handle, const char *url, rb_buffer *next, bool *stays,
                           rb_error *error);

/* Fails unless the transfer ended well, with a status under 400. The kind is "unavailable" if
 * another try may help, and otherwise "http". */
bool rb_curl_check(CURL *handle, const char *url, CURLcode result, rb_error *error);

/* The same for SFTP. It sets the status that HTTP would give: 404 if there is no such file. */
bool rb_curl_check_sftp(const char *url, CURLcode result, long *status, rb_error *error);

/* Fails with "SITE" and the words. */
bool rb_curl_fail(rb_error *error, const char *kind, const char *url, const char *format, ...)
    RB_PRINTF(4);

#endif
