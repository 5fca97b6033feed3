/* This process must not open the driver before it forks, so it does without the fixture. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device/sum.h"

static kst_library *library;
static kst_spec *spec;
static kst_stream *stream;
static kst_device_info *device; /* shared with the children */

static void in_children(int count, bool (*work)(void)) {
  for (int i = 0; i < count; i++) {
    if (fork()) continue;
    bool succeeded = work();
    if (!succeeded) print_error("a child failed: %s\n", error.message);
    _exit(!succeeded);
  }
  for (int i = 0; i < count; i++) {
    int status = -1;
    assert_true(wait(&status) > 0);
    assert_int_equal(status, 0);
  }
}

static bool describe_device(void) {
  device_setup(NULL);
  device->size = sizeof *device;
  return kst_device_describe(test_library, 0, device, &error) == KST_OK;
}

static bool sum_from_the_cache(void) {
  kst_plan *plan = NULL;
  kst_stats stats = {sizeof stats};
  bool right = kst_stream_create(library, NULL, &stream, &error) == KST_OK &&
               kst_plan_create(stream, spec, &plan, &error) == KST_OK &&
               small_sum_on(plan, stream) == 6;
  kst_plan_free(plan);
  /* The one compile is the parent's. */
  return right && kst_library_stats(library, &stats, &error) == KST_OK && stats.compiles == 1;
}

static bool is_refused_by_name(void) {
  bool refused = kst_stream_synchronize(stream, &error) == KST_UNSUPPORTED;
  kst_stream_free(stream);
  return refused && strstr(error.message, "fork");
}

static void workers_forked_after_warming_are_right(void **state) {
  (void)state;
  char cache[] = P_tmpdir "/kstitch-fork-XXXXXX";
  close(mkstemp(cache));
  in_children(1, describe_device);
  assert_ok(kst_library_create(
      SETTINGS({"cache", cache}, {"device", device->simulated ? device->target : "gpu"}), &library,
      &error));
  assert_ok(kst_spec_create(SUM, &spec, &error));
  assert_ok(kst_warm(library, spec, device->target, NULL, &error));
  in_children(4, sum_from_the_cache);
  assert_true(sum_from_the_cache());
  unlink(cache);
}

static void a_fork_after_gpu_use_is_refused_by_name(void **state) {
  (void)state;
  in_children(1, is_refused_by_name);
  assert_ok(kst_stream_synchronize(stream, &error));
}

int main(void) {
  device = mmap(NULL, sizeof *device, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const struct CMUnitTest tests[] = {cmocka_unit_test(workers_forked_after_warming_are_right),
                                     cmocka_unit_test(a_fork_after_gpu_use_is_refused_by_name)};
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  kst_stream_free(stream);
  kst_spec_free(spec);
  kst_library_free(library);
  return failed;
}
