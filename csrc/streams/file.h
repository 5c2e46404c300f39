/* The transport for local files and pipes. */
#ifndef REBATCH_STREAMS_FILE_H
#define REBATCH_STREAMS_FILE_H

#include "streams/stream.h"

#include <time.h>

/* NULL on failure. */
rb_stream *rb_file_open(const char *path, rb_error *error);
/* Whether any change after `now` would give a file a later time than `changed`. */
bool rb_file_time_is_past(struct timespec changed, struct timespec now);

#endif
