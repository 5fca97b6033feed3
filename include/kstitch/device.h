/* The devices that a library sees, real or simulated, and the memory that a pointer is in. These
 * calls open the driver, but make no context. */
#ifndef KSTITCH_DEVICE_H
#define KSTITCH_DEVICE_H

#include "library.h"

typedef struct kst_device_info {
  size_t size;
  char name[256];
  char target[24]; /* what its kernels are compiled for, such as "sm_90" or "sim:sm_62" */
  int32_t sm;      /* its architecture: 90 for sm_90 */
  int32_t multiprocessors;
  int32_t driver_version; /* of CUDA, as 1000 * major + 10 * minor */
  int32_t simulated;
} kst_device_info;

/* Devices are numbered from 0. No driver, or no GPU, is KST_NO_DEVICE. */
KST_API kst_status kst_device_count(kst_library *library, int32_t *count, kst_error *error);
KST_API kst_status kst_device_describe(kst_library *library, int32_t device, kst_device_info *info,
                                       kst_error *error);

typedef enum kst_memory_kind {
  KST_MEMORY_HOST, /* all that the driver does not know; only simulated devices reach it */
  KST_MEMORY_PINNED,
  KST_MEMORY_MANAGED,
  KST_MEMORY_DEVICE
} kst_memory_kind;

typedef struct kst_location {
  kst_memory_kind kind;
  int32_t device; /* for device memory; else -1 */
} kst_location;

KST_API kst_status kst_pointer_locate(kst_library *library, const void *pointer,
                                      kst_location *location, kst_error *error);

#endif
