#include "formats/xml/read.h"

#include "base/text.h"
#include "formats/xml/walk.h"

#include <stdio.h>
#include <stdlib.h>

enum { LEAST_MEMORY = 16 << 20, MOST_FED_AT_ONCE = 1 << 28 };

RB_PRINTF(3) static bool fail(rb_parser *parser, rb_error *error, const char *format, ...) {
  rb_parser_fail(parser, error, "parse", "%s", "");
  va_list arguments;
  va_start(arguments, format);
  rb_buffer_vformat(&error->message, format, arguments);
  va_end(arguments);
  error->fatal = true;
  return false;
}

static const char *advise(enum XML_Error code) {
  switch (code) {
  case XML_ERROR_NO_ELEMENTS:
  case XML_ERROR_UNCLOSED_TOKEN:
  case XML_ERROR_UNCLOSED_CDATA_SECTION:
  case XML_ERROR_PARTIAL_CHAR:
    return "the file is empty or cut short, so get all of it";
  case XML_ERROR_UNDEFINED_ENTITY:
    return "no external DTD is loaded, so define it in the file or write the character itself";
  case XML_ERROR_AMPLIFICATION_LIMIT_BREACH:
    return "entities may make the text at most 10 times as long";
  case XML_ERROR_JUNK_AFTER_DOC_ELEMENT:
    return "remove that, or set `element` if the records have no root";
  default:
    return "mend the file and restart";
  }
}

/* Nothing can be read after a fault in the markup. */
static bool fail_to_parse(rb_xml_walk *self, rb_error *error) {
  rb_parser *parser = self->parser;
  parser->raw = (rb_value){.type = RB_ABSENT};
  if (self->failure.kind[0]) {
    rb_error_move(error, &self->failure);
    return false;
  }
  enum XML_Error code = XML_GetErrorCode(self->xml.expat);
  int64_t index = XML_GetCurrentByteIndex(self->xml.expat);
  parser->line = rb_xml_walk_line(self, index);
  if (self->xml.is_spent)
    return fail(parser, error,
                "its names and attributes take more memory than `max_record_bytes` allows; if that "
                "is right, raise it");
  if (code == XML_ERROR_NO_MEMORY) return rb_fail_memory(error);
  if (code == XML_ERROR_INVALID_TOKEN && !self->is_replaying && index >= self->base) {
    const char *bad = rb_window_text(&parser->window) + (index - self->base);
    if (index < self->fed && !rb_utf8_width(bad, (size_t)(self->fed - index))) {
      parser->raw = rb_bytes(RB_TEXT, bad, 1);
      rb_parser_check_utf8(parser, error);
      parser->raw = (rb_value){.type = RB_ABSENT};
      error->fatal = true;
      return false;
    }
  }
  if (self->is_fed && self->has_own_root && index >= self->fed) code = XML_ERROR_NO_ELEMENTS;
  return fail(parser, error, "bad XML: %s; %s", XML_ErrorString(code), advise(code));
}

static enum XML_Status feed(rb_xml_walk *self, const char *text, size_t length, bool is_last) {
  self->fed += (int64_t)length;
  return rb_metered_parse(&self->xml, text, length, is_last);
}

/* Starts a new expat at the start of the window. */
static bool restart(rb_xml_walk *self, rb_error *error) {
  static const char declaration[] = "<?xml version='1.0' standalone='yes'?>";
  const rb_buffer *context = &self->parser->context;
  size_t most_bytes = self->parser->max_record_bytes;
  most_bytes = most_bytes < SIZE_MAX / 4 ? LEAST_MEMORY + 3 * most_bytes : SIZE_MAX / 2;
  if (!rb_metered_start(&self->xml, "UTF-8", most_bytes, self, error)) return false;
  rb_xml_walk_attach(self);
  self->must_restart = self->is_suspended = self->is_fed = false;
  self->depth = 0;
  self->fed = 0;
  self->base = sizeof declaration - 1;
  self->is_replaying = true;
  if (context->length && (feed(self, declaration, sizeof declaration - 1, false) != XML_STATUS_OK ||
                          feed(self, context->data, context->length, false) != XML_STATUS_OK))
    return fail_to_parse(self, error);
  self->is_replaying = false;
  self->base = self->seen = self->fed;
  return true;
}

static bool finish(rb_xml_walk *self, rb_error *error) {
  rb_parser *parser = self->parser;
  self->is_finished = true;
  rb_xml_walk_pass(self, self->fed);
  if (parser->count || !self->others.length || self->allows_empty) return true;
  if (!self->element)
    return rb_fail_fatal(error, "parse",
                         "%s has no record, but has%s; check the file, or set allow_empty = true",
                         parser->window.input.path, self->others.data);
  return rb_fail_fatal(
      error, "parse",
      "%s has no element <%s>, but has%s; mend `element`, or set allow_empty = true",
      parser->window.input.path, self->element, self->others.data);
}

/* The window keeps the record in hand, and whatever expat has yet to report. */
static bool fetch(rb_xml_walk *self, rb_error *error) {
  rb_parser *parser = self->parser;
  if (!self->record.depth) rb_xml_walk_pass(self, self->seen);
  parser->line = parser->window.passed.line;
  if (rb_window_available(&parser->window) <= parser->max_record_bytes)
    return rb_window_fill(&parser->window, error);
  return fail(parser, error,
              "the record is longer than %zu bytes; look at `element`, or raise `max_record_bytes`",
              parser->max_record_bytes);
}

/* expat may put off a record until it is told of the end. */
static enum XML_Status feed_end(rb_xml_walk *self) {
  static const char own_end[] = "</" RB_XML_OWN_ROOT ">";
  self->is_fed = true;
  return rb_metered_parse(&self->xml, own_end, self->has_own_root ? sizeof own_end - 1 : 0, true);
}

static bool advance(rb_xml_walk *self, rb_error *error) {
  const rb_window *window = &self->parser->window;
  if (self->must_restart && !restart(self, error)) return false;
  size_t given = (size_t)(self->fed - self->base);
  size_t rest = rb_window_available(window) - given;
  enum XML_Status status = XML_STATUS_OK;
  if (self->is_suspended)
    status = rb_metered_resume(&self->xml);
  else if (self->is_fed)
    return finish(self, error);
  else if (rest)
    status = feed(self, rb_window_text(window) + given,
                  rest < MOST_FED_AT_ONCE ? rest : MOST_FED_AT_ONCE, false);
  else if (window->ended)
    status = feed_end(self);
  else
    return fetch(self, error);
  self->is_suspended = status == XML_STATUS_SUSPENDED;
  if (status == XML_STATUS_ERROR) return fail_to_parse(self, error);
  return rb_check_buffer(&self->parser->context, error);
}

static bool cut(rb_parser *parser, rb_error *error) {
  rb_xml_walk *self = parser->state;
  parser->raw = (rb_value){.type = RB_ABSENT};
  parser->line = 0;
  if (!rb_window_verify(&parser->window, error)) return false;
  while (!self->is_finished && parser->raw.type == RB_ABSENT)
    if (!advance(self, error)) return false;
  parser->count += parser->raw.type != RB_ABSENT;
  return true;
}

static bool convert(rb_file_reader *reader, rb_batch *batch, rb_record *record, rb_error *error) {
  rb_xml_walk *self = reader->parser.state;
  return rb_xml_record_convert(&self->record, reader, batch, record, error);
}

static void free_state(void *state) {
  rb_xml_walk *self = state;
  rb_metered_free(&self->xml);
  rb_xml_record_free(&self->record);
  rb_buffer_free(&self->others);
  rb_error_free(&self->failure);
  free(self);
}

bool rb_xml_choose_records(rb_parser *parser, const char *element, bool allows_empty) {
  rb_xml_walk *self = malloc(sizeof *self);
  if (!self) return false;
  *self = (rb_xml_walk){
      .parser = parser, .element = element, .allows_empty = allows_empty, .must_restart = true};
  parser->state = self;
  parser->window.is_unbroken = true;
  return true;
}

/* A declaration that can be read a byte at a time is in no wide encoding, whatever it says. */
static void on_declaration(void *name, const char *version, const char *encoding, int standalone) {
  (void)version, (void)standalone;
  if (encoding && strncasecmp(encoding, "utf", 3) != 0)
    snprintf(name, RB_ENCODING_NAME_SIZE, "%s", encoding);
}

static bool find_encoding(const char *head, size_t length, char name[RB_ENCODING_NAME_SIZE],
                          rb_error *error) {
  if (length >= 4 && (!memcmp(head, "\xFF\xFE<\0", 4) || !memcmp(head, "\xFE\xFF\0<", 4))) {
    snprintf(name, RB_ENCODING_NAME_SIZE, "utf-16");
    return true;
  }
  const char *end = memchr(head, '>', length);
  if (!end || strncmp(head, "<?xml", 5) != 0) return true;
  rb_metered xml = {0};
  if (!rb_metered_start(&xml, "UTF-8", LEAST_MEMORY, name, error)) return false;
  XML_SetXmlDeclHandler(xml.expat, on_declaration);
  rb_metered_parse(&xml, head, (size_t)(end + 1 - head), true);
  rb_metered_free(&xml);
  return true;
}

const rb_format rb_xml_format = {.name = "xml",
                                 .cut = cut,
                                 .convert = convert,
                                 .free_state = free_state,
                                 .find_encoding = find_encoding};
