#include "support/trials.h"

static void each_result_is_the_left_fold(void **state) { check_against_serial_folds(FIXED, NULL); }

static void chunks_leave_no_seams(void **state) { check_against_serial_folds(FIXED, "777"); }

int main(void) {
  const struct CMUnitTest tests[] = {device_test(each_result_is_the_left_fold),
                                     device_test(chunks_leave_no_seams)};
  return run_device_tests(tests);
}
