#include "algorithms/pieces/aggregate.h"

#include <string.h>

#include "spec/declaration.h"
#include "spec/inference.h"
#include "spec/structs.h"
#include "support/arithmetic.h"

/* How an operator's types follow from the input's. Those from SPREAD on are the statistics. */
typedef enum family {
  USERS,
  ARITHMETIC,
  AVERAGE,
  EXTREME,
  POSITION,
  LOGICAL,
  BITWISE,
  COUNT,
  SPREAD,
  SKIPPING_AVERAGE,
  EXPONENTIAL
} family;

/* Each is a struct of templates/base/operators.cuh, or of statistics.cuh beside it. */
#define BUILT_IN_LIST(X)                                                                           \
  X(sum, ARITHMETIC)                                                                               \
  X(prod, ARITHMETIC)                                                                              \
  X(mean, AVERAGE)                                                                                 \
  X(min, EXTREME)                                                                                  \
  X(max, EXTREME)                                                                                  \
  X(argmin, POSITION)                                                                              \
  X(argmax, POSITION)                                                                              \
  X(nansum, ARITHMETIC)                                                                            \
  X(nanmin, EXTREME)                                                                               \
  X(nanmax, EXTREME)                                                                               \
  X(any, LOGICAL)                                                                                  \
  X(all, LOGICAL)                                                                                  \
  X(bit_and, BITWISE)                                                                              \
  X(bit_or, BITWISE)                                                                               \
  X(bit_xor, BITWISE)                                                                              \
  X(count_nonzero, COUNT)                                                                          \
  X(var, SPREAD)                                                                                   \
  X(std, SPREAD)                                                                                   \
  X(nanmean, SKIPPING_AVERAGE)                                                                     \
  X(logsumexp, EXPONENTIAL)

#define LISTED(name, family) #name ", "
const char kst_expected_operator[] = BUILT_IN_LIST(LISTED) "or the key expr, source or ltoir";

static bool is_statistic(family kind) { return kind >= SPREAD; }
static bool works_in_floats(family kind) { return kind == AVERAGE || is_statistic(kind); }

kst_status kst_aggregate_read(kst_spec *spec, kst_node *node, kst_aggregate *aggregate,
                              kst_error *error) {
#define ROW(name, family) {#name, family},
  static const struct {
    const char *name;
    family family;
  } built_ins[] = {BUILT_IN_LIST(ROW)};
  *aggregate = (kst_aggregate){.family = USERS};
  if (!node->text) {
    KST_TRY(kst_function_read(spec, node, &aggregate->op, error));
    return kst_node_switch(node, "commutative", &aggregate->op->commutative, error);
  }
  KST_TRY(kst_node_text(node, kst_expected_operator, error));
  for (size_t i = 0; i < KST_COUNT(built_ins); i++) {
    if (strcmp(built_ins[i].name, node->text) != 0) continue;
    aggregate->family = built_ins[i].family;
    aggregate->finds_positions = aggregate->family == POSITION;
    const char *file = is_statistic(built_ins[i].family) ? "templates/base/statistics.cuh"
                                                         : "templates/base/operators.cuh";
    return kst_function_built_in(spec, node->key, node->text, file, &aggregate->op, error);
  }
  return kst_fail_at(error, KST_INVALID, node->key, "unknown operator \"%.60s\"; expected %s",
                     node->text, kst_expected_operator);
}

bool kst_aggregate_takes_init(const kst_aggregate *aggregate) {
  return aggregate->family != POSITION && !works_in_floats(aggregate->family);
}

bool kst_aggregate_takes_ddof(const kst_aggregate *aggregate) {
  return aggregate->family == SPREAD;
}

static const kst_type *real_part(const kst_type *type) {
  return type->kind == KST_TYPE_COMPLEX ? kst_type_scalar(KST_TYPE_FLOAT, type->size / 2) : type;
}

static const kst_type *default_output(family kind, const kst_type *input) {
  if (kind == POSITION || kind == COUNT) return kst_type_scalar(KST_TYPE_INT, 8);
  if (!kst_type_is_integer(input)) return kind == SPREAD ? real_part(input) : input;
  if (works_in_floats(kind)) return kst_type_scalar(KST_TYPE_FLOAT, 8);
  return kind == ARITHMETIC ? kst_type_of_sum(input) : input;
}

/* NumPy's result_type, except that integers stay integers: float64 would round the items. */
static const kst_type *widen(const kst_type *items, const kst_type *other) {
  if (kst_types_share_no_integer(items, other)) return kst_type_scalar(items->kind, 8);
  return kst_type_promote(items, other);
}

static const kst_type *scalar_accumulator(family kind, const kst_type *input,
                                          const kst_type *output) {
  const kst_type *both = widen(input, output);
  /* These operators wrap alike with and without a sign, so they can work in the output's type. */
  if ((kind == ARITHMETIC || kind == BITWISE) && kst_types_share_no_integer(input, output))
    return output->size == 8 ? output : input;
  if (kst_type_is_integer(both))
    return works_in_floats(kind) ? kst_type_scalar(KST_TYPE_FLOAT, 8) : both;
  return both->size <= 2 ? kst_type_scalar(KST_TYPE_FLOAT, 4) : both;
}

/* Between zips, the rule for scalars holds for each member. */
static kst_status default_accumulator(kst_spec *spec, family kind, const kst_type *input,
                                      const kst_type *output, const kst_type **type,
                                      kst_error *error) {
  *type = kind == LOGICAL ? kst_type_scalar(KST_TYPE_BOOL, 1) : input;
  if (kind == COUNT) *type = kst_type_scalar(KST_TYPE_INT, 8);
  if (kind == EXTREME || kind == POSITION || kind == LOGICAL || kind == COUNT) return KST_OK;
  if (input->kind != KST_TYPE_STRUCT && output->kind != KST_TYPE_STRUCT)
    *type = scalar_accumulator(kind, input, output);
  if (!input->generated || output->kind != KST_TYPE_STRUCT) return KST_OK;
  *type = output->generated ? input : output;
  if (!output->generated || output->field_count != input->field_count) return KST_OK;
  kst_field *fields = kst_arena_allocate(&spec->arena, input->field_count * sizeof *fields);
  if (!fields) return kst_fail_memory(error);
  for (size_t i = 0; i < input->field_count; i++) {
    fields[i].name = input->fields[i].name;
    KST_TRY(default_accumulator(spec, kind, input->fields[i].type, output->fields[i].type,
                                &fields[i].type, error));
  }
  return kst_struct_generate(spec, "input", fields, input->field_count, type, error);
}

static kst_status check_accumulator(family kind, const kst_function *op, const kst_type *type,
                                    kst_error *error) {
  const char *needed = NULL;
  if (kind == ARITHMETIC && type->kind == KST_TYPE_STRUCT) needed = "numbers";
  if (is_statistic(kind) && type->size < 4) needed = "floats of 32 bits or more";
  if (works_in_floats(kind) && (type->kind == KST_TYPE_STRUCT || kst_type_is_integer(type)))
    needed = "floats";
  if (kind == EXPONENTIAL && type->kind == KST_TYPE_COMPLEX) needed = "real numbers";
  if (kind == COUNT && type->kind != KST_TYPE_INT && type->kind != KST_TYPE_UINT)
    needed = "integers";
  if (kind == LOGICAL && type->kind != KST_TYPE_BOOL) needed = "bool";
  if (kind == BITWISE && !kst_type_is_integer(type)) needed = "integers";
  if (!needed) return KST_OK;
  return kst_fail_at(error, KST_INVALID, op->key, "%s accumulates in %s, not in %s",
                     op->entries[KST_CALL], needed,
                     type->generated ? "a zip; fold each member by itself, or give an operator of "
                                       "your own, such as {a.v0 + b.v0, a.v1 + b.v1}"
                                     : type->name);
}

/* Reads the type of `init`, and widens `*operand`, which is the input's type, to hold it. */
static kst_status read_init(kst_spec *spec, const kst_node *node, family kind,
                            const kst_type **operand, kst_error *error) {
  if (node->text && !kst_type_named(node->text) && !kst_struct_find(spec, node->text) &&
      !kst_type_vector(node->text))
    return kst_fail_at(error, KST_INVALID, node->key,
                       "each run gives this as an argument, so give only its type in the spec");
  const kst_type *input = *operand, *init = NULL;
  KST_TRY(kst_read_type(spec, node, &init, error));
  if (input->generated && kst_type_check_conversion(init, input, NULL, NULL) == KST_OK)
    *operand = init;
  if (kind == LOGICAL || input->kind == KST_TYPE_STRUCT || init->kind == KST_TYPE_STRUCT)
    return KST_OK;
  *operand = widen(input, init);
  return KST_OK;
}

/* Widens the accumulator until it holds what the user's operator makes of two of its values. */
static kst_status widen_for_operator(kst_function *op, const kst_type **type, kst_error *error) {
  kst_inference inference;
  for (;;) {
    op->signature = kst_operator_signature(*type);
    KST_TRY(kst_infer(op, &inference, error));
    const kst_type *value = inference.type;
    if (!value || value->kind == KST_TYPE_STRUCT || (*type)->kind == KST_TYPE_STRUCT) break;
    /* Untyped code reads its operands at the width that it was written for. */
    if (op->untyped && kst_type_would_cut(*type, value))
      return kst_fail_at(error, KST_INVALID, op->key,
                         "it writes %s, which %s would cut; give the type that it takes as "
                         "`accumulator`",
                         value->name, (*type)->name);
    if (op->untyped || widen(*type, value) == *type) break;
    *type = widen(*type, value);
  }
  kst_inference_adopt(op, &inference, *type);
  return KST_OK;
}

/* The struct that the operator carries from item to item, or else the accumulator itself. */
static kst_status carried_type(kst_spec *spec, const kst_aggregate *aggregate,
                               const kst_type **carried, kst_error *error) {
  const kst_type *type = aggregate->accumulator, *real = real_part(type);
  const kst_field fields[EXPONENTIAL + 1][4] = {
      [POSITION] = {{"value", type}, {"index", kst_type_scalar(KST_TYPE_INT, 8)}},
      [SPREAD] = {{"origin", type}, {"mean", type}, {"squares", real}, {"count", real}},
      [SKIPPING_AVERAGE] = {{"sum", type}, {"count", real}},
      [EXPONENTIAL] = {{"peak", type}, {"rest", type}}};
  const kst_field *own = fields[aggregate->family];
  size_t count = 0;
  while (count < KST_COUNT(*fields) && own[count].name) count++;
  *carried = type;
  return count ? kst_struct_generate(spec, aggregate->op->key, own, count, carried, error) : KST_OK;
}

/* Narrow floats are folded in float32, except by a function that is declared to take them. */
static bool is_written_for(const kst_function *op, const kst_type *items) {
  return op->form == KST_SOURCE && !op->untyped && kst_type_is_narrow_float(items) &&
         kst_declared_signature(op).first_parameter == items;
}

static kst_status choose_accumulator(kst_spec *spec, kst_aggregate *aggregate,
                                     const kst_aggregate_context *context, kst_error *error) {
  const family kind = aggregate->family;
  const kst_node *stated = context->accumulator;
  const kst_type *input = context->input, *operand = input;
  if (context->init) KST_TRY(read_init(spec, context->init, kind, &operand, error));

  const kst_type *fallback = default_output(kind, operand);
  const kst_type *output = context->output ? context->output->type : NULL, *type = NULL;
  if (context->output && input->generated)
    KST_TRY(kst_iterator_own_type(spec, context->output, &output, error));
  if (!stated)
    KST_TRY(default_accumulator(spec, kind, operand, output ? output : fallback, &type, error));
  if (stated) KST_TRY(kst_read_type(spec, stated, &type, error));
  if (kind == USERS) {
    if (!stated && is_written_for(aggregate->op, operand)) type = operand;
    const kst_type *before = type;
    if (!stated) KST_TRY(widen_for_operator(aggregate->op, &type, error));
    /* The items' type is no result for an operator that was widened to hold more. */
    bool scalar = type->kind != KST_TYPE_STRUCT && fallback->kind != KST_TYPE_STRUCT;
    if (scalar && (type != before || kst_type_would_cut(fallback, type))) fallback = type;
  }
  /* `init` can bring any value of the accumulator. Integer sums wrap alike with any sign. */
  bool wraps = kind == ARITHMETIC && kst_type_is_integer(type);
  bool keeps_init = kind == ARITHMETIC || kind == EXTREME || kind == BITWISE;
  bool are_numbers = type->kind != KST_TYPE_STRUCT && fallback->kind != KST_TYPE_STRUCT;
  if (stated && keeps_init && are_numbers && !wraps && kst_type_would_cut(fallback, type))
    fallback = type;
  aggregate->accumulator = type;
  bool gives_zip = input->generated && kind != POSITION; /* nothing converts to one */
  aggregate->default_output = gives_zip ? type : fallback;
  KST_TRY(check_accumulator(kind, aggregate->op, type, error));
  const kst_type *lifted = kind == COUNT ? kst_type_scalar(KST_TYPE_BOOL, 1) : type;
  return kst_type_check_conversion(lifted, input, stated ? stated->key : "input", error);
}

kst_status kst_aggregate_sign(kst_spec *spec, kst_aggregate *aggregate,
                              const kst_aggregate_context *context, kst_error *error) {
  const kst_type *carried = NULL;
  KST_TRY(choose_accumulator(spec, aggregate, context, error));
  KST_TRY(carried_type(spec, aggregate, &carried, error));
  aggregate->folded = aggregate->accumulator;
  if (aggregate->family == SPREAD) aggregate->folded = real_part(aggregate->accumulator);
  if (aggregate->family == POSITION) {
    const kst_iterator *taker = context->output ? kst_iterator_permuted(context->output) : NULL;
    bool takes_both = taker && taker->kind == KST_ZIP;
    aggregate->folded = takes_both ? carried : aggregate->default_output;
    aggregate->positions = takes_both ? taker->of->next : taker;
  }
  return kst_function_sign(aggregate->op, kst_operator_signature(carried), error);
}
