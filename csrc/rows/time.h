/* Dates and timestamps as files spell them, in any locale. A function returns NULL, or what is
 * wrong with the text: words that follow it in a message. */
#ifndef REBATCH_ROWS_TIME_H
#define REBATCH_ROWS_TIME_H

#include "base/buffer.h"
#include "rows/zone.h"

typedef enum rb_ambiguity { RB_REFUSE_AMBIGUOUS, RB_TAKE_EARLIER, RB_TAKE_LATER } rb_ambiguity;

/* A zeroed rule reads the forms that cannot be mistaken. */
typedef struct rb_time_rule {
  const char *format; /* of %Y %y %m %d %b %B %H %I %p %M %S %f %z; may be NULL */
  int first_year;     /* that %y can stand for; 0 for 1969, as POSIX has it */
  rb_zone *zone;      /* of a timestamp that has no offset; NULL leaves it local */
  rb_ambiguity ambiguity;
} rb_time_rule;

/* Appends YYYY-MM-DD. A time of day in the format is read and dropped. */
const char *rb_read_date(const char *text, size_t length, const rb_time_rule *rule, rb_buffer *out);
/* Appends YYYY-MM-DDTHH:MM:SS, any fraction without its last zeros, and +00:00 unless it is local.
 */
const char *rb_read_timestamp(const char *text, size_t length, const rb_time_rule *rule,
                              rb_buffer *out);

#endif
