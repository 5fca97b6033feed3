/* Filling the caller's kst_error. */
#ifndef KST_SUPPORT_ERROR_H
#define KST_SUPPORT_ERROR_H

#include <kstitch/base.h>

#define KST_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))
#define KST_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Returns from the caller on failure, so it is only for functions with nothing to release. */
#define KST_TRY(call)                                                                              \
  do {                                                                                             \
    kst_status tried = (call);                                                                     \
    if (tried != KST_OK) return tried;                                                             \
  } while (0)

/* With a key, the message starts "key: ". */
void kst_error_set(kst_error *error, kst_status status, const char *key, const char *format, ...)
    KST_PRINTF(4);

/* Macros, so that the compiler and the analyser see which status comes back. `status` is evaluated
 * twice. */
#define kst_fail_at(error, status, key, ...)                                                       \
  (kst_error_set(error, status, key, __VA_ARGS__), (status))
#define kst_fail(error, status, ...) kst_fail_at(error, status, NULL, __VA_ARGS__)
#define kst_fail_memory(error) kst_fail(error, KST_NO_MEMORY, "out of host memory")

/* Refuses a null parameter of a public function, by name. */
#define KST_REQUIRE(pointer, error)                                                                \
  do {                                                                                             \
    if (!(pointer)) return kst_fail(error, KST_INVALID, "%s: `%s` is NULL", __func__, #pointer);   \
  } while (0)

/* Copies between a caller's growable struct and ours. Each starts with its size; fields that the
 * source lacks are left as they are. */
kst_status kst_copy_sized(void *to, const void *from, kst_error *error);

/* The same for one that the caller gives, whose further fields must be 0. */
kst_status kst_read_sized(void *ours, const void *given, kst_error *error);

#endif
