/* Rows into a statement of the user's, one run for each. */
#ifndef REBATCH_SINKS_STATEMENT_H
#define REBATCH_SINKS_STATEMENT_H

#include "engine/path.h"
#include "rows/picker.h"

typedef struct rb_statement_sink {
  rb_sink sink;
  const char *given; /* the statement as the user wrote it; borrowed */
  rb_buffer sql;     /* with ? for each :name */
  rb_picker fields;
  bool has_positional;
  int64_t expected_rows; /* that each run changes; negative for any number */
} rb_statement_sink;

/* Starts a zeroed sink. Free it even if this fails. */
bool rb_statement_sink_begin(rb_statement_sink *statement, const rb_syntax *syntax, const char *sql,
                             rb_error *error);
void rb_statement_sink_free(rb_statement_sink *statement);

#endif
