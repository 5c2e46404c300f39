#include "base/machine.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void rb_append_host_name(rb_buffer *out) {
  char name[256] = "";
  gethostname(name, sizeof name - 1);
  rb_buffer_append_text(out, name);
}

void rb_append_operator(rb_buffer *out) {
  const struct passwd *user = getpwuid(getuid());
  if (user) {
    rb_buffer_format(out, "%s@", user->pw_name);
  } else {
    rb_buffer_format(out, "%u@", (unsigned)getuid());
  }
  rb_append_host_name(out);
}

/* `resolved` has no final slash, so the root is empty. */
static void descend(rb_buffer *resolved, const char *name, size_t length) {
  if (length == 0 || (length == 1 && name[0] == '.')) return;
  if (length == 2 && name[0] == '.' && name[1] == '.') {
    const char *slash = strrchr(rb_buffer_text(resolved), '/');
    if (slash) rb_buffer_truncate(resolved, (size_t)(slash - resolved->data));
    return;
  }
  rb_buffer_append_byte(resolved, '/');
  rb_buffer_append(resolved, name, length);
  char *real = realpath(rb_buffer_text(resolved), NULL);
  if (real) rb_buffer_set(resolved, real[1] ? real : "");
  free(real);
}

void rb_append_absolute_path(rb_buffer *out, const char *path) {
  rb_buffer resolved = {0};
  char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
  if (folder && folder[1]) rb_buffer_set(&resolved, folder);
  free(folder);
  while (*path) {
    size_t length = strcspn(path, "/");
    descend(&resolved, path, length);
    path += length + (path[length] == '/');
  }
  rb_buffer_append_text(out, resolved.length ? resolved.data : "/");
  out->failed = out->failed || resolved.failed;
  rb_buffer_free(&resolved);
}
