/* What one record holds: its elements and attributes, in the order of the file. */
#ifndef REBATCH_FORMATS_XML_RECORD_H
#define REBATCH_FORMATS_XML_RECORD_H

#include "formats/format.h"
#include "formats/xml/metered.h"

typedef struct rb_xml_node {
  size_t path;  /* in `names`, such as "price/@currency"; empty for the record itself */
  size_t start; /* of its value: in `names` for an attribute, and else in `text` */
  size_t end;
  bool is_attribute;
  bool has_attributes;
  bool has_children;
  bool has_own_text; /* other than spaces */
  bool is_nil;
} rb_xml_node;

/* A zeroed one is empty. Its buffers may run out of memory, which rb_xml_record_convert reports. */
typedef struct rb_xml_record {
  rb_buffer nodes;
  rb_buffer names; /* each ends in a NUL */
  rb_buffer text;
  size_t open[RB_XML_MAX_DEPTH];
  size_t depth;     /* 0 between records */
  rb_buffer wishes; /* one for each column */
} rb_xml_record;

/* At depth 0, this starts a new record. It may stop early once the record has over `most_bytes`. */
void rb_xml_record_open(rb_xml_record *self, const char *name, const char **attributes,
                        size_t most_bytes);
void rb_xml_record_add_text(rb_xml_record *self, const char *text, size_t length);
void rb_xml_record_close(rb_xml_record *self);
bool rb_xml_record_convert(rb_xml_record *self, rb_file_reader *reader, rb_batch *batch,
                           rb_record *record, rb_error *error);
void rb_xml_record_free(rb_xml_record *self);

static inline size_t rb_xml_record_size(const rb_xml_record *self) {
  return self->nodes.length + self->names.length + self->text.length;
}

#endif
