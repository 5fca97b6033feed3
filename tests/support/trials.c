#include "support/trials.h"

#include <string.h>

#include "support/segments.h"

void trial_add(trial *self, kst_argument argument) {
  self->arguments[self->argument_count++] = argument;
}

static void add_positions(trial *self, const char *name, const int64_t *values, size_t count) {
  trial_add(self, (kst_argument){name, "int64", upload(values, count * sizeof *values), count});
}

static void cut_evenly(trial *self, size_t length) {
  self->segments = length ? self->count / length : 1;
  self->begin = host_array((self->segments + 1) * sizeof *self->begin);
  self->end = self->begin + 1;
  for (size_t i = 0; i <= self->segments; i++) self->begin[i] = (int64_t)(i * length);
}

/* Shuffles the segments, and makes a few overlap, end early or end before they begin. */
static void scramble(trial *self) {
  self->end = memcpy(host_array(8 * (self->segments + 1)), self->end, 8 * self->segments);
  for (size_t i = 0, spoiled = 0; i < self->segments; i++) {
    size_t other = random_below(&self->seed, i + 1);
    int64_t begin = self->begin[i], end = self->end[i];
    if (!random_below(&self->seed, 8) && spoiled++ < 4)
      end = (int64_t)random_below(&self->seed, self->count + 1);
    self->begin[i] = self->begin[other];
    self->end[i] = self->end[other];
    self->begin[other] = begin;
    self->end[other] = end;
  }
}

void trial_choose_segments(trial *self, form kind, int shape) {
  if (kind == FLAT) {
    cut_evenly(self, self->count);
  } else if (kind == FIXED) {
    size_t length = 1 + random_size(&self->seed, self->count >> random_below(&self->seed, 14));
    cut_evenly(self, length);
    trial_add(self, (kst_argument){"length", .count = length});
    trial_add(self, (kst_argument){"segments", .count = self->segments});
  } else {
    size_t first = random_below(&self->seed, self->count / 8 + 1);
    size_t last = self->count - random_below(&self->seed, 2) * (self->count / 9);
    self->begin = random_offsets(&self->seed, shape, first, last, &self->segments);
    self->end = self->begin + 1;
  }
  if (kind == OFFSETS) add_positions(self, "offsets", self->begin, self->segments + 1);
  if (kind != RANGES) return;
  if (random_below(&self->seed, 2)) scramble(self);
  add_positions(self, "begin", self->begin, self->segments);
  add_positions(self, "end", self->end, self->segments);
}

static void run_trial(kst_plan *plan, kst_stream *stream, const fold *which, form kind,
                      uint64_t seed) {
  trial self = {which, seed};
  size_t size = which->result_size,
         most = (on_gpu() && stream == test_stream && seed % 4 == 0 ? 8000000 : 200000) / size;
  self.count = seed % 2 ? random_size(&self.seed, most) : random_below(&self.seed, most);
  const char *items = random_items(which, &self.seed, self.count);
  trial_add(&self,
            upload_anyhow(&self.seed, "input", which->input, which->input_size, items, self.count));
  trial_choose_segments(&self, kind, (int)(seed % SHAPE_COUNT));

  _Alignas(8) char init[MAX_FOLD_BYTES], empty[MAX_FOLD_BYTES], expected[MAX_FOLD_BYTES];
  fold_serially(which, random_items(which, &self.seed, 1), 0, 1, false, init);
  fold_serially(which, random_items(which, &self.seed, 1), 0, 1, false, empty);
  uint64_t init_place = random_below(&self.seed, 3);
  bool has_empty = !init_place || random_below(&self.seed, 2);
  if (init_place == 1) trial_add(&self, (kst_argument){"init", which->result, init});
  if (init_place == 2)
    trial_add(&self, (kst_argument){"init", which->result, upload(init, size),
                                    .flags = KST_ARGUMENT_ON_DEVICE});
  if (has_empty) trial_add(&self, (kst_argument){"empty", which->result, empty});
  void *output = device_output(self.segments * size);
  trial_add(&self, (kst_argument){"output", which->result, output, self.segments});

  assert_ok(kst_run(plan, stream, self.arguments, self.argument_count, &error));
  assert_ok(kst_stream_synchronize(stream, &error));
  const char *results = download(output, self.segments * size);
  for (size_t i = 0; i < self.segments; i++) {
    memcpy(expected, self.end[i] <= self.begin[i] && has_empty ? empty : init, size);
    fold_serially(which, items, self.begin[i], self.end[i], init_place, expected);
    if (memcmp(expected, results + i * size, size) != 0)
      fail_msg("%s, seed %d, %zu items: segment %zu of %zu, [%ld, %ld), is wrong", which->name,
               (int)seed, self.count, i, self.segments, self.begin[i], self.end[i]);
  }
}

void check_against_serial_folds(form kind, const char *chunk) {
  static const kst_setting settings[][3] = {
      [FLAT] = {{"algorithm", "reduce"}},
      [OFFSETS] = {{"algorithm", "segmented_reduce"}, {"offsets", "int64"}},
      [FIXED] = {{"algorithm", "segmented_reduce"}},
      [RANGES] = {{"algorithm", "segmented_reduce"}, {"begin", "int64"}, {"end", "int64"}}};
  size_t count = kind == RANGES ? 3 : kind == OFFSETS ? 2 : 1;
  for (size_t f = 0; f < (chunk ? 2 : FOLD_COUNT); f++) {
    kst_stream *stream =
        chunk ? make_stream(make_library(SETTINGS({"chunk", chunk}))) : test_stream;
    kst_plan *plan = make_fold_plan(stream, &folds[f], settings[kind], count);
    uint64_t trials = (f < 2 && !chunk ? 4 : 1) * (uint64_t)SHAPE_COUNT;
    for (uint64_t i = 0; i < trials; i++) run_trial(plan, stream, &folds[f], kind, 1000 * f + i);
    device_release(NULL);
  }
}
