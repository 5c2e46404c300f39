#include "streams/codec.h"

#include "streams/foreign.h"

#include <inttypes.h>
#include <string.h>

enum { DEFAULT_MAX_EXPANSION = 500, FREE_EXPANSION_BYTES = 64 << 20 };

extern const rb_codec rb_gzip;

/* The table of codecs. One that is not built in is the part of its name in `module`. */
static const struct {
  const char *name;
  const rb_codec *built_in;
  const char *module;
  rb_mark marks[2];
} codecs[] = {
    {"gzip", &rb_gzip, NULL, {RB_MARK(0, "\x1F\x8B")}},
    {"zstd", NULL, "archive", {RB_MARK(0, "\x28\xB5\x2F\xFD")}},
    {"zstd", NULL, "archive", {RB_MARK(0, "P*M\x18")}},
    {"bzip2", NULL, "archive", {RB_MARK(0, "BZh"), RB_MARK(4, "1AY&SY")}},
    {"bzip2", NULL, "archive", {RB_MARK(0, "BZh"), RB_MARK(4, "\x17rE8P\x90")}},
    {"xz", NULL, "archive", {RB_MARK(0, "\3757zXZ\0")}},
    {"zip", NULL, "archive", {RB_MARK(0, "PK\3\4")}},
    {"zip", NULL, "archive", {RB_MARK(0, "PK\5\6")}},
    {"zip", NULL, "archive", {RB_MARK(0, "PK\7\10")}},
};

const char *rb_codec_recognising(const char *head, size_t length) {
  if (rb_foreign_name(head, length)) return NULL; /* a workbook is a zip file too */
  for (size_t index = 0; index < RB_COUNT(codecs); index++)
    if (rb_has_marks(head, length, codecs[index].marks)) return codecs[index].name;
  return NULL;
}

const rb_codec *rb_codec_named(const char *name, const char *path, const rb_loader *loader,
                               rb_error *error) {
  for (size_t index = 0; index < RB_COUNT(codecs); index++) {
    if (strcmp(codecs[index].name, name) != 0) continue;
    if (codecs[index].built_in) return codecs[index].built_in;
    if (loader->load) return loader->load(loader->context, codecs[index].module, name, path, error);
  }
  rb_fail_fatal(error, "io", "%s is a %s file, which cannot be used here", path, name);
  return NULL;
}

bool rb_check_expansion(const rb_stream *source, int64_t unpacked, const rb_unpacking *options,
                        rb_error *error) {
  int64_t most = options->max_expansion ? options->max_expansion : DEFAULT_MAX_EXPANSION;
  int64_t taken = source->fetched - (int64_t)rb_stream_held(source);
  if ((unpacked - FREE_EXPANSION_BYTES) / most <= taken) return true;
  return rb_fail_fatal(error, "io",
                       "%s unpacks to over %" PRId64 " times its size, which hardly any real file"
                       " does; if you trust it, raise `max_expansion`",
                       source->path, most);
}
