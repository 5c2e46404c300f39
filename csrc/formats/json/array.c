#include "formats/json/array.h"

#include "base/text.h"
#include "formats/json/encode.h"

#include <inttypes.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

enum { LEAST_SLICE = 4096, SHOWN_KEY_BYTES = 60, SHOWN_ARRAYS_BYTES = 200 };

/* A record that is too deep can be skipped. But yajl's stack grows in small steps, so the search
 * for its end stops here. */
enum { DEEPEST_RECORD = 10000 };

static const char TOO_DEEP[] = "the JSON is nested more than 200 deep, which is the limit";

typedef enum token { SCALAR, OBJECT, ARRAY } token;

/* Offsets count from where the window was at the first call. */
struct rb_json_array {
  yajl_handle yajl;
  rb_value keys[RB_MAX_JSON_KEYS];
  size_t key_count;

  enum { BEFORE, WITHIN, AFTER, DONE } stage;
  size_t depth;
  size_t matched; /* so many of the open objects lie on the way to the array */
  bool is_on_way; /* and so does the next value */

  size_t passed;   /* the window's start */
  size_t fed;      /* what yajl has had, before the slice that it is in */
  size_t first;    /* just after the array's bracket */
  size_t boundary; /* the end of the last element, or of the last token outside the array */
  rb_buffer ends;  /* of the elements that are found, each a size_t */
  size_t given;    /* how many of its bytes are behind */
  rb_buffer fault; /* that lies at `fed`, after those elements */

  /* For the advice on a wrong `at`. */
  rb_buffer path;
  size_t path_lengths[RB_MAX_JSON_DEPTH + 1];
  size_t other_array_depth; /* of the outermost open array; 0 for none */
  rb_buffer other_arrays;
};

static bool refuse(rb_json_array *self, const char *problem) {
  rb_buffer_append_text(&self->fault, problem);
  return false;
}

static void mark_boundary(rb_json_array *self) {
  self->boundary = self->fed + yajl_get_bytes_consumed(self->yajl);
}

static int end_inner_value(rb_json_array *self) {
  if (self->depth > self->key_count + 1) return true;
  mark_boundary(self);
  rb_buffer_append(&self->ends, &self->boundary, sizeof self->boundary);
  return true;
}

static bool refuse_missing(rb_json_array *self) {
  refuse(self,
         self->key_count ? "the JSON has no array where `at` points; " : "the JSON is no array; ");
  if (!self->other_arrays.length)
    return refuse(self, "for one value on each line, use readers.jsonl");
  if (self->other_arrays.data[0] == '-') return refuse(self, "leave `at` out");
  rb_buffer_format(&self->fault, "set `at` to the one that holds the records: %s",
                   self->other_arrays.data);
  return false;
}

/* yajl is stopped at the end of the text's value, since it would overlook half a token there. */
static int end_outer_value(rb_json_array *self) {
  mark_boundary(self);
  if (self->depth) return true;
  if (self->stage == BEFORE) return refuse_missing(self);
  self->stage = DONE;
  return false;
}

static void note_other_array(rb_json_array *self) {
  rb_buffer *list = &self->other_arrays;
  self->other_array_depth = self->depth;
  if (self->depth == 1)
    rb_buffer_append_byte(list, '-');
  else if (list->length < SHOWN_ARRAYS_BYTES)
    rb_buffer_format(list, "%s\"%s\"", list->length ? ", " : "", rb_buffer_text(&self->path));
}

static int begin_outer_value(rb_json_array *self, token kind) {
  bool is_on_way = self->is_on_way;
  self->is_on_way = false;
  if (kind == SCALAR) return end_outer_value(self);
  if (self->depth == RB_MAX_JSON_DEPTH) return refuse(self, TOO_DEEP);
  mark_boundary(self);
  bool is_last = self->depth == self->key_count;
  self->path_lengths[++self->depth] = self->path.length;
  if (is_on_way && is_last && kind == ARRAY) {
    self->stage = WITHIN;
    self->first = self->boundary;
  } else if (is_on_way && !is_last && kind == OBJECT) {
    self->matched = self->depth;
  } else if (kind == ARRAY && !self->other_array_depth) {
    note_other_array(self);
  }
  return true;
}

static inline int begin_value(rb_json_array *self, token kind) {
  if (self->stage != WITHIN) return begin_outer_value(self, kind);
  if (kind == SCALAR) return end_inner_value(self);
  return ++self->depth <= DEEPEST_RECORD || refuse(self, TOO_DEEP);
}

static int on_end(void *context) {
  rb_json_array *self = context;
  size_t depth = self->depth--;
  if (self->stage == WITHIN && depth > self->key_count + 1) return end_inner_value(self);
  if (self->stage == WITHIN) self->stage = AFTER;
  if (self->matched == depth) self->matched--;
  if (self->other_array_depth == depth) self->other_array_depth = 0;
  return end_outer_value(self);
}

static int on_key(void *context, const unsigned char *bytes, size_t length) {
  rb_json_array *self = context;
  if (self->stage == WITHIN) return true;
  const rb_value key = rb_bytes(RB_TEXT, (const char *)bytes, length);
  mark_boundary(self);
  if (self->path.length) rb_buffer_truncate(&self->path, self->path_lengths[self->depth]);
  if (self->depth > 1) rb_buffer_append_byte(&self->path, '.');
  rb_append_printable(&self->path, key.bytes, length, SHOWN_KEY_BYTES);
  self->is_on_way =
      self->matched == self->depth && rb_same_bytes(&self->keys[self->depth - 1], &key);
  return !self->is_on_way || self->stage == BEFORE ||
         refuse(self, "a key of `at` occurs a second time, so its records would be lost");
}

static int on_null(void *self) {
  return begin_value(self, SCALAR);
}

static int on_boolean(void *self, int truth) {
  (void)truth;
  return begin_value(self, SCALAR);
}

static int on_number(void *self, const char *text, size_t length) {
  (void)text, (void)length;
  return begin_value(self, SCALAR);
}

static int on_string(void *self, const unsigned char *text, size_t length) {
  (void)text, (void)length;
  return begin_value(self, SCALAR);
}

static int on_object(void *self) {
  return begin_value(self, OBJECT);
}

static int on_array(void *self) {
  return begin_value(self, ARRAY);
}

static void feed(rb_json_array *self, const char *bytes, size_t length) {
  yajl_status status = yajl_parse(self->yajl, (const unsigned char *)bytes, length);
  self->fed += status == yajl_status_ok ? length : yajl_get_bytes_consumed(self->yajl);
  if (status != yajl_status_error) return;
  refuse(self, "this is not JSON: ");
  rb_json_append_complaint(&self->fault, self->yajl);
  refuse(self, "; mend the file");
}

/* Has yajl read the least text that leaves it just after an element. */
static bool replay(rb_json_array *self, rb_error *error) {
  rb_buffer text = {0};
  for (size_t index = 0; index < self->key_count; index++) {
    rb_buffer_append_byte(&text, '{');
    rb_json_append(&text, &self->keys[index]);
    rb_buffer_append_byte(&text, ':');
  }
  rb_buffer_append_text(&text, "[0 ");
  bool ok = rb_check_buffer(&text, error);
  if (ok) feed(self, text.data, text.length);
  rb_buffer_free(&text);
  rb_buffer_clear(&self->ends);
  self->fed = self->first = self->boundary = 0;
  return ok;
}

static bool start(rb_json_array *self, const rb_parser *parser, rb_error *error) {
  static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                           .yajl_boolean = on_boolean,
                                           .yajl_number = on_number,
                                           .yajl_string = on_string,
                                           .yajl_start_map = on_object,
                                           .yajl_map_key = on_key,
                                           .yajl_end_map = on_end,
                                           .yajl_start_array = on_array,
                                           .yajl_end_array = on_end};
  self->yajl = yajl_alloc(&callbacks, NULL, self);
  if (!self->yajl) return rb_fail_memory(error);
  yajl_config(self->yajl, yajl_dont_validate_strings, 1); /* that is one record's fault */
  if (parser->is_past_records) self->stage = DONE;
  return parser->is_past_records || !parser->count || replay(self, error);
}

static void pass_to(rb_json_array *self, rb_window *window, size_t offset) {
  if (offset <= self->passed) return;
  window->passed.line += rb_count_line_ends(rb_window_text(window), offset - self->passed);
  window->start += offset - self->passed;
  self->passed = offset;
}

static void pass_any_of(rb_json_array *self, rb_window *window, const char *bytes) {
  size_t length = 0;
  const char *text = rb_window_text(window);
  while (length < rb_window_available(window) && text[length] && strchr(bytes, text[length]))
    length++;
  pass_to(self, window, self->passed + length);
}

static bool fail(rb_parser *parser, const char *problem, rb_error *error) {
  parser->line = parser->window.passed.line;
  rb_parser_fail(parser, error, "parse", "%s", "");
  if (parser->count) rb_buffer_format(&error->message, "after record %" PRId64 ", ", parser->count);
  rb_buffer_append_text(&error->message, problem);
  error->fatal = true;
  return false;
}

static bool fail_too_long(rb_parser *parser, rb_error *error) {
  fail(parser, "a value is longer than ", error);
  rb_buffer_format(&error->message, "%zu bytes; if that is right, raise `max_record_bytes`",
                   parser->max_record_bytes);
  return false;
}

static bool give_element(rb_json_array *self, rb_parser *parser, rb_error *error) {
  rb_window *window = &parser->window;
  size_t end = 0;
  memcpy(&end, self->ends.data + self->given, sizeof end);
  self->given += sizeof end;
  pass_to(self, window, self->first);
  pass_any_of(self, window, ", \t\r\n\v\f");
  if (end - self->passed > parser->max_record_bytes) return fail_too_long(parser, error);
  parser->line = window->passed.line;
  parser->raw = rb_bytes(RB_TEXT, rb_window_text(window), end - self->passed);
  parser->count++;
  pass_to(self, window, end);
  return rb_parser_check_utf8(parser, error);
}

static bool read_to_end(rb_json_array *self, rb_parser *parser, rb_error *error) {
  rb_window *window = &parser->window;
  for (pass_to(self, window, self->boundary);;) {
    pass_any_of(self, window, " \t\r\n\x1A");
    if (rb_window_available(window))
      return fail(parser, "more follows the JSON; for one value on each line, use readers.jsonl",
                  error);
    parser->is_past_records = window->ended;
    if (window->ended) return true;
    if (!rb_window_fill(window, error)) return false;
  }
}

/* yajl scans an unfinished token anew with each slice, so the slices double while one lasts. */
static bool read_ahead(rb_json_array *self, rb_parser *parser, rb_error *error) {
  rb_window *window = &parser->window;
  size_t pending = self->fed - self->boundary;
  pass_to(self, window, self->stage == WITHIN ? self->first : self->boundary);
  if (pending > parser->max_record_bytes + LEAST_SLICE) return fail_too_long(parser, error);
  size_t left = self->passed + rb_window_available(window) - self->fed;
  if (!left && window->ended) {
    pass_to(self, window, self->fed);
    return fail(parser,
                self->depth ? "the JSON ends too early, so the file may be cut short; put the whole"
                              " file there"
                            : "no JSON array was found; check `path`",
                error);
  }
  if (!left) return rb_window_fill(window, error);
  size_t slice = pending > LEAST_SLICE ? pending : LEAST_SLICE;
  rb_buffer_clear(&self->ends);
  self->given = 0;
  feed(self, rb_window_text(window) + (self->fed - self->passed), left < slice ? left : slice);
  return rb_check_buffer(&self->ends, error) && rb_check_buffer(&self->fault, error);
}

bool rb_json_array_next(rb_json_array *array, rb_parser *parser, rb_error *error) {
  parser->raw = (rb_value){.type = RB_ABSENT};
  parser->line = 0;
  if (!rb_window_verify(&parser->window, error)) return false;
  if (!array->yajl && !start(array, parser, error)) return false;
  while (array->given == array->ends.length) {
    if (array->fault.length) {
      pass_to(array, &parser->window, array->fed);
      return fail(parser, array->fault.data, error);
    }
    if (array->stage == DONE) return read_to_end(array, parser, error);
    if (!read_ahead(array, parser, error)) return false;
  }
  return give_element(array, parser, error);
}

rb_json_array *rb_json_array_new(const rb_value *keys, size_t count, rb_error *error) {
  rb_json_array *array = calloc(1, sizeof *array);
  if (!array) {
    rb_fail_memory(error);
    return NULL;
  }
  memcpy(array->keys, keys, count * sizeof *keys);
  array->key_count = count;
  array->is_on_way = true;
  return array;
}

void rb_json_array_free(rb_json_array *array) {
  if (!array) return;
  if (array->yajl) yajl_free(array->yajl);
  rb_buffer_free(&array->ends);
  rb_buffer_free(&array->fault);
  rb_buffer_free(&array->path);
  rb_buffer_free(&array->other_arrays);
  free(array);
}
