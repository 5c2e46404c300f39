/* JSON text: one value a line coming in, and scalars going out. */
#ifndef REBATCH_FORMATS_JSON_JSON_H
#define REBATCH_FORMATS_JSON_JSON_H

#include "formats/text/parser.h"

#include <jansson.h>

enum { RB_MAX_JSON_DEPTH = 200 };

/* Parses the parser's last line. The caller owns the result, which is NULL on failure. */
json_t *rb_json_parse(const rb_parser *parser, rb_error *error);
/* False, with nothing appended, for what JSON cannot hold: text that is not UTF-8, NaN and
 * infinity. RB_ABSENT is null. */
bool rb_json_append(rb_buffer *out, const rb_value *value);

#endif
