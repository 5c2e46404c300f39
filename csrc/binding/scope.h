/* The engine's host, in Lua. Everything runs under `rb_protect`, so no Lua error unwinds through a
 * transaction. Components are called from C; the rest is asked of rebatch/scope.lua. */
#ifndef REBATCH_BINDING_SCOPE_H
#define REBATCH_BINDING_SCOPE_H

#include "binding/database.h"
#include "binding/table_plan.h"
#include "engine/host.h"

struct rb_host {
  lua_State *L;
  int session; /* where the run's rebatch.Session is on the stack */
};

struct rb_scope {
  rb_host *host;
  int reference; /* in the registry, to its rebatch.Scope */
  rb_lua_db *db;

  /* The chunk in hand. */
  size_t kept;
  rb_records *records;    /* if the reader is built in */
  const rb_value *record; /* the one last read from it */
  rb_table_plan *plan;    /* if items go straight to `rows` */
  rb_rows *rows;
  bool has_processor;
};

/* A protected body finds its data and the rebatch.Scope at these stack indexes. */
enum { RB_DATA = 1, RB_SCOPE };

/* The numbered fields of a rebatch.Scope. The components are at their role + 1. */
enum { RB_CTX = RB_ROLE_COUNT + 1, RB_STATES, RB_ITEMS, RB_ITEM, RB_RECORD_KEYS };

/* protect.c */
bool rb_protect(rb_scope *scope, lua_CFunction body, void *data, rb_error *error);
/* Pushes the error object that `failure` was made from, or else a new one. */
void rb_push_failure(lua_State *L, const rb_error *failure);

/* components.c */
void rb_add_component_calls(rb_host_calls *calls);
/* scope.c */
void rb_add_scope_calls(rb_host_calls *calls);

#endif
