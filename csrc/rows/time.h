/* Dates as files spell them, in any locale. */
#ifndef REBATCH_ROWS_TIME_H
#define REBATCH_ROWS_TIME_H

#include <stddef.h>

enum { RB_DATE_LENGTH = 10 };

/* Writes YYYY-MM-DD, with no NUL. Returns NULL, or what is wrong with the text. `format` may hold
 * %Y %y %m %d %b %B, and %H %M %S, which are read and dropped. Without one, only forms that cannot
 * be mistaken are read. */
const char *rb_read_date(const char *text, size_t length, const char *format,
                         char iso[RB_DATE_LENGTH]);

#endif
