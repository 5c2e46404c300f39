#include "formats/xml/metered.h"

#include <malloc.h>
#include <stdlib.h>

/* expat's allocator takes no context, so each entry into expat names its payer here. */
static _Thread_local rb_metered *payer;

static void *resize(void *memory, size_t size) {
  size_t available = payer->left + malloc_usable_size(memory);
  payer->is_spent |= size > available;
  void *resized = size > available ? NULL : realloc(memory, size ? size : 1);
  size_t used = malloc_usable_size(resized);
  if (resized) payer->left = used < available ? available - used : 0;
  return resized;
}

static void *take(size_t size) {
  return resize(NULL, size);
}

static void give_back(void *memory) {
  payer->left += malloc_usable_size(memory);
  free(memory);
}

bool rb_metered_start(rb_metered *self, const char *encoding, size_t most_bytes, void *context,
                      rb_error *error) {
  static const XML_Memory_Handling_Suite allocator = {take, resize, give_back};
  rb_metered_free(self);
  self->left = most_bytes;
  payer = self;
  self->expat = XML_ParserCreate_MM(encoding, &allocator, NULL);
  payer = NULL;
  if (!self->expat) return rb_fail_memory(error);
  XML_SetUserData(self->expat, context);
  return true;
}

enum XML_Status rb_metered_parse(rb_metered *self, const char *text, size_t length, bool is_last) {
  payer = self;
  enum XML_Status status = XML_Parse(self->expat, text, (int)length, is_last);
  payer = NULL;
  return status;
}

enum XML_Status rb_metered_resume(rb_metered *self) {
  payer = self;
  enum XML_Status status = XML_ResumeParser(self->expat);
  payer = NULL;
  return status;
}

void rb_metered_free(rb_metered *self) {
  payer = self;
  XML_ParserFree(self->expat);
  payer = NULL;
  *self = (rb_metered){0};
}
