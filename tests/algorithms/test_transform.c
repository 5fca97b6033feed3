/* transform and for_each against serial loops. */
#include <math.h>
#include <string.h>

#include "support/forms.h"
#include "support/graph.h"
#include "support/segments.h"

// clang-format off
#define TRANSFORM {"algorithm", "transform"}
#define FOR_EACH {"algorithm", "for_each"}
// clang-format on

static uint8_t *random_bytes(uint64_t *seed, size_t count) {
  uint8_t *bytes = host_array(count + 1);
  for (size_t i = 0; i < count; i++) bytes[i] = (uint8_t)random_next(seed);
  return bytes;
}

/* Byte k of a result is byte k of its item, wrapping round, plus k + 1. */
static const char stretch[] = "kst_out f(kst_in x) { kst_out y;"
                              "  for (size_t k = 0; k < sizeof y; k++)"
                              "    ((uint8 *)&y)[k] = ((uint8 *)&x)[k % sizeof x] + k + 1;"
                              "  return y; }";

typedef struct pairing {
  const char *from, *to;
  size_t from_size, to_size;
} pairing;

static void run_trial(kst_plan *plan, kst_stream *stream, pairing types, uint64_t seed) {
  bool in_place = types.from_size == types.to_size && seed % 3 == 0;
  size_t count = random_size(&seed, 100000 / (types.from_size + types.to_size));
  size_t lead = random_below(&seed, 17), step = random_below(&seed, 5) ? 1 : 2;
  size_t to_lead = in_place || random_below(&seed, 2) ? lead : random_below(&seed, 17);
  size_t to_step = in_place || random_below(&seed, 5) ? step : 3;
  size_t from_bytes = (lead + count * step + 1) * types.from_size;
  size_t to_bytes = (to_lead + count * to_step + 1) * types.to_size;
  const uint8_t *items = random_bytes(&seed, from_bytes);
  char *input = upload(items, from_bytes), *output = in_place ? input : device_output(to_bytes);
  uint8_t *expected = download(output, to_bytes);
  for (size_t i = 0; i < count; i++)
    for (size_t k = 0; k < types.to_size; k++)
      expected[(to_lead + i * to_step) * types.to_size + k] =
          (uint8_t)(items[(lead + i * step) * types.from_size + k % types.from_size] + k + 1);

  assert_ok(kst_run(plan, stream,
                    ARGUMENTS({"input", types.from, input + lead * types.from_size, count,
                               (int64_t)(step * types.from_size)},
                              {"output", types.to, output + to_lead * types.to_size, count + 1,
                               (int64_t)(to_step * types.to_size)}),
                    &error));
  assert_memory_equal(download(output, to_bytes), expected, to_bytes);
}

static void check_pairing(kst_stream *stream, pairing types) {
  kst_plan *plan = make_plan(
      stream, SETTINGS(TRANSFORM, {"input", types.from}, {"output", types.to}, {"op.name", "f"},
                       {"op.source", stretch}, {"types.odd.b", "uint8[3]"},
                       {"types.point.c", "uint32[3]"}, {"types.large.c", "uint64[32]"}));
  for (uint64_t seed = 0; seed < 24; seed++) run_trial(plan, stream, types, seed);
  device_release(NULL);
}

static void each_item_is_mapped_at_any_size_alignment_and_stride(void **state) {
  const pairing all[] = {{"uint32", "int32", 4, 4}, {"uint8", "uint8", 1, 1},
                         {"uint8", "uint64", 1, 8}, {"point", "uint16", 12, 2},
                         {"odd", "point", 3, 12},   {"large", "large", 256, 256}};
  for (size_t i = 0; i < KST_COUNT(all); i++) check_pairing(test_stream, all[i]);
}

static void chunks_leave_no_seams(void **state) {
  check_pairing(make_stream(make_library(SETTINGS({"chunk", "2345"}))),
                (pairing){"uint32", "int32", 4, 4});
}

static void sm_62s_tuning_gives_the_same(void **state) {
  if (on_gpu()) skip();
  check_pairing(make_stream(make_library(SETTINGS({"device", "sim:sm_62"}))),
                (pairing){"uint32", "int32", 4, 4});
}

enum { COUNT = 5003 };

static int32_t *upload_squares(void) {
  int32_t *squares = host_array(COUNT * sizeof *squares);
  for (int i = 0; i < COUNT; i++) squares[i] = i * i;
  return upload(squares, COUNT * sizeof *squares);
}

static void a_zips_members_can_be_operands_and_one_can_be_the_output(void **state) {
  kst_plan *plan = make_plan(
      test_stream, SETTINGS(TRANSFORM, {"input.zip.a", "int32"}, {"input.zip.b.counting", "int16"},
                            {"input.zip.s.constant", "uint8"}, {"input.zip.state.reverse", "int32"},
                            {"op.unpack", "true"}, {"op.expr", "k * a + b * s - state"},
                            {"op.state.k", "int32"}));
  int32_t *squares = upload_squares(), k = 3, c = 5;
  assert_ok(kst_run(plan, test_stream,
                    ARGUMENTS({"input.zip.a", "int32", squares, COUNT}, {"op.state.k", "int32", &k},
                              {"input.zip.s.constant", "int32", &c, KST_UNBOUNDED},
                              {"input.zip.state.reverse", "int32", upload_squares(), COUNT},
                              {"output", "int32", squares, COUNT}),
                    &error));
  const int32_t *results = download(squares, COUNT * sizeof *results);
  for (int i = 0; i < COUNT; i++)
    assert_int_equal(results[i], 3 * i * i + 5 * i - (COUNT - 1 - i) * (COUNT - 1 - i));
}

static void a_struct_goes_to_a_zip_of_reversed_and_scattered_outputs(void **state) {
  kst_stream *stream = make_stream(make_library(SETTINGS({"chunk", "2048"})));
  kst_plan *plan = make_plan(
      stream, SETTINGS(TRANSFORM, {"input", "int32"}, {"op.expr", "{x + 1, x / 2.0}"},
                       {"output.zip.0.reverse", "int32"}, {"output.zip.1.scatter.of", "float64"},
                       {"output.zip.1.scatter.index.map.of.counting", "int32"},
                       {"output.zip.1.scatter.index.map.expr", "x * 7 % 5003"}));
  int32_t *reversed = device_output((COUNT + 1) * sizeof *reversed);
  double *scattered = device_output(COUNT * sizeof *scattered);
  assert_ok(kst_run(plan, stream,
                    ARGUMENTS({"input", "int32", upload_squares(), COUNT},
                              {"output.zip.0.reverse", "int32", reversed, COUNT + 1},
                              {"output.zip.1.scatter.of", "float64", scattered, COUNT}),
                    &error));
  reversed = download(reversed, (COUNT + 1) * sizeof *reversed);
  scattered = download(scattered, COUNT * sizeof *scattered);
  for (int i = 0; i < COUNT; i++) {
    assert_int_equal(reversed[COUNT - i], i * i + 1);
    assert_true(scattered[i * 7 % COUNT] == i * i / 2.0);
  }
}

static void with_no_op_items_are_converted_and_a_graph_replays(void **state) {
  kst_plan *plan =
      make_plan(test_stream, SETTINGS(TRANSFORM, {"input", "float32"}, {"output", "int8"}));
  float *items = host_array(COUNT * sizeof *items), *input = device_array(COUNT * sizeof *input);
  int8_t *output = device_output(COUNT);
  test_graph *graph = capture_run(
      plan, ARGUMENTS({"input", "float32", input, COUNT}, {"output", "int8", output, COUNT}));
  const float values[] = {-1.9f, 300, -INFINITY, NAN, 7};
  const int8_t converted[] = {-1, 127, -128, 0, 7};
  for (int round = 0; round < 3; round++) {
    for (int i = 0; i < COUNT; i++) items[i] = values[(i + round) % 5];
    copy_to_device(input, items, COUNT * sizeof *items);
    replay(graph);
    const int8_t *results = download(output, COUNT);
    for (int i = 0; i < COUNT; i++) assert_int_equal(results[i], converted[(i + round) % 5]);
  }
}

static void for_each_visits_every_item_once(void **state) {
  kst_plan *plan = make_plan(
      test_stream, SETTINGS(FOR_EACH, {"input", "uint8"}, {"op.name", "tally"},
                            {"op.source", "void tally(uint8 x) { atomicAdd(&seen[x], 1); }"},
                            {"op.state.seen.array", "int32"}));
  for (uint64_t trial = 0; trial < 12; trial++) {
    uint64_t seed = trial;
    size_t count = trial ? random_size(&seed, 20000) : 0;
    const uint8_t *items = random_bytes(&seed, trial + count);
    int32_t expected[256] = {0}, *seen = upload(expected, sizeof expected);
    for (size_t i = 0; i < count; i++) expected[items[trial + i]]++;
    char *input = upload(items, trial + count + 1);
    assert_ok(kst_run(
        plan, test_stream,
        ARGUMENTS({"input", "uint8", input + trial, count}, {"op.state.seen", "int32", seen, 256}),
        &error));
    assert_memory_equal(download(seen, sizeof expected), expected, sizeof expected);
  }
}

static void for_each_refuses_a_function_that_would_change_only_a_copy(void **state) {
  kst_spec *spec = NULL;
  kst_plan *plan = NULL;
  assert_ok(kst_spec_create(SETTINGS(FOR_EACH, {"input", "int32"}, {"op.name", "clear"},
                                     {"op.source", "void clear(int &x) { x = 0; }"}),
                            &spec, &error));
  assert_fails(kst_plan_create(test_stream, spec, &plan, &error), KST_COMPILE_FAILED, "const");
  kst_spec_free(spec);
}

static void a_short_or_shifted_or_permuted_output_is_refused(void **state) {
  kst_plan *plan = make_plan(test_stream, SETTINGS(TRANSFORM, {"input.gather.of", "int32"},
                                                   {"input.gather.index", "int32"}));
  const int32_t items[] = {10, 20, 30, 2, 0, 1, 0};
  int32_t *table = upload(items, sizeof items), *indices = table + 3;
  kst_argument given[] = {{"output", "int32", indices, 2},
                          {"input.gather.of", "int32", table, 3},
                          {"input.gather.index", "int32", indices, 3}};
  assert_fails(kst_run(plan, test_stream, given, 3, &error), KST_INVALID, "room for 2");
  given[0] = (kst_argument){"output", "int32", indices + 1, 3};
  assert_fails(kst_run(plan, test_stream, given, 3, &error), KST_INVALID, "overlaps");
  given[0].data = table;
  assert_fails(kst_run(plan, test_stream, given, 3, &error), KST_INVALID, "overlaps");
  given[0].data = indices;
  assert_ok(kst_run(plan, test_stream, given, 3, &error));
  const int32_t expected[] = {10, 20, 30, 30, 10, 20, 0};
  assert_memory_equal(download(table, sizeof items), expected, sizeof expected);
}

static void check_result_type(const kst_setting *settings, size_t count, const char *expected) {
  kst_spec *spec = NULL;
  assert_ok(kst_spec_create(settings, count, &spec, &error));
  assert_string_equal(kst_type_name(kst_spec_type(spec, "output")), expected);
  kst_spec_free(spec);
}

static void the_result_has_the_stated_or_else_the_inputs_common_type(void **state) {
  check_result_type(SETTINGS(TRANSFORM, {"input", "int8"}, {"op.expr", "x"}), "int8");
  check_result_type(SETTINGS(TRANSFORM, {"input", "int8"}, {"op.expr", "x"}, {"op.to", "bool"}),
                    "bool");
  check_result_type(SETTINGS(TRANSFORM, {"input.zip.0", "int32"}, {"input.zip.1", "float32"},
                             {"op.expr", "x.v0 * x.v1"}),
                    "float64");
  kst_spec *spec = NULL;
  assert_fails(kst_spec_create(
                   SETTINGS(TRANSFORM, {"input", "int8"}, {"op.expr", "x"}, {"op.unpack", "true"}),
                   &spec, &error),
               KST_INVALID, "a zip");
}

static void an_input_with_no_end_fills_a_transforms_output(void **state) {
  kst_plan *plan = make_plan(test_stream, SETTINGS(TRANSFORM, {"input.counting", "int16"}));
  void *output = device_output(6);
  assert_ok(kst_run(plan, test_stream, ARGUMENTS({"output", "int16", output, 3}), &error));
  assert_items(output, int16_t, 0, 1, 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      device_test(an_input_with_no_end_fills_a_transforms_output),

      device_test(each_item_is_mapped_at_any_size_alignment_and_stride),
      device_test(chunks_leave_no_seams),
      device_test(sm_62s_tuning_gives_the_same),
      device_test(a_zips_members_can_be_operands_and_one_can_be_the_output),
      device_test(a_struct_goes_to_a_zip_of_reversed_and_scattered_outputs),
      device_test(with_no_op_items_are_converted_and_a_graph_replays),
      device_test(for_each_visits_every_item_once),
      device_test(for_each_refuses_a_function_that_would_change_only_a_copy),
      device_test(a_short_or_shifted_or_permuted_output_is_refused),
      device_test(the_result_has_the_stated_or_else_the_inputs_common_type)};
  return run_device_tests(tests);
}
