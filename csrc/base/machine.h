/* Who and where this process is. */
#ifndef REBATCH_BASE_MACHINE_H
#define REBATCH_BASE_MACHINE_H

#include "base/buffer.h"

void rb_append_host_name(rb_buffer *out);
/* user@host */
void rb_append_operator(rb_buffer *out);
/* Resolves symbolic links in as much of the path as exists. */
void rb_append_absolute_path(rb_buffer *out, const char *path);

#endif
