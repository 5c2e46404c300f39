/* The one path that rows take: from a source, through a stage, into a sink.
 *
 * The host gives the engine one of each for a step. Behind them may stand C or Lua, and the engine
 * learns only whether a write can leave Lua's thread. rows/batch.h has the source. */
#ifndef REBATCH_ENGINE_PATH_H
#define REBATCH_ENGINE_PATH_H

#include "engine/transaction.h"
#include "rows/batch.h"

/* The step's rules and counts, for a stage that answers for single items itself. Once a call has
 * returned false the step fails with `failure`, whatever the stage goes on to do. */
typedef struct rb_referee {
  /* Judges the `calls`th failure in a row. The delay before the next is negative if the item may be
   * skipped instead. */
  bool (*judge)(struct rb_referee *referee, const rb_record *record, int64_t calls,
                double *delay_seconds, rb_error *failure);
  bool (*skip)(struct rb_referee *referee, const rb_record *record, rb_error *failure);
  void (*filter)(struct rb_referee *referee);
  /* For a reader or stage that is waiting. True if the chunk is given up for a request to stop. */
  bool (*heed_stop)(struct rb_referee *referee);
} rb_referee;

typedef struct rb_stage {
  /* Calls `work`, from which alone `run` may be called. A `run` that fails ends `work` on the spot,
   * so that must hold nothing that needs freeing. */
  bool (*shield)(struct rb_stage *stage, bool (*work)(void *data, rb_error *error), void *data,
                 rb_error *error);
  /* Adds the items that come of the record last read: any number. With no record, the input has
   * ended. After a failure it may be run again, and then sees the record as it first did. True
   * says that the stage answers for the record, so that giving no item does not filter it. */
  bool (*run)(struct rb_stage *stage, rb_batch *batch, const rb_record *record);
  /* Adds the items that it has been working on, since the chunk ends. It may be NULL. */
  void (*flush)(struct rb_stage *stage, rb_batch *batch);
  /* Roughly how much memory the batch's items take outside its arena. */
  size_t (*bytes_held)(struct rb_stage *stage);
  bool merges;         /* an item may stand for many records, the rest of which count as filtered */
  rb_referee *referee; /* the engine's, while a chunk fills */
} rb_stage;

typedef struct rb_write {
  rb_batch *batch;
  size_t first;
  size_t count;
  rb_transaction *transaction;
  const char *key; /* says where these items stand in the instance's work, for ctx.write_key */
} rb_write;

typedef struct rb_sink {
  /* Fixes the items of a full batch as they are now. It uses no database. */
  bool (*take)(struct rb_sink *sink, rb_batch *batch, rb_error *error);
  /* Matches the batch with its target, which may take DDL. It comes again after a rollback. If it
   * sets `is_native`, writes need no Lua and change no state, so any thread may make them. */
  bool (*bind)(struct rb_sink *sink, rb_batch *batch, bool *is_native, rb_error *error);
  /* Any range may be written again, once the last try has been undone. */
  bool (*write)(struct rb_sink *sink, const rb_write *write, rb_error *error);
} rb_sink;

#endif
