#include "device/pool.h"

/* The pool keeps up to this part of the device's memory for reuse. With the driver's default it
 * would give all back at every synchronisation, and take milliseconds to map it again. */
enum { KEEPS_ONE_IN = 8, STEP_BYTES = 64 << 20 };

static int set_threshold(kst_context *context, kst_cu_pool pool) {
  uint64_t threshold = context->pool_in_use + context->device_bytes / KEEPS_ONE_IN;
  return context->driver->cuMemPoolSetAttribute(pool, KST_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                                &threshold);
}

static int open_pool(kst_context *context, kst_cu_pool *pool) {
  *pool = context->pool;
  if (*pool) return 0;
  const kst_driver *driver = context->driver;
  kst_cu_pool_properties properties = {.allocation_type = KST_CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location_type = KST_CU_MEM_LOCATION_TYPE_DEVICE,
                                       .device = context->device_id};
  size_t unused = 0, total = 0;
  kst_cu_pool made = NULL;
  int result = driver->cuMemGetInfo(&unused, &total);
  if (!result) result = driver->cuMemPoolCreate(&made, &properties);
  if (result) return result;
  context->device_bytes = total;
  result = set_threshold(context, made);
  if (!result && atomic_compare_exchange_strong(&context->pool, pool, made))
    *pool = made;
  else
    driver->cuMemPoolDestroy(made);
  return result;
}

/* A pool belongs to the device, and so outlives the context. */
void kst_pool_destroy(kst_context *context, kst_cu_pool pool) {
  kst_scope scope;
  int result = kst_scope_enter(&scope, context);
  if (result != KST_CUDA_ERROR_NOT_INITIALIZED) {
    kst_scope_relax(&scope);
    context->driver->cuMemPoolDestroy(pool);
  }
  kst_scope_leave(&scope);
}

/* The driver's threshold counts memory in use too, so it has to follow that. If it cannot be set,
 * the pool only keeps more or less than it should. */
static void count_in_use(kst_context *context, uint64_t added, bool gone) {
  uint64_t before = atomic_fetch_add(&context->pool_in_use, added), now = before + added;
  kst_cu_pool pool = context->pool;
  if (before / STEP_BYTES != now / STEP_BYTES && pool && !gone) (void)set_threshold(context, pool);
}

int kst_pool_allocate(kst_context *context, uint64_t bytes, kst_cu_stream stream,
                      kst_address *address) {
  kst_cu_pool pool = NULL;
  int result = open_pool(context, &pool);
  /* A pool would first take all the device's memory, which is slow and starves others. */
  if (!result && bytes > context->device_bytes) return KST_CUDA_ERROR_OUT_OF_MEMORY;
  if (!result) result = context->driver->cuMemAllocFromPoolAsync(address, bytes, pool, stream);
  if (!result) count_in_use(context, bytes, false);
  return result;
}

void kst_pool_note_release(kst_context *context, uint64_t bytes, bool gone) {
  count_in_use(context, -bytes, gone);
}
