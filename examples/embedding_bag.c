/* A weighted embedding bag in one call: each bag sums weight * table[word] over its words. The
 * gather takes whole rows, and a weight, which has one dimension, is spread across its row. */
#include "example.h"

static const kst_setting settings[] = {
    {"algorithm", "segmented_reduce"},
    {"input.map.of.zip.feature.gather.of.rows", "float32"},
    {"input.map.of.zip.feature.gather.index", "int32"},
    {"input.map.of.zip.weight", "float32"},
    {"input.map.to", "float32"},
    {"input.map.expr", "x.weight * x.feature"},
    {"offsets", "int32"},
    {"op", "sum"},
};

enum { VOCABULARY = 1000, WIDTH = 48, BAGS = 300, MOST_WORDS = 6000 };

static kst_argument make_rows(const char *name, uint64_t count, const void *items) {
  kst_argument array = make_array(name, count * WIDTH, items);
  array.count = count;
  array.width = WIDTH;
  return array;
}

int main(void) {
  static float table[VOCABULARY][WIDTH], weights[MOST_WORDS], expected[BAGS][WIDTH],
      pooled[BAGS][WIDTH];
  static int32_t words[MOST_WORDS], offsets[BAGS + 1];
  for (int word = 0; word < VOCABULARY; word++)
    for (int column = 0; column < WIDTH; column++)
      table[word][column] = (float)((word + 5 * column) % 17 - 8);
  int32_t count = 0;
  for (int bag = 0; bag < BAGS; bag++) {
    for (int k = 0; k < (bag == 1 ? 3000 : bag % 20); k++, count++) {
      words[count] = (bag + 37 * k) % VOCABULARY;
      weights[count] = 0.25F * (float)(count % 5); /* sums of quarters are exact in any order */
      for (int column = 0; column < WIDTH; column++)
        expected[bag][column] += weights[count] * table[words[count]][column];
    }
    offsets[bag + 1] = count;
  }

  open_device();
  make_plan(settings, COUNT(settings));
  const kst_argument arguments[] = {
      make_rows("output", BAGS, NULL),
      make_rows("input.map.of.zip.feature.gather.of", VOCABULARY, table),
      make_array("input.map.of.zip.feature.gather.index", count, words),
      make_array("input.map.of.zip.weight", count, weights),
      make_array("offsets", BAGS + 1, offsets),
  };
  check(kst_run(plan, stream, arguments, COUNT(arguments), &error));
  read_array(arguments[0], 0, (uint64_t)BAGS * WIDTH, pooled);

  printf("%d words in %d bags: the longest bag's row starts %g, %g, %g\n", count, BAGS,
         pooled[1][0], pooled[1][1], pooled[1][2]);
  bool right = true;
  for (int bag = 0; bag < BAGS; bag++)
    for (int column = 0; column < WIDTH; column++)
      right &= pooled[bag][column] == expected[bag][column];
  return finish(right);
}
