#include "support/setting.h"

#include <errno.h>
#include <stdlib.h>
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

kst_status kst_parse_switch(const char *key, const char *text, bool *on, kst_error *error) {
  static const char *const words[] = {"false", "true", "off", "on", "no", "yes", "0", "1"};
  for (size_t i = 0; i < KST_COUNT(words); i++) {
    *on = i % 2;
    if (!strcasecmp(text, words[i])) return KST_OK;
  }
  return kst_fail_at(error, KST_INVALID, key, "expected true or false (on or off), not \"%.40s\"",
                     text);
}
