#include "formats/text/parser.h"

#include <inttypes.h>
#include <stdlib.h>

bool rb_parser_fail(const rb_parser *parser, rb_error *error, const char *kind, const char *format,
                    ...) {
  rb_fail(error, kind, "%s, line %" PRId64 ": ", parser->window.input.path, parser->line);
  va_list arguments;
  va_start(arguments, format);
  rb_buffer_vformat(&error->message, format, arguments);
  va_end(arguments);
  return false;
}

/* Where such a record ends is not known, so nothing can be read after it. */
static bool fail_too_long(const rb_parser *parser, bool within_quotes, rb_error *error) {
  rb_parser_fail(parser, error, "parse", "the record is longer than %zu bytes; %s",
                 parser->max_record_bytes,
                 within_quotes ? "look for a quote that never closes, or raise `max_record_bytes`"
                               : "if that is right, raise `max_record_bytes`");
  error->fatal = true;
  return false;
}

static void begin_record(rb_parser *parser) {
  parser->raw = (rb_value){.type = RB_ABSENT};
  parser->line = parser->window.passed.line;
  parser->split.spans_lines = false;
}

static void set_raw(rb_parser *parser, size_t length) {
  if (rb_window_available(&parser->window) == 0) return;
  parser->raw =
      (rb_value){.type = RB_TEXT, .bytes = rb_window_text(&parser->window), .length = length};
}

bool rb_parser_find_line_ends(rb_parser *parser, rb_error *error) {
  enum { MOST_BYTES_PER_UNIT = 4, ROOM_FOR_A_TITLE = 1024 };
  rb_window *window = &parser->window;
  size_t horizon = parser->record_length * MOST_BYTES_PER_UNIT + ROOM_FOR_A_TITLE;
  for (;;) {
    const char *text = rb_window_text(window);
    size_t available = rb_window_available(window);
    size_t length = rb_line_length(text);
    size_t next = length;
    while (next < available && (text[next] == '\r' || text[next] == '\n')) next++;
    /* One line end after the last record of all is common, and says nothing of the others. */
    bool has_lines = length <= horizon && length < available &&
                     (length <= parser->record_length || next < available);
    if (has_lines || length > horizon || window->ended) {
      window->is_unbroken = !has_lines;
      return true;
    }
    if (!rb_window_fill(window, error)) return false;
  }
}

static bool peek_by_length(rb_parser *parser, rb_error *error) {
  rb_window *window = &parser->window;
  for (;;) {
    const rb_value held = rb_bytes(RB_TEXT, rb_window_text(window), rb_window_available(window));
    rb_place end = {0};
    rb_ruler_move(&parser->ruler, &held, parser->record_length, &end);
    size_t length = 0;
    while (length < end.byte && held.bytes[length] != '\n' && held.bytes[length] != '\r') length++;
    if (length > parser->max_record_bytes) return fail_too_long(parser, false, error);
    if (rb_window_holds_line(window, length)) {
      set_raw(parser, length);
      return true;
    }
    if (!rb_window_fill(window, error)) return false;
  }
}

bool rb_parser_peek_line(rb_parser *parser, rb_error *error) {
  rb_window *window = &parser->window;
  begin_record(parser);
  if (window->is_unbroken) return peek_by_length(parser, error);
  for (;;) {
    size_t length = rb_line_length(rb_window_text(window));
    if (length > parser->max_record_bytes) return fail_too_long(parser, false, error);
    if (rb_window_holds_line(window, length)) {
      set_raw(parser, length);
      return true;
    }
    if (!rb_window_fill(window, error)) return false;
  }
}

/* A stray quote swallows the lines after it. Ending the bad record on the quote's own line gives
 * those lines back. */
static bool fail_bad_quote(rb_parser *parser, rb_split_result result, rb_error *error) {
  const char *opening = parser->split.fields[parser->split.count].bytes;
  set_raw(parser, (size_t)(opening - rb_window_text(&parser->window)) + rb_line_length(opening));
  return rb_parser_fail(parser, error, "parse", "the quote that opens field %zu %s",
                        parser->split.count + 1,
                        result == RB_SPLIT_UNCLOSED_QUOTE
                            ? "never closes"
                            : "never closes at the end of a field; a quote within quotes must be"
                              " doubled, unless you set `escape`, or quote = false");
}

static bool unescape_fields(rb_parser *parser, rb_error *error) {
  char *out = NULL;
  for (size_t index = 0; index < parser->split.count; index++) {
    rb_field *field = &parser->split.fields[index];
    if (!field->has_escapes) continue;
    if (!out && !rb_buffer_reserve(&parser->unescaped, parser->raw.length))
      return rb_fail_memory(error);
    if (!out) out = parser->unescaped.data;
    field->length = rb_unescape(field, &parser->dialect, out);
    field->bytes = out;
    out += field->length;
  }
  return true;
}

bool rb_parser_peek_fields(rb_parser *parser, rb_error *error) {
  rb_window *window = &parser->window;
  rb_split *split = &parser->split;
  begin_record(parser);
  if (!split->fields) split->fields = malloc(RB_MAX_COLUMNS * sizeof *split->fields);
  if (!split->fields) return rb_fail_memory(error);
  for (;;) {
    rb_split_result result = rb_split_record(rb_window_text(window), rb_window_available(window),
                                             &parser->dialect, split);
    if (split->length > parser->max_record_bytes)
      return fail_too_long(parser, result == RB_SPLIT_UNCLOSED_QUOTE, error);
    if (result == RB_SPLIT_TOO_WIDE) {
      rb_parser_fail(parser, error, "parse",
                     "the record has more than %d columns, which is the limit", RB_MAX_COLUMNS);
      error->fatal = true;
      return false;
    }
    if (rb_window_holds_line(window, split->length)) {
      if (result != RB_SPLIT_DONE) return fail_bad_quote(parser, result, error);
      set_raw(parser, split->length);
      return !split->has_escapes || unescape_fields(parser, error);
    }
    if (!rb_window_fill(window, error)) return false;
  }
}

void rb_parser_pass(rb_parser *parser) {
  if (parser->raw.type == RB_ABSENT) return;
  if (parser->split.spans_lines && !parser->counts_rows)
    parser->window.passed.line += rb_count_line_ends(parser->raw.bytes, parser->raw.length);
  rb_window_pass_line(&parser->window, parser->raw.length);
}

bool rb_parser_check_utf8(const rb_parser *parser, rb_error *error) {
  size_t valid = rb_utf8_prefix(parser->raw.bytes, parser->raw.length);
  if (valid == parser->raw.length) return true;
  return rb_parser_fail(parser, error, "encoding",
                        "byte 0x%02X is not UTF-8; set `encoding` to the one the file was saved in,"
                        " such as \"cp1252\"",
                        (unsigned char)parser->raw.bytes[valid]);
}

static bool is_blank(const char *bytes, size_t length) {
  for (size_t i = 0; i < length; i++)
    if (!rb_is_space(bytes[i])) return false;
  return true;
}

static bool has_only_separators(const rb_split *split) {
  for (const rb_field *field = split->fields; field < split->fields + split->count; field++)
    if (field->quoted || !is_blank(field->bytes, field->length)) return false;
  return true;
}

static bool is_comment(const rb_parser *parser) {
  const rb_value *mark = &parser->comment;
  return mark->length && parser->raw.length >= mark->length &&
         memcmp(parser->raw.bytes, mark->bytes, mark->length) == 0;
}

static inline bool verify(rb_parser *parser, rb_error *error) {
  if (parser->window.verifying != RB_VERIFY_DUE) return true;
  parser->raw = (rb_value){.type = RB_ABSENT}; /* damage is no fault of the last line peeked at */
  parser->line = 0;
  return rb_window_verify(&parser->window, error);
}

bool rb_parser_next_line(rb_parser *parser, bool keep_blank, rb_error *error) {
  if (!verify(parser, error)) return false;
  do {
    if (!rb_parser_peek_line(parser, error)) return false;
    if (parser->raw.type == RB_ABSENT) return true;
    rb_parser_pass(parser);
  } while (is_comment(parser) || (!keep_blank && is_blank(parser->raw.bytes, parser->raw.length)));
  parser->count++;
  return rb_parser_check_utf8(parser, error);
}

/* A comment is a line, whatever quotes it holds. */
static bool pass_comments(rb_parser *parser, rb_error *error) {
  while (parser->comment.length) {
    if (!rb_parser_peek_line(parser, error)) return false;
    if (!is_comment(parser)) break;
    rb_parser_pass(parser);
  }
  return true;
}

bool rb_parser_next_fields(rb_parser *parser, rb_error *error) {
  if (!verify(parser, error)) return false;
  bool well_formed = true;
  do {
    well_formed = pass_comments(parser, error) && rb_parser_peek_fields(parser, error);
    if (parser->raw.type == RB_ABSENT) return well_formed;
    rb_parser_pass(parser);
  } while (well_formed &&
           (has_only_separators(&parser->split) || rb_parser_is_at(parser, &parser->passed_over)));
  parser->count++;
  return well_formed && rb_parser_check_utf8(parser, error);
}

void rb_parser_close(rb_parser *parser) {
  rb_window_close(&parser->window);
  rb_buffer_free(&parser->unescaped);
  rb_buffer_free(&parser->context);
  rb_ruler_free(&parser->ruler);
  free(parser->split.fields);
  *parser = (rb_parser){0};
}
