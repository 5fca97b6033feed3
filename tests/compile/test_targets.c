#include <string.h>

#include "support/toolchain.h"

static int64_t trait(const char *target, const char *name) {
  int64_t value = 0;
  assert_ok(kst_target_trait(target, name, &value, &error));
  return value;
}

static void targets_as_people_type_them_have_one_name(void **state) {
  static const char *const cases[][2] = {{"sm_62", "sm_62"},
                                         {"SM_62", "sm_62"},
                                         {"sm62", "sm_62"},
                                         {"62", "sm_62"},
                                         {"6.2", "sm_62"},
                                         {" 6.2\r\n", "sm_62"},
                                         {"12.1", "sm_121"},
                                         {"10.0", "sm_100"},
                                         {"Compute_62", "compute_62"},
                                         {"compute90", "compute_90"},
                                         {"sim:sm_62", "sim:sm_62"},
                                         {"sim:9.0", "sim:sm_90"}};
  for (size_t i = 0; i < KST_COUNT(cases); i++) {
    kst_target_info info = {sizeof info};
    assert_ok(kst_target_describe(cases[i][0], &info, &error));
    assert_string_equal(info.name, cases[i][1]);
  }
}

static void other_texts_are_refused(void **state) {
  static const char *const wrong[] = {"",    "sm_", "sm_90a",      "6.20",           "6.",
                                      "-62", "_62", "sm_62,sm_90", "sim:compute_62", "4294967358"};
  kst_target_info info = {sizeof info};
  for (size_t i = 0; i < KST_COUNT(wrong); i++)
    assert_fails(kst_target_describe(wrong[i], &info, &error), KST_INVALID, "is not a target");
  assert_fails(kst_target_describe("sm_63", &info, &error), KST_INVALID, "kstitch arch");
  assert_fails(kst_target_describe(NULL, &info, &error), KST_INVALID, "`target` is NULL");
  int64_t value = 0;
  assert_fails(kst_target_trait("sm_62", "regs", &value, &error), KST_INVALID, "\"regs\"");
}

static void traits_are_read_by_name(void **state) {
  assert_int_equal(trait("sm_62", "regs_per_block"), 32768);
  assert_int_equal(trait("sm_61", "regs_per_block"), 65536);
  assert_int_equal(trait("compute_90", "smem_per_block_optin"), 232448);
  assert_int_equal(trait("sm_62", "tegra"), 1);
  assert_int_equal(trait("sm_88", "tegra"), -1);
  assert_string_equal(kst_trait_name(0), "sm");
  assert_string_equal(kst_trait_name(24), "nvrtc_13_0");
  assert_null(kst_trait_name(25));
  kst_target_info info = {sizeof info};
  assert_ok(kst_target_describe("sm_88", &info, &error));
  assert_contains(info.note, "sm_86");
}

static void every_row_agrees_with_itself(void **state) {
  int64_t previous = 0;
  for (size_t i = 0; kst_architecture_name(i); i++) {
    const char *name = kst_architecture_name(i);
    assert_true(trait(name, "sm") > previous);
    previous = trait(name, "sm");
    assert_int_equal(trait(name, "max_threads_per_sm"), 32 * trait(name, "max_warps_per_sm"));
    assert_in_range(trait(name, "smem_per_block_optin") + trait(name, "smem_reserved_per_block"),
                    trait(name, "smem_per_block"), trait(name, "smem_per_sm"));
    assert_int_equal(trait(name, "has_independent_thread_scheduling"), previous >= 70);
    assert_int_equal(trait(name, "has_bulk_copy"), previous >= 90);
  }
  assert_string_equal(kst_architecture_name(0), "sm_50");
  assert_int_equal(previous, 121);
}

static void check_column(const char *release, const char *column) {
  kst_compiler_info info = {sizeof info};
  assert_ok(kst_compiler_describe(library_with_nvrtc(release), 0, &info, &error));
  uint32_t known = 0;
  for (size_t i = 0; kst_architecture_name(i); i++) {
    const char *name = kst_architecture_name(i);
    if (!trait(name, column)) continue;
    assert_int_equal(info.architectures[known], trait(name, "sm"));
    known++;
  }
  assert_int_equal(known, info.architecture_count);
}

static void the_table_lists_what_real_compilers_know(void **state) {
  check_column("13", "nvrtc_13_0");
  check_column("12", "nvrtc_12_9");
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(targets_as_people_type_them_have_one_name),
                                     cmocka_unit_test(other_texts_are_refused),
                                     cmocka_unit_test(traits_are_read_by_name),
                                     cmocka_unit_test(every_row_agrees_with_itself),
                                     device_test(the_table_lists_what_real_compilers_know)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
