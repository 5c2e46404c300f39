/* PostgreSQL 14 or later, through libpq. */
#ifndef REBATCH_DB_POSTGRES_POSTGRES_H
#define REBATCH_DB_POSTGRES_POSTGRES_H

#include "db/driver.h"

/* Opens one session. It is never opened again, because its locks would be gone. */
rb_db *rb_pg_connect(const char *url, const rb_db_options *options, rb_error *error);

#endif
