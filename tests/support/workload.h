/* Valid arguments for any spec, made from its parameters' names and a seed. All arrays of a run lie
 * in one image, with poison around them, so one comparison covers results, inputs and stray writes.
 */
#ifndef TESTS_SUPPORT_WORKLOAD_H
#define TESTS_SUPPORT_WORKLOAD_H

#include "spec/bounds.h"
#include "support/device.h"

typedef struct workload {
  kst_plan *plan;
  uint64_t items, segments;
  size_t bytes; /* of an image */
  size_t count;
  kst_argument arguments[KST_MAX_PARAMETERS];
  size_t places[KST_MAX_PARAMETERS]; /* in the image: of an array, or of a value in `values` */
  _Alignas(16) char values[1024];
} workload;

/* About `items` scalars, in fewer items if those are rows or large structs. */
void shape_workload(workload *work, kst_plan *plan, uint64_t items);

/* An image before a run, which the caller frees. */
char *make_image(const workload *work, uint64_t seed);

/* Changes both so that the device meets a fault. Returns false if this spec can have none. */
bool spoil_workload(workload *work, char *image);

/* Whether two images agree in all but the arrays that a run may write. */
bool same_inputs(const workload *work, const char *image, const char *other);

uint64_t measure_scratch(const workload *work, kst_stream *stream, void *device_image);

/* `scratch` may be NULL. It asserts nothing, so any thread can call it. */
kst_status queue_workload(const workload *work, kst_stream *stream, void *device_image,
                          const kst_argument *scratch);

#endif
