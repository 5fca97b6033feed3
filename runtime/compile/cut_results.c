#include "compile/cut_results.h"

#include <stdio.h>
#include <string.h>

#include "spec/function.h"

kst_status kst_refuse_cut_results(const kst_spec *spec, kst_bytes binary, kst_error *error) {
  for (const kst_function *function = spec->functions; function; function = function->next) {
    if (!function->assumed_result) continue;
    char symbol[32]; /* part of the mangled name of kst::cut_result<id> */
    snprintf(symbol, sizeof symbol, "cut_resultILi%dE", function->id);
    if (memmem(binary.data, binary.size, symbol, strlen(symbol)))
      return kst_fail_at(error, KST_INVALID, function->key,
                         "its value does not fit %s, which is its result type by default; "
                         "state the type that you want as `to`",
                         function->to->name);
  }
  return KST_OK;
}

static bool is_wide_integer(const kst_type *type) {
  return type->size == 8 && kst_type_is_integer(type);
}

int kst_spared_digits(const kst_spec *spec, const kst_function *function) {
  if (function->exact_result) return -1;
  if (function->untyped) return 64;           /* numba, for one, takes every integer to 64 bits */
  if (function->form == KST_SOURCE) return 0; /* its author declared the type */
  /* A value of 64 bits was asked for, unless an operand or state brings them along. */
  for (int i = 0; function->signature.operands[i].name; i++)
    if (is_wide_integer(function->signature.operands[i].type)) return 64;
  for (size_t i = 0; i < function->state.field_count; i++)
    if (is_wide_integer(spec->slots[function->first_state_slot + i]->parameter.type)) return 64;
  return 32;
}
