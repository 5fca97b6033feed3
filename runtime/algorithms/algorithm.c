#include "algorithms/algorithm.h"

#include <string.h>

kst_status kst_algorithm_find(const kst_node *name, const kst_algorithm **algorithm,
                              kst_error *error) {
#define ADDRESS(word) &kst_##word##_algorithm,
#define LISTED(word) ", " #word
  static const kst_algorithm *const algorithms[] = {KST_ALGORITHM_LIST(ADDRESS)};
  static const char names[] = KST_ALGORITHM_LIST(LISTED);
  KST_TRY(kst_node_text(name, "an algorithm's name", error));
  for (size_t i = 0; i < KST_COUNT(algorithms); i++) {
    *algorithm = algorithms[i];
    if (!strcmp(algorithms[i]->name, name->text)) return KST_OK;
  }
  return kst_fail_at(error, KST_INVALID, name->key, "unknown algorithm \"%.60s\"; expected %s",
                     name->text, &names[2]);
}
