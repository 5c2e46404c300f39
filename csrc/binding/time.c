/* The calendar, for parameters and for checking definitions. */
#include "binding/files.h"
#include "binding/module.h"

#include <stdlib.h>

void rb_lua_read_time_rule(lua_State *L, int index, rb_time_rule *rule) {
  static const char *const choices[] = {"", "earlier", "later", NULL};
  rule->format = rb_field_text(L, index, "format");
  rule->first_year = (int)rb_field_integer(L, index, "first_year");
  rule->ambiguity = (rb_ambiguity)rb_field_option(L, index, "ambiguous", choices, 0);
  const char *zone = rb_field_text(L, index, "zone");
  rule->zone = zone ? rb_zone_open(zone) : NULL;
  if (zone && !rule->zone) luaL_error(L, "cannot load the time zone \"%s\"", zone);
}

/* is_zone(name) */
static int is_zone(lua_State *L) {
  rb_zone *zone = rb_zone_open(rb_lua_check_path(L, 1));
  free(zone);
  lua_pushboolean(L, zone != NULL);
  return 1;
}

/* read_time(text, is_timestamp [, format]) -> ISO text, or nil */
static int read_time(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 1, &length);
  bool is_timestamp = lua_toboolean(L, 2);
  const rb_time_rule rule = {.format = luaL_optstring(L, 3, NULL)};
  rb_buffer *iso = &rb_lua_push_scratch(L)->buffer;
  const char *problem = (is_timestamp ? rb_read_timestamp : rb_read_date)(text, length, &rule, iso);
  lua_pushstring(L, problem ? NULL : iso->data);
  return 1;
}

void rb_lua_add_time(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"is_zone", is_zone}, {"read_time", read_time}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
