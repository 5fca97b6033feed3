/* Sorts with a serial reference. Both are stable, so results are compared by their bytes. */
#ifndef TESTS_SUPPORT_SORTS_H
#define TESTS_SUPPORT_SORTS_H

#include "support/device.h"

typedef struct sorter {
  const char *type; /* of the items */
  size_t size;
  int (*compare)(const void *a, const void *b); /* as the spec orders them */
  const char *value_type;                       /* NULL for none, or "" for argsort */
  size_t value_size;
  kst_setting settings[6]; /* all but "algorithm", "input", "values" and the segments */
  bool mapped;             /* the items' output is a map, which cannot hold them between passes */
} sorter;

/* NaN last, whichever way the rest goes. */
int compare_reals(long double a, long double b, bool descending);

#define COMPARISON(name, type, key, descending)                                                    \
  static int name(const void *left, const void *right) {                                           \
    type both[2];                                                                                  \
    long double keys[2];                                                                           \
    memcpy(both, left, sizeof(type));                                                              \
    memcpy(both + 1, right, sizeof(type));                                                         \
    for (type *x = both; x < both + 2; x++) keys[x - both] = (long double)(key);                   \
    return compare_reals(keys[0], keys[1], descending);                                            \
  }

typedef enum segmenting { WHOLE, BY_OFFSETS, BY_LENGTH, BY_RANGES } segmenting;

/* Runs seeded trials: sizes up to `most_bytes`, patterns of keys, alignments, strides, in place. */
void check_sorter(kst_stream *stream, const sorter *which, segmenting form, size_t most_bytes,
                  int trials);

#endif
