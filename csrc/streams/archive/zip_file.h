/* Goes through the files of a zip archive, by its directory. Every error here is fatal. */
#ifndef REBATCH_STREAMS_ARCHIVE_ZIP_FILE_H
#define REBATCH_STREAMS_ARCHIVE_ZIP_FILE_H

#include "streams/codec.h"

#include <locale.h>

/* The owner zeroes it, and sets the first three. */
typedef struct rb_zip_file {
  rb_stream *source; /* which can seek */
  rb_unpacking options;
  const char *what; /* for messages, such as "zip file" */
  struct archive *archive;
  struct archive_entry *entry;
  locale_t utf8;
  rb_buffer block;
  rb_error failure;         /* of the source, while libarchive was reading it */
  int64_t unpacked;         /* from all files so far */
  int64_t first_header_end; /* if the owner sets it, the first entry must have that header */
} rb_zip_file;

/* Goes to before the first file. */
bool rb_zip_rewind(rb_zip_file *zip, rb_error *error);
/* Goes to the next file, past any folders. `*name` lasts until the next move; NULL at the end. */
bool rb_zip_next(rb_zip_file *zip, const char **name, rb_error *error);
/* Appends at least one byte of that file, or none at its end, where it has been checked. */
bool rb_zip_read(rb_zip_file *zip, rb_buffer *out, rb_error *error);
void rb_zip_close(rb_zip_file *zip);

#endif
