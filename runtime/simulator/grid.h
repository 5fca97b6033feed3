/* Runs one launch: which thread runs next, and where threads meet. */
#ifndef KST_SIMULATOR_GRID_H
#define KST_SIMULATOR_GRID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "templates/simulator/link.h"

/* Fresh memory's bytes: as any integer or float they are far from the usual values. */
enum { KST_POISON = 0xfb, KST_REASON_BYTES = 512 };

typedef struct kst_grid {
  const kst_simulator_kernel *kernel;
  void *parameters[2];
  unsigned blocks, threads, resident_blocks;
  size_t shared_limit;
  uint64_t seed;                 /* 0 runs threads and blocks in order */
  char reason[KST_REASON_BYTES]; /* written if the kernel is stopped */
} kst_grid;

/* Returns a CUresult. One grid runs at a time in the process. */
int kst_grid_run(kst_grid *grid);

#endif
