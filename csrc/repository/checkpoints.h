/* Checkpoints and rejects. They live in the step's database; if that is not the repository, the
 * repository holds a copy, which a crash can leave one commit behind. */
#ifndef REBATCH_REPOSITORY_CHECKPOINTS_H
#define REBATCH_REPOSITORY_CHECKPOINTS_H

#include "repository/model.h"

typedef struct rb_checkpoint_key {
  const char *instance;
  const char *step;
  const char *part; /* "" for the step itself */
} rb_checkpoint_key;

/* The roles of components come first, in the order in which they open. */
typedef enum rb_slot {
  RB_READER,
  RB_PROCESSOR,
  RB_WRITER,
  RB_TASKLET,
  RB_ROLE_COUNT,
  RB_STEP_STATE = RB_ROLE_COUNT,
  RB_JOB_STATE,
  RB_SLOT_COUNT,
} rb_slot;

typedef struct rb_checkpoint {
  int64_t token;    /* of the attempt that owns it */
  int64_t sequence; /* how many times it has been committed */
  rb_buffer visit;  /* which visit of the flow to this step it belongs to */
  int64_t round;    /* how many times the step has started from empty state */
  bool exhausted;   /* all input is committed */
  bool completed;
  rb_buffer exit_code;
  rb_buffer location; /* of the step's database, as claimed; empty for the repository */
  rb_counts counts;   /* over all attempts of this round */
  int64_t job_state_version;
  rb_buffer states[RB_SLOT_COUNT]; /* encoded by the binding; empty for an empty table */
} rb_checkpoint;

/* The cells of a reject. From RB_REJECT_FILE on, they are the record's origin. */
enum {
  RB_REJECT_PHASE,
  RB_REJECT_KIND,
  RB_REJECT_MESSAGE,
  RB_REJECT_ITEM,
  RB_REJECT_FILE,
  RB_REJECT_LINE,
  RB_REJECT_RAW,
  RB_REJECT_HEADER,
  RB_REJECT_ENCODING,
  RB_REJECT_WIDTH,
};

/* A checkpoint that does not exist loads as zeroes. */
bool rb_checkpoint_load(rb_db *db, const rb_checkpoint_key *key, rb_checkpoint *checkpoint,
                        rb_error *error);
void rb_checkpoint_free(rb_checkpoint *checkpoint);
/* Makes `token` the owner, unless a token as high owns it already, and loads the checkpoint. `kind`
 * is the kind of step, and `location` that of its database. */
bool rb_checkpoint_claim(rb_db *db, const rb_checkpoint_key *key, int64_t token, const char *kind,
                         const char *location, rb_checkpoint *checkpoint, rb_error *error);
/* Fenced by the checkpoint's token. */
bool rb_checkpoint_store(rb_db *db, const rb_checkpoint_key *key, const rb_checkpoint *checkpoint,
                         rb_error *error);
/* Looks at the fence without writing. */
bool rb_checkpoint_check_owner(rb_db *db, const rb_checkpoint_key *key, int64_t token,
                               rb_error *error);
/* Fences out the owner of one checkpoint, or of all the instance's if `key->step` is NULL. */
bool rb_checkpoint_revoke(rb_db *db, const rb_checkpoint_key *key, rb_error *error);
/* Replaces `state` and `version` if the instance has a job state of a higher version. */
bool rb_job_state_load(rb_db *db, const char *instance_key, rb_buffer *state, int64_t *version,
                       rb_error *error);

enum {
  RB_BEGUN_STEP,
  RB_BEGUN_KIND,
  RB_BEGUN_LOCATION,
  RB_BEGUN_COMPLETED,
  RB_BEGUN_TOKEN,
  RB_BEGUN_SEQUENCE
};
/* The steps that the instance has begun, with the cells above. */
bool rb_checkpoints_begun(rb_db *db, const char *instance_key, rb_rows *rows, rb_error *error);

bool rb_rejects_store(rb_db *db, const rb_checkpoint_key *key, int64_t sequence,
                      int64_t execution_id, const rb_rows *rejects, rb_error *error);
/* A step's parts go with it. */
bool rb_rejects_drop(rb_db *db, const rb_checkpoint_key *key, rb_error *error);
/* Copies the rejects that were committed after a sequence number. */
bool rb_rejects_copy(rb_db *from, rb_db *to, const rb_checkpoint_key *key, int64_t after,
                     rb_error *error);

/* An entry is a value that a step keeps beside its checkpoint, so that it is not written again with
 * each commit. `value` is NULL to drop it, and loads as empty where there is none. */
bool rb_entry_store(rb_db *db, const char *owner, const char *name, const char *value,
                    rb_error *error);
bool rb_entry_load(rb_db *db, const char *owner, const char *name, rb_buffer *value,
                   rb_error *error);

#endif
