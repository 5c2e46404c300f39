/* One attempt at a step or a part: what the files of the step executor share. */
#ifndef REBATCH_ENGINE_ATTEMPT_H
#define REBATCH_ENGINE_ATTEMPT_H

#include "base/helper.h"
#include "engine/run.h"
#include "repository/steps.h"

/* Which work an attempt is for. */
typedef struct rb_assignment {
  const rb_step *step;
  const char *visit;
  const char *part;        /* "" for the step itself */
  const char *part_values; /* NULL for the step itself */
  int64_t manager_round;   /* of the step that the part belongs to */
  bool again;              /* even if this visit has completed */
  bool side_by_side;       /* with other parts or branches, so job_state is read-only */
} rb_assignment;

/* What one commit adds. */
typedef struct rb_chunk {
  rb_counts counts;
  rb_batch batch;
  rb_rows rejects;
  bool last;           /* the input is exhausted */
  bool read_by_lua;    /* some record came from a reader's own `read` */
  bool left_to_commit; /* the thread that commits is to write the batch first */
  bool written; /* the writer holds work of this chunk, which a failure must tell it to drop */
} rb_chunk;

/* A commit's order and its result. The helper thread owns it while it is in flight, along with the
 * connections, the attempt's counts and those of its checkpoint. */
typedef struct rb_commit {
  rb_chunk *chunk;
  double fraction;
  rb_buffer warnings; /* which are stored no later than the rows that gave rise to them */
  bool failed_to_write;
  bool in_flight;
  bool ok;
  bool in_doubt; /* it failed, but may have been stored */
  bool stopping; /* the execution has been asked to stop */
  rb_error error;
} rb_commit;

typedef struct rb_attempt {
  rb_run *run;
  const rb_host_calls *calls;
  rb_assignment work;
  const rb_step *step;
  rb_checkpoint_key key;
  rb_step_name name;
  char output_id[17];
  int64_t id; /* of its row in the repository, once it has started */

  rb_scope *scope;
  rb_traits traits;
  rb_transaction transaction;
  bool locks_target; /* it holds the checkpoint's lock in the step's own database */
  bool opened[RB_ROLE_COUNT];

  rb_checkpoint checkpoint;
  rb_counts counts; /* of this attempt alone */
  rb_snapshot committed_state;
  rb_chunk chunks[2]; /* one fills while the other commits */
  rb_chunk *chunk;
  rb_commit commit;
  rb_helper *helper;
  int64_t settled_skips;   /* of the commits that have ended */
  int64_t unsettled_skips; /* the most that the one in flight can add */
  int64_t fruitless_reads; /* skipped in a row, while the reader's state stood still */

  bool forgets;    /* the next commit drops the counts and rejects of the work that it gave up */
  bool goes_again; /* it has failed, and another attempt is to follow at once */

  atomic_bool stopped; /* it gave up on a request to stop */
  bool unroutable;     /* it failed as a crash would */
} rb_attempt;

/* attempt.c */
void rb_attempt_init(rb_attempt *attempt, rb_run *run, const rb_assignment *work);
void rb_attempt_free(rb_attempt *attempt);
/* Makes the scope, and finds the step's database. */
bool rb_attempt_enter(rb_attempt *attempt, rb_error *error);
bool rb_attempt_notify(rb_attempt *attempt, rb_event_type type, rb_error *error);
/* Notes where an error arose, unless that is known. `doing` may be NULL. Returns false. */
bool rb_attempt_blame(rb_attempt *attempt, const char *doing, rb_error *error);
void rb_attempt_report(rb_attempt *attempt, int64_t read, double fraction);
/* Gives up at a request to stop. Returns false, with no error. */
bool rb_attempt_stop(rb_attempt *attempt, rb_error *error);
bool rb_attempt_load(rb_attempt *attempt, rb_error *error);
bool rb_attempt_open(rb_attempt *attempt, rb_error *error);
bool rb_attempt_update(rb_attempt *attempt, rb_error *error);
/* Closes what is open, whatever fails. An `error` that is set already stays. */
bool rb_attempt_close(rb_attempt *attempt, bool completed, rb_error *error);
void rb_chunk_clear(rb_chunk *chunk);

/* claim.c */
/* Takes the step's checkpoint over, and brings the repository's copy up to date. */
bool rb_claim(rb_attempt *attempt, rb_error *error);
void rb_unclaim(rb_attempt *attempt);

/* commit.c */
/* Commits the chunk in hand, which may be empty, with all state; then takes the other in hand. */
bool rb_commit_now(rb_attempt *attempt, rb_error *error);
/* The same on a helper thread. It returns at once. */
bool rb_commit_soon(rb_attempt *attempt, rb_error *error);
/* Waits for the commit in flight, and does what follows it. Its error replaces any other. */
bool rb_commit_settle(rb_attempt *attempt, rb_error *error);
/* Drops all that has not been committed. Returns how many rollbacks no commit has counted. */
int64_t rb_commit_abandon(rb_attempt *attempt);

/* publication.c */
/* Asks the host whether the staged work stands, and drops it if not. */
bool rb_review(rb_attempt *attempt, rb_verdict *verdict, rb_error *error);
/* Whether another attempt is to follow at once. */
bool rb_review_failure(rb_attempt *attempt, const rb_error *failure);
bool rb_publish_staged(rb_attempt *attempt, rb_verdict verdict, rb_error *error);
/* Drops the counts and rejects of work that was given up, from either database. */
bool rb_forget_work(const rb_attempt *attempt, rb_db *db, rb_error *error);

/* chunk.c */
bool rb_run_chunks(rb_attempt *attempt, rb_error *error);
bool rb_run_tasklet(rb_attempt *attempt, rb_error *error);

/* nested.c */
/* Has the host run the step's job, and waits for its end. */
bool rb_run_nested(rb_attempt *attempt, rb_error *error);
/* In the transaction that launches a nested execution. */
bool rb_join_parent(rb_run *run, int64_t execution_id, rb_error *error);
void rb_tell_parent(const rb_run *run, const rb_outcome *outcome);

/* read.c */
/* Reads and processes until the chunk in hand has taken `size` records, or the input ends. A size
 * of 0 goes by time and memory. */
bool rb_fill_chunk(rb_attempt *attempt, int64_t size, rb_error *error);
bool rb_check_resumable(rb_attempt *attempt, rb_error *error);
/* Brings a reader that resumes by count to where the checkpoint is. */
bool rb_catch_up_reader(rb_attempt *attempt, rb_error *error);

/* write.c */
/* Writes the chunk in hand. If `may_leave`, it leaves that to the commit where no Lua is needed. */
bool rb_write_chunk(rb_attempt *attempt, bool may_leave, rb_error *error);
/* For the thread that commits. */
bool rb_write_left_chunk(rb_attempt *attempt, rb_chunk *chunk, rb_error *error);

/* fault.c. For a chunk that is left to the commit, these ask nothing of the host. */
typedef enum rb_phase { RB_READING, RB_PROCESSING, RB_WRITING } rb_phase;
typedef enum rb_remedy { RB_GIVE_UP, RB_RETRY, RB_SKIP } rb_remedy;
/* What the step's rules make of the `calls`th failure in a row. If a rule fails, so does `failure`.
 */
rb_remedy rb_choose_remedy(rb_attempt *attempt, rb_phase phase, int64_t calls, rb_error *failure);
double rb_retry_delay(const rb_attempt *attempt, int64_t calls, const rb_error *failure);
/* These clear `failure` if the step can go on. */
bool rb_announce_retry(rb_attempt *attempt, int64_t calls, rb_error *failure);
bool rb_await_retry(rb_attempt *attempt, int64_t calls, rb_error *failure);
bool rb_skip_record(rb_attempt *attempt, rb_phase phase, const rb_record *record,
                    rb_error *failure);
bool rb_skip_item(rb_attempt *attempt, rb_chunk *chunk, size_t index, rb_error *failure);
/* Once all input is committed. */
bool rb_check_skip_ratio(const rb_attempt *attempt, rb_error *error);

#endif
