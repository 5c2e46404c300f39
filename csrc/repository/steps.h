/* Attempts at steps, the path that an instance took, and plans of parts. What writes needs the
 * caller's transaction. */
#ifndef REBATCH_REPOSITORY_STEPS_H
#define REBATCH_REPOSITORY_STEPS_H

#include "repository/model.h"

typedef struct rb_step_name {
  int64_t instance_id;
  const char *step;
  const char *part; /* "" for the step itself */
} rb_step_name;

/* How often the step was started in this instance, crashes included. */
bool rb_step_count_starts(rb_db *db, const rb_step_name *name, int64_t *starts, rb_error *error);
bool rb_step_start(rb_db *db, int64_t execution_id, const rb_step_name *name, int64_t *id,
                   rb_error *error);
/* Stores the attempt's counts. `fraction` is negative if it is not known. Tells whether the
 * execution has been asked to stop. */
bool rb_step_advance(rb_db *db, int64_t id, const rb_counts *counts, double fraction,
                     bool *stopping, rb_error *error);
/* Ends an attempt that is still running, and adds rollbacks that no commit has counted. */
bool rb_step_end(rb_db *db, int64_t id, const rb_outcome *outcome, int64_t rollbacks,
                 rb_error *error);
/* Gives the step's last attempt the commit that its target has and the repository missed. An
 * `exit_code` says that this was its completion. */
bool rb_step_catch_up(rb_db *db, const rb_step_name *name, const rb_counts *missed,
                      const char *exit_code, rb_error *error);
/* Marks FAILED and recovered the running attempts of the execution: all, or those at `name`. */
bool rb_steps_recover(rb_db *db, int64_t execution_id, const rb_step_name *name,
                      const rb_error *cause, rb_error *error);

/* Zeroes the counts of the attempts since it last completed. A step's parts go with it. */
bool rb_steps_forget(rb_db *db, const rb_step_name *name, rb_error *error);

/* A visit is stored once it has been routed. */
enum { RB_VISIT_STATUS, RB_VISIT_ROUTE, RB_VISIT_TARGET };
bool rb_visit_load(rb_db *db, const rb_step_name *name, const char *visit, rb_rows *row,
                   rb_error *error);
bool rb_visit_store(rb_db *db, const rb_step_name *name, const char *visit,
                    const rb_outcome *outcome, const char *route, const char *target,
                    rb_error *error);
/* The names of the steps that the instance has been routed to. */
bool rb_visit_targets(rb_db *db, int64_t instance_id, rb_rows *rows, rb_error *error);

enum { RB_PART_NAME, RB_PART_VALUES, RB_PART_ID, RB_PART_VISIT };
bool rb_plan_load(rb_db *db, const rb_step_name *name, rb_rows *plan, rb_error *error);
/* The plan's row for the part that is named, or if that is NULL for the one at `position`. */
bool rb_plan_find(rb_db *db, const rb_step_name *name, int64_t position, rb_rows *row,
                  rb_error *error);
/* Replaces the step's plan by rows of (name, values). */
bool rb_plan_store(rb_db *db, const rb_step_name *name, const char *visit, const rb_rows *plan,
                   rb_error *error);

/* The part before this one in the plan, with the status of its last attempt in the execution. There
 * is no row if it has completed this visit. */
enum { RB_BEFORE_NAME, RB_BEFORE_ID, RB_BEFORE_STATUS };
bool rb_plan_predecessor(rb_db *db, const rb_step_name *name, const char *instance_key,
                         const char *visit, int64_t execution_id, rb_rows *row, rb_error *error);

/* For each part of the plan, in order: the visit that its checkpoint has completed, if any, and its
 * last attempt since the attempt `manager_id` began. */
enum {
  RB_REPORT_COMPLETED_VISIT,
  RB_REPORT_READ,
  RB_REPORT_STATUS,
  RB_REPORT_FRACTION,
  RB_REPORT_ERROR
};
bool rb_plan_report(rb_db *db, const rb_step_name *name, const char *instance_key,
                    int64_t manager_id, rb_rows *report, rb_error *error);

#endif
