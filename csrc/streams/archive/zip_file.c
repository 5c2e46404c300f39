#include "streams/archive/zip_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

static la_ssize_t read_source(struct archive *archive, void *context, const void **bytes) {
  (void)archive;
  rb_zip_file *zip = context;
  rb_buffer_clear(&zip->block);
  if (!rb_stream_read(zip->source, &zip->block, &zip->failure)) return ARCHIVE_FATAL;
  *bytes = zip->block.data;
  return (la_ssize_t)zip->block.length;
}

static la_int64_t seek_source(struct archive *archive, void *context, la_int64_t offset,
                              int whence) {
  (void)archive;
  rb_stream *source = ((rb_zip_file *)context)->source;
  int64_t reached = source->methods->seek(source, offset, whence);
  return reached < 0 ? ARCHIVE_FATAL : reached;
}

static bool fail(rb_zip_file *zip, rb_error *error) {
  if (zip->failure.kind[0]) {
    rb_error_move(error, &zip->failure);
    return false;
  }
  const char *cause = archive_error_string(zip->archive);
  if (!cause) cause = "its directory is wrong";
  return rb_fail_fatal(error, "io", "%s is a damaged %s (%.*s); get a good copy and restart",
                       zip->source->path, zip->what, (int)strcspn(cause, "\n"), cause);
}

bool rb_zip_rewind(rb_zip_file *zip, rb_error *error) {
  archive_read_free(zip->archive);
  zip->archive = archive_read_new();
  if (!zip->archive || archive_read_support_format_zip_seekable(zip->archive) != ARCHIVE_OK)
    return rb_fail_memory(error);
  archive_read_set_read_callback(zip->archive, read_source);
  archive_read_set_seek_callback(zip->archive, seek_source);
  archive_read_set_callback_data(zip->archive, zip);
  seek_source(zip->archive, zip, 0, SEEK_SET);
  if (archive_read_open1(zip->archive) == ARCHIVE_OK) return true;
  if (zip->failure.kind[0]) return fail(zip, error);
  return rb_fail_fatal(error, "io",
                       "%s is a truncated or damaged %s, with no directory at its end; get all of"
                       " it and restart",
                       zip->source->path, zip->what);
}

/* libarchive spells names in the thread's locale, and drops those that it cannot. */
static int next_entry(rb_zip_file *zip, const char **name) {
  if (!zip->utf8) zip->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
  locale_t before = uselocale(zip->utf8);
  int status = archive_read_next_header(zip->archive, &zip->entry);
  *name = status == ARCHIVE_OK ? archive_entry_pathname(zip->entry) : NULL;
  uselocale(before);
  return status;
}

/* Of archives that were joined, libarchive finds only the last. It reads a link with its header. */
static bool check_first_entry(rb_zip_file *zip, rb_error *error) {
  int64_t end = zip->first_header_end;
  zip->first_header_end = 0;
  return !end || archive_entry_filetype(zip->entry) == AE_IFLNK ||
         archive_filter_bytes(zip->archive, 0) <= end ||
         rb_fail_fatal(error, "io",
                       "%s starts with files that its directory lacks, as where zip archives were"
                       " joined; read each by itself",
                       zip->source->path);
}

bool rb_zip_next(rb_zip_file *zip, const char **name, rb_error *error) {
  do {
    if (next_entry(zip, name) == ARCHIVE_EOF) return true;
    if (!*name) return fail(zip, error);
    if (!check_first_entry(zip, error)) return false;
  } while (archive_entry_filetype(zip->entry) != AE_IFREG);
  return true;
}

/* A wrong checksum is only a warning to libarchive, so anything but success is damage. */
bool rb_zip_read(rb_zip_file *zip, rb_buffer *out, rb_error *error) {
  if (archive_entry_is_encrypted(zip->entry))
    return rb_fail_fatal(error, "io", "%s has a password; unpack it, and read the result",
                         zip->source->path);
  if (!rb_buffer_reserve(out, RB_BLOCK_SIZE)) return rb_fail_memory(error);
  la_ssize_t count = archive_read_data(zip->archive, out->data + out->length, RB_BLOCK_SIZE);
  if (count < 0) {
    const char *cause = archive_error_string(zip->archive);
    if (!cause || !strstr(cause, "Unsupported ZIP compression")) return fail(zip, error);
    return rb_fail_fatal(error, "io", "%s cannot be read (%s); unpack it, and read the result",
                         zip->source->path, cause);
  }
  out->length += (size_t)count;
  out->data[out->length] = '\0';
  zip->unpacked += count;
  return rb_check_expansion(zip->source, zip->unpacked, &zip->options, error);
}

void rb_zip_close(rb_zip_file *zip) {
  archive_read_free(zip->archive);
  if (zip->utf8) freelocale(zip->utf8);
  rb_buffer_free(&zip->block);
  rb_error_free(&zip->failure);
  *zip = (rb_zip_file){0};
}
