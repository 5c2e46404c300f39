/* CSV records that are read as the options say, but may have been meant otherwise. */
#ifndef REBATCH_FORMATS_CSV_DOUBTS_H
#define REBATCH_FORMATS_CSV_DOUBTS_H

#include "formats/format.h"

/* Both are about the parser's last record. The second needs its converted cells. */
void rb_csv_doubt_quotes(rb_file_reader *reader);
void rb_csv_doubt_cells(rb_file_reader *reader, const rb_value *cells);
/* For a record with more fields than the header names. */
void rb_csv_doubt_unnamed(rb_file_reader *reader);

#endif
