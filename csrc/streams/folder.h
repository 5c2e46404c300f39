/* What an inbox does to local files besides reading them. Every error here is fatal. */
#ifndef REBATCH_STREAMS_FOLDER_H
#define REBATCH_STREAMS_FOLDER_H

#include "base/error.h"

typedef struct rb_file_facts {
  bool is_file;
  char stamp[96];   /* its size, times and inode */
  bool is_reliable; /* any later change would give it another stamp */
  double age_seconds;
} rb_file_facts;

bool rb_file_look(const char *path, rb_file_facts *facts, rb_error *error);
/* Makes the folders that an absolute path of a file needs, durably. */
bool rb_make_folders(const char *path, rb_error *error);
/* Renames durably, unless `path` is gone or `target` is taken. Both are absolute. */
bool rb_file_move(const char *path, const char *target, bool *moved, rb_error *error);

#endif
