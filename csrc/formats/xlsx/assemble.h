/* Makes a workbook of one sheet from a spool, which encode.h describes. */
#ifndef REBATCH_FORMATS_XLSX_ASSEMBLE_H
#define REBATCH_FORMATS_XLSX_ASSEMBLE_H

#include "base/error.h"
#include "rows/value.h"

typedef struct rb_xlsx_order {
  rb_value top;      /* cells that precede the spool's */
  const char *spool; /* a path */
  int64_t length;    /* how much of that file counts */
  const char *sheet;
  const char *path; /* to write */
} rb_xlsx_order;

/* Equal orders give equal bytes. The error is fatal, and its message is only the cause. */
bool rb_xlsx_assemble(const rb_xlsx_order *order, rb_error *error);

#endif
