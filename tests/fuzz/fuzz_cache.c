/* Any file can be listed, looked in and pruned, and a prune that succeeds leaves no damaged row. It
 * overwrites fuzz.db in the working folder. */
#include <stdlib.h>

#include "cli/manifest.h"

/* Unverified, so that altered specs get past their checksums to the parser. */
static void read_rows(kst_library *library) {
  kst_listing *listing = NULL;
  kst_error error;
  if (kst_cache_list(library, NULL, 0, &listing, &error) != KST_OK) return;
  kernel_list kernels = {0};
  kernels_add_listing(&kernels, listing);
  for (size_t i = 0; i < kernels.count; i++) {
    kst_spec *spec = NULL;
    if (kernel_spec(&kernels.items[i], &spec, &error)) kst_warm_check(library, spec, "62", &error);
    kst_spec_free(spec);
  }
  kernels_free(&kernels);
  kst_listing_free(listing);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  FILE *file = must(fopen("fuzz.db", "wb"));
  if (fwrite(data, 1, size, file) != size || fclose(file)) abort();
  kst_library *library = NULL;
  const kst_setting options[] = {{"cache", "fuzz.db"}, {"cache_readonly", ""}};
  if (kst_library_create(options, COUNT(options), &library, NULL) != KST_OK) abort();
  read_rows(library);
  kst_listing *listing = NULL;
  if (kst_cache_prune(library, NULL, NULL, NULL, NULL) == KST_OK &&
      kst_cache_list(library, NULL, KST_LIST_VERIFY, &listing, NULL) == KST_OK &&
      kst_listing_summary(listing)->damaged_rows)
    abort();
  kst_listing_free(listing);
  kst_library_free(library);
  return 0;
}
