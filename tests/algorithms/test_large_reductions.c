/* Counts past 2^31 and 2^32 on a GPU. The simulator takes the same way with a small chunk. */
#include "support/forms.h"

static kst_stream *small_chunks(const char *chunk) {
  return make_stream(make_library(SETTINGS({"chunk", chunk})));
}

static reduction make_sum_of_constants(kst_stream *stream, form kind) {
  return make_reduction(stream, kind, SETTINGS({"input.constant", "int32"}, {"op", "sum"}));
}

static void segments_of_ones_sum_to_their_length(void **state) {
  size_t segments = on_gpu() ? 3000000 : 300;
  kst_stream *stream = on_gpu() ? test_stream : small_chunks("127");
  EACH_FORM(kind, OFFSETS) {
    void *output = device_output(8 * segments);
    assert_ok(run_evenly(make_sum_of_constants(stream, kind), segments, 1000,
                         ARGUMENTS({"input.constant", "int32", &(int32_t){1}, 1000 * segments},
                                   {"output", "int64", output, segments})));
    const int64_t *sums = download(output, 8 * segments);
    for (size_t i = 0; i < segments; i++) assert_int_equal(sums[i], 1000);
  }
}

/* The second of two such segments also starts past 2^32. */
static void one_segment_can_be_longer_than_32_bits_count(void **state) {
  int64_t length = (on_gpu() ? 1LL << 32 : 1 << 16) + 3;
  EACH_FORM(kind, FLAT) {
    size_t segments = kind == FLAT ? 1 : 2;
    int64_t *output = device_output(16);
    assert_ok(run_evenly(make_sum_of_constants(test_stream, kind), segments, length,
                         ARGUMENTS({"input.constant", "int32", &(int32_t){1}, length * segments},
                                   {"output", "int64", output, segments})));
    for (size_t i = 0; i < segments; i++) assert_items(output + i, int64_t, length);
    assert_ok(run_evenly(
        make_reduction(test_stream, kind, SETTINGS({"input.counting", "int64"}, {"op", "argmax"})),
        segments, length,
        ARGUMENTS({"input.counting", .count = length * segments},
                  {"output", "int64", output, segments})));
    for (size_t i = 0; i < segments; i++) assert_items(output + i, int64_t, length - 1);
  }
}

/* An endless input lets the simulator reach such positions too. */
static void segments_can_start_at_any_64_bit_position(void **state) {
  const int64_t seam = 1LL << 32, offsets[] = {seam - 9000, seam - 1, seam + 2, seam + 20000};
  for (form kind = OFFSETS; kind <= RANGES; kind += RANGES - OFFSETS) {
    void *output = device_output(24);
    assert_ok(run_segments(
        make_reduction(test_stream, kind, SETTINGS({"input.counting", "int64"}, {"op", "argmax"})),
        offsets, 3, ARGUMENTS({"output", "int64", output, 3})));
    assert_items(output, int64_t, 8998, 2, 19997);
  }
}

#define CUSTOM(key, type, expression)                                                              \
  {key ".custom.type", type}, {key ".custom.read", "at"}, {                                        \
    key ".custom.source", type " at(const kst_state &, int64 i) { return " expression "; }"        \
  }

/* Segment i holds the one item i mod 251. Its result goes to `bytes`, and its index to `marks` if
 * it is a multiple of `seam`. */
static void run_one_item_segments(kst_stream *stream, form kind, uint64_t segments, uint64_t seam,
                                  void *bytes, void *marks) {
  kst_setting settings[20] = {CUSTOM("input", "uint8", "i % 251"),
                              {"op", "max"},
                              {"finish.expr", "{x, index}"},
                              {"output.zip.0", "uint8"},
                              {"output.zip.1.custom.type", "int64"},
                              {"output.zip.1.custom.write", "mark"},
                              {"output.zip.1.custom.state.shift", "int32"},
                              {"output.zip.1.custom.state.marks.array", "int64"},
                              {"output.zip.1.custom.source",
                               "void mark(const kst_state &s, int64 i, int64 index) {\n"
                               "  if (i % (1L << s.shift) == 0) s.marks[i >> s.shift] = index;\n"
                               "}"}};
  const kst_setting offsets[] = {CUSTOM("offsets", "int64", "i")};
  const kst_setting ranges[] = {CUSTOM("begin", "int64", "i"), CUSTOM("end", "uint64", "i + 1")};
  size_t count = 11;
  for (size_t i = 0; kind == OFFSETS && i < KST_COUNT(offsets); i++) settings[count++] = offsets[i];
  for (size_t i = 0; kind == RANGES && i < KST_COUNT(ranges); i++) settings[count++] = ranges[i];
  const kst_argument cuts[] = {[OFFSETS] = {"offsets.custom", .count = segments + 1},
                               [FIXED] = {"length", .count = 1},
                               [RANGES] = {"begin.custom", .count = segments}};
  assert_ok(run_and_wait(
      make_reduction(stream, kind, settings, count),
      ARGUMENTS(cuts[kind], {"input.custom", .count = segments},
                {"output.zip.0", "uint8", bytes, segments},
                {"output.zip.1.custom.state.shift", "int32", &(int32_t){__builtin_ctzll(seam)}},
                {"output.zip.1.custom.state.marks", "int64", marks, segments / seam + 1})));
}

static void check_around(const uint8_t *bytes, uint64_t place, uint64_t count) {
  uint64_t first = place < 300 ? 0 : place - 300, end = place + 300 < count ? place + 300 : count;
  const uint8_t *near = download(bytes + first, end - first);
  for (uint64_t i = first; i < end; i++) assert_int_equal(near[i - first], i % 251);
}

/* The host looks at the seams, and the device at all the rest. */
static void check_one_item_segments(kst_stream *stream, form kind, uint64_t segments,
                                    uint64_t seam) {
  uint8_t *bytes = device_output(segments);
  int64_t *marks = device_output(8 * (segments / seam + 1));
  run_one_item_segments(stream, kind, segments, seam, bytes, marks);
  for (uint64_t place = 0; place < segments; place += seam) {
    check_around(bytes, place, segments);
    assert_items(marks + place / seam, int64_t, (int64_t)place);
  }
  check_around(bytes, segments, segments);
  assert_ok(run_and_wait(
      make_reduction(stream, FLAT,
                     SETTINGS({"input.map.of.zip.0", "uint8"}, {"op", "sum"},
                              {"input.map.of.zip.1.counting", "int64"}, {"input.map.to", "bool"},
                              {"input.map.expr", "x.v0 == x.v1 % 251"})),
      ARGUMENTS({"input.map.of.zip.0", "uint8", bytes, segments}, {"output", "int64", marks, 1})));
  assert_items(marks, int64_t, (int64_t)segments);
  device_release(NULL);
}

static void iterators_given_as_source_cross_every_seam(void **state) {
  EACH_FORM(kind, OFFSETS) check_one_item_segments(small_chunks("7"), kind, 600, 64);
}

static void there_can_be_more_than_2_to_the_31_and_32_segments(void **state) {
  skip_without_gpu();
  EACH_FORM(kind, OFFSETS) {
    check_one_item_segments(test_stream, kind, (1ULL << 31) + 5, 1 << 30);
    check_one_item_segments(test_stream, kind, (1ULL << 32) + 5, 1 << 30);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      device_test(segments_of_ones_sum_to_their_length),
      device_test(one_segment_can_be_longer_than_32_bits_count),
      device_test(segments_can_start_at_any_64_bit_position),
      device_test(iterators_given_as_source_cross_every_seam),
      device_test(there_can_be_more_than_2_to_the_31_and_32_segments)};
  return run_device_tests(tests);
}
