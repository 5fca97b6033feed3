/* How a run's arguments lie in the slots that every kernel receives, for host and device. The first
 * word is the address of the fault word, and the spec gives each iterator and value its place. The
 * run's label follows them. */
typedef struct kst_array_slot {
  uint64_t address;
  int64_t stride; /* in bytes */
  int64_t count;
} kst_array_slot;

/* Constant, custom and discarding iterators start with a base too, and a constant's value follows.
 */
typedef struct kst_counting_slot {
  int64_t base;   /* added to every position; the host loop advances it */
  uint64_t start; /* holds a value of the iterator's type */
  uint64_t step;  /* holds an int64, or a float64 for floats */
} kst_counting_slot;

typedef struct kst_shuffle_slot {
  int64_t base;
  uint64_t seed, count;
} kst_shuffle_slot;

typedef struct kst_segment_index_slot {
  int64_t base;
  uint64_t blocks, names; /* scratch; segment_index.cuh says what they hold */
  int64_t item_count, offset_count;
  int64_t rounds; /* of 32 blocks, that each warp describes */
} kst_segment_index_slot;

typedef struct kst_tabulation_parameters {
  uint32_t warps; /* in the grid */
} kst_tabulation_parameters;

typedef struct kst_index_block {
  uint64_t heads;
  int64_t first;
} kst_index_block;

enum { KST_INDEX_BLOCK_ITEMS = 64 };

/* One axis of a view. Dividing by its extent is multiplying by `inverse` and shifting. */
typedef struct kst_view_axis {
  uint64_t extent;
  uint64_t inverse; /* 0 marks an outermost axis, which needs no division */
  int64_t stride;   /* in positions of the iterator that is viewed */
} kst_view_axis;

enum { KST_MAX_VIEW_AXES = 8 };

/* templates/iterators/view.cuh says how it is read. The axes that number the rows come first, and
 * then those that number the columns. Each group goes from its innermost axis to its outermost, and
 * has at least one. */
typedef struct kst_view_slot {
  int64_t base;   /* added to every row; the host loop advances it */
  int64_t origin; /* the position that the first item has in the iterator that is viewed */
  kst_view_axis axes[KST_MAX_VIEW_AXES + 1];
  uint8_t shifts[KST_MAX_VIEW_AXES + 1];
  uint8_t first_column_axis;
  /* Each aligned group of this many rows, or columns, is one aligned vector in memory. */
  uint8_t row_vector, column_vector;
  /* If the rows are short runs of adjacent items, 2^32 / the length of a run, rounded up; else 0.
   */
  uint32_t run_inverse;
} kst_view_slot;

/* How warps lie across rows. A lane takes a pack of neighbouring columns, and a team of lanes a
 * panel of neighbouring packs. A warp holds as many teams as fit, all for one panel. */
typedef struct kst_row_layout {
  int64_t width;
  uint32_t panels, lanes, teams;
  uint32_t inverse_lanes; /* 2^16 / lanes, rounded up */
} kst_row_layout;

/* An optional value's first word is one of these, or the value's address on the device. */
enum { KST_VALUE_ABSENT, KST_VALUE_INLINE };

/* Leaves room to add and double counts in 64 bits. */
#define KST_MAX_COUNT (1UL << 60)
