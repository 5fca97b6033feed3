/* A polynomial hash of each string. The operator is not commutative, and the base is state, so
 * another base needs no other compile. */
#include <inttypes.h>

#include "example.h"

/* A piece of a string is its hash, and the base to the power of its length. */
static const kst_setting settings[] = {
    {"algorithm", "segmented_reduce"},
    {"types.piece.hash", "uint64"},
    {"types.piece.power", "uint64"},
    {"input.map.of", "uint8"},
    {"input.map.to", "piece"},
    {"input.map.expr", "piece{x, base}"},
    {"input.map.state.base", "uint64"},
    {"offsets", "int32"},
    {"op.expr", "piece{a.hash * b.power + b.hash, a.power * b.power}"},
    {"output.map.of", "uint64"},
    {"output.map.expr", "x.hash"},
};

static const char *const strings[] = {"listen", "silent", "", "enlist", "a rather longer string"};
enum { STRINGS = COUNT(strings) };

int main(void) {
  char text[64];
  int32_t offsets[STRINGS + 1] = {0};
  for (size_t i = 0; i < STRINGS; i++)
    offsets[i + 1] =
        offsets[i] + snprintf(text + offsets[i], sizeof text - offsets[i], "%s", strings[i]);

  open_device();
  make_plan(settings, COUNT(settings));
  uint64_t base = 0;
  const uint64_t bases[] = {31, 1099511628211}, nothing[] = {0, 1};
  const kst_argument arguments[] = {make_array("output.map.of", STRINGS, NULL),
                                    make_array("input.map.of", offsets[STRINGS], text),
                                    make_array("offsets", STRINGS + 1, offsets),
                                    {"input.map.state.base", "uint64", &base},
                                    {"init", "piece", nothing}};
  bool right = true;
  for (size_t round = 0; round < COUNT(bases); round++) {
    base = bases[round];
    check(kst_run(plan, stream, arguments, COUNT(arguments), &error));
    uint64_t hashes[STRINGS] = {0};
    read_array(arguments[0], 0, STRINGS, hashes);

    printf("base %" PRIu64 "\n", base);
    for (size_t i = 0; i < STRINGS; i++) {
      printf("  %016" PRIx64 "  \"%s\"\n", hashes[i], strings[i]);
      uint64_t expected = 0;
      for (const char *at = strings[i]; *at; at++) expected = expected * base + (uint8_t)*at;
      right &= hashes[i] == expected;
    }
  }
  return finish(right);
}
