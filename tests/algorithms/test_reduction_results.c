/* The rules for results, in every form of reduction. */
#include <math.h>
#include <string.h>

#include "support/folds.h"
#include "support/forms.h"
#include "support/segments.h"

static const int32_t untouched = (int32_t)(POISON * 0x01010101U);

static reduction make_int32_sum(form kind) {
  return make_reduction(
      test_stream, kind,
      SETTINGS({"input", "int32"}, {"op", "sum"}, {"accumulator", "int64"}, {"output", "int32"}));
}

static void init_counts_once_and_empty_is_never_folded(void **state) {
  const kst_argument input = {"input", "int32", UPLOAD(int32_t, 1, 2, 3, 4, 5), 5};
  const kst_argument init = {"init", "uint8", &(uint8_t){10}};
  const kst_argument empty = {"empty", "float64", &(double){-7}};
  const int64_t offsets[] = {0, 2, 2, 5};
  EACH_FORM(kind, FLAT) {
    reduction sum = make_int32_sum(kind);
    const kst_argument output = {"output", "int32", device_output(16), 4};
    assert_ok(run_evenly(sum, 1, 5, ARGUMENTS(input, output, init, empty)));
    assert_items(output.data, int32_t, 25, untouched, untouched, untouched);
    if (kind == FLAT || kind == FIXED) continue;
    assert_ok(run_segments(sum, offsets, 3, ARGUMENTS(input, output, init)));
    assert_items(output.data, int32_t, 13, 10, 22, untouched);
    assert_ok(run_segments(sum, offsets, 3, ARGUMENTS(input, output, init, empty)));
    assert_items(output.data, int32_t, 13, -7, 22);
    assert_ok(run_segments(sum, offsets, 3, ARGUMENTS(input, output)));
    assert_items(output.data, int32_t, 3, 0, 12);
  }
}

static void no_items_or_no_segments_write_only_what_is_due(void **state) {
  EACH_FORM(kind, FLAT) {
    reduction sum = make_int32_sum(kind);
    const kst_argument given[] = {{"input", "int32"}, {"output", "int32", device_output(8), 2}};
    for (size_t segments = kind == FLAT; segments < 2; segments++) {
      size_t count = KST_COUNT(given);
      const kst_argument *all = with_segments(kind, even_offsets(1, 0), segments, given, &count);
      kst_extent extent;
      assert_ok(kst_measure(sum.plan, test_stream, all, count, "output", &extent, &error));
      assert_int_equal(extent.count, segments);
      assert_ok(kst_measure(sum.plan, test_stream, all, count, "scratch", &extent, &error));
      assert_true(extent.count < 1 << 20);
      assert_ok(run_and_wait(sum, all, count));
      assert_items(given[1].data, int32_t, segments ? 0 : untouched, untouched);
    }
    if (kind != FLAT) assert_ok(run_evenly(sum, 0, 0, ARGUMENTS(given[0], {"output", "int32"})));
  }
}

static void integers_are_converted_to_a_float_output(void **state) {
  EACH_FORM(kind, FLAT) {
    void *output = device_output(8);
    assert_ok(run_evenly(
        make_reduction(test_stream, kind,
                       SETTINGS({"input", "int32"}, {"op", "sum"}, {"output", "float64"})),
        1, 3,
        ARGUMENTS({"input", "int32", UPLOAD(int32_t, 1, 2, 3), 3},
                  {"output", "float64", output, 1})));
    assert_items(output, double, 6.0);
  }
}

static void *fold_floats(form kind, const char *op, const char *type, const float *items,
                         size_t count) {
  void *output = device_output(8);
  assert_ok(run_evenly(
      make_reduction(test_stream, kind, SETTINGS({"input", "float32"}, {"op", op})), 1, count,
      ARGUMENTS({"input", "float32", upload(items, 4 * count), count},
                {"output", type, output, 1})));
  return download(output, 8);
}

static void infinities_and_nans_are_kept(void **state) {
  enum { COUNT = 100000 };
  const float infinities[] = {INFINITY, INFINITY, INFINITY};
  uint64_t seed = 2;
  EACH_FORM(kind, FLAT) {
    assert_true(*(float *)fold_floats(kind, "min", "float32", infinities, 3) == INFINITY);
    assert_int_equal(*(int64_t *)fold_floats(kind, "argmin", "int64", infinities, 3), 0);
    const size_t places[] = {0, random_below(&seed, COUNT), COUNT - 1};
    for (size_t p = 0; p < KST_COUNT(places); p++) {
      float *items = host_array(4 * COUNT);
      for (size_t i = 0; i < COUNT; i++) items[i] = (float)random_below(&seed, 1000);
      items[places[p]] = NAN;
      assert_true(isnan(*(float *)fold_floats(kind, "max", "float32", items, COUNT)));
      assert_true(isnan(*(float *)fold_floats(kind, "min", "float32", items, COUNT)));
      items[COUNT - 1] = NAN;
      assert_int_equal(*(int64_t *)fold_floats(kind, "argmin", "int64", items, COUNT), places[p]);
    }
  }
}

static const fold *find_fold(const char *name) {
  const fold *found = folds;
  while (strcmp(found->name, name) != 0) found++;
  return found;
}

static void a_long_matrix_product_keeps_its_order(void **state) {
  enum { COUNT = 100003, SIZE = 16 };
  const fold *product = find_fold("matrix product");
  const char *items = random_items(product, &(uint64_t){4}, COUNT);
  EACH_FORM(kind, FLAT) {
    size_t segments = kind == FLAT ? 1 : 3, length = COUNT / segments;
    int64_t *offsets = even_offsets(segments, length);
    if (kind != FIXED) offsets[segments] = COUNT;
    char *output = device_output(segments * SIZE), *expected = host_array(segments * SIZE);
    for (size_t i = 0; i < segments; i++)
      fold_serially(product, items, offsets[i], offsets[i + 1], false, expected + i * SIZE);
    assert_ok(run_segments(
        make_reduction(test_stream, kind,
                       SETTINGS({"input", "matrix"}, product->settings[0], product->settings[1])),
        offsets, segments,
        ARGUMENTS({"input", "matrix", upload(items, COUNT * SIZE), COUNT},
                  {"empty", "matrix", items}, {"output", "matrix", output, segments})));
    assert_memory_equal(download(output, segments * SIZE), expected, segments * SIZE);
  }
}

/* An item in a segment is TAG + 1, and a fold of n of them is TAG + n. */
#define TAG 0x7a90000000000000
static const kst_setting tagged_sum[] = {
    {"input", "uint64"},
    {"op.name", "add"},
    {"op.state.strays.array", "uint32"},
    {"op.source", "uint64 add(uint64 a, uint64 b) {\n"
                  "  if (a >> 48 != 0x7a90 || b >> 48 != 0x7a90) atomicAdd(strays, 1u);\n"
                  "  return a + (uint32)b;\n"
                  "}"}};

static void check_tagged(reduction sum, size_t items, uint64_t *seed) {
  size_t segments = sum.kind == FIXED && items > 33 ? 5 : 1, margin = 3;
  int64_t *offsets = even_offsets(segments, items / segments);
  if (sum.kind == OFFSETS || sum.kind == RANGES)
    offsets = random_offsets(seed, (int)random_below(seed, SHAPE_COUNT), 2, 2 + items, &segments);
  uint64_t *values = host_array(8 * (items + 2 * margin));
  for (int64_t i = offsets[0]; i < offsets[segments]; i++) values[margin + i] = TAG + 1;
  uint64_t *input = upload(values, 8 * (items + 2 * margin)), *output = device_output(8 * segments);
  void *strays = UPLOAD(uint32_t, 0);
  const kst_argument given[] = {
      {"scratch"},
      {"input", "uint64", input + margin, sum.kind == FLAT ? items : items + margin},
      {"output", "uint64", output, segments},
      {"empty", "uint64", &(uint64_t){TAG}},
      {"op.state.strays", "uint32", strays, 1}};
  size_t count = KST_COUNT(given);
  kst_argument *all = (kst_argument *)with_segments(sum.kind, offsets, segments, given, &count);

  /* Scratch that is dirty, off any alignment, and no longer than was asked for. */
  kst_extent bytes;
  assert_ok(kst_measure(sum.plan, test_stream, all + 1, count - 1, "scratch", &bytes, &error));
  all[0] = (kst_argument){"scratch", NULL, (char *)device_output(bytes.count + 1) + 1, bytes.count};
  for (int round = 0; round < 2; round++) {
    assert_ok(run_and_wait(sum, all, count));
    const uint64_t *results = download(output, 8 * segments);
    for (size_t i = 0; i < segments; i++)
      assert_int_equal(results[i], TAG + (offsets[i + 1] - offsets[i]));
  }
  assert_items(strays, uint32_t, 0);
  if (all[0].count--) assert_fails(run_and_wait(sum, all, count), KST_INVALID, "this run needs");
}

static void an_operator_sees_only_items_of_segments_whatever_scratch_holds(void **state) {
  const size_t counts[] = {1, 31, 33, 1025, 100003};
  uint64_t seed = 5;
  EACH_FORM(kind, FLAT) {
    reduction sum = make_reduction(test_stream, kind, tagged_sum, KST_COUNT(tagged_sum));
    for (size_t i = 0; i < KST_COUNT(counts); i++) check_tagged(sum, counts[i], &seed);
  }
}

static uint64_t compiles(void) {
  kst_stats stats = {sizeof stats};
  assert_ok(kst_library_stats(test_library, &stats, &error));
  return stats.compiles;
}

static void new_state_gives_a_new_result_and_no_new_compile(void **state) {
  EACH_FORM(kind, FLAT) {
    uint64_t before = 0;
    for (int quarters = 1; quarters <= 2; quarters++) {
      before = compiles();
      void *output = device_output(8);
      assert_ok(run_evenly(
          make_reduction(test_stream, kind,
                         SETTINGS({"input", "int32"}, {"op", "sum"}, {"output.map.of", "float64"},
                                  {"output.map.expr", "scale * x"},
                                  {"output.map.state.scale", "float32"})),
          1, 4,
          ARGUMENTS({"input", "int32", UPLOAD(int32_t, 2, 4, 6, 8), 4},
                    {"output.map.of", "float64", output, 1},
                    {"output.map.state.scale", "float64", &(double){0.25 * quarters}})));
      assert_items(output, double, 5.0 * quarters);
    }
    assert_int_equal(compiles(), before);
  }
}

/* The simulator's seed reorders blocks anew in each launch. */
static void float_sums_give_the_same_bits_every_time(void **state) {
  size_t items = on_gpu() ? 1 << 22 : 1 << 16;
  uint64_t seed = 9;
  float *values = host_array(4 * items);
  for (size_t i = 0; i < items; i++)
    values[i] = ldexpf((float)random_below(&seed, 2001) - 1000, (int)random_below(&seed, 40) - 20);
  EACH_FORM(kind, FLAT) {
    reduction sum =
        make_reduction(test_stream, kind, SETTINGS({"input", "float32"}, {"op", "sum"}));
    size_t segments = kind == FLAT ? 1 : 7, count = 2;
    const kst_argument given[] = {{"input", "float32", upload(values, 4 * items), items},
                                  {"output", "float32", device_output(4 * segments), segments}};
    const kst_argument *all =
        with_segments(kind, even_offsets(segments, items / segments), segments, given, &count);
    assert_ok(run_and_wait(sum, all, count));
    const void *first = download(given[1].data, 4 * segments);
    for (int run = 1; run < (on_gpu() ? 100 : 8); run++) {
      assert_ok(run_and_wait(sum, all, count));
      assert_memory_equal(download(given[1].data, 4 * segments), first, 4 * segments);
    }
  }
}

static void an_end_from_2_to_the_63_up_is_outside_and_not_empty(void **state) {
  for (uint64_t way = 0; way < 3; way++) {
    kst_plan *plan =
        make_plan(test_stream,
                  (kst_setting[]){{"algorithm", way == 2 ? "segmented_sort" : "segmented_reduce"},
                                  {way == 1 ? "input.rows" : "input", "int64"},
                                  {"begin", "uint64"},
                                  {"end", "uint64"},
                                  {"op", "sum"}},
                  way == 2 ? 4 : 5);
    assert_ok(kst_run(plan, test_stream,
                      ARGUMENTS({"input", "int64", UPLOAD(int64_t, 1, 2, 3), 3, .width = way == 1},
                                {"output", "int64", device_output(24), 3, .width = way == 1},
                                {"begin", "uint64", UPLOAD(uint64_t, 2), 1},
                                {"end", "uint64", UPLOAD(uint64_t, (1ULL << 63) + 1), 1}),
                      &error));
    assert_fails(kst_stream_synchronize(test_stream, &error), KST_FAULT, "outside");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      device_test(an_end_from_2_to_the_63_up_is_outside_and_not_empty),

      device_test(init_counts_once_and_empty_is_never_folded),
      device_test(no_items_or_no_segments_write_only_what_is_due),
      device_test(integers_are_converted_to_a_float_output),
      device_test(infinities_and_nans_are_kept),
      device_test(a_long_matrix_product_keeps_its_order),
      device_test(an_operator_sees_only_items_of_segments_whatever_scratch_holds),
      device_test(new_state_gives_a_new_result_and_no_new_compile),
      device_test(float_sums_give_the_same_bits_every_time)};
  return run_device_tests(tests);
}
