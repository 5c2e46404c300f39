/* The declared columns of a JSON record. */
#ifndef REBATCH_FORMATS_JSON_COLUMNS_H
#define REBATCH_FORMATS_JSON_COLUMNS_H

#include "formats/format.h"

/* Makes the record's row from the reader's tree, which was decoded as exact. */
bool rb_json_convert_columns(rb_file_reader *reader, rb_batch *batch, rb_record *record,
                             rb_error *error);

#endif
