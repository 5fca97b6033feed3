/* One form of reduction against a serial fold: seeded types, sizes, shapes and alignments. */
#ifndef TESTS_SUPPORT_TRIALS_H
#define TESTS_SUPPORT_TRIALS_H

#include "support/folds.h"
#include "support/forms.h"

typedef struct trial {
  const fold *fold;
  uint64_t seed;
  size_t count, segments;
  int64_t *begin, *end;
  kst_argument arguments[8];
  size_t argument_count;
} trial;

void trial_add(trial *self, kst_argument argument);

/* Cuts the trial's `count` items, or rows, and adds the arguments that say so. */
void trial_choose_segments(trial *self, form kind, int shape);

/* `chunk` is the library's option, or NULL for the default. */
void check_against_serial_folds(form kind, const char *chunk);

#endif
