/* Finding files, and comparing the names in them. */
#include "binding/files.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <wctype.h>

#define MATCHES_TYPE "rebatch.glob"

static int release_matches(lua_State *L) {
  glob_t *matches = luaL_checkudata(L, 1, MATCHES_TYPE);
  globfree(matches);
  *matches = (glob_t){0};
  return 0;
}

/* A folder that cannot be read must not pass for an empty one. */
static int should_give_up(const char *path, int cause) {
  (void)path;
  return cause != ENOENT && cause != ENOTDIR;
}

static int compare_paths(const void *first, const void *second) {
  return strcmp(*(char *const *)first, *(char *const *)second);
}

/* glob(pattern) -> the matching paths, in byte order whatever the locale */
static int list_matches(lua_State *L) {
  const char *pattern = rb_lua_check_path(L, 1);
  glob_t *matches = rb_lua_new_handle(L, sizeof *matches, MATCHES_TYPE, NULL, release_matches);
  lua_toclose(L, -1);
  int status = glob(pattern, GLOB_NOSORT, should_give_up, matches);
  if (status != 0 && status != GLOB_NOMATCH) {
    rb_error error = {0};
    rb_fail_errno(&error, "cannot list %s", pattern);
    return rb_lua_raise(L, &error);
  }
  if (matches->gl_pathc) qsort(matches->gl_pathv, matches->gl_pathc, sizeof(char *), compare_paths);
  lua_createtable(L, (int)matches->gl_pathc, 0);
  for (size_t index = 0; index < matches->gl_pathc; index++) {
    lua_pushstring(L, matches->gl_pathv[index]);
    lua_rawseti(L, -2, (lua_Integer)index + 1);
  }
  return 1;
}

/* name_matches(pattern, name) -> whether glob would match that name in a folder */
static int name_matches(lua_State *L) {
  lua_pushboolean(L, fnmatch(rb_lua_check_path(L, 1), luaL_checkstring(L, 2), FNM_PERIOD) == 0);
  return 1;
}

/* file_type(path) -> "file", "folder", "other", or nil where there is nothing */
static int file_type(lua_State *L) {
  const char *path = rb_lua_check_path(L, 1);
  struct stat status;
  if (stat(path, &status) != 0)
    lua_pushnil(L);
  else if (S_ISDIR(status.st_mode))
    lua_pushliteral(L, "folder");
  else
    lua_pushstring(L, S_ISREG(status.st_mode) ? "file" : "other");
  return 1;
}

static locale_t unicode_locale;

static void make_unicode_locale(void) {
  unicode_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static int change_case(lua_State *L, bool to_lower) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_unicode_locale);
  wint_t letter = (wint_t)luaL_checkinteger(L, 1);
  if (unicode_locale) {
    lua_pushinteger(L, (to_lower ? towlower_l : towupper_l)(letter, unicode_locale));
  } else {
    lua_pushinteger(L, (to_lower ? towlower : towupper)(letter));
  }
  return 1;
}

/* fold_case(code point) -> the same letter, in the one case that all its cases share */
static int fold_case(lua_State *L) {
  return change_case(L, false);
}

/* lower_case(code point) -> its small letter */
static int lower_case(lua_State *L) {
  return change_case(L, true);
}

void rb_lua_add_file_names(lua_State *L) {
  static const luaL_Reg functions[] = {{"glob", list_matches},     {"name_matches", name_matches},
                                       {"file_type", file_type},   {"fold_case", fold_case},
                                       {"lower_case", lower_case}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
