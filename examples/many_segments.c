/* More than 2^31 segments, with no input and no offsets in memory: both come from counting
 * iterators. Segment s sums the bits that are set in 3s, 3s + 1 and 3s + 2. */
#include <inttypes.h>

#include "example.h"

static const kst_setting settings[] = {
    {"algorithm", "segmented_reduce"},
    {"input.map.of.counting", "uint64"},
    {"input.map.to", "uint8"},
    {"input.map.expr", "kst_popcount(x)"},
    {"offsets.counting", "int64"},
    {"output", "uint8"},
    {"op", "sum"},
};

enum { SAMPLE = 1000 };

int main(void) {
  open_device();
  make_plan(settings, COUNT(settings));
  const uint64_t segments = device.simulated ? 50005 : (UINT64_C(1) << 31) + 5;
  const int64_t length = 3;
  const kst_argument arguments[] = {make_array("output", segments, NULL),
                                    {"input.map.of.counting", .count = length * segments},
                                    {"offsets.counting", .count = segments + 1},
                                    {"offsets.counting.step", "int64", &length}};
  check(kst_run(plan, stream, arguments, COUNT(arguments), &error));

  const uint64_t starts[] = {0, segments / 2 - SAMPLE / 2, segments - SAMPLE};
  uint8_t sums[SAMPLE] = {0};
  bool right = true;
  for (size_t place = 0; place < COUNT(starts); place++) {
    read_array(arguments[0], starts[place], SAMPLE, sums);
    for (uint64_t i = 0; i < SAMPLE; i++) {
      int expected = 0;
      for (int k = 0; k < length; k++)
        expected += __builtin_popcountll(length * (starts[place] + i) + k);
      right &= sums[i] == expected;
    }
  }
  printf("%" PRIu64
         " segments, sampled at the start, the middle and the end; the last has %d bits\n",
         segments, sums[SAMPLE - 1]);
  return finish(right);
}
