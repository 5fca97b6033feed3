/* Sorts as runs: segments, scratch, graphs, and bad input. */
#include <stdlib.h>
#include <string.h>

#include "sorting.h"
#include "support/graph.h"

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
      device_test(bad_offsets_are_reported_and_stay_inside_the_arrays),
      device_test(no_items_and_no_segments_succeed),
      device_test(short_segments_of_every_length_are_sorted),
      device_test(graphs_replay_with_new_data),
      device_test(scratch_is_one_copy_and_a_small_part),
      device_test(the_callers_dirty_scratch_serves),
      device_test(running_out_of_memory_gives_the_size_and_leaves_the_input),
      device_test(bad_arguments_are_refused),
      device_test(bad_specs_are_refused)};
  return run_device_tests(tests);
}
