/* The host's calls that rebatch/run/calls.lua answers. Each passes and gets named fields. */
#include "binding/scope.h"

#include "binding/rows.h"

#include <stdlib.h>

static const char *const slot_names[] = {"reader", "processor", "writer", "tasklet", "step", "job"};

/* A call with at most one argument and one scalar result. */
typedef struct question {
  const char *name;
  rb_value argument;
  const rb_error *failure; /* a second argument, if any */
  rb_value answer;
} question;

static int put_question(lua_State *L) {
  question *asked = lua_touserdata(L, RB_DATA);
  rb_lua_begin_call(L, asked->name);
  rb_lua_push_value(L, &asked->argument);
  asked->failure ? rb_push_failure(L, asked->failure) : lua_pushnil(L);
  lua_call(L, 3, 1);
  asked->answer =
      lua_isnumber(L, -1) ? rb_float(lua_tonumber(L, -1)) : rb_boolean(lua_toboolean(L, -1));
  return 0;
}

static bool ask(rb_scope *scope, question asked, bool *answer, rb_error *error) {
  bool ok = rb_protect(scope, put_question, &asked, error);
  if (answer) *answer = ok && (asked.answer.type == RB_FLOAT || asked.answer.integer);
  return ok;
}

/* An upvalue keeps the step's ctx.db, which tells whether the step is still running. */
static int call_stop(lua_State *L) {
  const rb_lua_db *db = lua_touserdata(L, lua_upvalueindex(1));
  if (!db->transaction) return luaL_error(L, "ctx:stop() was called after its step had ended");
  *(atomic_bool *)lua_touserdata(L, lua_upvalueindex(2)) = true;
  return 0;
}

/* origin_in_hand() -> the path and line of the record that is being processed */
static int origin_in_hand(lua_State *L) {
  const rb_scope *scope = rb_lua_current_scope();
  const rb_record *record = scope ? scope->record : NULL;
  if (!record || !record->file) return 0;
  rb_lua_push_value(L, &record->file->path);
  record->line ? lua_pushinteger(L, record->line) : lua_pushnil(L);
  return 2;
}

typedef struct entry {
  rb_scope *scope;
  const rb_scope_setup *setup;
} entry;

static void push_setup(lua_State *L, const entry *request) {
  const rb_scope_setup *setup = request->setup;
  lua_newtable(L);
  request->scope->db = rb_lua_lend_db(L, NULL);
  lua_pushvalue(L, -1);
  lua_setfield(L, -3, "db");
  lua_pushlightuserdata(L, setup->stop_called);
  lua_pushcclosure(L, call_stop, 2);
  lua_setfield(L, -2, "stop");
  lua_pushcfunction(L, origin_in_hand);
  lua_setfield(L, -2, "origin_in_hand");
  rb_set_field(L, "step", rb_text(request->scope->step));
  rb_set_field(L, "part", rb_text(setup->part));
  rb_set_field(L, "part_values", rb_text(setup->part_values));
  rb_set_field(L, "job_state", rb_text(setup->job_state));
  rb_set_field(L, "instance_key", rb_text(setup->instance_key));
  rb_set_field(L, "instance_id", rb_integer(setup->instance_id));
  rb_set_field(L, "execution_id", rb_integer(setup->execution_id));
}

/* Until it has slots, the session stands in their place. */
static int make_scope(lua_State *L) {
  enum { SESSION = RB_SLOTS, SLOTS, SCOPE };
  const entry *request = lua_touserdata(L, RB_DATA);
  lua_createtable(L, RB_SINKS, 0);
  lua_getfield(L, SESSION, "enter");
  lua_pushvalue(L, SESSION);
  push_setup(L, request);
  lua_call(L, 2, 1);
  lua_getfield(L, SESSION, "calls");
  lua_rawseti(L, SLOTS, RB_CALLS);
  lua_getfield(L, SCOPE, "ctx");
  lua_rawseti(L, SLOTS, RB_CTX);
  for (int role = 0; role < RB_ROLE_COUNT; role++) {
    lua_getfield(L, SCOPE, slot_names[role]);
    lua_rawseti(L, SLOTS, role + 1);
  }
  lua_getfield(L, SCOPE, "attempt");
  lua_getfield(L, -1, "origins");
  lua_rawseti(L, SLOTS, RB_ORIGINS);
  lua_pop(L, 1);
  lua_rawseti(L, SLOTS, RB_SCOPE);
  lua_newtable(L);
  lua_rawseti(L, SLOTS, RB_BLOBS);
  request->scope->reference = luaL_ref(L, LUA_REGISTRYINDEX);
  request->scope->db->transaction = request->setup->transaction;
  return 0;
}

static rb_scope *enter(rb_host *host, const rb_scope_setup *setup, rb_error *error) {
  rb_scope *scope = malloc(sizeof *scope);
  if (!scope) {
    rb_fail_memory(error);
    return NULL;
  }
  *scope = (rb_scope){
      .host = host, .reference = LUA_NOREF, .step = setup->step ? setup->step->name : NULL};
  if (rb_protect(scope, make_scope, &(entry){scope, setup}, error)) return scope;
  free(scope);
  return NULL;
}

static void leave(rb_scope *scope) {
  rb_error ignored = {0};
  scope->db->transaction = NULL;
  ask(scope, (question){.name = "leave"}, NULL, &ignored);
  rb_error_free(&ignored);
  luaL_unref(scope->host->L, LUA_REGISTRYINDEX, scope->reference);
  free(scope);
}

static int open_database(lua_State *L) {
  rb_db **db = lua_touserdata(L, RB_DATA);
  rb_lua_begin_call(L, "find_database");
  lua_call(L, 1, 1);
  *db = lua_isnil(L, -1) ? NULL : rb_lua_check_db(L, -1)->own.db;
  return 0;
}

static bool find_database(rb_scope *scope, rb_db **db, rb_error *error) {
  return rb_protect(scope, open_database, db, error);
}

static void set_table(lua_State *L, const char *name, const char *const keys[],
                      const rb_value *values) {
  lua_newtable(L);
  for (size_t index = 0; keys[index]; index++) rb_set_field(L, keys[index], values[index]);
  lua_setfield(L, -2, name);
}

static int tell_event(lua_State *L) {
  static const char *const names[] = {
      "before_job",     "after_job", "before_step", "after_step",  "before_chunk", "after_chunk",
      "on_chunk_error", "on_retry",  "on_skip",     "job_started", "progress",     "committed",
      "decide",         "conclude",  "publish",     "discard",     "sample"};
  static const char *const counts[] = {"read_count", "written_count", "filtered_count",
                                       "read_skips", "process_skips", "write_skips",
                                       "commits",    "rollbacks",     NULL};
  static const char *const reject[] = {"phase", "kind", "message", "item",     "file",
                                       "line",  "raw",  "header",  "encoding", NULL};
  const rb_event *event = lua_touserdata(L, RB_DATA);
  rb_lua_begin_call(L, "notify");
  lua_newtable(L);
  rb_set_field(L, "name", rb_text(names[event->type]));
  if (event->step_id) rb_set_field(L, "step_id", rb_integer(event->step_id));
  if (event->attempt) rb_set_field(L, "attempt", rb_integer(event->attempt));
  if (event->type == RB_PROGRESS && event->fraction >= 0)
    rb_set_field(L, "fraction", rb_float(event->fraction));
  if (event->counts)
    set_table(L, "counts", counts, (const rb_value[]){RB_COUNT_VALUES(event->counts)});
  if (event->reject) set_table(L, "reject", reject, event->reject);
  if (event->error) {
    rb_push_failure(L, event->error);
    lua_setfield(L, -2, "error");
  }
  if (event->batch) {
    rb_lua_push_batch(L, rb_lua_current_scope(), event->batch, 0, event->batch->count);
    lua_setfield(L, -2, "rows");
  }
  lua_call(L, 2, 0);
  return 0;
}

static bool notify(rb_scope *scope, const rb_event *event, rb_error *error) {
  return rb_protect(scope, tell_event, (void *)event, error);
}

typedef struct loading {
  const rb_checkpoint *checkpoint;
  const char *output_id;
  rb_traits *traits;
} loading;

static void read_traits(lua_State *L, rb_scope *scope, rb_traits *traits) {
  static const char *const resumes[] = {"unknown", "state", "count", "fresh", NULL};
  *traits = (rb_traits){.resume = (rb_resume)rb_field_option(L, -1, "resume", resumes, 0),
                        .chunk_size = rb_field_integer(L, -1, "chunk_size"),
                        .skip_limit = rb_field_integer(L, -1, "skip_limit"),
                        .reads_are_retryable = rb_field_flag(L, -1, "reads_are_retryable"),
                        .writer_buffers = rb_field_flag(L, -1, "writer_buffers"),
                        .writer_overlaps = rb_field_flag(L, -1, "writer_overlaps"),
                        .processor_updates = rb_field_flag(L, -1, "processor_updates"),
                        .has_chunk_listeners = rb_field_flag(L, -1, "has_chunk_listeners"),
                        .has_fault_listeners = rb_field_flag(L, -1, "has_fault_listeners"),
                        .publishes_in_order = rb_field_flag(L, -1, "publishes_in_order"),
                        .source = &scope->source,
                        .stage = &scope->stage,
                        .sink = &scope->sink};
  for (int role = 0; role < RB_ROLE_COUNT; role++, lua_pop(L, 1))
    traits->plays[role] = lua_rawgeti(L, RB_SLOTS, role + 1) != LUA_TNIL;
  rb_lua_adapt_source(L, scope);
  rb_lua_adapt_stage(L, scope);
  rb_lua_adapt_sink(L, scope);
}

static int load_checkpoint(lua_State *L) {
  const loading *request = lua_touserdata(L, RB_DATA);
  const rb_checkpoint *checkpoint = request->checkpoint;
  rb_lua_begin_call(L, "load");
  lua_newtable(L);
  rb_set_field(L, "id", rb_text(request->output_id));
  rb_set_field(L, "round", rb_integer(checkpoint->round));
  rb_set_field(L, "token", rb_integer(checkpoint->token));
  rb_set_field(L, "exhausted", rb_boolean(checkpoint->exhausted));
  rb_set_field(L, "taken", rb_integer(rb_records_taken(&checkpoint->counts)));
  rb_set_field(L, "written", rb_integer(checkpoint->counts.written));
  rb_set_field(L, "exit_code",
               rb_text(checkpoint->exit_code.length ? checkpoint->exit_code.data : NULL));
  for (int slot = 0; slot < RB_SLOT_COUNT; slot++)
    rb_set_field(L, slot_names[slot], rb_text_of(&checkpoint->states[slot]));
  lua_call(L, 2, 1);
  read_traits(L, rb_lua_current_scope(), request->traits);
  return 0;
}

static bool load(rb_scope *scope, const rb_checkpoint *checkpoint, const char *output_id,
                 rb_traits *traits, rb_error *error) {
  return rb_protect(scope, load_checkpoint, &(loading){checkpoint, output_id, traits}, error);
}

static int save_checkpoint(lua_State *L) {
  rb_checkpoint *checkpoint = lua_touserdata(L, RB_DATA);
  rb_lua_begin_call(L, "save");
  lua_call(L, 1, 1);
  for (int slot = 0; slot <= RB_SLOT_COUNT; slot++) {
    rb_buffer *text = slot < RB_SLOT_COUNT ? &checkpoint->states[slot] : &checkpoint->exit_code;
    rb_error error = {0};
    rb_buffer_set(text,
                  rb_field_text(L, -1, slot < RB_SLOT_COUNT ? slot_names[slot] : "exit_code"));
    if (!rb_check_buffer(text, &error)) return rb_lua_raise(L, &error);
  }
  return 0;
}

static bool save(rb_scope *scope, rb_checkpoint *checkpoint, rb_error *error) {
  return rb_protect(scope, save_checkpoint, checkpoint, error);
}

static bool take_snapshot(rb_scope *scope, rb_snapshot snapshot, rb_error *error) {
  return ask(scope, (question){.name = "snapshot", .argument = rb_integer(snapshot)}, NULL, error);
}

static bool restore_snapshot(rb_scope *scope, rb_snapshot snapshot, rb_error *error) {
  return ask(scope, (question){.name = "restore", .argument = rb_integer(snapshot)}, NULL, error);
}

static bool finish_writer(rb_scope *scope, bool *any, rb_error *error) {
  return ask(scope, (question){.name = "finish_writer"}, any, error);
}

static bool measure(rb_scope *scope, double *fraction, rb_error *error) {
  question asked = {.name = "measure"};
  bool ok = rb_protect(scope, put_question, &asked, error);
  *fraction = ok && asked.answer.type == RB_FLOAT ? asked.answer.number : -1;
  return ok;
}

static bool review(rb_scope *scope, const rb_error *failure, rb_verdict *verdict, rb_error *error) {
  question asked = {.name = "review", .failure = failure};
  bool ok = rb_protect(scope, put_question, &asked, error);
  *verdict = ok ? (rb_verdict)asked.answer.number : RB_CARRY_ON;
  return ok;
}

static bool rule_covers(rb_scope *scope, const char *rule, const rb_error *failure, bool *covered,
                        rb_error *error) {
  return ask(scope,
             (question){.name = "rule_covers", .argument = rb_text(rule), .failure = failure},
             covered, error);
}

static int collect_plan(lua_State *L) {
  rb_rows *plan = lua_touserdata(L, RB_DATA);
  rb_lua_begin_call(L, "plan");
  lua_call(L, 1, 1);
  for (lua_Integer index = 1; lua_rawgeti(L, -1, index) != LUA_TNIL; index++, lua_pop(L, 1)) {
    const rb_value part[] = {rb_field_bytes(L, -1, "name"), rb_field_bytes(L, -1, "values")};
    rb_error error = {0};
    if (!rb_rows_append(plan, part, &error)) return rb_lua_raise(L, &error);
  }
  return 0;
}

static bool plan_parts(rb_scope *scope, rb_rows *plan, rb_error *error) {
  return rb_protect(scope, collect_plan, plan, error);
}

typedef struct launching {
  const rb_rows *positions;
  bool launched;
} launching;

static int launch_workers(lua_State *L) {
  launching *request = lua_touserdata(L, RB_DATA);
  rb_lua_begin_call(L, "launch");
  lua_createtable(L, (int)request->positions->count, 0);
  for (size_t index = 0; index < request->positions->count; index++) {
    rb_lua_push_value(L, rb_rows_at(request->positions, index));
    lua_rawseti(L, -2, (lua_Integer)index + 1);
  }
  lua_call(L, 2, 1);
  request->launched = lua_toboolean(L, -1);
  return 0;
}

static bool launch(rb_scope *scope, const rb_rows *positions, bool *launched, rb_error *error) {
  launching request = {positions, false};
  bool ok = rb_protect(scope, launch_workers, &request, error);
  *launched = request.launched;
  return ok;
}

static bool poll_workers(rb_scope *scope, bool stopping, bool *active, rb_error *error) {
  return ask(scope, (question){.name = "poll_workers", .argument = rb_boolean(stopping)}, active,
             error);
}

void rb_add_scope_calls(rb_host_calls *calls) {
  calls->enter = enter;
  calls->leave = leave;
  calls->find_database = find_database;
  calls->notify = notify;
  calls->load = load;
  calls->save = save;
  calls->snapshot = take_snapshot;
  calls->restore = restore_snapshot;
  calls->finish_writer = finish_writer;
  calls->review = review;
  calls->measure = measure;
  calls->rule_covers = rule_covers;
  calls->plan = plan_parts;
  calls->launch = launch;
  calls->poll_workers = poll_workers;
}
