#include "engine/flow.h"

#include "engine/step.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A visit is named for how often the walk has come to its step, not for its place on the path. So
 * the stored path still fits after a step has been added to a failed job. */
typedef struct walk {
  rb_run *run;
  const rb_flow *flow;
  int64_t split_round;
  int64_t *arrivals; /* at each step of the flow */
  rb_outcome *outcome;
  rb_assignment work;
  rb_step_name name;
  char visit[48];
  rb_rows stored; /* the visit's row, if it has been routed before */
} walk;

static bool fail_walk(walk *at, rb_error *error) {
  rb_outcome_free(at->outcome);
  at->outcome->status = RB_FAILED;
  rb_error_move(&at->outcome->error, error);
  return false;
}

static rb_route stored_route(const walk *at) {
  rb_route route = {.target = at->stored.cells[RB_VISIT_TARGET].bytes};
  const char *action = at->stored.cells[RB_VISIT_ROUTE].bytes;
  while (route.action < RB_STOP && strcmp(rb_action_names[route.action], action) != 0)
    route.action++;
  return route;
}

static bool is_settled(const walk *at) {
  return at->stored.count && stored_route(at).action != RB_FAIL;
}

/* The place in the list where a route goes on, at once or after a stop. The list's length if it
 * does not. */
static size_t destination(const walk *at, const rb_route *route) {
  const rb_flow *flow = at->flow;
  if (route->action == RB_COMPLETE || route->action == RB_FAIL) return flow->count;
  if (!*route->target) return (size_t)(at->work.step - flow->steps) + 1;
  size_t index = 0;
  while (index < flow->count && strcmp(flow->steps[index].name, route->target) != 0) index++;
  return index;
}

static bool arrive(walk *at, size_t index, rb_error *error) {
  const rb_step *step = &at->flow->steps[index];
  int64_t round = at->split_round;
  int prefix = round ? snprintf(at->visit, sizeof at->visit, "%" PRId64 ".", round) : 0;
  snprintf(at->visit + prefix, sizeof at->visit - (size_t)prefix, "%" PRId64,
           ++at->arrivals[index]);
  at->work =
      (rb_assignment){.step = step, .visit = at->visit, .part = "", .side_by_side = round != 0};
  at->name = (rb_step_name){at->run->instance.id, step->name, ""};
  return rb_visit_load(at->run->repository->db, &at->name, at->visit, &at->stored, error);
}

/* Whether a flow.stop further along the stored path leads back to this visit, or to before it. The
 * walk then comes to the step anew, and to repeat it on the way there would run it twice. */
static bool is_rewound(const walk *at, bool *rewound, rb_error *error) {
  size_t count = at->flow->count;
  walk ahead = *at;
  ahead.stored = (rb_rows){0};
  ahead.arrivals = malloc(count * sizeof *ahead.arrivals);
  if (!ahead.arrivals) return rb_fail_memory(error);
  memcpy(ahead.arrivals, at->arrivals, count * sizeof *ahead.arrivals);
  bool ok = true;
  for (const walk *from = at; ok && !*rewound && is_settled(from); from = &ahead) {
    const rb_route route = stored_route(from);
    size_t index = destination(from, &route);
    if (index == count) break;
    *rewound = route.action == RB_STOP && at->arrivals[index] &&
               at->arrivals[index] == ahead.arrivals[index];
    ok = arrive(&ahead, index, error);
  }
  rb_rows_free(&ahead.stored);
  free(ahead.arrivals);
  return ok;
}

/* A job that goes on after a failure may complete, and nothing else would then tell of it. */
static void note_handled_failure(const walk *at, const char *cause) {
  rb_buffer text = {0};
  rb_buffer_format(&text, "the step \"%s\" failed, and a transition handled that: %s",
                   at->name.step, cause);
  rb_run_note(at->run, NULL, text.data, text.length);
  rb_buffer_free(&text);
  rb_run_store_warnings(at->run);
}

static bool doubt_unmatched_failure(const walk *at, rb_error *error) {
  rb_buffer text = {0};
  rb_buffer_format(
      &text,
      "no transition matches the exit code FAILED of \"%s\", so it counts as a success; "
      "to fail the job, give the step on = { FAILED = rebatch.flow.fail() }",
      at->name.step);
  bool ok = rb_run_doubt(at->run, at->name.step, "FAILED", rb_buffer_text(&text), error);
  rb_buffer_free(&text);
  return ok;
}

/* Passes over a visit whose route is settled. The step runs only if it asks to on every execution,
 * or was cut short in doing so, and only at its latest visit, to which its checkpoint belongs. */
static bool replay(walk *at, rb_route *route) {
  rb_run *run = at->run;
  *route = stored_route(at);
  if (route->action == RB_STOP) route->action = *route->target ? RB_GO_TO : RB_GO_ON;
  if (rb_status_named(at->stored.cells[RB_VISIT_STATUS].bytes) != RB_COMPLETED) {
    note_handled_failure(at, "see the earlier attempts");
    return true;
  }

  const rb_checkpoint_key key = {run->instance.key.data, at->name.step, ""};
  rb_checkpoint checkpoint = {0};
  rb_error error = {0};
  bool loaded = rb_checkpoint_load(run->repository->db, &key, &checkpoint, &error);
  bool is_latest = strcmp(rb_buffer_text(&checkpoint.visit), at->visit) == 0;
  rb_checkpoint_free(&checkpoint);
  if (!loaded) return fail_walk(at, &error);
  if (!is_latest) return true;
  at->work.again = rb_step_repeats(at->work.step);
  bool rewound = false;
  if (at->work.again && !is_rewound(at, &rewound, &error)) return fail_walk(at, &error);
  if (rewound) return true;
  rb_run_step(run, &at->work, at->outcome);
  return at->outcome->status == RB_COMPLETED;
}

static bool run_and_route(walk *at, rb_route *route) {
  rb_run *run = at->run;
  const rb_step *step = at->work.step;
  rb_outcome *outcome = at->outcome;
  /* A visit that is stored and yet runs is the one that failed the job. */
  at->work.again = step->kind == RB_DECISION ? at->stored.count > 0 : rb_step_repeats(step);
  rb_run_step(run, &at->work, outcome);
  if (!outcome->routable) return false;
  const rb_route *match = rb_match_route(step, rb_outcome_exit_code(outcome));
  if (!match && outcome->status != RB_COMPLETED) return false;
  *route = match ? *match : (rb_route){RB_GO_ON, ""};
  if (!match && strcmp(rb_outcome_exit_code(outcome), "FAILED") == 0 &&
      !doubt_unmatched_failure(at, &outcome->error)) {
    outcome->status = RB_FAILED;
    route->action = RB_FAIL;
  }

  rb_db *db = run->repository->db;
  rb_error error = {0};
  bool ok = rb_run_hold(run, &error) &&
            rb_visit_store(db, &at->name, at->visit, outcome, rb_action_names[route->action],
                           route->target, &error);
  if (!rb_db_end(db, ok, &error)) return fail_walk(at, &error);
  if (outcome->status == RB_FAILED && route->action != RB_FAIL) {
    note_handled_failure(at, rb_buffer_text(&outcome->error.message));
  }
  return true;
}

/* False if the walk ends here, with the outcome as it stands. */
static bool visit(walk *at, size_t index, rb_route *route) {
  rb_error error = {0};
  if (!arrive(at, index, &error)) return fail_walk(at, &error);
  return is_settled(at) ? replay(at, route) : run_and_route(at, route);
}

static void end_by_route(walk *at, const rb_route *route) {
  rb_outcome *outcome = at->outcome;
  if (route->action != RB_FAIL) {
    rb_error_free(&outcome->error);
  } else if (outcome->status != RB_FAILED) {
    rb_fail(&outcome->error, "flow", "the step \"%s\" ended with %s, which is routed to flow.fail",
            at->name.step, rb_outcome_exit_code(outcome));
  }
  bool stops = route->action == RB_STOP;
  outcome->status = route->action == RB_FAIL ? RB_FAILED : RB_COMPLETED;
  if (stops) outcome->status = RB_STOPPED;
  outcome->routable = !stops;
  rb_buffer_set(&outcome->exit_code, stops ? "" : route->target);
}

static bool find_next(walk *at, const rb_route *route, size_t *index) {
  *index = destination(at, route);
  if (route->action != RB_STOP && *index < at->flow->count) return true;
  if (route->action != RB_GO_TO) {
    end_by_route(at, route);
    return false;
  }
  rb_error error = {0};
  rb_fail(
      &error, "definition_changed",
      "the instance was routed to the step \"%s\", which has moved to another list; move it back",
      route->target);
  return fail_walk(at, &error);
}

void rb_run_flow(rb_run *run, const rb_flow *flow, int64_t split_round, rb_outcome *outcome) {
  walk at = {.run = run, .flow = flow, .split_round = split_round, .outcome = outcome};
  at.arrivals = calloc(flow->count, sizeof *at.arrivals);
  if (!at.arrivals) {
    outcome->status = RB_FAILED;
    rb_fail_memory(&outcome->error);
    return;
  }
  size_t index = 0;
  rb_route route;
  while (visit(&at, index, &route) && find_next(&at, &route, &index)) continue;
  rb_rows_free(&at.stored);
  free(at.arrivals);
}
