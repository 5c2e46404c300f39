/* Knows files that are not text by their first bytes. */
#ifndef REBATCH_STREAMS_FOREIGN_H
#define REBATCH_STREAMS_FOREIGN_H

#include "base/error.h"

/* Fails fatally, with kind "parse" and the format's name, if a file that starts so is no text. */
bool rb_refuse_foreign(const char *path, const char *head, size_t length, rb_error *error);

#endif
