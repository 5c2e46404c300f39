/* What the transfer of a file needs beyond a request: ways to log in, and SFTP. */
#ifndef REBATCH_HTTP_TRANSFER_H
#define REBATCH_HTTP_TRANSFER_H

#include "http/policy.h"

#include <stdio.h>

/* It is borrowed only while the exchange starts. Any text may be NULL. */
typedef struct rb_transfer {
  bool is_streamed; /* the body is taken piece by piece, and has no limit */
  bool is_literal;  /* dots in the URL's path are no steps up */
  const char *user;
  const char *netrc; /* the file to look for a password in */

  /* With `known_hosts` it is SFTP, and otherwise HTTP. */
  const char *known_hosts;
  const char *key_file;
  bool uses_agent;
  bool is_fresh;      /* it has a connection of its own */
  bool names_only;    /* of a listing */
  int64_t offset;     /* to download from */
  const char *upload; /* the path of a local file */
} rb_transfer;

/* The caller closes `*upload`, even on failure, and keeps `commands` while the handle lasts. */
bool rb_transfer_apply(CURL *handle, const rb_transfer *transfer, struct curl_slist *commands,
                       FILE **upload, rb_error *error);

#endif
