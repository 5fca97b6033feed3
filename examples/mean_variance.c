/* The mean and variance of each segment in one pass, with a struct as the accumulator. */
#include <math.h>

#include "example.h"

typedef struct moments {
  double count, mean, squares; /* the sum of squared distances from the mean */
} moments;

/* Chan's rule, which stays accurate when the mean is far larger than the spread. */
static const char merge[] =
    "moments merge(moments a, moments b) {\n"
    "  double count = a.count + b.count, gap = b.mean - a.mean, share = b.count / count;\n"
    "  return {count, a.mean + gap * share, a.squares + b.squares + gap * gap * a.count * share};\n"
    "}\n";

static const kst_setting settings[] = {
    {"algorithm", "segmented_reduce"},
    {"types.moments.count", "float64"},
    {"types.moments.mean", "float64"},
    {"types.moments.squares", "float64"},
    {"input.map.of", "float32"},
    {"input.map.to", "moments"},
    {"input.map.expr", "moments{1, x, 0}"},
    {"offsets", "int32"},
    {"op.source", merge},
    {"op.name", "merge"},
};

enum { ITEMS = 20000, SEGMENTS = 4 };

int main(void) {
  static float items[ITEMS];
  for (int i = 0; i < ITEMS; i++) items[i] = (float)(1000000 + i * 7919 % 101);
  const int32_t offsets[SEGMENTS + 1] = {0, 1, 10, 1000, ITEMS};

  open_device();
  make_plan(settings, COUNT(settings));
  /* Unlike "init", "empty" is never given to the operator, which would divide by its count. */
  const kst_argument arguments[] = {make_array("output", SEGMENTS, NULL),
                                    make_array("input.map.of", ITEMS, items),
                                    make_array("offsets", SEGMENTS + 1, offsets),
                                    {"empty", "moments", &(moments){0, NAN, NAN}}};
  check(kst_run(plan, stream, arguments, COUNT(arguments), &error));
  moments results[SEGMENTS] = {{0}};
  read_array(arguments[0], 0, SEGMENTS, results);

  bool right = true;
  for (int segment = 0; segment < SEGMENTS; segment++) {
    moments got = results[segment];
    printf("%5.0f items: mean %.3f, variance %.3f\n", got.count, got.mean, got.squares / got.count);
    int begin = offsets[segment], end = offsets[segment + 1];
    double sum = 0, squares = 0;
    for (int i = begin; i < end; i++) sum += items[i];
    double mean = sum / (end - begin);
    for (int i = begin; i < end; i++) squares += pow(items[i] - mean, 2);
    right &= got.count == end - begin && fabs(got.mean - mean) <= 1e-9 * mean &&
             fabs(got.squares - squares) <= 1e-9 * squares;
  }
  return finish(right);
}
