/* What the examples share: a device to run on, and buffers that last until the end. */
#ifndef EXAMPLES_EXAMPLE_H
#define EXAMPLES_EXAMPLE_H

#include <kstitch/kstitch.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { EXIT_NO_COMPILER = 3 };

static kst_error error;
static kst_library *library;
static kst_stream *stream;
static kst_device_info device = {sizeof device};
static kst_plan *plan;
static kst_buffer *buffers[8];
static size_t buffer_count;

static inline void check(kst_status status) {
  if (status == KST_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(status == KST_NO_COMPILER ? EXIT_NO_COMPILER : EXIT_FAILURE);
}

/* The library never turns to the simulator by itself, so this asks for it. */
static inline void open_device(void) {
  check(kst_library_create(NULL, 0, &library, &error));
  kst_status status = kst_device_describe(library, 0, &device, &error);
  if (status == KST_NO_DEVICE && !getenv("KSTITCH_DEVICE")) {
    puts("There is no GPU here, so this runs on the simulator.");
    kst_library_free(library);
    check(kst_library_create(&(kst_setting){"device", "sim"}, 1, &library, &error));
    status = kst_device_describe(library, 0, &device, &error);
  }
  check(status);
  check(kst_stream_create(library, NULL, &stream, &error));
}

static inline void make_plan(const kst_setting *settings, size_t count) {
  check(kst_plan_from_settings(stream, settings, count, &plan, &error));
}

/* Device memory for the plan's array `name`, filled from `items` unless that is NULL. */
static inline kst_argument make_array(const char *name, uint64_t count, const void *items) {
  const kst_parameter *parameter = kst_spec_find_parameter(kst_plan_spec(plan), name);
  kst_buffer **buffer = &buffers[buffer_count++];
  kst_argument view;
  check(kst_buffer_create(stream, NULL, parameter ? parameter->type : NULL, count, buffer, &error));
  if (items) check(kst_buffer_write(*buffer, 0, count, items, &error));
  check(kst_buffer_argument(*buffer, name, &view, &error));
  return view;
}

/* Waits for the stream, and copies items of an array to the host. */
static inline void read_array(kst_argument array, uint64_t first, uint64_t count, void *items) {
  for (size_t i = 0; i < buffer_count; i++)
    if (kst_buffer_data(buffers[i]) == array.data)
      check(kst_buffer_read(buffers[i], first, count, items, &error));
}

/* Frees everything, and returns the exit status. */
static inline int finish(bool right) {
  while (buffer_count) kst_buffer_free(buffers[--buffer_count]);
  kst_plan_free(plan);
  kst_stream_free(stream);
  kst_library_free(library);
  puts(right ? "The results agree with a plain loop on the host." : "The results are WRONG.");
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
