/* Keeping the values of secret parameters out of all that is stored or shown. */
#ifndef REBATCH_ENGINE_SECRETS_H
#define REBATCH_ENGINE_SECRETS_H

#include "rows/value.h"

typedef struct rb_secrets {
  const rb_value *texts; /* none is empty */
  size_t count;
} rb_secrets;

/* Stars out each, also where it has been escaped as state is, or cut short with "...". */
void rb_hide_secrets(const rb_secrets *secrets, rb_buffer *text);
/* The same for an encoded item, which still decodes afterwards. */
void rb_hide_secrets_in_item(const rb_secrets *secrets, rb_buffer *item);

#endif
