/* reduce_by_index, group and group_reduce against serial references, over seeded indices. */
#include <string.h>

#include "support/folds.h"
#include "support/groups.h"

enum { FLOAT_SUM, COMPOSITION, INT8_SUM, MATRIX_PRODUCT = 5, THREE_BYTES, BEYOND_TABLES = 9 };

typedef struct extent {
  size_t count, size;
} extent;

/* A table has from 256 to 4,096 entries, by the accumulator and the architecture. These lie on both
 * sides of: one share, one table, a few tables, a sort, and a second pass of it. */
static const extent extents[] = {
    {0, 0},       {0, 5},       {0, 70000},   {1, 1},         {33, 3},       {1024, 100},
    {1025, 1},    {9000, 4},    {9000, 31},   {7000, 257},    {5000, 1024},  {5000, 1025},
    {9000, 4096}, {9000, 4097}, {3000, 8193}, {12000, 20000}, {300, 150000}, {9000, 1100000}};

static kst_stream *large_stream(void) {
  return make_stream(make_library(SETTINGS({"small_variants", "off"})));
}

/* It sorts in pieces, and makes short shares. */
static kst_stream *chunked_stream(void) {
  return make_stream(make_library(SETTINGS({"small_variants", "off"}, {"chunk", "700"})));
}

/* The items in the order of their groups, as one column of `width`. */
static char *take_column(const fold *which, const indices *groups, const char *items, size_t column,
                         size_t width) {
  size_t bytes = which->input_size;
  char *taken = host_array((groups->count + 1) * bytes);
  for (size_t i = 0; i < groups->count; i++)
    memcpy(taken + i * bytes, items + (groups->order[i] * width + column) * bytes, bytes);
  return taken;
}

typedef struct trial {
  const fold *fold;
  const char *index;
  size_t width; /* 0 for items */
  bool drop;
  kst_stream *stream;
  kst_plan *plan;
} trial;

static void check_fold(const trial *self, const indices *groups, uint64_t *seed) {
  const fold *which = self->fold;
  size_t width = self->width ? self->width : 1, bytes = which->result_size;
  char *items = random_items(which, seed, groups->count * width);
  char value[MAX_FOLD_BYTES] = {0};
  which->generate(seed, value, which->input_size);
  bool has_init = random_below(seed, 2);
  void *output = device_output(groups->size * width * bytes);
  assert_ok(kst_run(
      self->plan, self->stream,
      ARGUMENTS({"input", which->input, upload(items, groups->count * width * which->input_size),
                 groups->count, .width = self->width},
                upload_indices(groups, "index", self->index), {"size", .count = groups->size},
                {"output", which->result, output, groups->size, .width = self->width},
                {has_init ? "init" : "empty", which->result, value}),
      &error));

  const char *results = download(output, groups->size * width * bytes);
  for (size_t column = 0; column < width; column++) {
    const char *taken = take_column(which, groups, items, column, width);
    for (size_t group = 0; group < groups->size; group++) {
      char expected[MAX_FOLD_BYTES];
      memcpy(expected, value, bytes);
      fold_serially(which, taken, groups->offsets[group], groups->offsets[group + 1], has_init,
                    expected);
      if (memcmp(expected, results + (group * width + column) * bytes, bytes) != 0)
        fail_msg("%s of %zu items: group %zu of %zu differs", which->name, groups->count, group,
                 groups->size);
    }
  }
}

static void check_trials(trial self, size_t most_results) {
  const fold *which = self.fold;
  kst_setting settings[12] = {{"algorithm", "reduce_by_index"},
                              {self.width ? "input.rows" : "input", which->input},
                              {"index", self.index},
                              {"drop", self.drop ? "true" : "false"}};
  size_t count = 4;
  for (const kst_setting *own = which->settings; own->key; own++) settings[count++] = *own;
  self.plan = make_plan(self.stream, settings, count);
  uint64_t seed = which - folds + self.width;
  for (size_t i = 0; i < KST_COUNT(extents); i++) {
    if (extents[i].size > most_results) continue;
    bool every_spread = which == &folds[COMPOSITION] && extents[i].size < 70000;
    for (int turn = 0; turn < (every_spread ? SPREADS : 1 + on_gpu()); turn++) {
      spread kind = every_spread ? (spread)turn : (spread)random_below(&seed, SPREADS);
      size_t items = extents[i].count * (on_gpu() && turn % 2 ? 37 : 1);
      indices groups = make_indices(&seed, kind, items, extents[i].size, self.drop);
      check_fold(&self, &groups, &seed);
    }
  }
}

static void an_operator_that_does_not_commute_keeps_the_order(void **state) {
  check_trials((trial){&folds[COMPOSITION], "int32", .stream = test_stream}, 150000);
  check_trials((trial){&folds[COMPOSITION], "int32", .stream = large_stream()}, SIZE_MAX);
}

static void sorting_in_pieces_keeps_the_order(void **state) {
  check_trials((trial){&folds[MATRIX_PRODUCT], "int64", 0, true, chunked_stream()}, 300000);
}

static void commutative_operators_fold_in_copies(void **state) {
  check_trials((trial){&folds[FLOAT_SUM], "int32", 0, true, large_stream()}, 150000);
  check_trials((trial){&folds[INT8_SUM], "uint32", .stream = test_stream}, 20000);
}

static void accumulators_of_any_size_are_folded(void **state) {
  check_trials((trial){&folds[THREE_BYTES], "uint64", .stream = large_stream()}, 20000);
  check_trials((trial){&folds[BEYOND_TABLES], "int32", 0, true, test_stream}, 300);
}

static void rows_are_folded_by_column(void **state) {
  check_trials((trial){&folds[COMPOSITION], "int64", 5, false, test_stream}, 300);
  check_trials((trial){&folds[FLOAT_SUM], "int32", 3, true, chunked_stream()}, 5000);
}

static void check_grouping(kst_stream *stream, const char *result, bool drop) {
  kst_plan *plan =
      make_plan(stream, SETTINGS({"algorithm", "group"}, {"input", "int32"}, {"output", result},
                                 {"output_offsets", result}, {"drop", drop ? "true" : "false"}));
  size_t bytes = kst_type_size(kst_type_named(result));
  uint64_t seed = bytes;
  for (const extent *one = extents; one < extents + KST_COUNT(extents); one++) {
    if (one->size > 20000 && !on_gpu()) continue;
    indices groups = make_indices(&seed, random_below(&seed, SPREADS), one->count, one->size, drop);
    void *order = device_output(one->count * bytes);
    void *offsets = device_output((one->size + 1) * bytes);
    assert_ok(kst_run(plan, stream,
                      ARGUMENTS(upload_indices(&groups, "input", "int32"),
                                {"size", .count = one->size}, {"output", result, order, one->count},
                                {"output_offsets", result, offsets, one->size + 1}),
                      &error));
    const char *found = download(order, one->count * bytes);
    for (size_t i = 0; i < one->count; i++)
      assert_memory_equal(found + i * bytes, &groups.order[i], bytes);
    found = download(offsets, (one->size + 1) * bytes);
    for (size_t i = 0; i <= one->size; i++)
      assert_memory_equal(found + i * bytes, &groups.offsets[i], bytes);
  }
}

static void group_gives_the_stable_order_and_its_offsets(void **state) {
  check_grouping(test_stream, "int64", false);
  check_grouping(large_stream(), "int64", false);
  check_grouping(test_stream, "int32", true);
  check_grouping(chunked_stream(), "int32", true);
}

/* Keys lie far apart, on both sides of 0. */
static int32_t key_of(size_t group, size_t size) {
  return (int32_t)(INT32_MIN + (int64_t)(group * (UINT32_MAX / size)));
}

static void check_keyed_fold(kst_plan *plan, kst_stream *stream, const indices *groups,
                             uint64_t *seed) {
  const fold *which = &folds[COMPOSITION];
  size_t count = groups->count, bytes = count * sizeof(uint32_t);
  char *items = random_items(which, seed, count);
  int32_t *keys = host_array(bytes + 1);
  for (size_t i = 0; i < count; i++) keys[i] = key_of(groups->index[i], groups->size);
  void *results = device_output(bytes), *result_keys = device_output(bytes);
  void *result_count = device_output(sizeof(int64_t));
  assert_ok(kst_run(plan, stream,
                    ARGUMENTS({"input", "uint32", upload(items, bytes), count},
                              {"keys", "int32", upload(keys, bytes), count},
                              {"output", "uint32", results, count},
                              {"output_keys", "int32", result_keys, count},
                              {"output_count", "int64", result_count, 1}),
                    &error));

  const uint32_t *found = download(results, bytes);
  const int32_t *found_keys = download(result_keys, bytes);
  const char *taken = take_column(which, groups, items, 0, 1);
  int64_t filled = 0;
  for (size_t group = 0; group < groups->size; group++) {
    if (groups->offsets[group] == groups->offsets[group + 1]) continue;
    uint32_t expected = 0;
    fold_serially(which, taken, groups->offsets[group], groups->offsets[group + 1], false,
                  &expected);
    assert_int_equal(found_keys[filled], key_of(group, groups->size));
    assert_int_equal(found[filled++], expected);
  }
  assert_int_equal(*(int64_t *)download(result_count, sizeof(int64_t)), filled);
}

static void group_reduce_folds_each_key_in_order(void **state) {
  kst_stream *streams[] = {test_stream, chunked_stream()};
  uint64_t seed = 19;
  for (size_t i = 0; i < KST_COUNT(streams); i++) {
    kst_plan *plan = make_fold_plan(streams[i], &folds[COMPOSITION],
                                    SETTINGS({"algorithm", "group_reduce"}, {"keys", "int32"}));
    for (const extent *one = extents; one < extents + KST_COUNT(extents); one++) {
      if (!i && one->count > 3000 && !on_gpu()) continue;
      indices groups =
          make_indices(&seed, random_below(&seed, SPREADS), one->count, one->size, false);
      check_keyed_fold(plan, streams[i], &groups, &seed);
    }
  }
}

/* Two outputs of `count` words, of which the first `groups` hold the sums of ones and their keys.
 */
static void check_ones_by_key(const kst_argument *outputs, size_t count, size_t groups) {
  const uint32_t *sums = download(outputs[0].data, count * sizeof *sums);
  const uint32_t *keys = download(outputs[1].data, count * sizeof *keys);
  const uint32_t unwritten = outputs->flags & KST_ARGUMENT_NEW ? 0 : POISON * 0x01010101U;
  for (size_t i = 0; i < count; i++) {
    assert_int_equal(sums[i], i < groups ? count / groups : unwritten);
    assert_int_equal(keys[i], i < groups ? i * 1000003 : unwritten);
  }
}

static void group_reduce_sorts_through_its_outputs_only_if_they_are_new(void **state) {
  enum { GROUPS = 2000, COUNT = 10 * GROUPS, COPY_BYTES = 2 * sizeof(uint32_t) * COUNT };
  kst_stream *stream = large_stream();
  kst_plan *plan = make_plan(stream, SETTINGS({"algorithm", "group_reduce"}, {"keys", "uint32"},
                                              {"input.constant", "uint32"}, {"op.expr", "a + b"}));
  uint32_t *keys = host_array(COUNT * sizeof *keys);
  for (uint32_t i = 0; i < COUNT; i++) keys[i] = i * 7 % GROUPS * 1000003;
  kst_extent scratch[2];
  for (int is_new = 0; is_new < 2; is_new++) {
    const uint64_t flags = is_new ? KST_ARGUMENT_NEW : 0;
    const kst_argument arguments[] = {
        {"output", "uint32", device_output(COUNT * sizeof *keys), COUNT, .flags = flags},
        {"output_keys", "uint32", device_output(COUNT * sizeof *keys), COUNT, .flags = flags},
        {"output_count", "int64", device_output(sizeof(int64_t)), 1},
        {"input.constant", "uint32", &(uint32_t){1}, COUNT},
        {"keys", "uint32", upload(keys, COUNT * sizeof *keys), COUNT}};
    assert_ok(kst_measure(plan, stream, arguments, KST_COUNT(arguments), "scratch",
                          &scratch[is_new], &error));
    assert_ok(kst_run(plan, stream, arguments, KST_COUNT(arguments), &error));
    assert_ok(kst_stream_synchronize(stream, &error));
    check_ones_by_key(arguments, COUNT, GROUPS);
  }
  assert_true(scratch[1].count + COPY_BYTES <= scratch[0].count);
}

/* Floats of many magnitudes, whose sum changes with any change of grouping. */
static void check_repeats(kst_stream *stream, const kst_setting *settings, size_t size,
                          size_t width) {
  const size_t count = on_gpu() ? 5000000 / (width + 1) : 4000, columns = width ? width : 1;
  const size_t bytes = size * columns * sizeof(float);
  uint64_t seed = size;
  float *items = host_array(count * columns * sizeof *items);
  for (size_t i = 0; i < count * columns; i++)
    items[i] = 1.0F / (float)(random_below(&seed, 1 << 20) + 1) - 0.00001F;
  indices groups = make_indices(&seed, SKEWED, count, size, false);
  bool has_keys = !strcmp(settings[1].key, "keys");
  void *output = device_output(bytes);
  const kst_argument arguments[] = {
      {"input", "float32", upload(items, count * columns * sizeof *items), count, .width = width},
      upload_indices(&groups, settings[1].key, "int32"),
      {"size", .count = size},
      {"output", "float32", output, size, .width = width},
      {"output_keys", "int32", device_output(size * sizeof(int32_t)), size},
      {"output_count", "int64", device_output(sizeof(int64_t)), 1}};
  kst_plan *plan = make_plan(stream, settings, 4);
  char *results[] = {host_array(bytes), host_array(bytes)};
  for (int run = 0; run < (on_gpu() ? 100 : 2); run++) {
    assert_ok(kst_run(plan, stream, arguments, has_keys ? 6 : 4, &error));
    copy_to_host(results[run > 0], output, bytes);
    if (run) assert_true(!memcmp(results[0], results[1], bytes));
  }
}

static void every_run_gives_the_same_bits(void **state) {
  kst_stream *stream = on_gpu() ? test_stream : chunked_stream();
  kst_setting settings[] = {
      {"algorithm", "reduce_by_index"}, {"index", "int32"}, {"input", "float32"}, {"op", "sum"}};
  const size_t sizes[] = {5, 900, 20000};
  for (size_t i = 0; i < KST_COUNT(sizes); i++) check_repeats(stream, settings, sizes[i], 0);
  settings[2].key = "input.rows";
  check_repeats(stream, settings, 900, 4);
  settings[0].value = "group_reduce";
  settings[1].key = "keys";
  settings[2].key = "input";
  for (size_t i = 0; i < KST_COUNT(sizes); i++) check_repeats(stream, settings, sizes[i], 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      device_test(an_operator_that_does_not_commute_keeps_the_order),
      device_test(sorting_in_pieces_keeps_the_order),
      device_test(commutative_operators_fold_in_copies),
      device_test(accumulators_of_any_size_are_folded),
      device_test(rows_are_folded_by_column),
      device_test(group_gives_the_stable_order_and_its_offsets),
      device_test(group_reduce_folds_each_key_in_order),
      device_test(group_reduce_sorts_through_its_outputs_only_if_they_are_new),
      device_test(every_run_gives_the_same_bits)};
  return run_device_tests(tests);
}
