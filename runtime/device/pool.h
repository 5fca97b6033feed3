/* A context's pool of stream-ordered memory. A function here that returns int returns a CUresult.
 */
#ifndef KST_DEVICE_POOL_H
#define KST_DEVICE_POOL_H

#include "device/context.h"

/* The context is current. The first call makes the pool. */
int kst_pool_allocate(kst_context *context, uint64_t bytes, kst_cu_stream stream,
                      kst_address *address);

/* For memory that has gone back to the pool. `gone` says that the context has ended. */
void kst_pool_note_release(kst_context *context, uint64_t bytes, bool gone);

void kst_pool_destroy(kst_context *context, kst_cu_pool pool);

#endif
