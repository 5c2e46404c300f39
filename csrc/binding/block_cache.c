#include "binding/block_cache.h"

#include <stdbool.h>

#ifdef __SANITIZE_ADDRESS__
enum { MOST_BYTES = 0 }; /* a cached block would hide a use after free */
#else
enum { MOST_BYTES = 2 << 20 };
#endif

static bool is_cached_size(size_t size) {
  return size >= sizeof(void *) && size <= RB_LARGEST_CACHED_BLOCK;
}

static void *allocate(void *data, void *block, size_t old_size, size_t size) {
  rb_block_cache *cache = data;
  if (!block && is_cached_size(size) && cache->free_lists[size]) {
    block = cache->free_lists[size];
    cache->free_lists[size] = *(void **)block;
    cache->bytes -= size;
    return block;
  }
  if (block && size == 0 && is_cached_size(old_size) && cache->bytes + old_size <= MOST_BYTES) {
    *(void **)block = cache->free_lists[old_size];
    cache->free_lists[old_size] = block;
    cache->bytes += old_size;
    return NULL;
  }
  return cache->original(cache->original_data, block, old_size, size);
}

void rb_block_cache_install(lua_State *L, rb_block_cache *cache) {
  *cache = (rb_block_cache){0};
  cache->original = lua_getallocf(L, &cache->original_data);
  lua_setallocf(L, allocate, cache);
}

void rb_block_cache_remove(lua_State *L, rb_block_cache *cache) {
  lua_setallocf(L, cache->original, cache->original_data);
  for (size_t size = 0; size <= RB_LARGEST_CACHED_BLOCK; size++) {
    while (cache->free_lists[size]) {
      void *block = cache->free_lists[size];
      cache->free_lists[size] = *(void **)block;
      cache->original(cache->original_data, block, size, 0);
    }
  }
}
