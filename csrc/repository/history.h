/* The repository as the API's history calls see it. Reading takes no write lock. */
#ifndef REBATCH_REPOSITORY_HISTORY_H
#define REBATCH_REPOSITORY_HISTORY_H

#include "repository/schema.h"

/* Runs one of the views that history.c names. A database with no repository gives no rows. */
bool rb_history_read(rb_repository *repository, const char *view, const rb_value *arguments,
                     size_t count, rb_rows *rows, rb_error *error);
/* Drops the history of instances that were completed or abandoned longer ago than this. What stays
 * of each is enough to refuse it, and so is every execution that is someone's `last_completed`.
 * A dry run only counts the executions. */
bool rb_history_purge(rb_repository *repository, double older_than_seconds, bool dry_run,
                      int64_t *dropped, rb_error *error);

#endif
