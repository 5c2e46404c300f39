/* What the values of each field of a whole input are like. Its memory grows only with the fields.
 *
 * A *reading* is one way to take text for a value: a notation of numbers, or a format of times. A
 * field starts with all of them, and each value strikes out those that it does not fit. */
#ifndef REBATCH_ROWS_CENSUS_H
#define REBATCH_ROWS_CENSUS_H

#include "rows/batch.h"
#include "rows/shape.h"

enum { RB_MOST_READINGS = 64, RB_MOST_FIELDS = 10000 };

typedef enum rb_family { RB_NUMBERS, RB_TIMES, RB_FAMILIES } rb_family;

typedef struct rb_readings {
  uint64_t left;                     /* a bit for each that fits all values that fit any */
  uint16_t shapes[RB_MOST_READINGS]; /* of all those values together, in each */
  bool has_misfit;                   /* some text fits none, which ends the search */
  bool insists;                      /* unless this is set */
} rb_readings;

typedef struct rb_tally {
  rb_value name;
  unsigned kinds; /* a bit for each rb_type of value */
  unsigned typed; /* the shapes of the values that are numbers already */
  rb_readings readings[RB_FAMILIES];
  bool is_text;   /* as rb_is_text_field says */
  bool has_words; /* some text is neither true nor false */
  bool has_truth;
  bool is_padded;
  const char *placeholder; /* the first text, such as NA, that may stand for no value */
} rb_tally;

/* Its owner zeroes it and lists the readings, whose strings are borrowed. */
typedef struct rb_census {
  rb_notation notations[RB_MOST_READINGS];
  const char *formats[RB_MOST_READINGS];
  size_t reading_counts[RB_FAMILIES];

  rb_tally *tallies; /* in the order of their first appearance */
  size_t width;
  size_t capacity;
  size_t positions[RB_MOST_FIELDS]; /* the tally for each field of `schema` */
  const rb_schema *schema;
  rb_batch batch;
  rb_arena names;
  rb_buffer scratch;
} rb_census;

/* Takes in up to `most` records, and passes over the bad ones. */
bool rb_census_take(rb_census *census, rb_source *source, size_t most, bool *has_ended,
                    rb_error *error);
/* Before any record: has a field's readings of one family followed whatever its misfits. */
bool rb_census_insist(rb_census *census, rb_value name, rb_family family, rb_error *error);
void rb_census_free(rb_census *census);

/* Whether a field's source has nothing but text, so that an empty one is no value. */
static inline bool rb_is_text_field(const rb_schema *schema, size_t position) {
  return schema->columns[position].type == RB_COLUMN_STRING && !schema->is_stored;
}

#endif
