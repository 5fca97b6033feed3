/* A sort's scratch: how much it is, and the pieces that keep it to one copy. */
#include <stdlib.h>
#include <string.h>

#include "sorting.h"
#include "support/sorts.h"

static uint64_t scratch_of(kst_plan *plan, const kst_argument *arguments, size_t count) {
  kst_extent extent;
  assert_ok(kst_measure(plan, test_stream, arguments, count, "scratch", &extent, &error));
  return extent.count;
}

#define ARGSORT                                                                                    \
  { "algorithm", "argsort" }
#define MAPPED                                                                                     \
  {"output.map.of", "float32"}, { "output.map.expr", "-x" }

typedef struct form {
  size_t copy;  /* the bytes of an item and its value */
  double spare; /* the most beside that copy, as a share of it */
  kst_setting settings[7];
} form;

/* Measuring needs no addresses. */
static void check_scratch(const form *which, uint64_t count) {
  size_t settings = 0, given = 0;
  while (which->settings[settings].key) settings++;
  kst_plan *plan = make_plan(test_stream, which->settings, settings);
  kst_argument arguments[KST_COUNT(which->settings)];
  const kst_parameter *parameter = NULL;
  for (size_t i = 0; (parameter = kst_spec_parameter(kst_plan_spec(plan), i)); i++)
    if (parameter->kind == KST_PARAMETER_INPUT)
      arguments[given++] =
          (kst_argument){parameter->name, kst_type_name(parameter->type), NULL, count};
  uint64_t bytes = scratch_of(plan, arguments, given), copy = which->copy * count;
  if (bytes < copy / 2 || (double)bytes > (1 + which->spare) * (double)copy)
    fail_msg("%.3f copies: %s", (double)bytes / (double)copy, kst_spec_json(kst_plan_spec(plan)));
}

static void scratch_is_one_copy_and_a_small_part_whatever_the_output(void **state) {
  static const form forms[] = {
      {4, 0.05, {SORT, FLOATS}},
      {4, 0.05, {SORT, FLOATS, LESS}},
      {4, 0.05, {SEGMENTED, FLOATS}},
      {4, 0.05, {RANGES, FLOATS}},
      {12, 0.05, {ARGSORT, FLOATS}},
      {16, 0.05, {ARGSORT, {"input", "float64"}}},
      {8, 0.11, {ARGSORT, FLOATS, {"output", "int32"}}},
      {4, 0.11, {SORT, FLOATS, MAPPED}},
      {4, 0.11, {SEGMENTED, FLOATS, {"output", "float16"}}},
      {4,
       0.11,
       {SORT, FLOATS, LESS, {"output.scatter.of", "float32"}, {"output.scatter.index", "int32"}}},
      {8,
       0.11,
       {SORT,
        FLOATS,
        {"values.zip.0", "int16"},
        {"values.zip.1", "int16"},
        {"output_values.zip.0", "int16"},
        {"output_values.zip.1", "int16"}}}};
  for (size_t i = 0; i < KST_COUNT(forms); i++) check_scratch(&forms[i], (1 << 28) + 12345);
  /* Positions then take two words. */
  check_scratch(&(form){12, 0.11, {ARGSORT, FLOATS}}, 5ULL << 30);
}

COMPARISON(float_up, float, *x, false)
COMPARISON(int16_up, int16_t, *x, false)
COMPARISON(residue_up, uint32_t, *x % 1000, false)

enum { PIECE_BYTES = 250000 }; /* fill all four pieces */

/* A small chunk brings pieces on early. */
static kst_stream *stream_with_chunk(const char *chunk) {
  return make_stream(make_library(SETTINGS({"chunk", chunk})));
}

static void pieces_join_in_the_stable_order(void **state) {
  check_sorter(stream_with_chunk("20000"),
               &(sorter){"int16", 2, int16_up, "uint32", 4, .mapped = true}, WHOLE, PIECE_BYTES, 5);
  check_sorter(stream_with_chunk("20000"),
               &(sorter){"uint32", 4, residue_up,
                         .settings = {{"less.expr", "a % 1000 < b % 1000"}}, .mapped = true},
               WHOLE, PIECE_BYTES, 5);
}

static void pieces_keep_positions_of_one_word_or_two(void **state) {
  const sorter narrow = {"float32", 4, float_up, "", 4, {{"output", "int32"}}};
  check_sorter(stream_with_chunk("40000"), &narrow, WHOLE, PIECE_BYTES, 3);
  check_sorter(stream_with_chunk("4000"), &(sorter){"float32", 4, float_up, "", 8}, WHOLE,
               PIECE_BYTES, 2);
}

static void segments_that_span_pieces_are_joined(void **state) {
  const sorter mapped = {"float32", 4, float_up, "uint16", 2, .mapped = true};
  check_sorter(stream_with_chunk("20000"), &mapped, BY_OFFSETS, PIECE_BYTES, 11);
  check_sorter(stream_with_chunk("20000"), &mapped, BY_RANGES, PIECE_BYTES, 11);
  check_sorter(stream_with_chunk("20000"), &mapped, BY_LENGTH, PIECE_BYTES, 7);
}

static void bad_segments_are_reported_from_pieces_too(void **state) {
  kst_stream *stream = stream_with_chunk("20000");
  kst_plan *plans[] = {make_plan(stream, SETTINGS(SEGMENTED, FLOATS, MAPPED)),
                       make_plan(stream, SETTINGS(RANGES, FLOATS, MAPPED))};
  void *input = upload(shuffled(77), BYTES), *output = device_output(BYTES);
  for (uint64_t trial = 0, seed = 1; trial < 12; trial++) {
    int32_t edges[20] = {9000, 20000, 19000, 21000};
    for (size_t i = 4; i < KST_COUNT(edges); i++)
      edges[i] = (int32_t)random_below(&seed, trial < 6 ? MANY : 2 * MANY) - (trial > 8) * 9000;
    int32_t *device = upload(edges, sizeof edges);
    const kst_argument arguments[] = {{"input", "float32", input, MANY},
                                      {"output.map.of", "float32", output, MANY},
                                      {trial % 2 ? "begin" : "offsets", "int32", device, 19},
                                      {"end", "int32", device + 1, 19}};
    assert_ok(kst_run(plans[trial % 2], stream, arguments, 3 + trial % 2, &error));
    assert_fails(kst_stream_synchronize(stream, &error), KST_FAULT, "an earlier run");
    assert_ok(kst_stream_synchronize(stream, &error));
  }
}

static void *allocate_nothing(void *user, uint64_t bytes, uint64_t alignment, void *stream) {
  return NULL;
}
static void release_nothing(void *user, void *data, uint64_t bytes, void *stream) { fail(); }

static void running_out_of_memory_gives_the_size_and_leaves_the_input(void **state) {
  kst_resource *empty = NULL;
  assert_ok(
      kst_resource_create(&(kst_allocator){sizeof(kst_allocator), allocate_nothing, release_nothing,
                                           .flags = KST_RESOURCE_DEVICE_REACHES},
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

int main(void) {
  const struct CMUnitTest tests[] = {
      device_test(scratch_is_one_copy_and_a_small_part_whatever_the_output),
      device_test(pieces_join_in_the_stable_order),
      device_test(pieces_keep_positions_of_one_word_or_two),
      device_test(segments_that_span_pieces_are_joined),
      device_test(bad_segments_are_reported_from_pieces_too),
      device_test(running_out_of_memory_gives_the_size_and_leaves_the_input)};
  return run_device_tests(tests);
}
