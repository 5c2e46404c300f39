#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void replace(rb_error *error, const char *kind, const char *format, va_list arguments) {
  rb_error fresh = {0};
  snprintf(fresh.kind, sizeof fresh.kind, "%s", kind);
  rb_buffer_vformat(&fresh.message, format, arguments);
  rb_error_move(error, &fresh);
}

bool rb_fail(rb_error *error, const char *kind, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  replace(error, kind, format, arguments);
  va_end(arguments);
  return false;
}

bool rb_fail_fatal(rb_error *error, const char *kind, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  replace(error, kind, format, arguments);
  va_end(arguments);
  error->fatal = true;
  return false;
}

bool rb_fail_errno(rb_error *error, const char *format, ...) {
  int cause = errno;
  va_list arguments;
  va_start(arguments, format);
  replace(error, "io", format, arguments);
  va_end(arguments);
  rb_buffer_format(&error->message, ": %s", strerror(cause));
  error->fatal = cause == ENOSPC || cause == EDQUOT || cause == EFBIG || cause == ENOMEM;
  return false;
}

bool rb_fail_memory(rb_error *error) {
  return rb_fail_fatal(error, "memory", "not enough memory; try a smaller chunk");
}

bool rb_check_buffer(const rb_buffer *buffer, rb_error *error) {
  return !buffer->failed || rb_fail_memory(error);
}

bool rb_error_is(const rb_error *error, const char *kind) {
  return strcmp(error->kind, kind) == 0;
}

void rb_error_move(rb_error *to, rb_error *from) {
  rb_error_free(to);
  *to = *from;
  *from = (rb_error){0};
}

void rb_error_free(rb_error *error) {
  rb_buffer_free(&error->message);
  rb_buffer_free(&error->traceback);
  rb_buffer_free(&error->place);
  rb_buffer_free(&error->file);
  *error = (rb_error){0};
}
