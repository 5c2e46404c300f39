#include "binding/definition.h"

/* Room for one element of C for each in the list on top. */
static void *allocate_for_list(lua_State *L, int owner, size_t size, size_t *count) {
  *count = lua_rawlen(L, -1);
  void *memory = lua_newuserdatauv(L, *count * size, 0);
  luaL_ref(L, owner);
  return memory;
}

static void read_transitions(lua_State *L, int owner, rb_step *step) {
  lua_getfield(L, -1, "transitions");
  step->transitions = allocate_for_list(L, owner, sizeof(rb_transition), &step->transition_count);
  for (size_t index = 0; index < step->transition_count; index++) {
    lua_rawgeti(L, -1, (lua_Integer)index + 1);
    step->transitions[index] =
        (rb_transition){rb_field_text(L, -1, "pattern"),
                        {(rb_action)rb_field_option(L, -1, "action", rb_action_names, 0),
                         rb_field_text(L, -1, "target")}};
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

/* A rule that is a function has no list. */
static rb_rule read_rule(lua_State *L, int owner, const char *name) {
  rb_rule rule = {0};
  if (lua_getfield(L, -1, name) == LUA_TTABLE)
    rule.kinds = allocate_for_list(L, owner, sizeof *rule.kinds, &rule.count);
  for (size_t index = 0; index < rule.count; index++, lua_pop(L, 1)) {
    lua_rawgeti(L, -1, (lua_Integer)index + 1);
    rule.kinds[index] = lua_tostring(L, -1);
  }
  lua_pop(L, 1);
  return rule;
}

static void read_flow(lua_State *L, int owner, rb_flow *flow);

static void read_step(lua_State *L, int owner, rb_step *step) {
  static const char *const overlap_names[] = {"if unseen", "never", "asked", NULL};
  *step = (rb_step){
      .name = rb_field_text(L, -1, "name"),
      .kind = (rb_step_kind)rb_field_option(L, -1, "kind", rb_step_kind_names, 0),
      .nests_job = rb_field_flag(L, -1, "nests_job"),
      .allow_start_if_complete = rb_field_flag(L, -1, "allow_start_if_complete"),
      .start_limit = rb_field_integer(L, -1, "start_limit"),
      .pause_seconds = rb_field_number(L, -1, "pause"),
      .overlap = (rb_overlap)rb_field_option(L, -1, "overlap", overlap_names, 0),
      .skips = rb_field_flag(L, -1, "skip_on"),
      .skip_ratio = rb_field_number(L, -1, "skip_ratio"),
      .retry = {rb_field_integer(L, -1, "retry_attempts"), rb_field_number(L, -1, "retry_delay"),
                rb_field_number(L, -1, "retry_multiplier"),
                rb_field_number(L, -1, "retry_max_delay"), read_rule(L, owner, "retry_on")},
      .skip_on = read_rule(L, owner, "skip_on")};
  read_transitions(L, owner, step);
  lua_getfield(L, -1, "branches");
  step->branches = allocate_for_list(L, owner, sizeof(rb_flow), &step->branch_count);
  for (size_t index = 0; index < step->branch_count; index++) {
    lua_rawgeti(L, -1, (lua_Integer)index + 1);
    read_flow(L, owner, &step->branches[index]);
  }
  lua_pop(L, 1);
}

/* Pops the list of steps on top. */
static void read_flow(lua_State *L, int owner, rb_flow *flow) {
  luaL_checkstack(L, 8, "splits are nested too deeply");
  flow->steps = allocate_for_list(L, owner, sizeof(rb_step), &flow->count);
  for (size_t index = 0; index < flow->count; index++) {
    lua_rawgeti(L, -1, (lua_Integer)index + 1);
    read_step(L, owner, &flow->steps[index]);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

void rb_lua_push_job(lua_State *L, int index, rb_job *job) {
  lua_newtable(L);
  int owner = lua_gettop(L);
  lua_pushvalue(L, index);
  job->record = (rb_job_record){.job = rb_field_text(L, -1, "name"),
                                .version = rb_field_text(L, -1, "version"),
                                .identifying_params = rb_field_text(L, -1, "identifying_params"),
                                .params = rb_field_text(L, -1, "params"),
                                .outline = rb_field_text(L, -1, "outline"),
                                .file = rb_field_text(L, -1, "file")};
  job->restartable = rb_field_flag(L, -1, "restartable");
  lua_getfield(L, -1, "steps");
  read_flow(L, owner, &job->flow);
  lua_pop(L, 1);
}
