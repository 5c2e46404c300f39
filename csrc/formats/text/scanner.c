#include "formats/text/scanner.h"

#include "base/text.h"

enum { STRIDE = 16 };

/* find_marks sets a bit for each CR, LF, `quote` or `delimiter` among the next STRIDE bytes. */
#ifdef __SSE2__
#include <emmintrin.h>

static inline unsigned find_marks(const char *text, char quote, char delimiter) {
  __m128i bytes = _mm_loadu_si128((const __m128i *)text);
  __m128i line_ends = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')),
                                   _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r')));
  __m128i others = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(quote)),
                                _mm_cmpeq_epi8(bytes, _mm_set1_epi8(delimiter)));
  return (unsigned)_mm_movemask_epi8(_mm_or_si128(line_ends, others));
}
#else
static inline unsigned find_marks(const char *text, char quote, char delimiter) {
  unsigned marks = 0;
  for (unsigned i = 0; i < STRIDE; i++) {
    char byte = text[i];
    marks |= (unsigned)(byte == '\n' || byte == '\r' || byte == quote || byte == delimiter) << i;
  }
  return marks;
}
#endif

typedef struct cursor {
  const char *stride;
  unsigned marks; /* those of this stride that are still ahead */
  char delimiter;
} cursor;

static inline cursor cursor_at(const char *text, char delimiter) {
  return (cursor){text, find_marks(text, '"', delimiter), delimiter};
}

static inline const char *next_mark(cursor *at) {
  while (!at->marks) *at = cursor_at(at->stride + STRIDE, at->delimiter);
  const char *mark = at->stride + __builtin_ctz(at->marks);
  at->marks &= at->marks - 1;
  return mark;
}

static inline bool is_line_end(char byte) {
  return byte == '\n' || byte == '\r';
}

static inline bool is_delimiter(const char *text, const rb_dialect *dialect) {
  size_t length = dialect->delimiter_length;
  if (length == 1) return *text == dialect->delimiter[0];
  return length && memcmp(text, dialect->delimiter, length) == 0;
}

static const char *skip_spaces(const char *text, const rb_dialect *dialect) {
  while (rb_is_space(*text) && !is_delimiter(text, dialect)) text++;
  return text;
}

/* Moves from an opening quote to its closing one. NULL if there is none before `end`. */
static inline const char *close_quote(cursor *at, const char *end, rb_field *field,
                                      rb_split *split) {
  for (const char *mark = next_mark(at); mark < end; mark = next_mark(at)) {
    if (is_line_end(*mark)) split->spans_lines = true;
    if (*mark != '"') continue;
    if (mark[1] != '"') return mark;
    field->has_escapes = split->has_escapes = true;
    next_mark(at);
  }
  return NULL;
}

static rb_split_result stop(rb_split *split, const rb_field *field, size_t length,
                            rb_split_result result) {
  split->count = (size_t)(field - split->fields);
  split->length = length;
  return result;
}

/* Before any other byte the escape is itself, as in \N or C:\data. */
static bool is_escape(const char *at, const char *end, const rb_dialect *dialect) {
  return dialect->escape && *at == dialect->escape && at + 1 < end && at[1] &&
         (at[1] == dialect->escape || at[1] == dialect->quote || at[1] == dialect->delimiter[0] ||
          is_line_end(at[1]));
}

static bool is_doubled_quote(const char *at, const rb_field *field, const rb_dialect *dialect) {
  return field->quoted && at[0] == dialect->quote && at[1] == dialect->quote;
}

/* Moves to a field's closing quote, or to the end of one that has none. */
static const char *pass_field(const char *end, const rb_dialect *dialect, rb_field *field,
                              rb_split *split) {
  const char *at = field->bytes;
  for (; at < end; at++) {
    if (is_escape(at, end, dialect) || is_doubled_quote(at, field, dialect)) {
      field->has_escapes = split->has_escapes = true;
      at += at + 2 < end && at[1] == '\r' && at[2] == '\n' ? 2 : 1;
    } else if (field->quoted ? *at == dialect->quote
                             : is_line_end(*at) || is_delimiter(at, dialect)) {
      break;
    }
    if (is_line_end(*at)) split->spans_lines = true;
  }
  field->length = (size_t)(at - field->bytes);
  return at;
}

/* For a dialect with marks that the cursor does not find. */
__attribute__((noinline)) static rb_split_result
split_bytewise(const char *text, size_t available, const rb_dialect *dialect, rb_split *split) {
  rb_field *field = split->fields;
  for (const char *at = text;; at += dialect->delimiter_length) {
    const char *first = skip_spaces(at, dialect);
    bool has_quote = dialect->quote && *first == dialect->quote;
    bool quoted = has_quote && (dialect->trim || first == at);
    if (has_quote && !quoted) split->has_space_before_quote = true;
    *field = (rb_field){.bytes = quoted ? first + 1 : at, .quoted = quoted};
    at = pass_field(text + available, dialect, field, split);
    if (quoted && at == text + available)
      return stop(split, field, available, RB_SPLIT_UNCLOSED_QUOTE);
    if (quoted) at = skip_spaces(at + 1, dialect);
    size_t length = (size_t)(at - text);
    if (is_line_end(*at)) return stop(split, field + 1, length, RB_SPLIT_DONE);
    if (!is_delimiter(at, dialect))
      return stop(split, field, length + rb_line_length(at), RB_SPLIT_TEXT_AFTER_QUOTE);
    if (++field == split->fields + RB_MAX_COLUMNS)
      return stop(split, field, length, RB_SPLIT_TOO_WIDE);
  }
}

size_t rb_unescape(const rb_field *field, const rb_dialect *dialect, char *out) {
  size_t length = 0;
  for (const char *at = field->bytes, *end = at + field->length; at < end; at++) {
    at += is_escape(at, end, dialect) || is_doubled_quote(at, field, dialect);
    out[length++] = *at;
  }
  return length;
}

static inline bool opens_field(const char *quote, const char *start, const rb_dialect *dialect,
                               rb_split *split) {
  if (!dialect->quote || quote == start) return dialect->quote;
  if (quote != skip_spaces(start, dialect)) return false;
  if (!dialect->trim) split->has_space_before_quote = true;
  return dialect->trim;
}

rb_split_result rb_split_record(const char *text, size_t available, const rb_dialect *dialect,
                                rb_split *split) {
  split->spans_lines = split->has_space_before_quote = split->has_escapes = false;
  if (dialect->escape || (dialect->quote != '"' && dialect->quote))
    return split_bytewise(text, available, dialect, split);
  const rb_dialect rules = *dialect; /* a copy stays in registers */
  cursor at = cursor_at(text, rules.delimiter[0]);
  rb_field *field = split->fields;
  const rb_field *limit = field + RB_MAX_COLUMNS;
  for (const char *start = text;;) {
    const char *mark = next_mark(&at);
    *field = (rb_field){.bytes = start};
    if (*mark == '"' && opens_field(mark, start, dialect, split)) {
      *field = (rb_field){.bytes = mark + 1, .quoted = true};
      mark = close_quote(&at, text + available, field, split);
      if (!mark) return stop(split, field, available, RB_SPLIT_UNCLOSED_QUOTE);
      field->length = (size_t)(mark - field->bytes);
      mark = skip_spaces(mark + 1, &rules);
      if (!is_delimiter(mark, &rules) && !is_line_end(*mark))
        return stop(split, field, (size_t)(mark - text) + rb_line_length(mark),
                    RB_SPLIT_TEXT_AFTER_QUOTE);
      while (next_mark(&at) < mark) continue;
    } else {
      while (!is_delimiter(mark, &rules) && !is_line_end(*mark)) mark = next_mark(&at);
      field->length = (size_t)(mark - start);
    }
    field++;
    if (is_line_end(*mark)) return stop(split, field, (size_t)(mark - text), RB_SPLIT_DONE);
    if (field == limit) return stop(split, field, (size_t)(mark - text), RB_SPLIT_TOO_WIDE);
    start = mark + rules.delimiter_length;
    if (rules.delimiter_length > 1) at = cursor_at(start, at.delimiter);
  }
}

size_t rb_line_length(const char *text) {
  for (size_t length = 0;; length += STRIDE) {
    unsigned marks = find_marks(text + length, '\n', '\n');
    if (marks) return length + (size_t)__builtin_ctz(marks);
  }
}

int64_t rb_count_line_ends(const char *text, size_t length) {
  int64_t count = 0;
  for (size_t at = 0; at < length; at += STRIDE) {
    for (unsigned marks = find_marks(text + at, '\n', '\n'); marks; marks &= marks - 1) {
      size_t end = at + (size_t)__builtin_ctz(marks);
      count += end < length && (text[end] == '\n' || text[end + 1] != '\n');
    }
  }
  return count;
}
