/* sort, argsort and their segmented forms: their keys, their arguments and the choice of a method.
 */
#include "algorithms/sort/sorting.h"

#include "algorithms/pieces/outlining.h"
#include "spec/structs.h"

static kst_status declare_order(kst_spec *spec, kst_node *root, kst_error *error) {
  kst_sorting *self = spec->config;
  KST_TRY(kst_spec_add_input(spec, root, "input", &self->inputs[0], error));
  self->key = self->inputs[0]->type;
  kst_function *key = NULL;
  KST_TRY(kst_key_declare(spec, root, &self->key, &key, error));
  self->key_function = key;
  kst_order order = {0};
  KST_TRY(kst_order_declare(spec, root, self->key, &order, error));
  KST_TRY(kst_outlining_declare(spec, error));
  self->radix = !order.less && !self->segmented;
  self->less = order.less;
  self->descending = order.descending;
  return KST_OK;
}

static bool takes_items_as_they_are(const kst_iterator *output, const kst_iterator *input) {
  return !output || (input && output->kind == KST_ARRAY && output->type == input->type);
}

static kst_status finish_declaring(kst_spec *spec, kst_error *error) {
  kst_sorting *self = spec->config;
  for (int i = 0; i < 2; i++)
    self->pieces |= !takes_items_as_they_are(self->outputs[i], self->inputs[i]);
  bool takes_bits = self->radix;
  const kst_role roles[] = {{"pieces", KST_ROLE_FLAG, true, .flag = self->pieces},
                            {"takes_bits", KST_ROLE_FLAG, true, .flag = takes_bits},
                            {"carried", KST_ROLE_TYPE, true, .type = self->carried},
                            {"positions", KST_ROLE_FLAG, true, .flag = self->positions},
                            {"radix", KST_ROLE_FLAG, true, .flag = self->radix},
                            {"segmented", KST_ROLE_FLAG, true, .flag = self->segmented},
                            {"values", KST_ROLE_ITERATOR},
                            {"output_values", KST_ROLE_ITERATOR}};
  for (size_t i = 0; i < KST_COUNT(roles) - (self->inputs[1] ? 2 : 0); i++)
    KST_TRY(kst_spec_add_role(spec, roles[i], error));
  if (!self->segmented) KST_TRY(kst_segments_declare_whole(spec, error));
  if (spec->step && self->inputs[1]) {
    KST_TRY(kst_spec_add_number(spec, "spare_items", false, &self->spares[0], error));
    KST_TRY(kst_spec_add_number(spec, "spare_values", false, &self->spares[1], error));
  }
  if (!takes_bits)
    return kst_spec_exclude(spec, "begin_bit end_bit",
                            "only a sort of all the items, by real keys and with no `less`, takes "
                            "a window of bits; give a `key` that masks the other bits",
                            error);
  KST_TRY(kst_spec_add_number(spec, "begin_bit", false, &self->begin_bit, error));
  return kst_spec_add_number(spec, "end_bit", false, &self->end_bit, error);
}

static kst_status declare_with_values(kst_spec *spec, kst_node *root, kst_error *error) {
  kst_sorting *self = spec->config;
  KST_TRY(declare_order(spec, root, error));
  KST_TRY(
      kst_output_declare(spec, root, "output", self->inputs[0]->type, &self->outputs[0], error));
  if (kst_node_child(root, "values") || kst_node_child(root, "output_values")) {
    spec->takes_rows = true;
    KST_TRY(kst_spec_add_input(spec, root, "values", &self->inputs[1], error));
    self->carried = self->inputs[1]->type;
    KST_TRY(
        kst_output_declare(spec, root, "output_values", self->carried, &self->outputs[1], error));
  }
  return finish_declaring(spec, error);
}

static kst_status declare_sort(kst_spec *spec, kst_node *root, kst_error *error) {
  KST_TRY(declare_with_values(spec, root, error));
  return spec->rows ? kst_sort_declare_rows(spec, error) : KST_OK;
}

static kst_status declare_argsort(kst_spec *spec, kst_node *root, kst_error *error) {
  kst_sorting *self = spec->config;
  self->positions = true;
  self->carried = kst_type_scalar(KST_TYPE_UINT, 4);
  KST_TRY(declare_order(spec, root, error));
  KST_TRY(kst_output_declare(spec, root, "output", kst_type_scalar(KST_TYPE_INT, 8),
                             &self->outputs[1], error));
  const kst_type *type = self->outputs[1]->type;
  if (type->kind != KST_TYPE_INT && type->kind != KST_TYPE_UINT)
    return kst_fail_at(error, KST_INVALID, "output", "expected integers, not %s", type->name);
  return finish_declaring(spec, error);
}

static kst_status declare_segmented_sort(kst_spec *spec, kst_node *root, kst_error *error) {
  kst_sorting *self = spec->config;
  self->segmented = true;
  KST_TRY(declare_with_values(spec, root, error));
  KST_TRY(kst_segments_declare(spec, root, &self->segments, error));
  return spec->rows ? kst_sort_declare_rows(spec, error) : KST_OK;
}

static kst_status declare_segmented_argsort(kst_spec *spec, kst_node *root, kst_error *error) {
  kst_sorting *self = spec->config;
  self->segmented = true;
  KST_TRY(declare_argsort(spec, root, error));
  KST_TRY(kst_segments_declare(spec, root, &self->segments, error));
  return kst_segment_starts_declare(spec, error);
}

static const kst_kernel *const kernels[] = {
    &kst_rank_items,        &kst_deliver_ranked, &kst_rank_few_items,
    &kst_sort_few_segments, &kst_sort_copy,      &kst_radix_count,
    &kst_radix_sweep,       &kst_merge_tiles,    &kst_merge_cuts,
    &kst_merge_passes,      &kst_sort_segments,  &kst_find_windows,
    &kst_lay_out_ranges,    &kst_mark_bounds,    NULL};

kst_status kst_sort_count_items(kst_call *call, uint64_t *count, kst_error *error) {
  const kst_sorting *self = call->spec->config;
  uint64_t values = KST_UNBOUNDED;
  KST_TRY(kst_call_length(call, self->inputs[0], count, error));
  if (*count > KST_MAX_COUNT / kst_sort_widest(self))
    return kst_fail_at(error, KST_LIMIT, "input", "%" PRIu64 " items would take over 2^60 bytes",
                       *count);
  if (self->inputs[1]) KST_TRY(kst_call_count(call, self->inputs[1], &values, error));
  if (values != *count && values != KST_UNBOUNDED)
    return kst_fail_at(error, KST_INVALID, "values",
                       "has %" PRIu64 " items, and input has %" PRIu64, values, *count);
  for (int i = 0; i < 2; i++)
    if (self->outputs[i]) KST_TRY(kst_call_output(call, self->outputs[i], *count, error));
  return KST_OK;
}

static kst_status read_bits(const kst_call *call, uint64_t *key_mask, kst_error *error) {
  const kst_sorting *self = call->spec->config;
  const kst_argument *low = kst_call_argument(call, self->begin_bit);
  const kst_argument *high = kst_call_argument(call, self->end_bit);
  uint64_t width = 8 * self->key->size, begin = low ? low->count : 0;
  uint64_t end = high ? high->count : width;
  if (begin > end || end > width)
    return kst_fail_at(error, KST_INVALID, end > width ? "end_bit" : "begin_bit",
                       "bits %" PRIu64 " up to %" PRIu64 " are no range of %s, which has %" PRIu64,
                       begin, end, self->key->name, width);
  *key_mask = begin < end ? UINT64_MAX >> (64 - (end - begin)) << begin : 0;
  return KST_OK;
}

static kst_status size(kst_call *call, void *state, kst_error *error) {
  const kst_sorting *self = call->spec->config;
  kst_sort_job *job = state;
  uint64_t count = 0;
  KST_TRY(kst_sort_count_items(call, &count, error));
  KST_TRY(kst_segments_count(call, &self->segments, count, &job->counts, error));
  uint64_t longest = kst_min(kst_segments_longest(&self->segments, &job->counts), count);
  if (self->positions && longest)
    KST_TRY(kst_output_check_holds(self->outputs[1], longest - 1, error));
  if (self->radix) KST_TRY(read_bits(call, &job->key_mask, error));

  if (kst_rank_sort_suits(call, job)) {
    kst_rank_sort_size(call, job);
    return KST_OK;
  }
  if (kst_few_segments_suit(call, job))
    job->method = kst_few_segments_method(call, job);
  else if (self->radix)
    job->method = kst_radix_method(call, job);
  else
    job->method = kst_merge_method(call, job);
  kst_sort_columns_size(call, job);
  if (kst_sort_counts_in_segments(self)) kst_segment_starts_size(call, job);
  return KST_OK;
}

static kst_status launch(kst_call *call, void *state, kst_error *error) {
  kst_sort_job *job = state;
  if (job->ranking.kernel) return kst_rank_sort_launch(call, job, error);
  KST_TRY(kst_merge_watch_segments(call, job, error));
  if (kst_sort_counts_in_segments(call->spec->config))
    KST_TRY(kst_segment_starts_launch(call, error));
  return kst_sort_columns_launch(call, job, error);
}

const kst_algorithm kst_sort_algorithm = {.name = "sort",
                                          .arguments = {"begin_bit", "end_bit"},
                                          .config_bytes = sizeof(kst_sorting),
                                          .job_bytes = sizeof(kst_sort_job),
                                          .declare = declare_sort,
                                          .kernels = kernels,
                                          .size = size,
                                          .launch = launch,
                                          .in_place = true,
                                          .axes = {KST_ALONG_AXIS, .last_by_default = true,
                                                   .segmented = &kst_segmented_sort_algorithm,
                                                   .lead = "input"}};
const kst_algorithm kst_argsort_algorithm = {.name = "argsort",
                                             .arguments = {"begin_bit", "end_bit"},
                                             .config_bytes = sizeof(kst_sorting),
                                             .job_bytes = sizeof(kst_sort_job),
                                             .declare = declare_argsort,
                                             .kernels = kernels,
                                             .size = size,
                                             .launch = launch,
                                             .in_place = true,
                                             .axes = {KST_ALONG_AXIS, .last_by_default = true,
                                                      .segmented = &kst_segmented_argsort_algorithm,
                                                      .lead = "input"}};
const kst_algorithm kst_segmented_sort_algorithm = {.name = "segmented_sort",
                                                    .arguments = {"length", "segments"},
                                                    .config_bytes = sizeof(kst_sorting),
                                                    .job_bytes = sizeof(kst_sort_job),
                                                    .declare = declare_segmented_sort,
                                                    .kernels = kernels,
                                                    .size = size,
                                                    .launch = launch,
                                                    .in_place = true,
                                                    .axes = {KST_CUTS_AXIS, .lead = "input"}};
const kst_algorithm kst_segmented_argsort_algorithm = {.name = "segmented_argsort",
                                                       .arguments = {"length", "segments"},
                                                       .config_bytes = sizeof(kst_sorting),
                                                       .job_bytes = sizeof(kst_sort_job),
                                                       .declare = declare_segmented_argsort,
                                                       .kernels = kernels,
                                                       .size = size,
                                                       .launch = launch,
                                                       .in_place = true,
                                                       .axes = {KST_CUTS_AXIS, .lead = "input"}};
