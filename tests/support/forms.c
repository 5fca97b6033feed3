#include "support/forms.h"

#include <string.h>

#include "support/toolchain.h"

static void *with_room(const void *items, size_t count, size_t size) {
  return memcpy(host_array((count + 3) * size), items, count * size);
}

static void add_positions(kst_setting *settings, size_t *count, const char *key) {
  for (size_t i = 0; i < *count; i++)
    if (!strncmp(settings[i].key, key, strlen(key))) return;
  settings[(*count)++] = (kst_setting){key, "int64"};
}

reduction make_reduction(kst_stream *stream, form kind, const kst_setting *settings, size_t count) {
  kst_setting *all = with_room(settings, count, sizeof *all);
  all[count++] = (kst_setting){"algorithm", kind == FLAT ? "reduce" : "segmented_reduce"};
  if (kind == OFFSETS) add_positions(all, &count, "offsets");
  if (kind == RANGES) add_positions(all, &count, "begin");
  if (kind == RANGES) add_positions(all, &count, "end");
  return (reduction){kind, stream, make_plan(stream, all, count)};
}

static kst_argument positions(const char *name, const int64_t *values, size_t count) {
  return (kst_argument){name, "int64", upload(values, count * sizeof *values), count};
}

const kst_argument *with_segments(form kind, const int64_t *offsets, size_t segments,
                                  const kst_argument *arguments, size_t *count) {
  kst_argument *all = with_room(arguments, *count, sizeof *all), *next = all + *count;
  if (kind == OFFSETS) *next++ = positions("offsets", offsets, segments + 1);
  if (kind == RANGES) *next++ = positions("begin", offsets, segments);
  if (kind == RANGES) *next++ = positions("end", offsets + 1, segments);
  if (kind == FIXED) *next++ = (kst_argument){"length", .count = segments ? offsets[1] : 1};
  if (kind == FIXED) *next++ = (kst_argument){"segments", .count = segments};
  *count = (size_t)(next - all);
  return all;
}

int64_t *even_offsets(size_t segments, uint64_t length) {
  int64_t *offsets = host_array((segments + 1) * sizeof *offsets);
  for (size_t i = 0; i <= segments; i++) offsets[i] = (int64_t)(i * length);
  return offsets;
}

kst_status run_and_wait(reduction self, const kst_argument *arguments, size_t count) {
  KST_TRY(kst_run(self.plan, self.stream, arguments, count, &error));
  return kst_stream_synchronize(self.stream, &error);
}

kst_status run_segments(reduction self, const int64_t *offsets, size_t segments,
                        const kst_argument *arguments, size_t count) {
  arguments = with_segments(self.kind, offsets, segments, arguments, &count);
  return run_and_wait(self, arguments, count);
}

kst_status run_evenly(reduction self, size_t segments, uint64_t length,
                      const kst_argument *arguments, size_t count) {
  return run_segments(self, even_offsets(segments, length), segments, arguments, count);
}

void assert_nvrtc_compiles(const kst_plan *plan) {
  if (on_gpu() || UNDER_ASAN) return;
  char *ptx = NULL;
  size_t size = 0;
  assert_ok(
      kst_emit(library_with_nvrtc(NULL), kst_plan_spec(plan), "sm_90", "ptx", &ptx, &size, &error));
  kst_emit_free(ptx);
}
