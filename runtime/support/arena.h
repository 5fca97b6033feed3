/* Allocations that are released together. */
#ifndef KST_SUPPORT_ARENA_H
#define KST_SUPPORT_ARENA_H

#include "support/error.h"

/* Starts zeroed. */
typedef struct kst_arena {
  struct kst_arena_block *newest;
} kst_arena;

/* Zeroed, or NULL. */
void *kst_arena_allocate(kst_arena *arena, size_t size);
char *kst_arena_copy(kst_arena *arena, const char *bytes, size_t length);
char *kst_arena_format(kst_arena *arena, const char *format, ...) KST_PRINTF(2);
void kst_arena_release(kst_arena *arena);

#endif
