/* A cache that was warmed on one machine runs on another, which has no NVRTC.
 *
 * `test_warmed_elsewhere warm` writes the caches beside this program, with no GPU. Without the
 * argument it runs from them. scripts/pack-tests does the first, and scripts/test-gpu the second.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "device/stream.h"
#include "support/folder.h"
#include "support/kernels.h"
#include "support/toolchain.h"

typedef struct warming {
  const char *target, *release; /* of NVRTC; NULL for the simulator */
} warming;

static const kernel_case sums = {.settings = {{"algorithm", "segmented_reduce"},
                                              {"input", "int32"},
                                              {"offsets", "int32"},
                                              {"op.expr", "a + b"}}};
static const kernel_case total = {
    .settings = {{"algorithm", "reduce"}, {"input", "int32"}, {"op", "sum"}}};

static const char *program;

static const char *cache_file(const warming *how) {
  static char path[PATH_MAX];
  if (!how->release) return folder_path("simulated.db");
  snprintf(path, sizeof path, "%s.%s.%s.db", program, how->target, how->release);
  return path;
}

static void warm(void **state) {
  const warming *how = *state;
  unlink(cache_file(how));
  kst_library *library =
      make_library(SETTINGS({"cache", cache_file(how)}, {"nvrtc", nvrtc_folder(how->release)}));
  assert_ok(kst_warm(library, make_case_spec(&sums), how->target, NULL, &error));
  assert_ok(kst_warm(library, make_case_spec(&total), how->target, NULL, &error));
}

static void check_results(kst_stream *stream) {
  enum { SEGMENTS = 700, ITEMS = SEGMENTS * (SEGMENTS - 1) / 2 };
  int32_t *items = host_array(ITEMS * sizeof *items), offsets[SEGMENTS + 1] = {0};
  int32_t expected[SEGMENTS] = {0};
  int64_t expected_total = 0;
  uint64_t seed = 1;
  for (int32_t segment = 0; segment < SEGMENTS; segment++) {
    offsets[segment + 1] = offsets[segment] + segment;
    for (int32_t i = offsets[segment]; i < offsets[segment + 1]; i++)
      expected[segment] += items[i] = (int32_t)random_below(&seed, 1000);
    expected_total += expected[segment];
  }
  kst_argument input = {"input", "int32", upload(items, ITEMS * sizeof *items), ITEMS};
  void *output = device_output(sizeof expected), *output_total = device_output(sizeof(int64_t));
  assert_ok(
      kst_run(make_plan(stream, sums.settings, 4), stream,
              ARGUMENTS(input, {"offsets", "int32", upload(offsets, sizeof offsets), SEGMENTS + 1},
                        {"init", "int32", &(int32_t){0}}, {"output", "int32", output, SEGMENTS}),
              &error));
  assert_ok(kst_run(make_plan(stream, total.settings, 3), stream,
                    ARGUMENTS(input, {"output", "int64", output_total, 1}), &error));
  assert_ok(kst_stream_synchronize(stream, &error));
  assert_memory_equal(download(output, sizeof expected), expected, sizeof expected);
  assert_int_equal(*(int64_t *)download(output_total, sizeof(int64_t)), expected_total);
}

static void run_from_the_cache(const warming *how) {
  kst_library *library = make_library(
      SETTINGS({"cache", "off"}, {"cache_readonly", cache_file(how)}, {"target", how->target},
               {"nvrtc", "/missing/libnvrtc.so"}, {"device", on_gpu() ? "gpu" : "sim:sm_62"}));
  check_results(make_stream(library));
  kst_stats stats = {sizeof stats};
  assert_ok(kst_library_stats(library, &stats, &error));
  assert_int_equal(stats.compiles, 0);
  assert_int_equal(stats.disk_hits, 2);
}

static void runs_with_no_nvrtc_and_no_compile(void **state) {
  const warming *how = *state;
  kst_target target;
  assert_ok(kst_target_parse(how->target, &target, &error));
  skip_without_gpu();
  int sm = test_stream->device.sm;
  bool loads = target.code == KST_CODE_PTX ? sm >= target.traits.sm : sm == target.traits.sm;
  if (!loads || access(cache_file(how), R_OK) != 0) skip();
  run_from_the_cache(how);
}

static void the_simulator_runs_from_a_warmed_cache_too(void **state) {
  if (on_gpu()) skip();
  warming how = {"sim:sm_62"};
  kst_library *library = make_library(SETTINGS({"cache", cache_file(&how)}));
  assert_ok(kst_warm(library, make_case_spec(&sums), how.target, NULL, &error));
  assert_ok(kst_warm(library, make_case_spec(&total), how.target, NULL, &error));
  run_from_the_cache(&how);
}

/* As on a Jetson TX2: NVRTC 10.2 makes PTX, and the driver's linker the cubin. */
static void a_gpu_newer_than_nvrtc_runs_and_caches_the_drivers_cubin(void **state) {
  skip_without_gpu();
  kst_library *library =
      make_library(SETTINGS({"nvrtc", nvrtc_folder("10.2")}, {"cache", folder_path("linked.db")}));
  check_results(make_stream(library));
  assert_int_equal(
      file_sql(folder_path("linked.db"), "SELECT count(*) FROM kernels WHERE kind = 'cubin'"), 2);
}

#define CASE(function, target, release)                                                            \
  {                                                                                                \
#function " (" target ", NVRTC " release ")", function, NULL, device_release, &(warming) {     \
      target, release                                                                              \
    }                                                                                              \
  }
#define CASES(function)                                                                            \
  CASE(function, "sm_90", "12"), CASE(function, "compute_62", "12"),                               \
      CASE(function, "compute_62", "10.2")

int main(int count, char **words) {
  program = words[0];
  const struct CMUnitTest warmings[] = {CASES(warm)};
  if (count > 1 && !strcmp(words[1], "warm")) return cmocka_run_group_tests(warmings, NULL, NULL);
  const struct CMUnitTest tests[] = {
      CASES(runs_with_no_nvrtc_and_no_compile),
      device_test(the_simulator_runs_from_a_warmed_cache_too),
      device_test(a_gpu_newer_than_nvrtc_runs_and_caches_the_drivers_cubin)};
  return run_device_tests(tests);
}
