/* How the axes of a frame become the rows and columns that kernels know, and which form runs. */
#ifndef KST_RUN_ARRANGEMENT_H
#define KST_RUN_ARRANGEMENT_H

#include "run/frame.h"

/* The frame's axes from the outermost to the innermost. The first `row_end` number the rows, and
 * the others the columns. The rows are in turn `outer_end` axes that number the segments, and then
 * the chosen ones. */
typedef struct kst_arrangement {
  int order[KST_MAX_AXES];
  int outer_end, row_end;
  int leading_axis;     /* that is the outermost in outputs, out of its order; or -1 */
  unsigned form;        /* KST_FORM_ flags */
  const kst_spec *spec; /* of that form */
} kst_arrangement;

/* The frame's outputs must be aligned. */
kst_status kst_arrange(const kst_frame *frame, kst_arrangement *arrangement, kst_error *error);

/* A member's axes in the arrangement's order, merged wherever they can be. */
void kst_arrangement_apply(const kst_arrangement *self, const kst_member *member, kst_strided *rows,
                           kst_strided *columns);

/* The axes that number the rows, with strides that give each row's position in its segment, in C
 * order. False if the rows are in that order already. */
bool kst_arrangement_positions(const kst_arrangement *self, const kst_frame *frame,
                               kst_strided *rows);

/* The product of the frame's extents from place `begin` of the order up to `end`. */
int64_t kst_arrangement_count(const kst_arrangement *self, const kst_frame *frame, int begin,
                              int end);

/* The parameter that a form has for a member. */
const kst_slot *kst_form_slot(const kst_spec *form, const kst_member *member);

/* Whether it takes an argument at all. An output that is only measured takes none. */
static inline bool kst_member_is_absent(const kst_member *member) {
  return member->leaf->kind == KST_ARRAY && !member->argument;
}

#endif
