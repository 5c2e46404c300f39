/* The way into the engine. */
#include "binding/run.h"

#include "binding/block_cache.h"
#include "binding/definition.h"
#include "binding/module.h"
#include "binding/rows.h"
#include "binding/scope.h"
#include "engine/engine.h"

enum { CONNECTION = 1, DEFINITION, OPTIONS, SESSION };

static _Thread_local rb_run *current_run;
static _Thread_local bool owns_allocator;

rb_run *rb_lua_current_run(void) {
  return current_run;
}

/* Which of the engine's entry points, with its arguments. */
typedef struct task {
  int64_t dry_run_limit; /* negative unless it is a dry run */
  const char *step;      /* NULL unless it is a worker's */
  const char *part;
  int64_t position;
} task;

static void read_options(lua_State *L, rb_run *run, task *work) {
  run->options =
      (rb_run_options){.recover = rb_field_flag(L, OPTIONS, "recover"),
                       .next = rb_field_flag(L, OPTIONS, "next"),
                       .accept_changed_input = rb_field_flag(L, OPTIONS, "accept_changed_input"),
                       .catch_signals = rb_field_flag(L, OPTIONS, "signals"),
                       .strict = rb_field_flag(L, OPTIONS, "strict"),
                       .deadline_seconds = rb_field_number(L, OPTIONS, "deadline"),
                       .instance_id = rb_field_integer(L, OPTIONS, "instance_id")};
  run->execution_id = rb_field_integer(L, OPTIONS, "execution_id");
  *work =
      (task){.dry_run_limit =
                 rb_field_flag(L, OPTIONS, "dry_run") ? rb_field_integer(L, OPTIONS, "limit") : -1,
             .step = rb_field_text(L, OPTIONS, "step"),
             .part = rb_field_text(L, OPTIONS, "part"),
             .position = rb_field_integer(L, OPTIONS, "position")};
}

/* Nothing in here raises. */
static void enter_engine(rb_run *run, const task *work, rb_outcome *outcome) {
  rb_block_cache cache;
  rb_run *outer = current_run;
  bool caches = owns_allocator && !outer;
  if (caches) rb_block_cache_install(run->host->L, &cache);
  current_run = run;
  rb_run_begin(run);
  if (work->dry_run_limit >= 0) {
    rb_dry_run(run, work->dry_run_limit, outcome);
  } else if (work->step) {
    rb_run_worker(run, work->step, work->part, work->position, outcome);
  } else {
    rb_run_job(run, outcome);
  }
  current_run = outer;
  if (caches) rb_block_cache_remove(run->host->L, &cache);
}

/* run(connection, definition, options, session) -> status, execution_id, error, warnings
 * A refusal has no status. The warnings are those that could not be stored, one to a line. */
static int run_job(lua_State *L) {
  bool is_nested = current_run && current_run->nesting && rb_field_flag(L, OPTIONS, "nested");
  if (current_run && !is_nested) {
    return luaL_error(L, "a job cannot be run from a callback of another; make it a step, "
                         "as in { name = \"load\", job = other_job }");
  }
  rb_lua_db *connection = rb_lua_check_db(L, CONNECTION);
  rb_job job;
  rb_host host = {.L = L};
  rb_host_calls calls = {0};
  rb_add_scope_calls(&calls);
  rb_add_component_calls(&calls);
  rb_run run = {.repository = &connection->repository, .job = &job, .calls = &calls, .host = &host};
  run.parent = is_nested ? current_run->nesting : NULL;
  task work;
  read_options(L, &run, &work);
  lua_getfield(L, OPTIONS, "secrets");
  const rb_picker *secrets = rb_lua_push_picker(L, lua_gettop(L));
  run.secrets = (rb_secrets){secrets->names, secrets->count};
  host.secrets = &run.secrets;
  rb_lua_push_job(L, DEFINITION, &job);
  rb_scratch *result = rb_lua_push_scratch(L);
  luaL_checkstack(L, LUA_MINSTACK, NULL);

  rb_outcome outcome = {0};
  lua_pushvalue(L, SESSION);
  host.session = luaL_ref(L, LUA_REGISTRYINDEX);
  enter_engine(&run, &work, &outcome);
  luaL_unref(L, LUA_REGISTRYINDEX, host.session);
  rb_status status = outcome.status;
  rb_error_move(&result->error, &outcome.error);
  result->buffer = run.warnings;
  run.warnings = (rb_buffer){0};
  rb_outcome_free(&outcome);
  rb_run_free(&run);

  lua_pushstring(L, status ? rb_status_name(status) : NULL);
  lua_pushinteger(L, run.execution_id);
  if (result->error.kind[0]) {
    rb_lua_push_error(L, &result->error);
    lua_pushstring(L, result->error.place.data);
    lua_setfield(L, -2, "place");
  } else {
    lua_pushnil(L);
  }
  lua_pushstring(L, rb_buffer_text(&result->buffer));
  return 4;
}

static int is_running(lua_State *L) {
  lua_pushboolean(L, current_run != NULL);
  return 1;
}

/* warn(text) adds to the warnings of the run, if there is one */
static int warn(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 1, &length);
  if (current_run) rb_run_note(current_run, NULL, text, length);
  return 0;
}

/* doubt(step, topic, message) warns, or in a strict run raises */
static int doubt(lua_State *L) {
  const rb_scope *scope = rb_lua_current_scope();
  const char *step = luaL_optstring(L, 1, scope && scope->step ? scope->step : "");
  const char *topic = luaL_checkstring(L, 2);
  const char *message = luaL_checkstring(L, 3);
  rb_error error = {0};
  return !current_run || rb_run_doubt(current_run, step, topic, message, &error)
             ? 0
             : rb_lua_raise(L, &error);
}

/* hide_secrets(text) -> the text, with the secrets of the run starred out */
static int hide_secrets(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 1, &length);
  rb_scratch *scratch = rb_lua_push_scratch(L);
  rb_buffer_append(&scratch->buffer, text, length);
  if (current_run) rb_hide_secrets(&current_run->secrets, &scratch->buffer);
  return rb_lua_push_scratch_text(L, scratch);
}

/* own_allocator() lets runs replace Lua's allocator, which only the program's owner may allow */
static int own_allocator(lua_State *L) {
  (void)L;
  owns_allocator = true;
  return 0;
}

/* should_stop() -> whether the job that is running has been asked to */
static int should_stop(lua_State *L) {
  rb_run *run = rb_lua_current_run();
  lua_pushboolean(L, run && rb_run_should_stop(run));
  return 1;
}

void rb_lua_add_run(lua_State *L) {
  const luaL_Reg functions[] = {{"run", run_job},
                                {"is_running", is_running},
                                {"warn", warn},
                                {"should_stop", should_stop},
                                {"doubt", doubt},
                                {"hide_secrets", hide_secrets},
                                {"own_allocator", own_allocator},
                                {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
