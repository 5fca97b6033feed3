/* The host's half of templates/iterators/view.cuh. */
#ifndef KST_RUN_VIEW_H
#define KST_RUN_VIEW_H

#include "run/call.h"
#include "run/strided.h"

/* From this length on, a segment that is read through a view pays for a warp of its own. */
enum { KST_LONG_SEGMENT = 1536 };

/* What comes of it if a warp's lanes take single items in turn, and not strips of consecutive ones.
 * For several views, the greatest of their answers holds. */
typedef enum kst_striping {
  KST_STRIPING_IS_NEEDLESS,
  KST_STRIPING_HELPS, /* strips could seldom be loaded whole */
  KST_STRIPING_HURTS  /* nearly every item would take a division */
} kst_striping;

/* The data of a view's argument. Kernels get its slot. */
typedef struct kst_view {
  kst_view_slot slot;
  kst_striping striping;
  /* The rest is set only for an array. */
  uint64_t low; /* the lowest address of an item */
  int64_t item_bytes;
  int axis_count;
  struct kst_view_reach {
    int64_t step, span; /* in bytes, from an item to the next, and from the first to the last */
  } axes[KST_MAX_VIEW_AXES];
} kst_view;

/* Describes merged axes, whose strides are in positions of a sequence. False if they are too many.
 */
bool kst_view_of_sequence(const kst_strided *rows, const kst_strided *columns, kst_view_slot *view);

/* The same for strides in bytes. `array` becomes the array of one dimension that spans the items,
 * which is what the view reads. */
bool kst_view_of_array(const kst_strided *rows, const kst_strided *columns, size_t item_bytes,
                       kst_view *view, kst_argument *array);

/* For rows as above. `item_bytes` is 0 for a sequence. The address plays no part. */
kst_striping kst_striping_of_rows(const kst_strided *rows, size_t item_bytes);

/* The same for all the views that an iterator reads in order. */
kst_striping kst_striping_of_iterator(const kst_call *call, const kst_iterator *iterator);

/* Whether two ranges of bytes stay apart if each is repeated with that period. */
static inline bool kst_apart_in_period(int64_t period, uint64_t a, int64_t a_bytes, uint64_t b,
                                       int64_t b_bytes) {
  int64_t gap = ((int64_t)(b - a) % period + period) % period;
  return gap >= a_bytes && gap + b_bytes <= period;
}

/* Whether two arrays' items surely share no byte, though each may lie in the other's gaps. */
bool kst_views_interleave(const kst_view *a, const kst_view *b);

#endif
