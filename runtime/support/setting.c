#include "support/setting.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "support/error.h"

kst_status kst_parse_number(const char *key, const char *text, uint64_t *number, kst_error *error) {
  char *end = NULL;
  errno = 0;
  *number = strtoull(text, &end, 10);
  if (*text < '0' || *text > '9' || *end || errno)
    return kst_fail_at(error, KST_INVALID, key, "expected a whole number, not \"%.40s\"", text);
  return KST_OK;
}

kst_status kst_parse_size(const char *key, const char *text, uint64_t *bytes, kst_error *error) {
  static const char units[] = "kKmMgG";
  char *end = NULL;
  *bytes = strtoull(text, &end, 10);
  const char *unit = *end ? strchr(units, *end) : NULL;
  int shift = unit ? 10 * (int)((unit - units) / 2 + 1) : 0;
  if (unit) end++;
  bool ends = !*end || !strcasecmp(end, "B") || (unit && !strcasecmp(end, "iB"));
  if (*text < '0' || *text > '9' || !ends || !*bytes || *bytes > (uint64_t)INT64_MAX >> shift)
    return kst_fail_at(error, KST_INVALID, key,
                       "expected a size above 0, such as 500K, 100M or 2G, not \"%.40s\"", text);
  *bytes <<= shift;
  return KST_OK;
}

kst_status kst_parse_switch(const char *key, const char *text, bool *on, kst_error *error) {
  static const char *const words[] = {"false", "true", "off", "on", "no", "yes", "0", "1"};
  for (size_t i = 0; i < KST_COUNT(words); i++) {
    *on = i % 2;
    if (!strcasecmp(text, words[i])) return KST_OK;
  }
  return kst_fail_at(error, KST_INVALID, key, "expected true or false (on or off), not \"%.40s\"",
                     text);
}
