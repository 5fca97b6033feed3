/* A sparse matrix in CSR form times a vector: each row sums value * vector[column]. The products
 * are never stored, and one dense row among short ones costs no more than its items. */
#include "example.h"

static const kst_setting settings[] = {
    {"algorithm", "segmented_reduce"},
    {"input.map.of.zip.value", "float64"},
    {"input.map.of.zip.factor.gather.of", "float64"},
    {"input.map.of.zip.factor.gather.index", "int32"},
    {"input.map.to", "float64"},
    {"input.map.expr", "x.value * x.factor"},
    {"offsets", "int32"},
    {"op", "sum"},
};

enum { SIZE = 5000, MOST_VALUES = 8 * SIZE };

int main(void) {
  static double values[MOST_VALUES], vector[SIZE], expected[SIZE], product[SIZE];
  static int32_t columns[MOST_VALUES], offsets[SIZE + 1];
  for (int i = 0; i < SIZE; i++) vector[i] = i % 13 - 6;
  int32_t count = 0;
  for (int row = 0; row < SIZE; row++) {
    for (int k = 0; k < (row == 1 ? SIZE : row % 7); k++, count++) {
      columns[count] = (row + 37 * k) % SIZE;
      values[count] = 0.25 * (count % 9); /* sums of quarters are exact in any order */
      expected[row] += values[count] * vector[columns[count]];
    }
    offsets[row + 1] = count;
  }

  open_device();
  make_plan(settings, COUNT(settings));
  const kst_argument arguments[] = {
      make_array("output", SIZE, NULL),
      make_array("input.map.of.zip.value", count, values),
      make_array("input.map.of.zip.factor.gather.of", SIZE, vector),
      make_array("input.map.of.zip.factor.gather.index", count, columns),
      make_array("offsets", SIZE + 1, offsets),
  };
  check(kst_run(plan, stream, arguments, COUNT(arguments), &error));
  read_array(arguments[0], 0, SIZE, product);

  printf("%d rows, %d values: the product starts %g, %g, %g\n", SIZE, count, product[0], product[1],
         product[2]);
  bool right = true;
  for (int row = 0; row < SIZE; row++) right &= product[row] == expected[row];
  return finish(right);
}
