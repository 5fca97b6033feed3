/* kstitch arch */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

/* -1 if it is not known. */
static int64_t trait(const char *target, const char *name) {
  int64_t value = -1;
  kst_target_trait(target, name, &value, NULL);
  return value;
}

static void json_traits(json *out, const kst_target_info *target) {
  json_open(out, NULL, '{');
  const char *name = NULL;
  for (size_t i = 0; (name = kst_trait_name(i)); i++) {
    int64_t value = trait(target->name, name);
    if (value < 0)
      json_text(out, name, NULL);
    else
      json_number(out, name, value);
  }
  json_text(out, "note", target->note);
  json_close(out, '}');
}

/* A row for each trait, and a column for each target. */
static void print_traits(const target_list *targets) {
  const char *name = NULL;
  for (size_t i = 0; (name = kst_trait_name(i)); i++) {
    printf("%-33s", name);
    for (size_t k = 0; k < targets->count; k++) {
      int64_t value = trait(targets->items[k].name, name);
      if (value < 0)
        printf(" %6s", "?");
      else
        printf(" %6" PRId64, value);
    }
    putchar('\n');
  }
  for (size_t k = 0; k < targets->count; k++)
    if (*targets->items[k].note) printf("%s: %s\n", targets->items[k].name, targets->items[k].note);
}

int run_arch(const request *asked) {
  target_list targets = {0};
  kst_error error;
  int status = EXIT_SUCCESS;
  if (!targets_add(&targets, asked->operand_count ? asked->operands[0] : "all", &error)) {
    fail_command(asked, error.message);
    status = EXIT_USAGE;
  } else if (asked->json) {
    json out = {0};
    if (targets.count > 1) json_open(&out, NULL, '[');
    for (size_t i = 0; i < targets.count; i++) json_traits(&out, &targets.items[i]);
    if (targets.count > 1) json_close(&out, ']');
  } else {
    print_traits(&targets);
  }
  free(targets.items);
  return status;
}
