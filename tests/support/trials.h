/* One form of reduction against a serial fold: seeded types, sizes, shapes and alignments. */
#ifndef TESTS_SUPPORT_TRIALS_H
#define TESTS_SUPPORT_TRIALS_H

#include "support/forms.h"

/* `chunk` is the library's option, or NULL for the default. */
void check_against_serial_folds(form kind, const char *chunk);

#endif
