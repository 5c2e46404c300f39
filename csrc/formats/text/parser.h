/* Cuts a window into lines or CSV records, and remembers where the last one came from. */
#ifndef REBATCH_FORMATS_TEXT_PARSER_H
#define REBATCH_FORMATS_TEXT_PARSER_H

#include "formats/text/ruler.h"
#include "formats/text/scanner.h"
#include "streams/window.h"

typedef struct rb_parser {
  rb_window window;
  size_t max_record_bytes;
  rb_value comment; /* what starts a line that is no record; of length 0 for none */
  bool requires_line_end;
  rb_ruler ruler;
  size_t record_length; /* by the ruler; 0 where it may vary */
  rb_dialect dialect;
  rb_split split;
  rb_buffer unescaped;
  rb_value raw;         /* the last record without its line end, until the window is next filled */
  int64_t line;         /* on which it starts */
  int64_t count;        /* of records passed, bad ones included */
  bool is_past_records; /* what closes them has been read; it is saved with the position */
  rb_buffer context;    /* what else a format needs to go on from the position; saved with it too */
  void *state;          /* the format's own */
  bool counts_rows;     /* a record is one line, whatever line ends it holds */
  rb_value passed_over; /* CSV: a line that is no record, wherever it stands */
} rb_parser;

/* Judges from the text ahead whether records of `record_length` have line ends. If not, a line is
 * from here on at most that long. */
bool rb_parser_find_line_ends(rb_parser *parser, rb_error *error);

/* These two set `raw` to what starts the window, or to RB_ABSENT at the end, and stay before it.
 * rb_parser_peek_fields also fills `split`; after a bad quote, `raw` ends with that quote's line.
 */
bool rb_parser_peek_line(rb_parser *parser, rb_error *error);
bool rb_parser_peek_fields(rb_parser *parser, rb_error *error);
/* Moves past `raw`. */
void rb_parser_pass(rb_parser *parser);

/* These two move past the next record, even a bad one, unless the error is fatal. They leave out
 * comments and blank records, and check that the text is UTF-8. They give no record of a packed
 * file before it is verified. */
bool rb_parser_next_line(rb_parser *parser, bool keep_blank, rb_error *error);
bool rb_parser_next_fields(rb_parser *parser, rb_error *error);

bool rb_parser_check_utf8(const rb_parser *parser, rb_error *error);
/* Fails with a message that starts with the file and line of `raw`. */
bool rb_parser_fail(const rb_parser *parser, rb_error *error, const char *kind, const char *format,
                    ...) RB_PRINTF(4);
void rb_parser_close(rb_parser *parser);

/* Whether the record is that line. One that began a file of its own may have a byte order mark. */
static inline bool rb_parser_is_at(const rb_parser *parser, const rb_value *line) {
  static const char mark[] = "\xEF\xBB\xBF";
  const rb_value *raw = &parser->raw;
  size_t extra = raw->length - line->length;
  return line->length &&
         (!extra || (extra == sizeof mark - 1 && !memcmp(raw->bytes, mark, extra))) &&
         !memcmp(raw->bytes + extra, line->bytes, line->length);
}

#endif
