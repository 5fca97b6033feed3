/* Architectures, their traits, and the compilers that build for them.
 *
 * A target is "sm_62" (a cubin), "compute_62" (PTX) or "sim:sm_62" (for the simulator). "SM_62",
 * "sm62", "62" and "6.2" all mean "sm_62". */
#ifndef KSTITCH_TARGET_H
#define KSTITCH_TARGET_H

#include "library.h"

/* The architectures in the table, oldest first, as "sm_50". Static; NULL past the last. */
KST_API const char *kst_architecture_name(size_t index);

typedef struct kst_target_info {
  size_t size;
  char name[24];    /* in its normal spelling */
  const char *note; /* which of its traits are uncertain, or ""; static */
} kst_target_info;

KST_API kst_status kst_target_describe(const char *target, kst_target_info *info, kst_error *error);

/* "sm", "max_threads_per_block" and so on. Static; NULL past the last. The last few, such as
 * "nvrtc_12_9", say whether that release of NVRTC knows the architecture, installed or not. */
KST_API const char *kst_trait_name(size_t index);

/* Sizes are in bytes, and yes and no are 1 and 0. A value that is not known is -1. */
KST_API kst_status kst_target_trait(const char *target, const char *trait, int64_t *value,
                                    kst_error *error);

typedef struct kst_compiler_info {
  size_t size;
  char path[4096];      /* of the NVRTC library */
  char problem[512];    /* why it cannot be opened, or ""; if set, the fields below are empty */
  char build_id[48];    /* tells patch releases apart */
  int32_t major, minor; /* its CUDA version */
  uint32_t architecture_count;
  int32_t architectures[64]; /* those that it knows, oldest first: 62 stands for sm_62 */
  char linker_path[4096];    /* of the nvJitLink that would link its LTO-IR, or "" */
} kst_compiler_info;

/* The NVRTC libraries that the options name or the search finds, newest first. Counting opens none
 * of them; describing opens that one. */
KST_API kst_status kst_compiler_count(kst_library *library, size_t *count, kst_error *error);
KST_API kst_status kst_compiler_describe(kst_library *library, size_t index,
                                         kst_compiler_info *info, kst_error *error);

#endif
