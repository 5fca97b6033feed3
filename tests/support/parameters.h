/* Walks the parameter lists of the driver's table. */
#ifndef TESTS_SUPPORT_PARAMETERS_H
#define TESTS_SUPPORT_PARAMETERS_H

/* F(type, name) for each parameter of the table's entry `field`, with commas between. */
#define EACH_PARAMETER(F, field, parameters)                                                       \
  EACH_OF(SECOND(NONE_FOR_##field, COUNT_TYPES parameters, ~), F, UNWRAP parameters)

/* `(void)` would count as one. */
#define NONE_FOR_cuCtxSynchronize ~, 0

#define UNWRAP(...) __VA_ARGS__
#define SECOND(...) SECOND_OF(__VA_ARGS__)
#define SECOND_OF(a, b, ...) b
#define COUNT_TYPES(...) TWELFTH(__VA_ARGS__, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, ~)
#define TWELFTH(a, b, c, d, e, f, g, h, i, j, k, l, ...) l
#define EACH_OF(count, ...) EACH_COUNTED(count, __VA_ARGS__)
#define EACH_COUNTED(count, ...) EACH_##count(__VA_ARGS__)
#define EACH_0(F, type)
#define EACH_1(F, type) F(type, p1)
#define EACH_2(F, type, ...) F(type, p2), EACH_1(F, __VA_ARGS__)
#define EACH_3(F, type, ...) F(type, p3), EACH_2(F, __VA_ARGS__)
#define EACH_4(F, type, ...) F(type, p4), EACH_3(F, __VA_ARGS__)
#define EACH_5(F, type, ...) F(type, p5), EACH_4(F, __VA_ARGS__)
#define EACH_6(F, type, ...) F(type, p6), EACH_5(F, __VA_ARGS__)
#define EACH_7(F, type, ...) F(type, p7), EACH_6(F, __VA_ARGS__)
#define EACH_8(F, type, ...) F(type, p8), EACH_7(F, __VA_ARGS__)
#define EACH_9(F, type, ...) F(type, p9), EACH_8(F, __VA_ARGS__)
#define EACH_10(F, type, ...) F(type, p10), EACH_9(F, __VA_ARGS__)
#define EACH_11(F, type, ...) F(type, p11), EACH_10(F, __VA_ARGS__)

#endif
