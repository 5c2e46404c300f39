/* Rows as a spool, from which assemble.c makes a workbook. This needs no library, and is part of
 * the core.
 *
 * A spool is a run of cells. Each is a byte for its kind, four for its length with the lowest
 * first, and its text. An unfinished step keeps one on disk, so this layout is a stored format. */
#ifndef REBATCH_FORMATS_XLSX_ENCODE_H
#define REBATCH_FORMATS_XLSX_ENCODE_H

#include "rows/picker.h"

#include <string.h>

enum { RB_XLSX_CELL_HEAD = 5, RB_XLSX_MAX_CHARACTERS = 32767 };

typedef enum rb_xlsx_kind {
  RB_XLSX_CELL_EMPTY = '_',
  RB_XLSX_CELL_TEXT = 't',
  RB_XLSX_CELL_HEADING = 'h',
  RB_XLSX_CELL_FLOAT = 'f',
  RB_XLSX_CELL_DIGITS = 'n', /* shown with the places that it has */
  RB_XLSX_CELL_BOOLEAN = 'b',
  RB_XLSX_CELL_TIME = 'd', /* text that is a date or a timestamp, if a cell can hold it as one */
  RB_XLSX_ROW_END = '\n',
} rb_xlsx_kind;

typedef struct rb_xlsx_encoder {
  rb_picker *columns;
  const char *text_kinds; /* for each of the columns, the kind that its text is to have */
  bool complete;          /* an item may have no field beyond the columns */
  bool rounds_floats;     /* to the 16 digits that libxlsxwriter writes; else they become text */
  bool has_float_as_text; /* is set once one has */
  bool has_empty_row;
} rb_xlsx_encoder;

bool rb_xlsx_append_items(rb_buffer *out, const rb_item *items, size_t count,
                          rb_xlsx_encoder *encoder, rb_error *error);

/* libxlsxwriter would take such a text for markup, unless it is given in two pieces. */
static inline bool rb_xlsx_is_like_markup(const char *text, size_t length) {
  return length >= 7 && memcmp(text, "<r>", 3) == 0 && memcmp(text + length - 4, "</r>", 4) == 0;
}

#endif
