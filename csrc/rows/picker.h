/* Takes named fields out of rows, whatever schema each has. */
#ifndef REBATCH_ROWS_PICKER_H
#define REBATCH_ROWS_PICKER_H

#include "rows/batch.h"

/* The caller provides `count` of each array, and sets `schema` to NULL before each batch. */
typedef struct rb_picker {
  size_t count;
  rb_value *names;
  rb_value *values; /* of the row last picked from; RB_ABSENT where it has no such field */
  size_t *positions;
  const rb_schema *schema; /* that `positions` are for */
  size_t matched;          /* how many of its fields are among `names` */
} rb_picker;

void rb_pick(rb_picker *picker, const rb_row *row);
/* The name of a field of that row which has a value and was not picked, or NULL. */
const rb_value *rb_unpicked(const rb_picker *picker, const rb_row *row);

#endif
