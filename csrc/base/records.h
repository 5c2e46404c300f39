/* A stream of flat records. A built-in reader offers one, so that the chunk loop can take its items
 * with no Lua call, and hand them to a table without ever making Lua tables of them. */
#ifndef REBATCH_BASE_RECORDS_H
#define REBATCH_BASE_RECORDS_H

#include "base/error.h"
#include "rows/value.h"

typedef struct rb_records {
  size_t width;
  const rb_value *names; /* `width` field names, fixed once the reader is open */
  /* Sets `values` to the next record's `width` values, valid until the next call, or to NULL at the
   * end. A missing field is RB_ABSENT. After an error that is not fatal, the bad record is behind.
   */
  bool (*next)(struct rb_records *records, const rb_value **values, rb_error *error);
} rb_records;

#endif
