/* Many rows into one table, many to a prepared statement. LOAD DATA LOCAL would be no use: it
 * passes over duplicates, and stores what it cannot read as 0. */
#include "db/mysql/connection.h"

#include "db/sql_text.h"

enum { MOST_ARGUMENTS = 4096, MOST_BYTES = 256 * 1024 };

typedef struct load {
  rb_my *my;
  const rb_insert *insert;
  const rb_value *start; /* of the first row */
  rb_buffer sql;
  rb_arena arena; /* for the values of one statement */
} load;

static void append_upsert(rb_buffer *sql, const rb_insert *insert, const rb_value *model) {
  const char *separator = " ON DUPLICATE KEY UPDATE ";
  for (size_t index = 0; index < insert->width; index++) {
    const rb_insert_column *column = &insert->columns[index];
    if (rb_insert_keeps_old_value(insert, model, index)) continue;
    rb_buffer_append_text(sql, separator);
    rb_sql_append_name(sql, column->name);
    rb_buffer_append_text(sql, column->is_key ? " = (" : " = VALUES(");
    rb_sql_append_name(sql, column->name);
    rb_buffer_append_byte(sql, ')');
    separator = ", ";
  }
}

static void write_sql(rb_buffer *sql, const rb_insert *insert, const rb_value *model,
                      size_t count) {
  size_t width = 0;
  rb_buffer_clear(sql);
  rb_buffer_format(sql, "INSERT INTO %s (", insert->table);
  for (size_t column = 0; column < insert->width; column++) {
    if (rb_insert_omits(insert, model, column)) continue;
    if (width++) rb_buffer_append_byte(sql, ',');
    rb_sql_append_name(sql, insert->columns[column].name);
  }
  for (size_t row = 0; row < count; row++) {
    rb_buffer_append_text(sql, row ? "),(" : ") VALUES (");
    for (size_t column = 0; column < width; column++)
      rb_buffer_append(sql, column ? ",?" : "?", column ? 2 : 1);
  }
  rb_buffer_append_byte(sql, ')');
  if (insert->upsert) append_upsert(sql, insert, model);
}

/* Its notes are those of rb_my_study_table. */
static rb_my_prepared *prepare(load *rows, const rb_value *model, size_t count, rb_error *error) {
  write_sql(&rows->sql, rows->insert, model, count);
  /* Inserts of other widths may come to the same words, and have other notes. */
  rb_buffer_append_text(&rows->sql, " -- ");
  for (size_t column = 0; column < rows->insert->width; column++) {
    rb_buffer_append_byte(&rows->sql, rb_insert_omits(rows->insert, model, column) ? '0' : '1');
  }
  rb_my_prepared *prepared =
      rb_check_buffer(&rows->sql, error) ? rb_my_prepare(rows->my, rows->sql.data, error) : NULL;
  if (!prepared || prepared->notes.length) return prepared;
  const char *objection = rb_my_objection(rows->sql.data, RB_MY_WRITES);
  if (objection) rb_fail(error, "db", "%s: %s", rows->insert->table, objection);
  if (!objection && rb_my_vet(rows->my, prepared, error) &&
      rb_my_study_table(rows->my, rows->insert, &prepared->notes, error))
    return prepared;
  rb_buffer_clear(&prepared->notes);
  return NULL;
}

static bool insert_group(load *rows, const rb_value *first, size_t count, rb_error *error) {
  const rb_insert *insert = rows->insert;
  rb_my_prepared *prepared = prepare(rows, first, count, error);
  if (!prepared || !rb_my_check_size(rows->my, first, count * insert->width, error)) return false;
  rb_arena_clear(&rows->arena);
  rb_value *values = rb_arena_take(&rows->arena, prepared->width * sizeof *values);
  if (!values) return rb_fail_memory(error);
  const char *notes = prepared->notes.data;
  for (size_t column = 0, place = 0; column < insert->width; column++) {
    const rb_my_column target = rb_my_next_column(&notes, insert->columns[column].name);
    if (rb_insert_omits(insert, first, column)) continue;
    for (size_t row = 0, at = place++; row < count; row++, at += prepared->width / count) {
      values[at] = first[row * insert->width + column];
      if (!rb_my_adapt(&target, &values[at], &rows->arena, error) ||
          !rb_my_bind(&values[at], &prepared->binds[at], error))
        return false;
    }
  }
  return rb_my_execute(rows->my, prepared, NULL, NULL, error);
}

/* A power of two, so that few statements serve every count. */
static size_t group_size(const rb_insert *insert, const rb_value *first, size_t most) {
  size_t count = 1;
  while (count * 2 <= most && count * 2 * insert->width <= MOST_ARGUMENTS) count *= 2;
  while (count > 1 && rb_my_size_of(first, count * insert->width) > MOST_BYTES) count /= 2;
  return count;
}

/* A statement that is refused leaves no trace, so smaller ones can find the row at fault. */
static bool insert_run(load *rows, const rb_value *row, size_t left, rb_error *error) {
  size_t most = left;
  while (left > 0) {
    size_t count = group_size(rows->insert, row, left < most ? left : most);
    if (insert_group(rows, row, count, error)) {
      row += count * rows->insert->width;
      left -= count;
    } else if (!rb_error_is(error, "constraint") || rows->my->transaction.has_ended) {
      return false;
    } else if (count == 1) {
      rb_insert_name_row(rows->insert, row, &error->message);
      error->row = (size_t)(row - rows->start) / rows->insert->width + 1;
      return false;
    } else {
      most = count / 2;
      rb_error_free(error);
    }
  }
  return true;
}

bool rb_my_insert(rb_db *db, const rb_insert *insert, const rb_rows *rows, rb_error *error) {
  load some = {.my = (rb_my *)db, .insert = insert, .start = rows->cells};
  bool ok = rb_my_transaction_stands(some.my, error);
  some.my->transaction.has_written = true;
  for (size_t first = 0, count = 0; ok && first < rows->count; first += count) {
    count = rb_insert_run_length(insert, rows, first);
    ok = insert_run(&some, rb_rows_at(rows, first), count, error);
  }
  rb_buffer_free(&some.sql);
  rb_arena_free(&some.arena);
  return ok;
}
