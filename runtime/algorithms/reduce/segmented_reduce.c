/* segmented_reduce: its keys, the choice of kernels, and the shares of the merge path. */
#include "algorithms/reduce/segmented_reduce.h"

#include "algorithms/pieces/outlining.h"

enum {
  /* Of input in a share. More loses the order in which memory is swept, and less costs in searches
   * and joins. */
  SHARE_BYTES = 16384,
  UNCUT_TILES = 4, /* take no longer than a join */
  TILE_PARTS = 4,  /* a run that leaves most warps idle is quicker in shares that short */
  FEW_WAVES = 2,   /* of resident warps, up to which shares are cut to fill them */
  MAX_COUNTERS = 4 << 20,
  MOST_GUESSED_SINGLES = 1 << 26
};

static kst_status declare(kst_spec *spec, kst_node *root, kst_error *error) {
  kst_reduce_config *self = spec->config;
  spec->takes_rows = true;
  KST_TRY(kst_reduction_declare_with(spec, root, KST_REDUCTION_PARTS, &self->reduction, error));
  KST_TRY(kst_outlining_declare(spec, error));
  KST_TRY(kst_segments_declare(spec, root, &self->segments, error));
  return kst_reduce_declare_rows(spec, error);
}

kst_demand kst_share_demand(const kst_reduce_config *self) {
  size_t accumulator = self->reduction.accumulator->size;
  kst_demand demand =
      kst_reduction_demand(&self->reduction, kst_items_within(128, accumulator, 32));
  demand.threads = 64;
  demand.registers += 36;
  /* Narrow items need room to be unpacked. */
  if (demand.items > 16) demand.registers += 8 * self->reduction.input->type->size;

  /* The members of tile_storage, in segment_tile.cuh. */
  size_t tile = 32 * (size_t)demand.items;
  size_t scanned_bytes = (tile + demand.items + 1) * accumulator;
  size_t ends_bytes = sizeof(uint16_t) * kst_max(kst_min(tile, KST_ENDS_AT_ONCE), 128);
  size_t padding_bytes = 32;
  demand.shared_bytes = scanned_bytes + tile + ends_bytes + padding_bytes;
  return demand;
}

static kst_demand tune_path(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  const kst_reduce_config *self = spec->config;
  if (!kst_reduce_has_item_kernels(spec) || self->segments.begin) return KST_UNUSED_KERNEL;
  kst_demand demand = kst_share_demand(self);
  /* Rows are read and written through their stride. */
  if (spec->rows) demand.registers += 8;
  return demand;
}

static const kst_kernel along_path = {.name = "segmented_reduce",
                                      .variant = "large",
                                      .file = "templates/algorithms/reduce/segmented_reduce.cuh",
                                      .function = "reduce::segmented_reduce",
                                      KST_PARAMETERS(kst_path_parameters),
                                      .tune = tune_path};
static const kst_kernel *const kernels[] = {&kst_reduce_by_teams,
                                            &kst_reduce_ranges_by_teams,
                                            &kst_reduce_by_blocks,
                                            &along_path,
                                            &kst_reduce_by_length,
                                            &kst_reduce_striped,
                                            &kst_reduce_narrow_rows,
                                            &kst_reduce_short_ranges,
                                            &kst_reduce_long_ranges,
                                            &kst_reduce_rows,
                                            &kst_reduce_whole_rows,
                                            &kst_lay_rows,
                                            NULL};

/* A node of the joins' tree has two counters, and two partials whose words are tagged. */
static uint64_t words_per_partial(const kst_reduce_config *self) {
  return kst_partial_bytes(&self->reduction) / sizeof(uint32_t);
}

static uint64_t longest_share(const kst_reduce_config *self, uint64_t tile, uint64_t mean_length) {
  uint64_t bytes = SHARE_BYTES, item = kst_max(kst_iterator_bytes(self->reduction.input), 1);
  bool fixed = kst_segments_are_fixed(&self->segments);
  if (fixed && (mean_length * item <= SHARE_BYTES / 2 || item == 4))
    bytes /= 2; /* there is no search, and joins are absent or hidden behind memory */
  else if (!fixed && (mean_length >= 2 * tile || self->reduction.accumulator->size > 8))
    bytes *= 2; /* results are few, or joins dear */
  return kst_items_within(bytes, item, 32 * (int)tile);
}

/* What one launch divides. Only the device knows the offsets, so the path's length is a bound. */
typedef struct workload {
  uint64_t segments, path_length, resident_warps, tile, longest_share;
} workload;

static workload measure(const kst_call *call, const kst_kernel *kernel,
                        const kst_segment_counts *counts) {
  const kst_reduce_config *self = call->spec->config;
  const kst_shape *shape = kst_call_shape(call, kernel);
  uint64_t resident = kst_call_resident_blocks(call, kernel) * kst_shape_warps(shape);
  uint64_t tile = 32ULL * shape->items;
  uint64_t segments = kst_min(counts->count, call->loaded->chunk);
  uint64_t items =
      kst_segments_are_fixed(&self->segments) ? segments * counts->length : (uint64_t)counts->items;
  /* An input with no end gives no bound, so take one that fills the device a few times. */
  if (items == KST_MAX_COUNT) items = kst_max(segments, 4 * resident * tile);
  uint64_t length = items + (counts->length ? 0 : segments);
  return (workload){segments, length, resident, tile, longest_share(self, tile, items / segments)};
}

/* The share where there are many waves, or less than one. It is a power of two. */
static uint64_t usual_share(const workload *work) {
  uint64_t length = work->path_length, resident = work->resident_warps;
  uint64_t share = work->tile / TILE_PARTS;
  while (share < work->tile && TILE_PARTS * length > resident * share) share *= 2;
  while (share < work->longest_share && length > 2 * resident * share) share *= 2;
  return share;
}

/* A last wave of few warps takes nearly as long as a full one. So where the waves are few, shares
 * are cut to fill them. Otherwise this gives 0. */
static uint64_t share_for_whole_waves(const workload *work, uint64_t unit) {
  uint64_t length = work->path_length, resident = work->resident_warps;
  uint64_t stretched_share = work->longest_share * 5 / 4;
  uint64_t waves = kst_divide_up(length, resident * stretched_share);
  if (length <= resident * work->tile || waves > FEW_WAVES) return 0;
  uint64_t share = kst_round_up(kst_divide_up(length, waves * resident), unit);
  return kst_max(share, 2 * work->tile); /* for fewer items, a search does not pay */
}

static void set_shares(const kst_call *call, const workload *work, uint64_t share, kst_path *path) {
  uint64_t most_shares = MAX_COUNTERS / (2 + 2 * words_per_partial(call->spec->config));
  path->share_shift = __builtin_ctzll(share);
  path->uncut = (uint32_t)kst_max(share, UNCUT_TILES * work->tile);
  path->shares = (uint32_t)kst_min(kst_divide_up(work->path_length, share), most_shares);
}

void kst_shares_divide(const kst_call *call, const kst_kernel *kernel,
                       const kst_segment_counts *counts, kst_path *path) {
  const workload work = measure(call, kernel, counts);
  set_shares(call, &work, usual_share(&work), path);
}

void kst_shares_add_joins(kst_call *call, kst_path *path, uint64_t least_counters) {
  /* The upper levels of the tree add less than a sixteenth to the shares. */
  uint64_t nodes = path->shares + path->shares / 16 + 8;
  kst_call_add_counters(call, &path->counters, kst_max(2 * nodes, least_counters));
  kst_call_add_counters(call, &path->partials, 2 * nodes * words_per_partial(call->spec->config));
}

static kst_status launch_along_path(kst_call *call, uint64_t first, uint32_t count, void *state,
                                    kst_error *error) {
  kst_reduce_job *job = state;
  job->path.segments = kst_reduce_chunk(job, first, count);
  KST_TRY(kst_call_epoch(call, &job->path.epoch, error));
  return kst_call_launch_threads(call, &along_path, 32ULL * job->path.shares, &job->along, error);
}

/* On an H100, a long run over wide items that are each a segment is 4% faster if it searches. */
static bool should_guess(const kst_reduce_config *self, const workload *work) {
  bool has_wide_items = kst_iterator_bytes(self->reduction.input) > 4;
  bool has_single_items = work->path_length <= 2 * work->segments;
  return !has_wide_items || !has_single_items || work->segments <= MOST_GUESSED_SINGLES;
}

static void size_along_path(kst_call *call, kst_reduce_job *job) {
  const kst_reduce_config *self = call->spec->config;
  kst_call_choose(call, &along_path);
  job->launch = launch_along_path;
  const workload work = measure(call, &along_path, &job->counts);
  /* With a fixed length, shares of whole tiles waste no lanes. */
  uint64_t share = share_for_whole_waves(&work, job->counts.length ? work.tile : 32);
  if (!share) share = usual_share(&work);
  set_shares(call, &work, share, &job->path);
  job->along.share_units = (uint32_t)(share >> job->path.share_shift);
  double pace = (double)share * (double)work.segments / (double)work.path_length;
  job->along.pace = should_guess(self, &work) ? (uint64_t)(pace * (1 << KST_PACE_BITS)) : 0;
  if (kst_segments_longest(&self->segments, &job->counts) > job->path.uncut)
    kst_shares_add_joins(call, &job->path, 0);
}

static kst_status size(kst_call *call, void *state, kst_error *error) {
  const kst_reduce_config *self = call->spec->config;
  const kst_reduction *reduction = &self->reduction;
  kst_reduce_job *job = state;
  uint64_t items = 0;
  KST_TRY(kst_call_count(call, reduction->input, &items, error));
  KST_TRY(kst_segments_count(call, &self->segments, items, &job->counts, error));
  KST_TRY(kst_call_output(call, reduction->output, job->counts.count, error));
  KST_TRY(kst_reduction_check_length(reduction, kst_segments_longest(&self->segments, &job->counts),
                                     error));
  if (!job->counts.count) return KST_OK;
  if (!job->counts.length) KST_TRY(kst_reduction_check_empty(call, reduction, error));

  job->path.skew = kst_call_skew(call, reduction->input);
  if (kst_reduce_striped_size(call, job)) return KST_OK;
  if (kst_reduce_by_blocks_size(call, job) || kst_reduce_by_teams_size(call, job)) return KST_OK;
  if (!kst_reduce_takes_items(call))
    kst_reduce_rows_size(call, job);
  else if (self->segments.begin)
    kst_reduce_ranges_size(call, job);
  else if (!kst_reduce_by_length_size(call, job))
    size_along_path(call, job);
  return KST_OK;
}

static kst_status launch(kst_call *call, void *state, kst_error *error) {
  const kst_reduce_config *self = call->spec->config;
  kst_reduce_job *job = state;
  return kst_segments_in_chunks(call, &self->segments, job->counts.count, self->reduction.output,
                                job->launch, job, error);
}

const kst_algorithm kst_segmented_reduce_algorithm = {
    .name = "segmented_reduce",
    .arguments = {"init", "ddof", "empty", "length", "segments"},
    .config_bytes = sizeof(kst_reduce_config),
    .job_bytes = sizeof(kst_reduce_job),
    .declare = declare,
    .kernels = kernels,
    .size = size,
    .launch = launch,
    .axes = {KST_CUTS_AXIS}};
