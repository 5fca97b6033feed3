#include "support/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "support/text.h"

static const struct {
  const char *name, *text;
} statuses[] = {
#define ROW(name, text) {#name, text},
    KST_STATUS_LIST(ROW)
#undef ROW
};

const char *kst_version(void) { return KST_VERSION; }

const char *kst_status_name(kst_status status) {
  return (size_t)status < KST_COUNT(statuses) ? statuses[status].name : "KST_UNKNOWN";
}

const char *kst_status_text(kst_status status) {
  return (size_t)status < KST_COUNT(statuses) ? statuses[status].text : "not a kstitch status";
}

void kst_error_set(kst_error *error, kst_status status, const char *key, const char *format, ...) {
  if (!error) return;
  /* Built apart, because a caller may quote the error that it is replacing. */
  kst_error fresh = {.status = status};
  int used = 0;
  if (key && *key) {
    snprintf(fresh.key, sizeof fresh.key, "%s", key);
    used = snprintf(fresh.message, sizeof fresh.message, "%s: ", fresh.key);
  }
  va_list values;
  va_start(values, format);
  vsnprintf(fresh.message + used, sizeof fresh.message - (size_t)used, format, values);
  va_end(values);
  kst_utf8_mend(fresh.key);
  kst_utf8_mend(fresh.message);
  *error = fresh;
}

kst_status kst_copy_sized(void *to, const void *from, kst_error *error) {
  size_t to_size = *(const size_t *)to, from_size = *(const size_t *)from;
  size_t size = to_size < from_size ? to_size : from_size;
  if (size <= sizeof size)
    return kst_fail(error, KST_INVALID, "a struct's `size` is %zu; set it to sizeof the struct",
                    size);
  memcpy((char *)to + sizeof size, (const char *)from + sizeof size, size - sizeof size);
  return KST_OK;
}

kst_status kst_read_sized(void *ours, const void *given, kst_error *error) {
  for (size_t at = *(const size_t *)ours; at < *(const size_t *)given; at++)
    if (((const char *)given)[at])
      return kst_fail(error, KST_INVALID,
                      "a struct sets a field that kstitch " KST_VERSION " lacks");
  return kst_copy_sized(ours, given, error);
}
