/* The codecs of the module rebatch.archive. */
#ifndef REBATCH_STREAMS_ARCHIVE_CODECS_H
#define REBATCH_STREAMS_ARCHIVE_CODECS_H

#include "streams/codec.h"

extern const rb_codec rb_bzip2, rb_xz, rb_zip, rb_zstd;

#endif
