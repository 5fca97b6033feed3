/* A checked spec. Its algorithm reads the settings and declares roles; the canonical form, the glue
 * and the checks on a run's arguments all follow from those roles. */
#ifndef KST_SPEC_SPEC_H
#define KST_SPEC_SPEC_H

#include <stdatomic.h>

#include "spec/bounds.h"
#include "spec/tree.h"
#include "spec/type.h"
#include "support/text.h"

typedef struct kst_function kst_function;
typedef struct kst_iterator kst_iterator;

/* Where a parameter's argument lies in the bytes that a kernel receives. templates/base/slots.h
 * gives the layouts. */
typedef struct kst_slot {
  kst_parameter parameter;
  enum {
    KST_SLOT_NONE,    /* only the host reads the argument */
    KST_SLOT_ARRAY,   /* kst_array_slot */
    KST_SLOT_POINTER, /* a bare address */
    KST_SLOT_VIEW,    /* kst_view_slot, which only runtime/run/lowering.c gives */
    KST_SLOT_VALUE,   /* the value's bytes */
    KST_SLOT_OPTIONAL /* a word that says where the value is, then its bytes */
  } layout;
  size_t at;
  size_t index;   /* in the spec */
  bool permuted;  /* an array that is not visited in order, and so cannot be worked on in place */
  bool weak;      /* state that counts as a literal does when a result's type is inferred */
  bool read_only; /* an array of state that code gets as const */
  bool is_scalar; /* such an array of one item, which typed code gets as that item */
  const kst_type *must_fit;    /* a result's type that weak state did not widen, or NULL */
  const struct kst_step *step; /* whose argument this is, or NULL for the user's */
  const struct kst_slot *view; /* through which this array or sequence is read, or NULL */
} kst_slot;

/* Whether an array or a sequence gives rows, by itself or through its view. */
static inline bool kst_slot_has_rows(const kst_slot *slot) {
  return (slot->view ? slot->view : slot)->parameter.rows;
}

/* A member of the struct that the template is given, and a key of the canonical form. */
typedef struct kst_role {
  const char *name;
  enum {
    KST_ROLE_ITERATOR,
    KST_ROLE_FUNCTION,
    KST_ROLE_TYPE,
    KST_ROLE_VALUE,
    KST_ROLE_FLAG,
    KST_ROLE_NUMBER
  } kind;
  bool derived; /* follows from the other roles, so it is no key */
  union {       /* NULL where the spec leaves the role out */
    const kst_iterator *iterator;
    const kst_function *function;
    const kst_type *type;
    const kst_slot *value;
    bool flag;
    int number; /* always derived */
  };
  bool listed; /* a struct type that the spec gives as the list of its fields' types */
  bool apart;  /* an iterator of one axis that is not paired with the items, as offsets are not */
  struct kst_role *next;
  bool is_hint; /* a flag that follows from users' code, and changes neither results nor launches */
} kst_role;

/* Arguments of the algorithm that the spec's settings rule out. */
typedef struct kst_exclusion {
  const char *names; /* with spaces between them */
  const char *reason;
  const struct kst_exclusion *next;
} kst_exclusion;

/* A shaped spec has no kernels of its own. It stands for its forms, which are plain specs that are
 * read from the same settings. Shapes and strides choose one for each run. */
enum {
  KST_FORM_SEGMENTED = 1, /* of the algorithm that takes a length */
  KST_FORM_ROWS = 2,
  KST_FORM_STRIDED = 4, /* its arrays are read through views */
  KST_FORM_COUNT = 8
};

struct kst_spec {
  atomic_int references;
  kst_arena arena;
  const struct kst_algorithm *algorithm;
  const struct kst_algorithm *const *all_algorithms; /* it ends with NULL */
  void *config;                                      /* the algorithm's own view of its roles */
  kst_role *roles;
  kst_type *structs;       /* each after those that it holds */
  kst_function *functions; /* the users', not the built-in ones */
  kst_slot *slots[KST_MAX_PARAMETERS];
  size_t slot_count, slot_bytes;
  const kst_exclusion *exclusions;
  const kst_iterator *segment_indices;
  struct kst_step *steps;      /* in the order in which they began; their slots follow the user's */
  const struct kst_step *step; /* that is being declared, or whose view this is */
  bool takes_rows;             /* the algorithm says so before it reads its input */
  bool rows;                   /* an input gives rows, so every output takes them */
  bool may_fault;              /* a run can meet bad data that only the device sees */
  bool gathers;                /* an iterator is a gather or a scatter */
  bool shuffles;               /* an iterator is a shuffle */
  bool fast_math, line_info;
  uint32_t headers;       /* a bit for each of spec/built_in_headers.h that the code needs */
  bool has_narrow_floats; /* of one or two bytes, as a type or in code */
  bool has_stored_types;
  bool may_own_structs; /* code may have structs that stand for the spec's */
  bool open, linkable;  /* spec/open.h says what these mean */
  bool has_variables;   /* and spec/variables.h this */

  bool shaped, strided;
  kst_spec *forms[KST_FORM_COUNT]; /* of a shaped spec; NULL for those that cannot be */
  /* Which inputs get rows. A shaped spec has none, and only notes which are marked as rows. */
  enum {
    KST_ROWS_AS_MARKED,
    KST_ROWS_NOWHERE,
    KST_ROWS_WHERE_MARKED,
    KST_ROWS_EVERYWHERE
  } row_rule;
  bool has_marks;
  /* The algorithm says these three, which decide how far axes may be reordered. */
  bool folds_in_any_order; /* the operator is commutative, and any positions have their view */
  bool numbers_segments;   /* users' code sees the index of a segment */
  const kst_slot *position_view; /* gives each item's position in C order; NULL if there is none */

  const char *name; /* for people, and in no key; NULL if it has none */
  char *json;
};

/* Sets the algorithm that the key of that name gives, with a zeroed config. */
kst_status kst_spec_find_algorithm(kst_spec *spec, kst_node *root, kst_error *error);

/* Takes `bytes` of the kernel's slots, at a multiple of 8. */
kst_status kst_spec_reserve(kst_spec *spec, const char *key, size_t bytes, size_t *at,
                            kst_error *error);

/* Adds a parameter. `added` may be NULL. */
kst_status kst_spec_add_slot(kst_spec *spec, kst_slot slot, const kst_slot **added,
                             kst_error *error);

/* Refuses a value of weak state that the result would cut. `value` has the parameter's type. */
kst_status kst_slot_check_value(const kst_slot *slot, const void *value, kst_error *error);

kst_status kst_spec_add_role(kst_spec *spec, kst_role role, kst_error *error);

/* An optional value on the host or the device, such as "init": a parameter and a role. */
kst_status kst_spec_add_value(kst_spec *spec, const char *name, const kst_type *type,
                              const kst_slot **slot, kst_error *error);

/* A number that only the host reads, such as "length". */
kst_status kst_spec_add_number(kst_spec *spec, const char *name, bool required,
                               const kst_slot **slot, kst_error *error);

/* Notes why the spec lacks some of its algorithm's arguments, for whoever gives one of them. */
kst_status kst_spec_exclude(kst_spec *spec, const char *names, const char *reason,
                            kst_error *error);

/* Refuses an argument that has been excluded, with the reason. */
kst_status kst_spec_check_excluded(const kst_spec *spec, const char *name, kst_error *error);

/* Reads the switch `name` and adds it as a role. */
kst_status kst_spec_add_flag(kst_spec *spec, kst_node *root, const char *name, bool *on,
                             kst_error *error);

/* Released with kst_spec_free. */
kst_spec *kst_spec_retain(const kst_spec *spec);

void kst_spec_write_canonical(const kst_spec *spec, kst_text *out);

#endif
