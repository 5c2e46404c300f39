/* Knows files that are not text by their first bytes. */
#ifndef REBATCH_STREAMS_FOREIGN_H
#define REBATCH_STREAMS_FOREIGN_H

#include "base/error.h"

/* Bytes at a place in a file. */
typedef struct rb_mark {
  size_t offset;
  const char *bytes;
  size_t length;
} rb_mark;

#define RB_MARK(offset, bytes)                                                                     \
  { offset, bytes, sizeof(bytes) - 1 }

/* Whether a file that starts so has both marks. The second may be zeroed. */
bool rb_has_marks(const char *head, size_t length, const rb_mark marks[2]);
/* What a file that starts so is, if neither a codec nor a reader of text can take it; or NULL. */
const char *rb_foreign_name(const char *head, size_t length);
/* Fails fatally, with kind "parse", if it has such a name. `expected` is such as "text". */
bool rb_refuse_foreign(const char *path, const char *head, size_t length, const char *expected,
                       rb_error *error);

/* Advice for a spreadsheet of another format. */
extern const char rb_convert_to_xlsx[];

#endif
