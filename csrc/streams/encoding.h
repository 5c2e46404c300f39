/* Notices an `encoding` that a file's first bytes contradict. It never chooses one. */
#ifndef REBATCH_STREAMS_ENCODING_H
#define REBATCH_STREAMS_ENCODING_H

#include "base/error.h"

/* Fails fatally, with kind "encoding", if a file that starts so is not in `encoding`. NULL is
 * UTF-8. */
bool rb_check_encoding(const char *path, const char *head, size_t length, const char *encoding,
                       rb_error *error);

#endif
