#include "device/block.h"

#include <inttypes.h>
#include <stdlib.h>

#include "device/pool.h"
#include "device/stream.h"

static int take(kst_block *block, uint64_t alignment, kst_cu_stream stream) {
  const kst_driver *driver = block->context->driver;
  const kst_allocator *allocator = &block->resource->allocator;
  void *data = NULL;
  int result = 0;
  switch (block->resource->kind) {
  case KST_FROM_POOL:
    return kst_pool_allocate(block->context, block->bytes, stream, &block->address);
  case KST_FROM_DEVICE: return driver->cuMemAlloc(&block->address, block->bytes);
  case KST_FROM_MANAGED:
    return driver->cuMemAllocManaged(&block->address, block->bytes, KST_CU_MEM_ATTACH_GLOBAL);
  case KST_FROM_PINNED:
    result = driver->cuMemHostAlloc(&data, block->bytes,
                                    KST_CU_MEMHOSTALLOC_PORTABLE | KST_CU_MEMHOSTALLOC_DEVICEMAP);
    break;
  case KST_FROM_CALLER:
    data = allocator->allocate(allocator->user, block->bytes, alignment, stream);
    result = data ? 0 : KST_CUDA_ERROR_OUT_OF_MEMORY;
    break;
  }
  block->address = kst_address_of(data);
  return result;
}

static void forget(kst_block *block, bool gone) {
  if (block->resource->kind == KST_FROM_POOL)
    kst_pool_note_release(block->context, block->bytes, gone);
  kst_resource_free(block->resource);
  free(block);
}

static void return_to_caller(kst_block *block, kst_cu_stream stream) {
  const kst_allocator *allocator = &block->resource->allocator;
  allocator->release(allocator->user, kst_pointer_to(block->address), block->bytes, stream);
}

static void push(_Atomic(kst_block *) *list, kst_block *block) {
  kst_block *head = *list;
  do block->next = head;
  while (!atomic_compare_exchange_weak(list, &head, block));
}

/* Pool memory that outlived its context, and waits for another to be current. */
static _Atomic(kst_block *) stranded;

/* No work uses the block. A context that is gone has taken its own memory along. */
static void release_now(kst_block *block, bool gone) {
  const kst_driver *driver = block->context->driver;
  int result = 0;
  if (block->resource->kind == KST_FROM_CALLER)
    return_to_caller(block, NULL);
  else if (block->resource->kind == KST_FROM_PINNED && !gone)
    driver->cuMemFreeHost(kst_pointer_to(block->address));
  else if (block->resource->kind == KST_FROM_POOL || !gone)
    result = driver->cuMemFree(block->address);
  if (gone &&
      (result == KST_CUDA_ERROR_INVALID_CONTEXT || result == KST_CUDA_ERROR_CONTEXT_IS_DESTROYED))
    push(&stranded, block);
  else
    forget(block, gone);
}

static void release_stranded(const kst_driver *driver) {
  if (!stranded) return;
  for (kst_block *block = atomic_exchange(&stranded, NULL), *next = NULL; block; block = next) {
    next = block->next;
    if (block->context->driver == driver)
      release_now(block, true);
    else
      push(&stranded, block);
  }
}

kst_status kst_block_allocate(kst_visit *visit, kst_resource *resource, uint64_t bytes,
                              uint64_t alignment, kst_block **block, kst_error *error) {
  kst_context *context = visit->scope.context;
  if (!resource) resource = kst_resource_pool();
  /* A pool's allocation would be captured, and have no memory until the graph runs. */
  if (resource->kind == KST_FROM_POOL && (!context->has_pools || visit->capturing))
    resource = kst_resource_device();
  kst_block *spare = resource->kind == KST_FROM_POOL ? kst_spares_take(visit, bytes) : NULL;
  if (spare) {
    *block = spare;
    return KST_OK;
  }
  kst_block *made = malloc(sizeof *made);
  if (!made) return kst_fail_memory(error);
  *made = (kst_block){.bytes = bytes, .resource = resource, .context = context};
  int result = kst_scope_relax(&visit->scope);
  if (!result) release_stranded(context->driver);
  if (!result) result = take(made, alignment, visit->stream->handle);
  if (result == KST_CUDA_ERROR_OUT_OF_MEMORY && (context->discarded || context->pool) &&
      kst_blocks_trim(&visit->scope) == 0)
    result = take(made, alignment, visit->stream->handle);
  if (result) free(made);
  if (result == KST_CUDA_ERROR_OUT_OF_MEMORY)
    return kst_fail(error, KST_NO_MEMORY,
                    "cannot allocate %" PRIu64 " bytes: %s ran out; free some, or work in parts",
                    bytes, resource->memory);
  if (result) return kst_context_fail(context, result, "allocate memory", error);
  kst_resource_retain(resource);
  if (made->address % alignment != 0) {
    release_now(made, false);
    return kst_fail(error, KST_INVALID,
                    "the allocator gave memory that is not aligned to %" PRIu64 " bytes, as asked",
                    alignment);
  }
  *block = made;
  return KST_OK;
}

void kst_block_discard(kst_block *block) {
  if (block) push(&block->context->discarded, block);
}

bool kst_block_release(kst_visit *visit, kst_block *block) {
  if (visit->capturing) {
    kst_block_give_to_graph(visit, block);
    return true;
  }
  kst_cu_stream stream = visit->stream->handle;
  bool ordered = block->resource->allocator.flags & KST_RESOURCE_STREAM_ORDERED &&
                 kst_scope_relax(&visit->scope) == 0;
  if (ordered && block->resource->kind == KST_FROM_CALLER)
    return_to_caller(block, stream ? stream : KST_CU_STREAM_LEGACY);
  else if (ordered)
    ordered = visit->scope.driver->cuMemFreeAsync(block->address, stream) == 0;
  if (ordered)
    forget(block, false);
  else
    kst_block_discard(block);
  return ordered;
}

void kst_blocks_collect(kst_context *context) {
  kst_block *block = atomic_exchange(&context->discarded, NULL);
  if (!block) return;
  kst_scope scope;
  int result = kst_scope_enter(&scope, context);
  if (!result) result = kst_scope_drain(&scope);
  bool gone = result == KST_CUDA_ERROR_CONTEXT_IS_DESTROYED;
  if (gone) kst_scope_relax(&scope);
  for (kst_block *next = NULL; block; block = next) {
    next = block->next;
    if (!result || gone)
      release_now(block, gone);
    else
      kst_block_discard(block);
  }
  kst_scope_leave(&scope);
}

int kst_blocks_trim(kst_scope *scope) {
  kst_spares_discard(scope->context);
  kst_blocks_collect(scope->context);
  kst_cu_pool pool = scope->context->pool;
  int result = kst_scope_drain(scope);
  if (!result) release_stranded(scope->driver);
  return result || !pool ? result : scope->driver->cuMemPoolTrimTo(pool, 0);
}

/* The driver has both of these from CUDA 11.3 on. */
static bool graphs_can_own(const kst_driver *driver) {
  return driver->cuStreamGetCaptureInfo && driver->cuUserObjectCreate;
}

static int read_capture(kst_visit *visit, uint64_t *id, kst_cu_graph *graph) {
  int state = 0;
  int result = visit->scope.driver->cuStreamGetCaptureInfo(visit->stream->handle, &state, id, graph,
                                                           NULL, NULL);
  if (result || state == KST_CU_STREAM_CAPTURE_STATUS_ACTIVE) return result;
  return KST_CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

int kst_capture_id(kst_visit *visit, uint64_t *id) {
  *id = 0;
  return graphs_can_own(visit->scope.driver) ? read_capture(visit, id, NULL) : 0;
}

int kst_capture_adopt(kst_visit *visit, void *object, void (*end)(void *)) {
  const kst_driver *driver = visit->scope.driver;
  uint64_t id = 0;
  kst_cu_graph graph = NULL;
  kst_cu_user_object owner = NULL;
  int result = read_capture(visit, &id, &graph);
  if (!result)
    result =
        driver->cuUserObjectCreate(&owner, object, end, 1, KST_CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  if (result) {
    end(object);
    return result;
  }
  result = driver->cuGraphRetainUserObject(graph, owner, 1, KST_CU_GRAPH_USER_OBJECT_MOVE);
  if (result) driver->cuUserObjectRelease(owner, 1);
  return result;
}

static void graph_ended(void *block) { kst_block_discard(block); }

int kst_block_give_to_graph(kst_visit *visit, kst_block *block) {
  if (graphs_can_own(visit->scope.driver)) return kst_capture_adopt(visit, block, graph_ended);
  push(&visit->scope.context->kept, block);
  return 0;
}
