/* A growable run of bytes, always followed by a NUL. A zeroed buffer is empty and ready.
 *
 * Running out of memory sets `failed` and makes later appends do nothing, so a caller builds a
 * whole text and checks once. */
#ifndef REBATCH_BASE_BUFFER_H
#define REBATCH_BASE_BUFFER_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define RB_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define RB_COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef struct rb_buffer {
  char *data;
  size_t length;
  size_t capacity;
  bool failed;
} rb_buffer;

bool rb_buffer_grow(rb_buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes and the NUL. */
static inline bool rb_buffer_reserve(rb_buffer *buffer, size_t extra) {
  return (!buffer->failed && buffer->capacity - buffer->length > extra) ||
         rb_buffer_grow(buffer, extra);
}

static inline void rb_buffer_append_byte(rb_buffer *buffer, char byte) {
  if (!rb_buffer_reserve(buffer, 1)) return;
  char *end = buffer->data + buffer->length++;
  end[0] = byte;
  end[1] = '\0';
}

void rb_buffer_append(rb_buffer *buffer, const void *bytes, size_t length);
void rb_buffer_append_text(rb_buffer *buffer, const char *text);
void rb_buffer_format(rb_buffer *buffer, const char *format, ...) RB_PRINTF(2);
void rb_buffer_vformat(rb_buffer *buffer, const char *format, va_list arguments);
/* Replaces the contents. */
void rb_buffer_set(rb_buffer *buffer, const char *text);
void rb_buffer_truncate(rb_buffer *buffer, size_t length);
/* Empties the buffer and forgets a failure, but keeps the memory. */
void rb_buffer_clear(rb_buffer *buffer);
void rb_buffer_free(rb_buffer *buffer);

/* The contents as a C string; never NULL. */
static inline const char *rb_buffer_text(const rb_buffer *buffer) {
  return buffer->data ? buffer->data : "";
}

#endif
