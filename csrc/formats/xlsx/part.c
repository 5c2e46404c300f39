#include "formats/xlsx/part.h"

#include <stdlib.h>

enum { MOST_PARSER_BYTES = 16 << 20, ESCAPE_LENGTH = sizeof "_x000D_" - 1 };

void rb_xlsx_part_fail(rb_xlsx_part *part, const char *damage) {
  if (part->failure.kind[0]) return;
  rb_fail_fatal(&part->failure, "parse",
                "%s is a damaged workbook (%.200s: %s); save it again from a spreadsheet program",
                part->zip->source->path, part->name, damage);
}

const char *rb_xlsx_attribute(const char **attributes, const char *name) {
  for (; *attributes; attributes += 2)
    if (rb_xlsx_is(rb_xml_local(attributes[0]), name)) return attributes[1];
  return "";
}

/* The code unit that is spelled there as _xHHHH_, or -1. */
static long escape_at(const char *at, const char *end) {
  if (end - at < ESCAPE_LENGTH || at[0] != '_' || at[1] != 'x' || at[6] != '_') return -1;
  return strspn(at + 2, "0123456789ABCDEFabcdef") == 4 ? strtol(at + 2, NULL, 16) : -1;
}

static char *put_utf8(char *out, long code) {
  static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
  int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *out++ = (char)(leads[more] | code >> 6 * more);
  while (more--) *out++ = (char)(0x80 | (code >> 6 * more & 0x3F));
  return out;
}

/* That is how a workbook spells what XML cannot hold. Half of a surrogate pair stays as it is. */
static void unescape(rb_buffer *text, size_t start) {
  if (text->length == start) return;
  const char *end = text->data + text->length;
  char *out = memchr(text->data + start, '_', text->length - start);
  if (!out) return;
  for (const char *at = out; at < end;) {
    long code = escape_at(at, end);
    long low = code >= 0xD800 && code < 0xDC00 ? escape_at(at + ESCAPE_LENGTH, end) : -1;
    if (low >= 0xDC00 && low < 0xE000) {
      code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
      at += ESCAPE_LENGTH;
    }
    if (code < 0 || (code >= 0xD800 && code < 0xE000)) {
      *out++ = *at++;
    } else {
      out = put_utf8(out, code);
      at += ESCAPE_LENGTH;
    }
  }
  rb_buffer_truncate(text, (size_t)(out - text->data));
}

static bool goes_on(rb_xlsx_part *part) {
  if (part->failure.kind[0]) XML_StopParser(part->xml.expat, XML_FALSE);
  return !part->failure.kind[0];
}

/* How to pronounce a text is no part of it. A <Choice> is for programs that know some extension,
 * and its <Fallback> says the same for the others. */
static bool is_ignored(const char *name) {
  return rb_xlsx_is(name, "rPh") || rb_xlsx_is(name, "Choice");
}

static void on_start(void *context, const char *name, const char **attributes) {
  rb_xlsx_part *part = context;
  if (++part->depth > RB_XML_MAX_DEPTH) rb_xlsx_part_fail(part, "elements nest over 200 deep");
  if (!goes_on(part)) return;
  name = rb_xml_local(name);
  part->takes_text = false;
  part->ignored_depth += part->ignored_depth || is_ignored(name);
  if (part->ignored_depth) return;
  part->handlers->start(part, name, attributes);
  part->takes_text = rb_xlsx_is(name, "t") || rb_xlsx_is(name, "v");
  part->text_start = part->text.length;
}

static void on_end(void *context, const char *name) {
  rb_xlsx_part *part = context;
  if (!goes_on(part)) return;
  name = rb_xml_local(name);
  part->depth--;
  if (part->takes_text) unescape(&part->text, part->text_start);
  part->takes_text = false;
  if (part->ignored_depth)
    part->ignored_depth--;
  else if (part->handlers->end)
    part->handlers->end(part, name);
}

static void on_text(void *context, const char *text, int length) {
  rb_xlsx_part *part = context;
  if (!part->takes_text) return;
  rb_buffer_append(&part->text, text, (size_t)length);
  if (part->text.failed) rb_fail_memory(&part->failure);
  if (part->text.length > RB_XLSX_MAX_TEXT) rb_xlsx_part_fail(part, "a text is over 16 MiB long");
  goes_on(part);
}

/* Without one, there can be no entities. */
static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_subset) {
  (void)name, (void)system_id, (void)public_id, (void)has_subset;
  rb_xlsx_part_fail(context, "it has a DOCTYPE");
  goes_on(context);
}

bool rb_xlsx_part_open(rb_xlsx_part *part, const char *name, const rb_xlsx_handlers *handlers,
                       bool *found, rb_error *error) {
  const char *entry = NULL;
  if (!rb_zip_rewind(part->zip, error)) return false;
  do {
    if (!rb_zip_next(part->zip, &entry, error)) return false;
  } while (entry && strcasecmp(entry + (*entry == '/'), name) != 0);
  rb_xlsx_part_free(part);
  part->name = name;
  part->handlers = handlers;
  part->has_ended = !entry;
  if (found) *found = entry != NULL;
  if (!entry && !found) {
    rb_xlsx_part_fail(part, "it is missing");
    rb_error_move(error, &part->failure);
    return false;
  }
  if (!rb_metered_start(&part->xml, NULL, MOST_PARSER_BYTES, part, error)) return false;
  XML_SetElementHandler(part->xml.expat, on_start, on_end);
  XML_SetCharacterDataHandler(part->xml.expat, on_text);
  XML_SetStartDoctypeDeclHandler(part->xml.expat, on_doctype);
  return true;
}

void rb_xlsx_part_pause(rb_xlsx_part *part) {
  if (!part->is_paused) XML_StopParser(part->xml.expat, XML_TRUE);
  part->is_paused = true;
}

static bool fail_to_parse(rb_xlsx_part *part, rb_error *error) {
  rb_xlsx_part_fail(part, part->xml.is_spent ? "its markup takes over 16 MiB of memory"
                                             : XML_ErrorString(XML_GetErrorCode(part->xml.expat)));
  rb_error_move(error, &part->failure);
  return false;
}

bool rb_xlsx_part_step(rb_xlsx_part *part, rb_error *error) {
  enum XML_Status status = XML_STATUS_OK;
  if (part->is_paused) {
    part->is_paused = false;
    status = rb_metered_resume(&part->xml);
  } else {
    rb_buffer_clear(&part->block);
    if (!rb_zip_read(part->zip, &part->block, error)) return false;
    status =
        rb_metered_parse(&part->xml, part->block.data, part->block.length, !part->block.length);
  }
  if (status == XML_STATUS_ERROR || part->failure.kind[0]) return fail_to_parse(part, error);
  part->has_ended = !part->is_paused && !part->block.length;
  return true;
}

bool rb_xlsx_part_parse(rb_xlsx_part *part, const char *name, const rb_xlsx_handlers *handlers,
                        bool *found, rb_error *error) {
  if (!rb_xlsx_part_open(part, name, handlers, found, error)) return false;
  while (!part->has_ended)
    if (!rb_xlsx_part_step(part, error)) return false;
  return true;
}

void rb_xlsx_part_free(rb_xlsx_part *part) {
  rb_metered_free(&part->xml);
  rb_buffer_free(&part->text);
  rb_buffer_free(&part->block);
  rb_error_free(&part->failure);
  *part = (rb_xlsx_part){.zip = part->zip, .context = part->context};
}
