/* The words that the engine and the repository share. */
#ifndef REBATCH_REPOSITORY_MODEL_H
#define REBATCH_REPOSITORY_MODEL_H

#include "db/db.h"

typedef enum rb_status {
  RB_NO_STATUS,
  RB_STARTED,
  RB_STOPPING,
  RB_COMPLETED,
  RB_FAILED,
  RB_STOPPED,
  RB_ABANDONED,
} rb_status;

const char *rb_status_name(rb_status status);
rb_status rb_status_named(const char *name);

static inline bool rb_is_running(rb_status status) {
  return status == RB_STARTED || status == RB_STOPPING;
}

typedef struct rb_counts {
  int64_t read;
  int64_t written;
  int64_t filtered;
  int64_t read_skips;
  int64_t process_skips;
  int64_t write_skips;
  int64_t commits;
  int64_t rollbacks;
} rb_counts;

/* sum += factor * more */
void rb_counts_add(rb_counts *sum, const rb_counts *more, int64_t factor);
/* From the cells of RB_COUNT_COLUMNS. */
rb_counts rb_counts_from(const rb_value *cells);

/* How many records the reader has given up, good or bad. */
static inline int64_t rb_records_taken(const rb_counts *counts) {
  return counts->read + counts->read_skips;
}

static inline int64_t rb_count_skips(const rb_counts *counts) {
  return counts->read_skips + counts->process_skips + counts->write_skips;
}

#define RB_COUNT_COLUMNS                                                                           \
  "read_count, written_count, filtered_count, read_skips, process_skips, write_skips, commits, "   \
  "rollbacks"
#define RB_COUNT_ASSIGNMENTS                                                                       \
  "read_count = ?, written_count = ?, filtered_count = ?, read_skips = ?, process_skips = ?, "     \
  "write_skips = ?, commits = ?, rollbacks = ?"
#define RB_COUNT_VALUES(counts)                                                                    \
  rb_integer((counts)->read), rb_integer((counts)->written), rb_integer((counts)->filtered),       \
      rb_integer((counts)->read_skips), rb_integer((counts)->process_skips),                       \
      rb_integer((counts)->write_skips), rb_integer((counts)->commits),                            \
      rb_integer((counts)->rollbacks)

#define RB_ERROR_COLUMNS "error_kind, error_message, error_traceback, error_place"
#define RB_ERROR_ASSIGNMENTS                                                                       \
  "error_kind = ?, error_message = ?, error_traceback = ?, error_place = ?"
#define RB_ERROR_VALUES(cells) (cells)[0], (cells)[1], (cells)[2], (cells)[3]

/* How a step or an execution ended. */
typedef struct rb_outcome {
  rb_status status;
  rb_buffer exit_code; /* empty for the status's own name */
  rb_error error;
  bool routable; /* false after a stop or a crash, which no transition may catch */
} rb_outcome;

const char *rb_outcome_exit_code(const rb_outcome *outcome);
void rb_outcome_free(rb_outcome *outcome);

/* Adds a cell's worth of text to `rows`, made printable and cut to a length worth storing. */
bool rb_storable_text(rb_rows *rows, const char *bytes, size_t length, rb_value *cell,
                      rb_error *error);
/* Fills `rows` with one row of RB_ERROR_COLUMNS, all NULL if `failure` is empty. */
bool rb_error_to_row(const rb_error *failure, rb_rows *rows, rb_error *error);
void rb_error_from_row(const rb_value *cells, rb_error *failure);

/* Runs a query, and gives the first cell of its first row, or 0 if there is none. */
bool rb_query_integer(rb_db *db, int64_t *integer, const char *sql, const rb_value *arguments,
                      size_t count, rb_error *error);
/* Runs an UPDATE that must change exactly one row, or else this worker has been replaced. */
bool rb_update_fenced(rb_db *db, const char *sql, const rb_value *arguments, size_t count,
                      rb_error *error);
bool rb_fail_fenced(rb_error *error);

#endif
