#include "support/folds.h"

#include <string.h>

static void any_bytes(uint64_t *seed, void *item, size_t size) {
  for (size_t at = 0; at < size; at += 8) {
    uint64_t bits = random_next(seed);
    memcpy((char *)item + at, &bits, size - at < 8 ? size - at : 8);
  }
}

/* Small whole numbers, whose sums are exact in any order. */
static void whole_float(uint64_t *seed, void *item, size_t size) {
  double value = (double)random_below(seed, 15) - 7;
  if (size == sizeof(float))
    *(float *)item = (float)value;
  else
    *(double *)item = value;
}

/* An odd determinant, so that long products do not decay to zero. */
static void invertible_matrix(uint64_t *seed, void *item, size_t size) {
  uint32_t *m = item;
  any_bytes(seed, item, size);
  m[0] |= 1;
  m[1] &= ~1U;
  m[3] |= 1;
}

static void odd_bytes(uint64_t *seed, void *item, size_t size) {
  any_bytes(seed, item, size);
  *(uint8_t *)item |= 1;
}

static void widen_int8(void *result, const void *item) {
  *(int64_t *)result = (int64_t) * (const int8_t *)item;
}

#define APPLY(name, type, expression)                                                              \
  static void name(void *into, const void *next, size_t size) {                                    \
    type a, b;                                                                                     \
    memcpy(&a, into, size);                                                                        \
    memcpy(&b, next, size);                                                                        \
    a = (expression);                                                                              \
    memcpy(into, &a, size);                                                                        \
  }
APPLY(add_int64, int64_t, a + b)
APPLY(add_float32, float, a + b)
APPLY(add_float64, double, a + b)
APPLY(xor_uint16, uint16_t, a ^ b)
/* Composes the maps x -> low half * x + high half. */
#define COMPOSE (a * b & 0xffff) | ((a >> 16) * b + (b >> 16)) << 16
#define QUOTE(text) #text
#define EXPAND_AND_QUOTE(text) QUOTE(text)
APPLY(compose_uint32, uint32_t, COMPOSE)

static void multiply_matrices(void *into, const void *next, size_t size) {
  const uint32_t *a = into, *b = next;
  uint32_t product[] = {a[0] * b[0] + a[1] * b[2], a[0] * b[1] + a[1] * b[3],
                        a[2] * b[0] + a[3] * b[2], a[2] * b[1] + a[3] * b[3]};
  memcpy(into, product, size);
}

/* Composes the maps x -> first part * x + other parts. */
#define COMPOSE_PARTS(type)                                                                        \
  static void compose_##type##s(void *into, const void *next, size_t size) {                       \
    type##_t *a = into;                                                                            \
    const type##_t *b = next;                                                                      \
    for (size_t i = 0; i < size / sizeof *a; i++) a[i] = (type##_t)(a[i] * b[0] + (i ? b[i] : 0)); \
  }
COMPOSE_PARTS(uint8)
COMPOSE_PARTS(uint32)

#define PARTS(type, count)                                                                         \
  {                                                                                                \
#count " " #type, "parts", "parts", (count) * sizeof(type##_t), (count) * sizeof(type##_t),    \
        {{"types.parts.at", #type "[" #count "]" },                                                \
          {"op.name", "compose" },                                                                 \
           {"op.source",                                                                           \
            "parts compose(parts a, const parts &b) {\n"                                           \
            "  for (unsigned i = 0; i < " #count "; i++)\n"                                        \
            "    a.at[i] = a.at[i] * b.at[0] + (i ? b.at[i] : 0);\n"                               \
            "  return a;\n"                                                                        \
            "}" } },                                                                               \
           odd_bytes, NULL, compose_##type##s                                                      \
  }

const fold folds[FOLD_COUNT] = {
    {"float32 sum", "float32", "float32", 4, 4, {{"op", "sum"}}, whole_float, NULL, add_float32},
    {"uint32 composition",
     "uint32",
     "uint32",
     4,
     4,
     {{"op.expr", EXPAND_AND_QUOTE(COMPOSE)}},
     odd_bytes,
     NULL,
     compose_uint32},
    {"int8 sum", "int8", "int64", 1, 8, {{"op", "sum"}}, any_bytes, widen_int8, add_int64},
    {"uint16 xor", "uint16", "uint16", 2, 2, {{"op", "bit_xor"}}, any_bytes, NULL, xor_uint16},
    {"float64 commutative expression",
     "float64",
     "float64",
     8,
     8,
     {{"op.expr", "a + b"}, {"op.commutative", "true"}},
     whole_float,
     NULL,
     add_float64},
    {"matrix product",
     "matrix",
     "matrix",
     16,
     16,
     {{"types.matrix.m", "uint32[4]"},
      {"op.expr", "{{a.m[0] * b.m[0] + a.m[1] * b.m[2], a.m[0] * b.m[1] + a.m[1] * b.m[3],"
                  "  a.m[2] * b.m[0] + a.m[3] * b.m[2], a.m[2] * b.m[1] + a.m[3] * b.m[3]}}"}},
     invertible_matrix,
     NULL,
     multiply_matrices},
    PARTS(uint8, 3),
    PARTS(uint8, 12),
    PARTS(uint8, 24),
    PARTS(uint32, 64)};

kst_plan *make_fold_plan(kst_stream *stream, const fold *which, const kst_setting *settings,
                         size_t count) {
  kst_setting *all = host_array((count + 1 + KST_COUNT(which->settings)) * sizeof *all);
  memcpy(all, settings, count * sizeof *all);
  all[count++] = (kst_setting){"input", which->input};
  for (const kst_setting *own = which->settings; own->key; own++) all[count++] = *own;
  return make_plan(stream, all, count);
}

char *random_items(const fold *which, uint64_t *seed, size_t count) {
  char *items = host_array((count + 1) * which->input_size);
  for (size_t i = 0; i < count; i++)
    which->generate(seed, items + i * which->input_size, which->input_size);
  return items;
}

void fold_serially(const fold *which, const char *items, int64_t begin, int64_t end, bool started,
                   void *total) {
  for (int64_t i = begin; i < end; i++, started = true) {
    int64_t lifted = 0;
    const void *next = items + (size_t)i * which->input_size;
    if (which->lift) {
      which->lift(&lifted, next);
      next = &lifted;
    }
    if (started)
      which->apply(total, next, which->result_size);
    else
      memcpy(total, next, which->result_size);
  }
}
