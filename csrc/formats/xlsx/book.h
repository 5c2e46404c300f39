/* What a workbook's sheets have in common. Every error here is fatal. */
#ifndef REBATCH_FORMATS_XLSX_BOOK_H
#define REBATCH_FORMATS_XLSX_BOOK_H

#include "formats/xlsx/number.h"
#include "formats/xlsx/part.h"
#include "rows/value.h"

enum { RB_XLSX_MAX_FORMAT_ID = 65535 };

/* Its strings are places in the book's `names`. */
typedef struct rb_xlsx_sheet {
  size_t name;
  size_t id;
  size_t part; /* 0 if it has no cells, as a chart has none */
  bool is_hidden;
} rb_xlsx_sheet;

typedef struct rb_xlsx_book {
  rb_zip_file zip;
  rb_xlsx_part part;
  rb_buffer names; /* each ends in a NUL, and the first is empty */
  rb_buffer sheets;
  size_t main_part, strings_part, styles_part;
  rb_xlsx_epoch epoch;
  bool is_uncalculated;  /* it asks to be calculated when it is opened */
  rb_buffer styles;      /* an rb_xlsx_style for each of the cells' formats */
  rb_buffer strings;     /* the texts that cells refer to, */
  rb_buffer string_ends; /* and a uint32_t for each */

  uint8_t format_styles[RB_XLSX_MAX_FORMAT_ID + 1];
  bool is_in_list; /* of the formats, or of the cells' styles */
} rb_xlsx_book;

/* Starts a zeroed book, and lists its sheets. Close it even if this fails. */
bool rb_xlsx_book_open(rb_xlsx_book *book, rb_stream *source, const rb_unpacking *options,
                       rb_error *error);
/* Reads the styles and the shared strings, wherever in the archive they are. */
bool rb_xlsx_book_load(rb_xlsx_book *book, rb_error *error);
/* RB_ABSENT if there is no such string. */
rb_value rb_xlsx_book_string(const rb_xlsx_book *book, size_t index);
void rb_xlsx_book_close(rb_xlsx_book *book);

static inline rb_xlsx_sheet *rb_xlsx_sheets(const rb_xlsx_book *book, size_t *count) {
  *count = book->sheets.length / sizeof(rb_xlsx_sheet);
  return (rb_xlsx_sheet *)book->sheets.data;
}

#endif
