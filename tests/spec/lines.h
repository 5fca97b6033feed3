/* Specs written as text: "input=float32|op=sum". */
#ifndef TESTS_SPEC_LINES_H
#define TESTS_SPEC_LINES_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/device.h"
#include "support/text.h"

static inline void free_spec(void *spec) { kst_spec_free(spec); }

/* The algorithm is segmented_reduce unless the text starts by naming one. All that these make lives
 * until device_release. */
static inline kst_setting *split_settings(const char *text, size_t *count) {
  char *rest = strdup(text);
  release_later(free, rest);
  size_t most = 2;
  for (const char *c = text; *c; c++) most += *c == '|';
  kst_setting *settings = host_array(most * sizeof *settings);
  *count = 0;
  if (strncmp(text, "algo", 4) != 0)
    settings[(*count)++] = (kst_setting){"algorithm", "segmented_reduce"};
  for (char *value; (value = strsep(&rest, "|"));) {
    char *key = strsep(&value, "=");
    settings[(*count)++] = (kst_setting){key, value};
  }
  return settings;
}

static inline kst_status try_spec(const char *text, kst_spec **spec) {
  size_t count = 0;
  const kst_setting *settings = split_settings(text, &count);
  kst_status status = kst_spec_create(settings, count, spec, &error);
  release_later(free_spec, *spec);
  return status;
}

static inline kst_spec *make_spec(const char *text) {
  kst_spec *spec = NULL;
  assert_ok(try_spec(text, &spec));
  return spec;
}

#define spec_test(function) cmocka_unit_test_teardown(function, device_release)

#endif
