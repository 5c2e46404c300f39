/* MySQL 8 and MariaDB 10.6 or later, through MariaDB's client library. */
#ifndef REBATCH_DB_MYSQL_DRIVER_H
#define REBATCH_DB_MYSQL_DRIVER_H

#include "db/driver.h"

/* Opens one session. It is never opened again, because its locks would be gone. */
rb_db *rb_my_connect(const char *url, const rb_db_options *options, rb_error *error);

#endif
