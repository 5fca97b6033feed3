/* One allocation from a resource, and the ways to give it back that never pull it from under work
 * that is queued or captured. None of those can fail, or allocates. */
#ifndef KST_DEVICE_BLOCK_H
#define KST_DEVICE_BLOCK_H

#include "device/resource.h"
#include "device/visit.h"

typedef struct kst_block {
  kst_address address;
  uint64_t bytes;
  kst_resource *resource;
  kst_context *context;
  struct kst_block *next;
} kst_block;

/* For work queued on the visited stream from now on. `bytes` is not 0, and `alignment` is at most
 * 256. A NULL resource is the pool. */
kst_status kst_block_allocate(kst_visit *visit, kst_resource *resource, uint64_t bytes,
                              uint64_t alignment, kst_block **block, kst_error *error);

/* Gives it back after the work on the visited stream, without waiting. Returns false if that takes
 * kst_blocks_collect. */
bool kst_block_release(kst_visit *visit, kst_block *block);

/* Leaves it for kst_blocks_collect. It takes no lock and makes no driver call. */
void kst_block_discard(kst_block *block);

/* If any blocks are discarded, waits for the context's queued work and releases them. */
void kst_blocks_collect(kst_context *context);

/* Makes the graph that the visited stream is being captured into own the block. Returns a CUresult;
 * after a failure, the block is no longer the caller's either. */
int kst_block_give_to_graph(kst_visit *visit, kst_block *block);

/* Names the capture under way, or is 0 where the driver cannot. Returns a CUresult. */
int kst_capture_id(kst_visit *visit, uint64_t *id);

/* For a capture that has an ID. `end` is called once: after a failure, or when the graph has ended,
 * on a thread of the driver's that may make no driver call. Returns a CUresult. */
int kst_capture_adopt(kst_visit *visit, void *object, void (*end)(void *));

/* Waits for the context, and gives back all memory that nothing uses. Returns a CUresult. */
int kst_blocks_trim(kst_scope *scope);

#endif
