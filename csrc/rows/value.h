/* A scalar on its way between Lua, a file and a database. It borrows its bytes. */
#ifndef REBATCH_ROWS_VALUE_H
#define REBATCH_ROWS_VALUE_H

#include "base/text.h"

#include <stdint.h>
#include <string.h>

typedef enum rb_type {
  RB_ABSENT, /* Lua's nil: a column takes its default, and an argument is NULL */
  RB_BLANK,  /* nil too, in a field that its source has: an empty cell, or a stored NULL */
  RB_NULL,
  RB_BOOLEAN, /* in `integer` */
  RB_INTEGER,
  RB_FLOAT,
  /* The rest have bytes. */
  RB_TEXT, /* dates and timestamps too, in ISO form */
  RB_BLOB,
  RB_DECIMAL, /* spelled as rows/decimal.h says */
  RB_DIGITS,  /* spelled likewise, but Lua gets it as a plain number */
  RB_JSON,    /* the text of a JSON value, in a field of that type */
  RB_NESTED,  /* a table in any other field, as JSON text */
  RB_UNFIT,   /* a Lua value that no format holds; the bytes say what it is */
} rb_type;

typedef struct rb_value {
  rb_type type;
  size_t length; /* of `bytes`, which need not end in a NUL */
  union {
    int64_t integer;
    double number;
    const char *bytes;
  };
} rb_value;

static inline bool rb_is_nil(const rb_value *value) {
  return value->type < RB_NULL;
}

static inline bool rb_is_nothing(const rb_value *value) {
  return value->type <= RB_NULL;
}

static inline bool rb_has_bytes(const rb_value *value) {
  return value->type >= RB_TEXT;
}

static inline bool rb_has_digits(const rb_value *value) {
  return value->type == RB_DECIMAL || value->type == RB_DIGITS;
}

static inline bool rb_same_bytes(const rb_value *a, const rb_value *b) {
  return a->length == b->length && (a->length == 0 || memcmp(a->bytes, b->bytes, a->length) == 0);
}

static inline rb_value rb_boolean(bool truth) {
  return (rb_value){.type = RB_BOOLEAN, .integer = truth};
}

static inline rb_value rb_integer(int64_t integer) {
  return (rb_value){.type = RB_INTEGER, .integer = integer};
}

static inline rb_value rb_float(double number) {
  return (rb_value){.type = RB_FLOAT, .number = number};
}

static inline rb_value rb_null(void) {
  return (rb_value){.type = RB_NULL};
}

static inline rb_value rb_bytes(rb_type type, const char *bytes, size_t length) {
  return (rb_value){.type = type, .length = length, .bytes = bytes};
}

static inline rb_value rb_bytes_of(rb_type type, const rb_buffer *buffer) {
  return rb_bytes(type, rb_buffer_text(buffer), buffer->length);
}

/* NULL for a null pointer. */
static inline rb_value rb_text(const char *text) {
  return text ? rb_bytes(RB_TEXT, text, strlen(text)) : rb_null();
}

static inline rb_value rb_text_of(const rb_buffer *buffer) {
  return rb_bytes_of(RB_TEXT, buffer);
}

/* Without the spaces and tabs round it. */
static inline rb_value rb_trimmed(rb_value text) {
  while (text.length && rb_is_space(text.bytes[text.length - 1])) text.length--;
  while (text.length && rb_is_space(*text.bytes)) text.bytes++, text.length--;
  return text;
}

/* What an RB_NESTED or an RB_UNFIT is, for a message. */
static inline const char *rb_misfit(const rb_value *value) {
  return value->type == RB_UNFIT ? value->bytes : "a table";
}

/* Orders values by type, and within one by size or by byte. */
int rb_compare_values(const rb_value *a, const rb_value *b);
/* Appends the value for a message, cut short if it is long. */
void rb_append_shown(rb_buffer *out, const rb_value *value);

#endif
