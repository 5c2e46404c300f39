/* Items between rows in C and values in Lua. Every function here may raise.
 *
 * Lua has fewer types than a row: a blob is a string there, and a long number a float. So a value
 * that comes back as it was given stands for the cell that it was made from. */
#ifndef REBATCH_BINDING_ITEMS_H
#define REBATCH_BINDING_ITEMS_H

#include "binding/values.h"
#include "rows/batch.h"

enum { RB_KEYS_PREDICTED = 64 };

/* What a sink wants of items beyond their own scalars. */
typedef struct rb_wish {
  int names;        /* where a list of the fields that it writes is on the stack; 0 for none */
  bool only;        /* it writes no others, so their tables need no encoding */
  bool keeps_lists; /* an array that a source gave whole can stay so */
} rb_wish;

/* Makes rows of Lua values, and remembers the fields that it has met. It starts zeroed. */
typedef struct rb_taker {
  uint64_t generation;
  const rb_schema *base;   /* of the records */
  const rb_schema *schema; /* their fields, and those that have been added */
  size_t capacity;         /* of its columns */
  size_t last_count;       /* of the fields of the item before */
  bool has_odd_keys;       /* some are no strings */
  bool overwrites;         /* an item has had a field that is hidden */
  /* A table that is built as the last one was has its keys in the same order. */
  struct {
    const void *key;
    size_t position;
  } order[RB_KEYS_PREDICTED];
} rb_taker;

typedef struct rb_taking {
  rb_batch *batch;
  rb_taker *taker;
  int positions;       /* where the taker's own table is on the stack */
  const rb_wish *wish; /* NULL to take scalars alone, and mark an item that has more as partial */
  const bool *hidden;  /* of a view: which of the record's fields went round Lua; else NULL */
} rb_taking;

/* push_item.c */
/* Pushes the item that a row stands for. `keys` is where its names start on the stack, or 0.
 * `room` is for fields that will be added. */
void rb_lua_push_item(lua_State *L, const rb_row *row, const rb_record *record, int keys, int room);
/* Pushes one cell, and has the step doubt a float that cannot hold its digits. */
void rb_lua_push_cell(lua_State *L, const rb_row *row, size_t position, const rb_record *record);
rb_exactness rb_lua_read_exactness(lua_State *L, int options);

/* take_item.c: sets the item's row from the value on top, which stays there. */
void rb_lua_take_item(lua_State *L, const rb_taking *taking, rb_item *item);
/* Takes out of a view that has just been taken what was added to it, so that it can serve again. */
void rb_lua_empty_item(lua_State *L, const rb_taking *taking, int view, const rb_row *row);
/* Whether Lua would get the value of a cell as `value`, which is a scalar. */
bool rb_is_unchanged(const rb_value *cell, const rb_value *value);

/* arguments.c. Outside a step these do nothing. */
/* Remembers which of the strings that Lua is about to get are blobs, until the chunk ends. */
void rb_lua_note_blobs(lua_State *L, const rb_value *cells, size_t count);
/* Gives an argument for SQL the type that it came with. `item` is where the table that it is the
 * field `name` of is on the stack, or 0. */
void rb_lua_recall_argument(lua_State *L, int item, const rb_value *name, rb_value *argument);
/* The record that the item at `index` was made from in the chunk in hand, or rb_no_record. */
const rb_record *rb_lua_find_record(lua_State *L, int index);

/* source.c: the method `read` of any userdata that is a source. */
int rb_lua_read_source(lua_State *L);

#endif
