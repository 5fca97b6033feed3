/* Operators with a serial reference. Each is exact, so results are compared by their bytes. */
#ifndef TESTS_SUPPORT_FOLDS_H
#define TESTS_SUPPORT_FOLDS_H

#include "support/device.h"

typedef struct fold {
  const char *name;
  const char *input, *result; /* type names; the accumulator is of the result's type */
  size_t input_size, result_size;
  kst_setting settings[5]; /* "op" and "types" */
  void (*generate)(uint64_t *seed, void *item, size_t size);
  void (*lift)(void *result, const void *item); /* NULL if the types are the same */
  void (*apply)(void *a, const void *b, size_t size);
} fold;

enum { FOLD_COUNT = 10, MAX_FOLD_BYTES = 256 };
extern const fold folds[FOLD_COUNT];

/* A plan for the fold's input and operator, with these further settings. */
kst_plan *make_fold_plan(kst_stream *stream, const fold *which, const kst_setting *settings,
                         size_t count);

/* Freed by device_release. */
char *random_items(const fold *which, uint64_t *seed, size_t count);

/* Folds items `begin` up to `end` into `total`, which holds a value already if `started`. */
void fold_serially(const fold *which, const char *items, int64_t begin, int64_t end, bool started,
                   void *total);

#endif
