/* A window that moves over an input's text, and pins what it has passed.
 *
 * Offsets and checksums are of the text once it is unpacked and converted. So a file may be packed
 * again, or get its right `encoding`, between two attempts. Every error here is fatal. */
#ifndef REBATCH_STREAMS_WINDOW_H
#define REBATCH_STREAMS_WINDOW_H

#include "streams/input.h"

/* This many line feeds follow the window, so that a scanner needs no test for its end. */
enum { RB_WINDOW_PADDING = 32 };

typedef struct rb_position {
  int64_t offset;
  int64_t line;
  uint32_t checksum; /* CRC-32 of all text before `offset` */
  rb_stamp stamp;    /* of a file that is known to start with that text */
  bool verified;     /* the file with that stamp is packed, and all of it was found sound */
} rb_position;

/* Whether damage to a packed file is looked for ahead of the reading. */
typedef enum rb_verifying { RB_VERIFY_NEVER, RB_VERIFY_DUE, RB_VERIFY_BEGUN } rb_verifying;

typedef struct rb_window {
  rb_input input;
  rb_buffer text;
  size_t start;       /* of the window, in `text` */
  size_t summed;      /* how much of `text` the offset and checksum of `passed` cover */
  rb_position passed; /* its line is that of the window's start */
  int64_t compared;   /* how much text was last compared with a file that had been touched */
  bool ended;         /* the window reaches the end of the input */
  bool is_unbroken;   /* its records have no line ends between them */
  rb_verifying verifying;
  int64_t sound_size; /* how much of the packed file has been verified */
  rb_stamp sound;     /* its stamp before that began */
} rb_window;

/* Starts a zeroed window, after any byte order mark. Refuses a foreign format or a wrong encoding.
 * Borrows `path` and `encoding`, which is NULL for UTF-8. Close it even if this fails. */
bool rb_window_open(rb_window *window, const char *path, const char *encoding, bool verify,
                    rb_error *error);
/* Fails if the file is packed and damaged, unless it is a pipe or was opened without `verify`. A
 * format calls this before its first record, if `verifying` is RB_VERIFY_DUE. Opening leaves it
 * undone, because a saved position may show that there is no need. */
bool rb_window_verify(rb_window *window, rb_error *error);
/* Lengthens the window or sets `ended`, and may move the text. Fails with kind "input_changed" if
 * the file no longer starts with what was read from it. */
bool rb_window_fill(rb_window *window, rb_error *error);
rb_position rb_window_position(rb_window *window);
/* Moves forward to a saved position. Unless `same` comes back true, the window is of no more use.
 */
bool rb_window_resume(rb_window *window, const rb_position *saved, bool *same, rb_error *error);
/* How much of the file is behind, from 0 to 1; negative for a pipe. */
double rb_window_fraction(const rb_window *window);
void rb_window_close(rb_window *window);

static inline const char *rb_window_text(const rb_window *window) {
  return window->text.data + window->start;
}

static inline size_t rb_window_available(const rb_window *window) {
  return window->text.length - window->start;
}

/* Whether the window holds all of the line end that is `length` bytes in, if there is to be one. */
static inline bool rb_window_holds_line(const rb_window *window, size_t length) {
  size_t after_return = length + (rb_window_text(window)[length] == '\r');
  return window->ended || after_return < rb_window_available(window);
}

/* Whether all of the input has been passed, and its last line had no end. */
static inline bool rb_window_lacks_last_line_end(const rb_window *window) {
  if (!window->ended || rb_window_available(window) || !window->start) return false;
  return rb_window_text(window)[-1] != '\n' && rb_window_text(window)[-1] != '\r';
}

/* Passes `length` bytes and the line end that follows them. */
static inline void rb_window_pass_line(rb_window *window, size_t length) {
  window->start += length;
  window->passed.line++;
  if (rb_window_available(window) && *rb_window_text(window) == '\r') window->start++;
  if (rb_window_available(window) && *rb_window_text(window) == '\n') window->start++;
}

#endif
