#include "streams/window.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static uint32_t extend_checksum(uint32_t checksum, const char *bytes, size_t length) {
  return length ? (uint32_t)crc32_z(checksum, (const Bytef *)bytes, length) : checksum;
}

rb_position rb_window_position(rb_window *window) {
  size_t length = window->start - window->summed;
  if (length == 0) return window->passed;
  window->passed.checksum =
      extend_checksum(window->passed.checksum, window->text.data + window->summed, length);
  window->passed.offset += (int64_t)length;
  window->summed = window->start;
  return window->passed;
}

static void drop_front(rb_buffer *buffer, size_t length) {
  if (length == 0) return;
  memmove(buffer->data, buffer->data + length, buffer->length - length);
  rb_buffer_truncate(buffer, buffer->length - length);
}

static bool fail_to_convert(const rb_window *window, rb_error *error) {
  return rb_fail_fatal(error, "encoding",
                       "%s, line %" PRId64 ": byte 0x%02X starts no character of %s; mend the file,"
                       " or set `encoding` to the one it was saved in",
                       window->input.path, window->passed.line,
                       (unsigned char)window->unconverted.data[0], window->encoding);
}

/* Appends converted text, or none at the end. All text before a bad byte is handed over first. */
static bool convert(rb_window *window, rb_error *error) {
  rb_buffer *text = &window->text;
  rb_buffer *pending = &window->unconverted;
  for (bool at_end = false;;) {
    size_t left = pending->length;
    size_t room = left * 4 + 64;
    if (!rb_buffer_reserve(text, room)) return rb_fail_memory(error);
    char *from = pending->data;
    char *to = text->data + text->length;
    size_t result = iconv(window->converter, at_end ? NULL : &from, &left, &to, &room);
    bool is_invalid = result == (size_t)-1 && errno == EILSEQ;
    drop_front(pending, pending->length - left);
    if (to > text->data + text->length) {
      text->length = (size_t)(to - text->data);
      return true;
    }
    if (is_invalid || (at_end && left)) return fail_to_convert(window, error);
    if (at_end) return true;
    if (!rb_input_read(&window->input, pending, error)) return false;
    at_end = pending->length == left;
  }
}

static bool extend_window(rb_window *window, rb_error *error) {
  rb_buffer *text = &window->text;
  rb_window_position(window);
  drop_front(text, window->start);
  window->start = window->summed = 0;
  /* A long record is scanned anew after each fill, so its window must double. */
  size_t wanted = text->length < RB_BLOCK_SIZE ? text->length + 1 : text->length * 2;
  while (!window->ended && text->length < wanted) {
    size_t before = text->length;
    if (!(window->encoding ? convert(window, error) : rb_input_read(&window->input, text, error)))
      return false;
    window->ended = text->length == before;
  }
  if (!rb_buffer_reserve(text, RB_WINDOW_PADDING)) return rb_fail_memory(error);
  memset(text->data + text->length, '\n', RB_WINDOW_PADDING);
  return true;
}

/* Reads on to `target`, and tells whether the text before it is what it was. */
static bool read_up_to(rb_window *window, const rb_position *target, bool *same, rb_error *error) {
  int64_t left = target->offset - rb_window_position(window).offset;
  while (left > (int64_t)rb_window_available(window) && !window->ended) {
    left -= (int64_t)rb_window_available(window);
    window->start = window->text.length;
    if (!extend_window(window, error)) return false;
  }
  *same = left >= 0 && left <= (int64_t)rb_window_available(window);
  if (!*same) return true;
  window->start += (size_t)left;
  *same = rb_window_position(window).checksum == target->checksum;
  return true;
}

static bool start_converter(rb_window *window, const char *encoding, rb_error *error) {
  if (!encoding) return true;
  window->converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)window->converter == -1)
    return rb_fail_fatal(error, "encoding", "%s: unknown `encoding` \"%s\"; `iconv -l` lists them",
                         window->input.path, encoding);
  window->encoding = encoding;
  return true;
}

/* Reads the file again from its start, as far as the window's end. */
static bool verify(const rb_window *window, const rb_position *end, rb_error *error) {
  rb_window again = {0};
  bool same = false;
  bool read = rb_input_open_again(&again.input, &window->input, error) &&
              start_converter(&again, window->encoding, error) &&
              read_up_to(&again, end, &same, error);
  rb_window_close(&again);
  if (!read || same) return read;
  return rb_fail_fatal(error, "input_changed",
                       "%s was rewritten or cut short while it was being read, near line %" PRId64
                       "; put it back as it was, and restart",
                       window->input.path, window->passed.line);
}

/* A touched file may only have grown. One that keeps growing is verified each time the text read
 * has doubled, and at its end, which keeps the cost linear. */
static bool watch(rb_window *window, rb_error *error) {
  if (window->input.is_pipe) return true;
  rb_stamp stamp = rb_input_stamp(&window->input);
  if (stamp.text[0] && strcmp(stamp.text, window->passed.stamp.text) == 0) return true;
  rb_position end = window->passed;
  end.offset += (int64_t)window->text.length;
  bool has_shrunk = window->input.size < window->input.offset;
  if (!window->ended && !has_shrunk && end.offset / 2 < window->verified) return true;
  end.checksum = extend_checksum(end.checksum, window->text.data, window->text.length);
  if (!verify(window, &end, error)) return false;
  window->verified = end.offset;
  window->passed.stamp = stamp;
  return true;
}

bool rb_window_fill(rb_window *window, rb_error *error) {
  return extend_window(window, error) && watch(window, error);
}

static bool fill_to(rb_window *window, size_t length, rb_error *error) {
  while (!window->ended && rb_window_available(window) < length)
    if (!rb_window_fill(window, error)) return false;
  return true;
}

bool rb_window_open(rb_window *window, const char *path, const char *encoding, rb_error *error) {
  window->passed.line = 1;
  if (!rb_input_open(&window->input, path, error) || !start_converter(window, encoding, error) ||
      !fill_to(window, 3, error))
    return false;
  if (memcmp(rb_window_text(window), "\xEF\xBB\xBF", 3) == 0) window->start += 3;
  return true;
}

/* The last line read may have had no end, or half of one, before more was appended. It is unchanged
 * only if what was appended starts by ending it. */
static bool finish_last_line(rb_window *window, bool *same, rb_error *error) {
  char last = rb_window_text(window)[-1];
  if (last == '\n') return true;
  if (!fill_to(window, 2, error)) return false;
  char next = *rb_window_text(window);
  if (next == '\n' || (next == '\r' && last != '\r'))
    rb_window_pass_line(window, 0);
  else
    *same = last == '\r';
  return true;
}

bool rb_window_resume(rb_window *window, const rb_position *saved, bool *same, rb_error *error) {
  bool is_plain = !window->input.is_gzip && !window->encoding;
  *same = saved->stamp.text[0] && strcmp(saved->stamp.text, window->passed.stamp.text) == 0;
  if (is_plain && *same) {
    rb_input_seek(&window->input, saved->offset);
    window->text.length = window->start = window->summed = 0;
    window->passed = *saved;
    window->ended = false;
    return rb_window_fill(window, error);
  }
  if (!read_up_to(window, saved, same, error)) return false;
  if (*same && window->start && !finish_last_line(window, same, error)) return false;
  window->passed.line = saved->line;
  if (!*same || !window->ended) return true;
  return rb_window_fill(window, error); /* no later fill will look at the file */
}

double rb_window_fraction(const rb_window *window) {
  const rb_input *input = &window->input;
  if (input->is_pipe) return -1;
  double loaded = (double)input->offset - input->unpacker.avail_in;
  double passed = (double)window->passed.offset + (double)(window->start - window->summed);
  double decoded = passed + (double)rb_window_available(window);
  if (decoded == 0 || input->size == 0) return 1;
  double fraction = loaded / (double)input->size * (passed / decoded);
  return fraction < 1 ? fraction : 1;
}

void rb_window_close(rb_window *window) {
  rb_input_close(&window->input);
  if (window->encoding) iconv_close(window->converter);
  rb_buffer_free(&window->unconverted);
  rb_buffer_free(&window->text);
  *window = (rb_window){0};
}
