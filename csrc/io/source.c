#include "io/source.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static uint32_t extend_checksum(uint32_t checksum, const char *bytes, size_t length) {
  return length ? (uint32_t)crc32_z(checksum, (const Bytef *)bytes, length) : checksum;
}

rb_position rb_source_position(rb_source *source) {
  size_t length = source->start - source->summed;
  if (length == 0) return source->passed;
  source->passed.checksum =
      extend_checksum(source->passed.checksum, source->text.data + source->summed, length);
  source->passed.offset += (int64_t)length;
  source->summed = source->start;
  return source->passed;
}

static void drop_front(rb_buffer *buffer, size_t length) {
  if (length == 0) return;
  memmove(buffer->data, buffer->data + length, buffer->length - length);
  rb_buffer_truncate(buffer, buffer->length - length);
}

static bool fail_to_convert(const rb_source *source, rb_error *error) {
  return rb_fail_fatal(error, "encoding",
                       "%s, line %" PRId64 ": byte 0x%02X starts no character of %s; mend the file,"
                       " or set `encoding` to the one it was saved in",
                       source->input.path, source->passed.line,
                       (unsigned char)source->unconverted.data[0], source->encoding);
}

/* Appends converted text, or none at the end. All text before a bad byte is handed over first. */
static bool convert(rb_source *source, rb_error *error) {
  rb_buffer *text = &source->text;
  rb_buffer *pending = &source->unconverted;
  for (bool at_end = false;;) {
    size_t left = pending->length;
    size_t room = left * 4 + 64;
    if (!rb_buffer_reserve(text, room)) return rb_fail_memory(error);
    char *from = pending->data;
    char *to = text->data + text->length;
    size_t result = iconv(source->converter, at_end ? NULL : &from, &left, &to, &room);
    bool is_invalid = result == (size_t)-1 && errno == EILSEQ;
    drop_front(pending, pending->length - left);
    if (to > text->data + text->length) {
      text->length = (size_t)(to - text->data);
      return true;
    }
    if (is_invalid || (at_end && left)) return fail_to_convert(source, error);
    if (at_end) return true;
    if (!rb_input_read(&source->input, pending, error)) return false;
    at_end = pending->length == left;
  }
}

static bool extend_window(rb_source *source, rb_error *error) {
  rb_buffer *text = &source->text;
  rb_source_position(source);
  drop_front(text, source->start);
  source->start = source->summed = 0;
  /* A long record is scanned anew after each fill, so its window must double. */
  size_t wanted = text->length < RB_BLOCK_SIZE ? text->length + 1 : text->length * 2;
  while (!source->ended && text->length < wanted) {
    size_t before = text->length;
    if (!(source->encoding ? convert(source, error) : rb_input_read(&source->input, text, error)))
      return false;
    source->ended = text->length == before;
  }
  if (!rb_buffer_reserve(text, RB_SOURCE_PADDING)) return rb_fail_memory(error);
  memset(text->data + text->length, '\n', RB_SOURCE_PADDING);
  return true;
}

/* Reads on to `target`, and tells whether the text before it is what it was. */
static bool read_up_to(rb_source *source, const rb_position *target, bool *same, rb_error *error) {
  int64_t left = target->offset - rb_source_position(source).offset;
  while (left > (int64_t)rb_source_available(source) && !source->ended) {
    left -= (int64_t)rb_source_available(source);
    source->start = source->text.length;
    if (!extend_window(source, error)) return false;
  }
  *same = left >= 0 && left <= (int64_t)rb_source_available(source);
  if (!*same) return true;
  source->start += (size_t)left;
  *same = rb_source_position(source).checksum == target->checksum;
  return true;
}

static bool start_converter(rb_source *source, const char *encoding, rb_error *error) {
  if (!encoding) return true;
  source->converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)source->converter == -1)
    return rb_fail_fatal(error, "encoding", "%s: unknown `encoding` \"%s\"; `iconv -l` lists them",
                         source->input.path, encoding);
  source->encoding = encoding;
  return true;
}

/* Reads the file again from its start, as far as the window's end. */
static bool verify(const rb_source *source, const rb_position *end, rb_error *error) {
  rb_source again = {0};
  bool same = false;
  bool read = rb_input_open_again(&again.input, &source->input, error) &&
              start_converter(&again, source->encoding, error) &&
              read_up_to(&again, end, &same, error);
  rb_source_close(&again);
  if (!read || same) return read;
  return rb_fail_fatal(error, "input_changed",
                       "%s was rewritten or cut short while it was being read, near line %" PRId64
                       "; put it back as it was, and restart",
                       source->input.path, source->passed.line);
}

/* A touched file may only have grown. One that keeps growing is verified each time the text read
 * has doubled, and at its end, which keeps the cost linear. */
static bool watch(rb_source *source, rb_error *error) {
  if (source->input.is_pipe) return true;
  rb_stamp stamp = rb_input_stamp(&source->input);
  if (stamp.text[0] && strcmp(stamp.text, source->passed.stamp.text) == 0) return true;
  rb_position end = source->passed;
  end.offset += (int64_t)source->text.length;
  bool has_shrunk = source->input.size < source->input.offset;
  if (!source->ended && !has_shrunk && end.offset / 2 < source->verified) return true;
  end.checksum = extend_checksum(end.checksum, source->text.data, source->text.length);
  if (!verify(source, &end, error)) return false;
  source->verified = end.offset;
  source->passed.stamp = stamp;
  return true;
}

bool rb_source_fill(rb_source *source, rb_error *error) {
  return extend_window(source, error) && watch(source, error);
}

static bool fill_to(rb_source *source, size_t length, rb_error *error) {
  while (!source->ended && rb_source_available(source) < length)
    if (!rb_source_fill(source, error)) return false;
  return true;
}

bool rb_source_open(rb_source *source, const char *path, const char *encoding, rb_error *error) {
  source->passed.line = 1;
  if (!rb_input_open(&source->input, path, error) || !start_converter(source, encoding, error) ||
      !fill_to(source, 3, error))
    return false;
  if (memcmp(rb_source_window(source), "\xEF\xBB\xBF", 3) == 0) source->start += 3;
  return true;
}

/* The last line read may have had no end, or half of one, before more was appended. It is unchanged
 * only if what was appended starts by ending it. */
static bool finish_last_line(rb_source *source, bool *same, rb_error *error) {
  char last = rb_source_window(source)[-1];
  if (last == '\n') return true;
  if (!fill_to(source, 2, error)) return false;
  char next = *rb_source_window(source);
  if (next == '\n' || (next == '\r' && last != '\r'))
    rb_source_pass_line(source, 0);
  else
    *same = last == '\r';
  return true;
}

bool rb_source_resume(rb_source *source, const rb_position *saved, bool *same, rb_error *error) {
  bool is_plain = !source->input.is_gzip && !source->encoding;
  *same = saved->stamp.text[0] && strcmp(saved->stamp.text, source->passed.stamp.text) == 0;
  if (is_plain && *same) {
    rb_input_seek(&source->input, saved->offset);
    source->text.length = source->start = source->summed = 0;
    source->passed = *saved;
    source->ended = false;
    return rb_source_fill(source, error);
  }
  if (!read_up_to(source, saved, same, error)) return false;
  if (*same && source->start && !finish_last_line(source, same, error)) return false;
  source->passed.line = saved->line;
  if (!*same || !source->ended) return true;
  return rb_source_fill(source, error); /* no later fill will look at the file */
}

double rb_source_fraction(const rb_source *source) {
  const rb_input *input = &source->input;
  if (input->is_pipe) return -1;
  double loaded = (double)input->offset - input->unpacker.avail_in;
  double passed = (double)source->passed.offset + (double)(source->start - source->summed);
  double decoded = passed + (double)rb_source_available(source);
  if (decoded == 0 || input->size == 0) return 1;
  double fraction = loaded / (double)input->size * (passed / decoded);
  return fraction < 1 ? fraction : 1;
}

void rb_source_close(rb_source *source) {
  rb_input_close(&source->input);
  if (source->encoding) iconv_close(source->converter);
  rb_buffer_free(&source->unconverted);
  rb_buffer_free(&source->text);
  *source = (rb_source){0};
}
