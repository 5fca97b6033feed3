/* What each architecture can do: the one table behind block sizes, tiles and instruction choice. */
#ifndef KST_DEVICE_TRAITS_H
#define KST_DEVICE_TRAITS_H

#include <stdbool.h>

#include <kstitch/base.h>

#define KST_TRAIT_LIST(X)                                                                          \
  X(sm)                                                                                            \
  X(max_threads_per_block)                                                                         \
  X(max_warps_per_sm)                                                                              \
  X(max_threads_per_sm)                                                                            \
  X(max_blocks_per_sm)                                                                             \
  X(smem_per_sm)                                                                                   \
  X(smem_per_block)                                                                                \
  X(smem_per_block_optin)                                                                          \
  X(smem_reserved_per_block)                                                                       \
  X(regs_per_sm)                                                                                   \
  X(regs_per_block)                                                                                \
  X(max_regs_per_thread)                                                                           \
  X(reg_alloc_unit)                                                                                \
  X(smem_alloc_unit)                                                                               \
  X(sm_subpartitions)                                                                              \
  X(max_resident_grids)                                                                            \
  X(has_redux)                                                                                     \
  X(has_cp_async)                                                                                  \
  X(has_bulk_copy)                                                                                 \
  X(has_clusters)                                                                                  \
  X(has_independent_thread_scheduling)                                                             \
  X(tegra)

typedef struct kst_traits {
#define KST_TRAIT_FIELD(name) int32_t name;
  KST_TRAIT_LIST(KST_TRAIT_FIELD)
#undef KST_TRAIT_FIELD
} kst_traits;

/* X(major, minor) of the NVRTC releases whose architectures the table records, oldest first. They
 * serve for advice only: an installed NVRTC is asked for its own. */
#define KST_NVRTC_RELEASES(X) X(11, 8) X(12, 9) X(13, 0)

typedef struct kst_architecture {
  const char *name, *note;
  kst_traits traits; /* `tegra` is -1 where it is not known */
  struct {
#define KST_RELEASE_FIELD(major, minor) int32_t nvrtc_##major##_##minor;
    KST_NVRTC_RELEASES(KST_RELEASE_FIELD)
#undef KST_RELEASE_FIELD
  };
} kst_architecture;

/* Oldest first; ends with a null name. */
extern const kst_architecture kst_architectures[];

typedef enum kst_code { KST_CODE_CUBIN, KST_CODE_PTX, KST_CODE_SIMULATED } kst_code;

typedef struct kst_target {
  char name[24]; /* "sm_62", "compute_62" or "sim:sm_62" */
  kst_code code;
  kst_traits traits;
} kst_target;

/* NULL for an architecture that is not in the table. */
const kst_architecture *kst_architecture_find(int sm);
const kst_traits *kst_traits_find(int sm);

void kst_target_init(kst_target *target, kst_code code, const kst_traits *traits);

/* Also takes "SM_62", "sm62", "62" and "6.2". */
kst_status kst_target_parse(const char *text, kst_target *target, kst_error *error);

#endif
