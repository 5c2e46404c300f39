/* Text in another encoding, as UTF-8. */
#ifndef REBATCH_STREAMS_CONVERSION_H
#define REBATCH_STREAMS_CONVERSION_H

#include "streams/stream.h"

/* Borrows `encoding`. NULL on failure. Reading hands over all text before a bad byte, and then
 * fails with kind "encoding"; that message has no place in it, since lines are counted above. */
rb_stream *rb_conversion_open(rb_stream *source, const char *encoding, rb_error *error);
/* Whether the first text beyond ASCII that it has converted was valid UTF-8 before. */
bool rb_conversion_garbles_utf8(const rb_stream *stream);
/* Whether these few bytes are a line feed in `encoding`, after any byte order mark. NULL is UTF-8.
 * This tells what an encoding is like, whichever of its names it goes by. */
bool rb_is_line_feed(const char *encoding, const char *bytes, size_t length);

#endif
