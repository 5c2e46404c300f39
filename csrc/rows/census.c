#include "rows/census.h"

#include "rows/decimal.h"

#include <stdlib.h>
#include <strings.h>

enum { BATCH_BYTES = 64 << 10, LONGEST_PLACEHOLDER = 4 };

static uint64_t all_readings(const rb_census *census, rb_family family) {
  size_t count = census->reading_counts[family];
  return count < RB_MOST_READINGS ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

/* Those of some readings that fit the text. */
static inline uint64_t try_readings(rb_census *census, rb_family family, uint64_t some,
                                    const rb_value *text, uint16_t *shapes) {
  uint64_t fitting = 0;
  unsigned shape = 0;
  char mark = '\0';
  for (; some; some &= some - 1) {
    int index = __builtin_ctzll(some);
    const rb_notation *notation = &census->notations[index];
    /* With no groups, it is the same number to all notations that share its decimal mark. */
    bool is_same =
        shape & RB_SHAPE_SHORT && (!(shape & RB_SHAPE_POINT) || notation->decimal == mark);
    if (!is_same) {
      shape = family == RB_NUMBERS ? rb_numeral_shape(text, notation, &census->scratch)
                                   : rb_time_shape(text, census->formats[index], &census->scratch);
      mark = notation->decimal;
    }
    shapes[index] |= (uint16_t)shape;
    fitting |= (uint64_t)(shape != 0) << index;
  }
  return fitting;
}

static const char *as_placeholder(const rb_value *text) {
  static const char *const known[] = {"NA", "N/A", "n/a", "#N/A", "NULL", "null", "\\N",
                                      "-",  "NaN", "nan", "None", "?",    "."};
  for (size_t index = 0; text->length <= LONGEST_PLACEHOLDER && index < RB_COUNT(known); index++) {
    rb_value word = rb_text(known[index]);
    if (rb_same_bytes(&word, text)) return known[index];
  }
  return NULL;
}

static bool is_truth(const rb_value *text) {
  return (text->length == 4 && strncasecmp(text->bytes, "true", 4) == 0) ||
         (text->length == 5 && strncasecmp(text->bytes, "false", 5) == 0);
}

static inline void narrow(rb_census *census, rb_readings *readings, rb_family family,
                          const rb_value *text) {
  uint64_t fitting = try_readings(census, family, readings->left, text, readings->shapes);
  uint64_t struck = all_readings(census, family) & ~readings->left;
  if (fitting || try_readings(census, family, struck, text, readings->shapes)) {
    readings->left = fitting;
  } else {
    readings->has_misfit = !readings->insists;
  }
}

static void count_text(rb_census *census, rb_tally *tally, const rb_value *cell) {
  bool numbers = !tally->readings[RB_NUMBERS].has_misfit;
  bool times = !tally->readings[RB_TIMES].has_misfit;
  if (!numbers && !times && tally->has_words) return;
  rb_value text = rb_trimmed(*cell);
  tally->is_padded = tally->is_padded || text.length < cell->length;
  if (!text.length && tally->is_text) return;
  const char *placeholder =
      text.length && *text.bytes >= '0' && *text.bytes <= '9' ? NULL : as_placeholder(&text);
  if (placeholder) {
    if (!tally->placeholder) tally->placeholder = placeholder;
    return;
  }
  if (!tally->has_words) *(is_truth(&text) ? &tally->has_truth : &tally->has_words) = true;
  if (numbers) narrow(census, &tally->readings[RB_NUMBERS], RB_NUMBERS, &text);
  if (times) narrow(census, &tally->readings[RB_TIMES], RB_TIMES, &text);
}

static bool is_beyond_floats(const rb_value *number) {
  const int64_t most = INT64_C(1) << 53;
  if (number->type == RB_INTEGER) return number->integer > most || number->integer < -most;
  return rb_has_digits(number) && !rb_float_holds(number);
}

static inline void count_value(rb_census *census, rb_tally *tally, const rb_value *cell) {
  if (cell->type == RB_TEXT && !cell->length && tally->is_text) return;
  tally->kinds |= 1U << cell->type;
  if (cell->type == RB_TEXT) {
    count_text(census, tally, cell);
  } else if (is_beyond_floats(cell)) {
    tally->typed |= RB_SHAPE_FINE;
  }
}

static bool add_tally(rb_census *census, rb_value name, bool is_text, rb_error *error) {
  if (census->width == RB_MOST_FIELDS) {
    return rb_fail_fatal(error, "parse",
                         "the records have more than %d different fields, which no table holds",
                         RB_MOST_FIELDS);
  }
  if (census->width == census->capacity) {
    size_t capacity = census->capacity * 2 + 16;
    rb_tally *tallies = realloc(census->tallies, capacity * sizeof *tallies);
    if (!tallies) return rb_fail_memory(error);
    census->tallies = tallies;
    census->capacity = capacity;
  }
  rb_tally *tally = &census->tallies[census->width];
  *tally = (rb_tally){.name = name, .is_text = is_text};
  for (rb_family family = 0; family < RB_FAMILIES; family++)
    tally->readings[family].left = all_readings(census, family);
  if (!rb_own(&census->names, &tally->name, error)) return false;
  census->width++;
  return true;
}

/* Fields mostly come in one order, so the search for each starts after the last. */
static bool match(rb_census *census, const rb_schema *schema, rb_error *error) {
  size_t at = 0;
  for (size_t position = 0; position < schema->width; position++, at++) {
    const rb_column *column = &schema->columns[position];
    size_t tried = 0;
    while (tried < census->width &&
           rb_compare_values(&census->tallies[(at + tried) % census->width].name, &column->name))
      tried++;
    at = tried < census->width ? (at + tried) % census->width : census->width;
    if (at == census->width &&
        !add_tally(census, column->name, rb_is_text_field(schema, position), error))
      return false;
    census->positions[position] = at;
  }
  census->schema = schema;
  return true;
}

bool rb_census_take(rb_census *census, rb_source *source, size_t most, bool *has_ended,
                    rb_error *error) {
  *has_ended = false;
  for (size_t count = 0; count < most && !*has_ended; count++) {
    if (!count || census->batch.arena.used > BATCH_BYTES) {
      rb_batch_clear(&census->batch);
      census->schema = NULL;
    }
    rb_record record = {0};
    bool found = false;
    if (!source->next(source, &census->batch, &record, &found, error)) {
      if (error->fatal || rb_error_is(error, "io")) return false;
      rb_error_free(error);
      continue;
    }
    *has_ended = !found;
    const rb_schema *schema = record.row.schema;
    if (!found || schema->is_whole) continue;
    if (schema != census->schema && !match(census, schema, error)) return false;
    for (size_t position = 0; position < schema->width; position++)
      count_value(census, &census->tallies[census->positions[position]],
                  &record.row.cells[position]);
  }
  return rb_check_buffer(&census->scratch, error);
}

bool rb_census_insist(rb_census *census, rb_value name, rb_family family, rb_error *error) {
  if (!add_tally(census, name, true, error)) return false;
  census->tallies[census->width - 1].readings[family].insists = true;
  return true;
}

void rb_census_free(rb_census *census) {
  free(census->tallies);
  census->tallies = NULL;
  census->width = census->capacity = 0;
  rb_batch_free(&census->batch);
  rb_arena_free(&census->names);
  rb_buffer_free(&census->scratch);
}
