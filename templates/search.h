/* What the kernel of lower_bound and upper_bound is told about one chunk, for host and device. */
typedef struct kst_search_parameters {
  kst_bisection bisection;
  uint32_t count; /* of values */
  uint32_t share; /* the threads of each block that search; fewer than all, to spread few values */
} kst_search_parameters;

enum { KST_SEARCH_TREE_BYTES = 32768 };
