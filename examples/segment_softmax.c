/* Softmax within each segment, as over the edges that enter each node of a graph. One pass finds
 * log(sum(exp(score))) with no overflow, and a segment index spreads that back over the scores. */
#include "example.h"

#include <math.h>

static const kst_setting normalise[] = {
    {"algorithm", "segmented_reduce"},
    {"input", "float32"},
    {"offsets", "int32"},
    {"op.expr", "fmaxf(a, b) + (a == b ? logf(2) : log1pf(expf(-fabsf(a - b))))"},
    {"op.commutative", "true"},
};

static const kst_setting spread[] = {
    {"algorithm", "transform"},
    {"input.zip.score", "float32"},
    {"input.zip.norm.gather.of", "float32"},
    {"input.zip.norm.gather.index.segment_index.offsets", "int32"},
    {"op.expr", "expf(x.score - x.norm)"},
};

enum { NODES = 2000, MOST_EDGES = 20000 };

static kst_argument renamed(kst_argument argument, const char *name) {
  argument.name = name;
  return argument;
}

int main(void) {
  static float scores[MOST_EDGES], shares[MOST_EDGES];
  static int32_t offsets[NODES + 1];
  int32_t count = 0;
  for (int node = 0; node < NODES; node++) {
    /* expf of these scores would overflow. */
    for (int k = 0; k < (node == 9 ? 5000 : node % 8); k++, count++)
      scores[count] = 90 + (float)(count % 23) / 4;
    offsets[node + 1] = count;
  }

  open_device();
  make_plan(normalise, COUNT(normalise));
  const kst_argument first[] = {make_array("input", count, scores),
                                make_array("offsets", NODES + 1, offsets),
                                make_array("output", NODES, NULL),
                                {"empty", "float32", &(float){-INFINITY}}};
  check(kst_run(plan, stream, first, COUNT(first), &error));
  kst_plan_free(plan);

  make_plan(spread, COUNT(spread));
  const kst_argument second[] = {
      make_array("output", count, NULL),
      renamed(first[0], "input.zip.score"),
      renamed(first[2], "input.zip.norm.gather.of"),
      renamed(first[1], "input.zip.norm.gather.index.segment_index.offsets"),
      {"input.zip.norm.gather.index.segment_index", .count = count}};
  check(kst_run(plan, stream, second, COUNT(second), &error));
  read_array(second[0], 0, count, shares);

  printf("%d edges into %d nodes: those into node 2 get %.4f and %.4f\n", count, NODES,
         shares[offsets[2]], shares[offsets[2] + 1]);
  bool right = true;
  for (int node = 0; node < NODES; node++) {
    double total = 0;
    for (int32_t i = offsets[node]; i < offsets[node + 1]; i++) total += exp((double)scores[i]);
    for (int32_t i = offsets[node]; i < offsets[node + 1]; i++)
      right &= fabs(shares[i] * total / exp((double)scores[i]) - 1) < 1e-3;
  }
  return finish(right);
}
