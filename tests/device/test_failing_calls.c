/* Fails each host allocation and each driver call of a program in turn. Leaks of host memory show
 * in the sanitized build. */
#include <unistd.h>

#include "device/stream.h"
#include "device/sum.h"
#include "support/interpose.h"

typedef struct program {
  kst_spec *spec;
  kst_stream *stream, *other;
  kst_plan *plan;
  kst_buffer *input, *output;
  kst_event *event;
} program;

enum { ITEMS = 20000 };
static int32_t ones[ITEMS];

static kst_status set_up(program *made, kst_cu_context context) {
  kst_stream_options options = {sizeof options, .cuda_context = context, .flags = KST_STREAM_NEW};
  KST_TRY(kst_spec_create(SUM, &made->spec, &error));
  KST_TRY(kst_stream_create(test_library, &options, &made->stream, &error));
  KST_TRY(kst_stream_create(test_library, &options, &made->other, &error));
  KST_TRY(kst_plan_create(made->stream, made->spec, &made->plan, &error));
  KST_TRY(
      kst_buffer_create(made->other, NULL, kst_type_named("int32"), ITEMS, &made->input, &error));
  KST_TRY(kst_buffer_create(made->stream, kst_resource_pinned(), kst_type_named("int64"), 1,
                            &made->output, &error));
  KST_TRY(kst_buffer_write(made->input, 0, ITEMS, ones, &error));
  return kst_buffer_set_stream(made->input, made->stream, &error);
}

static kst_status queue(program *made) {
  return kst_run(made->plan, made->stream,
                 SUM_OF(kst_buffer_data(made->input), ITEMS, kst_buffer_data(made->output)),
                 &error);
}

static kst_status run_queued(program *made) {
  int32_t done = 0;
  KST_TRY(queue(made));
  KST_TRY(kst_event_create(made->stream, &made->event, &error));
  KST_TRY(kst_event_query(made->event, &done, &error));
  return kst_stream_synchronize(made->stream, &error);
}

static kst_status run_captured(program *made) {
  pause_interposing(true);
  begin_capture(made->stream, KST_CU_STREAM_CAPTURE_MODE_GLOBAL);
  pause_interposing(false);
  kst_status status = queue(made);
  pause_interposing(true);
  test_graph *graph = end_capture(made->stream);
  if (status == KST_OK) replay(graph);
  destroy_graph(graph);
  pause_interposing(false);
  return status;
}

static void tear_down(program *made) {
  kst_event_free(made->event);
  kst_buffer_free(made->output);
  kst_buffer_free(made->input);
  kst_plan_free(made->plan);
  kst_stream_free(made->other);
  kst_stream_free(made->stream);
  kst_spec_free(made->spec);
}

typedef struct sweep {
  call_kind kind;
  kst_status (*run)(program *);
  bool current; /* whether the context is */
} sweep;

static kst_status attempt(const sweep *how, kst_cu_context context, uint64_t failing) {
  const kst_driver *driver = driver_of(test_stream);
  program made = {0};
  if (how->current) assert_cuda(driver->cuCtxPushCurrent(context));
  error.message[0] = 0;
  fail_call(how->kind, failing);
  kst_status status = set_up(&made, context);
  if (status == KST_OK) status = how->run(&made);
  if (status == KST_OK) assert_int_equal(*(int64_t *)kst_buffer_data(made.output), ITEMS);
  /* A free that cannot tell that its context lives leaves streams and events to the context's end.
   * Only a current context with an ID has a second way to tell. */
  if (!how->current || !test_stream->context->has_id) fail_call(how->kind, 0);
  tear_down(&made);
  fail_call(how->kind, 0);
  kst_cu_context current = NULL;
  assert_cuda(how->current ? driver->cuCtxPopCurrent(&current) : driver->cuCtxGetCurrent(&current));
  assert_ptr_equal(current, how->current ? context : NULL);
  return status;
}

/* A GPU's driver ends a graph on a thread of its own, some time later. */
static void assert_objects_settle(kst_cu_context context, int64_t expected) {
  kst_stream_options options = {sizeof options, .cuda_context = context};
  for (int tries = 0; tries < 200 && driver_objects() != expected; tries++) {
    kst_stream *stream = NULL;
    usleep(5000);
    assert_ok(kst_stream_create(test_library, &options, &stream, &error));
    kst_stream_free(stream);
  }
  assert_int_equal(driver_objects(), expected);
}

static void run_sweep(sweep how) {
  make_plan(test_stream, SUM); /* so that the library holds the binary */
  kst_cu_context context = NULL;
  int64_t expected = 0;
  uint64_t refused = 0;
  for (uint64_t n = 1; n == 1 || call_failed(); n++) {
    /* A new context each time lets its set-up fail too, but would take minutes on a GPU. */
    if (!context || !on_gpu()) {
      if (context) destroy_context(context);
      context = make_context();
      /* A context keeps its page of fault words, and a kernel that was captured. */
      expected = driver_objects() + 1 + (how.run == run_captured);
    }
    kst_status status = attempt(&how, context, n);
    if (status != KST_OK) {
      assert_true(call_failed());
      assert_fails(status, how.kind == DRIVER_CALL ? KST_DRIVER_FAILED : KST_NO_MEMORY,
                   how.kind == DRIVER_CALL ? "(999)" : "out of host memory");
      refused++;
    }
    assert_ok(attempt(&how, context, 0));
    assert_objects_settle(context, expected);
  }
  assert_true(refused >= 10);
}

static void any_allocation_can_fail(void **state) {
  (void)state;
  run_sweep((sweep){HOST_ALLOCATION, run_queued, true});
  run_sweep((sweep){HOST_ALLOCATION, run_captured, true});
}

static void any_driver_call_can_fail(void **state) {
  (void)state;
  run_sweep((sweep){DRIVER_CALL, run_queued, true});
  run_sweep((sweep){DRIVER_CALL, run_captured, false});
}

static kst_status compile_and_sum(void) {
  kst_library *library = NULL;
  program made = {0};
  kst_status status = kst_library_create(
      SETTINGS({"cache", "off"}, {"device", on_gpu() ? "gpu" : "sim"}), &library, &error);
  if (status == KST_OK) status = kst_spec_create(SUM, &made.spec, &error);
  if (status == KST_OK) status = kst_stream_create(library, NULL, &made.stream, &error);
  if (status == KST_OK) status = kst_plan_create(made.stream, made.spec, &made.plan, &error);
  fail_call(HOST_ALLOCATION, 0);
  if (status == KST_OK) assert_int_equal(small_sum_on(made.plan, made.stream), 6);
  tear_down(&made);
  kst_library_free(library);
  return status;
}

static void any_allocation_of_a_first_compile_can_fail(void **state) {
  (void)state;
  for (uint64_t n = 1; n == 1 || call_failed(); n++) {
    fail_call(HOST_ALLOCATION, n);
    kst_status status = compile_and_sum();
    if (call_failed() && status != KST_OK)
      assert_fails(status, KST_NO_MEMORY, "out of host memory");
    else
      assert_ok(status);
  }
}

int main(void) {
  for (size_t i = 0; i < ITEMS; i++) ones[i] = 1;
  const struct CMUnitTest tests[] = {device_test(any_allocation_can_fail),
                                     device_test(any_driver_call_can_fail),
                                     device_test(any_allocation_of_a_first_compile_can_fail)};
  return run_device_tests(tests);
}
