/* Rows through iterators and operators, their faults, and the shapes that are refused. */
#include <math.h>
#include <string.h>

#include "support/forms.h"
#include "support/graph.h"

static reduction make_sum(form kind) {
  return make_reduction(test_stream, kind, SETTINGS({"input.rows", "float32"}, {"op", "sum"}));
}

#define ITEM "input.map.of.zip."
#define RESULT "output.map.of.zip."

static reduction make_nested(kst_stream *stream, form kind) {
  return make_reduction(
      stream, kind,
      SETTINGS({ITEM "picked.gather.of.reverse.rows", "int16"},
               {ITEM "picked.gather.index", "uint8"}, {ITEM "weight", "int8"},
               {ITEM "place.rows.counting", "int32"}, {"input.map.to", "int64"},
               {"input.map.expr", "x.picked * x.weight + 1000 * x.place"}, {"op", "sum"},
               {"finish.expr", "x + 1000000 * (10 * index + length)"}, {"finish.to", "int64"},
               {"output.map.expr", "{x, -x}"}, {RESULT "0.scatter.of", "int64"},
               {RESULT "0.scatter.index", "int32"}, {RESULT "1.custom.type", "int64"},
               {RESULT "1.custom.write", "keep"}, {RESULT "1.custom.state.to.array", "int64"},
               {RESULT "1.custom.source",
                "void keep(const kst_state &s, int64 i, int64 x) { s.to[i] = x; }"}));
}

static kst_status run_nested(reduction run, const uint8_t *index, const int32_t *targets,
                             void *scattered, void *kept) {
  return run_evenly(run, 2, 2,
                    ARGUMENTS({ITEM "picked.gather.of.reverse", "int16",
                               UPLOAD(int16_t, 1, 2, 3, 4, 5, 6), 2, .width = 3},
                              {ITEM "picked.gather.index", "uint8", index, 4},
                              {ITEM "weight", "int8", UPLOAD(int8_t, 1, 10, 2, 20), 4},
                              {RESULT "0.scatter.of", "int64", scattered, 2, .width = 3},
                              {RESULT "0.scatter.index", "int32", targets, 2},
                              {RESULT "1.custom.state.to", "int64", kept, 6}));
}

static void iterators_nest_and_one_dimension_is_spread(void **state) {
  kst_stream *stream = make_stream(make_library(SETTINGS({"chunk", "1"})));
  for (form kind = FIXED; kind <= RANGES; kind++) {
    reduction run = make_nested(stream, kind);
    void *scattered = device_output(48), *kept = device_output(48);
    assert_ok(run_nested(run, UPLOAD(uint8_t, 0, 1, 1, 1), UPLOAD(int32_t, 1, 0), scattered, kept));
    assert_items(scattered, int64_t, 12015022, 12017044, 12019066, 2003014, 2005025, 2007036);
    assert_items(kept, int64_t, -2003014, -2005025, -2007036, -12015022, -12017044, -12019066);
    assert_fails(
        run_nested(run, UPLOAD(uint8_t, 0, 1, 2, 1), UPLOAD(int32_t, 1, 0), scattered, kept),
        KST_FAULT, "index");
    assert_fails(
        run_nested(run, UPLOAD(uint8_t, 0, 1, 1, 1), UPLOAD(int32_t, 1, -1), scattered, kept),
        KST_FAULT, "index");
    if (kind == RANGES) assert_nvrtc_compiles(run.plan);
  }
}

static void argmin_writes_each_columns_value_and_index_to_a_zip(void **state) {
  reduction run =
      make_reduction(test_stream, RANGES,
                     SETTINGS({"input.rows", "float32"}, {"op", "argmin"},
                              {"output.zip.0", "float32"}, {"output.zip.1.rows", "int32"}));
  void *values = device_output(24), *indices = device_output(24);
  assert_ok(run_segments(
      run, (const int64_t[]){1, 4, 4, 5}, 3,
      ARGUMENTS({"input", "float32", UPLOAD(float, -9, -9, 5, 1, 2, 1, 2, 3, 7, 8), 5, .width = 2},
                {"output.zip.0", "float32", values, 3, .width = 2},
                {"output.zip.1", "int32", indices, 3, .width = 2})));
  assert_items(values, float, 2, 1, INFINITY, INFINITY, 7, 8);
  assert_items(indices, int32_t, 1, 0, -1, -1, 0, 0);
}

/* The largest item of each column lies deep inside a segment, at a row that differs by column. */
static void argmax_finds_its_row_in_long_segments(void **state) {
  enum { ROWS = 2100, SPLIT = 1031, DEPTH = 1000 };
  reduction run =
      make_reduction(test_stream, OFFSETS, SETTINGS({"input.rows", "int16"}, {"op", "argmax"}));
  for (int width = 1; width < 100; width = 2 * width + width / 2) {
    int16_t *items = memset(host_array(2ULL * ROWS * width), 0, 2ULL * ROWS * width);
    int64_t *expected = host_array(16ULL * width);
    for (int i = 0; i < 2 * width; i++) {
      expected[i] = (123 + 37 * i) % DEPTH;
      items[(i / width * SPLIT + expected[i]) * width + i % width] = 1;
    }
    void *output = device_output(16ULL * width);
    assert_ok(run_segments(
        run, (const int64_t[]){0, SPLIT, ROWS}, 2,
        ARGUMENTS({"input", "int16", upload(items, 2ULL * ROWS * width), ROWS, .width = width},
                  {"output", "int64", output, 2, .width = width})));
    assert_memory_equal(download(output, 16ULL * width), expected, 16ULL * width);
  }
}

enum { WATCHED_ROWS = 1500 };

/* Every real item is 1, so every real fold is positive, and none is as large as scratch's poison.
 * `seen` counts operands that are not real, then items, then results. */
static reduction make_watched(const char *commutative) {
  return make_reduction(
      test_stream, OFFSETS,
      SETTINGS({"input.map.of.rows", "int32"},
               {"input.map.expr", "(atomicAdd(seen + (x == 1), 1), x)"},
               {"input.map.state.seen.array", "int32"}, {"op.state.seen.array", "int32"},
               {"op.expr", "a < 1 || b < 1 || a + 0L + b > 1500 ? atomicAdd(seen, 1) : a + b"},
               {"op.commutative", commutative}, {"finish.state.seen.array", "int32"},
               {"finish.expr", "(atomicAdd(seen + (x < 1 || x > 1500 ? 0 : 2), 1), x)"}));
}

static kst_status run_watched(reduction run, const int64_t *offsets, size_t segments, size_t width,
                              void *seen) {
  size_t count = WATCHED_ROWS * width;
  int32_t *ones = host_array(sizeof *ones * count);
  for (size_t i = 0; i < count; i++) ones[i] = 1;
  return run_segments(
      run, offsets, segments,
      ARGUMENTS({"input.map.of", "int32", upload(ones, 4 * count), WATCHED_ROWS, .width = width},
                {"output", "int32", device_output(4 * segments * width), segments, .width = width},
                {"empty", "int32", &(int32_t){0}}, {"input.map.state.seen", "int32", seen, 3},
                {"op.state.seen", "int32", seen, 3}, {"finish.state.seen", "int32", seen, 3}));
}

static void users_code_meets_only_real_items_and_each_result_once(void **state) {
  for (int commutative = 0; commutative < 2; commutative++) {
    reduction run = make_watched(commutative ? "true" : "false");
    for (int width = 1; width <= 131; width += 26) {
      void *seen = UPLOAD(int32_t, 0, 0, 0);
      assert_ok(run_watched(run, (const int64_t[]){3, 4, 37, WATCHED_ROWS - 2}, 3, width, seen));
      assert_items(seen, int32_t, 0, (WATCHED_ROWS - 5) * width, 3 * width);
    }
  }
}

static void users_code_meets_only_real_items_when_offsets_decrease(void **state) {
  uint64_t seed = 3;
  reduction run = make_watched("true");
  for (int trial = 0; trial < 60; trial++) {
    size_t segments = trial % 2 ? 10 : 500;
    int64_t *offsets = even_offsets(segments, WATCHED_ROWS / segments);
    for (int bad = 0; bad <= trial % 7; bad++)
      offsets[1 + random_below(&seed, segments - 1)] = (int64_t)random_below(&seed, WATCHED_ROWS);
    size_t at = 1 + random_below(&seed, segments - 1);
    offsets[at] = offsets[at + 1] + 1;
    void *seen = UPLOAD(int32_t, 0, 0, 0);
    assert_fails(run_watched(run, offsets, segments, 1 + trial % 5 * 9, seen), KST_FAULT,
                 "offsets");
    assert_items(seen, int32_t, 0);
  }
}

static void bad_offsets_are_a_fault_and_harm_nothing(void **state) {
  enum { ROWS = 3000, SEGMENTS = 40 };
  uint64_t seed = 5;
  const void *input = upload(host_array(4ULL * ROWS * 130), 4ULL * ROWS * 130);
  for (form kind = OFFSETS; kind <= RANGES; kind += RANGES - OFFSETS) {
    reduction run = make_sum(kind);
    for (int trial = 0; trial < 12; trial++) {
      size_t width = trial % 2 ? 3 : 130, at = 2 + random_below(&seed, SEGMENTS - 2);
      int64_t *offsets = even_offsets(SEGMENTS, ROWS / SEGMENTS);
      const int64_t bad[] = {-1,       ROWS + 1, INT64_MIN, INT64_MAX, kind == OFFSETS ? 1 : -ROWS,
                             1LL << 32};
      offsets[at] = bad[trial / 2];
      assert_fails(run_segments(run, offsets, SEGMENTS,
                                ARGUMENTS({"input", "float32", input, ROWS, .width = width},
                                          {"output", "float32", device_output(4 * width * SEGMENTS),
                                           SEGMENTS, .width = width})),
                   KST_FAULT, "");
    }
  }
}

static void replays_of_a_graph_follow_new_offsets_and_repeat_their_bits(void **state) {
  enum { WIDTH = 6 };
  const int64_t rows = on_gpu() ? 700000 : 7000;
  uint64_t seed = 9;
  float *items = host_array(4 * rows * WIDTH);
  for (int64_t i = 0; i < rows * WIDTH; i++)
    items[i] = ldexpf((float)random_below(&seed, 999), -(int)random_below(&seed, 20));
  for (form kind = OFFSETS; kind <= RANGES; kind += RANGES - OFFSETS) {
    int64_t *offsets = device_array(16);
    void *output = device_output(4ULL * WIDTH);
    const kst_argument arguments[] = {
        {"input", "float32", upload(items, 4 * rows * WIDTH), rows, .width = WIDTH},
        {"output", "float32", output, 1, .width = WIDTH},
        {kind == OFFSETS ? "offsets" : "begin", "int64", offsets, kind == OFFSETS ? 2 : 1},
        {"end", "int64", offsets + 1, 1}};
    test_graph *graph = capture_run(make_sum(kind).plan, arguments, kind == OFFSETS ? 3 : 4);
    for (int64_t end = rows; end > 0; end /= 50) {
      copy_to_device(offsets, (const int64_t[]){0, end}, 16);
      replay(graph);
      const float *sums = download(output, 4ULL * WIDTH);
      double exact = 0;
      for (int64_t row = 0; row < end; row++) exact += items[row * WIDTH + WIDTH - 1];
      assert_true(fabs(sums[WIDTH - 1] - exact) <= 1e-5 * exact);
      for (int again = 0; again < (on_gpu() ? 30 : 2); again++) {
        replay(graph);
        assert_memory_equal(download(output, 4ULL * WIDTH), sums, 4ULL * WIDTH);
      }
    }
  }
}

static void transform_spreads_a_segments_row_back_in_place(void **state) {
  enum { ROWS = 300 };
  kst_stream *stream = make_stream(make_library(SETTINGS({"chunk", "101"})));
  reduction run = {
      .stream = stream,
      .plan = make_plan(
          stream, SETTINGS({"algorithm", "transform"}, {"op.unpack", "true"}, {"op.expr", "a - b"},
                           {"input.zip.a.rows", "int32"}, {"input.zip.b.gather.of.rows", "int32"},
                           {"input.zip.b.gather.index.segment_index.offsets", "int32"}))};
  for (int32_t width = 1; width < 600; width = 3 * width + 1) {
    size_t bytes = 4ULL * ROWS * width;
    int32_t *items = host_array(bytes);
    for (int32_t i = 0; i < ROWS * width; i++) items[i] = i;
    void *rows = upload(items, bytes);
    assert_ok(run_and_wait(
        run, ARGUMENTS({"input.zip.a", "int32", rows, ROWS, .width = width},
                       {"input.zip.b.gather.of", "int32", upload(items, bytes), 3, .width = width},
                       {"input.zip.b.gather.index.segment_index", .count = ROWS},
                       {"input.zip.b.gather.index.segment_index.offsets", "int32",
                        UPLOAD(int32_t, 0, 70, 70, ROWS), 4},
                       {"output", "int32", rows, ROWS, .width = width})));
    const int32_t *results = download(rows, bytes);
    for (int32_t i = 0; i < ROWS * width; i++)
      assert_int_equal(results[i], (i / width - (i / width < 70 ? 0 : 2)) * width);
  }
}

static void for_each_visits_every_item_of_every_row_once(void **state) {
  reduction run = {.stream = test_stream,
                   .plan = make_plan(test_stream, SETTINGS({"algorithm", "for_each"},
                                                           {"input.rows.counting", "int32"},
                                                           {"op.expr", "atomicAdd(seen + x, 1)"},
                                                           {"op.state.seen.array", "int32"}))};
  void *seen = UPLOAD(int32_t, 0, 0, 0, 0, 0, 0, 0);
  assert_ok(run_and_wait(run, ARGUMENTS({"input.rows.counting", .count = 2, .width = 3},
                                        {"op.state.seen", "int32", seen, 7})));
  assert_items(seen, int32_t, 1, 1, 1, 1, 1, 1, 0);
  assert_fails(run_and_wait(run, ARGUMENTS({"input.rows.counting", .count = 2},
                                           {"op.state.seen", "int32", seen, 7})),
               KST_INVALID, "no argument gives their width");
}

static void shapes_that_do_not_fit_are_refused_with_both(void **state) {
  reduction run = make_sum(FIXED);
  float *memory = device_output(400);
  const kst_argument input = {"input", "float32", memory, 6, .width = 4};
#define ASSERT_REFUSED(words, ...)                                                                 \
  assert_fails(run_evenly(run, 3, 2, ARGUMENTS(__VA_ARGS__)), KST_INVALID, words)
  ASSERT_REFUSED("[3, 5], and input has [6, 4]", input,
                 {"output", "float32", memory + 50, 3, .width = 5});
  ASSERT_REFUSED("[2, 4], and this run writes [3, 4]", input,
                 {"output", "float32", memory + 50, 2, .width = 4});
  ASSERT_REFUSED("[12], and this plan takes rows", input, {"output", "float32", memory + 50, 12});
  ASSERT_REFUSED("overlaps input", input, {"output", "float32", memory + 23, 3, .width = 4});
  ASSERT_REFUSED("overlap each other", input, {"output", "float32", memory + 50, 3, 12, 4});
  assert_fails(
      run_evenly(run, 3, 2, ARGUMENTS({"input", "float32", memory, 6, .width = 1ULL << 61})),
      KST_LIMIT, "2^35");

  kst_extent extent;
  assert_ok(kst_measure(run.plan, test_stream, ARGUMENTS(input, {"length", .count = 2}), "output",
                        &extent, &error));
  assert_int_equal(extent.count, 3);
  assert_int_equal(extent.width, 4);
}

static void specs_take_rows_only_where_they_mean_something(void **state) {
  kst_spec *spec = NULL, *same = NULL;
#define SUM {"algorithm", "segmented_reduce"}, {"op", "sum"}
#define ASSERT_NO_SPEC(words, ...)                                                                 \
  assert_fails(kst_spec_create(SETTINGS(SUM, __VA_ARGS__), &spec, &error), KST_INVALID, words)
  ASSERT_NO_SPEC("one dimension", {"input.rows", "int8"}, {"offsets.rows", "int32"});
  ASSERT_NO_SPEC("one dimension", {"input.gather.of", "int8"},
                 {"input.gather.index.rows", "int32"});
  ASSERT_NO_SPEC("only if an input", {"input", "int8"}, {"output.rows", "int32"});
  ASSERT_NO_SPEC("put it inside", {"input.rows.reverse", "int8"});
  assert_ok(kst_spec_create(SETTINGS(SUM, {"input.rows", "int8"}), &spec, &error));
  assert_ok(kst_spec_create(SETTINGS(SUM, {"input.rows", "int8"}, {"output.rows", "int64"}), &same,
                            &error));
  assert_contains(kst_spec_json(spec), "\"input\": {\"rows\": \"int8\"}");
  assert_string_equal(kst_spec_json(spec), kst_spec_json(same));
  kst_spec_free(spec);
  kst_spec_free(same);
}

/* At full size on a GPU. Either the rows or only their items outnumber 32 bits. */
static void positions_are_64_bits_wide(void **state) {
  EACH_FORM(kind, FLAT) {
    int64_t rows = (on_gpu() ? 1LL << (kind == FIXED ? 26 : 32) : 1 << 10) + 3,
            width = kind == FIXED ? 130 : 2;
    int64_t *output = device_output(8 * width);
    assert_ok(run_evenly(make_reduction(test_stream, kind,
                                        SETTINGS({"input.rows.counting", "int64"}, {"op", "max"})),
                         1, rows,
                         ARGUMENTS({"input.rows.counting", .count = rows},
                                   {"output", "int64", output, 1, .width = width})));
    assert_items(output + width - 2, int64_t, rows * width - 2, rows * width - 1);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      device_test(iterators_nest_and_one_dimension_is_spread),
      device_test(argmin_writes_each_columns_value_and_index_to_a_zip),
      device_test(argmax_finds_its_row_in_long_segments),
      device_test(users_code_meets_only_real_items_and_each_result_once),
      device_test(users_code_meets_only_real_items_when_offsets_decrease),
      device_test(bad_offsets_are_a_fault_and_harm_nothing),
      device_test(replays_of_a_graph_follow_new_offsets_and_repeat_their_bits),
      device_test(transform_spreads_a_segments_row_back_in_place),
      device_test(for_each_visits_every_item_of_every_row_once),
      device_test(shapes_that_do_not_fit_are_refused_with_both),
      device_test(specs_take_rows_only_where_they_mean_something),
      device_test(positions_are_64_bits_wide)};
  return run_device_tests(tests);
}
