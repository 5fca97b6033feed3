#include "support/trials.h"

static void each_result_is_the_left_fold(void **state) { check_against_serial_folds(FLAT, NULL); }

int main(void) {
  const struct CMUnitTest tests[] = {device_test(each_result_is_the_left_fold)};
  return run_device_tests(tests);
}
