/* group_reduce: one step sorts the items by their keys, and another folds each run of equal keys.
 * Both are skipped if the device finds that the keys are few. */
#include "algorithms/group/group_reduce.h"

#include "algorithms/pieces/outlining.h"

typedef struct job {
  void *sorted_keys, *sorted_input;
  kst_few_keys_job few;
} job;

static const char adapters[] = "templates/algorithms/group/keyed_steps.cuh";

static kst_status add_sort(kst_spec *spec, const kst_order *order, kst_error *error) {
  kst_keyed_fold *self = spec->config;
  const kst_indexed_fold *fold = &self->fold;
  kst_step_request request =
      kst_placing_sort(&fold->placing, fold->grouping.index, fold->reduction.input);
  request.settings[1] = (kst_setting){"descending", order->descending ? "true" : NULL};
  request.loans[KST_PLACING_LOANS] = (kst_step_loan){"less", .function = order->less};
  request.adapter = (kst_adapter){adapters, "group::sorting_by_keys", self->looks_for_few};
  return kst_spec_add_step(spec, &request, &self->sort, error);
}

static kst_status add_fold_runs(kst_spec *spec, kst_error *error) {
  kst_keyed_fold *self = spec->config;
  const kst_step_request request = {
      {{"algorithm", "reduce_by_key"}},
      {{"op", .reduction = &self->fold.reduction},
       {"input", .type = self->fold.placing.moved},
       {"keys", .type = self->fold.grouping.index->type},
       {"output_keys", .iterator = self->outputs[KST_GROUP_KEYS]},
       {"output_lengths", .iterator = self->outputs[KST_GROUP_LENGTHS]},
       {"output_count", .iterator = self->count}},
      {adapters, "group::folding_runs", self->looks_for_few}};
  return kst_spec_add_step(spec, &request, &self->fold_runs, error);
}

static kst_status declare(kst_spec *spec, kst_node *root, kst_error *error) {
  kst_keyed_fold *self = spec->config;
  const kst_type *int64 = kst_type_scalar(KST_TYPE_INT, 8);
  const kst_type *length = kst_node_child(root, "output_lengths") ? int64 : NULL;
  kst_order order = {0};
  KST_TRY(kst_reduction_declare_with(spec, root, KST_WITH_FINISH, &self->fold.reduction, error));
  self->outputs[KST_GROUP_RESULTS] = self->fold.reduction.output;
  KST_TRY(kst_spec_add_input(spec, root, "keys", &self->fold.grouping.index, error));
  const kst_type *key = self->fold.grouping.index->type;
  KST_TRY(kst_order_declare(spec, root, key, &order, error));
  KST_TRY(
      kst_output_declare(spec, root, "output_keys", key, &self->outputs[KST_GROUP_KEYS], error));
  KST_TRY(kst_output_declare(spec, root, "output_lengths", length,
                             &self->outputs[KST_GROUP_LENGTHS], error));
  KST_TRY(kst_output_declare(spec, root, "output_count", int64, &self->count, error));
  kst_output_set_single(spec, self->count);
  KST_TRY(kst_spec_add_number(spec, "size", false, &self->size, error));
  KST_TRY(kst_outlining_declare(spec, error));
  KST_TRY(kst_placing_declare(spec, &self->fold.reduction, &self->fold.placing, error));
  KST_TRY(kst_grouping_add_bounds(spec, error));
  self->fold.measures = length;
  KST_TRY(kst_few_keys_declare(spec, &order, error));

  KST_TRY(add_sort(spec, &order, error));
  return add_fold_runs(spec, error);
}

/* The address of one of an output's arrays that can hold items of this type, or 0. Only a new array
 * will do, since only that is written whole afterward. */
static uint64_t find_new_array(kst_call *call, const kst_iterator *output, const kst_type *type) {
  uint64_t address = 0;
  if (output->kind == KST_ZIP || output->kind == KST_MAP) {
    for (const kst_iterator *part = output->of; part && !address; part = part->next)
      address = find_new_array(call, part, type);
  }
  if (output->kind != KST_ARRAY) return address;
  const kst_argument *argument = kst_call_argument(call, output->slot);
  const kst_array_slot *array = kst_call_slot(call, output->at);
  bool is_new = argument && argument->flags & KST_ARGUMENT_NEW;
  bool is_contiguous = array->stride == (int64_t)output->type->size;
  bool holds_type = output->type->size >= type->size && output->type->alignment >= type->alignment;
  return is_new && is_contiguous && holds_type ? array->address : 0;
}

/* The outputs lie idle during the sort, so one that is as long as the input spares it scratch. */
static uint64_t find_spare(kst_call *call, const job *run, int output, const kst_type *type) {
  const kst_keyed_fold *self = call->spec->config;
  if (run->few.parameters.room[output] < kst_grouping_bounds(call)->count) return 0;
  return find_new_array(call, self->outputs[output], type);
}

static kst_status sort_and_fold(kst_call *call, kst_step_function *perform, const job *run,
                                kst_error *error) {
  const kst_keyed_fold *self = call->spec->config;
  const kst_type *key = self->fold.grouping.index->type;
  const int64_t first = 0;
  uint64_t count = (uint64_t)kst_grouping_bounds(call)->count;
  const kst_type *moved = self->fold.placing.moved;
  kst_argument sorting[KST_PLACING_ARGUMENTS + 2] = {
      [KST_PLACING_ARGUMENTS] = {"spare_items",
                                 .count = find_spare(call, run, KST_GROUP_KEYS, key)},
      {"spare_values", .count = find_spare(call, run, KST_GROUP_RESULTS, moved)}};
  kst_placing_sort_arguments(&self->fold.placing, key, run->sorted_keys, run->sorted_input, &first,
                             count, sorting);
  if (count) KST_TRY(perform(call, self->sort, sorting, KST_COUNT(sorting), error));

  const kst_argument folding[] = {{"keys", key->name, run->sorted_keys, count},
                                  {"input", moved->name, run->sorted_input, count}};
  return perform(call, self->fold_runs, folding, KST_COUNT(folding), error);
}

static kst_status size(kst_call *call, void *state, kst_error *error) {
  const kst_keyed_fold *self = call->spec->config;
  job *run = state;
  uint64_t count = 0;
  KST_TRY(kst_call_count_paired(call, self->fold.reduction.input, self->fold.grouping.index, &count,
                                error));
  KST_TRY(kst_placing_check_count(&self->fold.placing, count, error));
  /* `size` only says how long to make the outputs. A run fills as much of them as it needs. */
  const kst_argument *wanted = call->extent ? kst_call_argument(call, self->size) : NULL;
  for (int i = 0; i < KST_GROUP_OUTPUTS; i++) {
    uint64_t room = 0;
    if (!self->outputs[i]) continue;
    KST_TRY(kst_call_room(call, self->outputs[i], wanted ? wanted->count : count, &room, error));
    run->few.parameters.room[i] = (int64_t)room;
  }
  KST_TRY(kst_call_output(call, self->count, 1, error));

  kst_grouping_bounds(call)->count = (int64_t)count;
  kst_few_keys_size(call, &run->few);
  kst_call_add_scratch(call, &run->sorted_keys, count * self->fold.grouping.index->type->size);
  kst_call_add_scratch(call, &run->sorted_input, count * self->fold.placing.moved->size);
  return sort_and_fold(call, kst_call_size_step, run, error);
}

static kst_status launch(kst_call *call, void *state, kst_error *error) {
  job *run = state;
  KST_TRY(kst_few_keys_launch(call, &run->few, error));
  return sort_and_fold(call, kst_call_run_step, run, error);
}

static const kst_kernel *const kernels[] = {&kst_collect_keys, &kst_rank_keys, &kst_fold_few_keys,
                                            &kst_join_few_keys, NULL};

const kst_algorithm kst_group_reduce_algorithm = {.name = "group_reduce",
                                                  .arguments = {"init", "ddof", "size"},
                                                  .config_bytes = sizeof(kst_keyed_fold),
                                                  .job_bytes = sizeof(job),
                                                  .declare = declare,
                                                  .kernels = kernels,
                                                  .size = size,
                                                  .launch = launch,
                                                  .axes = {KST_FLATTENS, .lead = "keys"}};
