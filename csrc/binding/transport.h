/* Opens a path for reading: a local file in C, and a URL through its store in rebatch/stores. */
#ifndef REBATCH_BINDING_TRANSPORT_H
#define REBATCH_BINDING_TRANSPORT_H

#include "streams/stream.h"

/* `state` is a lua_State. It gives NULL on failure, and never raises. A URL's stream runs Lua code,
 * so only Lua's own thread may read or close it. */
rb_stream *rb_lua_open_transport(void *state, const char *path, rb_error *error);

#endif
