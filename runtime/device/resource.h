/* Where memory comes from. */
#ifndef KST_DEVICE_RESOURCE_H
#define KST_DEVICE_RESOURCE_H

#include <stdatomic.h>

#include <kstitch/memory.h>

struct kst_resource {
  enum { KST_FROM_POOL, KST_FROM_DEVICE, KST_FROM_PINNED, KST_FROM_MANAGED, KST_FROM_CALLER } kind;
  const char *memory;      /* its name in messages */
  kst_allocator allocator; /* a static resource has only the flags */
  atomic_size_t references;
};

/* Released with kst_resource_free. NULL stays NULL. */
kst_resource *kst_resource_retain(kst_resource *resource);

#endif
