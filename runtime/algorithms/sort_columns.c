/* Where a sort keeps its columns. An output array is one of the two sides wherever it can be, so
 * that scratch holds only the other. */
#include <string.h>

#include "algorithms/sorting.h"

enum { ALIGNMENT = 256 };

typedef struct layout {
  kst_call *call;
  kst_sort_parameters *parameters;
  kst_sides sides;
  bool tangled;     /* an output overwrites an input that is not its own column */
  uint64_t scratch; /* the next free address */
  uint64_t lent[2]; /* bytes of each output */
} layout;

static const kst_type *column_type(const kst_sorting *sorting, int column) {
  return column ? sorting->carried : sorting->inputs[0]->type;
}

/* False unless the iterator is an array whose stride suits a column. An output that a measuring
 * call leaves out is taken to be contiguous. */
static bool as_column(kst_call *call, const kst_iterator *iterator, kst_column *column) {
  if (!iterator || iterator->kind != KST_ARRAY) return false;
  const kst_array_slot *array = kst_call_slot(call, iterator->at);
  int64_t stride = array->count ? array->stride : (int64_t)iterator->type->size;
  *column = (kst_column){(char *)array->address, (int32_t)stride};
  return column->stride == stride;
}

/* Whether a column's output can take its items as they are. */
static bool as_side(kst_call *call, const kst_sort_parameters *parameters, int column,
                    kst_column *side) {
  const kst_sorting *sorting = call->spec->form;
  const kst_iterator *output = sorting->outputs[column > 0];
  if (!as_column(call, output, side)) return false;
  if (sorting->positions) return parameters->columns == 2 && output->type->size == 4;
  return output->type == column_type(sorting, column);
}

static bool is_own_column(const layout *self, const kst_slot *output, const kst_slot *input) {
  const kst_sorting *sorting = self->call->spec->form;
  kst_column side;
  for (int column = 0; column < 2; column++)
    if (sorting->inputs[column] && sorting->inputs[column]->slot == input &&
        as_side(self->call, self->parameters, column, &side))
      return sorting->outputs[column]->slot == output;
  return false;
}

/* Arrays that overlap at all have passed the check for work in place, and so start together. */
static kst_status find_tangles(layout *self, kst_error *error) {
  const kst_spec *spec = self->call->spec;
  for (size_t i = 0; i < spec->slot_count; i++) {
    const kst_slot *output = spec->slots[i];
    for (size_t k = 0; output->parameter.kind == KST_OUTPUT_ARRAY && k < spec->slot_count; k++) {
      const kst_slot *input = spec->slots[k];
      if (input->parameter.kind != KST_INPUT_ARRAY) continue;
      const kst_array_slot *written = kst_call_slot(self->call, output->at);
      const kst_array_slot *read = kst_call_slot(self->call, input->at);
      if (written->address != read->address || !written->count || !read->count) continue;
      if (!strncmp(input->parameter.name, "offsets", strlen("offsets")))
        return kst_fail_at(error, KST_INVALID, output->parameter.name,
                           "overlaps %s; give it memory of its own", input->parameter.name);
      self->tangled |= !is_own_column(self, output, input);
    }
  }
  return KST_OK;
}

static kst_column take_scratch(layout *self, const kst_type *type) {
  kst_column column = {(char *)self->scratch, (int32_t)type->size};
  self->scratch += kst_divide_up(self->parameters->count * type->size, ALIGNMENT) * ALIGNMENT;
  return column;
}

/* An output of another type still has bytes, which are free until it is delivered to. */
static bool borrow(layout *self, int column, kst_column *side) {
  const kst_sorting *sorting = self->call->spec->form;
  const kst_type *type = column_type(sorting, column);
  int which = sorting->positions || column;
  const kst_iterator *output = sorting->outputs[which];
  uint64_t count = (uint64_t)self->parameters->count;
  kst_column whole;
  if (as_side(self->call, self->parameters, which, &whole) ||
      !as_column(self->call, output, &whole) || whole.stride != (int32_t)output->type->size ||
      self->lent[which] + type->size > output->type->size ||
      ((uintptr_t)whole.address + self->lent[which] * count) % type->alignment)
    return false;
  *side = (kst_column){(char *)((uintptr_t)whole.address + self->lent[which] * count),
                       (int32_t)type->size};
  self->lent[which] += type->size;
  return true;
}

/* Sets a column's source and sides, and says whether it is staged and whether it is delivered. */
static void place_column(layout *self, int column, unsigned *staged, unsigned *delivered) {
  const kst_sorting *sorting = self->call->spec->form;
  kst_sort_parameters *parameters = self->parameters;
  kst_column *from = &parameters->from[column], own = {0};
  bool counted = sorting->positions && column;
  bool stages =
      !counted && (!as_column(self->call, sorting->inputs[column], from) || self->tangled);
  bool direct = as_side(self->call, parameters, column, &own);

  /* Tangled inputs are staged in scratch; a column sorted in place starts on its output's side. */
  int start = self->sides.start, own_side = direct ? 0 : 1;
  if (start == KST_EITHER_SIDE)
    start = self->tangled && direct;
  else if (stages && self->tangled)
    own_side = !start;
  else if (!stages && !counted && direct && own.address == from->address)
    own_side = start;

  for (int side = 0; side < 2; side++) {
    kst_column *place = &parameters->side[side][column];
    if (side && !self->sides.both && !(stages && start)) continue;
    if (side == own_side && direct)
      *place = own;
    else if (!side || !own_side || !borrow(self, column, place))
      *place = take_scratch(self, column_type(sorting, column));
  }
  if (stages) *from = parameters->side[start][column];
  *staged |= (unsigned)stages << column;
  if (sorting->outputs[column > 0] && (!direct || own_side)) *delivered |= 1U << column;
}

static kst_status copy(kst_call *call, int kernel, kst_sort_parameters *parameters,
                       kst_error *error) {
  const kst_kernel_tuning *shape = &call->loaded->tuning.kernels[kernel];
  uint64_t blocks = kst_divide_up(parameters->count, (uint64_t)shape->threads * shape->items);
  return parameters->copied && blocks ? kst_call_launch(call, kernel, blocks, parameters, error)
                                      : KST_OK;
}

kst_status kst_sort_begin(kst_call *call, kst_sort_parameters *parameters, kst_sides sides,
                          kst_needs needs, kst_error *error) {
  const kst_sorting *sorting = call->spec->form;
  /* A small chunk splits positions early, as it does all other work. */
  uint32_t bits = (uint32_t)kst_min(32, 65 - __builtin_clzll(call->loaded->chunk));
  bool split = sorting->positions && parameters->count > 1LL << bits;
  parameters->columns = 1 + !!sorting->carried + split;
  parameters->from[1].mask = UINT32_MAX >> (32 - bits);
  parameters->from[2] = (kst_column){.shift = bits, .mask = UINT32_MAX};

  layout self = {call, parameters, sides};
  KST_TRY(find_tangles(&self, error));
  uint64_t own_bytes = kst_divide_up(needs.scratch_bytes, ALIGNMENT) * ALIGNMENT;
  unsigned staged = 0, delivered = 0;
  /* Once for the size, and once for the addresses. */
  for (int reserved = 0; reserved < 2; reserved++) {
    self.scratch = own_bytes + (reserved ? call->visit.scratch : 0);
    self.lent[0] = self.lent[1] = 0;
    for (int column = 0; column < (int)parameters->columns; column++)
      place_column(&self, column, &staged, &delivered);
    needs.scratch_bytes = self.scratch;
    if (!reserved) KST_TRY(kst_call_reserve(call, needs, error));
    if (call->extent) return KST_OK;
  }
  parameters->copied = staged;
  KST_TRY(copy(call, KST_SORT_STAGE, parameters, error));
  parameters->copied = delivered;
  return KST_OK;
}

kst_status kst_sort_end(kst_call *call, kst_sort_parameters *parameters, kst_error *error) {
  return copy(call, KST_SORT_DELIVER, parameters, error);
}
