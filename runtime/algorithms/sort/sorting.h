/* What the sorts' host files share. templates/algorithms/sort/columns.h defines the words column,
 * buffer and piece. */
#ifndef KST_ALGORITHMS_SORT_SORTING_H
#define KST_ALGORITHMS_SORT_SORTING_H

#include "algorithms/pieces/order.h"
#include "algorithms/pieces/segments.h"
#include "templates/algorithms/sort/rank_sort.h"
#include "templates/algorithms/sort/segmented_sort.h"

typedef struct kst_sorting {
  const kst_iterator *inputs[2]; /* of items, and of values */
  kst_iterator *outputs[2];      /* argsort has only the second */
  kst_function *key_function, *less;
  const kst_type *key, *carried; /* `carried` is NULL for items alone */
  bool positions;                /* what is carried is each item's position */
  bool radix, segmented, descending;
  bool pieces; /* an output may be unfit for a buffer, so the sort must be able to go in pieces */
  kst_segments segments;
  const kst_slot *begin_bit, *end_bit;
  const kst_slot *spares[2]; /* of a step: the addresses of memory for second buffers, or 0 */
  size_t starts_at;          /* in the slots, for segmented_argsort */
  const struct kst_step *sort_positions, *gather_rows; /* if the values are rows */
} kst_sorting;

typedef struct kst_sort_job kst_sort_job;

/* A way to sort a piece, from its `from` columns to its buffer 0. */
typedef struct kst_sort_method {
  kst_status (*sort)(kst_call *call, kst_sort_job *job, const kst_piece *piece, kst_error *error);
  bool uses_both_buffers;
  int start; /* the only buffer that may also be `from`, or KST_EITHER_BUFFER */
} kst_sort_method;
enum { KST_EITHER_BUFFER = -1 };

/* Where the columns lie. A column that is in scratch gets its address after `size`. */
typedef struct kst_sort_layout {
  kst_piece whole;
  uint64_t scratch_bytes[2][KST_COLUMNS]; /* of each buffer's columns, or 0 outside scratch */
  int staging_buffer[2];                  /* for items and values, if they are staged */
  unsigned staged, delivered;             /* KST_STAGE_ and KST_DELIVER_ flags */
  int64_t first_piece_tiles;              /* 0 unless the sort goes in pieces */
} kst_sort_layout;

/* Merge sort's tile, and its regions. */
typedef struct kst_merge_tables {
  int64_t tile;
  kst_merge *merges;
  unsigned long long *crossed;
  /* With segments. */
  kst_window *windows;
  kst_task_counts *tasks;
  kst_range *covers; /* and after them the links, so that one call zeroes both */
  unsigned long long *most_passes;
  kst_bad_flag bad;
} kst_merge_tables;

typedef struct kst_rank_job {
  const kst_kernel *kernel; /* NULL if the sort takes another method */
  bool sets_aside, delivers;
  kst_ranked_items aside;
} kst_rank_job;

struct kst_sort_job {
  kst_segment_counts counts; /* without segments, the whole input is one */
  uint64_t key_mask;         /* the bits from begin_bit up to end_bit */
  kst_rank_job ranking;

  /* For the other methods. */
  kst_sort_method method;
  kst_sort_layout layout;
  uint64_t spare_scratch;
  struct kst_digit_tables *digit_tables;
  kst_merge_tables merging;
  unsigned long long *tasks_taken, *tasks_finished; /* of few segments */
};

extern const kst_algorithm kst_segmented_sort_algorithm, kst_segmented_argsort_algorithm;
extern const kst_kernel kst_rank_items, kst_deliver_ranked, kst_rank_few_items,
    kst_sort_few_segments, kst_sort_copy, kst_radix_count, kst_radix_sweep, kst_merge_tiles,
    kst_merge_cuts, kst_merge_passes, kst_sort_segments, kst_find_windows, kst_lay_out_ranges,
    kst_mark_bounds;

static inline size_t kst_sort_item_bytes(const kst_sorting *sorting) {
  return sorting->inputs[0]->type->size;
}

static inline size_t kst_sort_value_bytes(const kst_sorting *sorting) {
  return sorting->carried ? sorting->carried->size : 0;
}

/* The bytes of the widest column, which the analyser can see to be at least 1. */
static inline size_t kst_sort_widest(const kst_sorting *sorting) {
  return kst_max(kst_max(kst_sort_item_bytes(sorting), kst_sort_value_bytes(sorting)), 1);
}

/* Whether what is delivered counts from the start of each segment. */
static inline bool kst_sort_counts_in_segments(const kst_sorting *sorting) {
  return sorting->positions && sorting->segmented;
}

/* sort.c: counts the inputs, and checks that the outputs have room. */
kst_status kst_sort_count_items(kst_call *call, uint64_t *count, kst_error *error);

/* sort_rows.c: ends the declaration of a spec whose values are rows. */
kst_status kst_sort_declare_rows(kst_spec *spec, kst_error *error);

/* segment_starts.c: for segmented_argsort. Rank sort knows the starts by itself. */
kst_status kst_segment_starts_declare(kst_spec *spec, kst_error *error);
void kst_segment_starts_size(kst_call *call, const kst_sort_job *job);
kst_status kst_segment_starts_launch(kst_call *call, kst_error *error);

/* rank_sort.c: small inputs go from iterator to iterator, and need no columns. */
bool kst_rank_sort_suits(const kst_call *call, const kst_sort_job *job);
void kst_rank_sort_size(kst_call *call, kst_sort_job *job);
kst_status kst_rank_sort_launch(kst_call *call, kst_sort_job *job, kst_error *error);

/* Each method chooses its kernels and names its regions. */
bool kst_few_segments_suit(const kst_call *call, const kst_sort_job *job);
kst_sort_method kst_few_segments_method(kst_call *call, kst_sort_job *job);
kst_sort_method kst_radix_method(kst_call *call, kst_sort_job *job);
kst_sort_method kst_merge_method(kst_call *call, kst_sort_job *job);

/* merge_sort.c: the length of a tile, of which pieces are multiples. */
int64_t kst_merge_tile(const kst_call *call, const kst_sort_job *job);

/* Merges KST_WAYS sorted pieces in buffer 0 into the outputs. Each has half as many tiles as the
 * one before. */
void kst_join_pieces_size(kst_call *call, kst_sort_job *job);
kst_status kst_join_pieces_launch(kst_call *call, kst_sort_job *job, kst_error *error);

/* Comes before any launch of a merge sort, and does nothing unless its segments can be bad. */
kst_status kst_merge_watch_segments(kst_call *call, kst_sort_job *job, kst_error *error);

/* columns.c: finds room for the columns, and then takes them from the inputs through the job's
 * method to the outputs. */
void kst_sort_columns_size(kst_call *call, kst_sort_job *job);
kst_status kst_sort_columns_launch(kst_call *call, kst_sort_job *job, kst_error *error);

/* Whether an output overwrites an input. */
bool kst_sort_is_in_place(kst_call *call);

/* Whether this many items have room for both buffers in scratch, and so never go in pieces. */
bool kst_sort_stays_whole(const kst_call *call, uint64_t count);

#endif
