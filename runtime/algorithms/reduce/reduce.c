/* reduce: one launch, in which the last block joins the blocks' results. Rows are reduced as one
 * segment of a fixed length. */
#include "algorithms/pieces/outlining.h"
#include "algorithms/reduce/segmented_reduce.h"

#include "templates/algorithms/reduce/reduce.h"

static kst_status declare(kst_spec *spec, kst_node *root, kst_error *error) {
  kst_reduce_config *self = spec->config;
  spec->takes_rows = true;
  KST_TRY(kst_reduction_declare_with(spec, root, KST_REDUCTION_PARTS, &self->reduction, error));
  kst_output_set_single(spec, self->reduction.output);
  KST_TRY(kst_outlining_declare(spec, error));
  KST_TRY(kst_segments_declare_whole(spec, error));
  return kst_reduce_declare_rows(spec, error);
}

static kst_demand tune(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  const kst_reduction *reduction = &((const kst_reduce_config *)spec->config)->reduction;
  if (!kst_reduce_has_item_kernels(spec)) return KST_UNUSED_KERNEL;
  kst_demand demand = kst_reduction_demand(reduction, 32);
  demand.threads = 512;
  demand.registers += 28;
  demand.shared_bytes = reduction->accumulator->size + 8;
  return demand;
}

static const kst_kernel reduce = {.name = "reduce",
                                  .variant = "large",
                                  .file = "templates/algorithms/reduce/reduce.cuh",
                                  .function = "reduce::reduce",
                                  KST_PARAMETERS(kst_reduce_parameters),
                                  .tune = tune};
static const kst_kernel *const kernels[] = {&kst_reduce_by_blocks,
                                            &reduce,
                                            &kst_reduce_narrow_rows,
                                            &kst_reduce_rows,
                                            &kst_reduce_whole_rows,
                                            &kst_reduce_striped,
                                            NULL};

typedef struct job {
  kst_reduce_job as_segment; /* for every kernel but this file's */
  kst_reduce_parameters parameters;
  uint64_t blocks;
} job;

/* Every block gets at least one item. */
static void size_flat(kst_call *call, job *run, uint64_t count) {
  const kst_reduction *reduction = &((const kst_reduce_config *)call->spec->config)->reduction;
  const kst_shape *shape = kst_call_choose(call, &reduce);
  kst_reduce_parameters *parameters = &run->parameters;
  parameters->count = (int64_t)count;
  parameters->skew = kst_call_skew(call, reduction->input);
  uint64_t tile = 32ULL * shape->items, warps = kst_shape_warps(shape);
  uint64_t tiles = kst_max(kst_divide_up(count + parameters->skew, tile), 1);
  uint64_t resident = kst_call_resident_blocks(call, &reduce);
  uint64_t tiles_per_warp = kst_divide_up(tiles, warps * resident);
  parameters->share = (int64_t)(tiles_per_warp * tile);
  run->blocks = kst_divide_up(tiles, warps * tiles_per_warp);

  uint64_t most_blocks = run->blocks;
  if (kst_call_needs_worst_case(call))
    most_blocks = kst_min(kst_divide_up(count + KST_MAX_SKEW, warps * tile), resident);
  uint64_t words = most_blocks * kst_partial_bytes(reduction) / sizeof(uint32_t);
  kst_call_add_counters(call, &parameters->counters, most_blocks > 1 ? words : 0);
}

static kst_status size(kst_call *call, void *state, kst_error *error) {
  const kst_reduce_config *self = call->spec->config;
  const kst_reduction *reduction = &self->reduction;
  job *run = state;
  uint64_t count = 0;
  KST_TRY(kst_call_length(call, reduction->input, &count, error));
  KST_TRY(kst_call_output(call, reduction->output, 1, error));
  KST_TRY(kst_reduction_check_length(reduction, count, error));
  if (!count) KST_TRY(kst_reduction_check_empty(call, reduction, error));
  KST_TRY(kst_segments_count(call, &self->segments, count, &run->as_segment.counts, error));
  if (kst_reduce_striped_size(call, &run->as_segment)) return KST_OK;
  if (kst_reduce_by_blocks_size(call, &run->as_segment)) return KST_OK;
  if (!kst_reduce_takes_items(call))
    kst_reduce_rows_size(call, &run->as_segment);
  else
    size_flat(call, run, count);
  return KST_OK;
}

static kst_status launch(kst_call *call, void *state, kst_error *error) {
  job *run = state;
  if (run->as_segment.launch) return run->as_segment.launch(call, 0, 1, &run->as_segment, error);
  KST_TRY(kst_call_epoch(call, &run->parameters.epoch, error));
  return kst_call_launch(call, &reduce, run->blocks, &run->parameters, error);
}

const kst_algorithm kst_reduce_algorithm = {
    .name = "reduce",
    .arguments = {"init", "ddof", "empty"},
    .config_bytes = sizeof(kst_reduce_config),
    .job_bytes = sizeof(job),
    .declare = declare,
    .kernels = kernels,
    .size = size,
    .launch = launch,
    .axes = {KST_FOLDS_AXES, .segmented = &kst_segmented_reduce_algorithm}};
