#include "algorithms/pieces/fold.h"

#include "algorithms/pieces/several.h"
#include "spec/step.h"

/* Turns `*type`, which the fold gives, into what the finishing step makes of it. */
static kst_status read_finish(kst_spec *spec, kst_node *node, const kst_iterator *output,
                              const kst_type **type, kst_error *error) {
  kst_function *finish = NULL;
  if (node) {
    KST_TRY(kst_function_read(spec, node, &finish, error));
    const kst_type *int64 = kst_type_scalar(KST_TYPE_INT, 8), *wanted = NULL;
    if (!finish->to && output) KST_TRY(kst_iterator_own_type(spec, output, &wanted, error));
    kst_function_choose_result(finish, wanted, *type);
    const kst_signature signature = {
        finish->to, {{"x", *type}, {"index", int64, true}, {"length", int64, true}}};
    KST_TRY(kst_function_sign(finish, signature, error));
    *type = finish->to;
    spec->numbers_segments =
        finish->form != KST_EXPRESSION || kst_function_mentions(finish, "index");
  }
  return kst_spec_add_role(spec, (kst_role){"finish", KST_ROLE_FUNCTION, .function = finish},
                           error);
}

kst_status kst_reduction_declare(kst_spec *spec, kst_node *root, kst_reduction *reduction,
                                 kst_error *error) {
  return kst_reduction_declare_with(spec, root, KST_WITH_FINISH | KST_WITH_EMPTY, reduction, error);
}

/* Reads the keys that go with a single operator. */
static kst_status read_single(kst_spec *spec, kst_node *root, kst_node *op,
                              kst_reduction *reduction, bool finishes, kst_aggregate *aggregate,
                              kst_error *error) {
  KST_TRY(kst_aggregate_read(spec, op, aggregate, error));
  KST_TRY(kst_output_read(spec, root, "output", &reduction->output, error));
  /* After a finishing step, the output's type says nothing about the fold's. */
  kst_aggregate_context context = {.input = reduction->input->type,
                                   .accumulator = kst_node_child(root, "accumulator"),
                                   .output = finishes ? NULL : reduction->output};
  if (kst_aggregate_takes_init(aggregate)) context.init = kst_node_child(root, "init");
  return kst_aggregate_sign(spec, aggregate, &context, error);
}

static kst_status add_operator_roles(kst_spec *spec, const kst_aggregate *whole, kst_error *error) {
  const kst_role roles[] = {
      {"accumulator", KST_ROLE_TYPE, .type = whole->accumulator, .listed = whole->op->members},
      {"op", KST_ROLE_FUNCTION, .function = whole->op},
      {"folded", KST_ROLE_TYPE, true, .type = whole->folded}};
  for (size_t i = 0; i < KST_COUNT(roles); i++) KST_TRY(kst_spec_add_role(spec, roles[i], error));
  return KST_OK;
}

/* Every var and std of a fold reads the one argument `ddof`. */
static kst_status add_ddof(kst_spec *spec, const kst_aggregate *aggregates, size_t count,
                           kst_error *error) {
  const kst_slot *ddof = NULL;
  for (size_t i = 0; i < count; i++) {
    if (!kst_aggregate_takes_ddof(&aggregates[i])) continue;
    if (!ddof) KST_TRY(kst_spec_add_value(spec, "ddof", aggregates[i].folded, &ddof, error));
    aggregates[i].op->value = ddof;
  }
  return ddof ? KST_OK : kst_spec_exclude(spec, "ddof", "only var and std take this", error);
}

/* Every argmin and argmax of a fold reads the one view. */
static kst_status add_position_view(kst_spec *spec, const kst_aggregate *aggregates, size_t count,
                                    kst_error *error) {
  for (size_t i = 0; i < count; i++) {
    if (!aggregates[i].finds_positions) continue;
    if (!spec->position_view) {
      kst_slot slot = {{"op.view", kst_type_scalar(KST_TYPE_INT, 8), KST_PARAMETER_SEQUENCE},
                       KST_SLOT_VIEW};
      KST_TRY(kst_spec_reserve(spec, "op", sizeof(kst_view_slot), &slot.at, error));
      KST_TRY(kst_spec_add_slot(spec, slot, &spec->position_view, error));
    }
    aggregates[i].op->value = spec->position_view;
    aggregates[i].op->file = "templates/warp/view_positions.cuh";
  }
  return KST_OK;
}

static kst_status exclude_init(kst_spec *spec, const kst_function *op, int parts,
                               kst_error *error) {
  const char *subject = op->members ? "a list of operators" : op->entries[KST_CALL];
  const char *remedy = parts & KST_WITH_EMPTY ? "; give the result for no items as `empty`" : "";
  const char *reason = kst_arena_format(&spec->arena, "%s takes no init%s", subject, remedy);
  KST_TRY(kst_spec_exclude(spec, "init", reason, error));
  return kst_spec_add_role(spec, (kst_role){"init", KST_ROLE_VALUE, true}, error);
}

/* A step takes the outer algorithm's fold, whose roles it inherits, to an input of its own. */
static kst_status borrow(kst_spec *spec, kst_node *root, const kst_step_loan *loan,
                         kst_reduction *reduction, kst_error *error) {
  *reduction = *loan->reduction;
  return kst_spec_add_input(spec, root, "input", &reduction->input, error);
}

kst_status kst_reduction_declare_with(kst_spec *spec, kst_node *root, int parts,
                                      kst_reduction *reduction, kst_error *error) {
  kst_node *op = spec->step ? kst_node_child(root, "op") : NULL;
  if (op && op->loan) return borrow(spec, root, op->loan, reduction, error);
  KST_TRY(kst_spec_add_input(spec, root, "input", &reduction->input, error));
  KST_TRY(kst_node_require(root, "op", kst_expected_operator, &op, error));
  kst_node *finish = parts & KST_WITH_FINISH ? kst_node_child(root, "finish") : NULL;
  const bool is_list = kst_node_is_list(op);
  kst_aggregate whole, listed[KST_MAX_AGGREGATES];
  if (is_list)
    KST_TRY(kst_several_read(spec, root, op, reduction, finish, listed, &whole, error));
  else
    KST_TRY(read_single(spec, root, op, reduction, finish, &whole, error));
  reduction->op = whole.op;
  reduction->accumulator = whole.op->signature.result;
  reduction->positions = whole.positions;
  reduction->finds_positions = whole.finds_positions;
  reduction->finishes = finish;
  KST_TRY(add_operator_roles(spec, &whole, error));

  const kst_type *result = whole.folded;
  KST_TRY(read_finish(spec, finish, reduction->output, &result, error));
  KST_TRY(kst_spec_add_output(spec, "output", result, finish ? result : whole.default_output,
                              &reduction->output, error));
  if (parts & KST_WITH_EMPTY)
    KST_TRY(kst_spec_add_value(spec, "empty", reduction->output->type, &reduction->empty, error));
  const kst_aggregate *aggregates = is_list ? listed : &whole;
  size_t aggregate_count = is_list ? op->count : 1;
  if (spec->strided && !spec->step && parts & KST_OVER_AXES)
    KST_TRY(add_position_view(spec, aggregates, aggregate_count, error));
  spec->folds_in_any_order =
      whole.op->commutative && (!whole.finds_positions || spec->position_view);
  KST_TRY(add_ddof(spec, aggregates, aggregate_count, error));
  if (!is_list && kst_aggregate_takes_init(&whole))
    return kst_spec_add_value(spec, "init", reduction->accumulator, &reduction->init, error);
  return exclude_init(spec, whole.op, parts, error);
}

kst_status kst_reduction_check_length(const kst_reduction *reduction, uint64_t longest,
                                      kst_error *error) {
  if (!reduction->positions || !longest) return KST_OK;
  return kst_output_check_holds(reduction->positions, kst_min(longest, KST_MAX_COUNT) - 1, error);
}

kst_status kst_reduction_check_empty(const kst_call *call, const kst_reduction *reduction,
                                     kst_error *error) {
  bool has_no_value =
      kst_call_lacks(call, reduction->init) && kst_call_lacks(call, reduction->empty);
  if (reduction->op->form == KST_BUILT_IN || !has_no_value) return KST_OK;
  return kst_fail_at(error, KST_INVALID, "empty",
                     "there may be no items to fold, and this operator has no known identity; "
                     "give %s\"empty\"",
                     reduction->init ? "\"init\" or " : "");
}

kst_demand kst_reduction_demand(const kst_reduction *reduction, int most_items) {
  size_t item = kst_max(reduction->input->type->size, kst_iterator_bytes(reduction->input));
  size_t accumulator = reduction->accumulator->size;
  int items = kst_items_within(64, item, most_items);
  /* Types that are not a power of two need more items to fill whole 16-byte loads. */
  if (items * item % 16 && 2 * item * items <= 96 && items < most_items) items *= 2;
  return (kst_demand){.items = items,
                      .registers = kst_divide_up(items * kst_max(item, 2), 4) +
                                   4 * kst_divide_up(accumulator, 4)};
}
