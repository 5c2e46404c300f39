/* The engine's tables, and the version of their format. docs/contributing/architecture.md describes
 * them. */
#ifndef REBATCH_REPOSITORY_SCHEMA_H
#define REBATCH_REPOSITORY_SCHEMA_H

#include "repository/model.h"

typedef struct rb_repository {
  rb_db *db;
  char id[33]; /* random hex digits; empty while the database holds no repository */
} rb_repository;

/* Checks the format and reads the id. With `create`, it makes the tables if they are missing.
 * A current repository is not written, nor is one of a newer format, which is refused. */
bool rb_repository_load(rb_repository *repository, bool create, rb_error *error);
/* Makes the tables that a step's database needs, or migrates any database of format 1. */
bool rb_prepare_target(rb_db *db, rb_error *error);
/* Whether that has been done. It writes nothing. */
bool rb_is_prepared(rb_db *db, bool *is_current, rb_error *error);

#endif
