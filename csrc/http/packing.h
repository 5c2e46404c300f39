/* Unpacking a reply's body. libcurl can do that, but takes a gzip stream with no end for whole. */
#ifndef REBATCH_HTTP_PACKING_H
#define REBATCH_HTTP_PACKING_H

#include "http/policy.h"

/* Replaces `body`, if the reply says that it is packed. It stops once it has over `most_bytes`. */
bool rb_curl_unpack(CURL *handle, const char *url, rb_buffer *body, size_t most_bytes,
                    rb_error *error);

#endif
