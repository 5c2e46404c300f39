/* Small jobs on bytes that may or may not be UTF-8. */
#ifndef REBATCH_BASE_TEXT_H
#define REBATCH_BASE_TEXT_H

#include "base/buffer.h"

#include <stdint.h>

/* The length of the well-formed UTF-8 character at `bytes`, or 0 if there is none. */
size_t rb_utf8_width(const char *bytes, size_t available);
/* Appends text that any database and terminal accepts: a NUL or a byte that is not UTF-8 becomes
 * \xNN, and what follows the first `limit` bytes becomes "...". */
void rb_append_printable(rb_buffer *out, const char *bytes, size_t length, size_t limit);
/* 64-bit FNV-1a. Names of staging files and write keys hold it, so it can never change. */
uint64_t rb_hash(const char *bytes, size_t length);

#endif
