/* Where a sort keeps its columns. Passes move them between two buffers. An output array is one of
 * the two wherever it can be, so that scratch holds only the other. An input that is no array is
 * first staged in a buffer, and an output that is no buffer has the result delivered to it.
 *
 * A zip or a map cannot hold data between passes, so such an output would need two copies in
 * scratch. A large sort then goes in pieces, each half as long as the one before, and one last
 * merge writes the outputs. A piece's second buffer is the room of those that come after it:
 *
 *   scratch, in 16 units   0 1 2 3 4 5 6 7 8 9 a b c d e f
 *   piece 1                A A A A A A A A . . . . . . . .    a dot is its second buffer
 *   piece 2                                B B B B . . . .
 *   piece 3                                        C C . .
 *   piece 4                                            D .
 *
 * No input is overwritten before it has been read, and every region is taken before any launch. */
#include "algorithms/sort/sorting.h"

enum {
  REGION_ALIGNMENT = 256,
  PIECE_UNITS = (1 << KST_WAYS) - 1,
  SMALL_BYTES = 32 << 20 /* of scratch, which are not worth the launches of pieces */
};

static kst_demand tune_copy(const kst_spec *spec, const kst_traits *traits) {
  (void)traits;
  const kst_sorting *sorting = spec->config;
  /* Merge sort hardly ever copies plain arrays, so there this kernel is kept short. */
  bool rare = !sorting->radix && !sorting->segmented && !sorting->pieces &&
              sorting->inputs[0]->kind == KST_ARRAY &&
              (!sorting->inputs[1] || sorting->inputs[1]->kind == KST_ARRAY);
  size_t widest = kst_sort_widest(sorting);
  return (kst_demand){.threads = 256,
                      .items = kst_items_within(32, widest, rare ? 1 : 4),
                      .registers = 56 + widest / 2};
}

const kst_kernel kst_sort_copy = {.name = "sort_copy",
                                  .variant = "copy",
                                  .file = "templates/algorithms/sort/columns.cuh",
                                  .function = "sort::sort_copy",
                                  KST_PARAMETERS(kst_sort_copy_parameters),
                                  .tune = tune_copy};

static const kst_type *column_type(const kst_sorting *sorting, int column) {
  return column == KST_ITEM_COLUMN ? sorting->inputs[0]->type : sorting->carried;
}

static bool holds_positions(const kst_sorting *sorting, int column) {
  return sorting->positions && column != KST_ITEM_COLUMN;
}

static unsigned staging_flag(int column) {
  return column == KST_ITEM_COLUMN ? KST_STAGE_ITEMS : KST_STAGE_VALUES;
}

static unsigned delivery_flag(int column) {
  return column == KST_ITEM_COLUMN ? KST_DELIVER_ITEMS : KST_DELIVER_VALUES;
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
static bool as_buffer(kst_call *call, const kst_piece *whole, int column, kst_column *buffer) {
  const kst_sorting *sorting = call->spec->config;
  const kst_iterator *output = sorting->outputs[column != KST_ITEM_COLUMN];
  if (!as_column(call, output, buffer)) return false;
  if (kst_sort_counts_in_segments(sorting)) return false;
  if (sorting->positions) return whole->columns == 2 && output->type->size == 4;
  return output->type == column_type(sorting, column);
}

/* Whether the two arrays are the input of one column and its buffer. */
static bool are_one_column(kst_call *call, const kst_piece *whole, const kst_slot *output,
                           const kst_slot *input) {
  const kst_sorting *sorting = call->spec->config;
  kst_column buffer;
  for (int column = 0; column < 2; column++)
    if (sorting->inputs[column] && sorting->inputs[column]->slot == input &&
        as_buffer(call, whole, column, &buffer))
      return sorting->outputs[column]->slot == output;
  return false;
}

/* Whether an output overwrites an input. With `whole`, one that is its own column does not count.
 * Arrays that overlap at all must pass the check for work in place, and so start together. */
static bool overwrites(kst_call *call, const kst_piece *whole) {
  const kst_spec *spec = call->spec;
  for (size_t i = 0; i < spec->slot_count; i++) {
    const kst_slot *output = spec->slots[i];
    if (output->parameter.kind != KST_PARAMETER_OUTPUT) continue;
    for (size_t k = 0; k < spec->slot_count; k++) {
      const kst_slot *input = spec->slots[k];
      if (input->parameter.kind != KST_PARAMETER_INPUT) continue;
      const kst_array_slot *written = kst_call_slot(call, output->at);
      const kst_array_slot *read = kst_call_slot(call, input->at);
      if (written->address != read->address || !written->count || !read->count) continue;
      if (!whole || !are_one_column(call, whole, output, input)) return true;
    }
  }
  return false;
}

bool kst_sort_is_in_place(kst_call *call) { return overwrites(call, NULL); }

/* A layout in the making. */
typedef struct planner {
  kst_call *call;
  const kst_sort_method *method;
  bool spoils_inputs; /* an output overwrites an input that is not its own column */
  uint64_t lent[2];   /* bytes of each output's items */
  kst_sort_layout *layout;
} planner;

static void put_in_scratch(planner *self, int buffer, int column, uint64_t count) {
  size_t size = column_type(self->call->spec->config, column)->size;
  kst_piece *whole = &self->layout->whole;
  whole->buffer[buffer][column] =
      (kst_column){.stride = (int32_t)size, .shift = whole->from[column].shift};
  self->layout->scratch_bytes[buffer][column] = count * size;
}

/* An output of another type still has bytes, which are free until it is delivered to. */
static bool borrow(planner *self, int column, kst_column *buffer) {
  const kst_sorting *sorting = self->call->spec->config;
  const kst_piece *whole = &self->layout->whole;
  const kst_type *type = column_type(sorting, column);
  int which = sorting->positions || column != KST_ITEM_COLUMN;
  const kst_iterator *output = sorting->outputs[which];
  kst_column lender;
  if (as_buffer(self->call, whole, which, &lender) || !as_column(self->call, output, &lender))
    return false;
  uint64_t lent = self->lent[which];
  bool has_room = lent + type->size <= output->type->size;
  bool is_aligned = (lent | output->type->alignment) % type->alignment == 0;
  if (!has_room || !is_aligned) return false;

  uintptr_t start = (uintptr_t)lender.address;
  if (lender.stride == (int32_t)output->type->size)
    *buffer = (kst_column){(char *)(start + lent * whole->count), (int32_t)type->size};
  else
    *buffer = (kst_column){(char *)(start + lent), lender.stride};
  self->lent[which] += type->size;
  return true;
}

/* An algorithm that sorts in a step can lend memory that it will write only later. */
static bool take_spare(planner *self, int column, kst_column *buffer) {
  const kst_sorting *sorting = self->call->spec->config;
  if (!sorting->spares[0]) return false;
  const kst_argument *spare = kst_call_argument(self->call, sorting->spares[column]);
  if (!spare || !spare->count) return false;
  *buffer = (kst_column){kst_pointer_to(spare->count), (int32_t)column_type(sorting, column)->size};
  return true;
}

/* Sets a column's source and buffers, and says whether it is staged and whether it is delivered. */
static void place_column(planner *self, int column) {
  const kst_sorting *sorting = self->call->spec->config;
  kst_sort_layout *layout = self->layout;
  kst_piece *whole = &layout->whole;
  kst_column *from = &whole->from[column], output = {0};
  bool is_read = !holds_positions(sorting, column);
  bool is_staged =
      is_read && (!as_column(self->call, sorting->inputs[column], from) || self->spoils_inputs);
  bool output_is_buffer = as_buffer(self->call, whole, column, &output);

  /* An input that could be spoiled is staged in scratch. A column that is sorted in place starts in
   * the buffer that is its output. */
  int start = self->method->start, outputs_buffer = output_is_buffer ? 0 : 1;
  if (start == KST_EITHER_BUFFER)
    start = self->spoils_inputs && output_is_buffer;
  else if (is_staged && self->spoils_inputs)
    outputs_buffer = !start;
  else if (is_read && !is_staged && output_is_buffer && output.address == from->address)
    outputs_buffer = start;

  int buffers = self->method->uses_both_buffers || (is_staged && start == 1) ? 2 : 1;
  for (int buffer = 0; buffer < buffers; buffer++) {
    kst_column *place = &whole->buffer[buffer][column];
    bool may_borrow = buffer == 1 && outputs_buffer == 1;
    if (buffer == outputs_buffer && output_is_buffer) {
      *place = output;
      continue;
    }
    bool is_lent = may_borrow ? borrow(self, column, place)
                              : output_is_buffer && take_spare(self, column, place);
    if (!is_lent) put_in_scratch(self, buffer, column, whole->count);
  }
  if (is_staged) {
    layout->staged |= staging_flag(column);
    layout->staging_buffer[column] = start;
  }
  bool has_output = sorting->outputs[column != KST_ITEM_COLUMN];
  bool ends_in_output = output_is_buffer && outputs_buffer == 0;
  if (has_output && !ends_in_output) layout->delivered |= delivery_flag(column);
}

static uint64_t scratch_bytes(const kst_sort_layout *layout) {
  uint64_t bytes = 0;
  for (int buffer = 0; buffer < 2; buffer++)
    for (int column = 0; column < KST_COLUMNS; column++)
      bytes += kst_round_up(layout->scratch_bytes[buffer][column], REGION_ALIGNMENT);
  return bytes;
}

/* A small chunk makes pieces early, as it does all other work. */
static uint64_t small_bytes(const kst_call *call) {
  return kst_min(SMALL_BYTES, call->loaded->chunk);
}

bool kst_sort_stays_whole(const kst_call *call, uint64_t count) {
  const kst_sorting *sorting = call->spec->config;
  uint64_t bytes = count * (kst_sort_item_bytes(sorting) + kst_sort_value_bytes(sorting));
  return bytes <= small_bytes(call) / 2;
}

/* The most scratch that the columns may take whole. argsort's data is its items and its output. */
static uint64_t allowance(const kst_call *call, const kst_piece *whole) {
  const kst_sorting *sorting = call->spec->config;
  uint64_t carried = (whole->columns - 1) * kst_sort_value_bytes(sorting);
  if (sorting->positions) carried = kst_max(carried, sorting->outputs[1]->type->size);
  uint64_t bytes = whole->count * (kst_sort_item_bytes(sorting) + carried);
  return bytes + bytes / PIECE_UNITS + small_bytes(call);
}

/* The whole input, with no place yet for any column. */
static kst_piece describe_input(const kst_call *call, const kst_sort_job *job) {
  const kst_sorting *sorting = call->spec->config;
  kst_piece whole = {.count = job->counts.items, .columns = sorting->carried ? 2 : 1};
  /* A small chunk splits positions early too. */
  uint32_t low_bits = (uint32_t)kst_min(32, 65 - __builtin_clzll(call->loaded->chunk));
  if (sorting->positions && whole.count > 1LL << low_bits) whole.columns = KST_COLUMNS;
  whole.from[KST_VALUE_COLUMN].mask = UINT32_MAX >> (32 - low_bits);
  whole.from[KST_HIGH_COLUMN] = (kst_column){.shift = low_bits, .mask = UINT32_MAX};
  return whole;
}

static void plan_layout(kst_call *call, const kst_sort_job *job, const kst_piece *input,
                        bool spoils_inputs, kst_sort_layout *layout) {
  const kst_sorting *sorting = call->spec->config;
  planner self = {call, &job->method, spoils_inputs, .layout = layout};
  *layout = (kst_sort_layout){.whole = *input};
  for (int column = 0; column < (int)input->columns; column++) place_column(&self, column);
  if (!sorting->pieces || kst_sort_stays_whole(call, input->count)) return;
  if (scratch_bytes(layout) <= allowance(call, input)) return;

  uint64_t tile = (uint64_t)kst_merge_tile(call, job);
  uint64_t unit_tiles = kst_divide_up(input->count, PIECE_UNITS * tile);
  *layout = (kst_sort_layout){.whole = *input};
  layout->first_piece_tiles = (int64_t)unit_tiles << (KST_WAYS - 1);
  for (int column = 0; column < (int)input->columns; column++)
    put_in_scratch(&self, 0, column, (PIECE_UNITS + 1) * unit_tiles * tile);
}

void kst_sort_columns_size(kst_call *call, kst_sort_job *job) {
  kst_sort_layout *layout = &job->layout;
  const kst_piece input = describe_input(call, job);
  bool spoils_inputs = overwrites(call, &input);
  plan_layout(call, job, &input, spoils_inputs, layout);
  bool joins = layout->first_piece_tiles;
  if (layout->staged || layout->delivered || joins) kst_call_choose(call, &kst_sort_copy);

  /* The caller's own scratch must also serve if the arrays overlap in the other way. Those of a
   * step always overlap alike. */
  uint64_t spare_bytes = 0;
  if (kst_call_needs_worst_case(call) && !call->spec->step) {
    kst_sort_layout other;
    plan_layout(call, job, &input, !spoils_inputs, &other);
    spare_bytes = kst_max(scratch_bytes(&other), scratch_bytes(layout)) - scratch_bytes(layout);
    joins |= other.first_piece_tiles != 0;
  }
  if (joins) kst_join_pieces_size(call, job);
  for (int buffer = 0; buffer < 2; buffer++) {
    for (int column = 0; column < KST_COLUMNS; column++) {
      uint64_t bytes = kst_round_up(layout->scratch_bytes[buffer][column], REGION_ALIGNMENT);
      if (bytes) kst_call_add_scratch(call, &layout->whole.buffer[buffer][column].address, bytes);
    }
  }
  if (spare_bytes) kst_call_add_scratch(call, &job->spare_scratch, spare_bytes);
}

static kst_status copy(kst_call *call, const kst_piece *piece, const kst_column *columns,
                       unsigned copies, kst_error *error) {
  if (!copies || !piece->count) return KST_OK;
  kst_sort_copy_parameters parameters = {
      {columns[0], columns[1], columns[2]}, piece->base, piece->count, copies};
  uint64_t tile = kst_shape_tile(kst_call_shape(call, &kst_sort_copy));
  return kst_call_launch(call, &kst_sort_copy, kst_divide_up(piece->count, tile), &parameters,
                         error);
}

static kst_column moved_on(kst_column column, int64_t items) {
  column.address = (char *)((uintptr_t)column.address + items * column.stride);
  return column;
}

/* Sorts `length` items from `base`, or as many as there are, to the same place in buffer 0. */
static kst_status sort_piece(kst_call *call, kst_sort_job *job, int64_t base, int64_t length,
                             kst_error *error) {
  const kst_sorting *sorting = call->spec->config;
  kst_piece piece = job->layout.whole;
  piece.base = base;
  piece.count = (int64_t)kst_min(length, job->counts.items - base);
  unsigned staged = 0;
  for (int column = 0; column < (int)piece.columns; column++) {
    piece.buffer[0][column] = moved_on(piece.buffer[0][column], base);
    piece.buffer[1][column] = moved_on(piece.buffer[0][column], length);
    kst_column *from = &piece.from[column];
    if (holds_positions(sorting, column)) continue;
    if (as_column(call, sorting->inputs[column], from)) {
      *from = moved_on(*from, base);
    } else {
      *from = piece.buffer[job->method.start == 1][column];
      staged |= staging_flag(column);
    }
  }
  KST_TRY(copy(call, &piece, piece.from, staged, error));
  return job->method.sort(call, job, &piece, error);
}

/* The outputs are only written, by one last merge, after all the inputs are read. */
static kst_status sort_in_pieces(kst_call *call, kst_sort_job *job, kst_error *error) {
  int64_t length = job->layout.first_piece_tiles * job->merging.tile;
  for (int64_t base = 0; base < job->counts.items; base += length, length /= 2) {
    assert(length >= job->merging.tile);
    KST_TRY(sort_piece(call, job, base, length, error));
  }
  return kst_join_pieces_launch(call, job, error);
}

kst_status kst_sort_columns_launch(kst_call *call, kst_sort_job *job, kst_error *error) {
  kst_sort_layout *layout = &job->layout;
  if (layout->first_piece_tiles) return sort_in_pieces(call, job, error);
  kst_piece *whole = &layout->whole;
  for (int column = 0; column < 2; column++)
    if (layout->staged & staging_flag(column))
      whole->from[column] = whole->buffer[layout->staging_buffer[column]][column];
  KST_TRY(copy(call, whole, whole->from, layout->staged, error));
  KST_TRY(job->method.sort(call, job, whole, error));
  return copy(call, whole, whole->buffer[0], layout->delivered, error);
}
