/* The two passes of inference: a census of a native source, and the source with its types. */
#include "binding/files.h"
#include "binding/items.h"
#include "binding/module.h"
#include "formats/typing.h"
#include "rows/census.h"

#define CENSUS_TYPE "rebatch.census"
#define TYPING_TYPE "rebatch.typing"

static const char *const shape_names[] = {RB_SHAPE_NAMES};

static rb_source *check_source(lua_State *L, int index) {
  rb_source *source = rb_lua_to_interface(L, index, "source");
  luaL_argexpected(L, source, index, "native source");
  return source;
}

static void push_shapes(lua_State *L, unsigned shapes) {
  lua_newtable(L);
  for (size_t bit = 0; bit < RB_COUNT(shape_names); bit++) {
    if (shapes & 1U << bit) rb_set_field(L, shape_names[bit], rb_boolean(true));
  }
}

static unsigned read_shapes(lua_State *L, int index) {
  unsigned shapes = 0;
  for (size_t bit = 0; lua_istable(L, index) && bit < RB_COUNT(shape_names); bit++)
    shapes |= (unsigned)rb_field_flag(L, index, shape_names[bit]) << bit;
  return shapes;
}

static int release_census(lua_State *L) {
  rb_census_free(luaL_checkudata(L, 1, CENSUS_TYPE));
  return 0;
}

/* census:take(source, most) -> whether the source has ended */
static int take(lua_State *L) {
  rb_census *census = luaL_checkudata(L, 1, CENSUS_TYPE);
  rb_error error = {0};
  bool has_ended = false;
  if (!rb_census_take(census, check_source(L, 2), (size_t)luaL_checkinteger(L, 3), &has_ended,
                      &error))
    return rb_lua_raise(L, &error);
  lua_pushboolean(L, has_ended);
  return 1;
}

/* census:insist(field, on_times) */
static int insist(lua_State *L) {
  rb_census *census = luaL_checkudata(L, 1, CENSUS_TYPE);
  rb_family family = lua_toboolean(L, 3) ? RB_TIMES : RB_NUMBERS;
  rb_error error = {0};
  return rb_census_insist(census, rb_text(luaL_checkstring(L, 2)), family, &error)
             ? 0
             : rb_lua_raise(L, &error);
}

static void set_readings(lua_State *L, const char *name, const rb_readings *readings) {
  bool has_any = false;
  lua_newtable(L);
  for (int index = 0; index < RB_MOST_READINGS; index++) {
    has_any = has_any || readings->shapes[index];
    if (!(readings->left >> index & 1U) || !readings->shapes[index]) continue;
    push_shapes(L, readings->shapes[index]);
    rb_set_field(L, "index", rb_integer(index + 1));
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  }
  rb_set_field(L, "has_misfit", rb_boolean(readings->has_misfit));
  rb_set_field(L, "disagree", rb_boolean(has_any && !readings->left));
  lua_setfield(L, -2, name);
}

/* census:tallies() -> a list of rebatch.Tally */
static int list_tallies(lua_State *L) {
  static const char *const kinds[RB_UNFIT + 1] = {
      [RB_BOOLEAN] = "boolean", [RB_INTEGER] = "integer", [RB_FLOAT] = "number",
      [RB_TEXT] = "string",     [RB_BLOB] = "blob",       [RB_DECIMAL] = "decimal",
      [RB_DIGITS] = "decimal",  [RB_JSON] = "json",       [RB_NESTED] = "json"};
  const rb_census *census = luaL_checkudata(L, 1, CENSUS_TYPE);
  lua_createtable(L, (int)census->width, 0);
  for (size_t index = 0; index < census->width; index++) {
    const rb_tally *tally = &census->tallies[index];
    lua_newtable(L);
    rb_set_field(L, "name", tally->name);
    rb_set_field(L, "placeholder", rb_text(tally->placeholder));
    rb_set_field(L, "is_text", rb_boolean(tally->is_text));
    rb_set_field(L, "is_padded", rb_boolean(tally->is_padded));
    rb_set_field(L, "is_boolean", rb_boolean(tally->has_truth && !tally->has_words));
    rb_set_field(L, "is_fine", rb_boolean(tally->typed & RB_SHAPE_FINE));
    set_readings(L, "numbers", &tally->readings[RB_NUMBERS]);
    set_readings(L, "times", &tally->readings[RB_TIMES]);
    lua_newtable(L);
    for (size_t kind = 0; kind < RB_COUNT(kinds); kind++) {
      if (kinds[kind] && tally->kinds & 1U << kind) rb_set_field(L, kinds[kind], rb_boolean(true));
    }
    lua_setfield(L, -2, "kinds");
    lua_rawseti(L, -2, (lua_Integer)index + 1);
  }
  return 1;
}

/* census(notations, forms) -> census. A notation has `decimal` and `thousands`, and a
 * form has a `format`. */
static int new_census(lua_State *L) {
  enum { LISTS = 1, SELF = LISTS + RB_FAMILIES };
  static const luaL_Reg methods[] = {
      {"take", take}, {"insist", insist}, {"tallies", list_tallies}, {NULL, NULL}};
  lua_settop(L, RB_FAMILIES);
  rb_census *census = rb_lua_new_handle(L, sizeof *census, CENSUS_TYPE, methods, release_census);
  lua_createtable(L, RB_FAMILIES, 0);
  for (int family = 0; family < RB_FAMILIES; family++) {
    luaL_checktype(L, LISTS + family, LUA_TTABLE);
    size_t count = census->reading_counts[family] = lua_rawlen(L, LISTS + family);
    luaL_argcheck(L, count <= RB_MOST_READINGS, LISTS + family, "too many readings");
    for (size_t index = 0; index < count; index++, lua_pop(L, 1)) {
      lua_rawgeti(L, LISTS + family, (lua_Integer)index + 1);
      if (family == RB_TIMES) {
        census->formats[index] = rb_field_text(L, -1, "format");
      } else {
        census->notations[index].decimal = *rb_field_text(L, -1, "decimal");
        census->notations[index].thousands = rb_field_text(L, -1, "thousands");
      }
    }
    lua_pushvalue(L, LISTS + family);
    lua_rawseti(L, -2, family + 1);
  }
  lua_setiuservalue(L, SELF, 1);
  return 1;
}

static int release_typing(lua_State *L) {
  rb_typing_free(luaL_checkudata(L, 1, TYPING_TYPE));
  return 0;
}

/* typing:attach(source) -> typing, which gives that source's records from now on */
static int attach(lua_State *L) {
  rb_typing *typing = luaL_checkudata(L, 1, TYPING_TYPE);
  luaL_argcheck(L, typing->rules, 1, "closed");
  typing->inner = check_source(L, 2);
  lua_getiuservalue(L, 1, 1);
  lua_pushvalue(L, 2);
  lua_setfield(L, -2, "inner");
  lua_settop(L, 1);
  return 1;
}

/* typing(rules) -> a source to attach. It keeps the list, whose entries are columns of a parser's
 * layout with the fields of an rb_typing_rule. */
static int new_typing(lua_State *L) {
  enum { RULES = 1, SELF };
  static const luaL_Reg methods[] = {
      {"attach", attach}, {"read", rb_lua_read_source}, {NULL, NULL}};
  luaL_checktype(L, RULES, LUA_TTABLE);
  lua_settop(L, RULES);
  rb_typing *typing = rb_lua_new_handle(L, sizeof *typing, TYPING_TYPE, methods, release_typing);
  rb_lua_implement(L, "source");
  lua_pushvalue(L, RULES);
  lua_setiuservalue(L, SELF, 1);
  rb_error error = {0};
  if (!rb_typing_lay_out(typing, lua_rawlen(L, RULES), &error)) return rb_lua_raise(L, &error);
  for (size_t index = 0; index < typing->cells.width; index++, lua_settop(L, SELF)) {
    lua_rawgeti(L, RULES, (lua_Integer)index + 1);
    rb_lua_read_cell_rule(L, &typing->cells.rules[index]);
    typing->cells.rules[index].column.zoned = rb_field_flag(L, -1, "zoned");
    typing->rules[index] = (rb_typing_rule){.field = rb_field_bytes(L, -1, "field"),
                                            .misfit = rb_field_text(L, -1, "misfit"),
                                            .is_of_sheet = rb_field_flag(L, -1, "is_of_sheet"),
                                            .is_inferred = rb_field_flag(L, -1, "is_inferred")};
    lua_getfield(L, -1, "shapes");
    typing->rules[index].shapes = read_shapes(L, -1);
  }
  return 1;
}

void rb_lua_add_inference(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"census", new_census}, {"typing", new_typing}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
