/* What users meet with a missing, odd or newer driver. dlopen and dlsym are wrapped to serve the
 * simulator as libcuda, and each case has a process of its own, since a driver is opened once. */
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device/stream.h"
#include "simulator/simulator.h"
#include "support/check.h"

typedef struct machine {
  bool no_library, forks;
  const char *missing_symbol, *target;
  int init_result, sm, shared_memory;
} machine;

typedef struct outcome {
  kst_error error;
  kst_target target;
} outcome;

static machine pretended;
static outcome *seen; /* shared with the children */

static int pretend_init(unsigned flags) {
  (void)flags;
  return pretended.init_result;
}

static int pretend_attribute(int *value, int attribute, int device) {
  int result = kst_simulator_driver()->cuDeviceGetAttribute(value, attribute, device);
  if (attribute == KST_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = pretended.sm / 10;
  if (attribute == KST_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) *value = pretended.sm % 10;
  if (attribute == KST_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)
    *value = pretended.shared_memory;
  return result;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names. */
void *__real_dlopen(const char *file, int flags);
void *__wrap_dlopen(const char *file, int flags) {
  if (!file || strcmp(file, "libcuda.so.1") != 0) return __real_dlopen(file, flags);
  return pretended.no_library ? __real_dlopen("./no/libcuda.so.1", flags) : &pretended;
}

void *__real_dlsym(void *library, const char *name);
void *__wrap_dlsym(void *library, const char *name) {
  if (library != &pretended) return __real_dlsym(library, name);
  if (pretended.missing_symbol && strcmp(name, pretended.missing_symbol) == 0) return NULL;
  kst_driver table = *kst_simulator_driver();
  table.cuInit = pretend_init;
  table.cuDeviceGetAttribute = pretend_attribute;
#define FIND(field, symbol, parameters)                                                            \
  if (strcmp(name, #symbol) == 0) return (void *)table.field;
  KST_DRIVER_REQUIRED(FIND)
  KST_DRIVER_OPTIONAL(FIND)
  return NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bool exits_well(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

/* A new stream and the inherited one must be refused alike, and the inherited one can be freed. */
static bool try_in_a_fork(kst_library *library, kst_stream *stream) {
  pid_t child = fork();
  if (child) return exits_well(child);
  kst_stream *another = NULL;
  bool refused = kst_driver_forked() &&
                 kst_stream_create(library, NULL, &another, &error) == KST_UNSUPPORTED &&
                 strstr(error.message, "fork");
  kst_stream_synchronize(stream, &seen->error);
  kst_stream_free(stream);
  _exit(!refused);
}

static bool make_stream_on_gpu(void) {
  int device = -1;
  kst_library *library = NULL;
  kst_stream *stream = NULL;
  if (kst_simulator_device(0, kst_traits_find(90), 0, &device, NULL) != KST_OK || device != 0 ||
      kst_library_create(SETTINGS({"device", "gpu"}, {"cache", "off"},
                                  {"target", pretended.target ? pretended.target : ""}),
                         &library, NULL) != KST_OK)
    return false;
  if (kst_stream_create(library, NULL, &stream, &seen->error) != KST_OK) return !stream;
  seen->target = stream->device.target;
  return !pretended.forks || try_in_a_fork(library, stream);
}

static kst_status start_on(machine given) {
  pretended = given;
  *seen = (outcome){0};
  pid_t child = fork();
  if (!child) _exit(!make_stream_on_gpu());
  assert_true(exits_well(child));
  error = seen->error;
  return error.status;
}

static void a_missing_gpu_names_its_cause_and_the_simulator(void **state) {
  (void)state;
  const struct {
    machine given;
    const char *words;
  } cases[] = {{{.no_library = true}, "there is no CUDA driver"},
               {{.init_result = KST_CUDA_ERROR_STUB_LIBRARY}, "stub"},
               {{.init_result = KST_CUDA_ERROR_NO_DEVICE}, "finds no GPU"},
               {{.init_result = KST_CUDA_ERROR_UNKNOWN}, "(999)"}};
  for (size_t i = 0; i < KST_COUNT(cases); i++) {
    assert_fails(start_on(cases[i].given), KST_NO_DEVICE, cases[i].words);
    assert_contains(error.message, "KSTITCH_DEVICE=sim");
  }
}

static void only_required_calls_must_be_there(void **state) {
  (void)state;
  assert_fails(start_on((machine){.sm = 90, .missing_symbol = "cuMemAlloc_v2"}), KST_NO_DEVICE,
               "lacks cuMemAlloc_v2");
  assert_ok(start_on((machine){.sm = 90, .missing_symbol = "cuCtxGetId"}));
}

static void a_fork_after_gpu_use_is_named(void **state) {
  (void)state;
  assert_fails(start_on((machine){.sm = 90, .forks = true}), KST_UNSUPPORTED, "fork");
  /* Here it was another library that used CUDA before the fork. */
  assert_fails(start_on((machine){.init_result = KST_CUDA_ERROR_NOT_INITIALIZED}), KST_UNSUPPORTED,
               "fork");
}

static void traits_come_from_the_table_or_else_the_driver(void **state) {
  (void)state;
  assert_ok(start_on((machine){.sm = 62, .shared_memory = 300000}));
  assert_string_equal(seen->target.name, "sm_62");
  assert_memory_equal(&seen->target.traits, kst_traits_find(62), sizeof(kst_traits));
  assert_ok(start_on((machine){.sm = 140, .shared_memory = 300000}));
  assert_string_equal(seen->target.name, "sm_140");
  assert_int_equal(seen->target.traits.smem_per_sm, 300000);
  assert_true(seen->target.traits.has_independent_thread_scheduling);
  assert_fails(start_on((machine){.sm = 35}), KST_UNSUPPORTED, "sm_35");
}

static void a_given_target_is_used_if_the_gpu_can_run_it(void **state) {
  (void)state;
  assert_ok(start_on((machine){.sm = 90, .target = "compute_62"}));
  assert_string_equal(seen->target.name, "compute_62");
  assert_int_equal(seen->target.traits.regs_per_block, 32768);
  assert_fails(start_on((machine){.sm = 62, .target = "sm_90"}), KST_INVALID, "is sm_62");
  assert_fails(start_on((machine){.sm = 90, .target = "sim:sm_90"}), KST_INVALID, "cannot run");
}

int main(void) {
  seen = mmap(NULL, sizeof *seen, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_missing_gpu_names_its_cause_and_the_simulator),
      cmocka_unit_test(only_required_calls_must_be_there),
      cmocka_unit_test(a_fork_after_gpu_use_is_named),
      cmocka_unit_test(traits_come_from_the_table_or_else_the_driver),
      cmocka_unit_test(a_given_target_is_used_if_the_gpu_can_run_it)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
