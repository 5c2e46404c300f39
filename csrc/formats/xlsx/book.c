#include "formats/xlsx/book.h"

#include "streams/foreign.h"

#include <stdlib.h>

enum { MOST_NAME_BYTES = 1 << 20, MOST_SHEETS = 5000, DEFAULT_MAX_STRING_BYTES = 128 << 20 };

static const char EXPECTED[] = "an xlsx workbook";

static void check_names(rb_xlsx_book *book) {
  if (book->names.failed || book->sheets.failed) rb_fail_memory(&book->part.failure);
  if (book->names.length > MOST_NAME_BYTES ||
      book->sheets.length > MOST_SHEETS * sizeof(rb_xlsx_sheet))
    rb_xlsx_part_fail(&book->part, "it has over 5,000 sheets, or over 1 MiB of their names");
}

static size_t add_name(rb_xlsx_book *book, const char *name) {
  size_t start = book->names.length;
  rb_buffer_append(&book->names, name, strlen(name) + 1);
  check_names(book);
  return start;
}

static size_t folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (size_t)(slash + 1 - path) : 0;
}

/* A target starts at the top of the archive, or else beside the main part. */
static size_t add_target(rb_xlsx_book *book, const char *target) {
  size_t start = book->names.length;
  size_t length = *target == '/' ? 0 : folder_length(book->names.data + book->main_part);
  if (rb_buffer_reserve(&book->names, length))
    rb_buffer_append(&book->names, book->names.data + book->main_part, length);
  add_name(book, target + (*target == '/'));
  return start;
}

static void on_relation(rb_xlsx_part *part, const char *name, const char **attributes) {
  rb_xlsx_book *book = part->context;
  if (!rb_xlsx_is(name, "Relationship")) return;
  const char *type = rb_xlsx_attribute(attributes, "Type");
  const char *target = rb_xlsx_attribute(attributes, "Target");
  type += folder_length(type);
  if (rb_xlsx_is(type, "officeDocument")) book->main_part = add_target(book, target);
  if (rb_xlsx_is(type, "sharedStrings")) book->strings_part = add_target(book, target);
  if (rb_xlsx_is(type, "styles")) book->styles_part = add_target(book, target);
  size_t count = 0;
  rb_xlsx_sheet *sheets = rb_xlsx_sheets(book, &count);
  const char *id = rb_xlsx_attribute(attributes, "Id");
  for (size_t index = 0; rb_xlsx_is(type, "worksheet") && index < count; index++) {
    if (!rb_xlsx_is(book->names.data + sheets[index].id, id)) continue;
    sheets[index].part = add_target(book, target);
    break;
  }
}

static bool is_true(const char **attributes, const char *name) {
  const char *value = rb_xlsx_attribute(attributes, name);
  return rb_xlsx_is(value, "true") || rb_xlsx_is(value, "1");
}

static void on_workbook(rb_xlsx_part *part, const char *name, const char **attributes) {
  rb_xlsx_book *book = part->context;
  if (rb_xlsx_is(name, "fileVersion") && book->epoch == RB_XLSX_1900 &&
      rb_xlsx_is(rb_xlsx_attribute(attributes, "appName"), "Calc"))
    book->epoch = RB_XLSX_1900_CALC;
  if (rb_xlsx_is(name, "workbookPr") && is_true(attributes, "date1904")) book->epoch = RB_XLSX_1904;
  if (rb_xlsx_is(name, "calcPr")) book->is_uncalculated = is_true(attributes, "fullCalcOnLoad");
  if (!rb_xlsx_is(name, "sheet")) return;
  const char *state = rb_xlsx_attribute(attributes, "state");
  rb_xlsx_sheet sheet = {.is_hidden = *state && !rb_xlsx_is(state, "visible")};
  sheet.name = add_name(book, rb_xlsx_attribute(attributes, "name"));
  sheet.id = add_name(book, rb_xlsx_attribute(attributes, "id"));
  rb_buffer_append(&book->sheets, &sheet, sizeof sheet);
  check_names(book);
}

static bool refuse(const rb_stream *source, const rb_buffer *head, rb_error *error) {
  return rb_refuse_foreign(source->path, rb_buffer_text(head), head->length, EXPECTED, error) &&
         rb_fail_fatal(error, "parse",
                       "%s is not %s; readers.file tells a file's format by its first bytes",
                       source->path, EXPECTED);
}

static bool find_main_part(rb_xlsx_book *book, rb_error *error) {
  static const rb_xlsx_handlers relations = {on_relation, NULL};
  rb_stream *source = book->zip.source;
  rb_buffer head = {0};
  bool found = false;
  bool ok = rb_stream_peek(source, RB_MAGIC_SIZE, error);
  rb_buffer_append(&head, rb_stream_bytes(source), rb_stream_held(source));
  if (ok && strncmp(rb_buffer_text(&head), "PK\3\4", 4) == 0)
    ok = rb_xlsx_part_parse(&book->part, "_rels/.rels", &relations, &found, error);
  ok = ok && (book->main_part || refuse(source, &head, error));
  rb_buffer_free(&head);
  return ok;
}

/* The handlers may move `names`, so the part's name is a copy. */
static bool list_sheets(rb_xlsx_book *book, rb_buffer *name, rb_error *error) {
  static const rb_xlsx_handlers workbook = {on_workbook, NULL};
  static const rb_xlsx_handlers relations = {on_relation, NULL};
  const char *path = book->zip.source->path;
  rb_buffer_set(name, book->names.data + book->main_part);
  if (!rb_check_buffer(name, error)) return false;
  if (strstr(name->data, ".bin"))
    return rb_fail_fatal(error, "parse", "%s is not %s, but an xlsb workbook; %s", path, EXPECTED,
                         rb_convert_to_xlsx);
  if (!rb_xlsx_part_parse(&book->part, name->data, &workbook, NULL, error)) return false;
  if (!book->sheets.length)
    return rb_fail_fatal(error, "parse", "%s is a file of Office with no sheet in it; check `path`",
                         path);
  const char *main_part = book->names.data + book->main_part;
  int length = (int)folder_length(main_part);
  rb_buffer_clear(name);
  rb_buffer_format(name, "%.*s_rels/%s.rels", length, main_part, main_part + length);
  return rb_check_buffer(name, error) &&
         rb_xlsx_part_parse(&book->part, name->data, &relations, NULL, error);
}

bool rb_xlsx_book_open(rb_xlsx_book *book, rb_stream *source, const rb_unpacking *options,
                       rb_error *error) {
  book->zip = (rb_zip_file){.source = source, .options = *options, .what = "workbook"};
  book->part = (rb_xlsx_part){.zip = &book->zip, .context = book};
  rb_buffer_append_byte(&book->names, '\0');
  rb_buffer name = {0};
  bool ok = rb_check_buffer(&book->names, error) && find_main_part(book, error) &&
            list_sheets(book, &name, error);
  rb_buffer_free(&name);
  return ok;
}

static void check_held(rb_xlsx_book *book) {
  size_t most = book->zip.options.max_held_bytes;
  if (most == 0) most = DEFAULT_MAX_STRING_BYTES;
  if (most > UINT32_MAX) most = UINT32_MAX;
  if (book->strings.failed || book->string_ends.failed || book->styles.failed)
    rb_fail_memory(&book->part.failure);
  else if (book->strings.length + book->string_ends.length + book->styles.length > most)
    rb_fail_fatal(
        &book->part.failure, "parse",
        "%s has over %zu bytes of different texts, which must all be held in memory; raise"
        " `max_strings_bytes`, or save the sheet as CSV",
        book->zip.source->path, most);
}

static bool is_list(const char *name) {
  return rb_xlsx_is(name, "numFmts") || rb_xlsx_is(name, "cellXfs");
}

static void on_style(rb_xlsx_part *part, const char *name, const char **attributes) {
  rb_xlsx_book *book = part->context;
  book->is_in_list |= is_list(name);
  if (!book->is_in_list) return;
  size_t id = strtoul(rb_xlsx_attribute(attributes, "numFmtId"), NULL, 10);
  if (id > RB_XLSX_MAX_FORMAT_ID) {
    rb_xlsx_part_fail(part, "a number format's id is over 65,535");
  } else if (rb_xlsx_is(name, "numFmt")) {
    book->format_styles[id] = rb_xlsx_style_of(rb_xlsx_attribute(attributes, "formatCode"));
  } else if (rb_xlsx_is(name, "xf")) {
    rb_buffer_append(&book->styles, &book->format_styles[id], 1);
    check_held(book);
  }
}

static void on_style_end(rb_xlsx_part *part, const char *name) {
  if (is_list(name)) ((rb_xlsx_book *)part->context)->is_in_list = false;
}

static void on_string(rb_xlsx_part *part, const char *name, const char **attributes) {
  (void)attributes;
  if (rb_xlsx_is(name, "si")) rb_buffer_clear(&part->text);
}

static void on_string_end(rb_xlsx_part *part, const char *name) {
  rb_xlsx_book *book = part->context;
  if (!rb_xlsx_is(name, "si")) return;
  rb_buffer_append(&book->strings, rb_buffer_text(&part->text), part->text.length);
  uint32_t end = (uint32_t)book->strings.length;
  rb_buffer_append(&book->string_ends, &end, sizeof end);
  check_held(book);
}

/* Without its styles, dates would pass for numbers. Missing strings show where a cell needs one. */
bool rb_xlsx_book_load(rb_xlsx_book *book, rb_error *error) {
  enum { FIRST_OWN_FORMAT_ID = 164 };
  static const rb_xlsx_handlers styles = {on_style, on_style_end};
  static const rb_xlsx_handlers strings = {on_string, on_string_end};
  for (size_t id = 0; id < FIRST_OWN_FORMAT_ID; id++)
    book->format_styles[id] = rb_xlsx_built_in_style(id);
  const char *names = book->names.data;
  bool found = false;
  return (!book->styles_part ||
          rb_xlsx_part_parse(&book->part, names + book->styles_part, &styles, NULL, error)) &&
         (!book->strings_part ||
          rb_xlsx_part_parse(&book->part, names + book->strings_part, &strings, &found, error));
}

rb_value rb_xlsx_book_string(const rb_xlsx_book *book, size_t index) {
  const uint32_t *ends = (const uint32_t *)book->string_ends.data;
  if (index >= book->string_ends.length / sizeof *ends) return (rb_value){.type = RB_ABSENT};
  uint32_t start = index ? ends[index - 1] : 0;
  return rb_bytes(RB_TEXT, rb_buffer_text(&book->strings) + start, ends[index] - start);
}

void rb_xlsx_book_close(rb_xlsx_book *book) {
  rb_xlsx_part_free(&book->part);
  rb_zip_close(&book->zip);
  rb_buffer_free(&book->names);
  rb_buffer_free(&book->sheets);
  rb_buffer_free(&book->styles);
  rb_buffer_free(&book->strings);
  rb_buffer_free(&book->string_ends);
}
