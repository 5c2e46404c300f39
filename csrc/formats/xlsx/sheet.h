/* A workbook's sheet as text, so that it is pinned and resumed as any other file is.
 *
 * The text is CSV, with a record for each row, empty rows included. A cell of text is always in
 * quotes. No other is: a number, `true` or `false`, an ISO date or time, or an error such as #N/A.
 */
#ifndef REBATCH_FORMATS_XLSX_SHEET_H
#define REBATCH_FORMATS_XLSX_SHEET_H

#include "streams/codec.h"

extern const rb_codec rb_xlsx_sheet_codec;

#endif
