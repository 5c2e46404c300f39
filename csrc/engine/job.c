#include "engine/job.h"

#include "base/text.h"

const char *const rb_step_kind_names[] = {"chunk", "tasklet", "decide", "partition",
                                          "split", "job",     NULL};
const char *const rb_action_names[] = {"next", "step", "complete", "fail", "stop", NULL};

const rb_step *rb_find_step(const rb_flow *flow, const char *name) {
  for (const rb_step *step = flow->steps; step < flow->steps + flow->count; step++) {
    if (strcmp(step->name, name) == 0) return step;
    for (size_t branch = 0; branch < step->branch_count; branch++) {
      const rb_step *inner = rb_find_step(&step->branches[branch], name);
      if (inner) return inner;
    }
  }
  return NULL;
}

bool rb_step_repeats(const rb_step *step) {
  for (size_t branch = 0; branch < step->branch_count; branch++) {
    if (rb_flow_repeats(&step->branches[branch])) return true;
  }
  return step->allow_start_if_complete && step->kind != RB_DECISION;
}

bool rb_flow_repeats(const rb_flow *flow) {
  for (size_t index = 0; index < flow->count; index++) {
    if (rb_step_repeats(&flow->steps[index])) return true;
  }
  return false;
}

static const char *after_character(const char *text) {
  size_t width = rb_utf8_width(text, strnlen(text, 4));
  return text + (width ? width : 1);
}

/* Only * and ? are special, which is not so for fnmatch. */
static bool matches(const char *pattern, const char *text) {
  const char *after_star = NULL;
  const char *star_end = NULL;
  while (*text) {
    if (*pattern == '*') {
      after_star = ++pattern;
      star_end = text;
    } else if (*pattern == '?' || *pattern == *text) {
      text = *pattern++ == '?' ? after_character(text) : text + 1;
    } else if (after_star) {
      pattern = after_star;
      text = star_end = after_character(star_end);
    } else {
      return false;
    }
  }
  return pattern[strspn(pattern, "*")] == '\0';
}

static size_t count_literals(const char *pattern) {
  size_t count = 0;
  for (; *pattern; pattern = after_character(pattern)) count += *pattern != '*' && *pattern != '?';
  return count;
}

/* Among equals the last wins. The library sorts patterns as text, which puts ? after *. */
const rb_route *rb_match_route(const rb_step *step, const char *exit_code) {
  const rb_transition *best = NULL;
  for (size_t index = 0; index < step->transition_count; index++) {
    const rb_transition *transition = &step->transitions[index];
    if (strcmp(transition->pattern, exit_code) == 0) return &transition->route;
    if (!matches(transition->pattern, exit_code)) continue;
    if (!best || count_literals(transition->pattern) >= count_literals(best->pattern)) {
      best = transition;
    }
  }
  return best ? &best->route : NULL;
}
