/* rebatch.curl: exchanges for rebatch.http and rebatch.stores, so that the core need not link with
 * libcurl. */
#include "http/exchange.h"

#include <lauxlib.h>

#define CLIENT_TYPE "rebatch.http_client"
#define EXCHANGE_TYPE "rebatch.http_exchange"

enum { MOST_IDLE_CONNECTIONS = 500 };

__attribute__((visibility("default"))) int luaopen_rebatch_curl(lua_State *L);

static CURLM *client_of(lua_State *L) {
  return *(CURLM **)lua_touserdata(L, lua_upvalueindex(1));
}

static void set_text(lua_State *L, const char *name, const rb_buffer *text) {
  lua_pushlstring(L, rb_buffer_text(text), text->length);
  lua_setfield(L, -2, name);
}

/* The table keeps the text alive. */
static const char *text_field(lua_State *L, int index, const char *name) {
  const char *text = lua_getfield(L, index, name) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
  lua_pop(L, 1);
  return text;
}

static bool flag_field(lua_State *L, int index, const char *name) {
  lua_getfield(L, index, name);
  bool flag = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return flag;
}

static rb_transfer read_transfer(lua_State *L, int index) {
  lua_getfield(L, index, "offset");
  int64_t offset = lua_tointeger(L, -1);
  lua_pop(L, 1);
  return (rb_transfer){.is_streamed = flag_field(L, index, "is_streamed"),
                       .user = text_field(L, index, "user"),
                       .is_literal = flag_field(L, index, "is_literal"),
                       .netrc = text_field(L, index, "netrc"),
                       .known_hosts = text_field(L, index, "known_hosts"),
                       .key_file = text_field(L, index, "key_file"),
                       .uses_agent = flag_field(L, index, "uses_agent"),
                       .is_fresh = flag_field(L, index, "is_fresh"),
                       .names_only = flag_field(L, index, "names_only"),
                       .offset = offset,
                       .upload = text_field(L, index, "upload")};
}

/* start(url, method, header_lines, body, timeout, max_size, ca_file, transfer) -> exchange */
static int start(lua_State *L) {
  enum { URL = 1, METHOD, HEADERS, BODY, TIMEOUT, MAX_SIZE, CA_FILE, TRANSFER };
  rb_request request = {.url = luaL_checkstring(L, URL),
                        .method = luaL_checkstring(L, METHOD),
                        .ca_file = luaL_optstring(L, CA_FILE, NULL),
                        .timeout_seconds = luaL_checknumber(L, TIMEOUT),
                        .most_bytes = (size_t)luaL_checkinteger(L, MAX_SIZE)};
  request.body.bytes = luaL_optlstring(L, BODY, NULL, &request.body.length);
  rb_transfer transfer;
  if (lua_istable(L, TRANSFER)) {
    transfer = read_transfer(L, TRANSFER);
    request.transfer = &transfer;
  }
  luaL_checktype(L, HEADERS, LUA_TTABLE);
  rb_exchange *exchange = lua_newuserdatauv(L, sizeof *exchange, 0);
  *exchange = (rb_exchange){0};
  luaL_setmetatable(L, EXCHANGE_TYPE);
  bool ok = true;
  for (lua_Integer index = 1; lua_rawgeti(L, HEADERS, index) == LUA_TSTRING; index++, lua_pop(L, 1))
    ok = ok && rb_exchange_add_header(exchange, lua_tostring(L, -1));
  lua_pop(L, 1);
  exchange->has_ended = !ok || !rb_exchange_start(exchange, client_of(L), &request);
  return 1;
}

/* advance(seconds) */
static int advance(lua_State *L) {
  rb_error error = {0};
  if (rb_exchanges_advance(client_of(L), luaL_checknumber(L, 1), &error)) return 0;
  lua_pushstring(L, rb_buffer_text(&error.message));
  rb_error_free(&error);
  return lua_error(L);
}

static int has_ended(lua_State *L) {
  lua_pushboolean(L, ((rb_exchange *)luaL_checkudata(L, 1, EXCHANGE_TYPE))->has_ended);
  return 1;
}

/* exchange:take() -> what has come of a streamed body since the last call */
static int take(lua_State *L) {
  rb_exchange *exchange = luaL_checkudata(L, 1, EXCHANGE_TYPE);
  lua_pushlstring(L, rb_buffer_text(&exchange->body), exchange->body.length);
  rb_exchange_drain(exchange);
  return 1;
}

static lua_Integer number_of(const rb_exchange *exchange, CURLINFO what) {
  curl_off_t number = -1;
  if (exchange->handle) curl_easy_getinfo(exchange->handle, what, &number);
  return number;
}

/* exchange:moved() -> how many bytes have gone either way */
static int moved(lua_State *L) {
  const rb_exchange *exchange = luaL_checkudata(L, 1, EXCHANGE_TYPE);
  lua_pushinteger(L, number_of(exchange, CURLINFO_SIZE_DOWNLOAD_T) +
                         number_of(exchange, CURLINFO_SIZE_UPLOAD_T));
  return 1;
}

/* exchange:facts() -> the head so far, and the body's length, the file's time and the connection's
 * own port, or -1 for each */
static int facts(lua_State *L) {
  const rb_exchange *exchange = luaL_checkudata(L, 1, EXCHANGE_TYPE);
  lua_pushlstring(L, rb_buffer_text(&exchange->head), exchange->head.length);
  lua_pushinteger(L, number_of(exchange, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T));
  lua_pushinteger(L, number_of(exchange, CURLINFO_FILETIME_T));
  long port = -1;
  if (exchange->handle) curl_easy_getinfo(exchange->handle, CURLINFO_LOCAL_PORT, &port);
  lua_pushinteger(L, port);
  return 4;
}

/* parse_date(text) -> seconds since 1970, or nil */
static int parse_date(lua_State *L) {
  time_t seconds = curl_getdate(luaL_optstring(L, 1, ""), NULL);
  seconds < 0 ? lua_pushnil(L) : lua_pushinteger(L, seconds);
  return 1;
}

static void push_failure(lua_State *L, const rb_error *error) {
  lua_newtable(L);
  lua_pushstring(L, error->kind);
  lua_setfield(L, -2, "kind");
  set_text(L, "message", &error->message);
  error->fatal ? lua_pushboolean(L, true) : lua_pushnil(L);
  lua_setfield(L, -2, "fatal");
  error->has_retry_after ? lua_pushnumber(L, error->retry_after_seconds) : lua_pushnil(L);
  lua_setfield(L, -2, "retry_after");
}

/* exchange:conclude(unpacks) -> { site, status, head, body, redirect, stays }, and any failure */
static int conclude(lua_State *L) {
  rb_exchange *exchange = luaL_checkudata(L, 1, EXCHANGE_TYPE);
  bool ok = rb_exchange_conclude(exchange);
  if (lua_toboolean(L, 2)) ok = rb_exchange_unpack(exchange);
  lua_newtable(L);
  if (exchange->status) {
    lua_pushinteger(L, exchange->status);
    lua_setfield(L, -2, "status");
    set_text(L, "head", &exchange->head);
    set_text(L, "body", &exchange->body);
  }
  if (exchange->redirect.length) {
    set_text(L, "redirect", &exchange->redirect);
    lua_pushboolean(L, exchange->stays);
    lua_setfield(L, -2, "stays");
  }
  if (exchange->status / 100 != 2) {
    rb_buffer_clear(&exchange->head);
    rb_curl_append_site(&exchange->head, rb_buffer_text(&exchange->url));
    set_text(L, "site", &exchange->head);
  }
  ok ? lua_pushnil(L) : push_failure(L, &exchange->error);
  return 2;
}

static int release_exchange(lua_State *L) {
  rb_exchange_free(luaL_checkudata(L, 1, EXCHANGE_TYPE));
  return 0;
}

/* Lua finalizes in reverse order, so every exchange has gone before. */
static int release_client(lua_State *L) {
  CURLM **client = luaL_checkudata(L, 1, CLIENT_TYPE);
  curl_multi_cleanup(*client);
  *client = NULL;
  return 0;
}

static void push_client(lua_State *L) {
  CURLM **client = lua_newuserdatauv(L, sizeof *client, 0);
  *client = NULL;
  luaL_newmetatable(L, CLIENT_TYPE);
  lua_pushcfunction(L, release_client);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  if (curl_global_init(CURL_GLOBAL_DEFAULT) || !(*client = curl_multi_init()))
    luaL_error(L, "libcurl cannot start");
  curl_multi_setopt(*client, CURLMOPT_MAXCONNECTS, (long)MOST_IDLE_CONNECTIONS);
}

int luaopen_rebatch_curl(lua_State *L) {
  static const luaL_Reg methods[] = {{"has_ended", has_ended},
                                     {"conclude", conclude},
                                     {"take", take},
                                     {"moved", moved},
                                     {"facts", facts},
                                     {"close", release_exchange},
                                     {"__close", release_exchange},
                                     {"__gc", release_exchange},
                                     {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"start", start}, {"advance", advance}, {"parse_date", parse_date}, {NULL, NULL}};
  luaL_checkversion(L);
  luaL_newmetatable(L, EXCHANGE_TYPE);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_newtable(L);
  push_client(L);
  luaL_setfuncs(L, functions, 1);
  return 1;
}
