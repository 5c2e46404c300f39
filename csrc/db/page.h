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

  bool hides_last; /* of those `width` columns, which is then only a key */
  bool *omitted;   /* NULL, or for each row whether it is passed over */
  size_t given;    /* or passed over */
  size_t digested;
  uint64_t generation; /* of the batch that `schema` lies in */
  const rb_schema *schema;
  rb_buffer scratch;
  rb_json_decoder json;
} rb_page;

typedef enum rb_key_fault {
  RB_KEYS_SOUND,
  RB_KEY_NULL,
  RB_KEY_DUPLICATE,
  RB_KEYS_ALIKE, /* only the database knows whether its collation tells them apart */
} rb_key_fault;

typedef struct rb_page_key {
  const size_t *columns;
  size_t width;
  bool is_ranked; /* the page's last column is each row's rank; if not, keys are SQLite's */
} rb_page_key;

/* Finds the first row whose key is NULL, or may repeat the one before. */
rb_key_fault rb_page_check_keys(const rb_page *page, const rb_page_key *key, size_t *row);
/* A hash of a row's names and values. Neither a NULL nor the order of the columns counts. */
uint64_t rb_page_digest(const rb_page *page, size_t row);
void rb_page_begin(rb_page *page);
/* Leaves it a source that has nothing more to give. */
void rb_page_free(rb_page *page);

#endif
