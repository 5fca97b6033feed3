/* reduce and segmented_reduce over rows. They read their keys and check their counts as they do for
 * items, and leave the rest to this file. */
#include "algorithms/pieces/rows.h"
#include "algorithms/reduce/segmented_reduce.h"

enum {
  SHARE_BYTES = 32 << 10, /* of input, that a share grows to */
  WARP_BYTES = 128 << 10, /* the same where most segments are longer, and what may stay uncut */
  MOST_FIXED_TILES = 64,  /* in a share of segments that have one length, if tiles are small */
  UNCUT_TILES = 4,        /* take no longer than a join */
  LANE_BYTES = 224,       /* of a tile, in registers and in shared memory */
  FAULT_FLAG_BYTES = 16,  /* of a row_tile, with their padding */
  LAID_AT_ONCE = 4,
  MAX_SCRATCH_BYTES = 32 << 20,
  MAX_GROUPS = 4096, /* of segments by begin and end; each adds up the totals of those before it */
};

/* Whether all the rows in an iterator are gathered, so that neighbours lie apart in memory. */
static bool is_gathered(const kst_iterator *iterator) {
  if (iterator->kind == KST_GATHER) return true;
  bool all = !kst_iterator_is_rows(iterator);
  for (const kst_iterator *part = iterator->of; part; part = part->next) all &= is_gathered(part);
  return all;
}

kst_status kst_reduce_declare_rows(kst_spec *spec, kst_error *error) {
  kst_reduce_config *self = spec->config;
  KST_TRY(kst_spec_add_role(spec, (kst_role){"has_rows", KST_ROLE_FLAG, true, .flag = spec->rows},
                            error));
  if (!spec->rows) return KST_OK;
  bool built_in = self->reduction.op->form == KST_BUILT_IN;
  self->gathered = is_gathered(self->reduction.input);
  self->laid.type = kst_type_scalar(KST_TYPE_INT, 8);
  const kst_iterator *laid = self->segments.begin ? &self->laid : NULL;
  if (laid) KST_TRY(kst_spec_reserve(spec, "begin", sizeof(kst_array_slot), &self->laid.at, error));
  const kst_role roles[] = {{"built_in", KST_ROLE_FLAG, true, .flag = built_in},
                            {"gathered", KST_ROLE_FLAG, true, .flag = self->gathered},
                            {"laid", KST_ROLE_ITERATOR, true, .iterator = laid}};
  for (size_t i = 0; i < KST_COUNT(roles); i++) KST_TRY(kst_spec_add_role(spec, roles[i], error));
  return KST_OK;
}

/* What one lane holds of a tile. */
typedef struct lane_tile {
  int rows, columns;
  size_t loaded_words, folded_words; /* of one pack */
} lane_tile;

static lane_tile choose_tile(const kst_reduce_config *self, int most_columns) {
  const kst_iterator *input = self->reduction.input;
  size_t accumulator = self->reduction.accumulator->size, item = kst_column_bytes(input);
  size_t widest = kst_max(kst_max(item, accumulator), input->type->size / 2);
  int columns = kst_items_within(item <= 4 ? 32 : 16, widest, most_columns);
  /* Traced rows take registers that are better spent on more warps. */
  int rows = self->segments.begin ? 5 : 7;
  while (rows > 1 && widest * rows * columns > LANE_BYTES) rows -= 2;
  return (lane_tile){rows, columns, kst_divide_up(columns * item, 4),
                     kst_divide_up(columns * accumulator, 4)};
}

static kst_demand path_demand(const kst_reduce_config *self, lane_tile tile) {
  int items = tile.rows * tile.columns;
  /* A cell of shared memory holds an item while the tile is transposed, and then a fold. */
  size_t cell = kst_max(self->reduction.accumulator->size,
                        tile.rows > 1 ? self->reduction.input->type->size : 0);
  size_t head_flag_bytes = tile.rows <= 8 ? 8 : 16;
  size_t registers = tile.rows * tile.loaded_words + 4 * tile.folded_words + 36;
  return (kst_demand){.threads = 64,
                      .items = items,
                      .registers = kst_max(registers, 72),
                      .shared_bytes = 32 * (cell * items + head_flag_bytes) + FAULT_FLAG_BYTES};
}

static kst_demand tune_path(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  const kst_reduce_config *self = spec->config;
  return spec->rows ? path_demand(self, choose_tile(self, 4)) : KST_UNUSED_KERNEL;
}

/* Two columns of narrow items are too few bytes to pay for the work on a pack of four. */
static bool has_narrow_kernel(const kst_reduce_config *self) {
  return !self->gathered && kst_column_bytes(self->reduction.input) <= 2 &&
         choose_tile(self, 4).columns == 4;
}

static kst_demand tune_narrow(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  const kst_reduce_config *self = spec->config;
  if (!spec->rows || !has_narrow_kernel(self)) return KST_UNUSED_KERNEL;
  lane_tile tile = choose_tile(self, 2);
  /* Marking and scanning cost the same for any tile, and more rows spread that cost. */
  bool is_light = tile.folded_words <= 2 && self->reduction.input->type->size <= 4;
  bool is_deep = is_light && !self->segments.begin; /* traced rows need the registers */
  if (is_deep) tile.rows = 15;
  kst_demand demand = path_demand(self, tile);
  demand.registers = is_deep ? 96 : demand.registers - 16;
  return demand;
}

static kst_demand tune_whole(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  const kst_reduce_config *self = spec->config;
  if (!spec->rows || !kst_segments_are_fixed(&self->segments)) return KST_UNUSED_KERNEL;
  lane_tile tile = choose_tile(self, 4);
  int rows = (int)kst_min(tile.rows, 3);
  return (kst_demand){.threads = 128,
                      .items = rows * tile.columns,
                      .registers = rows * tile.loaded_words + 3 * tile.folded_words + 24};
}

static kst_demand tune_laying(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  const kst_reduce_config *self = spec->config;
  if (!spec->rows || !self->segments.begin) return KST_UNUSED_KERNEL;
  return (kst_demand){.threads = 128, .items = LAID_AT_ONCE, .registers = 64};
}

const kst_kernel kst_reduce_rows = {.name = "reduce_rows",
                                    .variant = "wide",
                                    .file = "templates/algorithms/reduce/reduce_rows.cuh",
                                    .function = "reduce::reduce_rows",
                                    KST_PARAMETERS(kst_rows_parameters),
                                    .tune = tune_path};
const kst_kernel kst_reduce_narrow_rows = {.name = "reduce_narrow_rows",
                                           .variant = "narrow",
                                           .file = "templates/algorithms/reduce/reduce_rows.cuh",
                                           .function = "reduce::reduce_rows",
                                           KST_PARAMETERS(kst_rows_parameters),
                                           .tune = tune_narrow};
const kst_kernel kst_lay_rows = {.name = "lay_rows",
                                 .variant = "wide",
                                 .file = "templates/algorithms/reduce/lay_rows.cuh",
                                 .function = "reduce::lay_rows",
                                 KST_PARAMETERS(kst_lay_parameters),
                                 .tune = tune_laying};
const kst_kernel kst_reduce_whole_rows = {.name = "reduce_whole_rows",
                                          .variant = "short",
                                          .file = "templates/algorithms/reduce/reduce_rows.cuh",
                                          .function = "reduce::reduce_whole_rows",
                                          KST_PARAMETERS(kst_whole_rows_parameters),
                                          .tune = tune_whole};

static uint64_t resident_threads(const kst_call *call, const kst_kernel *kernel) {
  return kst_call_resident_blocks(call, kernel) * kst_call_shape(call, kernel)->threads;
}

static uint64_t pack_columns(const kst_call *call, const kst_kernel *kernel) {
  return kst_pack_columns(kst_call_shape(call, kernel)->items);
}

static uint64_t packs_in_row(const kst_call *call) {
  return kst_divide_up(call->width, pack_columns(call, &kst_reduce_whole_rows));
}

static bool suits_whole(const kst_call *call, uint64_t segments, uint64_t length) {
  const kst_reduce_config *self = call->spec->config;
  if (!kst_segments_are_fixed(&self->segments)) return false;
  uint64_t packs = packs_in_row(call);
  if (packs > (1ULL << 31) / segments) return false;
  /* Neighbouring threads' loads must share lines: along a row, or else from segment to segment. */
  if (packs < 8) return length * call->width < 32;
  bool fills_device = 4 * packs * segments >= resident_threads(call, &kst_reduce_whole_rows);
  return length <= 16 || (length <= 1024 && fills_device);
}

/* Of one panel's fold. */
static uint64_t partial_bytes(const kst_call *call, const kst_reduce_job *job) {
  const kst_reduce_config *self = call->spec->config;
  return kst_round_up(pack_columns(call, job->kernel) * self->reduction.accumulator->size, 4) *
         job->rows.layout.lanes;
}

/* Divides a chunk into shares, and says how many nodes their joins need in each panel. Only the
 * device knows the offsets, so this goes by a bound. */
static uint64_t divide(const kst_call *call, kst_reduce_job *job, uint64_t segments) {
  const kst_reduce_config *self = call->spec->config;
  const kst_row_layout *layout = &job->rows.layout;
  kst_path *path = &job->rows.path;
  int items = kst_call_shape(call, job->kernel)->items;
  uint64_t resident = kst_divide_up(resident_threads(call, job->kernel) / 32, layout->panels);
  uint64_t tile = (uint64_t)kst_lane_rows(items) * layout->teams, length = job->counts.length;
  uint64_t rows =
      kst_segments_are_fixed(&self->segments) ? segments * length : (uint64_t)job->counts.items;
  /* An input with no end gives no bound, so take one that fills the device a few times. */
  if (rows == KST_MAX_COUNT) rows = kst_max(segments, 64 * resident * tile);
  uint64_t path_length = rows + (length ? 0 : segments), share = 1;
  uint64_t row_bytes = kst_column_bytes(self->reduction.input) *
                       kst_min(call->width, pack_columns(call, job->kernel) * layout->lanes);
  /* Joins cost writes to scratch, so a segment of about the mean length goes to one warp whole. */
  uint64_t mean = rows / segments;
  uint64_t warp_bytes = WARP_BYTES;
  /* A warp waits for memory once for each tile. With many small tiles in a share, the last warps
   * would run on long after the others have ended. A wide accumulator makes tiles small. */
  bool has_small_tiles = self->reduction.accumulator->size > 8;
  if (length && has_small_tiles)
    warp_bytes = kst_min(warp_bytes, MOST_FIXED_TILES * tile * row_bytes);
  while (share < 3 * tile / 2 ||
         (path_length > 2 * resident * share &&
          2 * share * row_bytes <= (2 * share < mean ? warp_bytes : SHARE_BYTES)))
    share *= 2;
  uint64_t usual = mean <= 2 * share ? kst_min(mean * 5 / 4, WARP_BYTES / row_bytes) : 0;
  path->share_shift = __builtin_ctzll(share);
  path->uncut = (uint32_t)kst_max(kst_max(share / 2, usual), UNCUT_TILES * tile);

  uint64_t shares = kst_divide_up(path_length, share), most = KST_MAX_WARPS;
  /* Segments that overlap can hold many more rows than the input. */
  if (self->segments.begin) shares = kst_max(shares, kst_min(segments, resident));
  bool cuts = kst_segments_longest(&self->segments, &job->counts) > path->uncut;
  if (cuts) most = MAX_SCRATCH_BYTES / (3 * partial_bytes(call, job) + sizeof(uint64_t));
  path->shares = (uint32_t)kst_max(kst_min(shares, most / layout->panels), 1);
  if (!cuts) return 0;
  uint64_t nodes = 0;
  for (uint64_t level = path->shares; level > 1; level = kst_divide_up(level, KST_ROW_JOIN_FAN))
    nodes += level;
  return nodes;
}

static kst_status launch_whole(kst_call *call, uint64_t first, uint32_t count, void *state,
                               kst_error *error) {
  kst_reduce_job *job = state;
  kst_whole_rows_parameters parameters = {kst_reduce_chunk(job, first, count), job->rows.layout};
  return kst_call_launch_threads(call, &kst_reduce_whole_rows, count * packs_in_row(call),
                                 &parameters, error);
}

/* Gives the chunk's segments offsets, as if they lay end to end. */
static kst_status lay_out(kst_call *call, kst_reduce_job *job, kst_error *error) {
  const kst_reduce_config *self = call->spec->config;
  kst_lay_parameters *lay = &job->lay;
  lay->segments = job->rows.path.segments;
  uint64_t count = (uint64_t)lay->segments.count, step = 32ULL * LAID_AT_ONCE;
  lay->group_segments = (uint32_t)(kst_divide_up(count, step * MAX_GROUPS) * step);
  lay->group_count = (uint32_t)kst_divide_up(count, lay->group_segments);
  /* The offsets follow the totals. Wide stores start at the second, so that one is aligned. */
  *(kst_array_slot *)kst_call_slot(call, self->laid.at) = (kst_array_slot){
      lay->totals + (MAX_GROUPS + 1) * sizeof(int64_t), sizeof(int64_t), (int64_t)count + 1};
  for (lay->second_pass = lay->group_count == 1; lay->second_pass < 2; lay->second_pass++)
    KST_TRY(kst_call_launch_threads(call, &kst_lay_rows, 32ULL * lay->group_count, lay, error));
  job->rows.path.segments.items = KST_MOST_LAID_ROWS;
  return KST_OK;
}

static kst_status launch_along_path(kst_call *call, uint64_t first, uint32_t count, void *state,
                                    kst_error *error) {
  const kst_reduce_config *self = call->spec->config;
  kst_reduce_job *job = state;
  kst_rows_parameters *parameters = &job->rows;
  parameters->path.segments = kst_reduce_chunk(job, first, count);
  if (self->segments.begin) KST_TRY(lay_out(call, job, error));
  KST_TRY(kst_call_epoch(call, &parameters->path.epoch, error));
  uint64_t warps = (uint64_t)parameters->path.shares * parameters->layout.panels;
  return kst_call_launch_threads(call, job->kernel, 32 * warps, parameters, error);
}

void kst_reduce_rows_size(kst_call *call, kst_reduce_job *job) {
  const kst_reduce_config *self = call->spec->config;
  uint64_t segments = kst_min(job->counts.count, call->loaded->chunk);
  job->kernel =
      call->width <= 2 && has_narrow_kernel(self) ? &kst_reduce_narrow_rows : &kst_reduce_rows;
  job->rows.layout = kst_call_row_layout(call, kst_call_shape(call, job->kernel), self->gathered);
  if (suits_whole(call, segments, job->counts.length)) {
    kst_call_choose(call, &kst_reduce_whole_rows);
    job->launch = launch_whole;
    return;
  }
  kst_call_choose(call, job->kernel);
  job->launch = launch_along_path;
  uint64_t nodes = divide(call, job, segments) * job->rows.layout.panels;
  kst_call_add_counters(call, &job->rows.path.counters, 2 * nodes);
  kst_call_add_scratch(call, &job->rows.path.partials, 2 * nodes * partial_bytes(call, job));
  if (!self->segments.begin) return;
  kst_call_choose(call, &kst_lay_rows);
  kst_call_add_scratch(call, &job->lay.totals, (MAX_GROUPS + segments + 2) * sizeof(int64_t));
}
