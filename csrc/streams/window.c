#include "streams/window.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

static uint32_t extend_checksum(uint32_t checksum, const char *bytes, size_t length) {
  return length ? (uint32_t)crc32_z(checksum, (const Bytef *)bytes, length) : checksum;
}

static bool is_untouched(const rb_stamp *before, const rb_stamp *after) {
  return before->text[0] && strcmp(before->text, after->text) == 0;
}

rb_position rb_window_position(rb_window *window) {
  window->passed.verified = is_untouched(&window->sound, &window->passed.stamp);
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

static bool read_text(rb_window *window, rb_error *error) {
  if (rb_input_read(&window->input, &window->text, error)) return true;
  if (!rb_error_is(error, "encoding")) return false;
  return rb_fail_fatal(error, "encoding", "%s, line %" PRId64 ": %s", window->input.path,
                       window->passed.line, rb_buffer_text(&error->message));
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
    if (!read_text(window, error)) return false;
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

/* Reads the file again from its start, as far as the window's end. */
static bool compare(const rb_window *window, const rb_position *end, rb_error *error) {
  rb_window again = {0};
  bool same = false;
  bool read = rb_input_open_again(&again.input, &window->input, error) &&
              read_up_to(&again, end, &same, error);
  rb_window_close(&again);
  if (!read || same) return read;
  return rb_fail_fatal(error, "input_changed",
                       "%s was rewritten or cut short while it was being read, near line %" PRId64
                       "; put it back as it was, and restart",
                       window->input.path, window->passed.line);
}

/* A touched file may only have grown. One that keeps growing is compared each time the text read
 * has doubled, and at its end, which keeps the cost linear. */
static bool watch(rb_window *window, rb_error *error) {
  if (window->input.is_pipe) return true;
  rb_stamp stamp = rb_input_stamp(&window->input);
  if (is_untouched(&window->passed.stamp, &stamp)) return true;
  rb_position end = window->passed;
  end.offset += (int64_t)window->text.length;
  bool has_shrunk = window->input.size < rb_input_offset(&window->input);
  if (!window->ended && !has_shrunk && end.offset / 2 < window->compared) return true;
  end.checksum = extend_checksum(end.checksum, window->text.data, window->text.length);
  if (!compare(window, &end, error)) return false;
  window->compared = end.offset;
  window->passed.stamp = stamp;
  return true;
}

bool rb_window_verify(rb_window *window, rb_error *error) {
  if (window->verifying != RB_VERIFY_DUE) return true;
  rb_stamp stamp = rb_input_stamp(&window->input);
  if (!rb_input_verify(&window->input, &window->sound_size, error)) return false;
  window->sound = stamp;
  window->verifying = RB_VERIFY_BEGUN;
  return true;
}

/* What is appended to a verified file is verified when the reading reaches it. */
static bool verify_growth(rb_window *window, rb_error *error) {
  return window->verifying != RB_VERIFY_BEGUN ||
         rb_input_offset(&window->input) <= window->sound_size ||
         rb_input_verify(&window->input, &window->sound_size, error);
}

bool rb_window_fill(rb_window *window, rb_error *error) {
  return extend_window(window, error) && watch(window, error) && verify_growth(window, error);
}

static bool fill_to(rb_window *window, size_t length, rb_error *error) {
  while (!window->ended && rb_window_available(window) < length)
    if (!rb_window_fill(window, error)) return false;
  return true;
}

bool rb_window_open(rb_window *window, const char *path, const char *encoding, bool verify,
                    rb_error *error) {
  window->passed.line = 1;
  if (!rb_input_open(&window->input, path, encoding, error)) return false;
  window->passed.stamp = window->input.first_stamp;
  if (!fill_to(window, 3, error)) return false;
  if (verify && window->input.codec && !window->input.is_pipe) window->verifying = RB_VERIFY_DUE;
  if (memcmp(rb_window_text(window), "\xEF\xBB\xBF", 3) == 0) window->start += 3;
  return true;
}

/* The last line read may have had no end, or half of one, before more was appended. It is unchanged
 * only if what was appended starts by ending it. */
static bool finish_last_line(rb_window *window, bool *same, rb_error *error) {
  char last = rb_window_text(window)[-1];
  if (last == '\n' || window->is_unbroken) return true;
  if (!fill_to(window, 2, error)) return false;
  char next = *rb_window_text(window);
  if (next == '\n' || (next == '\r' && last != '\r'))
    rb_window_pass_line(window, 0);
  else
    *same = last == '\r';
  return true;
}

bool rb_window_resume(rb_window *window, const rb_position *saved, bool *same, rb_error *error) {
  bool is_plain = !window->input.codec && !window->input.encoding;
  *same = is_untouched(&saved->stamp, &window->passed.stamp);
  if (is_plain && *same) {
    rb_input_seek(&window->input, saved->offset);
    window->text.length = window->start = window->summed = 0;
    window->passed = *saved;
    window->ended = false;
    return rb_window_fill(window, error);
  }
  if (*same && saved->verified && window->verifying == RB_VERIFY_DUE) {
    window->verifying = RB_VERIFY_BEGUN;
    window->sound = saved->stamp;
    window->sound_size = window->input.size;
  }
  if (!rb_window_verify(window, error) || !read_up_to(window, saved, same, error)) return false;
  if (*same && !verify_growth(window, error)) return false;
  if (*same && window->start && !finish_last_line(window, same, error)) return false;
  window->passed.line = saved->line;
  if (!*same || !window->ended) return true;
  return rb_window_fill(window, error); /* no later fill will look at the file */
}

double rb_window_fraction(const rb_window *window) {
  const rb_input *input = &window->input;
  if (input->is_pipe) return -1;
  double loaded = (double)rb_input_offset(input);
  double passed = (double)window->passed.offset + (double)(window->start - window->summed);
  double decoded = passed + (double)rb_window_available(window);
  if (decoded == 0 || input->size == 0) return 1;
  double fraction = loaded / (double)input->size * (passed / decoded);
  return fraction < 1 ? fraction : 1;
}

void rb_window_close(rb_window *window) {
  rb_input_close(&window->input);
  rb_buffer_free(&window->text);
  *window = (rb_window){0};
}
