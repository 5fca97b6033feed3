#include "spec/iterator.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "spec/algorithm.h"
#include "spec/step.h"
#include "spec/structs.h"
#include "templates/base/slots.h"

const char *const kst_iterator_names[KST_ITERATOR_KINDS] = {
    "array", "counting", "constant", "shuffle", "discard", "custom", "segment_index",
    "map",   "zip",      "reverse",  "gather",  "scatter", "view"};

static const char input_kinds[] =
    "a type's name, or one of the keys counting, constant, shuffle, map, zip, gather, reverse, "
    "segment_index, rows and custom";
static const char output_kinds[] =
    "a type's name, or one of the keys map, zip, scatter, reverse, discard and custom";

typedef struct reader {
  kst_spec *spec;
  bool written;
  int depth;
  kst_error *error;
  bool permuted;
  bool rows;      /* under the key rows */
  bool positions; /* of items or rows, so it cannot be rows */
  bool indexed;   /* the offsets of a segment index */
  bool apart;     /* as in kst_role */
  bool leads;     /* it is the lead of kst_axis_rule */
} reader;

static kst_status read_iterator(reader self, kst_node *node, kst_iterator **iterator);

static bool has_rows(reader self) { return self.written ? self.spec->rows : self.rows; }

static bool needs_view(reader self, const kst_iterator *leaf) {
  if (!self.spec->strided || self.positions || self.apart || kst_iterator_is_uniform(leaf))
    return false;
  /* Flattened results with no rows have one axis, which an array's stride serves. */
  return !self.written || self.spec->rows || self.spec->algorithm->axes.kind != KST_FLATTENS;
}

/* Makes `leaf` a view of what it was. The view takes the rows, and what it wraps has none. */
static kst_status wrap_in_view(reader self, kst_iterator *leaf) {
  kst_spec *spec = self.spec;
  kst_iterator *viewed = kst_arena_allocate(&spec->arena, sizeof *viewed);
  if (!viewed) return kst_fail_memory(self.error);
  *viewed = *leaf;
  if (spec->segment_indices == leaf) spec->segment_indices = viewed;
  *leaf = (kst_iterator){KST_VIEW, leaf->key, .written = leaf->written, .type = leaf->type,
                         .of = viewed};
  KST_TRY(kst_spec_reserve(spec, leaf->key, sizeof(kst_view_slot), &leaf->at, self.error));
  kst_slot *viewed_slot = spec->slots[viewed->slot->index];
  viewed_slot->parameter.rows = false;
  const char *name = kst_arena_format(&spec->arena, "%s.view", viewed_slot->parameter.name);
  const kst_slot slot = {
      {name, leaf->type, KST_PARAMETER_SEQUENCE, false, has_rows(self)}, KST_SLOT_VIEW, leaf->at};
  KST_TRY(kst_spec_add_slot(spec, slot, &leaf->slot, self.error));
  viewed_slot->view = leaf->slot;
  return KST_OK;
}

static kst_status make_array(reader self, kst_iterator *array) {
  KST_TRY(kst_spec_reserve(self.spec, array->key, sizeof(kst_array_slot), &array->at, self.error));
  kst_parameter parameter = {array->key, array->type,
                             array->written ? KST_PARAMETER_OUTPUT : KST_PARAMETER_INPUT, true,
                             has_rows(self)};
  kst_slot slot = {parameter, KST_SLOT_ARRAY, array->at, .permuted = self.permuted};
  return kst_spec_add_slot(self.spec, slot, &array->slot, self.error);
}

/* Comes after an array or a sequence has been read. */
static kst_status finish_leaf(reader self, kst_iterator *leaf) {
  if (!needs_view(self, leaf)) return KST_OK;
  return wrap_in_view(self, leaf);
}

/* An iterator that only counts keeps a base, which the host loop advances, before its values. */
static kst_status read_sequence(reader self, kst_node *node, kst_iterator *sequence) {
  kst_node *type = node;
  if (sequence->kind == KST_CUSTOM) {
    KST_TRY(kst_node_require(node, "type", "the type of its items", &type, self.error));
    KST_TRY(
        kst_function_read_iterator(self.spec, node, self.written, &sequence->function, self.error));
  }
  KST_TRY(kst_read_type(self.spec, type, &sequence->type, self.error));
  if (sequence->function) sequence->function->signature.result = sequence->type;
  bool counting = sequence->kind == KST_COUNTING, constant = sequence->kind == KST_CONSTANT;
  if (counting && (!kst_type_is_real(sequence->type) || sequence->type->kind == KST_TYPE_BOOL))
    return kst_fail_at(self.error, KST_INVALID, node->key, "counts in integers or floats, not %s",
                       sequence->type->name);

  size_t bytes = counting ? sizeof(kst_counting_slot)
                          : sizeof(int64_t) + (constant ? sequence->type->size : 0);
  KST_TRY(kst_spec_reserve(self.spec, node->key, bytes, &sequence->at, self.error));
  kst_slot slot = {{node->key, sequence->type, KST_PARAMETER_SEQUENCE, constant, has_rows(self)},
                   counting || constant ? KST_SLOT_VALUE : KST_SLOT_NONE,
                   sequence->at + offsetof(kst_counting_slot, start)};
  KST_TRY(kst_spec_add_slot(self.spec, slot, &sequence->slot, self.error));
  if (!counting) return KST_OK;
  /* An integer's step is signed, so that unsigned types can count down. */
  kst_slot step = {
      {kst_arena_format(&self.spec->arena, "%s.step", node->key),
       kst_type_scalar(kst_type_is_integer(sequence->type) ? KST_TYPE_INT : KST_TYPE_FLOAT, 8),
       KST_PARAMETER_VALUE, false},
      KST_SLOT_VALUE,
      sequence->at + offsetof(kst_counting_slot, step)};
  return kst_spec_add_slot(self.spec, step, &sequence->step, self.error);
}

static kst_status read_wrapped(reader self, kst_node *node, const char *name,
                               kst_iterator **wrapped) {
  kst_node *child = NULL;
  KST_TRY(
      kst_node_require(node, name, self.written ? output_kinds : input_kinds, &child, self.error));
  return read_iterator(self, child, wrapped);
}

static kst_status sign_map(kst_iterator *map, const kst_type *operand, const kst_type *wanted,
                           kst_error *error) {
  const kst_type *to = kst_function_choose_result(map->function, wanted, kst_type_common(operand));
  return kst_function_sign(map->function, (kst_signature){to, {{"x", operand}}}, error);
}

static kst_status read_map(reader self, kst_node *node, kst_iterator *map) {
  KST_TRY(read_wrapped(self, node, "of", &map->of));
  KST_TRY(kst_function_read(self.spec, node, &map->function, self.error));
  if (self.written) return KST_OK;
  KST_TRY(sign_map(map, map->of->type, NULL, self.error));
  map->type = map->function->to;
  return KST_OK;
}

const kst_iterator *kst_iterator_permuted(const kst_iterator *iterator) {
  while (iterator->kind >= KST_REVERSE) iterator = iterator->of;
  return iterator;
}

kst_status kst_iterator_own_type(kst_spec *spec, const kst_iterator *iterator,
                                 const kst_type **type, kst_error *error) {
  iterator = kst_iterator_permuted(iterator);
  *type = iterator->type;
  if (*type || iterator->kind != KST_ZIP) return KST_OK;
  kst_field *fields = kst_arena_allocate(&spec->arena, KST_MAX_ENTRIES * sizeof *fields);
  if (!fields) return kst_fail_memory(error);
  size_t count = 0;
  for (const kst_iterator *member = iterator->of; member; member = member->next) {
    fields[count].name = member->field;
    KST_TRY(kst_iterator_own_type(spec, member, &fields[count].type, error));
    if (!fields[count++].type) return KST_OK;
  }
  return kst_struct_generate(spec, iterator->key, fields, count, type, error);
}

static kst_status read_zip(reader self, kst_node *node, kst_iterator *zip) {
  KST_TRY(kst_node_entries(node, "a list of iterators, or iterators by name", self.error));
  bool listed = kst_node_is_list(node);
  if (listed) KST_TRY(kst_node_members(node, self.error));
  kst_iterator **link = &zip->of;
  for (kst_node *child = node->first; child; child = child->next, link = &(*link)->next) {
    const char *field = child->name;
    if (listed) field = kst_arena_format(&self.spec->arena, "v%s", child->name);
    if (!field) return kst_fail_memory(self.error);
    KST_TRY(kst_check_identifier(child->key, field, self.error));
    KST_TRY(read_iterator(self, child, link));
    (*link)->field = field;
  }
  if (self.written) return KST_OK;
  const kst_type *type = NULL;
  KST_TRY(kst_iterator_own_type(self.spec, zip, &type, self.error));
  zip->type = type;
  return KST_OK;
}

static kst_status check_positions(const kst_iterator *positions, kst_error *error) {
  if (positions->type->kind == KST_TYPE_INT || positions->type->kind == KST_TYPE_UINT)
    return KST_OK;
  return kst_fail_at(error, KST_INVALID, positions->key, "expected integers, not %s",
                     positions->type->name);
}

static kst_status read_shuffle(reader self, kst_node *node, kst_iterator *shuffle) {
  if (self.rows && !self.spec->strided)
    return kst_fail_at(self.error, KST_INVALID, node->key, "has one dimension");
  KST_TRY(kst_read_type(self.spec, node, &shuffle->type, self.error));
  KST_TRY(check_positions(shuffle, self.error));
  KST_TRY(
      kst_spec_reserve(self.spec, node->key, sizeof(kst_shuffle_slot), &shuffle->at, self.error));
  self.spec->shuffles = true;
  kst_slot seed = {{node->key, kst_type_scalar(KST_TYPE_UINT, 8), KST_PARAMETER_SEQUENCE},
                   KST_SLOT_VALUE,
                   shuffle->at + offsetof(kst_shuffle_slot, seed)};
  return kst_spec_add_slot(self.spec, seed, &shuffle->slot, self.error);
}

/* Reversing, gathering and scattering each keep one word: how many items they wrap. */
static kst_status read_permutation(reader self, kst_node *node, kst_iterator *permutation) {
  KST_TRY(kst_spec_reserve(self.spec, node->key, sizeof(int64_t), &permutation->at, self.error));
  reader inner = self;
  inner.permuted = true;
  if (permutation->kind == KST_REVERSE) {
    KST_TRY(read_iterator(inner, node, &permutation->of));
  } else {
    KST_TRY(read_wrapped(inner, node, "of", &permutation->of));
    self.permuted |= self.written; /* a scatter reads its index after other outputs are written */
    self.written = false;
    self.positions = true;
    KST_TRY(read_wrapped(self, node, "index", &permutation->of->next));
    KST_TRY(check_positions(permutation->of->next, self.error));
  }
  permutation->type = permutation->of->type;
  return KST_OK;
}

static kst_status read_segment_index(reader self, kst_node *node, kst_iterator *index) {
  if (self.indexed)
    return kst_fail_at(self.error, KST_INVALID, node->key,
                       "cannot be part of another's offsets; write those to an array first");
  self.indexed = self.positions = self.permuted = true;
  KST_TRY(read_wrapped(self, node, "offsets", &index->offsets));
  KST_TRY(check_positions(index->offsets, self.error));
  index->type = kst_type_scalar(KST_TYPE_INT, 8);
  index->next_segment_index = self.spec->segment_indices;
  self.spec->segment_indices = index;
  KST_TRY(kst_spec_reserve(self.spec, node->key, sizeof(kst_segment_index_slot), &index->at,
                           self.error));
  return kst_spec_add_slot(self.spec,
                           (kst_slot){{node->key, index->type, KST_PARAMETER_SEQUENCE, true}},
                           &index->slot, self.error);
}

static bool can_have_rows(reader self) {
  return self.spec->takes_rows && !self.positions && !self.apart && !self.leads;
}

static kst_status check_mark(reader self, const kst_node *node) {
  const char *problem = NULL;
  if (self.spec->row_rule == KST_ROWS_AS_MARKED) {
    if (self.written && !self.spec->rows)
      problem = "an output takes rows only if an input gives them";
    if (self.leads) problem = "it must have one dimension";
    if (!self.spec->takes_rows) problem = "this algorithm takes one dimension, not rows";
  } else if (self.apart) {
    problem = "it must have one dimension";
  }
  if (self.positions)
    problem = "positions have one dimension, and so do keys and flags; flatten this array";
  return problem ? kst_fail_at(self.error, KST_INVALID, node->key, "%s", problem) : KST_OK;
}

/* Replaces `*node`, if it is {rows: X}, by X. An array keeps the outer key as its name. */
static kst_status enter_mark(reader self, kst_node **node, bool *marked) {
  kst_node *rows = (*node)->count == 1 ? kst_node_child(*node, "rows") : NULL;
  *marked = rows;
  if (!rows) return KST_OK;
  KST_TRY(check_mark(self, *node));
  *node = rows;
  return KST_OK;
}

/* For an array or a sequence. What an output gets follows from the inputs. */
static void decide_rows(reader *self, kst_iterator *leaf, bool marked) {
  kst_spec *spec = self->spec;
  if (self->written) return;
  leaf->marked = marked && spec->shaped;
  spec->has_marks |= marked;
  bool can_take_any = leaf->kind == KST_ARRAY || needs_view(*self, leaf);
  self->rows = marked || (spec->row_rule == KST_ROWS_EVERYWHERE && can_take_any);
  if (spec->row_rule != KST_ROWS_AS_MARKED)
    self->rows &= spec->row_rule != KST_ROWS_NOWHERE && can_have_rows(*self);
  spec->rows |= self->rows;
}

static bool suits(kst_iterator_kind kind, bool written) {
  if (written)
    return kind != KST_COUNTING && kind != KST_CONSTANT && kind != KST_GATHER &&
           kind != KST_SEGMENT_INDEX && kind != KST_SHUFFLE;
  return kind != KST_DISCARD && kind != KST_SCATTER;
}

static bool is_lent(const kst_node *node) { return node->loan && node->loan->iterator; }

bool kst_iterator_holds_rows(const kst_iterator *iterator) {
  bool rows = kst_iterator_is_rows(iterator);
  for (const kst_iterator *part = iterator->of; part; part = part->next)
    rows |= kst_iterator_holds_rows(part);
  return rows;
}

/* A step's copy shares the slots of the outer algorithm's iterator. */
static kst_status borrow(reader self, const kst_node *node, kst_iterator *copy) {
  *copy = *node->loan->iterator;
  copy->next = NULL;
  self.spec->rows |= kst_iterator_holds_rows(copy);
  return kst_spec_add_number(self.spec, node->key, false, &copy->lent_count, self.error);
}

static kst_status read_iterator(reader self, kst_node *node, kst_iterator **iterator) {
  if (++self.depth > KST_MAX_DEPTH)
    return kst_fail_at(self.error, KST_LIMIT, node->key, "iterators are nested more than %d deep",
                       KST_MAX_DEPTH);
  kst_iterator *made = *iterator = kst_arena_allocate(&self.spec->arena, sizeof *made);
  if (!made) return kst_fail_memory(self.error);
  if (is_lent(node)) return borrow(self, node, made);
  *made = (kst_iterator){KST_ARRAY, node->key, .written = self.written};
  bool marked = false;
  KST_TRY(enter_mark(self, &node, &marked));
  if (node->text) {
    KST_TRY(kst_read_type(self.spec, node, &made->type, self.error));
    decide_rows(&self, made, marked);
    KST_TRY(make_array(self, made));
    return finish_leaf(self, made);
  }

  kst_node *body = NULL;
  while (!body && ++made->kind < KST_VIEW)
    if (suits(made->kind, self.written))
      body = kst_node_child(node, kst_iterator_names[made->kind]);
  if (!body || node->count > 1) {
    const kst_node *stray = node->first->known ? node->first->next : node->first;
    return kst_fail_at(self.error, KST_INVALID, stray->key, "%s; expected %s",
                       body ? "an iterator has one key" : "unknown key",
                       self.written ? output_kinds : input_kinds);
  }
  if (made->kind <= KST_CUSTOM && marked && self.written)
    return kst_fail_at(self.error, KST_INVALID, node->key,
                       "leave this key out: it takes rows as it is");
  /* A strided spec's canonical form marks a segment index whose view has rows. */
  bool takes_mark = made->kind <= (self.spec->strided ? KST_SEGMENT_INDEX : KST_CUSTOM);
  if (marked && !takes_mark)
    return kst_fail_at(self.error, KST_INVALID, body->key,
                       "rows holds a type's name or a sequence; put it inside this iterator");
  self.spec->gathers |= made->kind == KST_GATHER || made->kind == KST_SCATTER;
  self.spec->may_fault |= self.spec->gathers || made->kind == KST_SEGMENT_INDEX;
  if (made->kind <= KST_SEGMENT_INDEX) {
    decide_rows(&self, made, marked);
    if (made->kind == KST_SEGMENT_INDEX)
      KST_TRY(read_segment_index(self, body, made));
    else
      KST_TRY((made->kind == KST_SHUFFLE ? read_shuffle : read_sequence)(self, body, made));
    return finish_leaf(self, made);
  }
  if (made->kind == KST_MAP) return read_map(self, body, made);
  if (made->kind == KST_ZIP) return read_zip(self, body, made);
  return read_permutation(self, body, made);
}

static kst_status send(kst_spec *spec, kst_iterator *output, const kst_type *sent,
                       kst_error *error);

/* A struct's fields go to a zip's members by position. */
static kst_status send_fields(kst_spec *spec, kst_iterator *zip, kst_error *error) {
  const kst_type *sent = zip->type;
  size_t count = 0;
  for (const kst_iterator *member = zip->of; member; member = member->next) count++;
  bool plain = sent->field_count == count && !kst_type_hides_fields(sent);
  for (size_t i = 0; plain && i < count; i++) plain = !sent->fields[i].length;
  if (!plain)
    return kst_fail_at(error, KST_INVALID, zip->key,
                       "a zip of %zu takes a struct of as many plain fields, not %s; use a map",
                       count, sent->name);
  size_t position = 0;
  for (kst_iterator *member = zip->of; member; member = member->next, position++) {
    KST_TRY(kst_type_check_place(sent, member->field, position, zip->key, error));
    KST_TRY(send(spec, member, sent->fields[position].type, error));
  }
  return KST_OK;
}

static kst_status send(kst_spec *spec, kst_iterator *output, const kst_type *sent,
                       kst_error *error) {
  if (output->lent_count) return KST_OK;
  if (!output->of) return kst_type_check_conversion(output->type, sent, output->key, error);
  if (!output->type) output->type = sent;
  if (output->kind == KST_ZIP) return send_fields(spec, output, error);
  if (output->kind != KST_MAP) return send(spec, output->of, sent, error);
  const kst_type *taken = NULL;
  if (!output->function->to) KST_TRY(kst_iterator_own_type(spec, output->of, &taken, error));
  KST_TRY(sign_map(output, sent, taken, error));
  return send(spec, output->of, output->function->to, error);
}

static kst_status add_role(reader self, const char *name, const kst_iterator *iterator) {
  const kst_iterator *leaf = iterator->kind == KST_VIEW ? iterator->of : iterator;
  /* An array of a zip's values has no name in a spec, and can only be the default. */
  bool derived = leaf->kind == KST_ARRAY && leaf->type->generated;
  const kst_role role = {name, KST_ROLE_ITERATOR, derived, .iterator = iterator,
                         .apart = self.apart || self.positions};
  return kst_spec_add_role(self.spec, role, self.error);
}

static kst_status add_input(reader self, kst_node *root, const char *name,
                            const kst_iterator **input) {
  kst_iterator *made = NULL;
  KST_TRY(read_wrapped(self, root, name, &made));
  *input = made;
  return add_role(self, name, made);
}

static bool is_named(const char *role, const char *name) { return role && !strcmp(role, name); }

kst_status kst_spec_add_input(kst_spec *spec, kst_node *root, const char *name,
                              const kst_iterator **input, kst_error *error) {
  const kst_axis_rule *axes = &spec->algorithm->axes;
  const reader self = {spec, .error = error, .apart = is_named(axes->apart, name),
                       .leads = is_named(axes->lead, name)};
  return add_input(self, root, name, input);
}

kst_status kst_spec_add_keys(kst_spec *spec, kst_node *root, const char *name,
                             const kst_iterator **input, kst_error *error) {
  *input = NULL;
  if (!kst_node_child(root, name))
    return kst_spec_add_role(spec, (kst_role){name, KST_ROLE_ITERATOR}, error);
  /* A lead has no rows either, but in a shaped spec it has the shape of the items. */
  if (is_named(spec->algorithm->axes.lead, name))
    return kst_spec_add_input(spec, root, name, input, error);
  return add_input((reader){spec, .error = error, .permuted = true, .positions = true}, root, name,
                   input);
}

kst_status kst_spec_add_positions(kst_spec *spec, kst_node *root, const char *name,
                                  const kst_iterator **input, kst_error *error) {
  KST_TRY(kst_spec_add_keys(spec, root, name, input, error));
  return *input ? check_positions(*input, error) : KST_OK;
}

kst_status kst_output_read(kst_spec *spec, kst_node *root, const char *name, kst_iterator **output,
                           kst_error *error) {
  kst_node *node = kst_node_child(root, name);
  *output = NULL;
  if (!node) return KST_OK;
  reader self = {spec, true, .error = error};
  kst_node *type = node;
  bool marked = false;
  KST_TRY(enter_mark(self, &type, &marked));
  /* A plain array's slot waits for kst_spec_add_output, to lie where the default's would. */
  if (type->text && !is_lent(type)) {
    *output = kst_arena_allocate(&spec->arena, sizeof **output);
    if (!*output) return kst_fail_memory(error);
    return kst_read_type(spec, type, &(*output)->type, error);
  }
  return read_iterator(self, node, output);
}

kst_status kst_spec_add_output(kst_spec *spec, const char *name, const kst_type *sent,
                               const kst_type *fallback, kst_iterator **output, kst_error *error) {
  if (!*output) *output = kst_arena_allocate(&spec->arena, sizeof **output);
  kst_iterator *made = *output;
  if (!made) return kst_fail_memory(error);
  const reader self = {spec, true, .error = error};
  if (made->kind == KST_ARRAY && !made->lent_count) {
    const kst_type *type = made->type ? made->type : fallback;
    *made = (kst_iterator){KST_ARRAY, name, .written = true, .type = type};
    KST_TRY(make_array(self, made));
    KST_TRY(finish_leaf(self, made));
  }
  KST_TRY(send(spec, made, sent, error));
  return add_role(self, name, made);
}

kst_status kst_output_declare(kst_spec *spec, kst_node *root, const char *name,
                              const kst_type *sent, kst_iterator **output, kst_error *error) {
  if (!sent) return kst_spec_add_role(spec, (kst_role){name, KST_ROLE_ITERATOR}, error);
  KST_TRY(kst_output_read(spec, root, name, output, error));
  return kst_spec_add_output(spec, name, sent, sent, output, error);
}

void kst_output_set_single(kst_spec *spec, const kst_iterator *output) {
  if (output->kind == KST_SCATTER) return; /* its target can have any length */
  if (output->kind == KST_ARRAY) spec->slots[output->slot->index]->parameter.single = true;
  for (const kst_iterator *part = output->of; part; part = part->next)
    kst_output_set_single(spec, part);
}

kst_status kst_output_check_holds(const kst_iterator *output, uint64_t most, kst_error *error) {
  const kst_type *type = output->type;
  uint64_t converted = 0;
  if (type->size >= sizeof most ||
      kst_type_convert(type, &converted, kst_type_scalar(KST_TYPE_UINT, 8), &most, NULL) == KST_OK)
    return KST_OK;
  return kst_fail_at(error, KST_INVALID, output->key,
                     "this run could %s %" PRIu64 ", which does not fit %s; use int64",
                     output->written ? "write" : "give", most, type->name);
}

size_t kst_iterator_bytes(const kst_iterator *iterator) {
  size_t bytes = iterator->kind == KST_ARRAY ? iterator->type->size : 0;
  for (const kst_iterator *part = iterator->of; part; part = part->next)
    bytes += kst_iterator_bytes(part);
  return bytes;
}
