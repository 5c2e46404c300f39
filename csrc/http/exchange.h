/* One request and its reply, by HTTP or SFTP. Many go on at once in a libcurl multi handle. */
#ifndef REBATCH_HTTP_EXCHANGE_H
#define REBATCH_HTTP_EXCHANGE_H

#include "http/transfer.h"
#include "rows/value.h"

/* It is borrowed only while the exchange starts. */
typedef struct rb_request {
  const char *url;
  const char *method;
  rb_value body; /* its bytes are NULL for none */
  const char *ca_file;
  double timeout_seconds;
  size_t most_bytes;           /* of the reply's head and unpacked body */
  const rb_transfer *transfer; /* NULL unless it is for a file */
} rb_request;

/* It starts zeroed, and must stay where it is. */
typedef struct rb_exchange {
  CURLM *client;
  CURL *handle;
  struct curl_slist *headers; /* or the commands of SFTP */
  FILE *upload;
  bool is_sftp;
  bool is_streamed;
  bool is_paused;
  rb_buffer url;
  size_t most_bytes;
  size_t received_bytes;
  int sendings;
  bool has_ended;
  CURLcode result;

  /* These are whole once it is concluded. */
  long status;
  rb_buffer head;
  rb_buffer body;
  rb_buffer redirect;
  bool stays; /* the redirect is to the same site */
  rb_error error;
} rb_exchange;

/* A failure is left in the exchange's `error`. */
bool rb_exchange_add_header(rb_exchange *exchange, const char *line);
bool rb_exchange_start(rb_exchange *exchange, CURLM *client, const rb_request *request);
/* Empties the body of a streamed one, which then goes on. */
void rb_exchange_drain(rb_exchange *exchange);
/* For one that has ended. */
bool rb_exchange_conclude(rb_exchange *exchange);
/* For one that is concluded. False if it has failed, then or now. */
bool rb_exchange_unpack(rb_exchange *exchange);
/* It cancels one that has not. */
void rb_exchange_free(rb_exchange *exchange);

/* Moves all exchanges on, and waits up to so long for any of them to have news. */
bool rb_exchanges_advance(CURLM *client, double seconds, rb_error *error);

#endif
