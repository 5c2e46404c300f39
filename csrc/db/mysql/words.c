/* What a statement's words say of it: where it ends, what it does, and whether a job may run it. */
#include "db/mysql/connection.h"

#include "db/sql_text.h"

#include <strings.h>

#define RESERVED_NAMES "names that start with rebatch_ are the engine's, and read-only"

typedef struct word {
  const char *text;
  size_t length; /* 0 at the end */
  rb_token kind;
} word;

static bool is_among(word candidate, const char *const *words) {
  for (; *words; words++) {
    if (strlen(*words) == candidate.length &&
        strncasecmp(candidate.text, *words, candidate.length) == 0)
      return true;
  }
  return false;
}

#define IS(candidate, ...) is_among(candidate, (const char *const[]){__VA_ARGS__, NULL})

static word word_at(const char *sql) {
  word found = {sql, 0, RB_TOKEN_SPACE};
  while (found.kind == RB_TOKEN_SPACE) {
    found.text += found.length;
    found.kind = rb_sql_token(&rb_my_syntax, found.text, &found.length);
  }
  return found;
}

static word after(word previous) {
  return word_at(previous.text + previous.length);
}

static bool is_name(word candidate) {
  return candidate.kind == RB_TOKEN_WORD || candidate.kind == RB_TOKEN_QUOTED_NAME;
}

const char *rb_my_statement_start(const char *script) {
  word at = word_at(script);
  while (*at.text == ';') at = after(at);
  return at.text;
}

/* The body of a routine or a trigger has semicolons of its own. */
const char *rb_my_statement_end(const char *sql) {
  word at = word_at(sql);
  bool creates = IS(at, "create");
  bool has_body = false;
  for (int blocks = 0; at.length && (*at.text != ';' || blocks > 0); at = after(at)) {
    creates = creates && !IS(at, "table", "view", "index");
    has_body = has_body || (creates && IS(at, "trigger", "procedure", "function", "event"));
    if (!has_body) continue;
    blocks += IS(at, "begin", "case");
    if (!IS(at, "end")) continue;
    if (IS(after(at), "if", "loop", "while", "repeat", "for", "case")) at = after(at);
    blocks -= IS(at, "end", "case");
  }
  return at.text;
}

/* The word that says what the statement does, which follows any WITH clause. */
static word verb_of(const char *sql) {
  word at = word_at(sql);
  if (!IS(at, "with")) return at;
  for (int depth = 0; at.length; at = after(at)) {
    depth += IS(at, "(") - IS(at, ")");
    if (depth == 0 && IS(at, "select", "update", "delete", "insert", "replace")) break;
  }
  return at;
}

rb_my_effect rb_my_effect_of(const char *sql) {
  word verb = verb_of(sql);
  if (IS(verb, "select", "(", "values", "table", "show", "explain", "describe", "desc", "do", ""))
    return RB_MY_QUERIES;
  if (IS(verb, "insert", "replace", "update", "delete")) return RB_MY_WRITES;
  if (IS(verb, "call")) return RB_MY_CALLS;
  word object = after(verb);
  if (IS(verb, "set") && !IS(object, "password", "default", "statement")) return RB_MY_SETS;
  return IS(verb, "create", "drop") && IS(object, "temporary") ? RB_MY_DEFINES_TEMPORARY
                                                               : RB_MY_DEFINES;
}

/* The next name before a write's values or conditions. Keywords and aliases come too. */
static word next_in_head(word verb, word at) {
  bool inserts = IS(verb, "insert", "replace");
  bool is_condition = false;
  int depth = 0;
  for (at = after(at); at.length; at = after(at)) {
    if (inserts ? IS(at, "(", "values", "value", "set", "select", "with", "table")
                : depth == 0 && IS(at, "set", "where", "order", "limit", "returning"))
      break;
    depth += IS(at, "(") - IS(at, ")");
    if (depth == 0 && IS(at, "on", "join", ",")) is_condition = IS(at, "on");
    if (depth == 0 && !is_condition && is_name(at)) return at;
  }
  return word_at("");
}

static bool unquote(word name, rb_rows *tables, rb_value *cell, rb_error *error) {
  size_t margin = name.kind == RB_TOKEN_QUOTED_NAME;
  rb_buffer text = {0};
  for (size_t index = margin; index + margin < name.length; index++) {
    rb_buffer_append_byte(&text, name.text[index]);
    index += margin && name.text[index] == name.text[0];
  }
  *cell = rb_text_of(&text);
  bool ok = rb_check_buffer(&text, error) && rb_rows_own(tables, cell, error);
  rb_buffer_free(&text);
  return ok;
}

bool rb_my_written_tables(const char *sql, rb_rows *tables, rb_error *error) {
  word verb = verb_of(sql);
  tables->width = 2;
  for (word at = next_in_head(verb, verb); at.length; at = next_in_head(verb, at)) {
    if (IS(at, "into", "from", "as", "join")) continue;
    rb_value *cells = rb_rows_add(tables, error);
    if (!cells) return false;
    cells[0] = rb_null();
    if (IS(after(at), ".")) {
      if (!unquote(at, tables, &cells[0], error)) return false;
      at = after(after(at));
    }
    if (!unquote(at, tables, &cells[1], error)) return false;
  }
  return true;
}

static bool is_reserved(word name) {
  const char *text = name.text + (name.kind == RB_TOKEN_QUOTED_NAME);
  return is_name(name) && strncasecmp(text, "rebatch_", strlen("rebatch_")) == 0 &&
         !IS(after(name), ".");
}

static bool changes_reserved_table(const char *sql, rb_my_effect effect) {
  word verb = verb_of(sql);
  if (effect == RB_MY_WRITES) {
    word at = next_in_head(verb, verb);
    while (at.length && !is_reserved(at)) at = next_in_head(verb, at);
    return at.length > 0;
  }
  if (effect == RB_MY_QUERIES || effect == RB_MY_CALLS || IS(verb, "set")) return false;
  /* A definition may read the engine's tables, and have columns with names like theirs. */
  int depth = 0;
  for (word at = verb, before = verb; at.length && !IS(at, "select"); before = at, at = after(at)) {
    depth += IS(at, "(") - IS(at, ")");
    if (is_reserved(at) && (depth == 0 ? !IS(before, "column") : IS(before, "references")))
      return true;
  }
  return false;
}

static bool sets_what_is_fixed(word first) {
  bool starts_setting = true;
  for (word at = after(first); IS(first, "set") && at.length; at = after(at)) {
    word name = at;
    if (at.kind == RB_TOKEN_QUOTED_NAME && at.length > 1) name.text++, name.length -= 2;
    if (starts_setting &&
        IS(name, "transaction", "autocommit", "completion_type", "sql_mode", "time_zone", "names",
           "character", "charset", "character_set_client", "character_set_results",
           "character_set_connection", "tx_isolation", "transaction_isolation", "tx_read_only",
           "transaction_read_only", "sql_select_limit", "statement", "unique_checks",
           "max_error_count", "max_sort_length"))
      return true;
    starts_setting = IS(at, ",") || (starts_setting && IS(at, "@", "session", "local", "."));
  }
  return false;
}

const char *rb_my_objection(const char *sql, rb_my_effect effect) {
  word first = word_at(sql);
  if (IS(first, "begin", "start", "commit", "end", "rollback", "savepoint", "release", "xa", "lock",
         "unlock")) {
    return "rebatch begins and commits each transaction itself; leave this statement out";
  }
  if (IS(first, "use", "prepare", "execute", "deallocate") || sets_what_is_fixed(first))
    return "this could change how rebatch commits or reads, and is not allowed in a job";
  if (IS(first, "load")) return "LOAD DATA hides bad rows; use a reader and writers.table";
  for (word at = first; at.length; at = after(at)) {
    if (IS(at, "release_all_locks"))
      return "this would drop the lock that shows the job to be alive; release your own by name";
    if (at.kind == RB_TOKEN_SYMBOL && at.text[0] == '/' && at.text[1] == '*')
      return "the server would run what this comment holds; write that out, or drop it";
  }
  return changes_reserved_table(sql, effect) ? RESERVED_NAMES : NULL;
}
