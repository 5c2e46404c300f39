/* How the engine reaches the user's code. Every call returns; none unwinds through the engine.
 *
 * A scope is the user's side of one attempt at a step or part, or of the job's own listeners: its
 * ctx, its components, their state tables, and the items of the chunk in hand. */
#ifndef REBATCH_ENGINE_HOST_H
#define REBATCH_ENGINE_HOST_H

#include "engine/job.h"
#include "engine/path.h"
#include "repository/checkpoints.h"

#include <stdatomic.h>

typedef struct rb_host rb_host;
typedef struct rb_scope rb_scope;

typedef struct rb_scope_setup {
  const rb_step *step;     /* NULL for the job */
  const char *part;        /* "" for the step itself */
  const char *part_values; /* encoded; NULL unless it is a part */
  const char *job_state;   /* encoded */
  const char *instance_key;
  int64_t instance_id;
  int64_t execution_id;
  rb_transaction *transaction; /* behind ctx.db, until the scope is left */
  atomic_bool *stop_called;    /* set by ctx:stop() */
} rb_scope_setup;

typedef enum rb_resume {
  RB_RESUME_UNKNOWN,
  RB_RESUME_BY_STATE,
  RB_RESUME_BY_COUNT,
  RB_RESUME_FRESH
} rb_resume;

typedef struct rb_traits {
  bool plays[RB_ROLE_COUNT];
  int64_t chunk_size; /* 0 to go by time and memory */
  int64_t skip_limit;
  rb_resume resume;
  bool reads_are_retryable;
  bool writer_buffers; /* it has both `rollback` and `update` */
  bool writer_overlaps;
  bool processor_updates;
  bool has_chunk_listeners;
  bool has_fault_listeners; /* of skips or retries */
  bool publishes_in_order;  /* after the part before it in the plan */
  rb_source *source;        /* these three last as long as the scope */
  rb_stage *stage;
  rb_sink *sink;
} rb_traits;

typedef enum rb_event_type {
  RB_BEFORE_JOB,
  RB_AFTER_JOB,
  RB_BEFORE_STEP,
  RB_AFTER_STEP,
  RB_BEFORE_CHUNK,
  RB_AFTER_CHUNK,
  RB_ON_CHUNK_ERROR,
  RB_ON_RETRY,
  RB_ON_SKIP,
  /* The rest are not for listeners. */
  RB_JOB_STARTED,
  RB_PROGRESS,  /* the first only marks where the rate is measured from */
  RB_COMMITTED, /* before any later write */
  RB_DECIDE,    /* the decision leaves its answer as the exit code */
  RB_CONCLUDE,  /* the step is done, and may choose its exit code from its counts */
  RB_PUBLISH,   /* what is staged joins the transaction that completes the step */
  RB_DISCARD,   /* what is staged is dropped, with the next commit */
  RB_SAMPLE,    /* a dry run hands over a batch */
} rb_event_type;

typedef struct rb_event {
  rb_event_type type;
  int64_t step_id;         /* after a step */
  const rb_counts *counts; /* after a chunk, of progress, and with a sample */
  double fraction;         /* of progress; negative if it is not known */
  rb_batch *batch;         /* the sample */
  const rb_error *error;   /* on a chunk error or a retry */
  int64_t attempt;         /* on a retry */
  const rb_value *reject;  /* on a skip */
} rb_event;

/* What is to become of a step or part that may have staged work. */
typedef enum rb_verdict {
  RB_CARRY_ON,
  RB_START_OVER,
  RB_PASS_OVER, /* it completes without opening its components */
} rb_verdict;

/* The optional methods of components. */
typedef enum rb_method {
  RB_OPEN,
  RB_UPDATE,
  RB_FLUSH, /* an `update` between the single writes after a skip, which no commit follows */
  RB_ROLLBACK,
  RB_CLOSE,
  RB_CLOSE_COMPLETED,
} rb_method;

/* Copies of the state tables, to undo to. Two take turns at being the last commit's. */
typedef enum rb_snapshot {
  RB_AT_EVEN_COMMIT,
  RB_AT_ODD_COMMIT,
  RB_BEFORE_WRITE,
  RB_BEFORE_ITEM,
} rb_snapshot;

typedef struct rb_host_calls {
  rb_scope *(*enter)(rb_host *host, const rb_scope_setup *setup, rb_error *error);
  void (*leave)(rb_scope *scope);
  /* The step's own database, which stays open until the scope is left; NULL if it has none. */
  bool (*find_database)(rb_scope *scope, rb_db **db, rb_error *error);
  bool (*notify)(rb_scope *scope, const rb_event *event, rb_error *error);

  /* State. `save` sets the checkpoint's states and exit code. */
  bool (*load)(rb_scope *scope, const rb_checkpoint *checkpoint, const char *output_id,
               rb_traits *traits, rb_error *error);
  bool (*save)(rb_scope *scope, rb_checkpoint *checkpoint, rb_error *error);
  bool (*snapshot)(rb_scope *scope, rb_snapshot snapshot, rb_error *error);
  bool (*restore)(rb_scope *scope, rb_snapshot snapshot, rb_error *error);

  /* Comes when an attempt has loaded its state, and again if it has failed. */
  bool (*review)(rb_scope *scope, const rb_error *failure, rb_verdict *verdict, rb_error *error);

  bool (*call)(rb_scope *scope, rb_slot role, rb_method method, rb_error *error);
  /* Tells the writer that all input is committed. `any` says whether it had use for that. */
  bool (*finish_writer)(rb_scope *scope, bool *any, rb_error *error);
  /* Calls the tasklet. For a step that nests a job, it runs that through the engine. */
  bool (*execute)(rb_scope *scope, const char *key, bool *again, rb_error *error);
  /* How much of the input is behind; negative if that is not known. */
  bool (*measure)(rb_scope *scope, double *fraction, rb_error *error);

  /* For skip and retry. `rule` is one of those two words. `encode_item` takes an index into the
   * batch in hand, or -1 for the record last read. */
  bool (*rule_covers)(rb_scope *scope, const char *rule, const rb_error *failure, bool *covered,
                      rb_error *error);
  bool (*encode_item)(rb_scope *scope, int64_t index, rb_buffer *text, rb_error *error);

  /* For partitions. `plan` gives rows of (name, encoded values). `launch` takes rows of one plan
   * position each, and declines if the parts are to run in this process. */
  bool (*plan)(rb_scope *scope, rb_rows *plan, rb_error *error);
  bool (*launch)(rb_scope *scope, const rb_rows *positions, bool *launched, rb_error *error);
  bool (*poll_workers)(rb_scope *scope, bool stopping, bool *active, rb_error *error);
} rb_host_calls;

#endif
