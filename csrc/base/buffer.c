#include "base/buffer.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool rb_buffer_grow(rb_buffer *buffer, size_t extra) {
  if (buffer->failed) return false;
  char *data = NULL;
  size_t capacity = buffer->capacity ? buffer->capacity : 64;
  if (extra < SIZE_MAX / 4 - buffer->length) {
    while (capacity <= buffer->length + extra) capacity *= 2;
    data = realloc(buffer->data, capacity);
  }
  if (!data) {
    buffer->failed = true;
    return false;
  }
  data[buffer->length] = '\0';
  buffer->data = data;
  buffer->capacity = capacity;
  return true;
}

void rb_buffer_append(rb_buffer *buffer, const void *bytes, size_t length) {
  if (length == 0 || !rb_buffer_reserve(buffer, length)) return;
  memcpy(buffer->data + buffer->length, bytes, length);
  buffer->length += length;
  buffer->data[buffer->length] = '\0';
}

void rb_buffer_append_text(rb_buffer *buffer, const char *text) {
  rb_buffer_append(buffer, text, strlen(text));
}

void rb_buffer_vformat(rb_buffer *buffer, const char *format, va_list arguments) {
  char *text = NULL;
  int length = vasprintf(&text, format, arguments);
  if (length < 0) {
    buffer->failed = true;
    return;
  }
  rb_buffer_append(buffer, text, (size_t)length);
  free(text);
}

void rb_buffer_format(rb_buffer *buffer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  rb_buffer_vformat(buffer, format, arguments);
  va_end(arguments);
}

void rb_buffer_set(rb_buffer *buffer, const char *text) {
  rb_buffer_clear(buffer);
  rb_buffer_append_text(buffer, text);
}

void rb_buffer_truncate(rb_buffer *buffer, size_t length) {
  if (length >= buffer->length) return;
  buffer->length = length;
  buffer->data[length] = '\0';
}

void rb_buffer_clear(rb_buffer *buffer) {
  rb_buffer_truncate(buffer, 0);
  buffer->failed = false;
}

void rb_buffer_free(rb_buffer *buffer) {
  free(buffer->data);
  *buffer = (rb_buffer){0};
}
