/* lower_bound and upper_bound: where each of many values would go in a sorted input. */
#include <string.h>

#include "algorithms/pieces/bisection.h"
#include "algorithms/pieces/order.h"
#include "run/call.h"

#include "templates/algorithms/search/search.h"

enum {
  LEAST_SHARE = 128,       /* values that are worth a block */
  VALUE_BYTES_AT_ONCE = 8, /* that a thread must ask for, to keep memory busy */
  MOST_VALUES_AT_ONCE = 4,
  LEAST_TURNS = 4,        /* of a block that is not resident throughout, */
  VALUES_PER_NODE = 16,   /* and its values for each node that it plants */
  SAMPLE_BYTES = 8 << 20, /* which stay in L2 */
  THINNING = 16 /* items, and values, for each key of a sample at least, so that it costs little */
};

typedef struct config {
  const kst_iterator *input, *values;
  kst_iterator *output;
  const kst_type *key;
  kst_order order;
} config;

static const kst_type *common_type(const kst_type *input, const kst_type *values) {
  if (input->kind != KST_TYPE_STRUCT && values->kind != KST_TYPE_STRUCT)
    return kst_type_to_compare(input, values);
  return kst_type_check_conversion(values, input, NULL, NULL) == KST_OK ? values : input;
}

static kst_status declare(kst_spec *spec, kst_node *root, kst_error *error) {
  config *self = spec->config;
  const kst_type *int64 = kst_type_scalar(KST_TYPE_INT, 8);
  KST_TRY(kst_spec_add_input(spec, root, "input", &self->input, error));
  KST_TRY(kst_spec_add_input(spec, root, "values", &self->values, error));
  self->key = common_type(self->input->type, self->values->type);
  if (self->key == &kst_any_integer && kst_node_child(root, "less"))
    return kst_fail_at(error, KST_INVALID, "less",
                       "no type holds both %s and %s; map the values to the input's type",
                       self->input->type->name, self->values->type->name);
  KST_TRY(kst_type_check_conversion(self->key, self->input->type, "input", error));
  KST_TRY(kst_type_check_conversion(self->key, self->values->type, "values", error));
  KST_TRY(
      kst_spec_add_role(spec, (kst_role){"key", KST_ROLE_TYPE, true, .type = self->key}, error));
  KST_TRY(kst_order_declare(spec, root, self->key, &self->order, error));
  bool upper = !strcmp(spec->algorithm->name, "upper_bound");
  KST_TRY(kst_spec_add_role(spec, (kst_role){"upper", KST_ROLE_FLAG, true, .flag = upper}, error));
  KST_TRY(kst_output_read(spec, root, "output", &self->output, error));
  return kst_spec_add_output(spec, "output", int64, int64, &self->output, error);
}

static size_t registers_for(const kst_spec *spec) {
  size_t key_words = kst_divide_up(((const config *)spec->config)->key->size, 4);
  size_t for_code = spec->functions ? 56 : 28, for_value_and_probe = 2 * key_words;
  return for_code + for_value_and_probe;
}

static kst_demand tune_one_value(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  return (kst_demand){.threads = 1024,
                      .items = 1,
                      .registers = registers_for(spec),
                      .block_bytes = KST_SEARCH_TREE_BYTES};
}

static int values_at_once(const config *self) {
  return kst_items_within(VALUE_BYTES_AT_ONCE, self->values->type->size, MOST_VALUES_AT_ONCE);
}

static kst_demand tune_narrow_values(const kst_spec *spec, const kst_traits *traits) {
  kst_demand demand = tune_one_value(spec, traits);
  demand.items = values_at_once(spec->config);
  return demand.items > 1 ? demand : KST_UNUSED_KERNEL;
}

static kst_demand tune_sample(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  return (kst_demand){.threads = 256, .items = 1, .registers = registers_for(spec)};
}

static const kst_kernel search = {.name = "search",
                                  .variant = "plain",
                                  .file = "templates/algorithms/search/search.cuh",
                                  .function = "search::search",
                                  KST_PARAMETERS(kst_search_parameters),
                                  .tune = tune_one_value};
static const kst_kernel search_narrow = {.name = "search_narrow",
                                         .variant = "narrow",
                                         .file = "templates/algorithms/search/search.cuh",
                                         .function = "search::search",
                                         KST_PARAMETERS(kst_search_parameters),
                                         .tune = tune_narrow_values};
static const kst_kernel search_sampled = {.name = "search_sampled",
                                          .variant = "sampled",
                                          .file = "templates/algorithms/search/search.cuh",
                                          .function = "search::search_sampled",
                                          KST_PARAMETERS(kst_sampled_search_parameters),
                                          .tune = tune_one_value};
static const kst_kernel take_sample = {.name = "take_sample",
                                       .variant = "sampled",
                                       .file = "templates/algorithms/search/search.cuh",
                                       .function = "search::take_sample",
                                       KST_PARAMETERS(kst_sample),
                                       .tune = tune_sample};
static const kst_kernel *const kernels[] = {&search, &search_narrow, &search_sampled, &take_sample,
                                            NULL};

typedef struct job {
  uint64_t values;
  const kst_kernel *kernel;
  kst_sampled_search_parameters parameters; /* a kernel with no sample takes the first member */
} job;

static kst_status launch_chunk(kst_call *call, uint64_t first, uint32_t count, void *state,
                               kst_error *error) {
  (void)first;
  const config *self = call->spec->config;
  job *run = state;
  uint64_t resident = kst_call_resident_blocks(call, run->kernel);
  uint64_t blocks = kst_min(kst_divide_up(count, LEAST_SHARE), resident);
  if (run->kernel == &search_narrow) {
    /* Here memory is the limit, and blocks that come and go sweep it in better order. */
    uint64_t least = LEAST_TURNS * kst_shape_tile(kst_call_shape(call, run->kernel));
    uint64_t items = run->parameters.search.bisection.count;
    blocks = kst_max(blocks, count / kst_max(least, VALUES_PER_NODE * items));
  }
  uint64_t values_per_block = 32 * kst_divide_up(count, 32 * blocks);
  /* A node costs one read, and a level saves one for each of the block's values. */
  uint64_t nodes = kst_min(KST_SEARCH_TREE_BYTES / self->key->size, values_per_block);
  kst_search_parameters *parameters = &run->parameters.search;
  parameters->bisection = kst_bisection_plan(parameters->bisection.count, nodes);
  parameters->count = count;
  parameters->share =
      (uint32_t)kst_min(values_per_block, kst_call_shape(call, run->kernel)->threads);
  return kst_call_launch(call, run->kernel, blocks, &run->parameters, error);
}

/* A sample pays for its launch if it is far larger than the tree. Only sampled searches have
 * positions of 64 bits. Returns whether there is to be one. */
static bool plan_sample(const config *self, uint64_t items, uint64_t values, kst_sample *sample) {
  uint64_t size = self->key->size;
  uint64_t nodes = kst_min(SAMPLE_BYTES / size, kst_min(items, values) / THINNING);
  bool pays = items > SAMPLE_BYTES / size && nodes * size >= 4 * (uint64_t)KST_SEARCH_TREE_BYTES;
  if (!pays && items <= INT32_MAX) return false;
  sample->sampling = kst_bisection_plan(items, nodes);
  sample->count = (1U << sample->sampling.levels) - 1;
  return true;
}

/* Several values at once help only if most threads have that many, and the tree has all probes. */
static const kst_kernel *unsampled_kernel(const kst_call *call, uint64_t items, uint64_t values) {
  const config *self = call->spec->config;
  uint64_t threads =
      kst_call_resident_blocks(call, &search) * kst_call_shape(call, &search)->threads;
  uint64_t at_once = values_at_once(self);
  bool fits_tree = items < KST_SEARCH_TREE_BYTES / self->key->size;
  bool has_enough_values = values >= at_once * threads * 3 / 4;
  return at_once > 1 && fits_tree && has_enough_values ? &search_narrow : &search;
}

static kst_status size(kst_call *call, void *state, kst_error *error) {
  const config *self = call->spec->config;
  job *run = state;
  kst_sample *sample = &run->parameters.sample;
  uint64_t items = 0;
  KST_TRY(kst_call_length(call, self->input, &items, error));
  KST_TRY(kst_call_length(call, self->values, &run->values, error));
  KST_TRY(kst_call_output(call, self->output, run->values, error));
  KST_TRY(kst_output_check_holds(self->output, items, error));
  bool is_sampled = plan_sample(self, items, run->values, sample);
  run->parameters.search.bisection.count = is_sampled ? sample->count : items;
  run->kernel = is_sampled ? &search_sampled : unsampled_kernel(call, items, run->values);
  kst_call_add_scratch(call, &sample->keys, sample->count * self->key->size);
  kst_call_choose(call, run->kernel);
  if (sample->count) kst_call_choose(call, &take_sample);
  return KST_OK;
}

static kst_status launch(kst_call *call, void *state, kst_error *error) {
  const config *self = call->spec->config;
  job *run = state;
  kst_sample *sample = &run->parameters.sample;
  if (sample->count)
    KST_TRY(kst_call_launch_threads(call, &take_sample, sample->count, sample, error));
  const kst_iterator *advanced[] = {self->values, self->output};
  return kst_call_in_chunks(call, run->values, advanced, KST_COUNT(advanced), launch_chunk, run,
                            error);
}

const kst_algorithm kst_lower_bound_algorithm = {.name = "lower_bound",
                                                 .config_bytes = sizeof(config),
                                                 .job_bytes = sizeof(job),
                                                 .declare = declare,
                                                 .kernels = kernels,
                                                 .size = size,
                                                 .launch = launch,
                                                 .axes = {KST_ITEMWISE, .apart = "input"}};
const kst_algorithm kst_upper_bound_algorithm = {.name = "upper_bound",
                                                 .config_bytes = sizeof(config),
                                                 .job_bytes = sizeof(job),
                                                 .declare = declare,
                                                 .kernels = kernels,
                                                 .size = size,
                                                 .launch = launch,
                                                 .axes = {KST_ITEMWISE, .apart = "input"}};
