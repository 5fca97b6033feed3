#include <kstitch/target.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "device/traits.h"
#include "support/error.h"

static const struct {
  const char *name;
  size_t offset;
} columns[] = {
#define TRAIT(name) {#name, offsetof(kst_architecture, traits.name)},
#define RELEASE(major, minor)                                                                      \
  {"nvrtc_" #major "_" #minor, offsetof(kst_architecture, nvrtc_##major##_##minor)},
    KST_TRAIT_LIST(TRAIT) KST_NVRTC_RELEASES(RELEASE)
#undef RELEASE
#undef TRAIT
};

void kst_target_init(kst_target *target, kst_code code, const kst_traits *traits) {
  static const char *const prefixes[] = {
      [KST_CODE_CUBIN] = "sm", [KST_CODE_PTX] = "compute", [KST_CODE_SIMULATED] = "sim:sm"};
  *target = (kst_target){.code = code, .traits = *traits};
  snprintf(target->name, sizeof target->name, "%s_%d", prefixes[code], traits->sm);
}

static bool skip(const char **text, const char *word) {
  bool found = !strncasecmp(*text, word, strlen(word));
  if (found) *text += strlen(word);
  return found;
}

/* "62" or "6.2"; 0 for anything else. */
static int read_number(const char *text) {
  static const char digits[] = "0123456789";
  size_t length = strspn(text, digits);
  if (length < 1 || length > 4) return 0;
  int number = (int)strtol(text, NULL, 10);
  text += length;
  if (skip(&text, ".")) {
    if (strspn(text, digits) != 1) return 0;
    number = 10 * number + *text++ - '0';
  }
  return text[strspn(text, " \t\r\n")] ? 0 : number;
}

kst_status kst_target_parse(const char *text, kst_target *target, kst_error *error) {
  const char *rest = text + strspn(text, " \t");
  kst_code code = skip(&rest, "sim:")      ? KST_CODE_SIMULATED
                  : skip(&rest, "compute") ? KST_CODE_PTX
                                           : KST_CODE_CUBIN;
  if (code == KST_CODE_PTX || skip(&rest, "sm")) skip(&rest, "_");
  int sm = read_number(rest);
  if (!sm)
    return kst_fail(error, KST_INVALID,
                    "\"%.40s\" is not a target; expected one such as sm_90 or compute_62, with no "
                    "letter after the number",
                    text);
  const kst_traits *traits = kst_traits_find(sm);
  if (!traits)
    return kst_fail(error, KST_INVALID,
                    "\"%.40s\" is not a known architecture; `kstitch arch` lists them", text);
  kst_target_init(target, code, traits);
  return KST_OK;
}

const char *kst_architecture_name(size_t index) {
  const kst_architecture *row = kst_architectures;
  for (; row->name && index > 0; index--) row++;
  return row->name;
}

kst_status kst_target_describe(const char *target, kst_target_info *info, kst_error *error) {
  KST_REQUIRE(target, error);
  KST_REQUIRE(info, error);
  kst_target parsed;
  KST_TRY(kst_target_parse(target, &parsed, error));
  kst_target_info ours = {sizeof ours, .note = kst_architecture_find(parsed.traits.sm)->note};
  memcpy(ours.name, parsed.name, sizeof ours.name);
  return kst_copy_sized(info, &ours, error);
}

const char *kst_trait_name(size_t index) {
  return index < KST_COUNT(columns) ? columns[index].name : NULL;
}

kst_status kst_target_trait(const char *target, const char *trait, int64_t *value,
                            kst_error *error) {
  KST_REQUIRE(target, error);
  KST_REQUIRE(trait, error);
  KST_REQUIRE(value, error);
  kst_target parsed;
  KST_TRY(kst_target_parse(target, &parsed, error));
  const char *row = (const char *)kst_architecture_find(parsed.traits.sm);
  for (size_t i = 0; i < KST_COUNT(columns); i++) {
    if (strcmp(columns[i].name, trait) != 0) continue;
    *value = *(const int32_t *)(row + columns[i].offset);
    return KST_OK;
  }
  return kst_fail(error, KST_INVALID, "\"%.60s\" is not a trait; kst_trait_name lists them", trait);
}
