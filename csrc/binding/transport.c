#include "binding/transport.h"

#include "binding/values.h"
#include "streams/file.h"

#include <stdio.h>

/* The engine reads a source with no lua_State in hand, so the stream has a coroutine of its own.
 * The first value on that one's stack is the rebatch.Download. */
typedef struct remote {
  rb_stream stream;
  lua_State *L;
  int reference; /* to the coroutine */
  int64_t size;
  rb_stamp stamp;
} remote;

typedef struct reading {
  int64_t offset;
  rb_buffer *out;
} reading;

/* Only what is certain to be there is looked at, since nothing protects this. */
static bool take_failure(lua_State *L, const char *path, rb_error *error) {
  const char *text = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error was raised";
  rb_fail_fatal(error, "io", "cannot read %s: %s", path, text);
  lua_pop(L, 1);
  return false;
}

static int note_error(lua_State *L) {
  rb_error *error = lua_touserdata(L, lua_upvalueindex(1));
  const char *kind = lua_istable(L, 1) ? rb_field_text(L, 1, "kind") : NULL;
  const char *message = kind ? rb_field_text(L, 1, "message") : NULL;
  if (message) rb_fail_fatal(error, kind, "%s", message);
  return 1;
}

/* (rb_error, body, arguments...) */
static int call_noting_error(lua_State *L) {
  lua_pushvalue(L, 1);
  lua_pushcclosure(L, note_error, 1);
  lua_replace(L, 1);
  return lua_pcall(L, lua_gettop(L) - 2, 0, 1) == LUA_OK ? 0 : lua_error(L);
}

/* Calls body(data, the first value of the stack if it is the stream's own). */
static bool protect(const remote *self, lua_State *L, lua_CFunction body, void *data,
                    rb_error *error) {
  rb_error raised = {0};
  lua_pushcfunction(L, call_noting_error);
  lua_pushlightuserdata(L, &raised);
  lua_pushcfunction(L, body);
  lua_pushlightuserdata(L, data);
  L == self->L ? lua_pushvalue(L, 1) : lua_pushnil(L);
  if (lua_pcall(L, 4, 0, 0) == LUA_OK) return true;
  take_failure(L, self->stream.path, error);
  if (raised.kind[0]) rb_error_move(error, &raised);
  return false;
}

static int call_read_at(lua_State *L) {
  const reading *wanted = lua_touserdata(L, 1);
  lua_getfield(L, 2, "read_at");
  lua_pushvalue(L, 2);
  lua_pushinteger(L, wanted->offset);
  lua_call(L, 2, 1);
  size_t length = 0;
  const char *bytes = luaL_checklstring(L, -1, &length);
  rb_buffer_append(wanted->out, bytes, length);
  return 0;
}

static bool read_at(rb_stream *stream, int64_t offset, rb_buffer *out, rb_error *error) {
  const remote *self = (remote *)stream;
  return protect(self, self->L, call_read_at, &(reading){offset, out}, error) &&
         rb_check_buffer(out, error);
}

/* A download gives one version of its file or fails, so the stamp never changes. */
static void stat_remote(rb_stream *stream, int64_t *size, rb_stamp *stamp) {
  *size = ((remote *)stream)->size;
  *stamp = ((remote *)stream)->stamp;
}

static int call_close(lua_State *L) {
  lua_getfield(L, 2, "close");
  lua_pushvalue(L, 2);
  lua_call(L, 1, 0);
  return 0;
}

static void close_remote(rb_stream *stream) {
  const remote *self = (remote *)stream;
  if (!self->L) return;
  rb_error ignored = {0};
  protect(self, self->L, call_close, NULL, &ignored);
  rb_error_free(&ignored);
  luaL_unref(self->L, LUA_REGISTRYINDEX, self->reference);
}

static int call_open(lua_State *L) {
  remote *self = lua_touserdata(L, 1);
  lua_State *own = lua_newthread(L);
  lua_getglobal(L, "require");
  lua_pushliteral(L, "rebatch.stores");
  lua_call(L, 1, 1);
  lua_getfield(L, -1, "open");
  lua_pushstring(L, self->stream.path);
  lua_call(L, 1, 1);
  if (lua_isnil(L, -1)) return 0;
  self->size = rb_field_integer(L, -1, "size");
  snprintf(self->stamp.text, sizeof self->stamp.text, "%s", rb_field_text(L, -1, "stamp"));
  lua_xmove(L, own, 1);
  lua_pop(L, 1);
  self->reference = luaL_ref(L, LUA_REGISTRYINDEX);
  self->L = own;
  return 0;
}

rb_stream *rb_lua_open_transport(void *state, const char *path, rb_error *error) {
  static const rb_stream_methods methods = {
      .read_at = read_at, .stat = stat_remote, .close = close_remote};
  if (!strstr(path, "://")) return rb_file_open(path, error);
  remote *self = rb_stream_new(sizeof *self, &methods, path, error);
  bool ok = self && protect(self, state, call_open, self, error);
  if (ok && self->L) return &self->stream;
  rb_stream_close((rb_stream *)self);
  return ok ? rb_file_open(path, error) : NULL;
}
