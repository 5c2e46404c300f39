#include "http/exchange.h"

#include "http/packing.h"

#include <limits.h>
#include <math.h>

/* How much of a streamed body waits to be taken before the transfer pauses. */
enum { MOST_WAITING_BYTES = 256 << 10 };

static int to_milliseconds(double seconds) {
  return (int)fmin(ceil(fmax(seconds, 0) * 1000), INT_MAX);
}

static bool check_size(const rb_exchange *exchange, size_t bytes, rb_error *error) {
  return bytes <= exchange->most_bytes ||
         rb_curl_fail(error, "http", rb_buffer_text(&exchange->url),
                      "sent a reply of over %zu bytes; ask for less, or raise `max_size`",
                      exchange->most_bytes);
}

static size_t receive(rb_exchange *exchange, rb_buffer *into, const char *bytes, size_t length) {
  exchange->received_bytes += length;
  if (!check_size(exchange, exchange->received_bytes, &exchange->error)) return 0;
  rb_buffer_append(into, bytes, length);
  return rb_check_buffer(into, &exchange->error) ? length : 0;
}

static size_t receive_body(const char *bytes, size_t size, size_t count, void *data) {
  rb_exchange *exchange = data;
  if (!exchange->is_streamed) return receive(exchange, &exchange->body, bytes, size * count);
  exchange->is_paused = exchange->body.length >= MOST_WAITING_BYTES;
  if (exchange->is_paused) return CURL_WRITEFUNC_PAUSE;
  rb_buffer_append(&exchange->body, bytes, size * count);
  return rb_check_buffer(&exchange->body, &exchange->error) ? size * count : 0;
}

void rb_exchange_drain(rb_exchange *exchange) {
  rb_buffer_clear(&exchange->body);
  if (!exchange->is_paused) return;
  exchange->is_paused = false;
  CURLcode result = curl_easy_pause(exchange->handle, CURLPAUSE_CONT);
  if (result == CURLE_OK) return;
  exchange->has_ended = true;
  exchange->result = result;
}

/* An interim reply, such as 100, has a head of its own. */
static size_t receive_header(const char *line, size_t size, size_t count, void *data) {
  rb_exchange *exchange = data;
  if (size * count > 5 && memcmp(line, "HTTP/", 5) == 0) rb_buffer_clear(&exchange->head);
  return receive(exchange, &exchange->head, line, size * count);
}

bool rb_exchange_add_header(rb_exchange *exchange, const char *line) {
  struct curl_slist *longer = curl_slist_append(exchange->headers, line);
  if (!longer) return rb_fail_memory(&exchange->error);
  exchange->headers = longer;
  return true;
}

/* libcurl sends a request again by itself if a kept connection closes with no answer. */
static int refuse_repeat(void *data, char *address, char *own_address, int port, int own_port) {
  (void)address, (void)own_address, (void)port, (void)own_port;
  rb_exchange *exchange = data;
  if (exchange->sendings++ == 0) return CURL_PREREQFUNC_OK;
  rb_curl_fail(&exchange->error, "unavailable", rb_buffer_text(&exchange->url),
               "closed the connection with no answer, and may have acted on the request");
  return CURL_PREREQFUNC_ABORT;
}

static bool is_idempotent(const char *method) {
  static const char *const methods[] = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE"};
  for (size_t index = 0; index < RB_COUNT(methods); index++) {
    if (strcmp(method, methods[index]) == 0) return true;
  }
  return false;
}

static bool set_method(CURL *handle, const rb_request *request) {
  const rb_value *body = &request->body;
  if (strcmp(request->method, "HEAD") == 0) return !curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
  return !curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method) &&
         (!body->bytes ||
          (!curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->length) &&
           !curl_easy_setopt(handle, CURLOPT_COPYPOSTFIELDS, body->bytes)));
}

bool rb_exchange_start(rb_exchange *exchange, CURLM *client, const rb_request *request) {
  rb_buffer_set(&exchange->url, request->url);
  exchange->most_bytes = request->most_bytes;
  exchange->client = client;
  const rb_transfer *transfer = request->transfer;
  exchange->is_sftp = transfer && transfer->known_hosts;
  exchange->is_streamed = transfer && transfer->is_streamed;
  CURL *handle = exchange->handle = rb_curl_open(
      request->url, exchange->is_sftp ? "sftp" : "http,https", request->ca_file, &exchange->error);
  /* Many servers never answer "Expect: 100-continue", which costs a second. */
  if (!handle || (!exchange->is_sftp && !rb_exchange_add_header(exchange, "Expect:"))) return false;
  long timeout = to_milliseconds(request->timeout_seconds);
  bool ok = set_method(handle, request) && !curl_easy_setopt(handle, CURLOPT_PRIVATE, exchange) &&
            !curl_easy_setopt(handle, CURLOPT_HTTPHEADER, exchange->headers) &&
            !curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, timeout) &&
            !curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "gzip") &&
            !curl_easy_setopt(handle, CURLOPT_HTTP_CONTENT_DECODING, 0L) &&
            !curl_easy_setopt(handle, CURLOPT_PREREQDATA, exchange) &&
            (is_idempotent(request->method) ||
             !curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, refuse_repeat)) &&
            !curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_body) &&
            !curl_easy_setopt(handle, CURLOPT_WRITEDATA, exchange) &&
            !curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, receive_header) &&
            !curl_easy_setopt(handle, CURLOPT_HEADERDATA, exchange);
  if (ok && transfer &&
      !rb_transfer_apply(handle, transfer, exchange->headers, &exchange->upload, &exchange->error))
    return false;
  ok = ok && !curl_multi_add_handle(client, handle);
  return ok || rb_fail_memory(&exchange->error);
}

/* libcurl takes a connection that closes within the head for the end of an empty reply. */
static bool has_whole_head(const rb_buffer *head) {
  return memmem(rb_buffer_text(head), head->length, "\n\r\n", 3) ||
         memmem(rb_buffer_text(head), head->length, "\n\n", 2);
}

bool rb_exchange_conclude(rb_exchange *exchange) {
  const char *url = rb_buffer_text(&exchange->url);
  CURLcode result = exchange->result;
  if (exchange->error.kind[0]) return false;
  if (exchange->is_sftp)
    return rb_curl_check_sftp(url, result, &exchange->status, &exchange->error);
  if (result == CURLE_OK && !has_whole_head(&exchange->head)) result = CURLE_PARTIAL_FILE;
  if (result == CURLE_OK)
    curl_easy_getinfo(exchange->handle, CURLINFO_RESPONSE_CODE, &exchange->status);
  return rb_curl_check(exchange->handle, url, result, &exchange->error) &&
         rb_curl_find_redirect(exchange->handle, url, &exchange->redirect, &exchange->stays,
                               &exchange->error);
}

bool rb_exchange_unpack(rb_exchange *exchange) {
  rb_error error = {0};
  bool ok = !exchange->status ||
            (rb_curl_unpack(exchange->handle, rb_buffer_text(&exchange->url), &exchange->body,
                            exchange->most_bytes, &error) &&
             check_size(exchange, exchange->head.length + exchange->body.length, &error));
  if (!ok) rb_buffer_clear(&exchange->body);
  if (!exchange->error.kind[0]) rb_error_move(&exchange->error, &error);
  rb_error_free(&error);
  return !exchange->error.kind[0];
}

void rb_exchange_free(rb_exchange *exchange) {
  if (exchange->handle) curl_multi_remove_handle(exchange->client, exchange->handle);
  curl_easy_cleanup(exchange->handle);
  curl_slist_free_all(exchange->headers);
  if (exchange->upload) fclose(exchange->upload);
  rb_buffer_free(&exchange->url);
  rb_buffer_free(&exchange->head);
  rb_buffer_free(&exchange->body);
  rb_buffer_free(&exchange->redirect);
  rb_error_free(&exchange->error);
  *exchange = (rb_exchange){0};
}

bool rb_exchanges_advance(CURLM *client, double seconds, rb_error *error) {
  int count = 0;
  CURLMcode code = curl_multi_poll(client, NULL, 0, to_milliseconds(seconds), NULL);
  if (!code) code = curl_multi_perform(client, &count);
  if (code) return rb_fail_fatal(error, "http", "libcurl failed: %s", curl_multi_strerror(code));
  for (const CURLMsg *news; (news = curl_multi_info_read(client, &count));) {
    char *owner = NULL;
    curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &owner);
    rb_exchange *exchange = (rb_exchange *)owner;
    exchange->has_ended = true;
    exchange->result = news->data.result;
  }
  return true;
}
