/* Users' code in a spec: operators, maps, predicates and custom iterators, with their state. */
#ifndef KST_SPEC_FUNCTION_H
#define KST_SPEC_FUNCTION_H

#include "spec/spec.h"

enum { KST_MAX_OPERANDS = 16 };

typedef struct kst_bytes {
  const char *data;
  size_t size;
} kst_bytes;

typedef struct kst_header {
  const char *name, *text;
} kst_header;

/* All of it is UTF-8 with LF line ends and no byte-order mark. */
typedef struct kst_snippet {
  const char *key;   /* the spec key, for errors */
  const char *label; /* the file name that compile errors give */
  const char *text;
  const kst_header *headers;
  size_t header_count;
  bool widens_choices; /* as stitch/choices.h describes */
} kst_snippet;

/* How a template calls a function. An expression sees the operands under these names. */
typedef struct kst_signature {
  const kst_type *result; /* NULL for none */
  struct {
    const char *name; /* NULL past the last */
    const kst_type *type;
    bool is_count; /* an index or a length, which widens integers but no float */
  } operands[KST_MAX_OPERANDS + 1];
} kst_signature;

/* The keys that name entry points: one for a function, the others for a custom iterator. */
enum { KST_CALL, KST_READ, KST_WRITE, KST_ADVANCE, KST_DEREF, KST_ASSIGN, KST_ENTRY_COUNT };
extern const char *const kst_entry_keys[KST_ENTRY_COUNT];

struct kst_function {
  /* A list of operators that are all built in counts as built in. */
  enum { KST_BUILT_IN, KST_LIST, KST_EXPRESSION, KST_SOURCE, KST_LTOIR, KST_OPEN } form;
  const char *key;
  kst_spec *spec;
  int id;
  const char *entries[KST_ENTRY_COUNT]; /* a built-in's name is its KST_CALL */
  kst_snippet snippet;
  kst_bytes *ltoir; /* its modules */
  size_t ltoir_count;
  bool untyped; /* takes and gives pointers to void */
  bool commutative;
  const kst_type *to;     /* the result type, where the algorithm leaves that open */
  bool open_result;       /* it does */
  bool infers_result;     /* nobody has stated that type */
  bool assumed_result;    /* the code's own type is not known, so it might be a wider one */
  bool exact_result;      /* no value may wrap or be rounded in it */
  const kst_type *writes; /* what untyped code writes, if that is not the result type */
  bool lent;              /* to a step, which cannot change its signature */
  bool of_step;           /* an algorithm wrote it for a step, so no canonical form shows it */
  bool is_default;        /* an algorithm wrote it for a key that the spec left out */
  bool unpack;
  const kst_type *packed; /* with `unpack`: the struct whose fields are the operands */
  kst_signature signature;
  kst_type state; /* its fields' slots follow each other, from `first_state_slot` */
  size_t first_state_slot, state_at;
  kst_function *next;

  const char *file;      /* the template that defines a built-in or a list */
  const kst_slot *value; /* an optional value or a view that a built-in reads, or NULL */
  /* A list's operators, one for each field of its operands, and the struct of their results. */
  const kst_function *const *members;
  const kst_type *folded;
};

/* Reads an expression, source, LTO-IR or an open function. The caller sets the signature. */
kst_status kst_function_read(kst_spec *spec, kst_node *node, kst_function **function,
                             kst_error *error);

/* Reads the code of a custom iterator that is only read, or only written. */
kst_status kst_function_read_iterator(kst_spec *spec, kst_node *node, bool written,
                                      kst_function **function, kst_error *error);

/* The struct kst::built_in::<name> of the template `file`. */
kst_status kst_function_built_in(kst_spec *spec, const char *key, const char *name,
                                 const char *file, kst_function **function, kst_error *error);

/* For a function whose result type is open: that is `to`; else `wanted`, the type of what takes the
 * result, unless it is NULL. Otherwise it is `assumed` for now, and kst_function_sign replaces `to`
 * by the type that it infers. */
const kst_type *kst_function_choose_result(kst_function *function, const kst_type *wanted,
                                           const kst_type *assumed);

/* Unpacks the operand if asked to. Refuses state that an operand of the same name would hide. */
kst_status kst_function_sign(kst_function *function, kst_signature signature, kst_error *error);

/* Whether the compiler must check that the result's type cuts no value. */
bool kst_function_checks_result(const kst_function *function);

/* Stands for one name of state in a set. Those past the width of a word share the last bit. */
static inline uint64_t kst_state_bit(size_t index) { return 1ULL << (index < 63 ? index : 63); }

bool kst_function_mentions(const kst_function *function, const char *word);

#endif
