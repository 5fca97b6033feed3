/* What every sort promises beyond its order: iterators, scratch, graphs, and bad input. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/graph.h"
#include "support/segments.h"

#define SORT                                                                                       \
  { "algorithm", "sort" }
#define SEGMENTED                                                                                  \
  {"algorithm", "segmented_sort"}, { "offsets", "int32" }
#define FLOATS                                                                                     \
  { "input", "float32" }
#define LESS                                                                                       \
  { "less.expr", "a < b" }
#define assert_device_equal(device, type, ...)                                                     \
  assert_memory_equal(download(device, sizeof((type[]){__VA_ARGS__})), ((type[]){__VA_ARGS__}),    \
                      sizeof((type[]){__VA_ARGS__}))

enum { MANY = 30011, BYTES = 4 * MANY }; /* a prime, and several tiles */

static void run(kst_plan *plan, const kst_argument *arguments, size_t count) {
  assert_ok(kst_run(plan, test_stream, arguments, count, &error));
}

/* 0 to MANY - 1, out of order. */
static float *shuffled(int64_t step) {
  float *items = host_array(BYTES);
  for (int64_t i = 0; i < MANY; i++) items[i] = (float)(i * step % MANY);
  return items;
}

static void assert_counts_up(const void *device) {
  assert_memory_equal(download(device, BYTES), shuffled(1), BYTES);
}

static void nan_is_last_either_way_and_equal_keys_keep_their_order(void **state) {
  const float items[] = {3, NAN, 0, -1, -NAN, -0.0F, 2};
  void *input = upload(items, sizeof items), *output = device_output(sizeof items);
  const kst_argument arguments[] = {{"input", "float32", input, 7},
                                    {"output", "float32", output, 7}};
  run(make_plan(test_stream, SETTINGS(SORT, FLOATS)), arguments, 2);
  assert_device_equal(output, float, -1, 0, -0.0F, 2, 3, NAN, -NAN);
  run(make_plan(test_stream, SETTINGS(SORT, FLOATS, {"descending", "true"})), arguments, 2);
  assert_device_equal(output, float, 3, 2, 0, -0.0F, -1, NAN, -NAN);
}

static void a_bit_range_orders_by_those_bits_alone(void **state) {
  kst_plan *plan = make_plan(test_stream, SETTINGS(SORT, {"input.counting", "uint32"}));
  const uint64_t ranges[][2] = {{0, 3}, {3, 12}, {1, 18}, {5, 5}, {32, 32}};
  for (size_t trial = 0; trial < 2 * KST_COUNT(ranges); trial++) {
    uint64_t count = trial % 2 ? MANY : 500, low = ranges[trial / 2][0],
             high = ranges[trial / 2][1];
    void *output = device_output(4 * count);
    run(plan,
        ARGUMENTS({"input.counting", "uint32", NULL, count}, {"output", "uint32", output, count},
                  {"begin_bit", .count = low}, {"end_bit", .count = high}));
    const uint32_t *sorted = download(output, 4 * count);
    for (uint64_t i = 0, before = 0; i < count; i++) {
      uint64_t rank = (sorted[i] % (1ULL << high) >> low << 32 | sorted[i]) + 1;
      assert_true(sorted[i] < count && rank > before);
      before = rank;
    }
  }
  for (int late = 0; late < 2; late++)
    assert_fails(kst_run(plan, test_stream,
                         ARGUMENTS({"input.counting", "uint32"}, {"output", "uint32"},
                                   {"begin_bit", .count = 9}, {"end_bit", .count = late ? 33 : 8}),
                         &error),
                 KST_INVALID, "no range of uint32");
}

/* Each array is overwritten by the other's result, which is the hardest way to work in place. */
static void iterators_serve_as_inputs_and_outputs_even_in_place(void **state) {
  const kst_setting settings[] = {SORT,
                                  {"input.map.of", "float32"},
                                  {"input.map.expr", "-x"},
                                  {"output.map.of", "float32"},
                                  {"output.map.expr", "-x"},
                                  {"descending", "true"},
                                  {"values.zip.0", "float32"},
                                  {"values.zip.1.counting", "int32"},
                                  {"values_output.zip.0", "float32"},
                                  {"values_output.zip.1.reverse", "int64"},
                                  LESS};
  for (int merges = 0; merges < 2; merges++) {
    const float *keys = shuffled(77), *values = shuffled(5);
    void *first = upload(keys, BYTES), *second = upload(values, BYTES),
         *third = device_output(2 * BYTES);
    run(make_plan(test_stream, settings, KST_COUNT(settings) - !merges),
        ARGUMENTS({"input.map.of", "float32", first, MANY},
                  {"output.map.of", "float32", second, MANY},
                  {"values.zip.0", "float32", second, MANY},
                  {"values_output.zip.0", "float32", first, MANY},
                  {"values_output.zip.1.reverse", "int64", third, MANY}));
    assert_counts_up(second);
    const float *carried = download(first, BYTES);
    const int64_t *positions = download(third, 2 * BYTES);
    for (int i = 0; i < MANY; i++)
      assert_true(keys[positions[MANY - 1 - i]] == i &&
                  values[positions[MANY - 1 - i]] == carried[i]);
  }
}

static void arrays_may_trade_places_or_change_type(void **state) {
  void *first = upload(shuffled(77), BYTES), *second = upload(shuffled(77), BYTES);
  run(make_plan(test_stream,
                SETTINGS(SORT, FLOATS, {"values", "float32"}, {"values_output", "int32"})),
      ARGUMENTS({"input", "float32", first, MANY}, {"output", "float32", second, MANY},
                {"values", "float32", second, MANY}, {"values_output", "int32", first, MANY}));
  assert_counts_up(second);
  const int32_t *values = download(first, BYTES);
  for (int i = 0; i < MANY; i++) assert_int_equal(values[i], i);
}

/* NaN under `<` is the usual mistake. When `wild`, the comparator contradicts itself freely. */
static void a_comparator_that_is_no_order_loses_no_item(void **state) {
  const int32_t offsets[] = {0, 5, 700, 20000, MANY};
  for (int trial = 0; trial < 4; trial++) {
    float *keys = shuffled(77);
    for (int i = 0; i < MANY; i += 13) keys[i] = NAN;
    void *output = device_output(BYTES), *positions = device_output(BYTES);
    const kst_setting settings[] = {
        {"algorithm", trial % 2 ? "segmented_sort" : "sort"},
        FLOATS,
        {"less.expr", "wild ? kst_bit_cast<uint32>(a * 0.37f + b) % 3 : a < b"},
        {"less.state.wild", "bool"},
        {"values.counting", "int32"},
        {"offsets", "int32"}};
    const kst_argument arguments[] = {{"input", "float32", upload(keys, BYTES), MANY},
                                      {"output", "float32", output, MANY},
                                      {"values_output", "int32", positions, MANY},
                                      {"less.state.wild", "bool", &(bool){trial / 2}},
                                      {"offsets", "int32", upload(offsets, sizeof offsets), 5}};
    run(make_plan(test_stream, settings, 5 + trial % 2), arguments, 4 + trial % 2);
    const float *sorted = download(output, BYTES);
    const int32_t *from = download(positions, BYTES);
    bool *seen = host_array(MANY);
    for (int i = 0, segment = 0; i < MANY; i++) {
      segment += i == offsets[segment + 1];
      assert_in_range(from[i], trial % 2 ? offsets[segment] : 0,
                      (trial % 2 ? offsets[segment + 1] : MANY) - 1);
      assert_false(seen[from[i]]);
      assert_memory_equal(sorted + i, keys + from[i], 4);
      seen[from[i]] = true;
    }
  }
}

/* Keys are 1 up to MANY, and poison or padding would count. */
static void users_code_sees_only_items(void **state) {
  const kst_setting settings[] = {FLOATS,
                                  {"key.expr", "(atomicAdd(strays, !(x >= 1 && x <= 30011)), x)"},
                                  {"key.state.strays.array", "int32"},
                                  SORT};
  const kst_setting segmented[] = {settings[0], settings[1], settings[2], SEGMENTED};
  kst_plan *plans[] = {make_plan(test_stream, settings, 4), make_plan(test_stream, segmented, 5)};
  float *keys = shuffled(77);
  for (int i = 0; i < MANY; i++) keys[i]++;
  void *input = upload(keys, BYTES), *output = device_output(BYTES), *strays = upload(&(int){0}, 4);
  const int32_t counts[] = {1, 31, 33, 1025, MANY};
  for (size_t trial = 0; trial < 2 * KST_COUNT(counts); trial++) {
    int32_t count = counts[trial / 2], offsets[] = {0, count / 9, count};
    const kst_argument arguments[] = {{"input", "float32", input, count},
                                      {"output", "float32", output, count},
                                      {"key.state.strays", "int32", strays, 1},
                                      {"offsets", "int32", upload(offsets, 12), 3}};
    run(plans[trial % 2], arguments, 3 + trial % 2);
  }
  assert_device_equal(strays, int, 0);
}

static void bad_offsets_are_reported_and_stay_inside_the_arrays(void **state) {
  kst_plan *plan = make_plan(test_stream, SETTINGS(SEGMENTED, FLOATS));
  void *input = upload(shuffled(77), BYTES), *output = device_output(BYTES);
  for (uint64_t trial = 0, seed = 1; trial < 12; trial++) {
    int32_t offsets[300] = {0}, count = 3 + (int32_t)random_below(&seed, trial % 3 ? 9 : 297);
    for (int i = 0; i < count; i++) offsets[i] = (int32_t)random_below(&seed, MANY + 1);
    offsets[1] = trial % 2 ? offsets[2] + 1 : trial % 4 ? INT32_MAX : INT32_MIN;
    run(plan, ARGUMENTS({"input", "float32", input, MANY}, {"output", "float32", output, MANY},
                        {"offsets", "int32", upload(offsets, 4 * (size_t)count), count}));
    assert_fails(kst_stream_synchronize(test_stream, &error), KST_FAULT, "offsets");
  }
  run(plan, ARGUMENTS({"input", "float32", input, MANY}, {"output", "float32", output, MANY},
                      {"offsets", "int32", upload((int32_t[]){0, MANY}, 8), 2}));
  assert_counts_up(output);
}

enum { METHODS = 3 };

/* By radix, by merging, and in segments, which alone takes the argument "offsets". */
static kst_plan *plan_for(int method, kst_stream *stream) {
  if (method == 0) return make_plan(stream, SETTINGS(SORT, FLOATS));
  return method == 1 ? make_plan(stream, SETTINGS(SORT, FLOATS, LESS))
                     : make_plan(stream, SETTINGS(SEGMENTED, FLOATS));
}

static void no_items_and_no_segments_succeed(void **state) {
  for (int method = 0; method < METHODS; method++) {
    const kst_argument arguments[] = {
        {"input", "float32"}, {"output", "float32"}, {"offsets", "int32"}};
    kst_plan *plan = plan_for(method, test_stream);
    kst_extent extent;
    run(plan, arguments, 2 + method / 2);
    assert_ok(
        kst_measure(plan, test_stream, arguments, 2 + method / 2, "scratch", &extent, &error));
    assert_in_range(extent.count, 0, 1024);
  }
  void *output = device_output(8);
  run(plan_for(2, test_stream), ARGUMENTS({"input", "float32", upload((float[]){2, 1}, 8), 2},
                                          {"output", "float32", output, 2}, {"offsets", "int32"}));
  assert_device_equal(output, float, 2, 1);
}

/* A tile's longest segment decides how many of its levels are merged. */
static void short_segments_of_every_length_are_sorted(void **state) {
  enum { COUNT = 1500 };
  kst_plan *plan = plan_for(2, test_stream);
  for (int32_t length = 1; length <= 72; length++) {
    int32_t segments = COUNT / length, count = segments * length, offsets[COUNT + 1] = {0};
    float keys[COUNT];
    for (int32_t i = 0; i <= segments; i++) offsets[i] = i * length;
    for (int32_t i = 0; i < count; i++) keys[i] = (float)(i + length - 1 - 2 * (i % length));
    void *items = upload(keys, 4 * (size_t)count);
    run(plan, ARGUMENTS({"input", "float32", items, count}, {"output", "float32", items, count},
                        {"offsets", "int32", upload(offsets, sizeof offsets), segments + 1}));
    assert_memory_equal(download(items, 4 * (size_t)count), shuffled(1), 4 * (size_t)count);
  }
}

static void graphs_replay_with_new_data(void **state) {
  for (int trial = 0; trial < 2 * METHODS; trial++) {
    int32_t method = trial / 2, count = trial % 2 ? MANY : 50;
    void *items = device_array(BYTES), *offsets = device_array(12);
    const kst_argument arguments[] = {{"input", "float32", items, count},
                                      {"output", "float32", items, count},
                                      {"offsets", "int32", offsets, 3}};
    test_graph *graph = capture_run(plan_for(method, test_stream), arguments, 2 + method / 2);
    for (int round = 0; round < 3; round++) {
      int32_t cut = method == 2 ? count * round / 3 : 0;
      float *keys = host_array(BYTES);
      for (int i = 0; i < count; i++)
        keys[i] = (float)(round + (i < cut ? count + cut - 1 - i : count - 1 - i));
      copy_to_device(items, keys, BYTES);
      copy_to_device(offsets, (int32_t[]){0, cut, count}, 12);
      replay(graph);
      const float *sorted = download(items, BYTES);
      for (int i = 0; i < count; i++)
        assert_int_equal(sorted[i], round + (i < cut ? count + i : i - cut));
    }
  }
}

static uint64_t scratch_of(kst_plan *plan, const kst_argument *arguments, size_t count) {
  kst_extent extent;
  assert_ok(kst_measure(plan, test_stream, arguments, count, "scratch", &extent, &error));
  return extent.count;
}

static void scratch_is_one_copy_and_a_small_part(void **state) {
  const uint64_t count = 1 << 30;
  void *somewhere = device_array(8); /* measuring reads nothing */
  const kst_argument arguments[] = {{"input", "float32", somewhere, count},
                                    {"offsets", "int32", somewhere, 2}};
  for (int method = 0; method < METHODS; method++)
    assert_in_range(scratch_of(plan_for(method, test_stream), arguments, 1 + method / 2), 4 * count,
                    4.05 * count);
  kst_plan *argsort = make_plan(test_stream, SETTINGS({"algorithm", "argsort"}, FLOATS));
  assert_in_range(scratch_of(argsort, arguments, 1), 8 * count, 8.05 * count);
}

static void the_callers_dirty_scratch_serves(void **state) {
  for (int method = 0; method < METHODS; method++) {
    void *items = upload(shuffled(77), BYTES);
    kst_argument arguments[] = {{"scratch"},
                                {"input", "float32", items, MANY},
                                {"output", "float32", items, MANY},
                                {"offsets", "int32", upload((int32_t[]){0, MANY}, 8), 2}};
    kst_plan *plan = plan_for(method, test_stream);
    arguments[0].count = scratch_of(plan, arguments + 1, 2 + method / 2);
    arguments[0].data = device_output(arguments[0].count);
    run(plan, arguments, 3 + method / 2);
    assert_counts_up(items);
  }
}

static void *allocate_nothing(void *user, uint64_t bytes, uint64_t alignment, void *stream) {
  return NULL;
}
static void release_nothing(void *user, void *data, uint64_t bytes, void *stream) { fail(); }

static void running_out_of_memory_gives_the_size_and_leaves_the_input(void **state) {
  kst_resource *empty = NULL;
  assert_ok(kst_resource_create(&(kst_allocator){sizeof(kst_allocator), allocate_nothing,
                                                 release_nothing, .flags = KST_DEVICE_REACHES},
                                &empty, &error));
  kst_stream *stream = make_stream_with(test_library, (kst_stream_options){.scratch = empty});
  kst_resource_free(empty);
  for (int method = 0; method < METHODS; method++) {
    void *items = upload(shuffled(77), BYTES);
    const kst_argument arguments[] = {{"input", "float32", items, MANY},
                                      {"output", "float32", items, MANY},
                                      {"offsets", "int32", upload((int32_t[]){0, MANY}, 8), 2}};
    assert_fails(kst_run(plan_for(method, stream), stream, arguments, 2 + method / 2, &error),
                 KST_NO_MEMORY, "cannot allocate ");
    assert_in_range(strtoull(strstr(error.message, "allocate ") + 9, NULL, 10), BYTES, 2 * BYTES);
    assert_memory_equal(download(items, BYTES), shuffled(77), BYTES);
  }
  assert_fails(
      kst_run(make_plan(test_stream, SETTINGS(SORT, {"input.counting", "uint32"})), test_stream,
              ARGUMENTS({"input.counting", "uint32", NULL, 1ULL << 60}, {"output", "uint32"}),
              &error),
      KST_LIMIT, "2^60 bytes");
}

static void bad_arguments_are_refused(void **state) {
  char *memory = device_output(2048);
  kst_plan *plan = plan_for(2, test_stream);
  const kst_argument input = {"input", "float32", memory, 8},
                     offsets = {"offsets", "int32", memory + 64, 2};
  assert_fails(kst_run(plan, test_stream,
                       ARGUMENTS(input, offsets, {"output", "float32", memory + 128, 7}), &error),
               KST_INVALID, "room for 7");
  assert_fails(kst_run(plan, test_stream,
                       ARGUMENTS(input, offsets, {"output", "float32", memory + 4, 8}), &error),
               KST_INVALID, "overlaps input");
  assert_fails(kst_run(plan, test_stream,
                       ARGUMENTS(input, offsets, {"output", "float32", memory + 64, 8}), &error),
               KST_INVALID, "overlaps offsets");
  plan = make_plan(test_stream,
                   SETTINGS(SORT, FLOATS, {"values", "float32"}, {"values_output", "int32"}));
  assert_fails(kst_run(plan, test_stream,
                       ARGUMENTS(input, {"output", "float32", memory, 8},
                                 {"values", "float32", memory + 64, 7},
                                 {"values_output", "int32", memory + 128, 8}),
                       &error),
               KST_INVALID, "has 7 items, and input has 8");
  plan = make_plan(test_stream, SETTINGS({"algorithm", "argsort"}, FLOATS, {"output", "int8"}));
  assert_fails(
      kst_run(plan, test_stream,
              ARGUMENTS({"input", "float32", memory, 129}, {"output", "int8", memory + 1024, 129}),
              &error),
      KST_INVALID, "int8 cannot hold the positions of 129");
}

static void bad_specs_are_refused(void **state) {
  kst_spec *spec = NULL;
  assert_fails(kst_spec_create(SETTINGS(SORT, {"input", "complex64"}), &spec, &error), KST_INVALID,
               "no built-in order");
  assert_fails(
      kst_spec_create(SETTINGS(SORT, {"input", "complex64"}, {"key.expr", "x.re"}), &spec, &error),
      KST_INVALID, "key's type");
  assert_fails(kst_spec_create(SETTINGS(SORT, FLOATS, {"values_output", "int8"}), &spec, &error),
               KST_INVALID, "values");
  assert_fails(kst_spec_create(SETTINGS({"algorithm", "argsort"}, FLOATS, {"output", "float32"}),
                               &spec, &error),
               KST_INVALID, "expected integers");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      device_test(nan_is_last_either_way_and_equal_keys_keep_their_order),
      device_test(a_bit_range_orders_by_those_bits_alone),
      device_test(iterators_serve_as_inputs_and_outputs_even_in_place),
      device_test(arrays_may_trade_places_or_change_type),
      device_test(a_comparator_that_is_no_order_loses_no_item),
      device_test(users_code_sees_only_items),
      device_test(bad_offsets_are_reported_and_stay_inside_the_arrays),
      device_test(no_items_and_no_segments_succeed),
      device_test(short_segments_of_every_length_are_sorted),
      device_test(graphs_replay_with_new_data),
      device_test(scratch_is_one_copy_and_a_small_part),
      device_test(the_callers_dirty_scratch_serves),
      device_test(running_out_of_memory_gives_the_size_and_leaves_the_input),
      device_test(bad_arguments_are_refused),
      device_test(bad_specs_are_refused),
  };
  return run_device_tests(tests);
}
