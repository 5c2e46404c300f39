/* Parses one of the XML files that a workbook is a zip of. Every error here is fatal. */
#ifndef REBATCH_FORMATS_XLSX_PART_H
#define REBATCH_FORMATS_XLSX_PART_H

#include "formats/xml/metered.h"
#include "streams/archive/zip_file.h"

/* The longest text of a cell, or of a row. */
enum { RB_XLSX_MAX_TEXT = 16 << 20 };

typedef struct rb_xlsx_part rb_xlsx_part;

/* Names come without their prefixes. `end` may be NULL. */
typedef struct rb_xlsx_handlers {
  void (*start)(rb_xlsx_part *part, const char *name, const char **attributes);
  void (*end)(rb_xlsx_part *part, const char *name);
} rb_xlsx_handlers;

/* The owner zeroes it, and sets the first two. */
struct rb_xlsx_part {
  rb_zip_file *zip;
  void *context; /* for the handlers */

  rb_buffer text;   /* of the elements <t> and <v>, since a handler last cleared it */
  rb_error failure; /* a handler sets it to stop */
  bool has_ended;

  const char *name;
  const rb_xlsx_handlers *handlers;
  rb_metered xml;
  rb_buffer block;
  size_t depth;
  size_t ignored_depth;
  size_t text_start; /* of the element that is giving text */
  bool takes_text;
  bool is_paused;
};

/* Borrows `name`. Without `found`, a part that is missing is an error. */
bool rb_xlsx_part_open(rb_xlsx_part *part, const char *name, const rb_xlsx_handlers *handlers,
                       bool *found, rb_error *error);
/* Parses a block, or up to a pause. */
bool rb_xlsx_part_step(rb_xlsx_part *part, rb_error *error);
/* Opens it, and parses all of it. */
bool rb_xlsx_part_parse(rb_xlsx_part *part, const char *name, const rb_xlsx_handlers *handlers,
                        bool *found, rb_error *error);
void rb_xlsx_part_free(rb_xlsx_part *part);

/* For the handlers. The last gives "" for an attribute that is not there. */
void rb_xlsx_part_pause(rb_xlsx_part *part);
void rb_xlsx_part_fail(rb_xlsx_part *part, const char *damage);
const char *rb_xlsx_attribute(const char **attributes, const char *name);

static inline bool rb_xlsx_is(const char *name, const char *wanted) {
  return *name == *wanted && strcmp(name, wanted) == 0;
}

#endif
