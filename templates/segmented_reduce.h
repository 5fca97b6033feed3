/* What segmented_reduce's kernels are told, for host and device. */
typedef struct kst_segmented_reduce_parameters {
  int64_t input_count;
  int64_t first_segment; /* of this chunk */
  int64_t length;        /* of every segment, where that is fixed */
  uint64_t partials, counters;
  uint64_t groups; /* begin and end: the scratch that the first pass leaves for the second */
  uint32_t segments, shares, epoch, skew;
  /* The rest is for begin and end. */
  uint32_t group_count, group_segments;
  uint32_t group_budget; /* items after which a group leaves all but tiny segments */
  uint32_t second_pass;
} kst_segmented_reduce_parameters;

typedef struct kst_segment_group {
  int64_t weight; /* the items that it left for the second pass */
  uint32_t first; /* no segment before this was left */
  uint32_t spent; /* where its budget ran out */
} kst_segment_group;

enum {
  /* A segment costs as much memory traffic as this many items. */
  KST_SEGMENT_WEIGHT = 2,
  /* A segment of at most this many items is never cut between warps, with offsets... */
  KST_UNCUT_ITEMS = 512,
  /* ...or left for the second pass, with begin and end. */
  KST_SHORT_ITEMS = 4096,
  KST_TINY_ITEMS = 32,
  KST_GROUPS_PER_CLUSTER = 128
};
