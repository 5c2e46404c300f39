/* The one path by which a step commits: data, states, counts and rejects, under the fence.
 *
 * `store` works on plain C data, so it may run on a helper thread while Lua fills the next chunk.
 */
#include "engine/attempt.h"

#include "base/text.h"

enum { MOST_FRUITLESS_READS = 1000 };

static bool store_checkpoint(const rb_attempt *attempt, rb_db *db, rb_error *error) {
  return rb_checkpoint_store(db, &attempt->key, &attempt->checkpoint, error) &&
         (!attempt->forgets || rb_forget_work(attempt, db, error)) &&
         rb_rejects_store(db, &attempt->key, attempt->checkpoint.sequence,
                          attempt->run->execution_id, &attempt->commit.chunk->rejects, error);
}

static bool store_progress(rb_attempt *attempt, rb_db *db, rb_error *error) {
  rb_commit *commit = &attempt->commit;
  const rb_outcome completion = {.status = RB_COMPLETED,
                                 .exit_code = attempt->checkpoint.exit_code};
  return rb_step_advance(db, attempt->id, &attempt->counts, commit->fraction, &commit->stopping,
                         error) &&
         (!attempt->checkpoint.completed || rb_step_end(db, attempt->id, &completion, 0, error));
}

static bool store_warnings(rb_attempt *attempt, rb_db *db, rb_error *error) {
  const rb_buffer *warnings = &attempt->commit.warnings;
  return !warnings->length ||
         rb_execution_add_warnings(db, attempt->run->execution_id, warnings->data, error);
}

static bool store_warnings_apart(rb_attempt *attempt, rb_db *db, rb_error *error) {
  if (!attempt->commit.warnings.length) return true;
  bool ok = rb_db_begin(db, false, error) && store_warnings(attempt, db, error);
  if (!rb_db_end(db, ok, error)) return false;
  rb_buffer_clear(&attempt->commit.warnings);
  return true;
}

static void store(void *argument) {
  rb_attempt *attempt = argument;
  rb_commit *commit = &attempt->commit;
  rb_chunk *chunk = commit->chunk;
  rb_error *error = &commit->error;
  rb_db *target = attempt->transaction.db;
  rb_db *repository = attempt->run->repository->db;
  bool apart = target != repository;

  bool ok = rb_transaction_do_chores(&attempt->transaction, error) &&
            (!apart || store_warnings_apart(attempt, repository, error));
  commit->failed_to_write =
      ok && chunk->left_to_commit && !rb_write_left_chunk(attempt, chunk, error);
  rb_counts_add(&attempt->checkpoint.counts, &chunk->counts, 1);
  rb_counts_add(&attempt->counts, &chunk->counts, 1);
  ok = ok && !commit->failed_to_write && rb_db_begin(target, false, error) &&
       target->driver->check(target, error) && store_checkpoint(attempt, target, error);
  /* `recover` can raise the fence in the repository alone, so that one is consulted too. */
  ok = ok && (apart ? rb_checkpoint_check_owner(repository, &attempt->key,
                                                attempt->checkpoint.token, error)
                    : store_warnings(attempt, repository, error) &&
                          store_progress(attempt, repository, error));
  commit->in_doubt = ok;
  ok = rb_db_end(target, ok, error);
  if (ok && apart) {
    ok = rb_db_begin(repository, false, error) && store_checkpoint(attempt, repository, error) &&
         store_progress(attempt, repository, error);
    ok = rb_db_end(repository, ok, error);
  }
  commit->ok = ok;
}

static void lend_connections(rb_attempt *attempt, rb_helper *borrower) {
  attempt->transaction.db->borrower = borrower;
  attempt->run->repository->db->borrower = borrower;
}

static bool same_text(const rb_buffer *a, const rb_buffer *b) {
  return strcmp(rb_buffer_text(a), rb_buffer_text(b)) == 0;
}

static bool version_job_state(rb_attempt *attempt, rb_error *error) {
  const rb_run *run = attempt->run;
  rb_checkpoint *checkpoint = &attempt->checkpoint;
  bool changed = !same_text(&checkpoint->states[RB_JOB_STATE], &run->job_state);
  checkpoint->job_state_version = run->job_state_version + (changed || run->job_state_is_unsaved);
  if (!attempt->work.side_by_side) return true;
  rb_buffer_clear(&checkpoint->states[RB_JOB_STATE]);
  checkpoint->job_state_version = 0;
  return !changed ||
         rb_fail_fatal(error, "state",
                       "job_state is read-only in parts and split branches; keep results "
                       "in step_state, which later steps find in ctx.steps");
}

/* A skip limit that is high or absent must not keep a stuck reader going for ever. */
static bool check_reader_moves(rb_attempt *attempt, const rb_buffer *state_before,
                               rb_error *error) {
  const rb_counts *counts = &attempt->chunk->counts;
  bool stuck = counts->read == 0 && same_text(state_before, &attempt->checkpoint.states[RB_READER]);
  attempt->fruitless_reads = stuck ? attempt->fruitless_reads + counts->read_skips : 0;
  return attempt->fruitless_reads < MOST_FRUITLESS_READS || attempt->chunk->last ||
         rb_fail_fatal(
             error, "skip_limit",
             "the reader has failed %d times in a row without advancing; before it raises "
             "an error that is skipped, it must move past the bad record",
             MOST_FRUITLESS_READS);
}

static rb_snapshot other_snapshot(const rb_attempt *attempt) {
  return attempt->committed_state == RB_AT_EVEN_COMMIT ? RB_AT_ODD_COMMIT : RB_AT_EVEN_COMMIT;
}

/* Wherever a reader may keep its position. */
static uint64_t hash_position(const rb_checkpoint *checkpoint) {
  static const rb_slot slots[] = {RB_READER, RB_STEP_STATE, RB_JOB_STATE};
  uint64_t hash = 0;
  for (size_t index = 0; index < RB_COUNT(slots); index++) {
    const rb_buffer *state = &checkpoint->states[slots[index]];
    hash = hash * 31 + rb_hash(rb_buffer_text(state), state->length);
  }
  return hash;
}

/* If the first chunk of a restart leaves no trace in state, neither did those before it. */
static bool may_repeat_records(const rb_attempt *attempt) {
  return attempt->traits.resume == RB_RESUME_BY_STATE && attempt->chunk->counts.read &&
         attempt->checkpoint.counts.read && !attempt->counts.read;
}

static bool doubt_restart(rb_attempt *attempt, rb_error *error) {
  return rb_run_doubt(
      attempt->run, attempt->step->name, "position",
      "the reader's `update` changes no state, so this restart may be reading committed "
      "records again; save its position in `state`, or if it leaves out what is done, "
      "give it resume = \"fresh\"",
      error);
}

static bool gather_state(rb_attempt *attempt, rb_error *error) {
  rb_checkpoint *checkpoint = &attempt->checkpoint;
  bool is_suspect = may_repeat_records(attempt);
  uint64_t position = is_suspect ? hash_position(checkpoint) : 0;
  rb_buffer reader_state = checkpoint->states[RB_READER];
  checkpoint->states[RB_READER] = (rb_buffer){0};
  bool ok =
      attempt->calls->save(attempt->scope, checkpoint, error) &&
      version_job_state(attempt, error) && check_reader_moves(attempt, &reader_state, error) &&
      (!is_suspect || hash_position(checkpoint) != position || doubt_restart(attempt, error)) &&
      attempt->calls->snapshot(attempt->scope, other_snapshot(attempt), error);
  rb_buffer_free(&reader_state);
  return ok;
}

static bool begin_commit(rb_attempt *attempt, rb_helper *helper, rb_error *error) {
  if (!gather_state(attempt, error)) return false;
  rb_chunk *chunk = attempt->chunk;
  rb_checkpoint *checkpoint = &attempt->checkpoint;
  checkpoint->sequence++;
  checkpoint->exhausted = checkpoint->exhausted || chunk->last;
  attempt->unsettled_skips = rb_count_skips(&chunk->counts) + (int64_t)chunk->batch.count;
  rb_buffer_append_text(&attempt->commit.warnings, rb_buffer_text(&attempt->run->warnings));
  rb_buffer_clear(&attempt->run->warnings);
  attempt->commit.chunk = chunk;
  attempt->commit.in_flight = true;
  attempt->chunk = chunk == attempt->chunks ? &attempt->chunks[1] : attempt->chunks;
  rb_chunk_clear(attempt->chunk);
  if (!helper) {
    store(attempt);
    return rb_commit_settle(attempt, error);
  }
  lend_connections(attempt, helper);
  rb_helper_wake(helper);
  return true;
}

bool rb_commit_now(rb_attempt *attempt, rb_error *error) {
  return begin_commit(attempt, NULL, error);
}

bool rb_commit_soon(rb_attempt *attempt, rb_error *error) {
  if (!attempt->helper) attempt->helper = rb_helper_start(store, attempt, error);
  return attempt->helper && begin_commit(attempt, attempt->helper, error);
}

static bool adopt_job_state(rb_attempt *attempt, rb_error *error) {
  rb_run *run = attempt->run;
  const rb_checkpoint *checkpoint = &attempt->checkpoint;
  if (checkpoint->job_state_version <= run->job_state_version) return true;
  rb_buffer_set(&run->job_state, rb_buffer_text(&checkpoint->states[RB_JOB_STATE]));
  run->job_state_version = checkpoint->job_state_version;
  run->job_state_is_unsaved = false;
  return rb_check_buffer(&run->job_state, error);
}

static void announce(rb_attempt *attempt) {
  const rb_commit *commit = &attempt->commit;
  const rb_event event = {.type = RB_AFTER_CHUNK, .counts = &attempt->counts};
  rb_error failure = {0};
  if (!commit->chunk->counts.commits) return;
  if (!attempt->calls->notify(attempt->scope, &event, &failure)) {
    rb_run_warn(attempt->run, "an after_chunk listener", &failure);
  }
  rb_attempt_report(attempt, attempt->checkpoint.counts.read, commit->fraction);
}

bool rb_commit_settle(rb_attempt *attempt, rb_error *error) {
  rb_commit *commit = &attempt->commit;
  if (!commit->in_flight) return true;
  if (attempt->helper) rb_helper_wait(attempt->helper);
  lend_connections(attempt, NULL);
  commit->in_flight = false;
  if (!commit->ok)
    rb_buffer_append_text(&attempt->run->warnings, rb_buffer_text(&commit->warnings));
  rb_buffer_clear(&commit->warnings);
  if (!commit->ok) {
    /* The chunk that failed is the one to give up, and the one that was filling never was. */
    attempt->chunk = commit->chunk;
    attempt->stopped = !commit->error.kind[0];
    attempt->unroutable = commit->in_doubt || rb_error_is(&commit->error, "fenced");
    rb_error_move(error, &commit->error);
    return rb_attempt_blame(attempt, commit->failed_to_write ? "write" : "commit", error);
  }
  commit->in_doubt = attempt->forgets = false;
  attempt->committed_state = other_snapshot(attempt);
  attempt->settled_skips = rb_count_skips(&attempt->checkpoint.counts);
  attempt->unsettled_skips = 0;
  if (commit->stopping) attempt->run->stopping = true;
  if (!adopt_job_state(attempt, error)) return false;
  if (attempt->checkpoint.completed) return true;
  announce(attempt);
  return attempt->calls->notify(attempt->scope, &(rb_event){.type = RB_COMMITTED}, error);
}

/* After a commit that may have been stored, files must not be cut back to the one before. */
int64_t rb_commit_abandon(rb_attempt *attempt) {
  const rb_chunk *chunk = attempt->chunk;
  rb_transaction_rollback(&attempt->transaction);
  if (attempt->commit.in_doubt) return 0;
  rb_error failure = {0};
  if (!attempt->calls->restore(attempt->scope, attempt->committed_state, &failure) ||
      (chunk->written && !attempt->calls->call(attempt->scope, RB_WRITER, RB_ROLLBACK, &failure))) {
    rb_run_warn(attempt->run, "the writer's rollback", &failure);
  }
  return chunk->counts.rollbacks;
}
