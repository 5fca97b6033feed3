/* Refusing a function whose value the result type that was assumed for it would cut. Only the
 * compiler knows the value's type, and only the spec whether the result's was stated: that is not
 * in the key. So the binary carries a mark. */
#ifndef KST_COMPILE_CUT_RESULTS_H
#define KST_COMPILE_CUT_RESULTS_H

#include "compile/program.h"
#include "spec/spec.h"

/* The Spared of kst::cuts, in templates/core.cuh. */
int kst_spared_digits(const kst_spec *spec, const kst_function *function);

kst_status kst_refuse_cut_results(const kst_spec *spec, kst_bytes binary, kst_error *error);

#endif
