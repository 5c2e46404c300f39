#include "formats/xml/walk.h"

enum { MOST_CONTEXT_BYTES = 64 << 10, MOST_LISTED_BYTES = 200 };

static int64_t event_start(const rb_xml_walk *self) {
  return XML_GetCurrentByteIndex(self->xml.expat);
}

static int64_t event_end(const rb_xml_walk *self) {
  return event_start(self) + XML_GetCurrentByteCount(self->xml.expat);
}

static size_t length_to(const rb_xml_walk *self, int64_t index) {
  if (self->is_replaying || index < self->base) return 0;
  return (size_t)((index < self->fed ? index : self->fed) - self->base);
}

int64_t rb_xml_walk_line(const rb_xml_walk *self, int64_t index) {
  const rb_window *window = &self->parser->window;
  return window->passed.line + rb_count_line_ends(rb_window_text(window), length_to(self, index));
}

void rb_xml_walk_pass(rb_xml_walk *self, int64_t index) {
  size_t length = length_to(self, index);
  self->parser->window.passed.line = rb_xml_walk_line(self, index);
  self->parser->window.start += length;
  self->base += (int64_t)length;
}

static bool has_failed(const rb_xml_walk *self) {
  return self->failure.kind[0];
}

RB_PRINTF(2) static void fail(rb_xml_walk *self, const char *format, ...) {
  if (has_failed(self)) return;
  self->parser->line = rb_xml_walk_line(self, event_start(self));
  rb_parser_fail(self->parser, &self->failure, "parse", "%s", "");
  va_list arguments;
  va_start(arguments, format);
  rb_buffer_vformat(&self->failure.message, format, arguments);
  va_end(arguments);
  self->failure.fatal = true;
  XML_StopParser(self->xml.expat, XML_FALSE);
}

static void check_record(rb_xml_walk *self) {
  if (rb_xml_record_size(&self->record) <= self->parser->max_record_bytes) return;
  fail(self, "the record takes more than %zu bytes; look at `element`, or raise `max_record_bytes`",
       self->parser->max_record_bytes);
}

static void check_context(rb_xml_walk *self) {
  if (self->parser->context.length > MOST_CONTEXT_BYTES)
    fail(self, "the DOCTYPE and the names round the records take over 64 KiB, which is the limit");
}

/* A name in `context` ends at a mark. */
static size_t name_length(const char *name) {
  return strcspn(name, "/>");
}

static bool is_named(const char *name, const char *wanted, size_t length) {
  size_t own = name_length(name);
  const char *colon = own == length ? NULL : memchr(name, ':', own);
  if (colon) own -= (size_t)(colon + 1 - name);
  return own == length && memcmp(colon ? colon + 1 : name, wanted, length) == 0;
}

static const char *name_at(const rb_xml_walk *self, size_t tag) {
  return tag < self->parser->context.length ? self->parser->context.data + tag + 1 : "";
}

/* `element` may name the parents too, as in "sold/trade". */
static bool is_record(const rb_xml_walk *self, const char *name) {
  if (!self->element) return self->depth == 1;
  const char *end = self->element + strlen(self->element);
  for (size_t depth = self->depth;; name = name_at(self, self->tags[--depth])) {
    const char *slash = memrchr(self->element, '/', (size_t)(end - self->element));
    const char *start = slash ? slash + 1 : self->element;
    if (!is_named(name, start, (size_t)(end - start))) return false;
    /* Rejects are printed without their parents, and must load again. */
    if (!slash || self->depth == (size_t)self->has_own_root) return true;
    if (depth == 0) return false;
    end = slash;
  }
}

/* Without `element`, all records must be like the first. */
static void check_likeness(rb_xml_walk *self, const char *name) {
  rb_buffer *context = &self->parser->context;
  if (!self->first) {
    self->first = context->length;
    rb_buffer_format(context, "<%s/>", name);
    check_context(self);
  }
  const char *first = name_at(self, self->first);
  if (name_length(first) == strlen(name) && memcmp(first, name, strlen(name)) == 0) return;
  fail(self, "the root holds both <%.*s> and <%.100s>; set `element` to the name of the records",
       (int)name_length(first), first, name);
}

static void note_other(rb_xml_walk *self, const char *name) {
  rb_buffer *others = &self->others;
  size_t before = others->length;
  if (before > MOST_LISTED_BYTES) return;
  rb_buffer_format(others, " <%.100s>", name);
  if (!others->failed && strstr(others->data, others->data + before) < others->data + before)
    rb_buffer_truncate(others, before);
}

static void replay_tag(rb_xml_walk *self, const char *name) {
  size_t tag = (size_t)(event_start(self) - self->base);
  if (!self->element && self->depth == 1) self->first = tag;
  self->has_own_root |= self->depth == 0 && strcmp(name, RB_XML_OWN_ROOT) == 0;
  self->tags[self->depth++] = tag;
}

static void on_start(void *context, const char *name, const char **attributes) {
  rb_xml_walk *self = context;
  rb_parser *parser = self->parser;
  if (self->depth + self->record.depth >= RB_XML_MAX_DEPTH)
    fail(self, "elements nest over %d deep, which is the limit", RB_XML_MAX_DEPTH);
  if (has_failed(self)) return;
  if (self->is_replaying) {
    replay_tag(self, name);
  } else if (self->record.depth || is_record(self, name)) {
    if (!self->record.depth && !self->element) check_likeness(self, name);
    if (!self->record.depth) rb_xml_walk_pass(self, event_start(self));
    rb_xml_record_open(&self->record, name, attributes, parser->max_record_bytes);
    check_record(self);
  } else {
    if (self->depth && !parser->count) note_other(self, name);
    self->seen = event_end(self);
    self->tags[self->depth++] = parser->context.length;
    rb_buffer_format(&parser->context, "<%s>", name);
    check_context(self);
  }
}

static void suspend(rb_xml_walk *self) {
  self->seen = event_end(self);
  rb_xml_walk_pass(self, self->seen);
  if (!has_failed(self)) XML_StopParser(self->xml.expat, XML_TRUE);
}

static void end_record(rb_xml_walk *self) {
  rb_parser *parser = self->parser;
  parser->line = parser->window.passed.line;
  parser->raw =
      rb_bytes(RB_TEXT, rb_window_text(&parser->window), length_to(self, event_end(self)));
  if (self->depth == 0) {
    rb_buffer_append_text(&parser->context, "<" RB_XML_OWN_ROOT ">");
    self->must_restart = true;
  }
  suspend(self);
}

static void on_end(void *context, const char *name) {
  (void)name;
  rb_xml_walk *self = context;
  if (has_failed(self)) return;
  if (self->record.depth) {
    rb_xml_record_close(&self->record);
    if (!self->record.depth) end_record(self);
    return;
  }
  self->depth--;
  if (self->is_replaying || self->parser->context.failed) return;
  if (self->has_own_root && self->depth == 0) return;
  self->seen = event_end(self);
  rb_buffer_truncate(&self->parser->context, self->tags[self->depth]);
  if (self->depth == 0) rb_buffer_append_text(&self->parser->context, "<closed/>");
}

static void on_text(void *context, const char *text, int length) {
  rb_xml_walk *self = context;
  if (has_failed(self)) return;
  if (self->record.depth) {
    rb_xml_record_add_text(&self->record, text, (size_t)length);
    check_record(self);
  } else if (self->has_own_root && self->depth == 1 && !rb_xml_is_blank(text, (size_t)length)) {
    fail(self, "there is text outside any element; remove it");
  } else {
    if (self->depth == 1 && !self->others.length && !rb_xml_is_blank(text, (size_t)length))
      rb_buffer_append_text(&self->others, " text in its root");
    self->seen = event_end(self);
  }
}

static void on_other(void *context, const char *text, int length) {
  static const char doctype[] = "<!DOCTYPE";
  rb_xml_walk *self = context;
  if (self->is_replaying || self->record.depth || self->is_in_doctype) return;
  self->is_in_doctype = length == sizeof doctype - 1 && !memcmp(text, doctype, sizeof doctype - 1);
  self->seen = self->is_in_doctype ? event_start(self) : event_end(self);
}

/* expat drops an undefined entity from an attribute in silence, if an external DTD might define it.
 * It is strict after a restart, where the document is declared to stand alone. */
static void on_doctype_end(void *context) {
  rb_xml_walk *self = context;
  if (self->is_replaying) return;
  rb_xml_walk_pass(self, self->seen);
  rb_buffer_append(&self->parser->context, rb_window_text(&self->parser->window),
                   length_to(self, event_end(self)));
  check_context(self);
  self->is_in_doctype = false;
  self->must_restart = true;
  suspend(self);
}

static void on_entity(void *context, const char *name, int is_parameter, const char *value,
                      int length, const char *base, const char *system_id, const char *public_id,
                      const char *notation) {
  (void)base, (void)system_id, (void)public_id, (void)notation;
  if (!value)
    fail(context,
         "the entity \"%.100s\" is external, and rebatch loads none; put its text in the file",
         name);
  else if (is_parameter || memchr(value, '&', (size_t)length) || memchr(value, '<', (size_t)length))
    fail(context,
         "the entity \"%.100s\" is not plain text, which is the limit; if you trust the file, "
         "expand its entities with `xmllint --noent --dropdtd`",
         name);
}

void rb_xml_walk_attach(rb_xml_walk *self) {
  enum { MOST_AMPLIFICATION = 10, FREE_AMPLIFICATION_BYTES = 8 << 20 };
  XML_Parser expat = self->xml.expat;
  XML_SetElementHandler(expat, on_start, on_end);
  XML_SetCharacterDataHandler(expat, on_text);
  XML_SetDefaultHandlerExpand(expat, on_other);
  XML_SetEndDoctypeDeclHandler(expat, on_doctype_end);
  XML_SetEntityDeclHandler(expat, on_entity);
  XML_SetBillionLaughsAttackProtectionMaximumAmplification(expat, MOST_AMPLIFICATION);
  XML_SetBillionLaughsAttackProtectionActivationThreshold(expat, FREE_AMPLIFICATION_BYTES);
}
