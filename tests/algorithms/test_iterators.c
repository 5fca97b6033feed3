/* Iterators nested in each other, as inputs, outputs and positions, across the seams of chunks. */
#include <string.h>

#include "support/forms.h"
#include "support/segments.h"

/* Composes the maps x -> low half * x + high half, so that order shows. */
#define COMPOSE "(a * b & 0xffff) | ((a >> 16) * b + (b >> 16)) << 16"
static uint32_t compose(uint32_t a, uint32_t b) {
  return (a * b & 0xffff) | ((a >> 16) * b + (b >> 16)) << 16;
}

#define ITEM "input.map.of.zip."
#define RESULT "output.reverse.map.of.zip."
#define POSITIONS(key)                                                                             \
  {key ".reverse.map.of.gather.of", "uint32"},                                                     \
      {key ".reverse.map.of.gather.index.counting", "uint16"}, {                                   \
    key ".reverse.map.expr", "x - 1"                                                               \
  }

static const kst_setting nested[] = {
    {ITEM "back.reverse", "uint16"},
    {ITEM "picked.gather.of.reverse", "uint32"},
    {ITEM "picked.gather.index", "uint8"},
    {ITEM "down.reverse.reverse.counting", "uint8"},
    {ITEM "real.counting", "float32"},
    {ITEM "same.constant", "int16"},
    {ITEM "own.custom.type", "int64"},
    {ITEM "own.custom.read", "square"},
    {ITEM "own.custom.write", "unused"},
    {ITEM "own.custom.source", "int64 square(const kst_state &, int64 i) { return i * i; }"},
    {"input.map.to", "uint32"},
    {"input.map.expr", "(x.back << 9 ^ x.picked) + x.down * x.same + x.own + int(4 * x.real) | 1"},
    {"op.expr", COMPOSE},
    {"output.reverse.map.expr", "{x, {x >> 16, x}, 0}"},
    {RESULT "0.scatter.of", "uint64"},
    {RESULT "0.scatter.index.reverse", "int32"},
    {RESULT "1.reverse.zip.high", "uint32"},
    {RESULT "1.reverse.zip.whole", "uint32"},
    {RESULT "2.discard", "int8"}};

typedef struct trial {
  uint64_t seed;
  size_t count, segments, argument_count;
  uint32_t *items;
  int64_t *offsets;
  kst_argument arguments[24];
} trial;

static void add(trial *self, kst_argument argument) {
  self->arguments[self->argument_count++] = argument;
}

/* Random bytes, at any alignment that suits the type. */
static void *add_array(trial *self, const char *name, const char *type, size_t count) {
  size_t size = kst_type_size(kst_type_named(type)), lead = size * random_below(&self->seed, 9);
  char *bytes = host_array(lead + count * size);
  for (size_t i = 0; i < lead + count * size; i++) bytes[i] = (char)random_next(&self->seed);
  char *device = upload(bytes, lead + count * size);
  add(self, (kst_argument){name, type, device ? device + lead : NULL, count});
  return bytes + lead;
}

static void add_input(trial *self) {
  static const int32_t start = 200, step = -3, same = -5;
  static const double half = 0.5, quarter = 0.25;
  size_t count = self->count;
  const uint16_t *back = add_array(self, ITEM "back.reverse", "uint16", count);
  const uint32_t *table = add_array(self, ITEM "picked.gather.of.reverse", "uint32", 256);
  const uint8_t *index = add_array(self, ITEM "picked.gather.index", "uint8", count);
  add(self, (kst_argument){ITEM "down.reverse.reverse.counting", "int32", &start, count});
  add(self, (kst_argument){ITEM "down.reverse.reverse.counting.step", "int32", &step});
  add(self, (kst_argument){ITEM "real.counting", "float64", &half, KST_UNBOUNDED});
  add(self, (kst_argument){ITEM "real.counting.step", "float64", &quarter});
  add(self, (kst_argument){ITEM "same.constant", "int32", &same, count});
  self->items = host_array(4 * count);
  for (uint32_t i = 0; i < count; i++)
    self->items[i] = (((uint32_t)back[count - 1 - i] << 9 ^ table[255 - index[i]]) +
                      (uint8_t)(start + step * i) * same + i * i + 2 + i) |
                     1;
}

/* The array holds them backwards, one too high, in every second item. */
static void add_positions(trial *self, const char *array, const char *index, const char *step,
                          const int64_t *positions, size_t count) {
  static const int32_t two = 2;
  uint32_t *stored = host_array(8 * count);
  for (size_t i = 0; i < count; i++) stored[2 * (count - 1 - i)] = (uint32_t)positions[i] + 1;
  add(self, (kst_argument){array, "uint32", upload(stored, 8 * count), 2 * count});
  add(self, (kst_argument){index, .count = count});
  add(self, (kst_argument){step, "int32", &two});
}
#define ADD_POSITIONS(self, key, ...)                                                              \
  add_positions(self, key ".reverse.map.of.gather.of",                                             \
                key ".reverse.map.of.gather.index.counting",                                       \
                key ".reverse.map.of.gather.index.counting.step", __VA_ARGS__)

static void add_segments(trial *self, form kind) {
  size_t length = kind == FLAT ? self->count : 1 + random_size(&self->seed, self->count / 3);
  self->segments = kind == FLAT ? 1 : self->count / length;
  self->offsets = even_offsets(self->segments, length);
  if (kind == OFFSETS || kind == RANGES)
    self->offsets = random_offsets(&self->seed, 2 + (int)random_below(&self->seed, 5),
                                   self->count / 7, self->count, &self->segments);
  if (kind == FIXED) add(self, (kst_argument){"length", .count = length});
  if (kind == FIXED) add(self, (kst_argument){"segments", .count = self->segments});
  if (kind == OFFSETS) ADD_POSITIONS(self, "offsets", self->offsets, self->segments + 1);
  if (kind == RANGES) ADD_POSITIONS(self, "begin", self->offsets, self->segments);
  if (kind == RANGES) ADD_POSITIONS(self, "end", self->offsets + 1, self->segments);
}

static void run_trial(reduction fold, uint64_t seed) {
  trial self = {seed};
  self.count = random_below(&self.seed, seed % 2 ? 300 : 6000);
  add_input(&self);
  add_segments(&self, fold.kind);
  size_t segments = self.segments;
  int32_t *places = host_array(4 * segments);
  for (size_t i = 0; i < segments; i++) places[i] = (int32_t)((i + 3) % segments);
  /* The halves are two fields of one array of structs. */
  uint64_t *scattered = device_output(8 * segments);
  uint32_t *pairs = device_output(8 * segments), identity = 1;
  add(&self, (kst_argument){RESULT "0.scatter.of", "uint64", scattered, segments});
  add(&self, (kst_argument){RESULT "0.scatter.index.reverse", "int32", upload(places, 4 * segments),
                            segments});
  add(&self, (kst_argument){RESULT "1.reverse.zip.high", "uint32", pairs, segments, 8});
  add(&self, (kst_argument){RESULT "1.reverse.zip.whole", "uint32", pairs + 1, segments, 8});
  add(&self, (kst_argument){"empty", "uint32", &identity});
  assert_ok(run_and_wait(fold, self.arguments, self.argument_count));

  scattered = download(scattered, 8 * segments);
  pairs = download(pairs, 8 * segments);
  for (size_t i = 0; i < segments; i++) {
    uint32_t expected = identity;
    for (int64_t k = self.offsets[i]; k < self.offsets[i + 1]; k++)
      expected = compose(expected, self.items[k]);
    assert_int_equal(scattered[places[i]], expected);
    assert_int_equal(pairs[2 * i], expected >> 16);
    assert_int_equal(pairs[2 * i + 1], expected);
  }
}

static void nested_iterators_give_the_serial_result_in_every_form(void **state) {
  const kst_setting offsets[] = {POSITIONS("offsets")};
  const kst_setting ranges[] = {POSITIONS("begin"), POSITIONS("end")};
  kst_stream *streams[] = {test_stream, make_stream(make_library(SETTINGS({"chunk", "37"})))};
  reduction fold;
  EACH_FORM(kind, FLAT) {
    kst_setting settings[KST_COUNT(nested) + KST_COUNT(ranges)];
    size_t more = kind == OFFSETS ? KST_COUNT(offsets) : kind == RANGES ? KST_COUNT(ranges) : 0;
    memcpy(settings, nested, sizeof nested);
    memcpy(settings + KST_COUNT(nested), kind == OFFSETS ? offsets : ranges, more * sizeof *ranges);
    for (size_t s = 0; s < (kind == FLAT ? 1 : KST_COUNT(streams)); s++) {
      fold = make_reduction(streams[s], kind, settings, KST_COUNT(nested) + more);
      for (uint64_t seed = 0; seed < 8; seed++) run_trial(fold, 100 * kind + 10 * s + seed);
    }
  }
  assert_nvrtc_compiles(fold.plan);
}

static void arrays_can_run_backwards_or_repeat_one_item(void **state) {
  reduction sum = make_reduction(make_stream(make_library(SETTINGS({"chunk", "2"}))), OFFSETS,
                                 SETTINGS({"input", "float32"}, {"op", "sum"}));
  float *input = UPLOAD(float, 1, 2, 4, 8, 16), *output = device_output(12);
  int64_t *offsets = UPLOAD(int64_t, 5, -1, 4, -1, 1, -1, 0);
  const kst_argument cuts = {"offsets", "int64", offsets + 6, 4, -16};
  assert_ok(run_and_wait(sum, ARGUMENTS({"input", "float32", input + 4, 5, -4}, cuts,
                                        {"output", "float32", output + 2, 3, -4})));
  assert_items(output, float, 1, 14, 16);
  assert_ok(run_and_wait(
      sum, ARGUMENTS({"input", "float32", input + 1, 5, .flags = KST_ARGUMENT_BROADCAST}, cuts,
                     {"output", "float32", output, 3})));
  assert_items(output, float, 2, 6, 2);
}

/* Guards show stray writes. Stray reads show where the simulated kernels are sanitized too. */
static kst_stream *watched_stream(void) {
  if (!UNDER_ASAN) return test_stream;
  return make_stream(make_library(SETTINGS({"sim_flags", "-fsanitize=address"})));
}

static int64_t garbage(uint64_t *seed, int64_t bound) {
  const int64_t wild[] = {-1, bound, INT64_MIN, INT64_MAX, 1LL << 32, (int64_t)random_next(seed)};
  return wild[random_below(seed, KST_COUNT(wild))];
}

static void assert_reported_once(reduction fold, const char *words, const kst_argument *arguments,
                                 size_t count) {
  assert_fails(run_and_wait(fold, arguments, count), KST_FAULT, words);
  assert_ok(kst_stream_synchronize(fold.stream, &error));
}

/* Spoils one, some or all of the offsets. With begin and end, only leaving the input is bad. */
static void spoil(int64_t *offsets, size_t segments, int64_t items, form kind, uint64_t *seed) {
  uint64_t odds = (uint64_t[]){1, 30, UINT64_MAX}[random_below(seed, 3)];
  bool inside = random_below(seed, 2);
  for (size_t i = 0; i <= segments; i++)
    if (!random_below(seed, odds))
      offsets[i] = inside ? (int64_t)random_below(seed, items + 1) : garbage(seed, items + 1);
  size_t sure = random_below(seed, segments);
  offsets[sure] = 1 + (int64_t)random_below(seed, items);
  offsets[sure + 1] = kind == OFFSETS && inside ? offsets[sure] - 1 : items + 1;
}

static void bad_offsets_are_reported_once_and_harm_nothing(void **state) {
  enum { ITEMS = 20000 };
  float *ones = host_array(4 * ITEMS);
  for (size_t i = 0; i < ITEMS; i++) ones[i] = 1;
  const kst_argument input = {"input", "float32", upload(ones, 4 * ITEMS), ITEMS};
  for (form kind = OFFSETS; kind <= RANGES; kind += RANGES - OFFSETS) {
    reduction sum =
        make_reduction(watched_stream(), kind, SETTINGS({"input", "float32"}, {"op", "sum"}));
    for (uint64_t round = 0, seed = 7; round < (kind == OFFSETS ? 72 : 18); round++) {
      size_t segments = 0, count = 2;
      int64_t *good = random_offsets(&seed, 2 + (int)(round % 7), 0, ITEMS, &segments);
      if (kind == RANGES && segments > 100) segments = 100;
      int64_t *bad = memcpy(host_array(8 * segments + 8), good, 8 * segments + 8);
      spoil(bad, segments, ITEMS, kind, &seed);
      const kst_argument given[] = {input,
                                    {"output", "float32", device_output(4 * segments), segments}};
      const kst_argument *all = with_segments(kind, bad, segments, given, &count);
      assert_reported_once(sum, "offsets", all, count);
      assert_ok(run_segments(sum, good, segments, given, KST_COUNT(given)));
      const float *sums = download(given[1].data, 4 * segments);
      for (size_t i = 0; i < segments; i++) assert_true(sums[i] == (float)(good[i + 1] - good[i]));
    }
  }
}

/* An operator may use its operands as indices, so garbage would be a stray access. */
static void bad_offsets_give_the_operator_only_real_items(void **state) {
  enum { ITEMS = 20000, TAG = 0x5eed };
  int32_t *tagged = host_array(4 * ITEMS), *strangers = upload(host_array(4), 4);
  for (size_t i = 0; i < ITEMS; i++) tagged[i] = TAG;
  void *items = upload(tagged, 4 * ITEMS);
  const char *source = "int f(int a, int b) { if (a != 0x5eed || b != a) ++*strangers; return a; }";
  for (uint64_t width = 0; width < 3; width += 2) {
    const char *input = width ? "input.rows" : "input";
    reduction fold =
        make_reduction(test_stream, OFFSETS,
                       SETTINGS({input, "int32"}, {"op.name", "f"}, {"op.source", source},
                                {"op.state.strangers.array", "int32"}));
    for (uint64_t round = 0, seed = 9; round < 140; round++) {
      size_t segments = 0, count = 4, rows = width ? ITEMS / width : ITEMS;
      int64_t *bad = random_offsets(&seed, 2 + (int)(round % 7), 0, rows, &segments);
      spoil(bad, segments, (int64_t)rows, OFFSETS, &seed);
      const kst_argument given[] = {
          {"input", "int32", items, rows, .width = width},
          {"output", "int32", device_output(8 * segments), segments, .width = width},
          {"init", "int32", tagged},
          {"op.state.strangers", "int32", strangers, 1}};
      const kst_argument *all = with_segments(OFFSETS, bad, segments, given, &count);
      assert_reported_once(fold, "offsets", all, count);
    }
    assert_int_equal(*(int32_t *)download(strangers, 4), 0);
  }
}

static void bad_indices_are_reported_once_and_harm_nothing(void **state) {
  enum { ITEMS = 3000, SEGMENTS = 3 };
  EACH_FORM(kind, FLAT) {
    reduction sum = make_reduction(
        watched_stream(), kind,
        SETTINGS({"input.gather.of", "int32"}, {"input.gather.index", "int64"}, {"op", "sum"},
                 {"output.scatter.of", "int32"}, {"output.scatter.index", "int64"}));
    size_t segments = kind == FLAT ? 1 : SEGMENTS, count = 4;
    int64_t *picks = host_array(8 * ITEMS), *places = host_array(8 * segments);
    for (size_t i = 0; i < segments; i++) places[i] = (int64_t)i;
    const kst_argument given[] = {
        {"input.gather.index", "int64", upload(picks, 8 * ITEMS), ITEMS},
        {"output.scatter.index", "int64", upload(places, 8 * segments), segments},
        {"input.gather.of", "int32", UPLOAD(int32_t, 2, 0), 2},
        {"output.scatter.of", "int32", device_output(4 * segments), segments}};
    kst_argument *all = (kst_argument *)with_segments(
        kind, even_offsets(segments, ITEMS / segments), segments, given, &count);
    for (uint64_t round = 0, seed = 11; round < 12; round++) {
      size_t side = round % 2;
      int64_t *bad = host_array(8 * given[side].count);
      bad[random_below(&seed, given[side].count)] = garbage(&seed, side ? (int64_t)segments : 2);
      all[side].data = upload(bad, 8 * given[side].count);
      assert_reported_once(sum, "index out of range", all, count);
      all[side] = given[side];
    }
    all[2] = (kst_argument){"input.gather.of", "int32"};
    assert_reported_once(sum, "index out of range", all, count);
    all[2] = given[2];
    assert_ok(run_and_wait(sum, all, count));
    assert_items(given[3].data, int32_t, (int32_t)(2 * ITEMS / segments));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      device_test(nested_iterators_give_the_serial_result_in_every_form),
      device_test(arrays_can_run_backwards_or_repeat_one_item),
      device_test(bad_offsets_are_reported_once_and_harm_nothing),
      device_test(bad_offsets_give_the_operator_only_real_items),
      device_test(bad_indices_are_reported_once_and_harm_nothing)};
  return run_device_tests(tests);
}
