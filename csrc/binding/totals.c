/* The `totals` of a file writer, which add exactly. */
#include "binding/rows.h"
#include "rows/decimal.h"

enum { ROWS = 1, FIELD, TOTAL, SUM, NAMES };

typedef struct adding {
  rb_type type;   /* that the total has in Lua: the widest of its terms' */
  rb_buffer *sum; /* empty once floats have outgrown a decimal, and `rough` is all there is */
  double rough;
  bool has_text;
  rb_buffer *term;
  rb_scratch *next;
} adding;

static void refuse(lua_State *L, adding *total, const char *format, const rb_value *value) {
  rb_buffer_clear(total->term);
  if (value) rb_append_shown(total->term, value);
  rb_fail(&total->next->error, "encoding", format, lua_tostring(L, FIELD),
          rb_buffer_text(total->term));
  rb_lua_raise(L, &total->next->error);
}

/* Spells a term as a decimal if it can, and gives it as Lua's `tonumber` would. */
static rb_value read_term(lua_State *L, adding *total, const rb_value *cell) {
  rb_value number = *cell;
  int top = lua_gettop(L);
  if (cell->type == RB_TEXT) {
    const char *text = lua_pushlstring(L, cell->bytes, cell->length);
    if (lua_stringtonumber(L, text) == cell->length + 1) rb_lua_to_value(L, -1, &number);
    text += strspn(text, " \t\r\n");
    rb_value exact;
    if (number.type == RB_FLOAT && rb_lua_push_decimal_text(L, text, strcspn(text, " \t\r\n")) &&
        rb_lua_to_decimal(L, -1, &exact)) {
      rb_decimal_from(total->term, &exact);
    }
  }
  lua_settop(L, top);
  if (number.type != RB_INTEGER && number.type != RB_FLOAT && !rb_has_digits(&number))
    refuse(L, total, "\"%s\" is in `totals`, but %s is no number", cell);
  if (!total->term->length) rb_decimal_from(total->term, &number);
  return number.type == RB_DIGITS ? rb_decimal_to_number(&number) : number;
}

static void add(lua_State *L, adding *total, const rb_value *cell) {
  rb_buffer *next = &total->next->buffer;
  rb_buffer_clear(total->term);
  rb_buffer_clear(next);
  rb_value number = read_term(L, total, cell);
  total->has_text |= cell->type == RB_TEXT;
  if (number.type > total->type) total->type = number.type;
  rb_value sum = rb_bytes_of(RB_DECIMAL, total->sum);
  rb_value term = rb_bytes_of(RB_DECIMAL, total->term);
  if (sum.length && term.length && rb_decimal_add(next, &sum, &term, false)) {
    rb_buffer_set(total->sum, rb_buffer_text(next));
    sum = rb_bytes_of(RB_DECIMAL, next);
    if (total->type == RB_INTEGER && rb_decimal_to_number(&sum).type != RB_INTEGER)
      refuse(L, total, "the total of \"%s\" does not fit a 64-bit integer%s", NULL);
    return;
  }
  if (total->type == RB_DECIMAL)
    refuse(L, total, "the total of \"%s\" does not fit 38 digits%s", NULL);
  if (sum.length) total->rough = rb_decimal_to_float(&sum);
  total->rough += number.type == RB_FLOAT ? number.number : (double)number.integer;
  rb_buffer_clear(total->sum);
}

static int push_total(lua_State *L, const adding *total) {
  rb_value sum = rb_bytes_of(RB_DECIMAL, total->sum);
  if (!rb_check_buffer(total->sum, &total->next->error) ||
      !rb_check_buffer(&total->next->buffer, &total->next->error))
    return rb_lua_raise(L, &total->next->error);
  rb_value result = !sum.length                 ? rb_float(total->rough)
                    : total->type == RB_FLOAT   ? rb_float(rb_decimal_to_float(&sum))
                    : total->type == RB_INTEGER ? rb_decimal_to_number(&sum)
                                                : sum;
  rb_lua_push_value(L, &result);
  sum.length && total->type == RB_FLOAT ? rb_lua_push_decimal(L, &sum) : lua_pushnil(L);
  lua_pushboolean(L, total->has_text && sum.length && total->type == RB_FLOAT &&
                         !rb_float_spells(&sum));
  return 3;
}

/* rows:sum(field, total, sum) -> total, sum, is_rough. A total that is a float has its exact `sum`
 * beside it, and is rough if it cannot hold the digits of a sum of texts. */
int rb_lua_sum_rows(lua_State *L) {
  luaL_checkstring(L, FIELD);
  lua_settop(L, SUM);
  lua_newtable(L);
  lua_pushvalue(L, FIELD);
  lua_rawseti(L, NAMES, 1);
  const rb_lua_rows *rows = rb_lua_take_rows(L, ROWS, &(rb_wish){.names = NAMES, .only = true});
  rb_picker *field = rb_lua_push_picker(L, NAMES);
  rb_value before;
  rb_value exact;
  rb_lua_to_value(L, TOTAL, &before);
  adding total = {.type = before.type, .rough = lua_tonumber(L, TOTAL)};
  total.sum = &rb_lua_push_scratch(L)->buffer;
  total.term = &rb_lua_push_scratch(L)->buffer;
  total.next = rb_lua_push_scratch(L);
  rb_decimal_from(total.sum, rb_lua_to_decimal(L, SUM, &exact) ? &exact : &before);
  for (size_t index = 0; index < rows->count; index++) {
    const rb_row *row = &rb_lua_items_of(rows)[index].row;
    if (row->schema->is_whole) {
      refuse(
          L, &total,
          "`totals` sums \"%s\" over the fields of items, but %s has none; make it a table in the "
          "processor, or drop `totals`",
          row->cells);
    }
    rb_pick(field, row);
    const rb_value *cell = field->values;
    if (!rb_is_nothing(cell) && (cell->type != RB_TEXT || cell->length)) add(L, &total, cell);
  }
  return push_total(L, &total);
}
