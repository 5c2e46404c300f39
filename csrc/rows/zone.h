/* Time zones, as the system's tzdata has them. */
#ifndef REBATCH_ROWS_ZONE_H
#define REBATCH_ROWS_ZONE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct rb_zone rb_zone;

/* NULL if there is no such zone, or no memory. The caller frees it. */
rb_zone *rb_zone_open(const char *name);
/* Finds the instants at which the zone's clocks show `local`, and returns how many there are: none,
 * one or two. All are seconds since 1970. */
int rb_zone_instants(rb_zone *zone, int64_t local, int64_t *earlier, int64_t *later);

#endif
