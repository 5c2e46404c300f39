/* Bytes as text files spell them. */
#ifndef REBATCH_ROWS_BLOB_H
#define REBATCH_ROWS_BLOB_H

#include "rows/value.h"

/* Appends the bytes, or returns what is wrong with the text. `format` is "hex" or "base64". With
 * none, text that starts with \x is hex, and any other stands for itself. */
const char *rb_read_blob(const char *text, size_t length, const char *format, rb_buffer *out);
/* Two digits for each byte. */
void rb_append_hex(rb_buffer *out, const rb_value *blob);

#endif
