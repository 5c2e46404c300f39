#include "sinks/table.h"

#include "formats/json/encode.h"
#include "rows/decimal.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

static int compare_targets(const void *a, const void *b) {
  return strcasecmp((*(const rb_target *const *)a)->field, (*(const rb_target *const *)b)->field);
}

/* The column of that very name, or else one in another letter case. */
static size_t find_column(const rb_table_sink *table, const rb_value *name) {
  size_t width = table->insert.width;
  if (name->type != RB_TEXT || strlen(name->bytes) != name->length) return width;
  const rb_target wanted = {.field = name->bytes};
  const rb_target *key = &wanted;
  const rb_target **found =
      bsearch(&key, table->by_name, width, sizeof(const rb_target *), compare_targets);
  if (!found) return width;
  while (found > table->by_name && compare_targets(found - 1, &key) == 0) found--;
  for (const rb_target **alike = found;
       alike < table->by_name + width && compare_targets(alike, &key) == 0; alike++) {
    if (strcmp((*alike)->field, name->bytes) == 0) found = alike;
  }
  return (size_t)(*found - table->targets);
}

static bool match(rb_table_sink *table, const rb_schema *schema, rb_error *error) {
  size_t width = table->insert.width;
  if (schema->width > table->column_capacity) {
    free(table->columns);
    table->columns = malloc(schema->width * sizeof *table->columns);
    table->column_capacity = table->columns ? schema->width : 0;
    if (!table->columns) return rb_fail_memory(error);
  }
  table->schema = schema;
  table->has_rivals = table->has_strays = false;
  for (size_t column = 0; column < width; column++) table->positions[column] = schema->width;
  for (size_t position = 0; position < schema->width; position++) {
    size_t column = schema->is_whole ? width : find_column(table, &schema->columns[position].name);
    table->columns[position] = column;
    table->has_strays = table->has_strays || column == width;
    if (column == width) continue;
    table->has_rivals = table->has_rivals || table->positions[column] < schema->width;
    table->positions[column] = position;
  }
  return true;
}

/* Of two fields for one column, the one that `columns` spells wins, or one that the processor added
 * to the reader's. Otherwise a value would be lost. */
static bool choose_among_rivals(rb_table_sink *table, const rb_row *row, rb_error *error) {
  const rb_schema *schema = row->schema;
  for (size_t position = 0; position < schema->width; position++) {
    size_t column = table->columns[position];
    if (column == table->insert.width || rb_is_nil(&row->cells[position])) continue;
    size_t rival = table->positions[column];
    const char *name = schema->columns[position].name.bytes;
    const char *rival_name = schema->columns[rival].name.bytes;
    const char *listed = table->is_listed ? table->targets[column].field : "";
    bool is_added = position >= schema->read_width;
    if (rival == position || strcmp(rival_name, listed) == 0) continue;
    if (rb_is_nil(&row->cells[rival]) || strcmp(name, listed) == 0 ||
        (is_added && rival < schema->read_width)) {
      table->positions[column] = position;
    } else if (is_added == (rival >= schema->read_width) &&
               rb_compare_values(&row->cells[position], &row->cells[rival]) != 0) {
      bool in_order = strcmp(name, rival_name) < 0;
      return rb_fail_fatal(
          error, "db",
          "writers.table: the fields \"%s\" and \"%s\" would both go to the column "
          "\"%s\" of %s; drop or rename one, or list the `columns`",
          in_order ? name : rival_name, in_order ? rival_name : name,
          table->insert.columns[column].name, table->insert.table);
    }
  }
  return true;
}

static bool meet(rb_table_sink *table, const rb_row *row, rb_error *error) {
  return (row->schema == table->schema || match(table, row->schema, error)) &&
         (!table->has_rivals || choose_among_rivals(table, row, error));
}

static bool refuse(const rb_table_sink *table, size_t column, const rb_value *value,
                   rb_error *error) {
  const char *name = table->insert.columns[column].name;
  static const char *const types[] = {RB_COLUMN_TYPE_NAMES};
  if (value->type >= RB_NESTED) {
    return rb_fail(
        error, "constraint",
        "the field \"%s\" is %s, which the table %s cannot hold; make text of it in the "
        "processor, as rebatch.json.encode does, or give the file's JSON reader exact = true",
        name, rb_misfit(value), table->insert.table);
  }
  rb_fail(error, "constraint", "the column \"%s\" of %s would change ", name, table->insert.table);
  rb_append_shown(&error->message, value);
  rb_column_type holds = table->targets[column].holds;
  rb_buffer_format(
      &error->message,
      ", since `create` chose the type %s by its first values; %s, or make the table yourself",
      types[holds],
      holds == RB_COLUMN_TIMESTAMP ? "give the reader's column a `zone` if only some times have an "
                                     "offset, cut fractions to six digits in the processor"
                                   : "give the field one type, in a file reader's `columns`, by a "
                                     "CAST in the query or in the processor");
  return false;
}

static bool respell(rb_table_sink *table, rb_type type, rb_value *cell, rb_error *error) {
  *cell = rb_bytes_of(type, &table->scratch);
  return rb_check_buffer(&table->scratch, error) && rb_rows_own(&table->rows, cell, error);
}

/* Gives a cell the form in which its column keeps it best. `was` is the record's own cell. */
static bool adapt(rb_table_sink *table, size_t column, const rb_value *was, rb_value *cell,
                  rb_error *error) {
  const rb_target *target = &table->targets[column];
  if (rb_is_nothing(cell)) {
    if (target->takes_null) cell->type = RB_NULL;
    return true;
  }
  if (target->holds == RB_COLUMN_JSON && cell->type == RB_NESTED) cell->type = RB_JSON;
  if (cell->type >= RB_NESTED) return refuse(table, column, cell, error);
  if (target->holds == RB_COLUMN_BLOB && was && was->type == RB_BLOB && cell->type == RB_TEXT)
    cell->type = RB_BLOB;
  if (target->is_guessed && rb_target_changes(target, cell, &table->scratch))
    return refuse(table, column, cell, error);

  if (target->holds == RB_COLUMN_JSON && target->is_guessed && cell->type != RB_JSON) {
    rb_buffer_clear(&table->scratch);
    return rb_json_append(&table->scratch, cell) ? respell(table, RB_JSON, cell, error)
                                                 : refuse(table, column, cell, error);
  }
  if (target->holds == RB_COLUMN_DECIMAL && target->is_text && cell->type == RB_FLOAT) {
    rb_buffer_clear(&table->scratch);
    return !rb_decimal_from(&table->scratch, cell) || respell(table, RB_DECIMAL, cell, error);
  }
  if (cell->type == RB_BLOB && target->is_text && !target->is_guessed) cell->type = RB_TEXT;
  /* SQLite's own reading of digits can be off by one in the last place. */
  if (rb_has_digits(cell) && target->digits && target->keeps_misfits)
    *cell = rb_decimal_to_number(cell);
  return true;
}

static rb_meeting meeting_with(const rb_value *cell) {
  if (cell->type == RB_ABSENT) return RB_MET_NO_FIELD;
  return rb_is_nothing(cell) ? RB_MET_NIL : RB_MET_VALUE;
}

static rb_value testify(const rb_table_sink *table, const rb_row *row, size_t column) {
  size_t position = table->positions[column];
  rb_meeting met =
      position < row->schema->width ? meeting_with(&row->cells[position]) : RB_MET_NO_FIELD;
  bool is_silent = met == RB_MET_NO_FIELD && !table->insert.columns[column].always_replaced;
  return is_silent ? (rb_value){.type = RB_ABSENT} : rb_integer(met == RB_MET_VALUE);
}

static bool add_row(rb_table_sink *table, const rb_item *item, rb_error *error) {
  const rb_row *row = &item->row;
  if (row->schema->is_whole) {
    rb_fail(error, "constraint", "an item for the table %s must be a table of fields, not ",
            table->insert.table);
    rb_append_shown(&error->message, row->cells);
    return false;
  }
  rb_value *cells = meet(table, row, error) ? rb_rows_add(&table->rows, error) : NULL;
  for (size_t column = 0; cells && column < table->insert.width; column++) {
    size_t position = table->positions[column];
    const rb_target *target = &table->targets[column];
    rb_value *cell = &cells[column];
    if (position < row->schema->width) {
      *cell = row->cells[position];
    } else {
      *cell = target->witness_of ? testify(table, row, target->witness_of - 1)
                                 : (rb_value){.type = RB_ABSENT};
    }
    if ((int)cell->type == target->own_type) continue;
    bool is_plain = cell->type > RB_NULL && cell->type <= RB_TEXT && !target->is_guessed &&
                    target->holds < RB_COLUMN_DECIMAL;
    const rb_value *was =
        position < row->schema->read_width ? &item->record->row.cells[position] : NULL;
    if (!is_plain && !adapt(table, column, was, cell, error)) return false;
  }
  return cells != NULL;
}

/* Returns false. The names of constraints start with their table's, and so change too. */
static bool name_real_table(const rb_table_sink *table, rb_error *error) {
  if (!table->work_name) return false;
  rb_buffer message = {0};
  const char *rest = rb_buffer_text(&error->message);
  for (const char *found; (found = strstr(rest, table->work_name));
       rest = found + strlen(table->work_name))
    rb_buffer_format(&message, "%.*s%s", (int)(found - rest), rest, table->real_name);
  rb_buffer_append_text(&message, rest);
  rb_buffer_free(&error->message);
  error->message = message;
  return false;
}

/* The rows before one that is refused here go first, so that the first fault is the one told. */
static bool write_rows(rb_sink *sink, const rb_write *write, rb_error *error) {
  rb_table_sink *table = (rb_table_sink *)sink;
  rb_db *db = write->transaction->db;
  rb_author author = RB_BY_READER;
  rb_error refusal = {0};
  rb_rows_clear(&table->rows);
  table->schema = NULL;
  size_t good = 0;
  while (good < write->count && add_row(table, &write->batch->items[write->first + good], &refusal))
    good++;
  table->rows.count = good;
  bool ok = rb_transaction_use(write->transaction, &author, error) &&
            (author == RB_BY_WRITER ||
             rb_fail(error, "db", "only a writer or a tasklet may change the database")) &&
            (!good || db->driver->insert(db, &table->insert, &table->rows, error));
  refusal.row = good + 1;
  if (ok && good < write->count) rb_error_move(error, &refusal);
  rb_error_free(&refusal);
  return (ok && good == write->count) || name_real_table(table, error);
}

static rb_table_doubt doubt_about_nil(const rb_table_sink *table, const rb_row *row, size_t column,
                                      const rb_value *cell) {
  const rb_insert_column *described = &table->insert.columns[column];
  const rb_target *target = &table->targets[column];
  bool takes_default = described->has_default && !target->takes_null && cell->type != RB_NULL;
  if (described->is_key && !takes_default && target->is_nullable) return RB_NIL_KEY;
  if (cell->type == RB_BLANK && row->schema->is_stored && takes_default && target->is_nullable)
    return RB_NULL_TAKES_DEFAULT;
  if (cell->type == RB_BLANK && target->is_reshaped && table->insert.upsert &&
      !described->always_replaced)
    return RB_CLEARED;
  bool is_readers = row->schema->read_width ? table->positions[column] < row->schema->read_width
                                            : target->is_declared;
  bool clears = table->insert.upsert && described->always_replaced && !described->is_key;
  return cell->type == RB_ABSENT && clears && !is_readers ? RB_CLEARED : RB_TABLE_DOUBTS;
}

static bool finds_doubt(rb_table_sink *table, const rb_row *row, rb_table_finding *finding) {
  static const rb_value absent = {.type = RB_ABSENT};
  const rb_schema *schema = row->schema;
  bool seeks_strays = table->has_strays && !table->settled[RB_NO_COLUMN];
  finding->doubt = RB_TABLE_DOUBTS;
  for (size_t position = 0; seeks_strays && position < schema->width; position++) {
    const rb_value *name = &schema->columns[position].name;
    if (table->columns[position] < table->insert.width || rb_is_nil(&row->cells[position]))
      continue;
    if (finding->doubt == RB_NO_COLUMN && rb_compare_values(&finding->name, name) < 0) continue;
    *finding = (rb_table_finding){RB_NO_COLUMN, NULL, *name, row->cells[position]};
  }
  for (size_t column = 0; finding->doubt == RB_TABLE_DOUBTS && column < table->insert.width;
       column++) {
    size_t position = table->positions[column];
    const rb_value *cell = position < schema->width ? &row->cells[position] : &absent;
    rb_target *target = &table->targets[column];
    target->has_met[meeting_with(cell)] = true;
    bool is_nan = cell->type == RB_FLOAT && isnan(cell->number) && target->keeps_misfits;
    if (!rb_is_nothing(cell) && !is_nan &&
        (target->is_guessed || !rb_target_may_lose(target, cell)))
      continue;
    rb_table_doubt doubt = rb_is_nothing(cell) ? doubt_about_nil(table, row, column, cell)
                           : is_nan            ? RB_NAN_IS_NULL
                                               : rb_target_loss(target, cell, &table->scratch);
    if (doubt == RB_TABLE_DOUBTS || table->settled[doubt]) continue;
    *finding = (rb_table_finding){doubt, NULL, rb_text(table->insert.columns[column].name), *cell};
  }
  return finding->doubt != RB_TABLE_DOUBTS;
}

bool rb_table_inspect(rb_table_sink *table, const rb_item *items, size_t count,
                      rb_table_finding *finding, rb_error *error) {
  table->schema = NULL;
  *finding = (rb_table_finding){0};
  for (const rb_item *item = items; item < items + count && !finding->item; item++) {
    if (item->row.schema->is_whole) continue;
    if (!meet(table, &item->row, error)) return name_real_table(table, error);
    if (finds_doubt(table, &item->row, finding)) finding->item = item;
  }
  return true;
}

static int own_type_of(const rb_target *target) {
  switch (target->holds) {
  case RB_COLUMN_STRING:
    return RB_TEXT;
  case RB_COLUMN_INTEGER:
    return RB_INTEGER;
  case RB_COLUMN_NUMBER:
    return RB_FLOAT;
  default:
    return -1;
  }
}

bool rb_table_sink_begin(rb_table_sink *table, rb_error *error) {
  size_t width = table->rows.width = table->insert.width;
  table->sink.write = write_rows;
  table->by_name = calloc(width + 1, sizeof(const rb_target *));
  table->positions = calloc(width + 1, sizeof *table->positions);
  if (!table->by_name || !table->positions) return rb_fail_memory(error);
  for (size_t column = 0; column < width; column++) {
    table->by_name[column] = &table->targets[column];
    table->targets[column].own_type = own_type_of(&table->targets[column]);
  }
  qsort(table->by_name, width, sizeof(const rb_target *), compare_targets);
  return true;
}

void rb_table_sink_free(rb_table_sink *table) {
  free(table->by_name);
  free(table->positions);
  free(table->columns);
  rb_rows_free(&table->rows);
  rb_buffer_free(&table->scratch);
  *table = (rb_table_sink){0};
}
