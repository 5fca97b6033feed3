/* The iterator that gives each item the index of its segment. */
#include "support/forms.h"
#include "support/graph.h"
#include "support/segments.h"

#define INDEX "input.segment_index"

static reduction make_copy(kst_stream *stream) {
  return (reduction){
      .stream = stream,
      .plan = make_plan(stream, SETTINGS({"algorithm", "transform"}, {INDEX ".offsets", "int64"}))};
}

static void check_shape(reduction copy, uint64_t seed) {
  int shape = (int)(seed % SHAPE_COUNT);
  size_t count = random_size(&seed, on_gpu() ? 2000000 : 20000) + 70, segments = 0;
  size_t first = random_below(&seed, 70), lead = random_below(&seed, 3);
  const int64_t *offsets = random_offsets(
      &seed, shape, first, count - random_below(&seed, 2) * (count - first) / 9, &segments);
  int64_t *output = device_output(8 * (lead + count));
  assert_ok(run_and_wait(copy, ARGUMENTS({INDEX, .count = count},
                                         {INDEX ".offsets", "int64",
                                          upload(offsets, 8 * (segments + 1)), segments + 1},
                                         {"output", "int64", output + lead, count})));
  const int64_t *indices = download(output + lead, 8 * count);
  for (int64_t i = 0, expected = -1; i < (int64_t)count; i++) {
    while (expected < (int64_t)segments && offsets[expected + 1] <= i) expected++;
    if (indices[i] != expected)
      fail_msg("shape %d: item %ld is in segment %ld, not %ld", shape, i, expected, indices[i]);
  }
}

static void each_item_gets_its_segment_and_those_outside_get_none(void **state) {
  reduction copy = make_copy(test_stream);
  for (uint64_t seed = 0; seed < 4ULL * SHAPE_COUNT; seed++) check_shape(copy, seed);
}

static void chunks_leave_no_seams(void **state) {
  reduction copy =
      make_copy(make_stream(make_library(SETTINGS({"chunk", on_gpu() ? "77777" : "777"}))));
  for (uint64_t seed = 0; seed < SHAPE_COUNT; seed++) check_shape(copy, seed);
}

static void no_items_and_no_offsets_are_no_error(void **state) {
  reduction copy = make_copy(test_stream);
  void *output = device_output(16);
  assert_ok(run_and_wait(
      copy, ARGUMENTS({INDEX, .count = 0}, {INDEX ".offsets", "int64"}, {"output", "int64"})));
  assert_ok(run_and_wait(copy, ARGUMENTS({INDEX, .count = 2}, {INDEX ".offsets", "int64"},
                                         {"output", "int64", output, 2})));
  assert_items(output, int64_t, -1, -1);
}

static void offsets_that_decrease_are_a_fault(void **state) {
  assert_fails(run_and_wait(make_copy(test_stream),
                            ARGUMENTS({INDEX, .count = 300},
                                      {INDEX ".offsets", "int64",
                                       UPLOAD(int64_t, 0, 90, 70, 70, -5, 80, INT64_MAX, 300), 8},
                                      {"output", "int64", device_output(2400), 300})),
               KST_FAULT, "decrease");
}

#define PAIR "input.map.of.zip."

/* The reduction has scratch of its own, beside two tables. */
static void a_graph_reads_the_offsets_of_each_replay(void **state) {
  enum { ITEMS = 30000 };
  kst_plan *plan = make_plan(
      test_stream, SETTINGS({"algorithm", "segmented_reduce"}, {"op", "sum"},
                            {"input.map.to", "int64"}, {"input.map.expr", "x.v0 + 1000000 * x.v1"},
                            {PAIR "0.segment_index.offsets", "int32"},
                            {PAIR "1.reverse.segment_index.offsets.counting", "int16"}));
  int32_t *offsets = device_array(12);
  void *output = device_output(8);
  test_graph *graph =
      capture_run(plan, ARGUMENTS({PAIR "0.segment_index", .count = ITEMS},
                                  {PAIR "0.segment_index.offsets", "int32", offsets, 3},
                                  {PAIR "1.reverse.segment_index", .count = ITEMS},
                                  {PAIR "1.reverse.segment_index.offsets.counting", .count = 4},
                                  {PAIR "1.reverse.segment_index.offsets.counting.step", "int64",
                                   &(int64_t){ITEMS / 3}},
                                  {"length", .count = ITEMS}, {"output", "int64", output, 1}));
  for (int32_t cut = 0; cut < ITEMS; cut += 12345) {
    copy_to_device(offsets, (const int32_t[]){0, cut, ITEMS}, 12);
    replay(graph);
    assert_items(output, int64_t, ITEMS - cut + 1000000LL * ITEMS);
  }
  assert_nvrtc_compiles(plan);
}

static void it_needs_a_count_and_whole_numbers(void **state) {
  kst_spec *spec = NULL;
  assert_fails(run_and_wait(make_copy(test_stream),
                            ARGUMENTS({INDEX ".offsets", "int64"}, {"output", "int64"})),
               KST_INVALID, "missing");
  assert_fails(kst_spec_create(SETTINGS({"algorithm", "transform"}, {INDEX ".offsets", "float32"}),
                               &spec, &error),
               KST_INVALID, "expected integers");
  assert_fails(kst_spec_create(SETTINGS({"algorithm", "transform"},
                                        {INDEX ".offsets.segment_index.offsets", "int32"}),
                               &spec, &error),
               KST_INVALID, "another's offsets");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      device_test(each_item_gets_its_segment_and_those_outside_get_none),
      device_test(chunks_leave_no_seams),
      device_test(no_items_and_no_offsets_are_no_error),
      device_test(offsets_that_decrease_are_a_fault),
      device_test(a_graph_reads_the_offsets_of_each_replay),
      device_test(it_needs_a_count_and_whole_numbers)};
  return run_device_tests(tests);
}
