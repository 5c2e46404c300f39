/* A scalar on its way between Lua, a file and a database. It borrows its bytes. */
#ifndef REBATCH_ROWS_VALUE_H
#define REBATCH_ROWS_VALUE_H

#include "base/buffer.h"

#include <stdint.h>
#include <string.h>

typedef enum rb_type {
  RB_ABSENT, /* Lua's nil: a column takes its default, and an argument is NULL */
  RB_NULL,
  RB_BOOLEAN, /* in `integer` */
  RB_INTEGER,
  RB_FLOAT,
  RB_TEXT,
  RB_BLOB,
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

static inline rb_value rb_integer(int64_t integer) {
  return (rb_value){.type = RB_INTEGER, .integer = integer};
}

static inline rb_value rb_float(double number) {
  return (rb_value){.type = RB_FLOAT, .number = number};
}

static inline rb_value rb_null(void) {
  return (rb_value){.type = RB_NULL};
}

/* NULL for a null pointer. */
static inline rb_value rb_text(const char *text) {
  return text ? (rb_value){.type = RB_TEXT, .length = strlen(text), .bytes = text} : rb_null();
}

static inline rb_value rb_text_of(const rb_buffer *buffer) {
  return (rb_value){.type = RB_TEXT, .length = buffer->length, .bytes = rb_buffer_text(buffer)};
}

#endif
