/* What every algorithm that folds items with an operator shares: its keys and their defaults. */
#ifndef KST_ALGORITHMS_PIECES_FOLD_H
#define KST_ALGORITHMS_PIECES_FOLD_H

#include "run/call.h"

typedef struct kst_reduction {
  const kst_iterator *input;
  kst_iterator *output;
  const kst_iterator *positions; /* the part of it that takes those of argmin or argmax */
  const kst_function *op;
  const kst_type *accumulator;
  const kst_slot *init, *empty; /* `init` is NULL for an operator that takes none */
  bool finds_positions;         /* the operator is, or lists, argmin or argmax */
  bool finishes;
} kst_reduction;

/* Adds the roles input, op, accumulator, finish, output, init and empty. `op` can be a list. An
 * algorithm that calls this lists "init", "empty" and "ddof" among its arguments. */
kst_status kst_reduction_declare(kst_spec *spec, kst_node *root, kst_reduction *reduction,
                                 kst_error *error);

/* The same, with only the named ones of finish and empty. With KST_OVER_AXES, a strided spec lets
 * argmin and argmax read several axes in any order. */
enum { KST_WITH_FINISH = 1, KST_WITH_EMPTY = 2, KST_OVER_AXES = 4 };
kst_status kst_reduction_declare_with(kst_spec *spec, kst_node *root, int parts,
                                      kst_reduction *reduction, kst_error *error);

/* Whether a fold must be concluded, for which the operator is told its start and its length. */
static inline bool kst_reduction_measures(const kst_reduction *reduction) {
  return !reduction->init;
}

/* Refuses a run whose output could not hold a position in a segment of that many items. */
kst_status kst_reduction_check_length(const kst_reduction *reduction, uint64_t longest,
                                      kst_error *error);

/* For a run in which a segment could be empty: refuses it if nothing says what that gives. */
kst_status kst_reduction_check_empty(const kst_call *call, const kst_reduction *reduction,
                                     kst_error *error);

/* How many items a thread takes at a time, and the registers that it then wants. */
kst_demand kst_reduction_demand(const kst_reduction *reduction, int most_items);

/* Of an accumulator that one warp leaves in scratch for another: whole words. */
static inline uint64_t kst_partial_bytes(const kst_reduction *reduction) {
  return kst_divide_up(reduction->accumulator->size, 4) * 4;
}

#endif
