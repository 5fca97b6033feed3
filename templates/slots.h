/* How a run's arguments lie in the slots that every kernel receives, for host and device. The first
 * word is the address of the fault word; the spec gives each iterator and value its place. */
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

/* An optional value's first word is one of these, or the value's address on the device. */
enum { KST_VALUE_ABSENT, KST_VALUE_INLINE };

/* Leaves room to add and double counts in 64 bits. */
#define KST_MAX_COUNT (1UL << 60)
