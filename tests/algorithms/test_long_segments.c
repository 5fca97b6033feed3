/* Segments that are too long for a warp, in runs that take microseconds. */
#include <stdlib.h>

#include "support/folds.h"

enum { ITEMS = 150000, SEGMENTS = 1500 };

static const fold *const SUM = &folds[0], *const ORDERED = &folds[1];

/* The number 3. Both folds have items and results of 4 bytes. */
static const uint32_t *init_for(const fold *which) {
  static const uint32_t as_integer = 3, as_float = 0x40400000;
  return which == SUM ? &as_float : &as_integer;
}

/* In each run, a few clusters of segments are long. They overlap, and come in any order. */
static void draw_ranges(uint64_t *seed, int64_t *begin, int64_t *end) {
  size_t long_ones = 0;
  for (size_t i = 0; i < SEGMENTS; i++) {
    if (!random_below(seed, 400)) long_ones = 1 + random_below(seed, 12);
    uint64_t length = random_below(seed, 20);
    if (long_ones) {
      length = random_below(seed, ITEMS >> random_below(seed, 6));
      long_ones--;
    }
    begin[i] = (int64_t)random_below(seed, ITEMS - length + 1);
    end[i] = begin[i] + (int64_t)length;
  }
}

/* Sliding windows are all long, so a block has one for each of its warps. */
static void draw_windows(uint64_t *seed, int64_t *begin, int64_t *end) {
  const int64_t step = 1 + (int64_t)random_below(seed, 90);
  const int64_t length = 1025 + (int64_t)random_below(seed, 6000);
  for (int64_t i = 0; i < SEGMENTS; i++) {
    begin[i] = i * step;
    end[i] = begin[i] + length;
  }
}

static void assert_folded(const fold *which, const char *items, const int64_t *begin,
                          const int64_t *end, size_t count, const void *output) {
  const uint32_t *results = download(output, count * sizeof(uint32_t));
  for (size_t i = 0; i < count; i++) {
    uint32_t expected = *init_for(which);
    fold_serially(which, items, begin[i], end[i], true, &expected);
    assert_int_equal(results[i], expected);
  }
}

/* Later runs meet what earlier ones left in the counters. */
static void check_ranges(const fold *which, void (*draw)(uint64_t *, int64_t *, int64_t *),
                         int runs) {
  kst_plan *plan = make_fold_plan(
      test_stream, which,
      SETTINGS({"algorithm", "segmented_reduce"}, {"begin", "int64"}, {"end", "int64"}));
  uint64_t seed = 1;
  const char *items = random_items(which, &seed, ITEMS);
  const void *input = upload(items, ITEMS * which->input_size);
  for (int run = 0; run < runs; run++) {
    int64_t begin[SEGMENTS], end[SEGMENTS];
    draw(&seed, begin, end);
    void *output = device_output(SEGMENTS * sizeof(uint32_t));
    assert_ok(kst_run(plan, test_stream,
                      ARGUMENTS({"input", which->input, input, ITEMS},
                                {"init", which->result, init_for(which)},
                                {"begin", "int64", upload(begin, sizeof begin), SEGMENTS},
                                {"end", "int64", upload(end, sizeof end), SEGMENTS},
                                {"output", which->result, output, SEGMENTS}),
                      &error));
    assert_folded(which, items, begin, end, SEGMENTS, output);
  }
}

static void each_is_folded_in_order(void **state) { check_ranges(ORDERED, draw_ranges, 4); }

static void sliding_windows_are_folded_in_order(void **state) {
  check_ranges(ORDERED, draw_windows, 2);
}

static void sliding_windows_are_summed(void **state) { check_ranges(SUM, draw_windows, 2); }

static void segments_that_are_nearly_all_too_long_for_a_block_are_summed(void **state) {
  const int64_t offsets[] = {5, 40000, 40000, 40003, 65536, 73728, ITEMS - 1};
  const size_t count = KST_COUNT(offsets) - 1;
  kst_plan *plan = make_fold_plan(
      test_stream, SUM, SETTINGS({"algorithm", "segmented_reduce"}, {"offsets", "int64"}));
  uint64_t seed = 2;
  const char *items = random_items(SUM, &seed, ITEMS);
  void *output = device_output(count * sizeof(uint32_t));
  assert_ok(kst_run(plan, test_stream,
                    ARGUMENTS({"input", "float32", upload(items, ITEMS * sizeof(float)), ITEMS},
                              {"init", "float32", init_for(SUM)},
                              {"offsets", "int64", upload(offsets, sizeof offsets), count + 1},
                              {"output", "float32", output, count}),
                    &error));
  assert_folded(SUM, items, offsets, offsets + 1, count, output);
}

int main(void) {
  setenv("KSTITCH_SIM_RACES", "on", true);
  const struct CMUnitTest tests[] = {
      device_test(each_is_folded_in_order), device_test(sliding_windows_are_folded_in_order),
      device_test(sliding_windows_are_summed),
      device_test(segments_that_are_nearly_all_too_long_for_a_block_are_summed)};
  return run_device_tests(tests);
}
