/* The zip codec, which reads one file of an archive. */
#include "base/text.h"
#include "streams/archive/codecs.h"
#include "streams/archive/zip_file.h"

#include <fnmatch.h>
#include <string.h>

enum { MOST_LISTED = 10, SHOWN_NAME_BYTES = 100 };

typedef struct member {
  rb_stream stream;
  rb_zip_file zip;
} member;

/* Some of the archive's files. */
typedef struct choice {
  size_t count;
  size_t last; /* its position among all */
  rb_buffer names;
} choice;

static void add(choice *chosen, size_t position, const char *name) {
  chosen->last = position;
  if (++chosen->count == MOST_LISTED + 1) rb_buffer_append_text(&chosen->names, ", ...");
  if (chosen->count > MOST_LISTED) return;
  rb_buffer_append_text(&chosen->names, chosen->count > 1 ? ", \"" : "\"");
  rb_append_printable(&chosen->names, name, strlen(name), SHOWN_NAME_BYTES);
  rb_buffer_append_byte(&chosen->names, '"');
}

static const char *base_name(const char *name) {
  const char *slash = strrchr(name, '/');
  return slash ? slash + 1 : name;
}

/* A Mac adds such files to what it packs. */
static bool is_hidden(const char *name) {
  return strncmp(base_name(name), "._", 2) == 0 || strcmp(base_name(name), ".DS_Store") == 0;
}

static bool matches(const char *pattern, const char *name) {
  return !pattern || fnmatch(pattern, name, FNM_CASEFOLD) == 0 ||
         fnmatch(pattern, base_name(name), FNM_CASEFOLD) == 0;
}

static bool refuse(const rb_zip_file *zip, const choice *all, const choice *matching,
                   rb_error *error) {
  const char *path = zip->source->path;
  if (!all->count)
    return rb_fail_fatal(error, "io", "%s is a zip archive with no file in it", path);
  if (!matching->count)
    return rb_fail_fatal(error, "io", "%s has no member like \"%s\", but has %s; mend `member`",
                         path, zip->options.member, rb_buffer_text(&all->names));
  return rb_fail_fatal(error, "io", "%s has %zu files to choose from: %s; set `member` to one",
                       path, matching->count, rb_buffer_text(&matching->names));
}

/* A name that is spelled out beats those that merely match it. */
static bool choose(rb_zip_file *zip, size_t *chosen, rb_error *error) {
  const char *pattern = zip->options.member;
  choice all = {0};
  choice matching = {0};
  choice exact = {0};
  const char *name = NULL;
  bool ok = rb_zip_rewind(zip, error);
  for (size_t position = 0; ok && (ok = rb_zip_next(zip, &name, error)) && name; position++) {
    if (pattern && strcmp(pattern, name) == 0) add(&exact, position, name);
    if (is_hidden(name)) continue;
    add(&all, position, name);
    if (matches(pattern, name)) add(&matching, position, name);
  }
  const choice *best = exact.count ? &exact : &matching;
  *chosen = best->last;
  ok = ok && (best->count == 1 || refuse(zip, &all, best, error));
  rb_buffer_free(&all.names);
  rb_buffer_free(&matching.names);
  rb_buffer_free(&exact.names);
  return ok;
}

static bool go_to_member(member *self, rb_error *error) {
  size_t chosen = 0;
  if (!choose(&self->zip, &chosen, error) || !rb_zip_rewind(&self->zip, error)) return false;
  for (size_t position = 0; position <= chosen; position++) {
    if (!rb_zip_next(&self->zip, &self->stream.member, error)) return false;
    if (!self->stream.member)
      return rb_fail_fatal(error, "input_changed", "%s was rewritten while it was being opened",
                           self->stream.path);
  }
  return true;
}

/* Where the header ends that the source starts with; 0 if it starts otherwise. */
static int64_t end_of_first_header(rb_stream *source) {
  enum { HEADER_BYTES = 30, NAME_LENGTH_AT = 26, EXTRA_LENGTH_AT = 28 };
  const uint8_t *head = (const uint8_t *)rb_stream_bytes(source);
  if (rb_stream_held(source) < HEADER_BYTES || memcmp(head, "PK\3\4", 4) != 0) return 0;
  return HEADER_BYTES + head[NAME_LENGTH_AT] + head[EXTRA_LENGTH_AT] +
         256 * (head[NAME_LENGTH_AT + 1] + head[EXTRA_LENGTH_AT + 1]);
}

static bool read_member(rb_stream *stream, rb_buffer *out, rb_error *error) {
  return rb_zip_read(&((member *)stream)->zip, out, error);
}

static void close_member(rb_stream *stream) {
  rb_zip_close(&((member *)stream)->zip);
}

static rb_stream *unpack(rb_stream *source, const rb_unpacking *options, rb_error *error) {
  static const rb_stream_methods methods = {.read = read_member, .close = close_member};
  member *self = rb_stream_new(sizeof *self, &methods, source->path, error);
  if (!self) return NULL;
  self->zip = (rb_zip_file){.source = source, .options = *options, .what = "zip file"};
  self->zip.first_header_end = end_of_first_header(source);
  if (go_to_member(self, error)) return &self->stream;
  rb_stream_close(&self->stream);
  return NULL;
}

const rb_codec rb_zip = {.unpack = unpack, .seeks = true};
