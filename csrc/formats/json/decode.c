#include "formats/json/decode.h"

#include "base/text.h"
#include "rows/decimal.h"
#include "rows/numeral.h"

#include <stdlib.h>
#include <yajl/yajl_parse.h>

enum { FEW_KEYS = 16 };

static bool refuse(rb_json_decoder *decoder, const char *problem) {
  return rb_fail(decoder->error, "parse", "%s", problem);
}

static int add_node(rb_json_decoder *decoder, rb_value value) {
  if (decoder->count && !decoder->depth) return refuse(decoder, "a second value follows the first");
  if (decoder->count == decoder->capacity) {
    size_t capacity = decoder->capacity * 2 + 16;
    rb_json_node *nodes = realloc(decoder->nodes, capacity * sizeof *nodes);
    if (!nodes) return rb_fail_memory(decoder->error);
    decoder->nodes = nodes;
    decoder->capacity = capacity;
  }
  if (decoder->depth) decoder->nodes[decoder->open[decoder->depth - 1]].count++;
  decoder->nodes[decoder->count++] = (rb_json_node){.key = decoder->key, .value = value, .size = 1};
  return true;
}

static int on_null(void *decoder) {
  return add_node(decoder, rb_null());
}

static int on_boolean(void *decoder, int truth) {
  return add_node(decoder, rb_boolean(truth));
}

static int add_digits(rb_json_decoder *decoder, const char *text, size_t length, double number) {
  rb_buffer_clear(&decoder->scratch);
  if (rb_read_decimal(text, length, RB_PLAIN_NOTATION, &decoder->scratch))
    return refuse(decoder, "a number's exponent is too large");
  if (!rb_check_buffer(&decoder->scratch, decoder->error)) return false;
  rb_value value = rb_bytes_of(decoder->exact ? RB_DECIMAL : RB_DIGITS, &decoder->scratch);
  if (!decoder->exact && rb_float_spells(&value)) value = rb_float(number);
  return rb_own(&decoder->arena, &value, decoder->error) && add_node(decoder, value);
}

static int on_number(void *context, const char *text, size_t length) {
  rb_json_decoder *decoder = context;
  /* Of a number's bytes, only an exponent's letter has the bit of '@'. */
  uint64_t points = 0;
  uint64_t bits = 0;
  for (size_t at = 0; at < length; at += sizeof bits) {
    uint64_t word = rb_word_of(text + at, length - at);
    points |= rb_word_has(word, '.');
    bits |= word;
  }
  bool has_exponent = bits & RB_EACH_BYTE('@');
  bool is_whole = !points && !has_exponent;
  int64_t integer = 0;
  double number = 0;
  if (is_whole && !rb_read_integer(text, length, RB_PLAIN_NOTATION, &integer))
    return add_node(decoder, rb_integer(integer));
  if (decoder->exact) return add_digits(decoder, text, length, 0);
  if (is_whole) return refuse(decoder, "an integer is too big for 64 bits, unless exact = true");
  if (rb_read_float(text, length, RB_PLAIN_NOTATION, &decoder->scratch, &number))
    return refuse(decoder, "a number is too big for a float, unless exact = true");
  return length <= RB_FLOAT_DIGITS && !has_exponent ? add_node(decoder, rb_float(number))
                                                    : add_digits(decoder, text, length, number);
}

/* A string that had escapes lies in a buffer that yajl uses again. */
static bool keep(rb_json_decoder *decoder, const unsigned char *bytes, size_t length,
                 rb_value *value) {
  *value = rb_bytes(RB_TEXT, (const char *)bytes, length);
  return (uintptr_t)bytes - (uintptr_t)decoder->text.bytes < decoder->text.length ||
         rb_own(&decoder->arena, value, decoder->error);
}

static int on_string(void *decoder, const unsigned char *bytes, size_t length) {
  rb_value value;
  return keep(decoder, bytes, length, &value) && add_node(decoder, value);
}

static int on_key(void *context, const unsigned char *bytes, size_t length) {
  rb_json_decoder *decoder = context;
  if (!keep(decoder, bytes, length, &decoder->key)) return false;
  return decoder->key.bytes == (const char *)bytes || !memchr(bytes, '\0', length) ||
         refuse(decoder, "a key holds a NUL");
}

static int begin(rb_json_decoder *decoder, bool is_array) {
  if (decoder->depth == RB_MAX_JSON_DEPTH) {
    return rb_fail(decoder->error, "parse",
                   "the JSON is nested more than %d deep, which is the limit", RB_MAX_JSON_DEPTH);
  }
  if (!add_node(decoder, (rb_value){.type = RB_NESTED})) return false;
  decoder->nodes[decoder->count - 1].is_array = is_array;
  decoder->open[decoder->depth++] = decoder->count - 1;
  return true;
}

static int begin_object(void *decoder) {
  return begin(decoder, false);
}

static int begin_array(void *decoder) {
  return begin(decoder, true);
}

static int end_array(void *context) {
  rb_json_decoder *decoder = context;
  size_t start = decoder->open[--decoder->depth];
  decoder->nodes[start].size = decoder->count - start;
  return true;
}

static int compare_keys(const void *a, const void *b) {
  return rb_compare_values(a, b);
}

static bool refuse_repeat(rb_json_decoder *decoder, const rb_value *key) {
  refuse(decoder, "duplicate object key ");
  rb_append_shown(&decoder->error->message, key);
  return false;
}

static int end_object(void *context) {
  rb_json_decoder *decoder = context;
  const rb_json_node *object = &decoder->nodes[decoder->open[decoder->depth - 1]];
  end_array(decoder);
  rb_value few[FEW_KEYS];
  size_t count = object->count;
  bool sorts = count > FEW_KEYS;
  rb_value *keys = sorts ? rb_arena_take(&decoder->arena, count * sizeof *keys) : few;
  if (!keys) return rb_fail_memory(decoder->error);
  const rb_json_node *member = object + 1;
  for (size_t index = 0; index < count; index++, member += member->size) keys[index] = member->key;
  if (sorts) qsort(keys, count, sizeof *keys, compare_keys);
  for (size_t index = 1; index < count; index++) {
    for (size_t other = sorts ? index - 1 : 0; other < index; other++) {
      if (rb_same_bytes(&keys[index], &keys[other])) return refuse_repeat(decoder, &keys[index]);
    }
  }
  return true;
}

/* Which half of a surrogate pair the text starts with the escape of: 1, 2, or 0 for neither. */
static int surrogate_half(const char *at, const char *end) {
  if (end - at < 6 || at[0] != '\\' || at[1] != 'u' || (at[2] | 0x20) != 'd') return 0;
  char digit = (char)(at[3] | 0x20);
  return digit >= 'c' ? 2 : digit >= '8';
}

/* yajl would make a question mark of it. */
static bool has_lone_surrogate(const rb_value *text) {
  const char *end = text->bytes + text->length;
  for (const char *at = text->bytes; at < end && (at = memchr(at, '\\', (size_t)(end - at)));) {
    int half = surrogate_half(at, end);
    if (half == 2 || (half == 1 && surrogate_half(at + 6, end) != 2)) return true;
    at += half ? 12 : end - at > 1 ? 2 : 1;
  }
  return false;
}

static bool start_yajl(rb_json_decoder *decoder) {
  static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                           .yajl_boolean = on_boolean,
                                           .yajl_number = on_number,
                                           .yajl_string = on_string,
                                           .yajl_start_map = begin_object,
                                           .yajl_map_key = on_key,
                                           .yajl_end_map = end_object,
                                           .yajl_start_array = begin_array,
                                           .yajl_end_array = end_array};
  decoder->yajl = yajl_alloc(&callbacks, NULL, decoder);
  if (!decoder->yajl) return rb_fail_memory(decoder->error);
  yajl_config(decoder->yajl, yajl_allow_multiple_values, 1); /* so that it serves again */
  yajl_config(decoder->yajl, yajl_dont_validate_strings, 1);
  return true;
}

void rb_json_append_complaint(rb_buffer *out, yajl_handle yajl) {
  unsigned char *complaint = yajl_get_error(yajl, 0, NULL, 0);
  const char *cause = complaint ? strstr((char *)complaint, ": ") : NULL;
  cause = cause ? cause + 2 : "no JSON";
  size_t length = strcspn(cause, "\n");
  rb_buffer_append(out, cause, length - (length && cause[length - 1] == '.'));
  yajl_free_error(yajl, complaint);
}

/* `offset` is where in the text these bytes are. */
static bool feed(rb_json_decoder *decoder, const char *bytes, size_t length, size_t offset) {
  yajl_status status = yajl_parse(decoder->yajl, (const unsigned char *)bytes, length);
  if (status != yajl_status_error) return status == yajl_status_ok;
  rb_fail(decoder->error, "parse", "column %zu: ", offset + yajl_get_bytes_consumed(decoder->yajl));
  rb_json_append_complaint(&decoder->error->message, decoder->yajl);
  return false;
}

bool rb_json_decode(rb_json_decoder *decoder, const rb_value *text, bool exact, rb_error *error) {
  decoder->count = decoder->depth = 0;
  decoder->text = *text;
  decoder->exact = exact;
  decoder->error = error;
  if (decoder->arena.used) rb_arena_clear(&decoder->arena);
  if (has_lone_surrogate(text)) return refuse(decoder, "a string has half of a surrogate pair");
  if (!decoder->yajl && !start_yajl(decoder)) return false;
  /* A line end finishes any token that the text ends within. */
  if (feed(decoder, text->bytes, text->length, 0) && feed(decoder, "\n", 1, text->length) &&
      ((decoder->count && !decoder->depth) || refuse(decoder, "the value is cut short"))) {
    return true;
  }
  yajl_free(decoder->yajl);
  decoder->yajl = NULL;
  return false;
}

void rb_json_decoder_free(rb_json_decoder *decoder) {
  if (decoder->yajl) yajl_free(decoder->yajl);
  free(decoder->nodes);
  rb_arena_free(&decoder->arena);
  rb_buffer_free(&decoder->scratch);
  *decoder = (rb_json_decoder){0};
}
