/* Stacks the streams that turn a path into UTF-8: a transport, the codec that its first bytes call
 * for, and a conversion. Every error here is fatal. */
#ifndef REBATCH_STREAMS_INPUT_H
#define REBATCH_STREAMS_INPUT_H

#include "streams/codec.h"

enum { RB_ENCODING_NAME_SIZE = 48 };

/* Writes the encoding that a file which starts so declares. It leaves `name` empty for UTF-8. */
typedef bool (*rb_encoding_finder)(const char *head, size_t length,
                                   char name[RB_ENCODING_NAME_SIZE], rb_error *error);

typedef struct rb_input {
  /* The owner may set these before it opens the input, and `codec` if the file must have that. */
  rb_unpacking unpacking;
  rb_loader loader;                 /* used only while it is opened */
  rb_encoding_finder find_encoding; /* asked if no encoding is given */

  const char *path;      /* borrowed; NULL unless the input is open */
  const char *encoding;  /* borrowed; NULL for UTF-8 */
  bool is_pipe;          /* or anything else that cannot be read twice */
  const rb_codec *codec; /* NULL unless it is packed */
  int64_t size;          /* as of the last stamp */
  rb_stamp first_stamp;  /* from before any byte was read */
  rb_stream *transport;  /* NULL if it is another input's */
  rb_stream *stored;     /* one pass over the transport */
  rb_stream *unpacked;   /* NULL without a codec */
  rb_stream *converted;  /* NULL without an encoding */
  char found_encoding[RB_ENCODING_NAME_SIZE];
} rb_input;

/* Starts a zeroed input, and refuses a foreign format or a wrong encoding. Close it even if this
 * fails. */
bool rb_input_open(rb_input *input, const char *path, const char *encoding, rb_error *error);
/* The same, for the bytes as they are stored. */
bool rb_input_open_stored(rb_input *input, const char *path, rb_error *error);
/* Starts on the file that `other` has open, even if its path has come to name another. `other` is
 * no pipe, and must be closed last. */
bool rb_input_open_again(rb_input *input, const rb_input *other, rb_error *error);
/* Appends at least one byte, or none at the end. */
bool rb_input_read(rb_input *input, rb_buffer *out, rb_error *error);
/* Unpacks the file from `*offset` to its end, only to see that it is sound, and moves `*offset`
 * there. For a packed file that is no pipe. */
bool rb_input_verify(const rb_input *input, int64_t *offset, rb_error *error);
/* How many of the stored bytes are behind. */
int64_t rb_input_offset(const rb_input *input);
/* For a file that has no codec and no encoding, and is no pipe. */
void rb_input_seek(rb_input *input, int64_t offset);
rb_stamp rb_input_stamp(rb_input *input);
void rb_input_close(rb_input *input);

#endif
