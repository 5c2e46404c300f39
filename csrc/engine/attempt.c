/* An attempt's scope, and the optional methods of its components. */
#include "engine/attempt.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const role_names[] = {"reader", "processor", "writer", "tasklet"};

void rb_attempt_init(rb_attempt *attempt, rb_run *run, const rb_assignment *work) {
  const char *step = work->step->name;
  *attempt = (rb_attempt){.run = run,
                          .calls = run->calls,
                          .work = *work,
                          .step = work->step,
                          .key = {rb_buffer_text(&run->instance.key), step, work->part},
                          .name = {run->instance.id, step, work->part},
                          .transaction = {.db = run->repository->db},
                          .commit = {.fraction = -1}};
  attempt->chunk = attempt->chunks;
  for (size_t index = 0; index < RB_COUNT(attempt->chunks); index++) {
    rb_chunk_clear(&attempt->chunks[index]);
    attempt->chunks[index].rejects.width = RB_REJECT_WIDTH;
  }
}

void rb_attempt_free(rb_attempt *attempt) {
  rb_helper_free(attempt->helper);
  rb_unclaim(attempt);
  if (attempt->scope) attempt->calls->leave(attempt->scope);
  rb_checkpoint_free(&attempt->checkpoint);
  rb_error_free(&attempt->commit.error);
  rb_buffer_free(&attempt->commit.warnings);
  for (size_t index = 0; index < RB_COUNT(attempt->chunks); index++) {
    rb_batch_free(&attempt->chunks[index].batch);
    rb_rows_free(&attempt->chunks[index].rejects);
  }
}

void rb_chunk_clear(rb_chunk *chunk) {
  rb_batch_clear(&chunk->batch);
  rb_rows_clear(&chunk->rejects);
  *chunk = (rb_chunk){.batch = chunk->batch, .rejects = chunk->rejects};
}

static bool name_output(rb_attempt *attempt, rb_error *error) {
  rb_buffer name = {0};
  rb_buffer_format(&name, "%s\n%s\n%s", attempt->key.instance, attempt->key.step,
                   attempt->key.part);
  snprintf(attempt->output_id, sizeof attempt->output_id, "%016" PRIx64,
           rb_hash(name.data, name.length));
  bool ok = rb_check_buffer(&name, error);
  rb_buffer_free(&name);
  return ok;
}

bool rb_attempt_enter(rb_attempt *attempt, rb_error *error) {
  rb_run *run = attempt->run;
  const rb_scope_setup setup = {.step = attempt->step,
                                .part = attempt->work.part,
                                .part_values = attempt->work.part_values,
                                .job_state = rb_buffer_text(&run->job_state),
                                .instance_key = attempt->key.instance,
                                .instance_id = run->instance.id,
                                .execution_id = run->execution_id,
                                .transaction = &attempt->transaction,
                                .stop_called = &run->stop_called};
  attempt->scope = attempt->calls->enter(run->host, &setup, error);
  rb_db *own = NULL;
  if (!attempt->scope || !attempt->calls->find_database(attempt->scope, &own, error)) return false;
  if (own) attempt->transaction.db = own;
  return name_output(attempt, error);
}

bool rb_attempt_notify(rb_attempt *attempt, rb_event_type type, rb_error *error) {
  return attempt->calls->notify(attempt->scope, &(rb_event){.type = type}, error) ||
         rb_attempt_blame(attempt, "listener", error);
}

bool rb_attempt_blame(rb_attempt *attempt, const char *doing, rb_error *error) {
  if (error->place.length || !error->kind[0]) return false;
  rb_hide_secrets(&attempt->run->secrets, &error->message);
  const char *part = attempt->work.part;
  rb_buffer_format(&error->place, "step \"%s%s%s\"", attempt->step->name, *part ? ":" : "", part);
  if (doing) rb_buffer_format(&error->place, ", %s", doing);
  return false;
}

void rb_attempt_report(rb_attempt *attempt, int64_t read, double fraction) {
  rb_error failure = {0};
  const rb_event event = {
      .type = RB_PROGRESS, .counts = &(rb_counts){.read = read}, .fraction = fraction};
  if (!attempt->calls->notify(attempt->scope, &event, &failure)) {
    rb_run_warn(attempt->run, "the progress callback", &failure);
  }
}

bool rb_attempt_stop(rb_attempt *attempt, rb_error *error) {
  attempt->stopped = true;
  rb_error_free(error);
  return false;
}

bool rb_attempt_load(rb_attempt *attempt, rb_error *error) {
  attempt->settled_skips = rb_count_skips(&attempt->checkpoint.counts);
  return attempt->calls->load(attempt->scope, &attempt->checkpoint, attempt->output_id,
                              &attempt->traits, error);
}

static void grant(rb_attempt *attempt, rb_slot role) {
  attempt->transaction.writable = role == RB_WRITER || role == RB_TASKLET;
}

static bool after_method(rb_attempt *attempt, bool ok, rb_slot role, const char *method,
                         rb_error *error) {
  attempt->transaction.writable = false;
  if (ok) return true;
  char doing[32];
  snprintf(doing, sizeof doing, "%s's %s", role_names[role], method);
  return rb_attempt_blame(attempt, doing, error);
}

bool rb_attempt_open(rb_attempt *attempt, rb_error *error) {
  for (rb_slot role = 0; role < RB_ROLE_COUNT; role++) {
    if (!attempt->traits.plays[role]) continue;
    grant(attempt, role);
    attempt->opened[role] = attempt->calls->call(attempt->scope, role, RB_OPEN, error);
    if (!after_method(attempt, attempt->opened[role], role, "open", error)) return false;
  }
  return true;
}

bool rb_attempt_update(rb_attempt *attempt, rb_error *error) {
  for (rb_slot role = 0; role < RB_ROLE_COUNT; role++) {
    if (!attempt->traits.plays[role]) continue;
    grant(attempt, role);
    bool updated = attempt->calls->call(attempt->scope, role, RB_UPDATE, error);
    if (!after_method(attempt, updated, role, "update", error)) return false;
  }
  return true;
}

bool rb_attempt_close(rb_attempt *attempt, bool completed, rb_error *error) {
  for (rb_slot role = RB_ROLE_COUNT; role-- > 0;) {
    if (!attempt->opened[role]) continue;
    attempt->opened[role] = false;
    rb_error failure = {0};
    grant(attempt, role);
    bool closed = attempt->calls->call(attempt->scope, role,
                                       completed ? RB_CLOSE_COMPLETED : RB_CLOSE, &failure);
    if (after_method(attempt, closed, role, "close", &failure)) continue;
    if (error->kind[0]) {
      rb_run_warn(attempt->run, rb_buffer_text(&failure.place), &failure);
    } else {
      rb_error_move(error, &failure);
    }
  }
  return !error->kind[0];
}
