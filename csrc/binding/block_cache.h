/* Each item makes a few small Lua objects that die at once, and malloc is slow to take them back in
 * the bursts that the collector frees them in, more so once the process has a second thread. For
 * the length of a run, this keeps such blocks for the next objects of the same size.
 *
 * Every block is still the original allocator's, so the cache can come and go at any time. */
#ifndef REBATCH_BINDING_BLOCK_CACHE_H
#define REBATCH_BINDING_BLOCK_CACHE_H

#include <lua.h>

enum { RB_LARGEST_CACHED_BLOCK = 400 };

typedef struct rb_block_cache {
  lua_Alloc original;
  void *original_data;
  size_t bytes;
  void *free_lists[RB_LARGEST_CACHED_BLOCK + 1]; /* by size; a free block points to the next */
} rb_block_cache;

void rb_block_cache_install(lua_State *L, rb_block_cache *cache);
void rb_block_cache_remove(lua_State *L, rb_block_cache *cache);

#endif
