/* A stream wraps a CUDA stream, and owns that stream's scratch, counters and fault word. */
#ifndef KSTITCH_STREAM_H
#define KSTITCH_STREAM_H

#include "library.h"

typedef struct kst_stream kst_stream;
typedef struct kst_resource kst_resource;

enum {
  KST_STREAM_NEW = 1,      /* make and own a non-blocking CUDA stream, in place of `cuda_stream` */
  KST_STREAM_ON_DEVICE = 2 /* `device` is given */
};

typedef struct kst_stream_options {
  size_t size;
  void *cuda_stream;     /* a CUstream or cudaStream_t; 0, 1 and 2 mean what they do in CUDA */
  void *cuda_context;    /* a CUcontext, or NULL */
  kst_resource *scratch; /* where scratch comes from, or NULL for the default */
  int32_t device;
  uint32_t flags;
} kst_stream_options;

/* `options` may be NULL. The context is that of `cuda_stream`. For a default or new stream it is
 * `cuda_context`; else the current one, unless that is on another device than a given `device`;
 * else the primary context of `device`, or of device 0. */
KST_API kst_status kst_stream_create(kst_library *library, const kst_stream_options *options,
                                     kst_stream **stream, kst_error *error);
KST_API void kst_stream_free(kst_stream *stream);

/* Some faults only the device sees, such as offsets that decrease. They cause no stray access, and
 * leave that run's output unspecified. The next call on the stream returns KST_FAULT, once.
 * `synchronize` first waits for all queued work; `check` does not wait. */
KST_API kst_status kst_stream_synchronize(kst_stream *stream, kst_error *error);
KST_API kst_status kst_stream_check(kst_stream *stream, kst_error *error);

#endif
