/* Operators and iterators as LTO-IR. Anywhere, they must link; on a GPU, they also run. */
#include <stdlib.h>

#include "support/toolchain.h"

enum { ITEMS = 100003 };

/* Associative and not commutative: x -> scale * x + shift, one after the other. */
typedef struct affine {
  uint32_t scale, shift;
} affine;

static const char compose[] =
    "extern \"C\" __device__ void compose(const void *left, const void *right, void *out) {\n"
    "  const unsigned *a = (const unsigned *)left, *b = (const unsigned *)right;\n"
    "  unsigned scale = a[0] * b[0], shift = a[1] * b[0] + b[1];\n"
    "  ((unsigned *)out)[0] = scale, ((unsigned *)out)[1] = shift;\n"
    "}\n";

static const char add_modulo[] =
    "extern \"C\" __device__ void add(void *modulus, const void *a, const void *b, void *out) {\n"
    "  *(long *)out = (*(const long *)a + *(const long *)b) % *(long *)modulus;\n"
    "}\n";

static const char squares[] =
    "extern \"C\" __device__ void next_square(void *root, const void *by) {\n"
    "  *(long *)root += *(const unsigned long *)by;\n"
    "}\n"
    "extern \"C\" __device__ void square(const void *root, void *out) {\n"
    "  *(long *)out = *(const long *)root * *(const long *)root;\n"
    "}\n";

static const char negated[] =
    "extern \"C\" __device__ void next_place(void *place, const void *by) {\n"
    "  *(long **)place += *(const unsigned long *)by;\n"
    "}\n"
    "extern \"C\" __device__ void negate(void *place, const void *x) {\n"
    "  **(long **)place = -*(const long *)x;\n"
    "}\n";

static kst_library *library;

static kst_setting ltoir(const char *key, const char *source) {
  kst_bytes bytes = make_ltoir(library, source);
  return (kst_setting){key, bytes.data, bytes.size};
}

static void link_and_run(const kst_setting *settings, size_t setting_count,
                         const kst_argument *arguments, size_t argument_count) {
  kst_spec *spec = NULL;
  assert_ok(kst_spec_create(settings, setting_count, &spec, &error));
  char *cubin = NULL;
  size_t size = 0;
  assert_ok(kst_emit(library, spec, "sm_90", "cubin", &cubin, &size, &error));
  assert_memory_equal(cubin, "\177ELF", 4);
  kst_emit_free(cubin);
  kst_spec_free(spec);
  if (!on_gpu()) return;
  kst_stream *stream = make_stream(library);
  kst_plan *plan = make_plan(stream, settings, setting_count);
  assert_ok(kst_run(plan, stream, arguments, argument_count, &error));
  assert_ok(kst_stream_synchronize(stream, &error));
}

static void an_operator_keeps_order(void **state) {
  library = library_with_nvrtc(NULL);
  affine *items = host_array(ITEMS * sizeof *items), expected = {1, 0};
  uint64_t seed = 1;
  for (size_t i = 0; i < ITEMS; i++) {
    items[i] = (affine){(uint32_t)random_next(&seed) | 1, (uint32_t)random_next(&seed)};
    expected =
        (affine){expected.scale * items[i].scale, expected.shift * items[i].scale + items[i].shift};
  }
  void *output = device_output(sizeof expected);
  link_and_run(SETTINGS({"algorithm", "reduce"}, {"types.affine.scale", "uint32"},
                        {"types.affine.shift", "uint32"}, {"input", "affine"},
                        {"op.name", "compose"}, ltoir("op.ltoir", compose)),
               ARGUMENTS({"input", "affine", upload(items, ITEMS * sizeof *items), ITEMS},
                         {"output", "affine", output, 1}));
  skip_without_gpu();
  assert_memory_equal(download(output, sizeof expected), &expected, sizeof expected);
}

static void an_operator_and_both_iterators_have_state(void **state) {
  library = library_with_nvrtc(NULL);
  enum { LENGTH = 333, SEGMENTS = 300 };
  const int64_t first = 7, modulus = 1000003;
  int64_t expected[SEGMENTS] = {0};
  for (int64_t i = 0; i < SEGMENTS * LENGTH; i++)
    expected[i / LENGTH] = (expected[i / LENGTH] - (first + i) * (first + i)) % modulus;
  void *output = device_output(sizeof expected);
  link_and_run(
      SETTINGS({"algorithm", "segmented_reduce"}, {"op.name", "add"}, {"op.state.modulus", "int64"},
               ltoir("op.ltoir", add_modulo), {"input.custom.type", "int64"},
               {"input.custom.advance", "next_square"}, {"input.custom.deref", "square"},
               {"input.custom.state.root", "int64"}, ltoir("input.custom.ltoir", squares),
               {"output.custom.type", "int64"}, {"output.custom.advance", "next_place"},
               {"output.custom.assign", "negate"}, {"output.custom.state.place.array", "int64"},
               ltoir("output.custom.ltoir", negated)),
      ARGUMENTS({"input.custom", .count = SEGMENTS * LENGTH}, {"length", .count = LENGTH},
                {"output.custom", .count = SEGMENTS}, {"op.state.modulus", "int64", &modulus},
                {"input.custom.state.root", "int64", &first},
                {"output.custom.state.place", "int64", output, SEGMENTS}));
  skip_without_gpu();
  assert_memory_equal(download(output, sizeof expected), expected, sizeof expected);
}

static void one_module_can_serve_two_functions(void **state) {
  library = library_with_nvrtc(NULL);
  kst_text both = {0};
  kst_text_format(&both, "%s%s", add_modulo, squares);
  release_later(free, both.data);
  kst_setting op = ltoir("op.ltoir", both.data);
  const int64_t first = 1, modulus = 11;
  void *output = device_output(sizeof(int64_t));
  link_and_run(SETTINGS({"algorithm", "reduce"}, {"op.name", "add"}, {"op.state.modulus", "int64"},
                        op, {"input.custom.type", "int64"}, {"input.custom.advance", "next_square"},
                        {"input.custom.deref", "square"}, {"input.custom.state.root", "int64"},
                        {"input.custom.ltoir", op.value, op.size}),
               ARGUMENTS({"input.custom", .count = 4}, {"output", "int64", output, 1},
                         {"op.state.modulus", "int64", &modulus},
                         {"input.custom.state.root", "int64", &first}));
  skip_without_gpu();
  assert_int_equal(*(int64_t *)download(output, sizeof(int64_t)), (1 + 4 + 9 + 16) % 11);
}

int main(void) {
  const struct CMUnitTest tests[] = {device_test(an_operator_keeps_order),
                                     device_test(an_operator_and_both_iterators_have_state),
                                     device_test(one_module_can_serve_two_functions)};
  return run_device_tests(tests);
}
