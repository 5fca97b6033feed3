/* CUDA contexts, streams and graphs of a test's own. All of it lives until device_release. */
#ifndef TESTS_SUPPORT_GRAPH_H
#define TESTS_SUPPORT_GRAPH_H

#include "support/device.h"

#define assert_cuda(call) assert_int_equal(call, 0)

/* A further context on the device of test_stream, which is not made current. */
kst_cu_context make_context(void);
void destroy_context(kst_cu_context context);

/* The calling thread's, or NULL. */
kst_cu_context current_context(void);

/* Unlike the default stream it can be captured, and is not in order with test_stream. */
kst_stream *make_new_stream(kst_library *library);
kst_stream *make_stream_in(kst_library *library, kst_cu_context context);

typedef struct test_graph test_graph;

/* `mode` is a KST_CU_STREAM_CAPTURE_MODE_. Ending fails the test if the capture was spoilt. */
void begin_capture(kst_stream *stream, int mode);
test_graph *end_capture(kst_stream *stream);

/* One run on a new stream of test_library, in the strictest mode. */
test_graph *capture_run(kst_plan *plan, const kst_argument *arguments, size_t count);

/* Queues the graph on any stream of its context. */
void launch_graph(test_graph *graph, kst_stream *stream);

/* Launches it on the stream that it was captured on, waits, and fails the test on a fault. */
void replay(test_graph *graph);

void destroy_graph(test_graph *graph);

#endif
