/* Large runs over segments of one length, under a commutative operator. */
#include "algorithms/reduce/segmented_reduce.h"
#include "run/view.h"

/* A length is ragged if it is no multiple of the strip. A segment's first and last strips are then
 * partial, and so slower. A round is one strip for each lane of a team. */
enum {
  LEAST_STRIPS = 2,
  LEAST_RAGGED_STRIPS = 4,
  LEAST_RAGGED_WORD_STRIPS = 64,
  LEAST_ROUNDS = 4, /* which pay for the meeting of a team's lanes */
  PIECE_ROUNDS = 8, /* so that the grid sweeps memory in order */
  RAGGED_PIECE_ROUNDS = 32,
  MOST_UNSTRIPED = 1 << 20, /* items, for which the small kernels' divisions cost little */
  MOST_PIECES = 1 << 18     /* which bounds the joins' counters */
};

static bool suits(const kst_spec *spec) {
  const kst_reduce_config *self = spec->config;
  return kst_reduce_has_item_kernels(spec) && kst_segments_are_fixed(&self->segments) &&
         self->reduction.op->commutative;
}

static kst_demand tune(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  const kst_reduce_config *self = spec->config;
  if (!suits(spec)) return KST_UNUSED_KERNEL;
  kst_demand demand = kst_reduction_demand(&self->reduction, 32);
  demand.threads = 128;
  demand.registers += 24;
  /* Narrow items stay unpacked across the calls that settle ties. */
  if (spec->position_view && demand.items > 16) demand.registers += 16;
  return demand;
}

const kst_kernel kst_reduce_by_length = {.name = "reduce_by_length",
                                         .variant = "by_length",
                                         .file = "templates/algorithms/reduce/reduce_by_length.cuh",
                                         .function = "reduce::reduce_by_length",
                                         KST_PARAMETERS(kst_length_parameters),
                                         .tune = tune};

static kst_demand tune_striped(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  const kst_reduce_config *self = spec->config;
  if (!suits(spec) || !spec->strided) return KST_UNUSED_KERNEL;
  kst_demand demand = kst_reduction_demand(&self->reduction, 32);
  demand.threads = 128;
  demand.registers += 32;
  return demand;
}

const kst_kernel kst_reduce_striped = {.name = "reduce_striped",
                                       .variant = "striped",
                                       .file = "templates/algorithms/reduce/reduce_by_length.cuh",
                                       .function = "reduce::reduce_striped",
                                       KST_PARAMETERS(kst_length_parameters),
                                       .tune = tune_striped};

static kst_status launch(kst_call *call, uint64_t first, uint32_t count, void *state,
                         kst_error *error) {
  kst_reduce_job *job = state;
  kst_length_parameters *parameters = &job->by_length;
  parameters->path.segments = kst_reduce_chunk(job, first, count);
  if (parameters->pieces > 1) KST_TRY(kst_call_epoch(call, &parameters->path.epoch, error));
  uint64_t threads = (uint64_t)count * parameters->pieces << parameters->team_shift;
  return kst_call_launch_threads(call, job->kernel, threads, parameters, error);
}

/* Teams read ragged segments out of the order of memory. Where each item is a word that is folded
 * into a word, the merge path has time for its scans, and on an H100 it is then 5 to 9% faster. */
static uint64_t least_ragged_strips(const kst_spec *spec) {
  const kst_reduction *reduction = &((const kst_reduce_config *)spec->config)->reduction;
  bool folds_words = kst_iterator_bytes(reduction->input) == 4 && reduction->accumulator->size == 4;
  return folds_words && !spec->strided ? LEAST_RAGGED_WORD_STRIPS : LEAST_RAGGED_STRIPS;
}

/* Only a whole warp takes a piece. Where they would leave the device idle, pieces are shorter. */
static bool size_pieces(kst_call *call, kst_reduce_job *job, const kst_kernel *kernel,
                        uint32_t team_shift, uint64_t most_piece_rounds) {
  const kst_shape *shape = kst_call_shape(call, kernel);
  uint64_t length = (uint64_t)job->counts.length;
  uint64_t segments = kst_min(job->counts.count, call->loaded->chunk);
  uint64_t round = 32ULL * shape->items, rounds = kst_divide_up(length, round);
  uint64_t warps = kst_call_resident_blocks(call, kernel) * kst_shape_warps(shape);
  uint64_t piece_rounds = kst_min(kst_divide_up(segments * rounds, warps), most_piece_rounds);
  uint64_t pieces = team_shift < 5 ? 1 : kst_divide_up(rounds, piece_rounds);
  pieces = kst_max(kst_min(pieces, MOST_PIECES / segments), 1);
  uint64_t piece_length = kst_divide_up(rounds, pieces) * round;
  if (piece_length > INT32_MAX / 2) return false;

  kst_call_choose(call, kernel);
  job->kernel = kernel;
  job->launch = launch;
  kst_length_parameters *parameters = &job->by_length;
  parameters->team_shift = team_shift;
  parameters->piece_length = (uint32_t)piece_length;
  parameters->pieces = (uint32_t)kst_divide_up(length, piece_length);
  parameters->path.shares = (uint32_t)(segments * parameters->pieces);
  if (parameters->pieces > 1) kst_shares_add_joins(call, &parameters->path, 0);
  return true;
}

bool kst_reduce_by_length_size(kst_call *call, kst_reduce_job *job) {
  if (!suits(call->spec)) return false;
  uint64_t strip = (uint64_t)kst_call_shape(call, &kst_reduce_by_length)->items;
  uint64_t length = (uint64_t)job->counts.length, strips = length / strip;
  bool is_ragged = length % strip;
  if (strips < (is_ragged ? least_ragged_strips(call->spec) : LEAST_STRIPS)) return false;

  uint32_t team_shift = 1;
  while (team_shift < 5 && strips >> (team_shift + 1) >= LEAST_ROUNDS) team_shift++;
  return size_pieces(call, job, &kst_reduce_by_length, team_shift,
                     is_ragged ? RAGGED_PIECE_ROUNDS : PIECE_ROUNDS);
}

bool kst_reduce_striped_size(kst_call *call, kst_reduce_job *job) {
  const kst_reduce_config *self = call->spec->config;
  if (!suits(call->spec) || job->counts.length < KST_LONG_SEGMENT) return false;
  uint64_t items = (uint64_t)job->counts.count * job->counts.length;
  if (!kst_reduce_takes_items(call) || kst_call_is_small(call, items, MOST_UNSTRIPED)) return false;
  if (kst_striping_of_iterator(call, self->reduction.input) != KST_STRIPING_HELPS) return false;
  return size_pieces(call, job, &kst_reduce_striped, 5, RAGGED_PIECE_ROUNDS);
}
