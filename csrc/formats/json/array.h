/* Finds the elements of one array in a JSON text of any size. yajl checks all of the text, some way
 * ahead of the element that is given. */
#ifndef REBATCH_FORMATS_JSON_ARRAY_H
#define REBATCH_FORMATS_JSON_ARRAY_H

#include "formats/text/parser.h"

enum { RB_MAX_JSON_KEYS = 32 };

typedef struct rb_json_array rb_json_array;

/* The array is what `keys` lead to from the top, through objects. Their bytes are borrowed. NULL
 * without memory. */
rb_json_array *rb_json_array_new(const rb_value *keys, size_t count, rb_error *error);
/* Cuts the next element, as rb_format says. If the parser has counted records before the first
 * call, its window must be just after one. A fault in the syntax is fatal. */
bool rb_json_array_next(rb_json_array *array, rb_parser *parser, rb_error *error);
void rb_json_array_free(rb_json_array *array);

#endif
