/* Values as stored state spells them. binding/state.c has the whole grammar. */
#ifndef REBATCH_ROWS_LITERAL_H
#define REBATCH_ROWS_LITERAL_H

#include "rows/batch.h"

/* How many bytes of a name that needs no quotes the text starts with. */
size_t rb_word_length(const char *text);
void rb_append_literal(rb_buffer *out, const rb_value *scalar);
/* A table's key. One that needs no brackets comes after `before_word`. */
void rb_append_key(rb_buffer *out, const rb_value *key, const char *before_word);
/* A row of scalars, as the item that Lua would make of it. */
void rb_append_row_literal(rb_buffer *out, const rb_row *row);

#endif
