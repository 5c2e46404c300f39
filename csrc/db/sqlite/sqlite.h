/* The SQLite driver. */
#ifndef REBATCH_DB_SQLITE_SQLITE_H
#define REBATCH_DB_SQLITE_SQLITE_H

#include "db/driver.h"

rb_db *rb_sqlite_connect(const char *path, const rb_db_options *options, rb_error *error);
/* Appends what a connection to this file would have as its identity; nothing if there is none. */
void rb_sqlite_identify(const char *path, rb_buffer *identity);

#endif
