/* The CUDA driver behind one table, which the simulator fills too. The declarations are our own,
 * so that the library builds with no toolkit; a test holds them against cuda.h. */
#ifndef KST_DEVICE_DRIVER_H
#define KST_DEVICE_DRIVER_H

#include <kstitch/base.h>

typedef unsigned long long kst_address;
typedef struct CUctx_st *kst_cu_context;
typedef struct CUmod_st *kst_cu_module;
typedef struct CUfunc_st *kst_cu_function;
typedef struct CUstream_st *kst_cu_stream;
typedef struct CUevent_st *kst_cu_event;
typedef struct CUgraph_st *kst_cu_graph;
typedef struct CUgraphExec_st *kst_cu_graph_exec;

/* X(field, exported symbol, parameters). Each returns a CUresult. */
#define KST_DRIVER_REQUIRED(X)                                                                     \
  X(cuInit, cuInit, (unsigned))                                                                    \
  X(cuDriverGetVersion, cuDriverGetVersion, (int *))                                               \
  X(cuGetErrorName, cuGetErrorName, (int, const char **))                                          \
  X(cuDeviceGetCount, cuDeviceGetCount, (int *))                                                   \
  X(cuDeviceGetName, cuDeviceGetName, (char *, int, int))                                          \
  X(cuDeviceGetAttribute, cuDeviceGetAttribute, (int *, int, int))                                 \
  X(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, (kst_cu_context *, int))                   \
  X(cuCtxCreate, cuCtxCreate_v2, (kst_cu_context *, unsigned, int))                                \
  X(cuCtxDestroy, cuCtxDestroy_v2, (kst_cu_context))                                               \
  X(cuCtxGetCurrent, cuCtxGetCurrent, (kst_cu_context *))                                          \
  X(cuCtxGetDevice, cuCtxGetDevice, (int *))                                                       \
  X(cuCtxPushCurrent, cuCtxPushCurrent_v2, (kst_cu_context))                                       \
  X(cuCtxPopCurrent, cuCtxPopCurrent_v2, (kst_cu_context *))                                       \
  X(cuModuleLoadData, cuModuleLoadData, (kst_cu_module *, const void *))                           \
  X(cuModuleUnload, cuModuleUnload, (kst_cu_module))                                               \
  X(cuModuleGetFunction, cuModuleGetFunction, (kst_cu_function *, kst_cu_module, const char *))    \
  X(cuLaunchKernel, cuLaunchKernel,                                                                \
    (kst_cu_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,        \
     kst_cu_stream, void **, void **))                                                             \
  X(cuMemAlloc, cuMemAlloc_v2, (kst_address *, size_t))                                            \
  X(cuMemFree, cuMemFree_v2, (kst_address))                                                        \
  X(cuMemHostAlloc, cuMemHostAlloc, (void **, size_t, unsigned))                                   \
  X(cuMemFreeHost, cuMemFreeHost, (void *))                                                        \
  X(cuMemcpyAsync, cuMemcpyAsync, (kst_address, kst_address, size_t, kst_cu_stream))               \
  X(cuMemsetD8Async, cuMemsetD8Async, (kst_address, unsigned char, size_t, kst_cu_stream))         \
  X(cuStreamCreate, cuStreamCreate, (kst_cu_stream *, unsigned))                                   \
  X(cuStreamDestroy, cuStreamDestroy_v2, (kst_cu_stream))                                          \
  X(cuStreamGetCtx, cuStreamGetCtx, (kst_cu_stream, kst_cu_context *))                             \
  X(cuStreamSynchronize, cuStreamSynchronize, (kst_cu_stream))                                     \
  X(cuStreamIsCapturing, cuStreamIsCapturing, (kst_cu_stream, int *))

/* Absent from older drivers, such as a Jetson TX2's. */
#define KST_DRIVER_OPTIONAL(X) X(cuCtxGetId, cuCtxGetId, (kst_cu_context, unsigned long long *))

typedef struct kst_driver {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define KST_DRIVER_FIELD(field, symbol, parameters) int(*field) parameters;
  KST_DRIVER_REQUIRED(KST_DRIVER_FIELD)
  KST_DRIVER_OPTIONAL(KST_DRIVER_FIELD)
#undef KST_DRIVER_FIELD
} kst_driver;

#endif
