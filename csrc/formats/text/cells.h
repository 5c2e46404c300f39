/* Typed values from the text of a file's cells. All strings here are borrowed. */
#ifndef REBATCH_FORMATS_TEXT_CELLS_H
#define REBATCH_FORMATS_TEXT_CELLS_H

#include "formats/json/decode.h"
#include "formats/text/scanner.h"
#include "rows/batch.h"
#include "rows/decimal.h"
#include "rows/numeral.h"
#include "rows/time.h"

typedef struct rb_cell_rule {
  rb_column column;
  size_t from;      /* the field, or the first character or byte, from 0 */
  size_t to;        /* fixed width: the position after its last */
  const char *path; /* where a record that nests has the value; may be NULL */
  rb_notation notation;
  rb_time_rule time; /* its format serves a blob too, and the cells own its zone */
  bool has_scale;    /* a decimal gets the column's `scale` places */
  bool rounds;
  rb_rounding rounding;
  bool required;
  bool empty_is_nil;
  bool quoted_is_text;   /* CSV: whatever it spells */
  bool has_unsaid_marks; /* no option gave its notation */
  bool filled;           /* some record has had a value here */
} rb_cell_rule;

typedef struct rb_line_size {
  size_t bytes;
  size_t characters;
} rb_line_size;

/* One of a file's several layouts. */
typedef struct rb_record_kind {
  rb_value name; /* which starts its records */
  size_t width;
  const rb_schema *schema;
  uint64_t generation; /* of the batch that it lies in */
  rb_line_size first_line;
} rb_record_kind;

typedef struct rb_cells {
  rb_cell_rule *rules; /* of the record in hand */
  size_t width;
  rb_cell_rule *all_rules; /* those of each kind in turn */
  size_t rule_count;
  rb_record_kind *kinds; /* NULL if all records are alike */
  size_t kind_count;
  rb_record_kind *kind; /* of the record in hand */
  rb_value *nulls;      /* spellings of no value */
  size_t null_count;
  bool trim;
  size_t header_fields; /* CSV: a record has this many fields, */
  size_t fewest_fields; /* or leaves out unnamed ones at the end, */
  size_t most_fields;   /* or adds empty ones */
  bool is_ragged;   /* fixed width: the last number is set to the left, and the line ends with it */
  rb_value heading; /* CSV: the header's line */
  size_t last_column; /* fixed width: the one, from 1, that ends the line */
  /* Fixed width: what the lines so far have been like. */
  rb_line_size first_line;
  bool some_end_there;
  bool some_run_on;
  rb_buffer scratch;
  rb_json_decoder json;
} rb_cells;

/* Makes zeroed rules and nulls, for the caller to fill. */
bool rb_cells_lay_out(rb_cells *cells, size_t width, size_t null_count, rb_error *error);
/* Likewise the kinds, which share out the rules. */
bool rb_cells_add_kinds(rb_cells *cells, size_t count, rb_error *error);
/* Takes the rules of the first kind whose name starts the text, or if `is_field`, is the text. */
bool rb_cells_choose_kind(rb_cells *cells, rb_value text, bool is_field, rb_error *error);
/* Converts a cell in place, from text that lies in the batch. */
bool rb_cells_convert(rb_cells *cells, rb_cell_rule *rule, rb_value *cell, rb_batch *batch,
                      rb_error *error);
/* The same for a string that is a value whatever it spells. */
void rb_cells_keep_text(const rb_cells *cells, rb_cell_rule *rule, rb_value *cell);
bool rb_cells_is_null(const rb_cells *cells, const rb_value *text);
void rb_cells_free(rb_cells *cells);

#endif
