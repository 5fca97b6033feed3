#include "support/kernels.h"

/* clang-format off */
/* An input of 128-byte structs, and an operator on them that keeps order. */
#define WIDE                                                                                       \
  {"types.wide.v", "float32[32]"}, {"input", "wide"}, {"op.name", "join"},                         \
  {"op.source", "wide join(wide a, wide b) {\n"                                                    \
                "  for (int i = 0; i < 32; i++) a.v[i] = b.v[i] != 0 ? b.v[i] : a.v[i];\n"         \
                "  return a;\n"                                                                    \
                "}"}
#define ORDERED {"op.expr", "b != 0 ? b : a"}
#define STRIDED {"strided", "true"}
#define REDUCE {"algorithm", "reduce"}
#define FIXED {"algorithm", "segmented_reduce"}
#define OFFSETS FIXED, {"offsets", "int32"}
#define RANGES FIXED, {"begin", "int64"}, {"end", "int64"}
#define SCAN {"algorithm", "scan"}
#define SEGMENTED_SCAN {"algorithm", "segmented_scan"}
#define BY_INDEX {"algorithm", "reduce_by_index"}, {"index", "int32"}
#define BY_KEY {"algorithm", "reduce_by_key"}, {"keys", "int32"}

const kernel_case kernel_cases[] = {
    {"reduce, float32", true, {REDUCE, {"input", "float32"}, {"op", "sum"}}},
    {"reduce, float64 in order", true, {REDUCE, {"input", "float64"}, ORDERED}},
    {"reduce, argmax of float16", true, {REDUCE, {"input", "float16"}, {"op", "argmax"}}},
    {"reduce, argmin of complex64", true, {REDUCE, {"input", "complex64"}, {"op", "argmin"}}},
    {"reduce, over a zip", false, {REDUCE, {"op", "sum"}, {"input.map.to", "float32"},
                                   {"input.map.expr", "x.v0 * x.v1 + x.v2"},
                                   {"input.map.of.zip.0.constant", "float32"},
                                   {"input.map.of.zip.1.reverse", "float32"},
                                   {"input.map.of.zip.2.gather.of", "float32"},
                                   {"input.map.of.zip.2.gather.index.counting", "int64"}}},
    {"reduce, statistics", false, {REDUCE, {"input", "float16"}, {"op.0", "std"},
                                   {"op.1", "nanmean"}, {"op.2", "logsumexp"},
                                   {"op.3", "count_nonzero"}, {"op.4.expr", "a + b"}}},
    {"reduce, struct", false, {REDUCE, WIDE}},
    {"reduce, argmax of a view", false, {REDUCE, STRIDED, {"input", "float32"}, {"op", "argmax"}}},
    {"fixed length, argmin of a view's rows", false, {FIXED, STRIDED, {"input.rows", "float16"},
                                                      {"op", "argmin"}}},
    {"scan of a view", false, {SCAN, STRIDED, {"input", "int32"}, {"op", "sum"}}},
    {"offsets, float32", true, {OFFSETS, {"input", "float32"}, {"op", "sum"}}},
    {"offsets, uint8", true, {OFFSETS, {"input", "uint8"}, {"op", "sum"}}},
    {"offsets, float64 in order", true, {OFFSETS, {"input", "float64"}, ORDERED}},
    {"offsets, struct", false, {OFFSETS, WIDE}},
    {"fixed length, int32", true, {FIXED, {"input", "int32"}, {"op", "min"}}},
    {"fixed length, struct", false, {FIXED, WIDE}},
    {"begin and end, float32", true, {RANGES, {"input", "float32"}, {"op", "max"}}},
    {"begin and end, struct", false, {RANGES, WIDE}},
    {"transform, unpacked", true, {{"algorithm", "transform"}, {"input.zip.a", "uint8"},
                                   {"input.zip.b", "float64"}, {"op.unpack", "true"},
                                   {"op.expr", "a * b"}, {"output.reverse", "float16"}}},
    {"transform, shuffled", false, {{"algorithm", "transform"}, {"input.shuffle", "int32"}}},
    {"transform, struct", false, {{"algorithm", "transform"}, {"types.wide.v", "float32[32]"},
                                  {"input", "wide"}}},
    {"histogram, float32", true, {{"algorithm", "histogram"}, {"input", "float32"}}},
    {"histogram, uint8 by edges", true, {{"algorithm", "histogram"}, {"input", "uint8"},
                                         {"edges", "float64"}, {"output", "int32"}}},
    {"lower_bound, float64", true, {{"algorithm", "lower_bound"}, {"input", "float64"},
                                    {"values", "float16"}}},
    {"upper_bound, struct", false, {{"algorithm", "upper_bound"}, {"types.wide.v", "float32[32]"},
                                    {"input", "wide"}, {"values", "wide"},
                                    {"less.expr", "a.v[3] * a.v[31] < b.v[3] * b.v[31]"}}},
    {"for_each", true, {{"algorithm", "for_each"}, {"input", "uint8"},
                        {"op.expr", "atomicAdd(&seen[x], 1)"}, {"op.state.seen.array", "int32"}}},
    {"scan, float32", true, {SCAN, {"input", "float32"}, {"op", "sum"}}},
    {"scan, exclusive int32", true, {SCAN, {"input", "int32"}, {"op", "sum"}, {"exclusive", "true"}}},
    {"scan, struct", false, {SCAN, WIDE}},
    {"scan, boxed struct", false, {SCAN, {"types.large.v", "uint16[264]"}, {"input", "large"},
                                   {"op.expr", "b.v[263] != 0 ? b : a"}}},
    {"scan by offsets, uint8", true, {SEGMENTED_SCAN, {"input", "uint8"}, {"op", "max"},
                                      {"offsets", "int64"}}},
    {"scan by length, argmin", true, {SEGMENTED_SCAN, {"input", "float32"}, {"op", "argmin"}}},
    {"scan by begin and end", true, {SEGMENTED_SCAN, {"input", "float32"}, {"op", "max"},
                                     {"begin", "int32"}, {"end", "int32"}}},
    {"scan by keys", true, {SEGMENTED_SCAN, {"input", "float32"}, {"op", "sum"}, {"keys", "int64"}}},
    {"scan by offsets, struct", false, {SEGMENTED_SCAN, WIDE, {"offsets", "int32"}}},
    {"reduce_by_key, float32", true, {BY_KEY, {"input", "float32"}, {"op", "sum"}}},
    {"reduce_by_key, struct", false, {BY_KEY, WIDE, {"output_lengths", "int32"}}},
    {"select, by flags", true, {{"algorithm", "select"}, {"input", "float64"}, {"flags", "bool"}}},
    {"partition, three ways", true, {{"algorithm", "partition"}, {"input", "int32"},
                                     {"predicate.expr", "x < 0"},
                                     {"second_predicate.expr", "x < 9"}}},
    {"unique, by key", true, {{"algorithm", "unique"}, {"input", "int16"}, {"keys", "int64"}}},
    {"unique, struct", false, {{"algorithm", "unique"}, {"types.wide.v", "float32[32]"},
                               {"input", "wide"}}},
    {"radix sort", true, {{"algorithm", "sort"}, {"input", "float32"}, {"values", "int32"}}},
    {"argsort", true, {{"algorithm", "argsort"}, {"input", "int64"}, {"descending", "true"}}},
    {"radix sort, struct", false, {{"algorithm", "sort"}, {"types.wide.v", "float32[32]"},
                                   {"input", "wide"}, {"key.expr", "x.v[3]"},
                                   {"key.to", "float16"}}},
    {"merge sort", true, {{"algorithm", "sort"}, {"input", "int32"}, {"less.expr", "a < b"}}},
    {"merge sort, bulky key", false, {{"algorithm", "sort"}, {"input", "float32"},
                                      {"key.expr", "sinf(x) * cosf(x)"}, {"key.to", "float32"},
                                      {"less.expr", "a < b"}}},
    {"segmented sort", true, {{"algorithm", "segmented_sort"}, {"input", "float64"},
                              {"values", "uint8"}, {"offsets", "int32"}}},
    {"sort by begin and end", true, {{"algorithm", "segmented_sort"}, {"input", "int16"},
                                     {"begin", "int64"}, {"end", "int64"}, {"output", "int8"}}},
    {"segmented argsort", true, {{"algorithm", "segmented_argsort"}, {"input", "float32"},
                                 {"offsets", "int32"}}},
    {"segmented sort, struct", false, {{"algorithm", "segmented_sort"}, {"input", "wide"},
                                       {"types.wide.v", "float32[32]"},
                                       {"less.expr", "a.v[3] < b.v[3]"}}},
    {"top_k, float32", true, {{"algorithm", "top_k"}, {"input", "float32"}}},
    {"top_k by offsets, struct", false, {{"algorithm", "top_k"}, {"input", "wide"},
                                         {"types.wide.v", "float32[32]"}, {"offsets", "int32"},
                                         {"less.expr", "a.v[3] < b.v[3]"}}},
    {"quantile, float32", true, {{"algorithm", "quantile"}, {"input", "float32"}}},
    {"quantile by begin and end", true, {{"algorithm", "quantile"}, {"input", "int64"},
                                         {"begin", "int32"}, {"end", "int32"}}},
    {"quantile by a key", true, {{"algorithm", "quantile"}, {"input", "float32"},
                                 {"key.expr", "fabsf(x)"}}},
    {"rows, float16", true, {OFFSETS, {"input.rows", "float16"}, {"op", "mean"}}},
    {"rows, bfloat16", true, {OFFSETS, {"input.rows", "bfloat16"}, {"op", "max"}}},
    {"rows, fixed length", true, {FIXED, {"input.rows", "float32"}, ORDERED}},
    {"rows, begin and end", true, {RANGES, {"op", "argmax"}, {"input.gather.of.rows", "float32"},
                                   {"input.gather.index", "int64"}}},
    {"rows, struct", false, {REDUCE, {"types.wide.v", "float32[32]"}, {"input.rows", "wide"},
                             {"op.expr", "a.v[3] < b.v[31] ? a : b"}}},
    {"rows, scan", true, {SCAN, {"input.rows", "float32"}, {"op", "sum"}}},
    {"rows, scan by begin and end", false, {SEGMENTED_SCAN, {"input.rows", "float16"}, {"op", "argmax"},
                                            {"begin", "int32"}, {"end", "int32"}}},
    {"rows, partition", true, {{"algorithm", "partition"}, {"input.rows", "float32"},
                               {"flags", "bool"}}},
    {"rows, as values", true, {{"algorithm", "sort"}, {"input", "uint8"}, {"values.rows", "int16"}}},
    {"rows, spread back", true, {{"algorithm", "transform"}, {"input.gather.of.rows", "float32"},
                                 {"input.gather.index.segment_index.offsets", "int32"}}},
    {"by index, float32", true, {BY_INDEX, {"input", "float32"}, {"op", "sum"}}},
    {"by index, atomics", true, {BY_INDEX, {"input", "int16"}, {"op", "sum"}}},
    {"by index, rows", true, {BY_INDEX, {"input.rows", "float32"}, {"op", "argmax"}}},
    {"group", true, {{"algorithm", "group"}, {"input.map.of", "int32"}, {"input.map.expr", "x & 31"}}},
    {"group_reduce, argmin", true, {{"algorithm", "group_reduce"}, {"input", "float32"},
                                    {"op", "argmin"}, {"keys", "int64"}}},
    {"group_reduce, by a zip", false, {{"algorithm", "group_reduce"}, {"input", "float32"}, ORDERED,
                                       {"keys.zip.0", "int32"}, {"keys.zip.1", "complex64"}}},
    {"histogram, weighted", true, {{"algorithm", "histogram"}, {"input", "float32"},
                                   {"weights", "int32"}}},
    {NULL}};
/* clang-format on */

static void free_spec(void *spec) { kst_spec_free(spec); }

size_t count_settings(const kernel_case *row) {
  size_t count = 0;
  while (count < KST_COUNT(row->settings) && row->settings[count].key) count++;
  return count;
}

kst_spec *make_case_spec(const kernel_case *row) {
  kst_spec *spec = NULL;
  assert_ok(kst_spec_create(row->settings, count_settings(row), &spec, &error));
  release_later(free_spec, spec);
  return spec;
}
