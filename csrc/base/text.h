/* Small jobs on bytes that may or may not be UTF-8. */
#ifndef REBATCH_BASE_TEXT_H
#define REBATCH_BASE_TEXT_H

#include "base/buffer.h"

#include <stdint.h>
#include <string.h>

/* The length of the well-formed UTF-8 character at `bytes`, or 0 if there is none. */
size_t rb_utf8_width(const char *bytes, size_t available);
/* The bytes before the first that is not UTF-8. */
size_t rb_utf8_prefix(const char *text, size_t length);
/* Appends text that any database and terminal accepts: a NUL or a byte that is not UTF-8 becomes
 * \xNN, and what follows the first `limit` bytes becomes "...". */
void rb_append_printable(rb_buffer *out, const char *bytes, size_t length, size_t limit);
/* 64-bit FNV-1a. Names of staging files and write keys hold it, so it can never change. */
uint64_t rb_hash(const char *bytes, size_t length);

static inline bool rb_is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}

static inline bool rb_is_space(char byte) {
  return byte == ' ' || byte == '\t';
}

/* Eight bytes are tested at once, as a word. These give other than 0 if any byte of it is such. */
#define RB_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (unsigned char)(byte))

/* `limit` is at most 128. */
static inline uint64_t rb_word_has_less(uint64_t word, char limit) {
  return (word - RB_EACH_BYTE(limit)) & ~word & RB_EACH_BYTE(0x80);
}

static inline uint64_t rb_word_has(uint64_t word, char byte) {
  return rb_word_has_less(word ^ RB_EACH_BYTE(byte), 1);
}

/* The first eight bytes of a text; or all of a shorter one, some of them twice. It is not empty. */
static inline uint64_t rb_word_of(const char *text, size_t length) {
  uint32_t halves[2];
  uint64_t word = 0;
  if (length >= sizeof word) {
    memcpy(&word, text, sizeof word);
    return word;
  }
  if (length >= sizeof *halves) {
    memcpy(&halves[0], text, sizeof *halves);
    memcpy(&halves[1], text + length - sizeof *halves, sizeof *halves);
    return (uint64_t)halves[0] << 32 | halves[1];
  }
  return RB_EACH_BYTE(text[0]) << 16 | (uint64_t)(unsigned char)text[length / 2] << 8 |
         (unsigned char)text[length - 1];
}

#endif
