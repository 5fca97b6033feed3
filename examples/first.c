#include <kstitch/kstitch.h>
#include <stdio.h>

/* The lengths of three vectors: a segmented reduction with an operator of our own. */
int main(void) {
  const kst_setting spec[] = {{"algorithm", "segmented_reduce"},
                              {"input", "float32"},
                              {"offsets", "int32"},
                              {"op.expr", "hypotf(a, b)"}};
  kst_library *library = NULL;
  kst_stream *stream = NULL;
  kst_plan *plan = NULL; /* compiled once, then found in the cache */
  kst_buffer *memory = NULL;
  kst_error e = {KST_OK};
  if (!kst_library_create(NULL, 0, &library, &e) &&
      !kst_stream_create(library, NULL, &stream, &e) &&
      !kst_plan_from_settings(stream, spec, 4, &plan, &e) &&
      !kst_buffer_create(stream, kst_resource_managed(), kst_type_named("uint8"), 64, &memory,
                         &e)) {
    struct data {
      float items[6], lengths[3];
      int32_t offsets[4];
    } *data = kst_buffer_data(memory);
    *data = (struct data){.items = {3, 4, 7, 1, 4, 8}, .offsets = {0, 2, 3, 6}};
    const kst_argument run[] = {{"input", "float32", data->items, 6},
                                {"offsets", "int32", data->offsets, 4},
                                {"output", "float32", data->lengths, 3},
                                {"init", "float32", &(float){0}}};
    if (!kst_run(plan, stream, run, 4, &e) && !kst_stream_synchronize(stream, &e))
      printf("%g %g %g\n", data->lengths[0], data->lengths[1], data->lengths[2]); /* 5 7 9 */
  }
  if (e.status) fprintf(stderr, "%s\n", e.message);
  kst_buffer_free(memory), kst_plan_free(plan), kst_stream_free(stream), kst_library_free(library);
  return e.status;
}
