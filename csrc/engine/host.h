/* How the engine reaches the user's code. Every call returns; none unwinds through the engine.
 *
 * A scope is the user's side of one attempt at a step or part, or of the job's own listeners: its
 * ctx, its components, their state tables, and the items of the chunk in hand. */
#ifndef REBATCH_ENGINE_HOST_H
#define REBATCH_ENGINE_HOST_H

#include "engine/job.h"
#include "engine/transaction.h"
#include "repository/checkpoints.h"

typedef struct rb_host rb_host;
typedef struct rb_scope rb_scope;

typedef struct rb_scope_setup {
  const rb_step *step;     /* NULL for the job */
  const char *part;        /* "" for the step itself */
  const char *part_values; /* encoded; NULL unless it is a part */
  const char *job_state;   /* encoded */
  int64_t instance_id;
  int64_t execution_id;
  rb_transaction *transaction; /* behind ctx.db, until the scope is left */
  bool *stop_called;           /* set by ctx:stop() */
} rb_scope_setup;

typedef enum rb_resume { RB_RESUME_UNKNOWN, RB_RESUME_BY_ITSELF, RB_RESUME_BY_COUNT } rb_resume;

typedef struct rb_traits {
  bool plays[RB_ROLE_COUNT];
  rb_resume resume;
  bool reads_are_retryable;
  bool writer_buffers; /* it has both `rollback` and `update` */
  bool all_built_in;   /* reader and writer could not tell an overlapped commit from a plain one */
  bool has_chunk_listeners;
} rb_traits;

typedef enum rb_event_type {
  RB_JOB_STARTED, /* for the caller of `run`, not for listeners */
  RB_BEFORE_JOB,
  RB_AFTER_JOB,
  RB_BEFORE_STEP,
  RB_AFTER_STEP,
  RB_BEFORE_CHUNK,
  RB_AFTER_CHUNK,
  RB_ON_CHUNK_ERROR,
  RB_ON_RETRY,
  RB_ON_SKIP,
} rb_event_type;

typedef struct rb_event {
  rb_event_type type;
  int64_t step_id;         /* after a step */
  const rb_counts *counts; /* after a chunk */
  const rb_error *error;   /* on a chunk error or a retry */
  int64_t attempt;         /* on a retry */
  const rb_value *reject;  /* on a skip */
} rb_event;

typedef enum rb_hook { RB_ON_COMMIT, RB_ON_EXHAUSTED } rb_hook;
typedef enum rb_rule { RB_SKIP_RULE, RB_RETRY_RULE } rb_rule;

/* Copies of the state tables, to undo to. Two take turns at being the last commit's. */
typedef enum rb_snapshot {
  RB_AT_EVEN_COMMIT,
  RB_AT_ODD_COMMIT,
  RB_BEFORE_WRITE,
  RB_BEFORE_ITEM,
} rb_snapshot;

/* Some of the kept items of the chunk in hand. */
typedef struct rb_write {
  size_t first;
  size_t count;
  const char *key; /* says where they stand in the instance's work, for ctx.write_key */
} rb_write;

typedef struct rb_host_calls {
  rb_scope *(*enter)(rb_host *host, const rb_scope_setup *setup, rb_error *error);
  void (*leave)(rb_scope *scope);
  /* The step's own database, which stays open until the scope is left; NULL if it has none. */
  bool (*find_database)(rb_scope *scope, rb_db **db, rb_error *error);
  bool (*notify)(rb_scope *scope, const rb_event *event, rb_error *error);
  /* The first report only marks where the rate is measured from. */
  bool (*report_progress)(rb_scope *scope, int64_t read, double fraction, rb_error *error);

  /* State. `save` sets the checkpoint's states and exit code. */
  bool (*load)(rb_scope *scope, const rb_checkpoint *checkpoint, const char *output_id,
               rb_traits *traits, rb_error *error);
  bool (*save)(rb_scope *scope, rb_checkpoint *checkpoint, rb_error *error);
  bool (*snapshot)(rb_scope *scope, rb_snapshot snapshot, rb_error *error);
  bool (*restore)(rb_scope *scope, rb_snapshot snapshot, rb_error *error);

  /* The optional methods of components. */
  bool (*open)(rb_scope *scope, rb_slot role, rb_error *error);
  bool (*update)(rb_scope *scope, rb_slot role, bool isolating, rb_error *error);
  bool (*rollback)(rb_scope *scope, rb_error *error);
  bool (*close)(rb_scope *scope, rb_slot role, bool completed, rb_error *error);
  bool (*run_hooks)(rb_scope *scope, rb_hook hook, bool *any, rb_error *error);

  /* Drops the items of the last chunk. Given `rows`, a built-in table writer may ask for its items
   * there instead, by setting `insert`; the engine then inserts them itself. */
  bool (*begin_chunk)(rb_scope *scope, rb_rows *rows, const rb_insert **insert, rb_error *error);
  bool (*read)(rb_scope *scope, bool *found, rb_error *error);
  /* Processes the item last read, and keeps the result for the writer. */
  bool (*process)(rb_scope *scope, bool *kept, rb_error *error);
  bool (*write)(rb_scope *scope, const rb_write *write, rb_error *error);
  bool (*execute)(rb_scope *scope, const char *key, bool *again, rb_error *error);
  /* Leaves its answer as the exit code. */
  bool (*decide)(rb_scope *scope, rb_error *error);
  /* How much of the input is behind; negative if that is not known. */
  bool (*measure)(rb_scope *scope, double *fraction, rb_error *error);

  /* For skip and retry. `origin` adds a row of RB_ORIGIN_WIDTH cells for the record last read.
   * `encode_item` takes the index of a kept item, or -1 for the item last read. */
  bool (*rule_covers)(rb_scope *scope, rb_rule rule, const rb_error *failure, bool *covered,
                      rb_error *error);
  bool (*origin)(rb_scope *scope, rb_rows *origins, rb_error *error);
  bool (*encode_item)(rb_scope *scope, int64_t index, rb_buffer *text, rb_error *error);

  /* For partitions. `plan` gives rows of (name, encoded values). `launch` takes rows of one plan
   * position each, and declines if the parts are to run in this process. */
  bool (*plan)(rb_scope *scope, rb_rows *plan, rb_error *error);
  bool (*launch)(rb_scope *scope, const rb_rows *positions, bool *launched, rb_error *error);
  bool (*poll_workers)(rb_scope *scope, bool stopping, bool *active, rb_error *error);

  /* For a dry run: hands over the kept items of the chunk in hand. */
  bool (*sample)(rb_scope *scope, const rb_counts *counts, rb_error *error);
} rb_host_calls;

#endif
