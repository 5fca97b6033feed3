/* The source that joins a spec's types, snippets and iterators to the templates. */
#ifndef KST_COMPILE_GLUE_H
#define KST_COMPILE_GLUE_H

#include "compile/program.h"
#include "spec/spec.h"

/* Ends by defining `struct kst_spec`, with a member for each role, and `kst_enter(slots)`, which
 * every thread of a kernel calls first. */
kst_status kst_glue_write(const kst_spec *spec, kst_text *out, kst_error *error);

/* Refuses a function whose value the result type that was assumed for it would cut. Only the
 * compiler knows the value's type, and only the spec whether the result's was stated: that is not
 * in the key. So the binary carries a mark. */
kst_status kst_glue_check_results(const kst_spec *spec, kst_bytes binary, kst_error *error);

#endif
