/* The lengths of three vectors: a segmented reduction with an operator of our own. */
#include <kstitch/kstitch.h>
#include <stdio.h>
#include <stdlib.h>

static kst_error error;

static void check(kst_status status) {
  if (status == KST_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(1);
}

struct data {
  float items[6], lengths[3];
  int32_t offsets[4];
};

int main(void) {
  kst_library *library;
  kst_stream *stream;
  kst_spec *spec;
  kst_plan *plan;
  kst_buffer *memory;
  const kst_setting settings[] = {{"algorithm", "segmented_reduce"},
                                  {"input", "float32"},
                                  {"offsets", "int32"},
                                  {"op.expr", "hypotf(a, b)"}};
  check(kst_library_create(NULL, 0, &library, &error));
  check(kst_stream_create(library, NULL, &stream, &error));
  check(kst_spec_create(settings, 4, &spec, &error));
  check(kst_plan_create(stream, spec, &plan, &error)); /* compiled once, then cached */

  check(kst_buffer_create(stream, kst_resource_managed(), kst_type_named("uint8"),
                          sizeof(struct data), &memory, &error));
  struct data *data = kst_buffer_data(memory);
  *data = (struct data){.items = {3, 4, 7, 1, 4, 8}, .offsets = {0, 2, 3, 6}};
  const kst_argument arguments[] = {{"input", "float32", data->items, 6},
                                    {"offsets", "int32", data->offsets, 4},
                                    {"output", "float32", data->lengths, 3},
                                    {"init", "float32", &(float){0}}};
  check(kst_run(plan, stream, arguments, 4, &error));
  check(kst_stream_synchronize(stream, &error));
  printf("%g %g %g\n", data->lengths[0], data->lengths[1], data->lengths[2]); /* 5 7 9 */
  int wrong = 0;
  for (int i = 0; i < 3; i++) wrong |= (int)(data->lengths[i] + 0.001) != 5 + 2 * i;

  kst_buffer_free(memory);
  kst_plan_free(plan);
  kst_spec_free(spec);
  kst_stream_free(stream);
  kst_library_free(library);
  return wrong;
}
