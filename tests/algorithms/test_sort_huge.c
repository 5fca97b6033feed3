/* Sorts of more than 2^32 items. They are made and checked on the device, and scaled down on the
 * simulator. */
#include "support/device.h"

static uint64_t item_count(void) { return on_gpu() ? (1ULL << 32) + 3 : 40003; }

/* Item i is 250 - i % 251, so each key's count and place are known. */
static void check_sort(const kst_setting *settings, size_t count, bool segmented) {
  const uint64_t items = item_count();
  /* The first segment holds a few whole rounds, and the second all the rest. */
  const int64_t cut = segmented ? 251 * 40 : 0, offsets[] = {0, cut, (int64_t)items};
  void *keys = device_array(items), *wrong = device_output(8);
  assert_ok(kst_run(
      make_plan(test_stream, SETTINGS({"algorithm", "transform"}, {"input.counting", "uint64"},
                                      {"op.expr", "250 - x % 251"}, {"output", "uint8"})),
      test_stream,
      ARGUMENTS({"input.counting", "uint64", NULL, items}, {"output", "uint8", keys, items}),
      &error));
  const kst_argument arguments[] = {{"input", "uint8", keys, items},
                                    {"output", "uint8", keys, items},
                                    {"offsets", "int64", upload(offsets, sizeof offsets), 3}};
  assert_ok(kst_run(make_plan(test_stream, settings, count), test_stream, arguments, 2 + segmented,
                    &error));

  /* The highest `extra` keys come once more than the others. */
  const int64_t rounds = ((int64_t)items - cut) / 251, extra = ((int64_t)items - cut) % 251;
  const int64_t turn = (251 - extra) * rounds;
  kst_plan *checker = make_plan(
      test_stream,
      SETTINGS({"algorithm", "reduce"}, {"op", "sum"}, {"input.map.to", "int64"},
               {"input.map.of.zip.key", "uint8"}, {"input.map.of.zip.i.counting", "int64"},
               {"input.map.state.rounds", "int64"}, {"input.map.state.turn", "int64"},
               {"input.map.expr", "x.i < 0 ? x.key != 250 + (x.i + 1) / 40"
                                  " : x.i < turn ? x.key != x.i / rounds"
                                  " : x.key != turn / rounds + (x.i - turn) / (rounds + 1)"}));
  assert_ok(
      kst_run(checker, test_stream,
              ARGUMENTS({"input.map.of.zip.key", "uint8", keys, items},
                        {"input.map.of.zip.i.counting", "int64", &(int64_t){-cut}, items},
                        {"input.map.state.rounds", "int64", &rounds},
                        {"input.map.state.turn", "int64", &turn}, {"output", "int64", wrong, 1}),
              &error));
  assert_int_equal(*(int64_t *)download(wrong, 8), 0);
}

static void radix_sort_passes_32_bits(void **state) {
  check_sort(SETTINGS({"algorithm", "sort"}, {"input", "uint8"}), false);
}

static void merge_sort_passes_32_bits(void **state) {
  check_sort(SETTINGS({"algorithm", "sort"}, {"input", "uint8"}, {"less.expr", "a < b"}), false);
}

static void a_segment_passes_32_bits(void **state) {
  check_sort(SETTINGS({"algorithm", "segmented_sort"}, {"input", "uint8"}, {"offsets", "int64"}),
             true);
}

int main(void) {
  const struct CMUnitTest tests[] = {device_test(radix_sort_passes_32_bits),
                                     device_test(merge_sort_passes_32_bits),
                                     device_test(a_segment_passes_32_bits)};
  return run_device_tests(tests);
}
