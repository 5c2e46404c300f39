#include "formats/xml/encode.h"

#include "base/number.h"
#include "base/text.h"
#include "rows/blob.h"

/* A parser would make a line feed of a return, and in an attribute a space of either. */
static const char *escape_of(char byte, bool is_attribute) {
  switch (byte) {
  case '&':
    return "&amp;";
  case '<':
    return "&lt;";
  case '>':
    return "&gt;";
  case '\r':
    return "&#13;";
  case '"':
    return is_attribute ? "&quot;" : NULL;
  case '\n':
    return is_attribute ? "&#10;" : NULL;
  case '\t':
    return is_attribute ? "&#9;" : NULL;
  default:
    return NULL;
  }
}

/* Returns NULL, or what XML cannot hold. */
static const char *append_text(rb_buffer *out, const rb_value *text, bool is_attribute) {
  const char *end = text->bytes + text->length;
  const char *plain = text->bytes;
  for (const char *at = plain; at < end;) {
    unsigned char byte = (unsigned char)*at;
    size_t width = byte < 0x80 ? 1 : rb_utf8_width(at, (size_t)(end - at));
    if (width == 0) return "text that is not UTF-8";
    if (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r') return "a control character";
    if (byte == 0xEF && at[1] == '\xBF' && (unsigned char)at[2] >= 0xBE) return "U+FFFE or U+FFFF";
    const char *escape = escape_of(*at, is_attribute);
    at += width;
    if (!escape) continue;
    rb_buffer_append(out, plain, (size_t)(at - 1 - plain));
    rb_buffer_append_text(out, escape);
    plain = at;
  }
  rb_buffer_append(out, plain, (size_t)(end - plain));
  return NULL;
}

static const char *append_value(rb_buffer *out, const rb_value *value, bool is_attribute) {
  if (value->type >= RB_NESTED) return rb_misfit(value);
  if (value->type == RB_INTEGER) {
    rb_append_integer(out, value->integer);
  } else if (value->type == RB_FLOAT) {
    rb_append_float(out, value->number);
  } else if (value->type == RB_BOOLEAN) {
    rb_buffer_append_text(out, value->integer ? "true" : "false");
  } else if (value->type == RB_BLOB) {
    rb_buffer_append_text(out, "\\x");
    rb_append_hex(out, value);
  } else if (value->length) {
    return append_text(out, value, is_attribute);
  }
  return NULL;
}

static void append_tag(rb_buffer *out, const char *before, const rb_value *name,
                       const char *after) {
  rb_buffer_append_text(out, before);
  rb_buffer_append(out, name->bytes, name->length);
  rb_buffer_append_text(out, after);
}

static bool append_fields(rb_buffer *out, const rb_picker *columns, const rb_value *tags,
                          size_t first, size_t end, bool is_attribute, rb_error *error) {
  for (size_t index = first; index < end; index++) {
    if (rb_is_nothing(&columns->values[index])) continue;
    append_tag(out, is_attribute ? " " : "<", &tags[index], is_attribute ? "=\"" : ">");
    const char *misfit = append_value(out, &columns->values[index], is_attribute);
    if (misfit) {
      rb_fail(error, "encoding", "column ");
      rb_append_shown(&error->message, &columns->names[index]);
      rb_buffer_format(&error->message, ": XML cannot hold %s; change it in the processor", misfit);
      return false;
    }
    if (is_attribute)
      rb_buffer_append_byte(out, '"');
    else
      append_tag(out, "</", &tags[index], ">");
  }
  return true;
}

bool rb_xml_append_items(rb_buffer *out, const rb_item *items, size_t count, rb_picker *columns,
                         const char *element, const rb_value *tags, size_t attribute_count,
                         rb_error *error) {
  const rb_value name = rb_text(element);
  for (const rb_item *item = items; item < items + count; item++) {
    if (item->row.schema->is_whole) {
      rb_fail(error, "encoding", "an XML record is made of a table, not of ");
      rb_append_shown(&error->message, item->row.cells);
      return false;
    }
    rb_pick(columns, &item->row);
    append_tag(out, "  <", &name, "");
    if (!append_fields(out, columns, tags, 0, attribute_count, true, error)) return false;
    rb_buffer_append_byte(out, '>');
    if (!append_fields(out, columns, tags, attribute_count, columns->count, false, error))
      return false;
    append_tag(out, "</", &name, ">\n");
  }
  return rb_check_buffer(out, error);
}
