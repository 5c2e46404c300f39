/* A dry run: the reading half of the chunk loop, with no writer and no commit. */
#include "engine/engine.h"

#include "engine/attempt.h"

static bool sample_chunks(rb_attempt *attempt, int64_t *budget, rb_error *error) {
  rb_chunk *chunk = attempt->chunk;
  while (!chunk->last && *budget > 0) {
    if (rb_run_should_stop(attempt->run)) return rb_attempt_stop(attempt, error);
    rb_chunk_clear(chunk);
    int64_t size = attempt->traits.chunk_size;
    if (!size || size > *budget) size = *budget;
    bool filled = rb_fill_chunk(attempt, size, error);
    *budget -= rb_records_taken(&chunk->counts);
    rb_counts_add(&attempt->checkpoint.counts, &chunk->counts, 1);
    attempt->settled_skips += rb_count_skips(&chunk->counts);
    rb_error unsampled = {0};
    const rb_event event = {
        .type = RB_SAMPLE, .counts = &attempt->checkpoint.counts, .batch = &chunk->batch};
    filled = attempt->calls->notify(attempt->scope, &event, filled ? error : &unsampled) && filled;
    rb_error_free(&unsampled);
    if (!filled) return false;
  }
  return true;
}

/* Its steps have budgets of their own, so of a step's parts only the first is tried. */
static bool sample_job(rb_attempt *attempt, int64_t *budget, rb_error *error) {
  *budget = 0;
  return rb_run_nested(attempt, error);
}

static bool try_components(rb_run *run, const rb_assignment *work, int64_t *budget,
                           rb_error *error) {
  rb_attempt attempt;
  rb_attempt_init(&attempt, run, work);
  rb_checkpoint *checkpoint = &attempt.checkpoint;
  rb_buffer_set(&checkpoint->states[RB_JOB_STATE], rb_buffer_text(&run->job_state));
  bool ok = rb_attempt_enter(&attempt, error) && rb_attempt_load(&attempt, error);
  attempt.traits.plays[RB_WRITER] = false;
  ok = ok &&
       (work->step->nests_job
            ? sample_job(&attempt, budget, error)
            : rb_attempt_open(&attempt, error) && sample_chunks(&attempt, budget, error)) &&
       run->calls->save(attempt.scope, checkpoint, error);
  ok = rb_attempt_close(&attempt, false, error) && ok;
  if (ok) rb_buffer_set(&run->job_state, rb_buffer_text(&checkpoint->states[RB_JOB_STATE]));
  ok = ok || rb_attempt_blame(&attempt, NULL, error);
  rb_attempt_free(&attempt);
  return ok;
}

static bool try_parts(rb_run *run, rb_assignment work, int64_t *budget, rb_error *error) {
  rb_attempt manager;
  rb_attempt_init(&manager, run, &work);
  rb_rows plan = {.width = 2};
  bool ok = (rb_attempt_enter(&manager, error) && run->calls->plan(manager.scope, &plan, error)) ||
            rb_attempt_blame(&manager, "partition", error);
  for (size_t index = 0; ok && *budget > 0 && index < plan.count; index++) {
    work.part = rb_rows_at(&plan, index)[RB_PART_NAME].bytes;
    work.part_values = rb_rows_at(&plan, index)[RB_PART_VALUES].bytes;
    ok = try_components(run, &work, budget, error);
  }
  rb_rows_free(&plan);
  rb_attempt_free(&manager);
  return ok;
}

/* With no tasklet run there are no exit codes to route by, so steps are taken as they are listed.
 */
static bool try_flow(rb_run *run, const rb_flow *flow, int64_t limit, rb_error *error) {
  bool ok = true;
  for (const rb_step *step = flow->steps; ok && step < flow->steps + flow->count; step++) {
    const rb_assignment work = {.step = step, .visit = "", .part = ""};
    int64_t budget = limit;
    if (step->kind == RB_CHUNK_STEP || step->kind == RB_JOB_STEP)
      ok = try_components(run, &work, &budget, error);
    if (step->kind == RB_PARTITIONED_STEP) ok = try_parts(run, work, &budget, error);
    for (size_t branch = 0; ok && branch < step->branch_count; branch++) {
      ok = try_flow(run, &step->branches[branch], limit, error);
    }
  }
  return ok;
}

void rb_dry_run(rb_run *run, int64_t limit, rb_outcome *outcome) {
  outcome->status = RB_COMPLETED;
  if (try_flow(run, &run->job->flow, limit, &outcome->error)) return;
  outcome->status = outcome->error.kind[0] ? RB_FAILED : RB_STOPPED;
  if (run->parent) rb_tell_parent(run, outcome);
}
