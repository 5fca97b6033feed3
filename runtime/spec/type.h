/* Types, and the rules by which they mix. */
#ifndef KST_SPEC_TYPE_H
#define KST_SPEC_TYPE_H

#include <stdbool.h>

#include <kstitch/spec.h>

struct kst_type {
  const char *name;
  kst_type_kind kind;
  size_t size, alignment;
  /* The rest is for structs. */
  kst_field *fields;
  size_t field_count;
  bool generated; /* for a zip, not declared by the user */
  bool used;      /* a declared type that nothing uses stays out of the key */
  struct kst_type *next;
};

bool kst_type_is_integer(const kst_type *type); /* bool too */
bool kst_type_is_real(const kst_type *type);

/* NumPy's result_type, for scalars. */
const kst_type *kst_type_promote(const kst_type *a, const kst_type *b);

/* Refuses, at `key`, a conversion that the templates do not make. */
kst_status kst_type_check_conversion(const kst_type *to, const kst_type *from, const char *key,
                                     kst_error *error);

extern const char kst_scalar_names[];

#endif
