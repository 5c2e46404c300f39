/* Values, trees and rows as JSON text. An object's keys are in byte order, so that equal values
 * give equal text. */
#ifndef REBATCH_FORMATS_JSON_ENCODE_H
#define REBATCH_FORMATS_JSON_ENCODE_H

#include "formats/json/decode.h"
#include "rows/picker.h"

/* False, with nothing appended, for what JSON cannot hold. Nil is null. */
bool rb_json_append(rb_buffer *out, const rb_value *value);
/* What such a value is, for a message. */
const char *rb_json_misfit(const rb_value *value);
void rb_json_append_tree(rb_buffer *out, const rb_json_node *root);
/* Appends a line for each item. `columns` names the fields to write, in order, or is NULL. */
bool rb_json_append_lines(rb_buffer *out, const rb_item *items, size_t count, rb_picker *columns,
                          const char *line_end, bool with_blanks, rb_error *error);

#endif
