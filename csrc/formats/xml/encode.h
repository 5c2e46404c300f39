/* Rows as XML elements. This needs no library, and is part of the core. */
#ifndef REBATCH_FORMATS_XML_ENCODE_H
#define REBATCH_FORMATS_XML_ENCODE_H

#include "rows/picker.h"

/* Appends a line for each item. `tags` has a valid name for each of the columns, of which the first
 * `attribute_count` are attributes. A field with no value is left out. */
bool rb_xml_append_items(rb_buffer *out, const rb_item *items, size_t count, rb_picker *columns,
                         const char *element, const rb_value *tags, size_t attribute_count,
                         rb_error *error);

#endif
