/* A window that moves over an input's text, and pins what it has passed.
 *
 * Offsets and checksums are of the text after gzip and iconv. So a file may be packed again, or get
 * its right `encoding`, between two attempts. Every error here is fatal. */
#ifndef REBATCH_IO_SOURCE_H
#define REBATCH_IO_SOURCE_H

#include "io/input.h"

#include <iconv.h>

/* This many line feeds follow the window, so that a scanner needs no test for its end. */
enum { RB_SOURCE_PADDING = 32 };

typedef struct rb_position {
  int64_t offset;
  int64_t line;
  uint32_t checksum; /* CRC-32 of all text before `offset` */
  rb_stamp stamp;    /* of a file that is known to start with that text */
} rb_position;

typedef struct rb_source {
  rb_input input;
  const char *encoding; /* borrowed; NULL for UTF-8 */
  iconv_t converter;
  rb_buffer unconverted;
  rb_buffer text;
  size_t start;       /* of the window, in `text` */
  size_t summed;      /* how much of `text` the offset and checksum of `passed` cover */
  rb_position passed; /* its line is that of the window's start */
  int64_t verified;   /* how much text was last compared with a file that had been touched */
  bool ended;         /* the window reaches the end of the input */
} rb_source;

/* Starts a zeroed source, after any byte order mark. Close it even if this fails. */
bool rb_source_open(rb_source *source, const char *path, const char *encoding, rb_error *error);
/* Lengthens the window or sets `ended`, and may move the text. Fails with kind "input_changed" if
 * the file no longer starts with what was read from it. */
bool rb_source_fill(rb_source *source, rb_error *error);
rb_position rb_source_position(rb_source *source);
/* Moves forward to a saved position. Unless `same` comes back true, the source is of no more use.
 */
bool rb_source_resume(rb_source *source, const rb_position *saved, bool *same, rb_error *error);
/* How much of the file is behind, from 0 to 1; negative for a pipe. */
double rb_source_fraction(const rb_source *source);
void rb_source_close(rb_source *source);

static inline const char *rb_source_window(const rb_source *source) {
  return source->text.data + source->start;
}

static inline size_t rb_source_available(const rb_source *source) {
  return source->text.length - source->start;
}

/* Whether the window holds all of the line end that is `length` bytes in, if there is to be one. */
static inline bool rb_source_holds_line(const rb_source *source, size_t length) {
  size_t after_return = length + (rb_source_window(source)[length] == '\r');
  return source->ended || after_return < rb_source_available(source);
}

/* Passes `length` bytes and the line end that follows them. */
static inline void rb_source_pass_line(rb_source *source, size_t length) {
  source->start += length;
  source->passed.line++;
  if (rb_source_available(source) && *rb_source_window(source) == '\r') source->start++;
  if (rb_source_available(source) && *rb_source_window(source) == '\n') source->start++;
}

#endif
