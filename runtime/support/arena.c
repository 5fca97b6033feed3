#include "support/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct kst_arena_block {
  struct kst_arena_block *older;
  max_align_t data[];
};

void *kst_arena_allocate(kst_arena *arena, size_t size) {
  struct kst_arena_block *block = calloc(1, sizeof *block + size);
  if (!block) return NULL;
  block->older = arena->newest;
  arena->newest = block;
  return block->data;
}

char *kst_arena_copy(kst_arena *arena, const char *bytes, size_t length) {
  char *copy = kst_arena_allocate(arena, length + 1);
  return copy ? memcpy(copy, bytes, length) : NULL;
}

char *kst_arena_format(kst_arena *arena, const char *format, ...) {
  va_list values;
  va_start(values, format);
  size_t size = (size_t)vsnprintf(NULL, 0, format, values) + 1;
  va_end(values);
  char *text = kst_arena_allocate(arena, size);
  if (!text) return NULL;
  va_start(values, format);
  vsnprintf(text, size, format, values);
  va_end(values);
  return text;
}

void kst_arena_release(kst_arena *arena) {
  while (arena->newest) {
    struct kst_arena_block *block = arena->newest;
    arena->newest = block->older;
    free(block);
  }
}
