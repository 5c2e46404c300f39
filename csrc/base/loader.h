/* Finds the transports, codecs and formats that lie in optional modules. */
#ifndef REBATCH_BASE_LOADER_H
#define REBATCH_BASE_LOADER_H

#include "base/error.h"

struct rb_stream;

typedef struct rb_loader {
  /* The part `name` of `module`, which lasts as long as the process. NULL on failure, which is
   * fatal and says what to install for the file at `path`. */
  const void *(*load)(void *context, const char *module, const char *name, const char *path,
                      rb_error *error);
  /* The transport for a path, which it borrows. NULL on failure. */
  struct rb_stream *(*open)(void *context, const char *path, rb_error *error);
  void *context;
} rb_loader;

#endif
