/* Reductions that are over in microseconds: a team of threads for each segment. */
#include "algorithms/reduce/segmented_reduce.h"

enum {
  /* The other kernels have a longer start and less work for each segment. Teams are quicker up to
   * FEW_ITEMS if the mean length is at least LEAST_MEAN_OF_FEW, and up to MOST_ITEMS if it is at
   * least LEAST_MEAN. Above MOST_MEAN, a segment is too long for one block. */
  FEW_ITEMS = 1 << 21,
  MOST_ITEMS = 1 << 24,
  LEAST_MEAN_OF_FEW = 64,
  LEAST_MEAN = 256,
  MOST_MEAN = 16384,
  /* Begin and end otherwise take two launches. So any segments will do up to FEW_RANGED_ITEMS, and
   * up to MOST_RANGES short ones in MANY_RANGED_ITEMS. More of them keep the helpers waiting. */
  FEW_RANGED_ITEMS = 1 << 20,
  MANY_RANGED_ITEMS = 1 << 23,
  MOST_RANGES = 1 << 19,
  /* To keep order, each thread takes consecutive items, so the loads of a long segment are not
   * coalesced. That pays only for this many items by offsets, and this mean by begin and end. */
  MOST_ORDERED_ITEMS = 1 << 20,
  MOST_ORDERED_MEAN = 512,

  TEAM_ROUNDS = 4,  /* of reads, after which a larger team takes over */
  WARP_MEAN = 2048, /* the longest mean that is left to warps, if blocks would be too many */
  SLICE_ITEMS = 8192,
  MOST_SLICES = 1024,
  KEPT_TILES = 6 /* take a block no longer than handing them over */
};

static kst_demand tune(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  const kst_reduce_config *self = spec->config;
  if (spec->rows || self->segments.begin) return KST_UNUSED_KERNEL;
  const kst_iterator *input = self->reduction.input;
  size_t item = kst_max(input->type->size, kst_iterator_bytes(input));
  size_t accumulator = self->reduction.accumulator->size;
  int items = kst_items_within(64, item, KST_TEAM_ITEMS);
  size_t item_registers = items * kst_divide_up(item, 4);
  size_t fold_registers = 6 * kst_divide_up(accumulator, 4);
  size_t task_bytes = 32 * sizeof(uint32_t);
  return (kst_demand){.threads = 256,
                      .items = items,
                      .registers = 16 + 2 * item_registers + fold_registers,
                      .shared_bytes = accumulator + sizeof(bool) + task_bytes};
}

static kst_demand tune_ranges(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  const kst_reduce_config *self = spec->config;
  if (spec->rows || !self->segments.begin) return KST_UNUSED_KERNEL;
  size_t accumulator = self->reduction.accumulator->size;
  kst_demand demand = kst_reduction_demand(&self->reduction, 2 * KST_TEAM_ITEMS);
  demand.threads = 256;
  demand.registers = kst_max(demand.registers + 2 * kst_divide_up(accumulator, 4) + 24, 48);
  /* The members of long_ranges, and the warps' folds. */
  demand.shared_bytes = (2 * 32 + 1) * sizeof(uint32_t) + accumulator + sizeof(bool);
  demand.block_bytes = 64;
  return demand;
}

const kst_kernel kst_reduce_by_teams = {.name = "reduce_by_teams",
                                        .variant = "medium",
                                        .file = "templates/algorithms/reduce/reduce_by_teams.cuh",
                                        .function = "reduce::reduce_by_teams",
                                        KST_PARAMETERS(kst_teams_parameters),
                                        .tune = tune};
const kst_kernel kst_reduce_ranges_by_teams = {
    .name = "reduce_ranges_by_teams",
    .variant = "medium",
    .file = "templates/algorithms/reduce/reduce_ranges_by_teams.cuh",
    .function = "reduce::reduce_ranges_by_teams",
    KST_PARAMETERS(kst_teams_parameters),
    .tune = tune_ranges};

/* Slices have blocks of their own, but helpers take segments too. */
static uint64_t count_blocks(const kst_reduce_job *job, uint64_t segments) {
  uint64_t blocks = kst_divide_up(segments, job->teams.block_segments);
  if (job->kernel == &kst_reduce_by_teams) return job->teams.path.shares + blocks;
  return kst_max(blocks, job->teams.path.shares);
}

static kst_status launch(kst_call *call, uint64_t first, uint32_t count, void *state,
                         kst_error *error) {
  kst_reduce_job *job = state;
  kst_teams_parameters *parameters = &job->teams;
  parameters->path.segments = kst_reduce_chunk(job, first, count);
  if (parameters->path.shares) KST_TRY(kst_call_epoch(call, &parameters->path.epoch, error));
  return kst_call_launch(call, job->kernel, count_blocks(job, count), parameters, error);
}

/* Helpers count tiles in 32 bits, and segments that overlap can each have all of the input's. */
static bool can_count_tiles(const kst_call *call, const kst_segment_counts *counts) {
  uint64_t tile = kst_shape_tile(kst_call_shape(call, &kst_reduce_ranges_by_teams));
  return counts->count * kst_divide_up(counts->items, tile) <= INT32_MAX;
}

static bool suits_ranges(const kst_call *call, const kst_segment_counts *counts, uint64_t items,
                         uint64_t mean) {
  const kst_reduce_config *self = call->spec->config;
  if (items <= FEW_RANGED_ITEMS) return true;
  if (counts->count > MOST_RANGES || !can_count_tiles(call, counts)) return false;
  if (!self->reduction.op->commutative)
    return items <= MANY_RANGED_ITEMS && mean <= MOST_ORDERED_MEAN;
  return items <= MANY_RANGED_ITEMS || mean >= LEAST_MEAN;
}

static bool suits(const kst_call *call, const kst_segment_counts *counts, uint64_t mean) {
  const kst_reduce_config *self = call->spec->config;
  uint64_t items = kst_max(counts->items, counts->count);
  if (call->spec->rows || !kst_call_is_small(call, items, MOST_ITEMS)) return false;
  if (self->segments.begin) return suits_ranges(call, counts, items, mean);
  if (mean < LEAST_MEAN_OF_FEW) return false;
  if (!self->reduction.op->commutative) return items <= MOST_ORDERED_ITEMS && mean <= WARP_MEAN;
  /* Only offsets have slices. */
  if (mean > MOST_MEAN && !self->segments.offsets) return false;
  if (items <= FEW_ITEMS) return true;
  /* The merge path reads narrow items much faster than teams, warps and slices do. */
  bool is_narrow = self->reduction.input->type->size <= 2;
  return is_narrow ? WARP_MEAN < mean && mean <= MOST_MEAN : mean >= LEAST_MEAN;
}

static void add_slices(kst_call *call, uint64_t items, uint64_t mean, kst_path *path) {
  /* A segment of about the mean length stays whole, if one block can take it. */
  uint64_t whole = mean <= MOST_MEAN ? 2 * mean : 0;
  uint64_t slice = SLICE_ITEMS;
  while (slice < whole || slice * MOST_SLICES < items) slice *= 2;
  if (items <= slice) return;
  path->uncut = (uint32_t)slice;
  path->share_shift = __builtin_ctzll(slice);
  path->shares = (uint32_t)kst_divide_up(items, slice);
  kst_shares_add_joins(call, path, 0);
}

static void add_helpers(kst_call *call, kst_reduce_job *job, uint64_t mean) {
  kst_teams_parameters *parameters = &job->teams;
  uint64_t tile = kst_shape_tile(kst_call_shape(call, job->kernel));
  uint64_t tiles = kst_divide_up(job->counts.items, tile), segments = job->counts.count;
  uint64_t resident = kst_call_resident_blocks(call, job->kernel);
  uint64_t usual_tiles = kst_max(kst_divide_up(kst_min(mean, MOST_MEAN), tile), tiles / resident);
  uint64_t kept_tiles = kst_max(2 * usual_tiles, KEPT_TILES);
  /* Only the smallest tiles, of very large items, can be more than the kernel counts. */
  bool is_countable =
      can_count_tiles(call, &job->counts) && !(count_blocks(job, segments) >> KST_ARRIVAL_BITS);
  if (tiles <= kept_tiles || !is_countable) return;

  parameters->path.uncut = (uint32_t)kept_tiles;
  parameters->path.shares = (uint32_t)kst_min(tiles, resident / 2);
  kst_shares_add_joins(call, &parameters->path, 0);
  kst_call_add_counters(call, &parameters->arrivals, 1);
  kst_call_add_counters(call, &parameters->handed, count_blocks(job, segments));
}

bool kst_reduce_by_teams_size(kst_call *call, kst_reduce_job *job) {
  const kst_reduce_config *self = call->spec->config;
  const kst_segment_counts *counts = &job->counts;
  uint64_t mean = kst_segments_mean(&self->segments, counts);
  if (!suits(call, counts, mean)) return false;
  job->kernel = self->segments.begin ? &kst_reduce_ranges_by_teams : &kst_reduce_by_teams;
  const kst_shape *shape = kst_call_choose(call, job->kernel);
  kst_teams_parameters *parameters = &job->teams;
  job->launch = launch;

  /* A team reads a segment of the mean length in two rounds, if a warp can. */
  uint32_t items = (uint32_t)kst_min(shape->items, KST_TEAM_ITEMS), shift = 0;
  while (shift < 5 && (2ULL * items << shift) < mean) shift++;
  bool has_block_each = (uint64_t)counts->count <= kst_call_resident_blocks(call, job->kernel);
  bool by_blocks = mean > (has_block_each ? WARP_MEAN / 4 : WARP_MEAN);
  parameters->team_shift = shift;
  parameters->block_segments = by_blocks ? 1 : shape->threads >> shift;
  parameters->team_limit = TEAM_ROUNDS * items << shift;
  parameters->warp_limit = (uint32_t)(by_blocks ? parameters->team_limit
                                                : kst_max(32ULL * TEAM_ROUNDS * items, 2 * mean));
  parameters->path.uncut = UINT32_MAX;
  if (self->segments.offsets) add_slices(call, counts->items, mean, &parameters->path);
  if (self->segments.begin) add_helpers(call, job, mean);
  return true;
}
