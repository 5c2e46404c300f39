/* The transport for local files and pipes. */
#ifndef REBATCH_STREAMS_FILE_H
#define REBATCH_STREAMS_FILE_H

#include "streams/stream.h"

/* NULL on failure. */
rb_stream *rb_file_open(const char *path, rb_error *error);

#endif
