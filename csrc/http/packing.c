#include "http/packing.h"

#include <limits.h>
#include <string.h>
#include <strings.h>
#include <zlib.h>

enum { GZIP_OR_ZLIB_WINDOW_BITS = MAX_WBITS + 32 };

/* Returns zlib's status. gzip may have several members. */
static int inflate_all(const rb_buffer *packed, rb_buffer *out, size_t most_bytes) {
  z_stream zlib = {.next_in = (Bytef *)packed->data};
  int status = inflateInit2(&zlib, GZIP_OR_ZLIB_WINDOW_BITS);
  for (size_t left = packed->length; status == Z_OK && out->length <= most_bytes && !out->failed;) {
    Bytef block[16384];
    uInt offered = zlib.avail_in = left < UINT_MAX ? (uInt)left : UINT_MAX;
    zlib.next_out = block;
    zlib.avail_out = sizeof block;
    status = inflate(&zlib, Z_NO_FLUSH);
    left -= offered - zlib.avail_in;
    rb_buffer_append(out, block, sizeof block - zlib.avail_out);
    if (status == Z_STREAM_END && left) status = inflateReset(&zlib);
  }
  inflateEnd(&zlib);
  return out->failed ? Z_MEM_ERROR : status;
}

/* Otherwise an empty body is taken for none, and not for one that was cut before its first byte. */
static bool promises_body(CURL *handle) {
  long status = 0;
  curl_off_t length = -1;
  const char *method = NULL;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
  curl_easy_getinfo(handle, CURLINFO_EFFECTIVE_METHOD, &method);
  return status == 200 && length != 0 && method && strcmp(method, "GET") == 0;
}

bool rb_curl_unpack(CURL *handle, const char *url, rb_buffer *body, size_t most_bytes,
                    rb_error *error) {
  struct curl_header *header = NULL;
  if ((!body->length && !promises_body(handle)) ||
      curl_easy_header(handle, "Content-Encoding", 0, CURLH_HEADER, -1, &header))
    return true;
  const char *coding = header->value;
  if (!*coding || strcasecmp(coding, "identity") == 0) return true;
  if (header->amount > 1 || (strcasecmp(coding, "gzip") != 0 && strcasecmp(coding, "x-gzip") != 0 &&
                             strcasecmp(coding, "deflate") != 0))
    return rb_curl_fail(error, "http", url, "packed its reply with other than gzip; ask for that");
  rb_buffer packed = *body;
  *body = (rb_buffer){0};
  int status = inflate_all(&packed, body, most_bytes);
  rb_buffer_free(&packed);
  if (status == Z_OK || status == Z_STREAM_END) return true;
  if (status == Z_MEM_ERROR) return rb_fail_memory(error);
  return rb_curl_fail(error, "unavailable", url,
                      status == Z_BUF_ERROR ? "cut its reply short: the packed text has no end"
                                            : "sent a packed reply that is damaged");
}
