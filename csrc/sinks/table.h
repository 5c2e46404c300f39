/* Rows into a table. Its owner fills in the plan, whose strings are borrowed. */
#ifndef REBATCH_SINKS_TABLE_H
#define REBATCH_SINKS_TABLE_H

#include "engine/path.h"

typedef enum rb_meeting { RB_MET_VALUE, RB_MET_NIL, RB_MET_NO_FIELD, RB_MEETINGS } rb_meeting;

/* What the database does to a value in a column, as far as that can change it. */
typedef struct rb_target {
  const char *field;    /* the name under which `columns` lists it, or else its own */
  rb_column_type holds; /* RB_COLUMN_ANY if it keeps any value as it is, or the server decides */
  bool is_guessed;      /* `create` chose that type by the first values */
  bool is_text;         /* whatever it holds, it stores as text */
  bool keeps_misfits;   /* what it cannot convert, it stores as it is */
  bool is_zoned;
  bool has_places;
  int places;   /* to which it rounds a number, or a time's seconds. With -2, that is to hundreds */
  bool is_time; /* of the database's own type for times, with or without a day */
  size_t longest; /* it cuts spaces off longer text; 0 if not */
  int digits;     /* how many it keeps of one, as a float; 0 if it keeps all */
  bool is_nullable;
  bool is_declared; /* the reader's schema has it */
  bool is_reshaped; /* the items are not the reader's records, so a blank may be the record's alone
                     */
  bool takes_null;  /* a nil is NULL, not the default */
  /* A column of a work table may tell of another, whose number from 1 this is. It gets 1 for a
   * value there, 0 for a nil, and nothing where an upsert would keep the old value. */
  size_t witness_of;
  int own_type;              /* the rb_type of the values that it keeps as they are; or -1 */
  bool has_met[RB_MEETINGS]; /* in the rows that were inspected */
} rb_target;

/* What may be wrong with a write that would succeed. */
typedef enum rb_table_doubt {
  RB_NO_COLUMN,
  RB_NULL_TAKES_DEFAULT,
  RB_ROUNDED,
  RB_NIL_KEY,
  RB_CLEARED,
  RB_FLOAT_ROUNDS,
  RB_CUT_TIME,
  RB_CUT_TEXT,
  RB_NAN_IS_NULL,
  RB_TABLE_DOUBTS,
} rb_table_doubt;

typedef struct rb_table_finding {
  rb_table_doubt doubt;
  const rb_item *item;
  rb_value name; /* of the field or column */
  rb_value value;
} rb_table_finding;

typedef struct rb_table_sink {
  rb_sink sink;
  rb_insert insert;
  rb_target *targets;    /* one for each of the insert's columns */
  bool is_listed;        /* fields with no column are left out on purpose */
  const char *work_name; /* of a work table; errors have `real_name` in its place */
  const char *real_name;
  bool settled[RB_TABLE_DOUBTS];

  const rb_target **by_name; /* in the order of their fields, in any letter case */
  const rb_schema *schema;   /* that the following are for */
  size_t *positions;         /* each column's cell; the schema's width if it has none */
  size_t *columns;           /* each cell's column; the insert's width if it has none */
  size_t column_capacity;
  bool has_rivals; /* two fields would go to one column */
  bool has_strays; /* some field has no column */
  rb_rows rows;
  rb_buffer scratch;
} rb_table_sink;

/* table.c */
bool rb_table_sink_begin(rb_table_sink *table, rb_error *error);
void rb_table_sink_free(rb_table_sink *table);
/* Finds the first doubt that is not settled. `finding->item` is NULL if there is none. */
bool rb_table_inspect(rb_table_sink *table, const rb_item *items, size_t count,
                      rb_table_finding *finding, rb_error *error);

/* target.c */
/* Whether `rb_target_loss` can find anything in a value of this type. */
static inline bool rb_target_may_lose(const rb_target *target, const rb_value *value) {
  return target->has_places || target->holds == RB_COLUMN_DATE || target->is_time ||
         target->longest ||
         (target->digits && (rb_has_digits(value) || value->type == RB_JSON ||
                             (value->type == RB_INTEGER && target->holds == RB_COLUMN_NUMBER)));
}
/* The doubt for what the column would lose of the value, or RB_TABLE_DOUBTS. */
rb_table_doubt rb_target_loss(const rb_target *target, const rb_value *value, rb_buffer *scratch);
/* Whether a column of a guessed type would store something else than the value. */
bool rb_target_changes(const rb_target *target, const rb_value *value, rb_buffer *scratch);

#endif
