/* Finds the records in what expat reports. read.c feeds it.
 *
 * The parser's `context` is kept as the shortest XML that leaves expat where it is: the DOCTYPE,
 * and the tags that are open. A new expat is given that first, and so can go on from any record. */
#ifndef REBATCH_FORMATS_XML_WALK_H
#define REBATCH_FORMATS_XML_WALK_H

#include "formats/xml/record.h"

/* The root that records without one are given, from the second on. */
#define RB_XML_OWN_ROOT "rebatch:records"

typedef struct rb_xml_walk {
  rb_parser *parser;
  const char *element; /* borrowed; NULL for the children of the root */
  bool allows_empty;

  rb_metered xml;
  int64_t base;      /* expat's count of bytes at the start of the window, or of `context` */
  int64_t seen;      /* the same, at the end of what it has reported */
  int64_t fed;       /* the same, at the end of what it has been given */
  bool is_replaying; /* it is being given `context` */
  bool must_restart;
  bool is_suspended;
  bool is_fed; /* it has been told that the file ends */
  bool is_finished;

  bool is_in_doctype;
  bool has_own_root;
  size_t depth;                  /* of what is open round the records */
  size_t tags[RB_XML_MAX_DEPTH]; /* where each of those starts in `context` */
  size_t first;                  /* likewise the first record's, without `element`; or 0 */
  rb_buffer others;              /* some of the elements that were passed over, for a message */
  rb_xml_record record;
  rb_error failure;
} rb_xml_walk;

/* Gives a new expat its handlers. They suspend it after a record, with the parser's `raw` set and
 * passed, or to have it restarted; or they stop it, with `failure` set. */
void rb_xml_walk_attach(rb_xml_walk *self);
/* Moves the window to this count of expat's. */
void rb_xml_walk_pass(rb_xml_walk *self, int64_t index);
/* The line at such a count. */
int64_t rb_xml_walk_line(const rb_xml_walk *self, int64_t index);

#endif
