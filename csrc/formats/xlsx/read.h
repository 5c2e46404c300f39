/* Rows from a sheet of a workbook. */
#ifndef REBATCH_FORMATS_XLSX_READ_H
#define REBATCH_FORMATS_XLSX_READ_H

#include "formats/format.h"

extern const rb_format rb_xlsx_format;

#endif
