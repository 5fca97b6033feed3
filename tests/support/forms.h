/* One reduction in each of its forms, so that a test states its case once. */
#ifndef TESTS_SUPPORT_FORMS_H
#define TESTS_SUPPORT_FORMS_H

#include "support/device.h"

typedef enum form { FLAT, OFFSETS, FIXED, RANGES } form;
#define EACH_FORM(kind, first) for (form kind = (first); (kind) <= RANGES; (kind)++)

typedef struct reduction {
  form kind;
  kst_stream *stream;
  kst_plan *plan;
} reduction;

#ifdef __SANITIZE_ADDRESS__
enum { UNDER_ASAN = 1 };
#else
enum { UNDER_ASAN = 0 };
#endif

/* What these return lives until device_release. */

/* Adds the algorithm, and arrays of int64 for the positions that the settings leave out. */
reduction make_reduction(kst_stream *stream, form kind, const kst_setting *settings, size_t count);

/* Adds the arguments that cut the input at `offsets`, and counts them. FIXED takes its length from
 * the first segment, and FLAT takes the whole input. */
const kst_argument *with_segments(form kind, const int64_t *offsets, size_t segments,
                                  const kst_argument *arguments, size_t *count);

int64_t *even_offsets(size_t segments, uint64_t length);

/* These run and wait. */
kst_status run_and_wait(reduction self, const kst_argument *arguments, size_t count);
kst_status run_segments(reduction self, const int64_t *offsets, size_t segments,
                        const kst_argument *arguments, size_t count);
kst_status run_evenly(reduction self, size_t segments, uint64_t length,
                      const kst_argument *arguments, size_t count);

/* A plan that the simulator ran has not met NVRTC yet. Without one, the test is skipped. ASan would
 * only make it slow, so this is left to the plain build. */
void assert_nvrtc_compiles(const kst_plan *plan);

#define UPLOAD(type, ...) upload((const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}))

/* The first items of a device array have the bytes of these. */
#define assert_items(device, type, ...)                                                            \
  assert_memory_equal(download(device, sizeof((const type[]){__VA_ARGS__})),                       \
                      ((const type[]){__VA_ARGS__}), sizeof((const type[]){__VA_ARGS__}))

#endif
