#include "formats/xlsx/assemble.h"

#include "base/number.h"
#include "formats/xlsx/encode.h"
#include "formats/xlsx/part.h"
#include "rows/decimal.h"
#include "rows/time.h"
#include "streams/input.h"

#include <errno.h>
#include <stdlib.h>
#include <xlsxwriter.h>

enum {
  MOST_PLACES = 30,
  MOST_CELL_BYTES = 4 * RB_XLSX_MAX_CHARACTERS,
  WIDEST = 60,
  DATE_LENGTH = sizeof "2026-03-04" - 1,
  SECONDS_LENGTH = sizeof "2026-03-04T10:00:00" - 1,
  MILLISECONDS_LENGTH = sizeof "2026-03-04T10:00:00.000" - 1,
};

/* A number's style is its count of places. */
enum { DATE_STYLE = MOST_PLACES + 1, SECONDS_STYLE, MILLISECONDS_STYLE, HEADING_STYLE, STYLES };

typedef struct maker {
  lxw_workbook *book;
  lxw_worksheet *sheet;
  lxw_format *styles[STYLES];
  lxw_row_t row;
  size_t column;
  int64_t cell_count;
  rb_buffer scratch;
  uint8_t widths[LXW_COL_MAX];
  char text[MOST_CELL_BYTES + 1];
} maker;

static lxw_format *style_of(maker *self, size_t style) {
  static const char *const times[] = {"yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss",
                                      "yyyy-mm-dd hh:mm:ss.000"};
  if (self->styles[style]) return self->styles[style];
  lxw_format *format = self->styles[style] = workbook_add_format(self->book);
  char code[] = "0.000000000000000000000000000000";
  if (style <= MOST_PLACES) code[style ? style + 2 : 1] = '\0';
  if (format && style == HEADING_STYLE)
    format_set_bold(format);
  else if (format)
    format_set_num_format(format, style <= MOST_PLACES ? code : times[style - DATE_STYLE]);
  return format;
}

/* A cell has no zone, and nothing finer than a millisecond. Programs disagree on the days before
 * March 1900. */
static bool is_cell_time(maker *self, size_t length) {
  static const rb_time_rule rule = {0};
  if (length > MILLISECONDS_LENGTH || strcmp(self->text, "1900-03-01") < 0) return false;
  rb_buffer_clear(&self->scratch);
  const char *problem = (length == DATE_LENGTH ? rb_read_date : rb_read_timestamp)(
      self->text, length, &rule, &self->scratch);
  return !problem && strcmp(rb_buffer_text(&self->scratch), self->text) == 0;
}

static double serial_of(const char *text, size_t length) {
  enum { DAYS_1900_TO_1970 = 25569, DAY_SECONDS = 86400 };
  struct tm time = {0};
  strptime(text, length == DATE_LENGTH ? "%Y-%m-%d" : "%Y-%m-%dT%H:%M:%S", &time);
  double fraction = length > SECONDS_LENGTH ? rb_parse_float(text + SECONDS_LENGTH, NULL) : 0;
  return ((double)timegm(&time) + fraction) / DAY_SECONDS + DAYS_1900_TO_1970;
}

static lxw_error put_text(maker *self, size_t length, lxw_format *style) {
  lxw_col_t column = (lxw_col_t)self->column;
  if (!rb_xlsx_is_like_markup(self->text, length))
    return worksheet_write_string(self->sheet, self->row, column, self->text, style);
  lxw_rich_string_tuple first = {.string = "<"}, rest = {.string = self->text + 1};
  lxw_rich_string_tuple *pieces[] = {&first, &rest, NULL};
  return worksheet_write_rich_string(self->sheet, self->row, column, pieces, style);
}

static lxw_error put_cell(maker *self, char kind, size_t length) {
  lxw_worksheet *sheet = self->sheet;
  lxw_col_t column = (lxw_col_t)self->column;
  const char *text = self->text;
  if (kind == RB_XLSX_CELL_BOOLEAN)
    return worksheet_write_boolean(sheet, self->row, column, *text == 't', NULL);
  if (kind == RB_XLSX_CELL_TIME && is_cell_time(self, length)) {
    size_t style = DATE_STYLE + (size_t)(length > DATE_LENGTH) + (size_t)(length > SECONDS_LENGTH);
    return worksheet_write_number(sheet, self->row, column, serial_of(text, length),
                                  style_of(self, style));
  }
  if (kind == RB_XLSX_CELL_FLOAT || kind == RB_XLSX_CELL_DIGITS) {
    const rb_value digits = rb_text(text);
    size_t places = rb_decimal_places(&digits);
    lxw_format *style =
        kind == RB_XLSX_CELL_DIGITS && places <= MOST_PLACES ? style_of(self, places) : NULL;
    return worksheet_write_number(sheet, self->row, column, rb_parse_float(text, NULL), style);
  }
  if (kind != RB_XLSX_CELL_HEADING) return put_text(self, length, NULL);
  if (self->row == 0) worksheet_freeze_panes(sheet, 1, 0);
  return put_text(self, length, style_of(self, HEADING_STYLE));
}

static bool check(lxw_error status, rb_error *error) {
  return status == LXW_NO_ERROR || rb_fail_fatal(error, "io", "%s", lxw_strerror(status));
}

static bool put_cells(maker *self, FILE *spool, int64_t left, rb_error *error) {
  while (left > 0) {
    uint8_t head[RB_XLSX_CELL_HEAD] = {0};
    bool is_whole = fread(head, sizeof head, 1, spool) == 1;
    size_t length = head[1] | (size_t)head[2] << 8 | (size_t)head[3] << 16 | (size_t)head[4] << 24;
    if (!is_whole || length > MOST_CELL_BYTES || fread(self->text, 1, length, spool) != length)
      return rb_fail_fatal(error, "io", "its staged rows cannot be read back");
    self->text[length] = '\0';
    left -= (int64_t)(sizeof head + length);
    if (length) {
      if (self->column >= LXW_COL_MAX) return check(LXW_ERROR_WORKSHEET_INDEX_OUT_OF_RANGE, error);
      if (!check(put_cell(self, (char)head[0], length), error)) return false;
      uint8_t width = length < WIDEST ? (uint8_t)length : WIDEST;
      if (width > self->widths[self->column]) self->widths[self->column] = width;
      self->cell_count++;
    }
    self->row += head[0] == RB_XLSX_ROW_END;
    self->column = head[0] == RB_XLSX_ROW_END ? 0 : self->column + 1;
  }
  return true;
}

static bool put_file(maker *self, FILE *file, int64_t length, rb_error *error) {
  if (!file) return rb_fail_fatal(error, "io", "%s", strerror(errno));
  bool ok = put_cells(self, file, length, error);
  fclose(file);
  return ok;
}

/* A number or a date that is wider than its column shows as ####. */
static bool fill(maker *self, const rb_xlsx_order *order, rb_error *error) {
  lxw_doc_properties properties = {.created = 946684800}; /* else it takes the time of day */
  self->sheet = workbook_add_worksheet(self->book, order->sheet);
  if (!self->sheet) return rb_fail_fatal(error, "io", "no temporary file can be made");
  size_t top = order->top.length;
  if (!check(workbook_set_properties(self->book, &properties), error) ||
      (top && !put_file(self, fmemopen((void *)order->top.bytes, top, "r"), (int64_t)top, error)) ||
      !put_file(self, fopen(order->spool, "re"), order->length, error))
    return false;
  for (size_t index = 0; index < LXW_COL_MAX; index++) {
    double width = self->widths[index] + 3;
    lxw_col_t column = (lxw_col_t)index;
    if (width > LXW_DEF_COL_WIDTH &&
        !check(worksheet_set_column(self->sheet, column, column, width, NULL), error))
      return false;
  }
  return true;
}

static void count_cell(rb_xlsx_part *part, const char *name, const char **attributes) {
  (void)attributes;
  *(int64_t *)part->context += rb_xlsx_is(name, "c");
  rb_buffer_clear(&part->text);
}

static bool count_cells(rb_stream *file, int64_t *count, rb_error *error) {
  static const rb_xlsx_handlers handlers = {count_cell, NULL};
  static const char *const names[] = {"[Content_Types].xml", "_rels/.rels",
                                      "xl/workbook.xml",     "xl/_rels/workbook.xml.rels",
                                      "xl/styles.xml",       "xl/worksheets/sheet1.xml"};
  rb_zip_file zip = {.source = file, .options.max_expansion = INT64_MAX, .what = "workbook"};
  rb_xlsx_part part = {.zip = &zip, .context = count};
  bool ok = true;
  for (size_t index = 0; ok && index < RB_COUNT(names); index++)
    ok = rb_xlsx_part_parse(&part, names[index], &handlers, NULL, error);
  rb_xlsx_part_free(&part);
  rb_zip_close(&zip);
  return ok;
}

/* libxlsxwriter does not notice when a write to one of its temporary files fails. */
static bool read_back(const char *path, int64_t expected, rb_error *error) {
  rb_input input = {0};
  int64_t count = 0;
  bool ok = rb_input_open_stored(&input, path, error) && count_cells(input.stored, &count, error);
  rb_input_close(&input);
  return (ok && count == expected) ||
         rb_fail_fatal(error, "io",
                       "it came out incomplete, as when its disk or that of /tmp is full");
}

bool rb_xlsx_assemble(const rb_xlsx_order *order, rb_error *error) {
  maker *self = calloc(1, sizeof *self);
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL); /* libxlsxwriter prints numbers with printf */
  locale_t before = uselocale(plain);
  lxw_workbook_options options = {.constant_memory = LXW_TRUE};
  if (self && plain) self->book = workbook_new_opt(order->path, &options);
  bool ok = self && self->book;
  if (!ok) rb_fail_memory(error);
  if (ok) {
    ok = fill(self, order, error);
    if (ok)
      ok = check(workbook_close(self->book), error) &&
           read_back(order->path, self->cell_count, error);
    else
      lxw_workbook_free(self->book);
    rb_buffer_free(&self->scratch);
  }
  uselocale(before);
  if (plain) freelocale(plain);
  free(self);
  return ok;
}
