/* An aggregate is one operator of a fold, built in or the user's, with the types that it works in.
 * A fold has one, or a list of them. docs/result-types.md gives the rules for the types. */
#ifndef KST_ALGORITHMS_PIECES_AGGREGATE_H
#define KST_ALGORITHMS_PIECES_AGGREGATE_H

#include "spec/iterator.h"

typedef struct kst_aggregate {
  kst_function *op;
  int family; /* of operators whose types follow the same rules */
  bool finds_positions;

  /* What kst_aggregate_sign finds. The operator's signature has what it carries between items. */
  const kst_type *accumulator; /* as the spec's key names it */
  const kst_type *folded;      /* what a whole fold gives */
  const kst_type *default_output;
  const kst_iterator *positions; /* the part of the output that takes those of argmin or argmax */
} kst_aggregate;

/* What the value of the key `op` can be, for messages. */
extern const char kst_expected_operator[];

kst_status kst_aggregate_read(kst_spec *spec, kst_node *node, kst_aggregate *aggregate,
                              kst_error *error);

bool kst_aggregate_takes_init(const kst_aggregate *aggregate);
bool kst_aggregate_takes_ddof(const kst_aggregate *aggregate);

/* What decides an aggregate's types. All but `input` may be NULL. */
typedef struct kst_aggregate_context {
  const kst_type *input;
  const kst_node *init, *accumulator; /* each names a type */
  const kst_iterator *output;         /* which takes the fold with no finishing step between */
} kst_aggregate_context;

/* Chooses the types, and signs the operator. */
kst_status kst_aggregate_sign(kst_spec *spec, kst_aggregate *aggregate,
                              const kst_aggregate_context *context, kst_error *error);

static inline kst_signature kst_operator_signature(const kst_type *type) {
  return (kst_signature){type, {{"a", type}, {"b", type}}};
}

#endif
