#include "device/resource.h"

#include <stdbool.h>
#include <stdlib.h>

#include "support/error.h"

enum { BOTH_REACH = KST_RESOURCE_HOST_REACHES | KST_RESOURCE_DEVICE_REACHES };

static kst_resource pool = {KST_FROM_POOL,
                            "device memory",
                            {.flags = KST_RESOURCE_DEVICE_REACHES | KST_RESOURCE_STREAM_ORDERED}};
static kst_resource device = {
    KST_FROM_DEVICE, "device memory", {.flags = KST_RESOURCE_DEVICE_REACHES}};
static kst_resource pinned = {KST_FROM_PINNED, "pinned memory", {.flags = BOTH_REACH}};
static kst_resource managed = {KST_FROM_MANAGED, "managed memory", {.flags = BOTH_REACH}};

kst_resource *kst_resource_pool(void) { return &pool; }
kst_resource *kst_resource_device(void) { return &device; }
kst_resource *kst_resource_pinned(void) { return &pinned; }
kst_resource *kst_resource_managed(void) { return &managed; }

kst_status kst_resource_create(const kst_allocator *allocator, kst_resource **resource,
                               kst_error *error) {
  KST_REQUIRE(resource, error);
  *resource = NULL;
  KST_REQUIRE(allocator, error);
  kst_allocator given = {.size = sizeof given};
  KST_TRY(kst_read_sized(&given, allocator, error));
  if (!given.allocate || !given.release)
    return kst_fail(error, KST_INVALID, "an allocator needs both `allocate` and `release`");
  if (!(given.flags & BOTH_REACH) ||
      given.flags & ~(uint64_t)(BOTH_REACH | KST_RESOURCE_STREAM_ORDERED))
    return kst_fail_at(
        error, KST_INVALID, "flags",
        "expected KST_RESOURCE_HOST_REACHES, KST_RESOURCE_DEVICE_REACHES or both, and maybe "
        "KST_RESOURCE_STREAM_ORDERED");
  *resource = malloc(sizeof **resource);
  if (!*resource) return kst_fail_memory(error);
  **resource = (kst_resource){KST_FROM_CALLER, "the allocator's memory", given, 1};
  return KST_OK;
}

static bool is_counted(const kst_resource *resource) {
  return resource && resource->kind == KST_FROM_CALLER;
}

kst_resource *kst_resource_retain(kst_resource *resource) {
  if (is_counted(resource)) resource->references++;
  return resource;
}

void kst_resource_free(kst_resource *resource) {
  if (!is_counted(resource) || --resource->references > 0) return;
  if (resource->allocator.destroy) resource->allocator.destroy(resource->allocator.user);
  free(resource);
}

uint64_t kst_resource_flags(const kst_resource *resource) {
  return (resource ? resource : &pool)->allocator.flags;
}
