/* A format cuts a file's text into records. A new one is a folder beside this file, and a line in
 * the list in format.c, unless it lies in an optional module. */
#ifndef REBATCH_FORMATS_FORMAT_H
#define REBATCH_FORMATS_FORMAT_H

#include "formats/json/array.h"
#include "formats/json/decode.h"
#include "formats/text/cells.h"
#include "formats/text/parser.h"

enum { RB_RECENT_SCHEMAS = 8 };

typedef struct rb_file_reader rb_file_reader;

typedef struct rb_format {
  const char *name;
  /* Moves the parser past the next record, and leaves its text as `raw`: RB_ABSENT at the end. */
  bool (*cut)(rb_parser *parser, rb_error *error);
  /* Makes the row of that record. `record->raw` is a copy of its text, which cells may point into.
   * The message of an error that is not fatal is given the file and line. */
  bool (*convert)(rb_file_reader *reader, rb_batch *batch, rb_record *record, rb_error *error);

  /* The rest is optional. */
  void (*free_state)(void *state);  /* frees the parser's `state` */
  const rb_codec *codec;            /* makes the text, of a format that is not text */
  rb_encoding_finder find_encoding; /* for a format whose files say what theirs is */
} rb_format;

typedef enum rb_origin_part { RB_ORIGIN_PATH, RB_ORIGIN_FILE, RB_ORIGIN_LINE } rb_origin_part;

/* What a record can be doubted for. The reader's options settle each. */
typedef enum rb_file_doubt {
  RB_DOUBT_ENCODING,
  RB_DOUBT_QUOTED_ROWS,
  RB_DOUBT_SPACE_BEFORE_QUOTE,
  RB_DOUBT_THOUSANDS,
  RB_DOUBT_QUOTED_NULL,
  RB_DOUBT_CUT_NUMBER,
  RB_DOUBT_LINE_ENDS,
  RB_DOUBT_REPEATED_HEADER,
  RB_DOUBT_UNNAMED_FIELD,
  RB_DOUBT_LONG_NUMBER,
  RB_DOUBT_UNIT,
  RB_DOUBT_SIGN,
  RB_FILE_DOUBTS
} rb_file_doubt;
extern const char *const rb_file_doubt_topics[RB_FILE_DOUBTS];

/* A file as a source. Its owner zeroes it, opens the parser, and fills in what the format needs.
 * All strings are borrowed. */
struct rb_file_reader {
  rb_source source;
  const rb_format *format;
  rb_parser parser;
  rb_file file;
  rb_exactness exactness;
  rb_cells cells; /* for a format with columns */
  /* The fields that say where a record came from, which follow its own. */
  struct {
    rb_value name;
    rb_origin_part part;
  } origin_fields[RB_ORIGIN_LINE + 1];
  size_t origin_count;
  size_t folder_length; /* how much of the path RB_ORIGIN_FILE leaves out */
  unsigned watched;     /* a bit for each rb_file_doubt that is neither settled nor told */

  rb_doubt doubts[RB_FILE_DOUBTS];
  rb_buffer doubt_messages[RB_FILE_DOUBTS];
  rb_record *record; /* that is being converted */
  rb_json_decoder json;
  rb_json_array *array;
  rb_buffer scratch;
  uint64_t generation; /* of the batch that the following lie in */
  const rb_file *batch_file;
  const rb_schema *schemas[RB_RECENT_SCHEMAS];
  size_t schema_count;
};

/* NULL if there is no such format. */
const rb_format *rb_find_format(const char *name);
void rb_file_reader_begin(rb_file_reader *reader, const rb_format *format);
void rb_file_reader_close(rb_file_reader *reader);

/* For the formats. The first makes a schema of `width` zeroed columns and the origin's, and keeps
 * it among `schemas`. The second gives a record that schema and its cells, with the origin's
 * filled. */
rb_schema *rb_file_reader_add_schema(rb_file_reader *reader, rb_batch *batch, size_t width,
                                     rb_error *error);
bool rb_file_reader_start_row(rb_file_reader *reader, rb_batch *batch, const rb_schema *schema,
                              rb_record *record, rb_error *error);
/* Starts the row of a format with columns. */
bool rb_file_reader_start_cells(rb_file_reader *reader, rb_batch *batch, rb_record *record,
                                rb_error *error);
/* Doubts the record that is being converted, if that topic is still watched. The message is given
 * the file and line. */
void rb_file_reader_doubt(rb_file_reader *reader, rb_file_doubt topic, const char *format, ...)
    RB_PRINTF(3);

static inline bool rb_file_reader_watches(const rb_file_reader *reader, rb_file_doubt topic) {
  return reader->watched & 1U << topic;
}

#endif
