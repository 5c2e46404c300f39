#include "formats/json/encode.h"

#include "base/number.h"
#include "base/text.h"
#include "rows/blob.h"

#include <math.h>
#include <stdlib.h>

static inline bool is_plain(unsigned char byte) {
  return byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
}

static void append_escape(rb_buffer *out, char byte) {
  static const char bytes[] = "\"\\\b\f\n\r\t";
  static const char letters[] = "\"\\bfnrt";
  const char *known = byte ? strchr(bytes, byte) : NULL;
  if (known)
    rb_buffer_append(out, (char[]){'\\', letters[known - bytes]}, 2);
  else
    rb_buffer_format(out, "\\u%04x", (unsigned)byte);
}

/* Goes on from the opening quote. */
static bool finish_string(rb_buffer *out, const char *at, const char *end) {
  const char *run = at;
  while (at < end) {
    unsigned char byte = (unsigned char)*at;
    if (is_plain(byte)) {
      at++;
    } else if (byte >= 0x80) {
      size_t width = rb_utf8_width(at, (size_t)(end - at));
      if (width == 0) return false;
      at += width;
    } else {
      rb_buffer_append(out, run, (size_t)(at - run));
      append_escape(out, *at);
      run = ++at;
    }
  }
  rb_buffer_append(out, run, (size_t)(end - run));
  rb_buffer_append_byte(out, '"');
  return true;
}

static inline bool is_all_plain(const char *text, size_t length) {
  uint64_t odd = 0;
  for (size_t at = 0; at < length; at += sizeof odd) {
    uint64_t word = rb_word_of(text + at, length - at);
    odd |= rb_word_has_less(word, ' ') | rb_word_has(word, '"') | rb_word_has(word, '\\') |
           (word & RB_EACH_BYTE(0x80));
  }
  return !odd;
}

static inline bool append_string(rb_buffer *out, const char *text, size_t length) {
  if (!rb_buffer_reserve(out, length + 2)) return true;
  size_t before = out->length++;
  char *copy = out->data + before;
  *copy++ = '"';
  if (is_all_plain(text, length)) {
    if (length) memcpy(copy, text, length);
    copy[length] = '"';
    copy[length + 1] = '\0';
    out->length += length + 1;
    return true;
  }
  if (finish_string(out, text, text + length)) return true;
  rb_buffer_truncate(out, before);
  return false;
}

/* Stored JSON may have been laid out over several lines. */
static void append_compact(rb_buffer *out, const rb_value *json) {
  bool quoted = false;
  const char *run = json->bytes;
  const char *end = run + json->length;
  for (const char *at = run; at < end; at++) {
    quoted = quoted != (*at == '"');
    if (*at == '\\')
      at++;
    else if (!quoted && (unsigned char)*at <= ' ') {
      rb_buffer_append(out, run, (size_t)(at - run));
      run = at + 1;
    }
  }
  rb_buffer_append(out, run, (size_t)(end - run));
}

bool rb_json_append(rb_buffer *out, const rb_value *value) {
  switch (value->type) {
  case RB_TEXT:
  case RB_BLOB:
    return append_string(out, value->bytes, value->length);
  case RB_DECIMAL:
  case RB_DIGITS:
  case RB_NESTED:
    rb_buffer_append(out, value->bytes, value->length);
    return true;
  case RB_JSON:
    append_compact(out, value);
    return true;
  case RB_UNFIT:
    return false;
  case RB_INTEGER:
    rb_append_integer(out, value->integer);
    return true;
  case RB_FLOAT:
    if (!isfinite(value->number)) return false;
    rb_append_float(out, value->number);
    return true;
  case RB_BOOLEAN:
    rb_buffer_append_text(out, value->integer ? "true" : "false");
    return true;
  default:
    rb_buffer_append_text(out, "null");
    return true;
  }
}

const char *rb_json_misfit(const rb_value *value) {
  if (value->type == RB_UNFIT) return value->bytes;
  return value->type == RB_FLOAT ? "NaN or infinity" : "bytes that are not UTF-8";
}

/* A member of an object, by its place among the nodes or the cells. */
typedef struct member {
  rb_value key;
  size_t position;
} member;

static int compare_members(const void *a, const void *b) {
  return rb_compare_values(&((const member *)a)->key, &((const member *)b)->key);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than RB_MAX_JSON_DEPTH */
void rb_json_append_tree(rb_buffer *out, const rb_json_node *root) {
  if (root->value.type != RB_NESTED) {
    rb_json_append(out, &root->value);
    return;
  }
  member *members = malloc((root->count + 1) * sizeof *members);
  out->failed = out->failed || !members;
  if (!members) return;
  for (size_t index = 0, at = 1; index < root->count; index++, at += root[at].size)
    members[index] = (member){root[at].key, at};
  if (!root->is_array) qsort(members, root->count, sizeof *members, compare_members);
  rb_buffer_append_byte(out, root->is_array ? '[' : '{');
  for (size_t index = 0; index < root->count; index++) {
    if (index) rb_buffer_append_byte(out, ',');
    if (!root->is_array && rb_json_append(out, &members[index].key))
      rb_buffer_append_byte(out, ':');
    rb_json_append_tree(out, root + members[index].position);
  }
  rb_buffer_append_byte(out, root->is_array ? ']' : '}');
  free(members);
}

/* How the rows of one schema are written: which cells, and what comes before each. */
typedef struct layout {
  const rb_schema *schema;
  member *members;
  size_t count;
  rb_buffer labels; /* each member's, with its colon */
  size_t *label_ends;
  rb_type least; /* of the values that are written */
} layout;

static bool lay_out(layout *plan, const rb_row *row, rb_picker *columns, rb_error *error) {
  const rb_schema *schema = plan->schema = row->schema;
  plan->count = columns ? columns->count : schema->width;
  free(plan->members);
  plan->members = malloc((plan->count + 1) * (sizeof(member) + sizeof(size_t)));
  if (!plan->members) return rb_fail_memory(error);
  plan->label_ends = (size_t *)(plan->members + plan->count);
  if (columns) rb_pick(columns, row);
  for (size_t index = 0; index < plan->count; index++) {
    plan->members[index] = columns ? (member){columns->names[index], columns->positions[index]}
                                   : (member){schema->columns[index].name, index};
  }
  if (!columns) qsort(plan->members, plan->count, sizeof(member), compare_members);
  rb_buffer_clear(&plan->labels);
  plan->label_ends[0] = 0;
  for (size_t index = 0; index < plan->count; index++) {
    const rb_value *key = &plan->members[index].key;
    if (key->type == RB_TEXT && rb_json_append(&plan->labels, key))
      rb_buffer_append_byte(&plan->labels, ':');
    plan->label_ends[index + 1] = plan->labels.length;
  }
  return rb_check_buffer(&plan->labels, error);
}

static bool refuse(const rb_value *name, const char *what, rb_error *error) {
  rb_fail(error, "encoding", "%s", name ? "field " : "");
  if (name) rb_append_shown(&error->message, name);
  rb_buffer_format(&error->message, "%sJSON cannot hold %s", name ? ": " : "", what);
  return false;
}

static inline bool append_cell(rb_buffer *out, const rb_row *row, const rb_value *name,
                               const rb_value *cell, rb_error *error) {
  if (cell->type != RB_BLOB || row->schema->exactness != RB_EXACT)
    return rb_json_append(out, cell) || refuse(name, rb_json_misfit(cell), error);
  rb_buffer_append_text(out, "\"\\\\x");
  rb_append_hex(out, cell);
  rb_buffer_append_byte(out, '"');
  return true;
}

/* An item whose keys count from 1 is an array. */
static bool append_fields(rb_buffer *out, const layout *plan, const rb_row *row, rb_error *error) {
  int64_t written = 0;
  bool is_list = false;
  for (size_t index = 0; index < plan->count; index++) {
    const member *next = &plan->members[index];
    if (next->position == row->schema->width || row->cells[next->position].type < plan->least)
      continue;
    size_t label_length = plan->label_ends[index + 1] - plan->label_ends[index];
    if (!written) is_list = !label_length;
    if (is_list ? rb_cell_integer(&next->key) != written + 1 : !label_length) {
      return refuse(NULL,
                    next->key.type == RB_TEXT && !label_length
                        ? "a key that is not UTF-8"
                        : "a table that is neither a list without holes nor keyed by strings",
                    error);
    }
    if (!rb_buffer_reserve(out, label_length + 1)) return true;
    out->data[out->length++] = (char)(written++ ? ',' : is_list ? '[' : '{');
    if (!is_list)
      memcpy(out->data + out->length, plan->labels.data + plan->label_ends[index], label_length);
    out->length += label_length;
    if (!append_cell(out, row, &next->key, &row->cells[next->position], error)) return false;
  }
  if (!written) rb_buffer_append_byte(out, '{');
  rb_buffer_append_byte(out, is_list ? ']' : '}');
  return true;
}

bool rb_json_append_lines(rb_buffer *out, const rb_item *items, size_t count, rb_picker *columns,
                          const char *line_end, bool with_blanks, rb_error *error) {
  size_t end_length = strlen(line_end);
  layout plan = {.least = with_blanks ? RB_BLANK : RB_NULL};
  bool ok = true;
  for (const rb_item *item = items; ok && item < items + count; item++) {
    const rb_row *row = &item->row;
    if (row->schema->is_whole) {
      ok = columns ? refuse(NULL, "the `columns` of an item that is no table", error)
                   : append_cell(out, row, NULL, row->cells, error);
    } else {
      ok = (row->schema == plan.schema || lay_out(&plan, row, columns, error)) &&
           append_fields(out, &plan, row, error);
    }
    rb_buffer_append(out, line_end, end_length);
  }
  free(plan.members);
  rb_buffer_free(&plan.labels);
  return ok && rb_check_buffer(out, error);
}
