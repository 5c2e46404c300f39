/* A workbook stores dates and times as numbers. Only a cell's style tells what it means. */
#ifndef REBATCH_FORMATS_XLSX_NUMBER_H
#define REBATCH_FORMATS_XLSX_NUMBER_H

#include "base/buffer.h"
#include "rows/value.h"

#include <stdint.h>

typedef enum rb_xlsx_style {
  RB_XLSX_NUMBER,
  RB_XLSX_DATE,
  RB_XLSX_TIMESTAMP,
  RB_XLSX_TIME,
  RB_XLSX_DURATION,
  RB_XLSX_PADDED, /* plus the count of digits, as a postal code has with "00000" */
} rb_xlsx_style;

typedef enum rb_xlsx_epoch {
  RB_XLSX_1900,      /* Excel's, which counts a 29 February 1900 */
  RB_XLSX_1900_CALC, /* LibreOffice's, which does not */
  RB_XLSX_1904,
} rb_xlsx_epoch;

uint8_t rb_xlsx_built_in_style(size_t id);
uint8_t rb_xlsx_style_of(const char *code);
/* Appends a number cell's field, as sheet.h describes it. */
void rb_xlsx_append_number(rb_buffer *out, const char *stored, uint8_t style, rb_xlsx_epoch epoch);

static inline bool rb_xlsx_starts_with_date(const rb_value *field) {
  return field->length >= 10 && field->bytes[4] == '-' && field->bytes[7] == '-';
}

/* A date and its midnight are the same number. */
static inline void rb_xlsx_drop_midnight(rb_value *field) {
  if (field->length == 19 && memcmp(field->bytes + 10, "T00:00:00", 9) == 0) field->length = 10;
}

#endif
