/* The engine's host, in Lua. Everything runs under `rb_protect`, so no Lua error unwinds through a
 * transaction. Components are called from C; the rest is asked of rebatch/run/calls.lua. */
#ifndef REBATCH_BINDING_SCOPE_H
#define REBATCH_BINDING_SCOPE_H

#include "binding/database.h"
#include "binding/items.h"
#include "engine/host.h"
#include "engine/secrets.h"

struct rb_host {
  lua_State *L;
  int session; /* in the registry, to the run's rebatch.Session */
  const rb_secrets *secrets;
};

struct rb_scope {
  rb_host *host;
  rb_lua_db *db;
  const char *step;
  int reference; /* in the registry, to its slots */
  bool has_doubted_digits;
  bool has_blobs; /* in the chunk in hand */

  /* The chunk in hand. */
  rb_batch *batch;
  uint64_t generation;
  const rb_record *record; /* last read, for as long as it is the item in hand */
  size_t most_held;        /* RB_ITEMS has nothing beyond so many */
  size_t handed;           /* writers have had none of the items from this one on */
  size_t placed;           /* so many are in RB_PLACES */

  /* source.c */
  rb_source source;
  rb_source *native; /* the reader in use, if it is one */
  bool has_reader;   /* RB_READER_IN_USE is set */
  bool tells_origin;
  const rb_file *file;            /* the last that a Lua reader named, in the batch */
  const rb_schema *inner_schema;  /* of the last record that a Lua reader took from a native one, */
  const rb_schema *copied_schema; /* and its copy in the batch */
  uint64_t inner_generation;

  /* stage.c */
  rb_stage stage;
  enum { RB_NO_PROCESSOR, RB_PROCESSES, RB_TRANSFORMS } processing;
  bool finishes;
  bool has_rules;
  bool has_fields;
  bool is_function;
  bool is_emitting;
  bool view_is_clean; /* the table that the processor got last can serve again */
  bool has_assigned_hidden;
  size_t items_before; /* the call that may emit */
  int top;             /* of the shield's stack, between records */
  bool is_pristine;    /* the record last read has not been processed yet */
  bool may_repeat;     /* one table could be two of the items */
  size_t memory_at_start;
  const rb_schema *keyed; /* whose names are on the shield's stack, and that `hidden` is for */
  bool *hidden;
  rb_taker taker;

  /* origins.c: the last that were unpacked into the batch, and what they were made from */
  uint64_t unpacked_generation;
  const rb_schema *unpacked_schema;
  rb_value packed_schema;

  /* sink.c */
  rb_sink sink;
  bool takes_rows;
  rb_sink **sinks; /* the native ones that the batch is bound to; NULL if Lua must deliver it */
  size_t sink_count;
};

/* The scope of which `pointer` is the field `member`. */
#define RB_SCOPE_OF(pointer, member) ((rb_scope *)((char *)(pointer)-offsetof(rb_scope, member)))

/* A protected body finds its data and the scope's slots at these stack indexes. */
enum { RB_DATA = 1, RB_SLOTS };

/* What a scope keeps alive. The components come first, at their role + 1. */
enum {
  RB_CALLS = RB_ROLE_COUNT + 1,
  RB_SCOPE, /* its rebatch.Scope */
  RB_CTX,
  RB_READER_IN_USE,
  RB_ITEM,      /* that a Lua reader gave last */
  RB_ITEM_COPY, /* to undo a processor's changes to it */
  RB_ITEMS,     /* those of the batch that are held */
  RB_PLACES,    /* their indexes, by address */
  RB_BLOBS,
  RB_POSITIONS,      /* the taker's */
  RB_FIELDS,         /* the set of the step's `fields` */
  RB_VIEW_METATABLE, /* of the table in which the processor gets those */
  RB_ORIGINS,        /* of the items that have been traced, by item */
  RB_FAILURE,        /* that the referee is asked about */
  RB_FAILED_ITEM,    /* that it is asked to skip */
  RB_SINKS,
};

/* protect.c */
bool rb_protect(rb_scope *scope, lua_CFunction body, void *data, rb_error *error);
/* The scope whose callback is executing on this thread, or NULL. */
rb_scope *rb_lua_current_scope(void);
/* Pushes a function of calls.lua, and its first argument. */
void rb_lua_begin_call(lua_State *L, const char *name);
/* Pushes the error object that `failure` was made from, or else a new one. */
void rb_push_failure(lua_State *L, const rb_error *failure);

/* Pushes one of the scope's slots, outside a protected body too. */
void rb_lua_push_slot(lua_State *L, const rb_scope *scope, int slot);

/* origins.c */
/* A record in the batch in hand, made from the rebatch.Origin at `index`. */
const rb_record *rb_lua_to_record(lua_State *L, rb_scope *scope, int index);
/* The same for the origin that the item at `index` has been traced to. NULL if there is none. */
const rb_record *rb_lua_find_traced(lua_State *L, rb_scope *scope, int index);

/* components.c */
/* Pushes what to call, and `self` for a method. Returns how many arguments that makes, or -1 with
 * nothing pushed if there is no such method. A plain function stands for the main method. */
int rb_lua_push_method(lua_State *L, int slot, const char *name, bool is_main);
/* Adds ctx and calls. Leaves one result, and returns how many there were. `nil, err` raises. */
int rb_lua_finish_call(lua_State *L, int arguments);
void rb_add_component_calls(rb_host_calls *calls);

/* scope.c */
void rb_add_scope_calls(rb_host_calls *calls);

/* The adapters. Each reads what it needs from the table of traits on top. */
void rb_lua_adapt_source(lua_State *L, rb_scope *scope);
void rb_lua_adapt_stage(lua_State *L, rb_scope *scope);
void rb_lua_adapt_sink(lua_State *L, rb_scope *scope);
/* source.c: gives a record the file, line and text of the rebatch.Origin at `index`. */
void rb_lua_read_origin(lua_State *L, rb_scope *scope, int index, rb_record *record);
/* stage.c: pushes the record last read, as its reader gave it. */
void rb_lua_push_record(lua_State *L, rb_scope *scope);

/* stage.c: its address is rebatch.HELD. */
extern char rb_lua_held;

#endif
