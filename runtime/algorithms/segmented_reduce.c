/* segmented_reduce: by offsets or a fixed length in one launch; by begin and end in two. */
#include "algorithms/reduction.h"

#include "templates/segmented_reduce.h"

enum {
  WAVES = 2,        /* shares for each resident warp, to even out the multiprocessors */
  UNCUT_TILES = 16, /* in a share, where no segment is cut and shares cost nothing to find */
  MAX_GROUPS = KST_GROUPS_PER_CLUSTER * KST_GROUPS_PER_CLUSTER
};

typedef struct form {
  kst_reduction reduction;
  const kst_iterator *offsets, *begin, *end;
  const kst_slot *length, *segments;
} form;

static kst_status declare(kst_spec *spec, kst_node *root, kst_error *error) {
  form *self = spec->form;
  KST_TRY(kst_reduction_declare(spec, root, &self->reduction, error));
  KST_TRY(kst_spec_add_positions(spec, root, "offsets", &self->offsets, error));
  KST_TRY(kst_spec_add_positions(spec, root, "begin", &self->begin, error));
  KST_TRY(kst_spec_add_positions(spec, root, "end", &self->end, error));
  if (!self->begin != !self->end || (self->begin && self->offsets))
    return kst_fail_at(error, KST_INVALID, self->begin ? "begin" : "end",
                       "give offsets, or both begin and end, or neither for a fixed length");
  spec->template_name = self->begin ? "reduce_ranges.cuh" : "segmented_reduce.cuh";
  if (self->offsets || self->begin) return KST_OK;
  KST_TRY(kst_spec_add_number(spec, "length", true, &self->length, error));
  return kst_spec_add_number(spec, "segments", false, &self->segments, error);
}

static void tune(const kst_spec *spec, const kst_traits *traits, kst_tuning *tuning) {
  const form *self = spec->form;
  size_t accumulator = self->reduction.accumulator->size;
  kst_appetite appetite =
      kst_reduction_appetite(&self->reduction, kst_items_within(128, accumulator, 16));
  appetite.name = self->begin ? "reduce_ranges" : "segmented_reduce";
  appetite.threads = 128;
  appetite.registers += self->begin ? 76 : 44;
  if (!self->begin) appetite.shared_bytes = appetite.items * (34 * accumulator + 32);
  kst_tuning_add(tuning, traits, appetite);
}

static kst_status count_fixed(const kst_call *call, const form *self, uint64_t items,
                              uint64_t *segments, kst_error *error) {
  uint64_t length = kst_call_argument(call, self->length)->count, total = 0;
  const kst_argument *given = kst_call_argument(call, self->segments);
  if (!given && (!length || items == KST_UNBOUNDED))
    return kst_fail_at(error, KST_INVALID, "segments",
                       "this argument is needed when the length is 0 or the input has no end");
  *segments = given ? given->count : items / length;
  if (__builtin_mul_overflow(*segments, length, &total) || total > KST_MAX_COUNT)
    return kst_fail_at(error, KST_LIMIT, "segments", "the segments hold more than 2^60 items");
  if (given ? total <= items : total == items) return KST_OK;
  return kst_fail_at(error, KST_INVALID, "length",
                     "%" PRIu64 " items do not make %" PRIu64 " whole segments of %" PRIu64, items,
                     *segments + !given, length);
}

static kst_status count_segments(kst_call *call, const form *self, uint64_t items,
                                 uint64_t *segments, kst_error *error) {
  if (self->length) return count_fixed(call, self, items, segments, error);
  if (self->offsets) {
    KST_TRY(kst_call_length(call, self->offsets, segments, error));
    if (*segments) --*segments;
    return KST_OK;
  }
  uint64_t ends = 0;
  KST_TRY(kst_call_length(call, self->begin, segments, error));
  KST_TRY(kst_call_count(call, self->end, &ends, error));
  if (ends == *segments || ends == KST_UNBOUNDED) return KST_OK;
  return kst_fail_at(error, KST_INVALID, "end", "has %" PRIu64 " items, and begin has %" PRIu64,
                     ends, *segments);
}

static uint64_t warps_per_block(const kst_call *call) {
  return call->loaded->tuning.kernels[0].threads / 32;
}

static bool cuts_segments(const form *self, const kst_segmented_reduce_parameters *parameters) {
  if (self->begin) return parameters->input_count > KST_TINY_ITEMS;
  return (self->length ? parameters->length : parameters->input_count) > KST_UNCUT_ITEMS;
}

/* Divides a chunk between warps. Only the device knows the offsets, so this goes by a bound. */
static void divide(const kst_call *call, uint64_t segments,
                   kst_segmented_reduce_parameters *parameters) {
  const form *self = call->spec->form;
  uint64_t resident = kst_call_resident_blocks(call, 0) * warps_per_block(call);
  uint64_t tile = 32ULL * call->loaded->tuning.kernels[0].items;
  uint64_t items = self->length ? segments * parameters->length : (uint64_t)parameters->input_count;
  uint64_t tiles = kst_divide_up(items + KST_SEGMENT_WEIGHT * segments, tile);
  parameters->segments = (uint32_t)segments;
  parameters->shares =
      (uint32_t)kst_min(tiles, tiles > 16 * resident ? WAVES * resident : resident);
  if (self->length && !cuts_segments(self, parameters))
    parameters->shares = (uint32_t)kst_max(parameters->shares, tiles / UNCUT_TILES);
  if (!self->begin || !segments) return;

  uint64_t each = kst_divide_up(segments, kst_min(MAX_GROUPS, 4 * resident));
  each = kst_max(each, kst_min(32, segments / kst_max(tiles, 1)));
  parameters->shares = (uint32_t)resident;
  parameters->group_segments = (uint32_t)(each > 32 ? kst_divide_up(each, 32) * 32 : each);
  parameters->group_count = (uint32_t)kst_divide_up(segments, parameters->group_segments);
  parameters->group_budget = (uint32_t)kst_min(items / resident + 4ULL * KST_SHORT_ITEMS, 1 << 30);
}

static kst_status launch_warps(kst_call *call, uint64_t warps,
                               kst_segmented_reduce_parameters *parameters, kst_error *error) {
  KST_TRY(kst_visit_epoch(&call->visit, &parameters->epoch, error));
  return kst_call_launch(call, 0, kst_divide_up(warps, warps_per_block(call)), parameters, error);
}

static kst_status launch_chunk(kst_call *call, uint64_t first, uint32_t count, void *state,
                               kst_error *error) {
  const form *self = call->spec->form;
  kst_segmented_reduce_parameters parameters = *(kst_segmented_reduce_parameters *)state;
  parameters.first_segment = (int64_t)first;
  if (count != parameters.segments) {
    uint32_t reserved = parameters.shares;
    divide(call, count, &parameters);
    parameters.shares = (uint32_t)kst_min(parameters.shares, reserved);
  }
  if (self->begin) {
    KST_TRY(launch_warps(call, parameters.group_count, &parameters, error));
    if (!cuts_segments(self, &parameters)) return KST_OK;
    parameters.second_pass = true;
  }
  return launch_warps(call, parameters.shares, &parameters, error);
}

static kst_status run(kst_call *call, kst_error *error) {
  const form *self = call->spec->form;
  const kst_reduction *reduction = &self->reduction;
  uint64_t items = 0, segments = 0;
  KST_TRY(kst_call_count(call, reduction->input, &items, error));
  KST_TRY(count_segments(call, self, items, &segments, error));
  KST_TRY(kst_call_output(call, reduction->output, segments, error));
  KST_TRY(kst_call_check_overlap(call, false, error));
  kst_segmented_reduce_parameters parameters = {
      .input_count = (int64_t)kst_min(items, KST_MAX_COUNT),
      .length = self->length ? (int64_t)kst_call_argument(call, self->length)->count : 0,
      .skew = kst_call_skew(call, reduction->input)};
  if (segments && !parameters.length) KST_TRY(kst_reduction_check_empty(call, reduction, error));

  divide(call, kst_min(segments, call->loaded->chunk), &parameters);
  kst_needs needs = {0};
  if (segments && cuts_segments(self, &parameters))
    needs = (kst_needs){2 * kst_partial_bytes(reduction) * parameters.shares, parameters.shares};
  uint64_t partial_bytes = needs.scratch_bytes;
  if (segments && self->begin) {
    needs.scratch_bytes += (MAX_GROUPS + KST_GROUPS_PER_CLUSTER) * sizeof(kst_segment_group);
    needs.counters = kst_max(needs.counters, KST_GROUPS_PER_CLUSTER);
  }
  KST_TRY(kst_call_reserve(call, needs, error));
  if (call->extent) return KST_OK;
  parameters.partials = call->visit.scratch;
  parameters.groups = call->visit.scratch + partial_bytes;
  parameters.counters = call->visit.counters;
  const kst_iterator *advanced[] = {reduction->output, self->offsets, self->begin, self->end};
  return kst_call_in_chunks(call, segments, advanced, KST_COUNT(advanced), launch_chunk,
                            &parameters, error);
}

const kst_algorithm kst_segmented_reduce_algorithm = {
    "segmented_reduce", "kst_segmented_reduce_parameters", sizeof(form), declare, tune, run};
