#include "formats/xlsx/sheet.h"

#include "formats/xlsx/book.h"

#include <stdlib.h>

/* LibreOffice allows more rows than Excel. */
enum {
  MOST_ROWS = 1 << 24,
  MOST_COLUMNS = 1 << 14,
  MOST_SHEETS_TRIED = 20,
  MOST_LISTED_BYTES = 1000
};

typedef enum cell_type { NUMBER, SHARED, TEXT, BOOLEAN, ERROR, ISO_TIME } cell_type;

typedef struct sheet {
  rb_stream stream;
  rb_xlsx_book book;
  rb_xlsx_part part;
  rb_buffer *out;
  rb_buffer line;   /* the row in hand */
  size_t row;       /* its number */
  size_t rows_done; /* the number of the last that was given */
  size_t column;    /* the cell in hand, from 1 */
  size_t commas;    /* in `line`, between fields */
  bool has_value;   /* the row has more than spaces */
  cell_type type;
  size_t style;
  bool has_formula;
  bool has_result;
} sheet;

static void start_row(sheet *self, const char *number) {
  size_t row = *number ? strtoul(number, NULL, 10) : self->row + 1;
  if (row <= self->row || row > MOST_ROWS)
    rb_xlsx_part_fail(&self->part, "its rows are out of order");
  self->row = row;
  self->column = self->commas = 0;
  self->has_value = false;
  rb_buffer_clear(&self->line);
}

static cell_type type_of(const char *name) {
  if (rb_xlsx_is(name, "s")) return SHARED;
  if (!*name || rb_xlsx_is(name, "n")) return NUMBER;
  if (rb_xlsx_is(name, "b")) return BOOLEAN;
  if (rb_xlsx_is(name, "e")) return ERROR;
  return rb_xlsx_is(name, "d") ? ISO_TIME : TEXT;
}

static void start_cell(sheet *self, const char **attributes) {
  size_t column = 0;
  for (const char *at = rb_xlsx_attribute(attributes, "r"); *at >= 'A' && column <= MOST_COLUMNS;
       at++)
    column = column * 26 + (size_t)(*at & 0x1F);
  if (column == 0) column = self->column + 1;
  if (column <= self->column || column > MOST_COLUMNS)
    rb_xlsx_part_fail(&self->part, "its cells are out of order");
  self->column = column;
  self->type = type_of(rb_xlsx_attribute(attributes, "t"));
  self->style = strtoul(rb_xlsx_attribute(attributes, "s"), NULL, 10);
  self->has_formula = self->has_result = false;
  rb_buffer_clear(&self->part.text);
}

static void on_start(rb_xlsx_part *part, const char *name, const char **attributes) {
  sheet *self = part->context;
  /* Such a cell may have its text as a value too. */
  if (self->type == TEXT && rb_xlsx_is(name, "is")) rb_buffer_clear(&part->text);
  if (rb_xlsx_is(name, "c"))
    start_cell(self, attributes);
  else if (rb_xlsx_is(name, "v") || rb_xlsx_is(name, "is"))
    self->has_result = true;
  else if (rb_xlsx_is(name, "f"))
    self->has_formula = true;
  else if (rb_xlsx_is(name, "row"))
    start_row(self, rb_xlsx_attribute(attributes, "r"));
}

static void append_quoted(rb_buffer *out, rb_value text) {
  const char *end = text.bytes + text.length;
  rb_buffer_append_byte(out, '"');
  for (const char *quote; (quote = memchr(text.bytes, '"', (size_t)(end - text.bytes)));) {
    rb_buffer_append(out, text.bytes, (size_t)(quote + 1 - text.bytes));
    rb_buffer_append_byte(out, '"');
    text.bytes = quote + 1;
  }
  rb_buffer_append(out, text.bytes, (size_t)(end - text.bytes));
  rb_buffer_append_byte(out, '"');
}

static bool is_made_of(const rb_value *text, const char *bytes) {
  return strspn(text->bytes, bytes) == text->length;
}

static void append_value(sheet *self, const rb_value *value) {
  const rb_buffer *styles = &self->book.styles;
  rb_buffer *out = &self->line;
  if (self->type == NUMBER) {
    uint8_t style = self->style < styles->length ? (uint8_t)styles->data[self->style] : 0;
    rb_xlsx_append_number(out, value->bytes, style, self->book.epoch);
  } else if (self->type == BOOLEAN) {
    rb_buffer_append_text(out, strchr("0fF", *value->bytes) ? "false" : "true");
  } else if (self->type == ERROR) {
    bool is_plain = *value->bytes == '#' && strcspn(value->bytes, ",\"\r\n") == value->length;
    rb_buffer_append_text(out, is_plain ? value->bytes : "#ERROR!");
  } else if (self->type == ISO_TIME && is_made_of(value, "0123456789T:.+-Z")) {
    rb_buffer_append_text(out, value->bytes);
  } else {
    append_quoted(out, *value);
  }
}

/* XlsxWriter stores 0 for every formula, and leaves the rest to the program that opens the file. */
static bool lacks_result(const sheet *self, const rb_value *stored) {
  if (!stored->length) return !(self->has_result && self->type == TEXT);
  return self->book.is_uncalculated && self->type == NUMBER && rb_xlsx_is(stored->bytes, "0");
}

static void end_cell(sheet *self) {
  rb_value value = rb_text_of(&self->part.text);
  if (self->has_formula && lacks_result(self, &value)) {
    self->type = ERROR;
    value = rb_text("#UNCALCULATED!");
  } else if (self->type == SHARED && value.length) {
    char *end = NULL;
    size_t index = strtoul(value.bytes, &end, 10);
    value = rb_xlsx_book_string(&self->book, end > value.bytes ? index : SIZE_MAX);
    if (value.type == RB_ABSENT) rb_xlsx_part_fail(&self->part, "a cell's text is missing");
  }
  if (!value.length) return;
  for (; self->commas + 1 < self->column; self->commas++) rb_buffer_append_byte(&self->line, ',');
  append_value(self, &value);
  self->has_value = self->has_value || !rb_xml_is_blank(value.bytes, value.length);
  if (self->line.length > RB_XLSX_MAX_TEXT)
    rb_xlsx_part_fail(&self->part, "a row is over 16 MiB long");
}

static void end_row(sheet *self) {
  if (!self->has_value) return;
  for (self->rows_done++; self->rows_done < self->row; self->rows_done++)
    rb_buffer_append_byte(self->out, '\n');
  rb_buffer_append(self->out, self->line.data, self->line.length);
  rb_buffer_append_byte(self->out, '\n');
  self->has_value = false;
  if (self->line.failed || self->out->failed) rb_fail_memory(&self->part.failure);
  /* A little XML may stand for much text, where it refers to long strings. */
  if (self->out->length > (size_t)4 * RB_BLOCK_SIZE) rb_xlsx_part_pause(&self->part);
}

static void on_end(rb_xlsx_part *part, const char *name) {
  if (rb_xlsx_is(name, "c"))
    end_cell(part->context);
  else if (rb_xlsx_is(name, "row"))
    end_row(part->context);
}

static bool read_sheet(rb_stream *stream, rb_buffer *out, rb_error *error) {
  sheet *self = (sheet *)stream;
  self->out = out;
  for (size_t before = out->length; out->length == before && !self->part.has_ended;)
    if (!rb_xlsx_part_step(&self->part, error)) return false;
  return rb_check_expansion(self->book.zip.source, stream->fetched, &self->book.zip.options, error);
}

static bool go_to(sheet *self, const rb_xlsx_sheet *chosen, rb_error *error) {
  static const rb_xlsx_handlers handlers = {on_start, on_end};
  self->row = self->rows_done = self->column = self->commas = 0;
  self->has_value = false;
  self->stream.member = self->book.names.data + chosen->name;
  return rb_xlsx_part_open(&self->part, self->book.names.data + chosen->part, &handlers, NULL,
                           error);
}

static bool refuse_choice(const rb_xlsx_book *book, rb_error *error) {
  const char *wanted = book->zip.options.member;
  const char *path = book->zip.source->path;
  if (wanted)
    rb_fail_fatal(error, "parse", "%s has no sheet \"%s\"; set `sheet` to one of", path, wanted);
  else
    rb_fail_fatal(error, "parse", "%s has several sheets; set `sheet` to one of", path);
  size_t count = 0;
  const rb_xlsx_sheet *sheets = rb_xlsx_sheets(book, &count);
  const char *separator = "";
  for (size_t index = 0; index < count && error->message.length < MOST_LISTED_BYTES; index++) {
    if (!sheets[index].part) continue;
    rb_buffer_format(&error->message, "%s \"%.100s\"", separator,
                     book->names.data + sheets[index].name);
    separator = ",";
  }
  return false;
}

/* A sheet's name cannot hold a slash, so "/2" is free to mean the second. */
static const rb_xlsx_sheet *find_sheet(const rb_xlsx_book *book, const char *wanted) {
  size_t count = 0;
  const rb_xlsx_sheet *sheets = rb_xlsx_sheets(book, &count);
  size_t position = *wanted == '/' ? strtoul(wanted + 1, NULL, 10) : 0;
  for (size_t index = 0; index < count; index++) {
    bool fits = position ? index + 1 == position
                         : !strcasecmp(book->names.data + sheets[index].name, wanted);
    if (fits && sheets[index].part) return &sheets[index];
  }
  return NULL;
}

static bool has_rows(sheet *self, const rb_xlsx_sheet *tried, bool *found, rb_error *error) {
  rb_buffer text = {0};
  bool ok = go_to(self, tried, error) && read_sheet(&self->stream, &text, error);
  *found = text.length > 0;
  rb_buffer_free(&text);
  return ok;
}

/* Without `sheet`, only one that shows may hold anything. */
static bool find_only_sheet(sheet *self, const rb_xlsx_sheet **chosen, rb_error *error) {
  size_t count = 0;
  const rb_xlsx_sheet *sheets = rb_xlsx_sheets(&self->book, &count);
  size_t tried = 0;
  bool has_choice = false;
  for (const rb_xlsx_sheet *each = sheets; each < sheets + count; each++) {
    if (each->is_hidden || !each->part) continue;
    bool found = false;
    if (!has_rows(self, each, &found, error)) return false;
    if ((found && has_choice) || ++tried > MOST_SHEETS_TRIED)
      return refuse_choice(&self->book, error);
    if (found || !*chosen) *chosen = each;
    has_choice |= found;
  }
  return true;
}

static bool open_sheet(sheet *self, rb_stream *source, const rb_unpacking *options,
                       rb_error *error) {
  self->part = (rb_xlsx_part){.zip = &self->book.zip, .context = self};
  if (!rb_xlsx_book_open(&self->book, source, options, error) ||
      !rb_xlsx_book_load(&self->book, error))
    return false;
  const rb_xlsx_sheet *chosen = options->member ? find_sheet(&self->book, options->member) : NULL;
  if (!options->member && !find_only_sheet(self, &chosen, error)) return false;
  return chosen ? go_to(self, chosen, error) : refuse_choice(&self->book, error);
}

static void close_sheet(rb_stream *stream) {
  sheet *self = (sheet *)stream;
  rb_xlsx_part_free(&self->part);
  rb_xlsx_book_close(&self->book);
  rb_buffer_free(&self->line);
}

static rb_stream *unpack(rb_stream *source, const rb_unpacking *options, rb_error *error) {
  static const rb_stream_methods methods = {.read = read_sheet, .close = close_sheet};
  sheet *self = rb_stream_new(sizeof *self, &methods, source->path, error);
  if (!self || open_sheet(self, source, options, error)) return (rb_stream *)self;
  rb_stream_close(&self->stream);
  return NULL;
}

/* The archive's checksums are enough, and need no XML to be parsed. */
static bool verify(rb_stream *source, const rb_unpacking *options, rb_error *error) {
  rb_zip_file zip = {.source = source, .options = *options, .what = "workbook"};
  rb_buffer block = {0};
  const char *name = NULL;
  bool ok = rb_zip_rewind(&zip, error);
  while (ok && (ok = rb_zip_next(&zip, &name, error)) && name) {
    do {
      rb_buffer_clear(&block);
      ok = rb_zip_read(&zip, &block, error);
    } while (ok && block.length);
  }
  rb_buffer_free(&block);
  rb_zip_close(&zip);
  return ok;
}

const rb_codec rb_xlsx_sheet_codec = {.unpack = unpack, .verify = verify, .seeks = true};
