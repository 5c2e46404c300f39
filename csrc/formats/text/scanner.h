/* Finds the ends of lines and CSV fields, many bytes at a time. The text must be followed by
 * RB_WINDOW_PADDING line feeds. */
#ifndef REBATCH_FORMATS_TEXT_SCANNER_H
#define REBATCH_FORMATS_TEXT_SCANNER_H

#include "rows/value.h"

enum { RB_MAX_COLUMNS = 10000, RB_MAX_DELIMITER_SIZE = 8 };

typedef struct rb_dialect {
  char delimiter[RB_MAX_DELIMITER_SIZE];
  size_t delimiter_length; /* 0 where a record is one field */
  bool trim;               /* spaces may come before an opening quote */
  char quote;              /* 0 for none */
  char escape;             /* 0 for none */
} rb_dialect;

typedef struct rb_field {
  const char *bytes; /* without the enclosing quotes */
  size_t length;
  bool quoted;
  bool has_escapes; /* or doubled quotes */
} rb_field;

typedef enum rb_split_result {
  RB_SPLIT_DONE,
  RB_SPLIT_UNCLOSED_QUOTE,
  RB_SPLIT_TEXT_AFTER_QUOTE,
  RB_SPLIT_TOO_WIDE,
} rb_split_result;

typedef struct rb_split {
  rb_field *fields; /* room for RB_MAX_COLUMNS; after a bad quote, fields[count] is the bad one */
  size_t count;
  size_t length; /* up to the line end at which scanning stopped */
  bool spans_lines;
  bool has_space_before_quote; /* which therefore opens no field */
  bool has_escapes;            /* in any field */
} rb_split;

/* Splits the record that starts at `text`. */
rb_split_result rb_split_record(const char *text, size_t available, const rb_dialect *dialect,
                                rb_split *split);
/* Writes a field's text without its escapes, and returns the length. */
size_t rb_unescape(const rb_field *field, const rb_dialect *dialect, char *out);
/* The bytes before the next CR or LF. */
size_t rb_line_length(const char *text);
/* CRLF counts as one, where its LF is. */
int64_t rb_count_line_ends(const char *text, size_t length);

#endif
