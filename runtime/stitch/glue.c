#include "stitch/glue.h"

#include <stdlib.h>
#include <string.h>

#include "spec/declaration.h"
#include "spec/iterator.h"
#include "spec/open.h"
#include "spec/step.h"
#include "stitch/entries.h"
#include "stitch/layouts.h"
#include "stitch/open_glue.h"
#include "stitch/snippet.h"
#include "stitch/spelling.h"
#include "stitch/struct_glue.h"

/* Users name the operands that a zip is unpacked into, and an adapter has names of its own. */
#define OPERAND "operand_"

/* Declares each of the state's names between `before` and `after`. In the struct that lies in the
 * slots, a scalar on the device is a reference, which is laid out as its address is. */
static void write_state(const kst_spec *spec, const kst_function *function, bool in_slots,
                        const char *before, const char *after, kst_text *out) {
  for (size_t i = 0; i < function->state.field_count; i++) {
    const kst_slot *slot = spec->slots[function->first_state_slot + i];
    const kst_parameter *state = &slot->parameter;
    const char *indirection = state->kind == KST_PARAMETER_STATE_ARRAY ? "*" : "";
    if (slot->is_scalar) indirection = in_slots ? "&" : "";
    bool stored = in_slots || *indirection;
    kst_text_format(out, "%s%s" TYPE " %s%s%s", before,
                    slot->read_only && *indirection ? "const " : "", TYPE_AS(state->type, stored),
                    indirection, function->state.fields[i].name, after);
  }
}

/* An ordinary function has no parameter for its state, so the names are shared variables. */
static bool shares_state(const kst_function *function) {
  return function->form == KST_SOURCE && function->entries[KST_CALL] && !function->untyped;
}

static void write_operands(const kst_signature *signature, const char *qualifier,
                           const char *prefix, kst_text *out) {
  for (int i = 0; signature->operands[i].name; i++)
    kst_text_format(out, ", %s" TYPE " %s%s", qualifier, TYPE_OF(signature->operands[i].type),
                    prefix, signature->operands[i].name);
}

static void write_ltoir_declarations(const kst_function *function, kst_text *out) {
  const char *const *names = function->entries;
  for (int entry = KST_ADVANCE; entry <= KST_ASSIGN; entry++)
    if (names[entry])
      kst_text_format(out, "extern \"C\" __device__ void %s(%s);\n", names[entry],
                      entry == KST_DEREF ? "const void *, void *" : "void *, const void *");
  if (!names[KST_CALL]) return;
  kst_text_format(out, "extern \"C\" __device__ void %s(%s", names[KST_CALL],
                  function->state.field_count ? "void *, " : "");
  for (int i = 0; function->signature.operands[i].name; i++)
    kst_text_format(out, "%sconst void *", i ? ", " : "");
  kst_text_add(out, function->signature.result ? ", void *);\n" : ");\n");
}

static kst_status write_code(const kst_function *function, const char *before, const char *after,
                             kst_text *out, kst_error *error) {
  kst_snippet snippet = function->snippet;
  snippet.widens_choices = function->spec->has_narrow_floats;
  return kst_snippet_write(out, &snippet, before, after, error);
}

/* A struct that the expression's headers define stands for the spec's of that name. */
static void write_expression_operands(const kst_function *function, kst_text *out) {
  const kst_signature *signature = &function->signature;
  for (int i = 0; signature->operands[i].name; i++) {
    const kst_type *type = signature->operands[i].type;
    const kst_lexer name = kst_lexer_start(type->name);
    bool is_own = kst_function_may_own_structs(function) && kst_declares_type(function, &name);
    kst_text_format(out, ", const " TYPE " %s", is_own ? "" : kst_type_scope(type, false),
                    type->name, signature->operands[i].name);
  }
}

static kst_status write_expression(const kst_spec *spec, const kst_function *function,
                                   kst_text *out, kst_error *error) {
  bool gives = function->signature.result;
  kst_text head = {0};
  kst_text_add(&head, "KST_DEVICE kst_out kst_expression(int");
  write_expression_operands(function, &head);
  write_state(spec, function, false, ", ", "", &head);
  kst_text_add(&head, gives ? ") { return kst_result::from(" : ") {");
  kst_status status = head.failed
                          ? kst_fail_memory(error)
                          : write_code(function, head.data, gives ? "); }" : "; }", out, error);
  free(head.data);
  return status;
}

/* One of kst::loss, in templates/base/core.cuh. */
static const char *allowed_loss(const kst_function *function) {
  if (!kst_function_checks_result(function)) return "any_loss";
  return function->exact_result ? "no_loss" : "only_rounding";
}

static bool may_give_own_struct(const kst_function *function) {
  const kst_type *result = function->signature.result;
  return result && result->kind == KST_TYPE_STRUCT && !result->is_vector &&
         kst_function_may_own_structs(function);
}

static kst_status write_snippet(const kst_spec *spec, const kst_function *function, kst_text *out,
                                kst_error *error) {
  const kst_signature *signature = &function->signature;
  kst_text_format(out,
                  "namespace kst_snippet%d {\nusing kst_in = " TYPE ";\nusing kst_out = " TYPE
                  ";\nstruct kst_state {\n",
                  function->id, SEEN_TYPE_OF(signature->operands[0].type),
                  SEEN_TYPE_OF(signature->result));
  write_state(spec, function, true, "  ", ";\n", out);
  kst_struct_write_conversion(&function->state, out);
  kst_text_add(out, "};\n");
  if (may_give_own_struct(function))
    kst_text_add(out, "using kst_result = ::kst::own::result<kst_out>;\n");
  else if (signature->result)
    kst_text_format(out, "using kst_result = ::kst::to<kst_out, ::kst::%s>;\n",
                    allowed_loss(function));
  if (shares_state(function)) write_state(spec, function, false, "__shared__ ", ";\n", out);
  if (function->form == KST_LTOIR) write_ltoir_declarations(function, out);
  if (function->form == KST_EXPRESSION) KST_TRY(write_expression(spec, function, out, error));
  if (function->form == KST_SOURCE) KST_TRY(write_code(function, "", "", out, error));
  KST_TRY(kst_entries_write(function, out, error));
  kst_text_add(out, "\n}\n");
  return KST_OK;
}

static void write_state_copy(const kst_function *function, kst_text *out) {
  kst_text_format(out, "    alignas(16) auto state = kst::slot<" SNIPPET "kst_state, %zu>(s);\n",
                  function->id, function->state_at);
}

static void write_untyped_call(const kst_function *function, kst_text *out) {
  const kst_signature *signature = &function->signature;
  const kst_type *written = function->writes ? function->writes : signature->result;
  if (written) kst_text_format(out, "    " TYPE " out;\n", SEEN_TYPE_OF(written));
  kst_entry_write_callee(function, KST_CALL, out);
  kst_text_add(out, function->state.field_count ? "(&state, " : "(");
  for (int i = 0; signature->operands[i].name; i++)
    kst_text_format(out, "%s&" OPERAND "%s", i ? ", " : "", signature->operands[i].name);
  if (written)
    kst_text_format(out, ", &out);\n    return " SNIPPET "kst_result::from(out", function->id);
  kst_text_add(out, ");\n");
}

static void write_typed_call(const kst_function *function, kst_text *out) {
  const kst_signature *signature = &function->signature;
  bool expression = function->form == KST_EXPRESSION;
  if (signature->result)
    kst_text_format(out, "    return " SNIPPET "kst_result::from", function->id);
  else
    kst_text_add(out, "    (void)");
  kst_text_add(out, "(");
  kst_entry_write_callee(function, KST_CALL, out);
  kst_text_add(out, expression ? "(0, " : "(");
  for (int i = 0; signature->operands[i].name; i++)
    kst_text_format(out, "%s" OPERAND "%s", i ? ", " : "", signature->operands[i].name);
  for (size_t i = 0; expression && i < function->state.field_count; i++)
    kst_text_format(out, ", state.%s", function->state.fields[i].name);
  kst_text_add(out, "));\n");
}

/* Checks that parameter `position` of an entry point holds every value of `operand`. An
 * overloaded or generic function has no one signature, and takes the second overload. */
static void write_parameter_check(const kst_function *function, int entry, int position,
                                  const kst_type *operand, kst_text *out) {
  if (operand->kind == KST_TYPE_STRUCT) return;
  /* Two items that are folded or compared must stay apart, so not even an integer may round. */
  bool pairs = !function->packed && function->signature.operands[1].name &&
               !function->signature.operands[2].name;
  bool folds = pairs && !strcmp(function->key, "op");
  kst_text_format(out, "  template <class T> static auto fits%d(T *x) -> decltype(", position);
  kst_entry_write_takes(function, entry, position, pairs, out);
  kst_text_format(out, ");\n  static kst::answer<true> fits%d(...);\n", position);
  kst_text_format(out,
                  "  static_assert(decltype(fits%d((" TYPE " *)0))::value, \"parameter %d of %s "
                  "would narrow %s: widen it%s\");\n",
                  position, TYPE_OF(operand), position + 1, function->entries[entry], operand->name,
                  folds ? ", or set the accumulator to its type" : "");
}

static void write_parameter_checks(const kst_function *function, kst_text *out) {
  const kst_signature *signature = &function->signature;
  const char *const *names = function->entries;
  for (int i = 0; shares_state(function) && signature->operands[i].name; i++)
    write_parameter_check(function, KST_CALL, i, signature->operands[i].type, out);
  int access = names[KST_READ] ? KST_READ : KST_WRITE;
  if (names[access]) write_parameter_check(function, access, 1, kst_type_named("int64"), out);
  if (names[KST_WRITE]) write_parameter_check(function, access, 2, signature->result, out);
}

static void write_untyped_access(const kst_function *function, kst_text *out) {
  bool written = function->entries[KST_ASSIGN];
  kst_text_format(out, "    uint64 by = i;\n    " TYPE " item%s;\n",
                  SEEN_TYPE_OF(function->signature.result), written ? " = x" : "");
  kst_entry_write_callee(function, KST_ADVANCE, out);
  kst_text_add(out, "(&state, &by);\n");
  kst_entry_write_callee(function, written ? KST_ASSIGN : KST_DEREF, out);
  kst_text_add(out, written ? "(&state, &item);\n" : "(&state, &item);\n    x = item;\n");
}

static void write_iterator_access(const kst_function *function, kst_text *out) {
  kst_text_add(out, "  static KST_DEVICE void access(const kst::slots &s, int64 i, result &x) {\n");
  write_state_copy(function, out);
  if (function->untyped) {
    write_untyped_access(function, out);
  } else if (function->entries[KST_WRITE]) {
    kst_text_format(out, "    " TYPE " item = x;\n", SEEN_TYPE_OF(function->signature.result));
    kst_entry_write_callee(function, KST_WRITE, out);
    kst_text_add(out, "(state, i, item);\n");
  } else {
    if (may_give_own_struct(function))
      kst_text_format(out, "    x = " SNIPPET "kst_result::from(", function->id);
    else
      kst_text_add(out, "    x = kst::convert<result>(");
    kst_entry_write_callee(function, KST_READ, out);
    kst_text_add(out, "(state, i));\n");
  }
}

static void write_unpacking(const kst_type *packed, kst_text *out) {
  kst_text_format(out,
                  "  }\n  static KST_DEVICE result call(const kst::slots &s, const " TYPE
                  " &packed) {\n    const " TYPE " &x = packed;\n    return call(s",
                  TYPE_OF(packed), SEEN_TYPE_OF(packed));
  for (size_t i = 0; i < packed->field_count; i++)
    kst_text_format(out, ", x.%s", packed->fields[i].name);
  kst_text_add(out, ");\n");
}

static void write_call_head(const kst_function *function, kst_text *out) {
  const kst_signature *signature = &function->signature;
  /* A function with no result could only mean to change its item, of which it has a copy. */
  const char *qualifier = signature->result ? "" : "const ";
  bool hides = kst_function_hides_operands(function);
  bool copies = hides;
  for (int i = 0; signature->operands[i].name; i++) copies |= signature->operands[i].type->stored;
  kst_text_add(out, "  static KST_DEVICE result call(const kst::slots &s");
  write_operands(signature, qualifier, copies ? "given_" : OPERAND, out);
  kst_text_add(out, ") {\n");
  for (int i = 0; copies && signature->operands[i].name; i++) {
    const char *name = signature->operands[i].name;
    kst_text_format(out, "    %s" TYPE " " OPERAND "%s = %s(given_%s);\n", qualifier,
                    SEEN_TYPE_OF(signature->operands[i].type), name, hides ? "kst::opaque" : "",
                    name);
  }
}

/* Gives every form of function the one form that templates call. */
static void write_adapter(const kst_function *function, kst_text *out) {
  const kst_signature *signature = &function->signature;
  /* A label is a checked name, so it needs no escapes. */
  kst_text_format(out, "#line 1 \"the call of %s\"\n", function->snippet.label);
  kst_text_format(out, "struct kst_function%d : kst::function<" TYPE ", %d> {\n", function->id,
                  TYPE_OF(signature->result), function->commutative);
  write_parameter_checks(function, out);
  if (!signature->operands[0].name) {
    write_iterator_access(function, out);
  } else {
    write_call_head(function, out);
    if (function->state.field_count && !shares_state(function)) write_state_copy(function, out);
    (function->untyped ? write_untyped_call : write_typed_call)(function, out);
  }
  if (function->packed) write_unpacking(function->packed, out);
  kst_text_add(out, "  }\n};\n");
}

/* The body of kst_share_state(slots), which one thread of each block calls. */
static void write_state_sharing(const kst_spec *spec, kst_text *out) {
  kst_text_add(out, "{\n");
  for (const kst_function *function = spec->functions; function; function = function->next) {
    if (!shares_state(function) || !function->state.field_count) continue;
    kst_text_add(out, "  {\n");
    write_state_copy(function, out);
    for (size_t i = 0; i < function->state.field_count; i++)
      kst_text_format(out, "    " SNIPPET "%s = state.%s;\n", function->id,
                      function->state.fields[i].name, function->state.fields[i].name);
    kst_text_add(out, "  }\n");
  }
  kst_text_add(out, "}\n");
}

/* The code that is linked to an open function may share its state. */
static bool may_share_state(const kst_spec *spec, bool linked) {
  for (const kst_function *function = spec->functions; function; function = function->next)
    if (function->state.field_count && (linked ? !function->of_step : shares_state(function)))
      return true;
  return false;
}

#define LINKED_STATE_SHARING "extern \"C\" __device__ void kst_share_state(kst::slots s)"

static void write_enter(const kst_spec *spec, kst_text *out) {
  if (!may_share_state(spec, spec->open)) {
    kst_text_add(out, "KST_DEVICE void kst_enter(const kst::slots &) {}\n");
    return;
  }
  if (spec->open) {
    kst_text_add(out, LINKED_STATE_SHARING ";\n");
  } else {
    kst_text_add(out, "KST_DEVICE void kst_share_state(const kst::slots &s) ");
    write_state_sharing(spec, out);
  }
  kst_text_add(out, "KST_DEVICE void kst_enter(const kst::slots &s) {\n"
                    "  if (kst::thread_index() == 0) kst_share_state(s);\n"
                    "  kst::sync_block();\n}\n");
}

/* Every kind is kst::<kind><type, slot offset, function, parts...>. */
static void write_iterator(const kst_iterator *iterator, kst_text *out) {
  const kst_type *type = iterator->type;
  if (kst_iterator_is_rows(iterator)) kst_text_add(out, "kst::rows<");
  /* kst::shuffle is the exchange between a warp's lanes. */
  const char *name =
      iterator->kind == KST_SHUFFLE ? "shuffled" : kst_iterator_names[iterator->kind];
  kst_text_format(out, "kst::%s<" TYPE ", %zu", name, TYPE_OF(type), iterator->at);
  if (iterator->function) kst_text_format(out, ", kst_function%d", iterator->function->id);
  const kst_field *field = iterator->kind == KST_ZIP ? type->fields : NULL;
  const kst_iterator *part = iterator->offsets ? iterator->offsets : iterator->of;
  for (; part; part = part->next) {
    kst_text_add(out, ", ");
    if (field) {
      kst_text_format(out, "kst::member<" TYPE ", " TYPE ", &" TYPE "::%s, ", TYPE_OF(type),
                      TYPE_OF(field->type), TYPE_OF(type), field->name);
      field++;
    }
    write_iterator(part, out);
    if (field) kst_text_add(out, ">");
  }
  kst_text_add(out, kst_iterator_is_rows(iterator) ? ">>" : ">");
}

static void write_optional(const kst_slot *value, kst_text *out) {
  kst_text_format(out, "kst::optional<" TYPE ", %zu>", TYPE_OF(value->parameter.type), value->at);
}

/* A built-in is kst::built_in::<name><operand, value>. templates/base/several.cuh shows a list. */
static void write_function(const kst_function *function, kst_text *out) {
  if (!function->file) {
    kst_text_format(out, "kst_function%d", function->id);
    return;
  }
  const kst_type *operand = function->signature.operands[0].type;
  kst_text_format(out, "kst::built_in::%s<" TYPE, function->entries[KST_CALL], TYPE_OF(operand));
  if (function->value && function->value->layout == KST_SLOT_VIEW) {
    kst_text_format(out, ", kst::position_view<%zu>", function->value->at);
  } else if (function->value) {
    kst_text_add(out, ", ");
    write_optional(function->value, out);
  }
  if (function->members) kst_text_format(out, ", %d", function->commutative);
  for (size_t i = 0; function->members && i < operand->field_count; i++) {
    kst_text_format(out, ", kst::built_in::aggregate<" TYPE ", ", TYPE_OF(operand));
    write_function(function->members[i], out);
    kst_text_format(out, ", &" TYPE "::%s, " TYPE ">", TYPE_OF(operand), operand->fields[i].name,
                    TYPE_OF(function->folded->fields[i].type));
  }
  kst_text_add(out, ">");
}

static void write_role(const kst_role *role, kst_text *out) {
  if (role->kind == KST_ROLE_FLAG) {
    kst_text_format(out, "  static constexpr bool %s = %d;\n", role->name, role->flag);
    return;
  }
  if (role->kind == KST_ROLE_NUMBER) {
    kst_text_format(out, "  static constexpr int %s = %d;\n", role->name, role->number);
    return;
  }
  kst_text_format(out, "  using %s = ", role->name);
  if (!role->type)
    kst_text_add(out, "kst::absent");
  else if (role->kind == KST_ROLE_TYPE)
    kst_text_format(out, TYPE, TYPE_OF(role->type));
  else if (role->kind == KST_ROLE_ITERATOR)
    write_iterator(role->iterator, out);
  else if (role->kind == KST_ROLE_VALUE)
    write_optional(role->value, out);
  else
    write_function(role->function, out);
  kst_text_add(out, ";\n");
}

static void write_segment_indices(const kst_iterator *index, kst_text *out) {
  kst_text_add(
      out,
      "  static KST_DEVICE void tabulate(const kst::slots &s, unsigned warp, unsigned warps) {\n");
  for (; index; index = index->next_segment_index) {
    write_iterator(index, out);
    kst_text_add(out, "::tabulate(s, warp, warps);\n");
  }
  kst_text_add(out, "  }\n");
}

static void write_step(const kst_step *step, kst_text *out) {
  kst_text_format(out, "struct kst_step%d : ", step->number);
  if (step->outer)
    kst_text_format(out, "kst_step%d {\n", step->outer->number);
  else
    kst_text_add(out, "kst_spec {\n");
  for (const kst_role *role = step->view.roles; role; role = role->next) write_role(role, out);
  kst_text_add(out, "};\n");
}

void kst_glue_write_roles_type(const kst_step *step, kst_text *out) {
  if (!step)
    kst_text_add(out, "kst_spec");
  else if (step->adapter.name)
    kst_text_format(out, "kst::%s<kst_step%d>", step->adapter.name, step->number);
  else
    kst_text_format(out, "kst_step%d", step->number);
}

static kst_status write_types_and_functions(const kst_spec *spec, kst_text *out, kst_error *error) {
  for (const kst_type *type = spec->structs; type; type = type->next) {
    if (type->used) kst_struct_write(type, out);
    if (type->used && spec->may_own_structs) kst_layout_write(type, out);
  }
  kst_text_add(out, "namespace kst_user {\n");
  for (const kst_function *function = spec->functions; function; function = function->next)
    if (function->form != KST_OPEN) KST_TRY(write_snippet(spec, function, out, error));
  kst_text_add(out, "}\n");
  for (const kst_function *function = spec->functions; function; function = function->next)
    (function->form == KST_OPEN ? kst_open_glue_write_adapter : write_adapter)(function, out);
  return KST_OK;
}

kst_status kst_glue_write(const kst_spec *spec, kst_text *out, kst_error *error) {
  KST_TRY(write_types_and_functions(spec, out, error));
  kst_text_add(out, "#line 1 \"kstitch glue\"\nstruct kst_spec {\n");
  for (const kst_role *role = spec->roles; role; role = role->next) write_role(role, out);
  if (spec->segment_indices) write_segment_indices(spec->segment_indices, out);
  kst_text_add(out, "};\n");
  for (const kst_step *step = spec->steps; step; step = step->next) write_step(step, out);
  write_enter(spec, out);
  return KST_OK;
}

kst_status kst_glue_write_functions(const kst_spec *spec, kst_text *out, kst_error *error) {
  KST_TRY(write_types_and_functions(spec, out, error));
  kst_text_add(out, "#line 1 \"kstitch glue\"\n");
  for (const kst_function *function = spec->functions; function; function = function->next)
    if (!function->of_step) kst_open_glue_write_definition(function, out);
  if (!may_share_state(spec, true)) return KST_OK;
  kst_text_add(out, LINKED_STATE_SHARING " ");
  write_state_sharing(spec, out);
  return KST_OK;
}

static void write_roles_without_hints(const kst_spec *spec, kst_text *out) {
  for (const kst_role *role = spec->roles; role; role = role->next)
    if (!role->is_hint) write_role(role, out);
}

void kst_glue_write_interface(const kst_spec *spec, kst_text *out) {
  for (const kst_type *type = spec->structs; type; type = type->next)
    if (type->generated) kst_struct_write(type, out);
  for (const kst_function *function = spec->functions; function; function = function->next)
    kst_open_glue_write_adapter(function, out);
  write_roles_without_hints(spec, out);
  for (const kst_step *step = spec->steps; step; step = step->next)
    write_roles_without_hints(&step->view, out);
}
