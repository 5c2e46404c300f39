/* A source that gives another's records with the names and types that inference chose. */
#ifndef REBATCH_FORMATS_TYPING_H
#define REBATCH_FORMATS_TYPING_H

#include "formats/text/cells.h"

/* What goes with each rule of the cells. Its strings are borrowed. */
typedef struct rb_typing_rule {
  rb_value field;     /* its name in the inner source */
  unsigned shapes;    /* all that text may have; 0 for any text that can be converted */
  const char *misfit; /* words that follow other text in a message */
  bool is_inferred;   /* from this very input, which has changed if a value does not fit */
  bool is_of_sheet;   /* its floats count as a spreadsheet shows them, and its dates may be ISO */
} rb_typing_rule;

/* Its owner zeroes it, lays it out, and fills the rules. One of RB_COLUMN_ANY only renames. */
typedef struct rb_typing {
  rb_source source;
  rb_source *inner;
  rb_cells cells;
  rb_typing_rule *rules;

  const rb_schema *inner_schema; /* that the following are for, in a batch of `generation` */
  uint64_t generation;
  const rb_schema *schema;
  size_t *positions; /* each field's rule; the cells' width if it has none */
} rb_typing;

bool rb_typing_lay_out(rb_typing *typing, size_t width, rb_error *error);
void rb_typing_free(rb_typing *typing);

#endif
