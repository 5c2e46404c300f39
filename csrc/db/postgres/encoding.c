/* A rejected item, an error's message or a state may hold characters that the database's encoding
 * lacks. Such text is stored behind a mark, with %XX for each byte that is not ASCII. */
#include "db/postgres/connection.h"

#include <stdlib.h>

static const char MARK[] = "\x1A(UTF-8) ";

static bool holds_every_character(const rb_pg *pg) {
  const char *encoding = PQparameterStatus(pg->session, "server_encoding");
  return !encoding || strcmp(encoding, "UTF8") == 0;
}

static bool is_ascii(const rb_value *text) {
  size_t length = 0;
  while (length < text->length && (unsigned char)text->bytes[length] < 0x80) length++;
  return length == text->length;
}

static bool lacks_characters(rb_pg *pg, const char *text) {
  bool is_shielded = rb_pg_shield(pg);
  PGresult *result =
      PQexecParams(pg->session, "SELECT $1::text IS NULL", 1, NULL, &text, NULL, NULL, 0);
  rb_pg_unshield(pg, is_shielded);
  bool lacks = rb_pg_state_is(result, "22P05");
  PQclear(result);
  return lacks;
}

static bool disguise(rb_rows *rows, rb_value *cell, rb_error *error) {
  rb_buffer text = {0};
  rb_buffer_set(&text, MARK);
  for (size_t index = 0; index < cell->length; index++) {
    unsigned char byte = (unsigned char)cell->bytes[index];
    rb_buffer_format(&text, byte >= 0x80 || byte == '%' ? "%%%02X" : "%c", byte);
  }
  *cell = rb_text_of(&text);
  bool ok = rb_check_buffer(&text, error) && rb_rows_own(rows, cell, error);
  rb_buffer_free(&text);
  return ok;
}

bool rb_pg_disguise(rb_pg *pg, const rb_pg_prepared *prepared, const rb_value *arguments,
                    rb_rows *out, rb_error *error) {
  if (holds_every_character(pg)) return true;
  out->width = prepared->width;
  bool ok = rb_rows_append(out, arguments, error);
  for (size_t index = 0; ok && index < out->width; index++) {
    rb_value *cell = &out->cells[index];
    if (cell->type == RB_TEXT && prepared->types[index] == RB_PG_TEXT && !is_ascii(cell) &&
        lacks_characters(pg, cell->bytes))
      ok = disguise(out, cell, error);
  }
  return ok;
}

static void undisguise(rb_value *cell) {
  if (cell->type != RB_TEXT || strncmp(cell->bytes, MARK, strlen(MARK)) != 0) return;
  char *out = (char *)cell->bytes;
  for (const char *at = cell->bytes + strlen(MARK); *at; at++) {
    *out++ = *at;
    if (*at != '%' || !at[1] || !at[2]) continue;
    out[-1] = (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
    at += 2;
  }
  *out = '\0';
  cell->length = (size_t)(out - cell->bytes);
}

void rb_pg_undisguise(const rb_pg *pg, rb_rows *rows) {
  if (holds_every_character(pg)) return;
  for (size_t index = 0; index < rows->count * rows->width; index++)
    undisguise(&rows->cells[index]);
}
