#include "engine/secrets.h"

#include "rows/literal.h"

enum { SHORTEST_HIDDEN_START = 3 };

/* How much of the text, at its start, gives the secret away. */
static size_t match(const char *text, size_t length, const rb_value *secret) {
  size_t same = 0;
  while (same < length && same < secret->length && text[same] == secret->bytes[same]) same++;
  for (; same >= SHORTEST_HIDDEN_START && same < secret->length; same--) {
    if (strncmp(text + same, "...", 3) == 0) return same;
    if (text[same - 1] != '.') break;
  }
  return same == secret->length ? same : 0;
}

/* Returns whether it hid any outside quotes. Escapes count as such only in an item. */
static bool hide(const rb_value *secret, rb_buffer *text, bool is_item) {
  rb_buffer hidden = {0};
  bool quoted = false;
  bool any_bare = false;
  for (size_t at = 0; at < text->length;) {
    const char *next = text->data + at;
    size_t length = match(next, text->length - at, secret);
    if (length) {
      rb_buffer_append_text(&hidden, "***");
      any_bare = any_bare || !quoted;
    } else {
      length = is_item && *next == '\\' ? (next[1] == 'x' ? 4 : 2) : 1;
      quoted = quoted != (*next == '"');
      rb_buffer_append(&hidden, next, length);
    }
    at += length;
  }
  hidden.failed = hidden.failed || text->failed;
  rb_buffer_free(text);
  *text = hidden;
  return any_bare;
}

static bool hide_escaped(const rb_value *secret, rb_buffer *text, bool is_item) {
  rb_buffer quoted = {0};
  rb_append_literal(&quoted, secret);
  if (quoted.failed) rb_buffer_clear(text);
  bool any_bare =
      !quoted.failed &&
      hide(&(rb_value){.bytes = quoted.data + 1, .length = quoted.length - 2}, text, is_item);
  rb_buffer_free(&quoted);
  return any_bare;
}

void rb_hide_secrets(const rb_secrets *secrets, rb_buffer *text) {
  for (size_t index = 0; index < secrets->count; index++) {
    hide(&secrets->texts[index], text, false);
    hide_escaped(&secrets->texts[index], text, false);
  }
}

/* A secret that is also a number or a key cannot be starred out where it stands, so then the whole
 * item becomes a string. */
void rb_hide_secrets_in_item(const rb_secrets *secrets, rb_buffer *item) {
  bool is_broken = false;
  for (size_t index = 0; index < secrets->count; index++)
    is_broken = hide_escaped(&secrets->texts[index], item, true) || is_broken;
  if (!is_broken) return;
  rb_buffer text = *item;
  const rb_value whole = rb_text_of(&text);
  *item = (rb_buffer){0};
  rb_append_literal(item, &whole);
  rb_buffer_free(&text);
}
