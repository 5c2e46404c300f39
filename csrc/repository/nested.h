/* Which executions a step of another job has launched.
 *
 * A nested instance is stored under its place, in the column where any other has its identifying
 * parameters. The place is "nested ID ROUND", from the step's output id and checkpoint. Like them
 * it holds no row id, since it becomes part of the instance's key. */
#ifndef REBATCH_REPOSITORY_NESTED_H
#define REBATCH_REPOSITORY_NESTED_H

#include "repository/executions.h"

/* A condition on rebatch_instance i. */
#define RB_IS_NESTED "(i.params LIKE 'nested %')"

bool rb_nested_link(rb_db *db, int64_t execution_id, const char *place, int64_t parent_step_id,
                    rb_error *error);
/* The last execution of each unfinished instance that this one has nested, as rows of one id. */
bool rb_nested_unfinished(rb_db *db, int64_t instance_id, rb_rows *rows, rb_error *error);
/* The execution that launched this one, or 0 unless its instance is unfinished. */
bool rb_nested_unfinished_parent(rb_db *db, int64_t execution_id, int64_t *parent_id,
                                 rb_error *error);

#endif
