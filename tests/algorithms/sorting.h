/* What the tests of the sorts' rules and of their runs share. */
#ifndef TESTS_ALGORITHMS_SORTING_H
#define TESTS_ALGORITHMS_SORTING_H

#include "support/device.h"

#define SORT                                                                                       \
  { "algorithm", "sort" }
#define SEGMENTED                                                                                  \
  {"algorithm", "segmented_sort"}, { "offsets", "int32" }
#define RANGES                                                                                     \
  {"algorithm", "segmented_sort"}, {"begin", "int32"}, { "end", "int32" }
#define FLOATS                                                                                     \
  { "input", "float32" }
#define LESS                                                                                       \
  { "less.expr", "a < b" }
#define assert_device_equal(device, type, ...)                                                     \
  assert_memory_equal(download(device, sizeof((type[]){__VA_ARGS__})), ((type[]){__VA_ARGS__}),    \
                      sizeof((type[]){__VA_ARGS__}))

enum { MANY = 30011, BYTES = 4 * MANY }; /* a prime, and several tiles */

static inline void run(kst_plan *plan, const kst_argument *arguments, size_t count) {
  assert_ok(kst_run(plan, test_stream, arguments, count, &error));
}

/* 0 to MANY - 1, out of order. */
static inline float *shuffled(int64_t step) {
  float *items = host_array(BYTES);
  for (int64_t i = 0; i < MANY; i++) items[i] = (float)(i * step % MANY);
  return items;
}

static inline void assert_counts_up(const void *device) {
  assert_memory_equal(download(device, BYTES), shuffled(1), BYTES);
}

enum { METHODS = 3 };

/* By radix, by merging, and in segments, which alone takes the argument "offsets". */
static inline kst_plan *plan_for(int method, kst_stream *stream) {
  if (method == 0) return make_plan(stream, SETTINGS(SORT, FLOATS));
  return method == 1 ? make_plan(stream, SETTINGS(SORT, FLOATS, LESS))
                     : make_plan(stream, SETTINGS(SEGMENTED, FLOATS));
}

#endif
