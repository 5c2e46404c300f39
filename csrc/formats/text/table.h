/* A CSV or fixed-width file as a stream of typed records. All strings here are borrowed. */
#ifndef REBATCH_FORMATS_TEXT_TABLE_H
#define REBATCH_FORMATS_TEXT_TABLE_H

#include "base/records.h"
#include "formats/text/parser.h"
#include "rows/numeral.h"
#include "rows/time.h"

typedef enum rb_column_type {
  RB_COLUMN_STRING,
  RB_COLUMN_INTEGER,
  RB_COLUMN_NUMBER,
  RB_COLUMN_BOOLEAN,
  RB_COLUMN_DATE,
} rb_column_type;

typedef struct rb_column {
  rb_column_type type;
  size_t from; /* the field or the first character, from 0 */
  size_t to;   /* fixed width: the character after the last */
  const char *format;
  bool required;
  bool empty_is_nil;
  bool filled; /* some record has had a value here */
  char date[RB_DATE_LENGTH];
} rb_column;

typedef struct rb_table {
  rb_records records;
  rb_parser parser;
  rb_notation notation;
  rb_column *columns;
  rb_value *names;
  rb_value *values;
  rb_value *nulls; /* spellings of no value */
  size_t null_count;
  size_t header_fields; /* CSV: a record has this many fields, */
  size_t fewest_fields; /* or leaves out unnamed ones at the end, */
  size_t most_fields;   /* or adds empty ones */
  rb_buffer scratch;
} rb_table;

/* Makes zeroed columns, names and nulls, for the caller to fill. */
bool rb_table_lay_out(rb_table *table, bool fixed_width, size_t width, size_t null_count,
                      rb_error *error);
void rb_table_close(rb_table *table);

#endif
