/* How writers.table turns items into rows. Every function here may raise. */
#ifndef REBATCH_BINDING_TABLE_PLAN_H
#define REBATCH_BINDING_TABLE_PLAN_H

#include "binding/values.h"
#include "db/driver.h"

typedef struct rb_table_plan {
  rb_insert insert;
  bool takes_all;      /* a field with no column is refused, not ignored */
  const char **fields; /* the item's field for each column */
  size_t *sources; /* for each column, its place in a record; the record's width if it has none */
} rb_table_plan;

/* NULL if the value is no plan. */
rb_table_plan *rb_lua_to_table_plan(lua_State *L, int index);
/* Adds the item on top, and pops it. */
void rb_plan_add_item(lua_State *L, const rb_table_plan *plan, rb_rows *rows);

/* These two never raise. The first prepares for the second. */
void rb_plan_match_records(rb_table_plan *plan, const rb_records *records);
bool rb_plan_add_record(const rb_table_plan *plan, const rb_records *records,
                        const rb_value *record, rb_rows *rows, rb_error *error);

#endif
