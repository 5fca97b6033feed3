/* Merge sort's launches, for one array or for segments. */
#include "algorithms/sorting.h"

enum { CUTS = KST_SORT_KERNELS, RUNS, WINDOWS };

enum {
  TILE_BYTES = 36864, /* of shared memory */
  /* Blocks for each that is resident, in a pass that may find few segments long enough for it. */
  WAVES = 8
};

void kst_merge_sort_tune(const kst_sorting *sorting, const kst_traits *traits, kst_tuning *tuning) {
  size_t item = sorting->inputs[0]->type->size, words = kst_divide_up(item, 4);
  size_t each = kst_sort_widest(sorting) + (sorting->carried ? sizeof(uint16_t) : 0);
  /* Beside radix sort there is one tile, whose latency is all that counts. An odd strip keeps lanes
   * on different banks. */
  int threads = sorting->radix ? 512 : 256;
  size_t items =
      kst_min(sorting->radix ? 9 : 17, (kst_max(TILE_BYTES / threads / each, 1) - 1) | 1);
  size_t registers = items * (words + !!sorting->carried) + 4 * words + 19;
  if (sorting->segmented) registers += 8;
  if (sorting->radix) registers += 21;
  kst_appetite appetite = {sorting->segmented ? "sort_segments" : "sort_tiles", threads, (int)items,
                           registers, (33 * items + 2) * each + 384};
  kst_tuning_add(tuning, traits, appetite);
  if (sorting->radix) return;
  kst_tuning_add(tuning, traits,
                 (kst_appetite){"merge_cuts", 128, 1, kst_min(80 + 4 * words, 128)});
  appetite.name = "merge_runs";
  kst_tuning_add(tuning, traits, appetite);
  if (sorting->segmented)
    kst_tuning_add(tuning, traits, (kst_appetite){"find_windows", 256, 1, 40});
}

/* Merges that share a tile need a spare thread each, and whole segments need room to stick out. */
uint64_t kst_merge_sort_tile(const kst_call *call) {
  const kst_kernel_tuning *kernel = &call->loaded->tuning.kernels[KST_SORT_TILES];
  return (kernel->threads - kst_max(kernel->threads / 32, KST_WAYS / 2)) * kernel->items;
}

static uint64_t blocks_for(const kst_call *call, int kernel, uint64_t threads) {
  return kst_divide_up(threads, call->loaded->tuning.kernels[kernel].threads);
}

static kst_status find_windows(kst_call *call, kst_sort_parameters *parameters, kst_error *error) {
  const kst_sorting *sorting = call->spec->form;
  uint64_t checking =
      kst_min(blocks_for(call, WINDOWS, sorting->offsets ? parameters->offset_count : 0),
              kst_call_resident_blocks(call, WINDOWS));
  uint64_t blocks = kst_max(blocks_for(call, WINDOWS, parameters->window_count + 1), checking);
  KST_TRY(kst_visit_epoch(&call->visit, &parameters->epoch, error));
  return kst_call_launch(call, WINDOWS, blocks, parameters, error);
}

kst_status kst_merge_sort(kst_call *call, kst_sort_parameters *parameters, kst_error *error) {
  const kst_sorting *sorting = call->spec->form;
  uint64_t tile = kst_merge_sort_tile(call), windows = kst_divide_up(parameters->count, tile);
  uint64_t longest = sorting->length ? parameters->length : parameters->count;
  for (uint64_t width = tile; width < longest; width *= KST_WAYS) parameters->passes++;
  parameters->tile = (int64_t)tile;
  parameters->window_count = (int64_t)windows;

  uint64_t merges = parameters->passes ? windows * (1 + sorting->segmented) : 0;
  uint64_t window_bytes = sorting->segmented ? (windows + 1) * sizeof(kst_window) : 0;
  kst_needs needs = {window_bytes + merges * sizeof(kst_merge),
                     merges ? windows + 1 : sorting->segmented};
  KST_TRY(kst_sort_begin(call, parameters, (kst_sides){merges > 0, KST_EITHER_SIDE}, needs, error));
  if (call->extent) return KST_OK;
  parameters->windows = (kst_window *)call->visit.scratch;
  parameters->merges = (kst_merge *)(call->visit.scratch + window_bytes);
  parameters->counters = (unsigned long long *)call->visit.counters;

  if (sorting->segmented) KST_TRY(find_windows(call, parameters, error));
  if (windows) KST_TRY(kst_call_launch(call, KST_SORT_TILES, windows, parameters, error));
  /* A warp cuts sooner than a thread does, but reads much more. */
  uint64_t teams = call->loaded->tuning.kernels[CUTS].threads;
  parameters->together = windows <= 2 * teams / 32 * kst_call_resident_blocks(call, CUTS);
  if (parameters->together) teams /= 32;
  for (parameters->run_tiles = 1; parameters->pass < parameters->passes;
       parameters->pass++, parameters->run_tiles *= KST_WAYS) {
    /* An odd grid gives each block both kinds of a window's merges. */
    uint64_t blocks = sorting->segmented
                          ? kst_min(merges, WAVES * kst_call_resident_blocks(call, RUNS) | 1)
                          : merges;
    KST_TRY(kst_visit_epoch(&call->visit, &parameters->epoch, error));
    KST_TRY(kst_call_launch(call, CUTS, kst_divide_up(windows, teams - 1), parameters, error));
    KST_TRY(kst_call_launch(call, RUNS, blocks, parameters, error));
  }
  return kst_sort_end(call, parameters, error);
}
