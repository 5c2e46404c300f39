/* An expat parser with a cap on its memory. It has no way to load anything. */
#ifndef REBATCH_FORMATS_XML_METERED_H
#define REBATCH_FORMATS_XML_METERED_H

#include "base/error.h"

#define XML_DTD 1 /* declares the limits on entities */
#include <expat.h>
#include <string.h>

enum { RB_XML_MAX_DEPTH = 200 };

typedef struct rb_metered {
  XML_Parser expat;
  size_t left;   /* of its memory */
  bool is_spent; /* it has asked for more */
} rb_metered;

/* Replaces any parser that it had. Handlers get `context`. A NULL `encoding` is the text's own. */
bool rb_metered_start(rb_metered *self, const char *encoding, size_t most_bytes, void *context,
                      rb_error *error);
enum XML_Status rb_metered_parse(rb_metered *self, const char *text, size_t length, bool is_last);
enum XML_Status rb_metered_resume(rb_metered *self);
void rb_metered_free(rb_metered *self);

/* A name without its prefix. */
static inline const char *rb_xml_local(const char *name) {
  const char *colon = strchr(name, ':');
  return colon ? colon + 1 : name;
}

static inline bool rb_xml_is_space(char byte) {
  return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

static inline bool rb_xml_is_blank(const char *text, size_t length) {
  while (length && rb_xml_is_space(text[length - 1])) length--;
  return length == 0;
}

#endif
