#include "streams/foreign.h"

#include <string.h>

#define AT RB_MARK
#define ZIP AT(0, "PK\3\4")
#define ZIP_ENTRY(name) AT(30, name)

const char rb_convert_to_xlsx[] =
    "save it as xlsx or as CSV, as `soffice --convert-to xlsx FILE` does, and read that";
static const char AS_XLSX[] = "read a workbook with readers.xlsx, once it is out of any archive";
static const char EXPORT[] = "export its data as CSV or JSON Lines, and read that";
static const char EXTRACT[] = "extract the file that you want from it, and read that";
static const char UNPACK[] = "unpack it, and read the result";
static const char OFFICE[] = "an xlsx workbook, or another zip file of Office";

/* The first that fits names the file. Where a format starts with letters, its marks go on to what
 * no text would have after them. */
static const struct foreign {
  const char *name;
  const char *advice;
  rb_mark marks[2];
} formats[] = {
    {"an ods spreadsheet",
     rb_convert_to_xlsx,
     {ZIP, ZIP_ENTRY("mimetypeapplication/vnd.oasis.opendocument.spreadsheet")}},
    {OFFICE, AS_XLSX, {ZIP, ZIP_ENTRY("[Content_Types].xml")}},
    {OFFICE, AS_XLSX, {ZIP, ZIP_ENTRY("_rels/")}},
    {OFFICE, AS_XLSX, {ZIP, ZIP_ENTRY("docProps/")}},
    {OFFICE, AS_XLSX, {ZIP, ZIP_ENTRY("xl/")}},
    {"an xls workbook, or another old or encrypted file of Office",
     rb_convert_to_xlsx,
     {AT(0, "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1")}},
    {"a tar archive", EXTRACT, {AT(257, "ustar\0")}},
    {"a tar archive", EXTRACT, {AT(257, "ustar  \0")}},
    {"a 7z archive", EXTRACT, {AT(0, "7z\xBC\xAF\x27\x1C")}},
    {"a rar archive", EXTRACT, {AT(0, "Rar!\x1A\7")}},
    {"an lz4 file", UNPACK, {AT(0, "\4\"M\x18")}},
    {"a Parquet file", EXPORT, {AT(0, "PAR1\x15")}},
    {"an Arrow file", EXPORT, {AT(0, "ARROW1\0\0")}},
    {"an Avro file", EXPORT, {AT(0, "Obj\1")}},
    {"a SQLite database", "use readers.sql to read it", {AT(0, "SQLite format 3\0")}},
    {"a PDF document", "get its data as CSV", {AT(0, "%PDF-"), AT(8, "\n")}},
    {"a PDF document", "get its data as CSV", {AT(0, "%PDF-"), AT(8, "\r")}},
    {"a PNG image", "check `path`", {AT(0, "\x89PNG\r\n")}},
    {"a JPEG image", "check `path`", {AT(0, "\xFF\xD8\xFF")}},
};

static bool has_mark(const char *head, size_t length, const rb_mark *wanted) {
  return !wanted->bytes || (wanted->offset + wanted->length <= length &&
                            memcmp(head + wanted->offset, wanted->bytes, wanted->length) == 0);
}

bool rb_has_marks(const char *head, size_t length, const rb_mark marks[2]) {
  return has_mark(head, length, &marks[0]) && has_mark(head, length, &marks[1]);
}

static const struct foreign *find(const char *head, size_t length) {
  for (size_t index = 0; index < RB_COUNT(formats); index++)
    if (rb_has_marks(head, length, formats[index].marks)) return &formats[index];
  return NULL;
}

const char *rb_foreign_name(const char *head, size_t length) {
  const struct foreign *format = find(head, length);
  return format ? format->name : NULL;
}

bool rb_refuse_foreign(const char *path, const char *head, size_t length, const char *expected,
                       rb_error *error) {
  const struct foreign *format = find(head, length);
  return !format || rb_fail_fatal(error, "parse", "%s is not %s, but %s; %s", path, expected,
                                  format->name, format->advice);
}
