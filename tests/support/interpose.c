#include "support/interpose.h"

#include <errno.h>
#include <string.h>

#include "device/driver.h"
#include "support/error.h"
#include "support/parameters.h"

/* By thread, since the compiler and the driver have threads of their own. */
static _Thread_local struct {
  uint64_t made[2], failing[2];
  bool failed, paused, in_driver;
} calls;

static const kst_driver *real;
static _Atomic int64_t objects;
static bool old_driver;

uint64_t calls_made(call_kind kind) { return calls.made[kind]; }
bool call_failed(void) { return calls.failed; }
void pause_interposing(bool paused) { calls.paused = paused; }
int64_t driver_objects(void) { return objects; }
void use_old_driver(bool old) { old_driver = old; }

void fail_call(call_kind kind, uint64_t n) {
  calls.failing[kind] = n;
  if (n) calls.failed = false;
}

static bool must_fail(call_kind kind, bool can_fail) {
  if (calls.paused || calls.in_driver) return false;
  calls.made[kind]++;
  if (!can_fail || !calls.failing[kind] || --calls.failing[kind] > 0) return false;
  return calls.failed = true;
}

static bool is_among(const char *name, const char *const *names) {
  while (*names && strcmp(*names, name) != 0) names++;
  return *names;
}

#define AMONG(name, ...) is_among(name, (const char *const[]){__VA_ARGS__, NULL})

static bool makes(const char *name) {
  return AMONG(name, "cuMemAlloc", "cuMemAllocManaged", "cuMemHostAlloc", "cuMemHostRegister",
               "cuMemAllocFromPoolAsync", "cuModuleLoadData", "cuStreamCreate", "cuEventCreate",
               "cuMemPoolCreate");
}

static bool frees(const char *name) {
  return AMONG(name, "cuMemFree", "cuMemFreeHost", "cuMemHostUnregister", "cuMemFreeAsync",
               "cuModuleUnload", "cuStreamDestroy", "cuEventDestroy", "cuMemPoolDestroy");
}

static bool begin_call(const char *name) {
  bool gives_back = frees(name) || AMONG(name, "cuCtxPopCurrent", "cuUserObjectRelease");
  calls.in_driver = !must_fail(DRIVER_CALL, !gives_back);
  return calls.in_driver;
}

static int end_call(const char *name, int result) {
  calls.in_driver = false;
  if (!result) objects += makes(name) - frees(name);
  return result;
}

#define DECLARED(type, name) __typeof__(type) name /* NOLINT(bugprone-macro-parentheses) */
#define PASSED(type, name) name
#define STAND_IN(field, symbol, parameters)                                                        \
  static int field(EACH_PARAMETER(DECLARED, field, parameters)) {                                  \
    if (!begin_call(#field)) return KST_CUDA_ERROR_UNKNOWN;                                        \
    return end_call(#field, real->field(EACH_PARAMETER(PASSED, field, parameters)));               \
  }
KST_DRIVER_REQUIRED(STAND_IN)
KST_DRIVER_OPTIONAL(STAND_IN)

/* Only the first driver that the process opens is stood in for. */
static const kst_driver *stand_in_for(const kst_driver *driver) {
  static kst_driver whole, old;
  if (!real) {
    real = driver;
#define ENTER(field, symbol, parameters) whole.field = real->field ? (field) : NULL;
    KST_DRIVER_REQUIRED(ENTER)
    old = whole;
    KST_DRIVER_OPTIONAL(ENTER)
    old.cuGraphInstantiateWithFlags = whole.cuGraphInstantiateWithFlags; /* only tests call it */
  }
  if (driver != real) return driver;
  return old_driver ? &old : &whole;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names. */
const kst_driver *__real_kst_simulator_driver(void);
const kst_driver *__wrap_kst_simulator_driver(void) {
  return stand_in_for(__real_kst_simulator_driver());
}

kst_status __real_kst_driver_open(const kst_driver **driver, kst_error *error);
kst_status __wrap_kst_driver_open(const kst_driver **driver, kst_error *error) {
  KST_TRY(__real_kst_driver_open(driver, error));
  *driver = stand_in_for(*driver);
  return KST_OK;
}

#define WRAP_ALLOCATOR(name, parameters, arguments)                                                \
  void *__real_##name parameters;                                                                  \
  void *__wrap_##name parameters {                                                                 \
    if (!must_fail(HOST_ALLOCATION, true)) return __real_##name arguments;                         \
    errno = ENOMEM;                                                                                \
    return NULL;                                                                                   \
  }
WRAP_ALLOCATOR(malloc, (size_t size), (size))
WRAP_ALLOCATOR(calloc, (size_t count, size_t size), (count, size))
WRAP_ALLOCATOR(realloc, (void *data, size_t size), (data, size))
WRAP_ALLOCATOR(strdup, (const char *text), (text))
WRAP_ALLOCATOR(strndup, (const char *text, size_t size), (text, size))
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
