/* The table of algorithms. Each is one host file, one template and one row here. */
#ifndef KST_ALGORITHMS_ALGORITHM_H
#define KST_ALGORITHMS_ALGORITHM_H

#include "compile/program.h"
#include "spec/spec.h"

#define KST_ALGORITHM_LIST(X)                                                                      \
  X(reduce)                                                                                        \
  X(segmented_reduce)                                                                              \
  X(transform)                                                                                     \
  X(for_each)                                                                                      \
  X(histogram)                                                                                     \
  X(lower_bound)                                                                                   \
  X(upper_bound)                                                                                   \
  X(scan)                                                                                          \
  X(segmented_scan)                                                                                \
  X(reduce_by_key)                                                                                 \
  X(select)                                                                                        \
  X(partition)                                                                                     \
  X(unique)                                                                                        \
  X(sort)                                                                                          \
  X(argsort)                                                                                       \
  X(segmented_sort)

typedef struct kst_call kst_call;

typedef struct kst_algorithm {
  const char *name;
  const char *parameters_type; /* the struct, in templates/, that its kernels take */
  size_t form_size;

  /* Reads its keys, decides the defaults, adds roles, and sets the spec's form and template. The
   * order in which it adds them must follow from the canonical form alone. */
  kst_status (*declare)(kst_spec *spec, kst_node *root, kst_error *error);

  /* Kernel `name` calls kst::name<kst_spec, threads, items>(parameters, slots). */
  void (*tune)(const kst_spec *spec, const kst_traits *traits, kst_tuning *tuning);

  /* Checks the counts, reserves scratch and launches. */
  kst_status (*run)(kst_call *call, kst_error *error);
} kst_algorithm;

#define KST_ALGORITHM_DECLARATION(name) extern const kst_algorithm kst_##name##_algorithm;
KST_ALGORITHM_LIST(KST_ALGORITHM_DECLARATION)
#undef KST_ALGORITHM_DECLARATION

kst_status kst_algorithm_find(const kst_node *name, const kst_algorithm **algorithm,
                              kst_error *error);

#endif
