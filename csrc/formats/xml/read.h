/* XML, whose records are the elements of one name. */
#ifndef REBATCH_FORMATS_XML_READ_H
#define REBATCH_FORMATS_XML_READ_H

#include "formats/format.h"

extern const rb_format rb_xml_format;

/* Call it once, before the first record. It borrows `element`, which may be NULL. False without
 * memory. */
bool rb_xml_choose_records(rb_parser *parser, const char *element, bool allows_empty);

#endif
