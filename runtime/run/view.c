#include "run/view.h"

#include <stdlib.h>
#include <string.h>

enum {
  VECTOR_BYTES = 16,
  STRIP_BYTES = 64,
  LONG_RUN_BYTES = 1024,      /* of whose strips few cross its end */
  WIDEST_STRIPE = 1024,       /* items, from a lane's first to its last */
  LONGEST_SHORT_RUN = 1 << 15 /* items; up to this, 32 bits divide a place in a strip exactly */
};

/* For n < 2^63, n / extent is the high word of n * inverse, shifted right. */
static void set_divisor(kst_view_slot *view, int place, uint64_t extent) {
  int shift = 63 - __builtin_clzll(extent - 1);
  unsigned __int128 scale = (unsigned __int128)1 << (64 + shift);
  view->axes[place].extent = extent;
  view->axes[place].inverse = (uint64_t)((scale + extent - 1) / extent);
  view->shifts[place] = (uint8_t)shift;
}

/* Returns the place after the group. One with no axes gets an axis whose stride is 0. */
static int add_group(kst_view_slot *view, int place, const kst_strided *group, int64_t unit) {
  for (int axis = group->ndim - 1; axis >= 0; axis--, place++) {
    view->axes[place].stride = group->strides[axis] / unit;
    /* No position is ever located in an empty view. */
    if (axis > 0 && group->shape[axis] > 1) set_divisor(view, place, (uint64_t)group->shape[axis]);
  }
  return place + !group->ndim;
}

static bool fit_in_a_view(const kst_strided *rows, const kst_strided *columns) {
  return rows->ndim + columns->ndim <= KST_MAX_VIEW_AXES;
}

static void describe(const kst_strided *rows, const kst_strided *columns, int64_t unit,
                     kst_view_slot *view) {
  memset(view, 0, sizeof *view);
  view->first_column_axis = (uint8_t)add_group(view, 0, rows, unit);
  add_group(view, view->first_column_axis, columns, unit);
  view->row_vector = view->column_vector = 1;
}

bool kst_view_of_sequence(const kst_strided *rows, const kst_strided *columns,
                          kst_view_slot *view) {
  if (!fit_in_a_view(rows, columns)) return false;
  describe(rows, columns, 1, view);
  return true;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return b ? greatest_common_divisor(b, a % b) : a;
}

/* The most items of the group's innermost axis that every wide access can take. `others` has a bit
 * set wherever the address, or the stride of an axis in the other group, has one. */
static uint8_t vector_items(const kst_strided *group, uint64_t others, size_t item_bytes) {
  int inner = group->ndim - 1;
  if (inner < 0 || group->strides[inner] != (int64_t)item_bytes) return 1;
  for (int axis = 0; axis < inner; axis++) others |= (uint64_t)group->strides[axis];
  uint8_t items = VECTOR_BYTES;
  for (; items > 1; items /= 2) {
    uint64_t bytes = items * item_bytes | VECTOR_BYTES;
    uint64_t alignment = bytes & -bytes;
    if (group->shape[inner] % items == 0 && others % alignment == 0) break;
  }
  return items;
}

/* Kernels also keep the gap from one run to the next in 32 bits. */
static uint32_t run_inverse(const kst_strided *rows, size_t item_bytes) {
  int inner = rows->ndim - 1;
  if (inner < 1 || rows->strides[inner] != (int64_t)item_bytes) return 0;
  int64_t length = rows->shape[inner];
  if (length > LONGEST_SHORT_RUN || rows->strides[inner - 1] % (int64_t)item_bytes) return 0;
  int64_t gap_bytes = rows->strides[inner - 1] - length * (int64_t)item_bytes;
  return llabs(gap_bytes) <= INT32_MAX ? (uint32_t)kst_divide_up(1ULL << 32, length) : 0;
}

bool kst_view_of_array(const kst_strided *rows, const kst_strided *columns, size_t item_bytes,
                       kst_view *whole, kst_argument *array) {
  if (!fit_in_a_view(rows, columns)) return false;
  kst_view_slot *view = &whole->slot;
  whole->item_bytes = (int64_t)item_bytes;
  whole->axis_count = 0;
  const kst_strided *groups[] = {rows, columns};
  uint64_t address = (uintptr_t)array->data;
  uint64_t stride_bits[2] = {0};
  int64_t unit = 0, below = 0, above = 0; /* the last two are bytes from the first item */
  bool is_empty = false;
  for (int g = 0; g < 2; g++) {
    for (int axis = 0; axis < groups[g]->ndim; axis++) {
      int64_t stride = groups[g]->strides[axis];
      int64_t reach = (groups[g]->shape[axis] - 1) * llabs(stride);
      is_empty |= !groups[g]->shape[axis];
      unit = greatest_common_divisor(llabs(stride), unit);
      stride_bits[g] |= (uint64_t)stride;
      *(stride < 0 ? &below : &above) += reach;
      whole->axes[whole->axis_count++] = (struct kst_view_reach){llabs(stride), reach};
    }
  }
  if (!unit) unit = (int64_t)item_bytes;
  describe(rows, columns, unit, view);
  whole->low = address - (uint64_t)below;
  array->count = 0;
  if (is_empty) return true;

  view->origin = below / unit;
  if (unit == (int64_t)item_bytes) {
    view->row_vector = vector_items(rows, address | stride_bits[1], item_bytes);
    view->column_vector = vector_items(columns, address | stride_bits[0], item_bytes);
    view->run_inverse = run_inverse(rows, item_bytes);
  }
  array->data = (const void *)(uintptr_t)whole->low;
  array->count = (uint64_t)((below + above) / unit + 1);
  array->stride = unit;
  return true;
}

kst_striping kst_striping_of_rows(const kst_strided *rows, size_t item_bytes) {
  if (!rows->ndim) return KST_STRIPING_IS_NEEDLESS;
  int inner = rows->ndim - 1;
  int64_t length = rows->shape[inner], step = rows->strides[inner];
  if (item_bytes && length > 1 && run_inverse(rows, item_bytes)) {
    int64_t run_bytes = length * step;
    bool is_misaligned = run_bytes % VECTOR_BYTES || rows->strides[inner - 1] % VECTOR_BYTES;
    bool cuts_strips = run_bytes < LONG_RUN_BYTES && run_bytes % STRIP_BYTES;
    return is_misaligned || cuts_strips ? KST_STRIPING_HELPS : KST_STRIPING_IS_NEEDLESS;
  }
  if (inner > 0 && length < WIDEST_STRIPE) return KST_STRIPING_HURTS;
  bool is_spaced = item_bytes && step && step != (int64_t)item_bytes;
  return is_spaced ? KST_STRIPING_HELPS : KST_STRIPING_IS_NEEDLESS;
}

kst_striping kst_striping_of_iterator(const kst_call *call, const kst_iterator *iterator) {
  const kst_argument *given = kst_call_argument(call, iterator->slot);
  if (iterator->kind == KST_VIEW && given) return ((const kst_view *)given->data)->striping;
  kst_striping striping = KST_STRIPING_IS_NEEDLESS;
  if (iterator->kind != KST_MAP && iterator->kind != KST_ZIP) return striping;
  for (const kst_iterator *part = iterator->of; part; part = part->next)
    striping = kst_max(striping, kst_striping_of_iterator(call, part));
  return striping;
}

/* Modulo the period, all the items lie within this many bytes from the lowest. */
static int64_t bytes_in_period(const kst_view *view, int64_t period) {
  int64_t bytes = view->item_bytes;
  for (int axis = 0; axis < view->axis_count; axis++)
    if (view->axes[axis].step % period) bytes += view->axes[axis].span;
  return bytes;
}

/* Each step of `a` is tried as a period of which the two take different parts. For the left and the
 * right half of a matrix, that is the step from row to row. */
static bool share_a_period(const kst_view *a, const kst_view *b) {
  for (int axis = 0; axis < a->axis_count; axis++) {
    int64_t period = a->axes[axis].step;
    if (!period) continue;
    int64_t a_bytes = bytes_in_period(a, period), b_bytes = bytes_in_period(b, period);
    if (kst_apart_in_period(period, a->low, a_bytes, b->low, b_bytes)) return true;
  }
  return false;
}

bool kst_views_interleave(const kst_view *a, const kst_view *b) {
  return share_a_period(a, b) || share_a_period(b, a);
}
