/* An output file on its way to its real name.
 *
 * A staging file has no position of its own: each call is given the extent that counts, and writes
 * from there. So undoing a write is forgetting it, and nothing is cut off before the file is
 * sealed, not even after a commit whose outcome is unknown. Every error here is fatal. */
#ifndef REBATCH_STREAMS_STAGING_H
#define REBATCH_STREAMS_STAGING_H

#include "streams/codec.h"

typedef struct rb_staging {
  const char *path; /* borrowed; NULL unless the file is open */
  int descriptor;
  bool locked;           /* false if another holds the lock; then the file may only be read */
  const rb_codec *codec; /* NULL unless the file is packed */
  void *packer;
  rb_buffer packed; /* on its way to the file */
} rb_staging;

/* Opens a zeroed rb_staging and tries its lock. Close it even if this fails. With a `target`, a
 * missing file is made, with the permissions of the file that it is to replace. */
bool rb_staging_open(rb_staging *file, const char *path, const char *target, const rb_codec *codec,
                     rb_error *error);
/* Fails with kind "output_changed" unless the file starts with `extent`. Copies that much to
 * `copy`, unless it is NULL. */
bool rb_staging_verify(rb_staging *file, const rb_extent *extent, rb_staging *copy,
                       rb_error *error);
bool rb_staging_append(rb_staging *file, rb_extent *extent, const char *text, size_t length,
                       rb_error *error);
bool rb_staging_sync(rb_staging *file, rb_error *error);
/* Opens a second hold on the file, which outlasts the first. `twin->path` must be set. */
bool rb_staging_duplicate(const rb_staging *file, rb_staging *twin, rb_error *error);
/* Ends a packed stream, cuts off what lies beyond the extent, and syncs. */
bool rb_staging_seal(rb_staging *file, rb_extent *extent, rb_error *error);
void rb_staging_close(rb_staging *file);

/* Makes the name of a file durable. The path is absolute. */
bool rb_sync_folder_of(const char *path, rb_error *error);
/* Renames a sealed file, durably. If it is gone, it has been published before. */
bool rb_publish(const char *path, const char *target, rb_error *error);

#endif
