/* The host's calls that rebatch/scope.lua answers. */
#include "binding/scope.h"

#include <stdlib.h>

typedef struct question {
  const char *method;
  const rb_error *failure; /* the first argument, if any */
  const rb_value *arguments;
  size_t count;
  rb_rows *answers; /* gets the results as one row of its width; may be NULL */
} question;

static void begin_method(lua_State *L, const char *name) {
  lua_getfield(L, RB_SCOPE, name);
  lua_pushvalue(L, RB_SCOPE);
}

/* Adds the values on top as a row, and pops them. */
static void add_row(lua_State *L, rb_rows *rows) {
  rb_error error = {0};
  int width = (int)rows->width;
  rb_value *row = rb_rows_add(rows, &error);
  for (int column = 0; row && column < width; column++) {
    rb_lua_to_value(L, column - width, &row[column]);
    if (!rb_rows_own(rows, &row[column], &error)) row = NULL;
  }
  if (!row) rb_lua_raise(L, &error);
  lua_pop(L, width);
}

static int put_question(lua_State *L) {
  const question *asked = lua_touserdata(L, RB_DATA);
  luaL_checkstack(L, (int)asked->count + LUA_MINSTACK, NULL);
  begin_method(L, asked->method);
  if (asked->failure) rb_push_failure(L, asked->failure);
  for (size_t index = 0; index < asked->count; index++)
    rb_lua_push_value(L, &asked->arguments[index]);
  lua_call(L, 1 + (asked->failure != NULL) + (int)asked->count,
           asked->answers ? (int)asked->answers->width : 0);
  if (asked->answers) add_row(L, asked->answers);
  return 0;
}

static bool ask(rb_scope *scope, const char *method, rb_rows *answers, const rb_value *arguments,
                size_t count, rb_error *error) {
  return rb_protect(scope, put_question, &(question){method, NULL, arguments, count, answers},
                    error);
}

static bool ask_whether(rb_scope *scope, question *asked, bool *answer, rb_error *error) {
  rb_rows answers = {.width = 1};
  asked->answers = &answers;
  bool ok = rb_protect(scope, put_question, asked, error);
  asked->answers = NULL;
  *answer = ok && answers.cells->type == RB_BOOLEAN && answers.cells->integer;
  rb_rows_free(&answers);
  return ok;
}

static rb_value boolean(bool value) {
  return (rb_value){.type = RB_BOOLEAN, .integer = value};
}

/* An upvalue keeps the step's ctx.db, which tells whether the step is still running. */
static int call_stop(lua_State *L) {
  const rb_lua_db *db = lua_touserdata(L, lua_upvalueindex(1));
  if (!db->transaction) return luaL_error(L, "ctx:stop() was called after its step had ended");
  *(bool *)lua_touserdata(L, lua_upvalueindex(2)) = true;
  return 0;
}

typedef struct entry {
  rb_scope *scope;
  const rb_scope_setup *setup;
} entry;

/* Until it has a reference, the session stands where the scope will be. */
static int make_scope(lua_State *L) {
  const entry *request = lua_touserdata(L, RB_DATA);
  const rb_scope_setup *setup = request->setup;
  begin_method(L, "enter");
  rb_lua_db *db = rb_lua_lend_db(L, NULL);
  lua_pushvalue(L, -1);
  lua_pushlightuserdata(L, setup->stop_called);
  lua_pushcclosure(L, call_stop, 2);
  lua_pushstring(L, setup->step ? setup->step->name : NULL);
  lua_pushstring(L, setup->part);
  lua_pushstring(L, setup->part_values);
  lua_pushstring(L, setup->job_state);
  lua_pushinteger(L, setup->instance_id);
  lua_pushinteger(L, setup->execution_id);
  lua_call(L, 9, 1);
  request->scope->reference = luaL_ref(L, LUA_REGISTRYINDEX);
  request->scope->db = db;
  db->transaction = setup->transaction;
  return 0;
}

static rb_scope *enter(rb_host *host, const rb_scope_setup *setup, rb_error *error) {
  rb_scope *scope = malloc(sizeof *scope);
  if (!scope) {
    rb_fail_memory(error);
    return NULL;
  }
  *scope = (rb_scope){.host = host, .reference = LUA_NOREF};
  if (rb_protect(scope, make_scope, &(entry){scope, setup}, error)) return scope;
  free(scope);
  return NULL;
}

static void leave(rb_scope *scope) {
  rb_error ignored = {0};
  scope->db->transaction = NULL;
  ask(scope, "leave", NULL, NULL, 0, &ignored);
  rb_error_free(&ignored);
  luaL_unref(scope->host->L, LUA_REGISTRYINDEX, scope->reference);
  free(scope);
}

static int open_database(lua_State *L) {
  rb_db **db = lua_touserdata(L, RB_DATA);
  begin_method(L, "find_database");
  lua_call(L, 1, 1);
  *db = lua_isnil(L, -1) ? NULL : rb_lua_check_db(L, -1)->own.db;
  return 0;
}

static bool find_database(rb_scope *scope, rb_db **db, rb_error *error) {
  return rb_protect(scope, open_database, db, error);
}

static bool notify(rb_scope *scope, const rb_event *event, rb_error *error) {
  static const char *const methods[] = {
      "job_started",  "before_job",  "after_job",      "before_step", "after_step",
      "before_chunk", "after_chunk", "on_chunk_error", "on_retry",    "on_skip"};
  const char *method = methods[event->type];
  if (event->counts)
    return ask(scope, method, NULL, RB_VALUES(RB_COUNT_VALUES(event->counts)), error);
  if (event->reject) return ask(scope, method, NULL, event->reject, RB_REJECT_WIDTH, error);
  const rb_value number = rb_integer(event->error ? event->attempt : event->step_id);
  return rb_protect(scope, put_question, &(question){method, event->error, &number, 1, NULL},
                    error);
}

static bool report_progress(rb_scope *scope, int64_t read, double fraction, rb_error *error) {
  return ask(scope, "report_progress", NULL,
             RB_VALUES(rb_integer(read), fraction < 0 ? rb_null() : rb_float(fraction)), error);
}

static bool load(rb_scope *scope, const rb_checkpoint *checkpoint, const char *output_id,
                 rb_traits *traits, rb_error *error) {
  const rb_buffer *states = checkpoint->states;
  rb_rows answers = {.width = RB_ROLE_COUNT + 5};
  bool ok = ask(scope, "load", &answers,
                RB_VALUES(rb_text(output_id), rb_integer(checkpoint->token),
                          boolean(checkpoint->exhausted),
                          rb_integer(rb_records_taken(&checkpoint->counts)),
                          rb_text(checkpoint->exit_code.data), rb_text_of(&states[0]),
                          rb_text_of(&states[1]), rb_text_of(&states[2]), rb_text_of(&states[3]),
                          rb_text_of(&states[4]), rb_text_of(&states[5])),
                error);
  if (ok) {
    const rb_value *cell = answers.cells;
    for (int role = 0; role < RB_ROLE_COUNT; role++) traits->plays[role] = cell++->integer;
    const char *resume = rb_cell_text(cell++);
    traits->resume = strcmp(resume, "count") == 0 ? RB_RESUME_BY_COUNT : RB_RESUME_BY_ITSELF;
    if (!*resume) traits->resume = RB_RESUME_UNKNOWN;
    traits->reads_are_retryable = cell++->integer;
    traits->writer_buffers = cell++->integer;
    traits->all_built_in = cell++->integer;
    traits->has_chunk_listeners = cell->integer;
  }
  rb_rows_free(&answers);
  return ok;
}

static bool save(rb_scope *scope, rb_checkpoint *checkpoint, rb_error *error) {
  rb_rows answers = {.width = RB_SLOT_COUNT + 1};
  bool ok = ask(scope, "save", &answers, NULL, 0, error);
  for (int slot = 0; ok && slot <= RB_SLOT_COUNT; slot++) {
    rb_buffer *text = slot < RB_SLOT_COUNT ? &checkpoint->states[slot] : &checkpoint->exit_code;
    rb_buffer_set(text, rb_cell_text(&answers.cells[slot]));
    ok = rb_check_buffer(text, error);
  }
  rb_rows_free(&answers);
  return ok;
}

static bool take_snapshot(rb_scope *scope, rb_snapshot snapshot, rb_error *error) {
  return ask(scope, "snapshot", NULL, RB_VALUES(rb_integer(snapshot)), error);
}

static bool restore_snapshot(rb_scope *scope, rb_snapshot snapshot, rb_error *error) {
  return ask(scope, "restore", NULL, RB_VALUES(rb_integer(snapshot)), error);
}

static bool run_hooks(rb_scope *scope, rb_hook hook, bool *any, rb_error *error) {
  const rb_value name = rb_text(hook == RB_ON_COMMIT ? "on_commit" : "on_exhausted");
  return ask_whether(scope, &(question){"run_hooks", NULL, &name, 1, NULL}, any, error);
}

static bool decide(rb_scope *scope, rb_error *error) {
  return ask(scope, "decide", NULL, NULL, 0, error);
}

static bool measure(rb_scope *scope, double *fraction, rb_error *error) {
  rb_rows answers = {.width = 1};
  bool ok = ask(scope, "measure", &answers, NULL, 0, error);
  *fraction = ok && answers.cells->type == RB_FLOAT ? answers.cells->number : -1;
  rb_rows_free(&answers);
  return ok;
}

static bool rule_covers(rb_scope *scope, rb_rule rule, const rb_error *failure, bool *covered,
                        rb_error *error) {
  const rb_value name = rb_text(rule == RB_SKIP_RULE ? "skip_on" : "retry_on");
  return ask_whether(scope, &(question){"rule_covers", failure, &name, 1, NULL}, covered, error);
}

static bool origin(rb_scope *scope, rb_rows *origins, rb_error *error) {
  if (!ask(scope, "origin", origins, NULL, 0, error)) return false;
  rb_value *cells = rb_rows_at(origins, origins->count - 1);
  for (int bytes = RB_REJECT_RAW; bytes <= RB_REJECT_HEADER; bytes++) {
    rb_value *cell = &cells[bytes - RB_REJECT_FILE];
    if (cell->type == RB_TEXT) cell->type = RB_BLOB;
  }
  return cells->type != RB_TEXT ||
         rb_storable_text(origins, cells->bytes, cells->length, cells, error);
}

static int collect_plan(lua_State *L) {
  rb_rows *plan = lua_touserdata(L, RB_DATA);
  begin_method(L, "plan");
  lua_call(L, 1, 2);
  int names = lua_gettop(L) - 1;
  for (lua_Integer index = 1; lua_rawgeti(L, names, index) != LUA_TNIL; index++) {
    lua_rawgeti(L, names + 1, index);
    add_row(L, plan);
  }
  return 0;
}

static bool plan_parts(rb_scope *scope, rb_rows *plan, rb_error *error) {
  return rb_protect(scope, collect_plan, plan, error);
}

static bool launch(rb_scope *scope, const rb_rows *positions, bool *launched, rb_error *error) {
  return ask_whether(scope, &(question){"launch", NULL, positions->cells, positions->count, NULL},
                     launched, error);
}

static bool poll_workers(rb_scope *scope, bool stopping, bool *active, rb_error *error) {
  const rb_value argument = boolean(stopping);
  return ask_whether(scope, &(question){"poll_workers", NULL, &argument, 1, NULL}, active, error);
}

static bool sample(rb_scope *scope, const rb_counts *counts, rb_error *error) {
  return ask(scope, "sample", NULL, RB_VALUES(RB_COUNT_VALUES(counts)), error);
}

void rb_add_scope_calls(rb_host_calls *calls) {
  calls->enter = enter;
  calls->leave = leave;
  calls->find_database = find_database;
  calls->notify = notify;
  calls->report_progress = report_progress;
  calls->load = load;
  calls->save = save;
  calls->snapshot = take_snapshot;
  calls->restore = restore_snapshot;
  calls->run_hooks = run_hooks;
  calls->decide = decide;
  calls->measure = measure;
  calls->rule_covers = rule_covers;
  calls->origin = origin;
  calls->plan = plan_parts;
  calls->launch = launch;
  calls->poll_workers = poll_workers;
  calls->sample = sample;
}
