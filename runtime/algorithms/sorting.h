/* What the sorts' host files share. */
#ifndef KST_ALGORITHMS_SORTING_H
#define KST_ALGORITHMS_SORTING_H

#include "algorithms/call.h"
#include "algorithms/order.h"
#include "templates/sort.h"

typedef struct kst_sorting {
  const kst_iterator *inputs[2]; /* of items, and of values */
  kst_iterator *outputs[2];      /* argsort has only the second */
  const kst_type *key, *carried; /* `carried` is NULL for items alone */
  bool positions;                /* what is carried is each item's position */
  bool keyed, radix, segmented;
  const kst_iterator *offsets;
  const kst_slot *length, *segments, *begin_bit, *end_bit;
} kst_sorting;

/* Every sort's first kernels. Each method's own follow. */
enum { KST_SORT_STAGE, KST_SORT_DELIVER, KST_SORT_TILES, KST_SORT_KERNELS };

/* How a method's passes use the two sides. */
typedef struct kst_sides {
  bool both;
  int start; /* the only one on which the first pass may find the items, or KST_EITHER_SIDE */
} kst_sides;
enum { KST_EITHER_SIDE = -1 };

/* Gives each column its two sides, reserves them after the method's own `needs`, and stages the
 * inputs. After it, a call that only measures, or has no items, must return. */
kst_status kst_sort_begin(kst_call *call, kst_sort_parameters *parameters, kst_sides sides,
                          kst_needs needs, kst_error *error);

/* Delivers side 0 to the outputs that are not that side. */
kst_status kst_sort_end(kst_call *call, kst_sort_parameters *parameters, kst_error *error);

/* The bytes of the widest column, which the analyser can see to be at least 1. */
static inline size_t kst_sort_widest(const kst_sorting *sorting) {
  return kst_max(kst_max(sorting->inputs[0]->type->size, 1),
                 sorting->carried ? sorting->carried->size : 1);
}

/* Adds the kernel KST_SORT_TILES, and unless the sort is by radix, those that merge tiles. */
void kst_merge_sort_tune(const kst_sorting *sorting, const kst_traits *traits, kst_tuning *tuning);
void kst_radix_sort_tune(const kst_sorting *sorting, const kst_traits *traits, kst_tuning *tuning);

/* The most items that merge sort takes in one launch. */
uint64_t kst_merge_sort_tile(const kst_call *call);

kst_status kst_merge_sort(kst_call *call, kst_sort_parameters *parameters, kst_error *error);
kst_status kst_radix_sort(kst_call *call, kst_sort_parameters *parameters, kst_error *error);

#endif
