/* The one kernel that most tests of this folder run: a sum of int32 into an int64. */
#ifndef TESTS_DEVICE_SUM_H
#define TESTS_DEVICE_SUM_H

#include "support/graph.h"

#define SUM SETTINGS({"algorithm", "reduce"}, {"input", "int32"}, {"op", "sum"})
#define SUM_OF(input, count, output)                                                               \
  ARGUMENTS({"input", "int32", input, count}, {"output", "int64", output, 1})

/* Enough items for several blocks, which then need scratch and counters. */
enum { MANY = 40000 };

/* The numbers from 1 to `count`, whose first n add up to triangle(n). */
static inline int32_t *upload_counting(size_t count) {
  int32_t *values = host_array(count * sizeof *values);
  for (size_t i = 0; i < count; i++) values[i] = (int32_t)i + 1;
  return upload(values, count * sizeof *values);
}

static inline int64_t triangle(int64_t n) { return n * (n + 1) / 2; }

static inline int64_t read_sum(const int64_t *output) {
  return *(int64_t *)download(output, sizeof *output);
}

/* Sums `count` of the items into a buffer of the stream's own, and gives -1 on failure. It asserts
 * nothing, so any thread can call it. */
static inline int64_t sum_on(kst_plan *plan, kst_stream *stream, const void *input,
                             uint64_t count) {
  int64_t sum = -1;
  kst_buffer *output = NULL;
  kst_status status = kst_buffer_create(stream, NULL, kst_type_named("int64"), 1, &output, &error);
  if (status == KST_OK)
    status = kst_run(plan, stream, SUM_OF(input, count, kst_buffer_data(output)), &error);
  if (status == KST_OK) status = kst_buffer_read(output, 0, 1, &sum, &error);
  kst_buffer_free(output);
  return status == KST_OK ? sum : -1;
}

/* Sums [1, 2, 3] with no memory from any other context. */
static inline int64_t small_sum_on(kst_plan *plan, kst_stream *stream) {
  kst_buffer *input = NULL;
  kst_status status = kst_buffer_create(stream, NULL, kst_type_named("int32"), 3, &input, &error);
  if (status == KST_OK) status = kst_buffer_write(input, 0, 3, (int32_t[]){1, 2, 3}, &error);
  int64_t sum = status == KST_OK ? sum_on(plan, stream, kst_buffer_data(input), 3) : -1;
  kst_buffer_free(input);
  return sum;
}

static inline uint64_t compiles_of(kst_library *library) {
  kst_stats stats = {sizeof stats};
  assert_ok(kst_library_stats(library, &stats, &error));
  return stats.compiles;
}

#endif
