/* A program is the traits, the templates, the glue around the snippets, and the kernels. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spec/algorithm.h"
#include "spec/built_in_headers.h"
#include "spec/function.h"
#include "spec/step.h"
#include "spec/structs.h"
#include "stitch/glue.h"
#include "stitch/program.h"
#include "stitch/templates.h"
#include "stitch/tuning.h"

enum {
  MAX_TEMPLATES = 256,
  MAX_SEARCHED_BYTES = 16 << 10 /* of functions, for the words that they mention */
};

typedef struct stitcher {
  kst_text out;
  bool added[MAX_TEMPLATES];
} stitcher;

/* Adds a template once, after those that it includes. */
static void add_template(stitcher *self, const char *name, size_t length) {
  static const char directive[] = "#include \"";
  size_t index = 0;
  const kst_template *file = kst_templates;
  for (; file->name && (strncmp(file->name, name, length) != 0 || file->name[length]); file++)
    index++;
  if (!file->name || index >= MAX_TEMPLATES) {
    kst_text_format(&self->out, "#error no template %.*s\n", (int)length, name);
    return;
  }
  if (self->added[index]) return;
  self->added[index] = true;
  for (const char *at = file->text; (at = strstr(at, directive));) {
    at += strlen(directive);
    add_template(self, at, strcspn(at, "\""));
  }
  kst_text_format(&self->out, "#line 1 \"kstitch%s\"\n", strchr(file->name, '/'));
  /* The directives leave empty lines, so that the others keep their numbers. */
  const char *rest = file->text;
  for (const char *found; (found = strstr(rest, directive)); rest = strchrnul(found, '\n'))
    kst_text_add_bytes(&self->out, rest, (size_t)(found - rest));
  kst_text_add(&self->out, rest);
}

static void add_named_template(stitcher *self, const char *name) {
  add_template(self, name, strlen(name));
}

static void add_built_ins(stitcher *self, const kst_function *function) {
  if (function->file) add_named_template(self, function->file);
  for (size_t i = 0; function->members && i < function->folded->field_count; i++)
    add_built_ins(self, function->members[i]);
}

static void add_built_ins_of_roles(stitcher *self, const kst_spec *spec) {
  for (const kst_role *role = spec->roles; role; role = role->next)
    if (role->kind == KST_ROLE_FUNCTION && role->function) add_built_ins(self, role->function);
}

static bool roles_name(const kst_spec *spec, const char *word) {
  for (const kst_role *role = spec->roles; role; role = role->next)
    if (role->kind == KST_ROLE_TYPE && role->type && strstr(role->type->name, word)) return true;
  return false;
}

/* Whether the word can appear in the glue. The canonical form holds the types that a spec states,
 * and all of users' code, in which ## or a continued line could also make the word. */
static bool may_name(const kst_spec *spec, const char *word) {
  const char *json = spec->json;
  bool found = spec->headers || roles_name(spec, word) || strstr(json, word);
  for (const kst_step *step = spec->steps; step; step = step->next)
    found |= roles_name(&step->view, word);
  return found || strstr(json, "##") || strstr(json, "%:") || strstr(json, "\\\\");
}

/* Defines the macros of templates/base/mentions.cuh. `functions` is the code of a program that has
 * no kernels, and otherwise NULL. */
static void add_mentions(kst_text *out, const kst_spec *spec, const char *functions) {
  /* Pasted tokens can make a word that no text shows, and our headers mention many. */
  bool all = !functions || spec->headers || strlen(functions) > MAX_SEARCHED_BYTES ||
             strstr(functions, "##") || strstr(functions, "%:");
  kst_text_format(out, "#define KST_HAS_KERNELS %d\n#define KST_MENTIONS_ALL %d\n", !functions,
                  all);
  bool trigonometry = may_name(spec, "sin") || may_name(spec, "cos") || may_name(spec, "tan");
  kst_text_format(out,
                  "#define KST_MAY_NAME_HALVES %d\n#define KST_MAY_NAME_COMPLEX %d\n"
                  "#define KST_MAY_NAME_STD %d\n#define KST_MAY_NAME_INT128 %d\n"
                  "#define KST_MAY_NAME_TRIGONOMETRY %d\n",
                  may_name(spec, "float16"), may_name(spec, "complex"), may_name(spec, "std"),
                  may_name(spec, "int128"), trigonometry);
  for (const char *word = functions; !all && *word && !out->failed;) {
    int length = 0;
    while (kst_is_identifier_character(word[length])) length++;
    char line[64];
    bool fits =
        snprintf(line, sizeof line, "#define KST_WORD_%.*s ,\n", length, word) < (int)sizeof line;
    if (length && fits && !strstr(out->data, line)) kst_text_add(out, line);
    word += length ? length : 1;
  }
}

/* What users' code can use. */
static void add_base_templates(stitcher *self, const kst_spec *spec, const kst_target *target) {
  const kst_traits *traits = &target->traits;
  bool simulated = target->code == KST_CODE_SIMULATED;
  kst_text_format(&self->out,
                  "#define KST_SIMULATOR %d\n#define KST_SM %d\n#define KST_HAS_REDUX %d\n"
                  "#define KST_HAS_CP_ASYNC %d\n#define KST_HAS_BULK_COPY %d\n"
                  "#define KST_HAS_INDEPENDENT_THREAD_SCHEDULING %d\n#define KST_SLOT_WORDS %zu\n",
                  simulated, traits->sm, traits->has_redux, traits->has_cp_async,
                  traits->has_bulk_copy, traits->has_independent_thread_scheduling,
                  spec->slot_bytes / sizeof(uint64_t));
  kst_text_format(&self->out, "#define KST_ADDRESSES_SLOTS %d\n", spec->position_view != NULL);
  kst_text_format(&self->out, "#define KST_GATHERS %d\n", spec->gathers);
  add_named_template(self, simulated ? "templates/base/intrinsics_simulator.cuh"
                                     : "templates/base/intrinsics_gpu.cuh");
  add_named_template(self, "templates/base/prelude.cuh");
  for (size_t bit = 0; kst_header_template(bit); bit++)
    if (spec->headers >> bit & 1) add_named_template(self, kst_header_template(bit));
  if (spec->has_stored_types) add_named_template(self, "templates/headers/stored.cuh");
}

/* The glue names the spec's iterators and operators, whichever kernels follow it. */
static void add_glue_templates(stitcher *self, const kst_spec *spec) {
  add_named_template(self, "templates/iterators/iterators.cuh");
  if (spec->rows) add_named_template(self, "templates/warp/rows.cuh");
  if (spec->shuffles) add_named_template(self, "templates/iterators/shuffle.cuh");
  if (spec->strided) add_named_template(self, "templates/iterators/view.cuh");
  if (spec->strided && spec->rows) add_named_template(self, "templates/warp/view_rows.cuh");
  if (spec->segment_indices) add_named_template(self, kst_tabulate_segments_kernel.file);
  add_built_ins_of_roles(self, spec);
  for (const kst_step *step = spec->steps; step; step = step->next)
    add_built_ins_of_roles(self, &step->view);
}

static void add_kernel_templates(stitcher *self, const kst_kernel *kernel) {
  add_named_template(self, kernel->file);
  if (kernel->step && kernel->step->adapter.file)
    add_named_template(self, kernel->step->adapter.file);
}

const kst_label kst_linked_label = {"linked"};

kst_symbol kst_kernel_symbol(const kst_kernel *kernel, const kst_label *label) {
  kst_symbol symbol;
  /* No name in the templates has two underscores there, so no label can make one of theirs. */
  snprintf(symbol.text, sizeof symbol.text, "kst_%s%s%s", kernel->name, *label->text ? "__" : "",
           label->text);
  return symbol;
}

static void add_kernel(kst_text *out, const kst_shape *shape, const kst_label *label) {
  const kst_kernel *kernel = shape->kernel;
  kst_text_format(out, "static_assert(sizeof(%s) == %zu, \"the host has another layout\");\n",
                  kernel->parameters, kernel->parameter_bytes);
  kst_text_format(out, "KST_KERNEL(%s, %d, %d, %s) {\n  kst::await_earlier_kernels();\n",
                  kst_kernel_symbol(kernel, label).text, shape->threads, shape->blocks_per_sm,
                  kernel->parameters);
  if (kernel->step && kernel->step->adapter.may_skip) {
    kst_text_add(out, "  if (");
    kst_glue_write_roles_type(kernel->step, out);
    kst_text_add(out, "::is_skipped(slots)) return;\n");
  }
  kst_text_format(out, "  kst_enter(slots);\n  kst::%s<", kernel->function);
  kst_glue_write_roles_type(kernel->step, out);
  kst_text_format(out, ", %d, %d>(parameters, slots);\n", shape->threads, shape->items);
  kst_text_add(out, "  kst::assert_pending_fault(slots);\n}\n");
}

/* Tunes the kernels of that variant, or all if it is NULL. */
static void tune_variant(const kst_spec *spec, const char *variant, const kst_target *target,
                         kst_tuning *tuning) {
  kst_spec_tune(spec, &target->traits, tuning);
  if (!variant) return;
  int kept = 0;
  for (int i = 0; i < tuning->count; i++)
    if (!strcmp(tuning->shapes[i].kernel->variant, variant))
      tuning->shapes[kept++] = tuning->shapes[i];
  tuning->count = kept;
}

/* One module can serve several functions, and must be linked only once. */
static void add_ltoir(kst_program *program, kst_bytes ltoir) {
  for (size_t i = 0; i < program->ltoir_count; i++)
    if (program->ltoir[i].size == ltoir.size &&
        !memcmp(program->ltoir[i].data, ltoir.data, ltoir.size))
      return;
  program->ltoir[program->ltoir_count++] = ltoir;
}

static kst_status finish(stitcher *self, kst_status status, kst_program *program,
                         kst_error *error) {
  if (status == KST_OK && self->out.failed) status = kst_fail_memory(error);
  if (status == KST_OK)
    program->source = self->out.data;
  else
    free(self->out.data);
  return status;
}

kst_status kst_stitch(const kst_spec *spec, const char *variant, const kst_target *target,
                      kst_program *program, kst_error *error) {
  *program = (kst_program){.fast_math = spec->fast_math,
                           .line_info = spec->line_info,
                           .unfused = spec->linkable || spec->open,
                           .open = spec->open};
  program->only_templates = true;
  for (const kst_function *function = spec->functions; function; function = function->next) {
    program->only_templates &= !function->snippet.text;
    for (size_t i = 0; i < function->ltoir_count; i++) add_ltoir(program, function->ltoir[i]);
  }

  kst_label label = kst_linked_label;
  if (!spec->open && !kst_spec_label(spec, &label)) return kst_fail_memory(error);
  kst_tuning tuning;
  tune_variant(spec, variant, target, &tuning);
  stitcher self = {0};
  add_mentions(&self.out, spec, NULL);
  add_base_templates(&self, spec, target);
  add_glue_templates(&self, spec);
  for (int i = 0; i < tuning.count; i++) add_kernel_templates(&self, tuning.shapes[i].kernel);
  kst_status status = kst_glue_write(spec, &self.out, error);
  for (int i = 0; i < tuning.count; i++) add_kernel(&self.out, &tuning.shapes[i], &label);
  return finish(&self, status, program, error);
}

kst_status kst_stitch_functions(const kst_spec *spec, const char *variant, const kst_target *target,
                                kst_program *program, kst_error *error) {
  const kst_traits *traits = &target->traits;
  *program = (kst_program){.unfused = true, .max_registers = traits->max_regs_per_thread};
  kst_tuning tuning;
  tune_variant(spec, variant, target, &tuning);
  for (int i = 0; i < tuning.count; i++)
    program->max_registers =
        (int)kst_min(program->max_registers, kst_shape_max_registers(&tuning.shapes[i], traits));

  kst_text functions = {0};
  kst_status status = kst_glue_write_functions(spec, &functions, error);
  stitcher self = {.out.failed = functions.failed};
  if (status == KST_OK && !functions.failed) {
    add_mentions(&self.out, spec, functions.data);
    add_base_templates(&self, spec, target);
    add_named_template(&self, "templates/base/core.cuh");
    kst_text_add(&self.out, functions.data);
  }
  free(functions.data);
  return finish(&self, status, program, error);
}

static kst_text describe_interface(const kst_spec *spec, const kst_target *target) {
  kst_text text = {0};
  kst_text_format(&text, "%zu\n", spec->slot_bytes);
  kst_glue_write_interface(spec, &text);
  kst_tuning tuning;
  kst_spec_tune(spec, &target->traits, &tuning);
  for (int i = 0; i < tuning.count; i++) add_kernel(&text, &tuning.shapes[i], &kst_linked_label);
  return text;
}

bool kst_open_spec_fits(const kst_spec *open, const kst_spec *spec, const kst_target *target) {
  kst_text offered = describe_interface(open, target), needed = describe_interface(spec, target);
  bool fits = !offered.failed && !needed.failed && !strcmp(offered.data, needed.data);
  free(offered.data);
  free(needed.data);
  return fits;
}
