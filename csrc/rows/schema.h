/* The names and types of a row's fields. */
#ifndef REBATCH_ROWS_SCHEMA_H
#define REBATCH_ROWS_SCHEMA_H

#include "rows/value.h"

typedef enum rb_column_type {
  RB_COLUMN_ANY, /* only its values tell */
  RB_COLUMN_STRING,
  RB_COLUMN_INTEGER,
  RB_COLUMN_NUMBER,
  RB_COLUMN_BOOLEAN,
  RB_COLUMN_DATE,
  RB_COLUMN_DECIMAL,
  RB_COLUMN_TIMESTAMP,
  RB_COLUMN_BLOB,
  RB_COLUMN_JSON,
} rb_column_type;

#define RB_COLUMN_TYPE_NAMES                                                                       \
  "any", "string", "integer", "number", "boolean", "date", "decimal", "timestamp", "blob", "json"

typedef struct rb_column {
  rb_value name; /* text that ends in a NUL; an item that is a list has integers */
  rb_column_type type;
  int precision; /* of a decimal, with its `scale`; 0 if it has no bound */
  int scale;
  bool zoned;          /* a timestamp that names an instant */
  bool verbatim;       /* JSON that is stored as it was spelled */
  bool is_ordinal;     /* text that sorts by a number that stands for it, as an ENUM does */
  bool has_void_dates; /* its database lets it hold 0000-00-00, which is no day */
} rb_column;

/* What the reader's option `exact` says. */
typedef enum rb_exactness { RB_EXACT_UNSAID, RB_INEXACT, RB_EXACT } rb_exactness;

typedef struct rb_schema {
  rb_column *columns;
  size_t width;
  size_t read_width; /* the first so many are the source's, and a processor added the rest */
  rb_exactness exactness;
  bool is_whole;  /* the item is no table of fields, but its one cell */
  bool is_stored; /* a blank is a database's NULL */
} rb_schema;

/* The position of a field; the schema's width if it has none of that name. */
static inline size_t rb_schema_find(const rb_schema *schema, const rb_value *name) {
  size_t index = schema->is_whole ? schema->width : 0;
  while (index < schema->width && rb_compare_values(&schema->columns[index].name, name)) index++;
  return index;
}

#endif
