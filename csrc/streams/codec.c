#include "streams/codec.h"

#include <string.h>

/* The table of codecs. Each is defined in a file of its own. */
#define EACH_CODEC(X) X(rb_gzip)

#define DECLARE(codec) extern const rb_codec codec;
#define ADDRESS(codec) &(codec),
EACH_CODEC(DECLARE)
static const rb_codec *const codecs[] = {EACH_CODEC(ADDRESS) NULL};

const rb_codec *rb_codec_named(const char *name) {
  const rb_codec *const *codec = codecs;
  while (*codec && strcmp((*codec)->name, name) != 0) codec++;
  return *codec;
}

const rb_codec *rb_codec_recognising(const char *bytes, size_t length) {
  const rb_codec *const *codec = codecs;
  while (*codec && !(*codec)->recognises(bytes, length)) codec++;
  return *codec;
}
