/* The one error type. A function that can fail returns false and fills the caller's rb_error,
 * which starts zeroed and which the caller frees. */
#ifndef REBATCH_BASE_ERROR_H
#define REBATCH_BASE_ERROR_H

#include "base/buffer.h"

#include <stdint.h>

enum { RB_KIND_SIZE = 64 };

typedef struct rb_error {
  char kind[RB_KIND_SIZE]; /* what skip and retry rules match; empty when there is no error */
  rb_buffer message;
  rb_buffer traceback;
  rb_buffer place; /* the step, the callback and the record, where the engine knows them */
  rb_buffer file;  /* that the record came from, with its `line` */
  int64_t line;
  size_t row;           /* a hint at which row of a write is at fault, counted from 1; or 0 */
  bool fatal;           /* no rule may skip or retry it */
  bool has_retry_after; /* the error names its own delay */
  double retry_after_seconds;
  int64_t value_id; /* lets the binding find the Lua value that was raised; 0 for none */
} rb_error;

/* These replace the error and return false, so that `return rb_fail(...)` reads naturally. The
 * arguments may point into the error that is replaced. */
bool rb_fail(rb_error *error, const char *kind, const char *format, ...) RB_PRINTF(3);
bool rb_fail_fatal(rb_error *error, const char *kind, const char *format, ...) RB_PRINTF(3);
/* Kind "io", with errno's text appended. Lack of disk or memory is fatal. */
bool rb_fail_errno(rb_error *error, const char *format, ...) RB_PRINTF(2);
bool rb_fail_memory(rb_error *error);

/* Fails if the buffer ran out of memory. */
bool rb_check_buffer(const rb_buffer *buffer, rb_error *error);
bool rb_error_is(const rb_error *error, const char *kind);
/* Hands `from` over to `to`, and leaves `from` empty. */
void rb_error_move(rb_error *to, rb_error *from);
/* Leaves the error empty and ready for another use. */
void rb_error_free(rb_error *error);

#endif
