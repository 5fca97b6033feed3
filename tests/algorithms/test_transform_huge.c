/* Transforms, histograms and searches of more than 2^32 items. */
#include "support/device.h"

#define COUNT ((1ULL << 32) + 1003)

/* Item i is i % 251. */
static uint8_t *make_residues(void) {
  uint8_t *items = device_array(COUNT);
  assert_ok(kst_run(
      make_plan(test_stream, SETTINGS({"algorithm", "transform"}, {"input.counting", "uint64"},
                                      {"op.expr", "x % 251"}, {"output", "uint8"})),
      test_stream, ARGUMENTS({"input.counting", .count = COUNT}, {"output", "uint8", items, COUNT}),
      &error));
  return items;
}

static void a_transform_crosses_2_to_the_32_and_one_bin_counts_it_all(void **state) {
  skip_without_gpu();
  uint8_t *items = make_residues();
  const uint8_t *last = download(items + COUNT - 3000, 3000);
  for (uint64_t i = 0; i < 3000; i++) assert_int_equal(last[i], (COUNT - 3000 + i) % 251);

  kst_plan *plan = make_plan(test_stream, SETTINGS({"algorithm", "histogram"}, {"input", "uint8"}));
  int64_t *output = device_output(251 * sizeof *output);
  for (uint64_t bins = 1; bins <= 251; bins += 250) {
    assert_ok(kst_run(plan, test_stream,
                      ARGUMENTS({"input", "uint8", items, COUNT}, {"output", "int64", output, bins},
                                {"bins", .count = bins}, {"low", "int32", &(int){0}},
                                {"high", "int32", &(int){251}}),
                      &error));
    const int64_t *counts = download(output, bins * sizeof *output);
    for (uint64_t i = 0; i < bins; i++)
      assert_int_equal(counts[i], COUNT / bins + (i < COUNT % bins));
  }
}

static void searches_for_more_than_2_to_the_32_values_are_right_at_the_end(void **state) {
  skip_without_gpu();
  uint8_t *output = device_array(COUNT);
  assert_ok(kst_run(
      make_plan(test_stream, SETTINGS({"algorithm", "upper_bound"}, {"input.counting", "uint8"},
                                      {"values", "uint8"}, {"output", "uint8"})),
      test_stream,
      ARGUMENTS({"input.counting", .count = 255}, {"values", "uint8", make_residues(), COUNT},
                {"output", "uint8", output, COUNT}),
      &error));
  const uint8_t *last = download(output + COUNT - 3000, 3000);
  for (uint64_t i = 0; i < 3000; i++) assert_int_equal(last[i], (COUNT - 3000 + i) % 251 + 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      device_test(a_transform_crosses_2_to_the_32_and_one_bin_counts_it_all),
      device_test(searches_for_more_than_2_to_the_32_values_are_right_at_the_end)};
  return run_device_tests(tests);
}
