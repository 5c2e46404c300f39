/* rebatch.Rows: some of a batch's items, as a writer's `sink` gets them. */
#ifndef REBATCH_BINDING_ROWS_H
#define REBATCH_BINDING_ROWS_H

#include "binding/scope.h"
#include "rows/picker.h"

/* Its user value is the list of the batch's held items. */
typedef struct rb_lua_rows {
  rb_batch *batch;
  uint64_t generation;
  size_t first;
  size_t count;
  rb_lua_db *db; /* if the batch is a step's: open for as long as that lasts */
  rb_batch own;  /* otherwise */
} rb_lua_rows;

/* In a protected body: pushes a range of the batch in hand. */
void rb_lua_push_batch(lua_State *L, rb_scope *scope, rb_batch *batch, size_t first, size_t count);
/* Checks an argument, and gives each of its items a row. `wish` may be NULL. */
rb_lua_rows *rb_lua_take_rows(lua_State *L, int index, const rb_wish *wish);
/* Pushes a picker of the names in a list, which must outlast it. */
rb_picker *rb_lua_push_picker(lua_State *L, int names);

static inline const rb_item *rb_lua_items_of(const rb_lua_rows *rows) {
  return rows->count ? rows->batch->items + rows->first : NULL;
}

/* The methods that have files of their own. */
int rb_lua_survey_rows(lua_State *L);
int rb_lua_sum_rows(lua_State *L);

#endif
