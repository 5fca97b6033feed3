/* Running a test's work on several threads. cmocka's assertions are for the main thread alone. */
#ifndef TESTS_SUPPORT_THREADS_H
#define TESTS_SUPPORT_THREADS_H

#include "support/check.h"

/* Returns whether all went well; if not, `error` may say why. */
typedef bool thread_work(void *shared, int index);

/* Starts `count` new threads at the same moment, waits for them, and fails the test if any did. */
void run_threads(int count, thread_work *work, void *shared);

#endif
