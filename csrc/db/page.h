/* One page of a query's result, as a source. */
#ifndef REBATCH_DB_PAGE_H
#define REBATCH_DB_PAGE_H

#include "formats/json/decode.h"
#include "rows/batch.h"

/* Its owner zeroes it, fills `rows`, and sets the three fields after that. */
typedef struct rb_page {
  rb_source source;
  rb_rows rows;
  size_t width; /* the first so many columns are the item's, and the rest the reader's own */
  size_t count; /* the first so many rows are given */
  rb_exactness exactness;

  size_t given;
  uint64_t generation; /* of the batch that `schema` lies in */
  const rb_schema *schema;
  rb_buffer scratch;
  rb_json_decoder json;
} rb_page;

void rb_page_begin(rb_page *page);
/* Leaves it a source that has nothing more to give. */
void rb_page_free(rb_page *page);

#endif
