/* Any text is refused with a message, or gives specs whose canonical forms read back unchanged. */
#include <stdlib.h>
#include <string.h>

#include "cli/manifest.h"

static kst_spec *spec_of(kernel *written) {
  kst_spec *spec = NULL;
  kst_error error = {0};
  written->from_cache = true; /* so that it opens no file */
  if (!kernel_spec(written, &spec, &error) && !*error.message) abort();
  return spec;
}

static void check_round_trip(const kst_spec *spec) {
  char *text = format_text("{\"kernels\": [%s]}", kst_spec_json(spec));
  kernel_list kernels = {0};
  kst_spec *again =
      kernels_add_text(&kernels, "m", text, &(kst_error){0}) ? spec_of(kernels.items) : NULL;
  if (!again || strcmp(kst_spec_json(again), kst_spec_json(spec)) != 0) abort();
  kst_spec_free(again);
  kernels_free(&kernels);
  free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = must(strndup((const char *)data, size));
  kernel_list kernels = {0};
  kst_error error = {0};
  if (!kernels_add_text(&kernels, "m", text, &error) && !*error.message) abort();
  for (size_t i = 0; i < kernels.count; i++) {
    kst_spec *spec = spec_of(&kernels.items[i]);
    if (spec) check_round_trip(spec);
    kst_spec_free(spec);
  }
  kernels_free(&kernels);
  free(text);
  return 0;
}
