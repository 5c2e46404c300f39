/* The bytes of an input file or pipe, unpacked if they are gzip. Every error here is fatal. */
#ifndef REBATCH_STREAMS_INPUT_H
#define REBATCH_STREAMS_INPUT_H

#include "base/error.h"

#include <zlib.h>

/* The fuzzers make it tiny, so that short inputs cross many boundaries. */
#ifndef RB_BLOCK_SIZE
#define RB_BLOCK_SIZE 65536
#endif

/* Inode, size, mtime and ctime as text. Equal stamps mean an untouched file, unless they are empty,
 * which they are while the file is so new that another write could leave its times as they are. */
typedef struct rb_stamp {
  char text[128];
} rb_stamp;

typedef struct rb_input {
  const char *path; /* borrowed; NULL unless the input is open */
  int descriptor;
  bool is_pipe; /* or anything else that cannot be read twice */
  bool is_gzip;
  bool within_member;
  int64_t size;   /* as of the last stamp */
  int64_t offset; /* of the next byte to load from the file */
  rb_buffer loaded;
  z_stream unpacker; /* next_in and avail_in mark what is left of `loaded`, for any file */
} rb_input;

bool rb_input_open(rb_input *input, const char *path, rb_error *error);
/* Starts on the file that `other` has open, even if its path now names another. */
bool rb_input_open_again(rb_input *input, const rb_input *other, rb_error *error);
/* Appends at least one byte, or none at the end. */
bool rb_input_read(rb_input *input, rb_buffer *out, rb_error *error);
/* For a file that is neither a pipe nor gzip. */
void rb_input_seek(rb_input *input, int64_t offset);
rb_stamp rb_input_stamp(rb_input *input);
void rb_input_close(rb_input *input);

#endif
