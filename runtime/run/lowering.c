/* Lowering turns arrays of any shape and strides into the counts, widths and lengths that the rest
 * of the engine knows. It copies nothing, and queues nothing of its own:
 *
 *   frame (frame.c) -> arrangement and form (arrangement.c) -> plain arguments and views -> run
 *
 * A plain spec is lowered in the same way when an argument has a layout. It is then its own only
 * form, and its first axis is the chosen one. */
#include "run/lowering.h"

#include <inttypes.h>
#include <string.h>

#include "run/arrangement.h"
#include "run/view.h"

typedef struct lowering {
  const kst_request *given;
  kst_frame frame;
  kst_arrangement arrangement;
  /* An axis that is not chosen has no items, so there are no results. The arguments are then only
   * checked, by measuring a run in which that axis has one. */
  bool is_void;
  bool has_no_segments;     /* that axis is no column, so even an output with no columns is empty */
  uint64_t segments, width; /* the width is 0 with no rows */
  kst_request lowered;
  kst_argument *arguments; /* the same as those of `lowered` */
  kst_view *views;         /* one for each member */
  kst_view *positions;
} lowering;

static kst_argument *add_argument(lowering *self, kst_argument argument) {
  self->arguments[self->lowered.count] = argument;
  return &self->arguments[self->lowered.count++];
}

static uint64_t count_of(const kst_strided *rows) {
  int64_t count = 0;
  if (rows->ndim && rows->shape[0] == KST_UNKNOWN_EXTENT) return KST_UNBOUNDED;
  kst_count_items(rows->shape, rows->ndim, &count);
  return (uint64_t)count;
}

static void set_stride(kst_argument *array, const kst_strided *rows) {
  array->stride = rows->ndim ? rows->strides[0] : 0;
  if (rows->ndim && !rows->strides[0]) array->flags |= KST_ARGUMENT_BROADCAST;
}

/* The member's own argument, less all that says what shape it has. */
static kst_argument bare_argument(const kst_member *member) {
  const kst_argument *given = member->argument;
  if (!given) return (kst_argument){kst_member_parameter(member)->name, .count = KST_UNBOUNDED};
  return (kst_argument){given->name, given->type, given->data, given->count,
                        .flags = given->flags & ~(uint64_t)KST_ARGUMENT_BROADCAST};
}

static kst_status refuse_axes(const char *name, kst_error *error) {
  return kst_fail_at(error, KST_LIMIT, name,
                     "has more than %d axes that cannot be merged; make it contiguous",
                     KST_MAX_VIEW_AXES);
}

static kst_status lower_member(lowering *self, const kst_member *member, kst_view *view,
                               kst_error *error) {
  const kst_slot *slot = kst_form_slot(self->arrangement.spec, member);
  bool is_array = member->leaf->kind == KST_ARRAY;
  kst_strided rows, columns;
  kst_arrangement_apply(&self->arrangement, member, &rows, &columns);
  uint64_t count = count_of(&rows);
  kst_argument own = bare_argument(member);
  if (slot->view) {
    const kst_parameter *parameter = &slot->view->parameter;
    if (is_array ? !kst_view_of_array(&rows, &columns, member->leaf->type->size, view, &own)
                 : !kst_view_of_sequence(&rows, &columns, &view->slot))
      return refuse_axes(own.name, error);
    view->striping = kst_striping_of_rows(&rows, is_array ? member->leaf->type->size : 0);
    add_argument(self, (kst_argument){parameter->name, NULL, view, count,
                                      .width = parameter->rows ? self->width : 0});
  } else {
    own.count = count;
    own.width = slot->parameter.rows ? self->width : 0;
    if (is_array && count) set_stride(&own, &rows);
  }
  if (member->argument || !slot->parameter.required) add_argument(self, own);
  return KST_OK;
}

static kst_status lower_positions(lowering *self, kst_error *error) {
  const kst_slot *slot = self->arrangement.spec->position_view;
  kst_strided rows;
  if (!slot || !kst_arrangement_positions(&self->arrangement, &self->frame, &rows)) return KST_OK;
  if (!kst_view_of_sequence(&rows, &(kst_strided){0}, &self->positions->slot))
    return refuse_axes("input", error);
  add_argument(self, (kst_argument){slot->parameter.name, NULL, self->positions});
  return KST_OK;
}

/* For an array that is no member: offsets, an index, state, scratch or a value on the device. */
static kst_status lower_other_array(lowering *self, const kst_argument *given, kst_error *error) {
  const kst_parameter *parameter = kst_spec_find_parameter(self->frame.spec, given->name);
  kst_strided array, merged = {0};
  KST_TRY(kst_strided_read(given, parameter && parameter->type ? parameter->type->size : 1, &array,
                           error));
  for (int axis = 0; axis < array.ndim; axis++)
    kst_strided_append(&merged, array.shape[axis], array.strides[axis]);
  bool has_positions = parameter && parameter->kind == KST_PARAMETER_INPUT;
  if (has_positions ? array.ndim > 1 : merged.ndim > 1 && count_of(&merged))
    return kst_fail_at(error, KST_INVALID, given->name, "has shape %s, and must %s",
                       kst_spell_shape(&array).text,
                       has_positions ? "have one dimension" : "be contiguous");
  kst_argument *own = add_argument(self, (kst_argument){given->name, given->type, given->data,
                                                        count_of(&merged), .flags = given->flags});
  if (own->count) set_stride(own, &merged);
  return KST_OK;
}

static bool is_member(const kst_frame *frame, const kst_argument *argument) {
  for (size_t i = 0; i < frame->member_count; i++)
    if (frame->members[i].argument == argument) return true;
  return false;
}

/* Whether the frame has used an argument up, as it does "axis" and "keepdims". */
static bool is_about_axes(const lowering *self, const kst_argument *given) {
  const kst_request *request = self->given;
  return (!strcmp(given->name, "axis") || !strcmp(given->name, "keepdims")) &&
         kst_spec_find_parameter(self->frame.spec, given->name) &&
         given == kst_find_argument(request->arguments, request->count, given->name);
}

/* Whatever is unknown or given twice is passed on, for the form to refuse. */
static kst_status lower_others(lowering *self, kst_error *error) {
  for (size_t i = 0; i < self->given->count; i++) {
    const kst_argument *given = &self->given->arguments[i];
    if (is_member(&self->frame, given) || is_about_axes(self, given)) continue;
    const kst_slot *slot =
        (const kst_slot *)kst_spec_find_parameter(self->arrangement.spec, given->name);
    if (slot && slot->layout == KST_SLOT_VIEW)
      return kst_fail_at(error, KST_INVALID, given->name, "the library gives this argument itself");
    if (given->layout)
      KST_TRY(lower_other_array(self, given, error));
    else
      add_argument(self, *given);
  }
  return KST_OK;
}

static kst_status lower(lowering *self, kst_error *error) {
  const kst_frame *frame = &self->frame;
  const kst_arrangement *arrangement = &self->arrangement;
  KST_TRY(kst_arrange(frame, &self->arrangement, error));
  int outer_end = arrangement->outer_end, row_end = arrangement->row_end;
  self->segments = (uint64_t)kst_arrangement_count(arrangement, frame, 0, outer_end);
  self->width = 0;
  if (arrangement->spec->rows)
    self->width = (uint64_t)kst_arrangement_count(arrangement, frame, row_end, frame->axes.ndim);
  self->lowered = (kst_request){kst_plan_form(self->given->plan, arrangement->form),
                                self->given->stream, self->arguments};
  for (size_t i = 0; i < frame->member_count; i++)
    if (!kst_member_is_absent(&frame->members[i]))
      KST_TRY(lower_member(self, &frame->members[i], &self->views[i], error));
  KST_TRY(lower_positions(self, error));
  if (arrangement->form & KST_FORM_SEGMENTED) {
    uint64_t length = (uint64_t)kst_arrangement_count(arrangement, frame, outer_end, row_end);
    add_argument(self, (kst_argument){"length", .count = length});
    add_argument(self, (kst_argument){"segments", .count = self->segments});
  }
  return lower_others(self, error);
}

static bool may_have_rows(const kst_frame *frame, const kst_member *member) {
  if (!frame->spec->shaped) return kst_member_parameter(member)->rows;
  if (member->leaf->written) return kst_frame_output_has_columns(frame, member);
  const char *lead = frame->spec->algorithm->axes.lead;
  return !lead || strcmp(member->role->name, lead) != 0;
}

/* Gives each empty axis that is not chosen one item, in the frame and in its members. */
static void fill_empty_axes(lowering *self) {
  kst_frame *frame = &self->frame;
  for (int axis = 0; axis < frame->axes.ndim; axis++) {
    if (frame->axes.shape[axis] || kst_axis_is_in(frame->chosen, axis)) continue;
    self->is_void = true;
    self->has_no_segments |= frame->spec->shaped && axis < frame->lead_ndim;
    frame->axes.shape[axis] = 1;
    for (size_t i = 0; i < frame->member_count; i++) frame->members[i].axes.shape[axis] = 1;
  }
  if (!self->is_void) return;
  for (size_t i = 0; i < frame->member_count; i++) {
    kst_member *member = &frame->members[i];
    if (member->leaf->kind == KST_ARRAY && member->argument && may_have_rows(frame, member))
      kst_strided_pack(&member->axes, (int64_t)member->leaf->type->size);
  }
  kst_strided_pack(&frame->axes, 1);
}

static kst_status measure_lowered(const lowering *self, const char *name, kst_extent *extent,
                                  kst_error *error) {
  kst_request request = self->lowered;
  request.measured = name;
  request.extent = extent;
  return kst_call_perform(&request, error);
}

/* Turns the extent of a lowered output into the shape that it has in the frame. `shape` is the
 * frame's, with its empty axes. */
static void shape_result(const lowering *self, const kst_member *output, const int64_t *shape,
                         kst_extent *extent) {
  const kst_frame *frame = &self->frame;
  bool is_itemwise = frame->spec->algorithm->axes.kind == KST_ITEMWISE && !frame->rows_are_fixed;
  bool has_columns = kst_frame_output_has_columns(frame, output);
  if (frame->spec->algorithm->axes.has_tables && frame->axes.ndim == 1) return; /* as measured */
  int result_place[KST_MAX_AXES], leading = self->arrangement.leading_axis;
  extent->ndim = leading >= 0;
  for (int axis = 0; axis < frame->axes.ndim; axis++) {
    int64_t own = shape[axis];
    bool exists = has_columns || axis < (frame->spec->shaped ? frame->lead_ndim : 1);
    if (kst_axis_is_in(frame->chosen, axis) && !is_itemwise) {
      bool is_single = kst_member_parameter(output)->single;
      exists = is_single ? frame->keepdims : axis == kst_frame_first_chosen(frame);
      own = is_single ? 1 : (int64_t)(extent->count / self->segments);
    }
    if (axis == leading) {
      extent->shape[0] = own;
      exists = false;
    }
    result_place[axis] = exists ? (int)extent->ndim : -1;
    if (exists) extent->shape[extent->ndim++] = own;
  }
  uint64_t stride = output->leaf->type->size;
  for (int place = frame->axes.ndim - 1; place >= 0; place--) {
    int axis = result_place[self->arrangement.order[place]];
    if (axis < 0) continue;
    extent->strides[axis] = (int64_t)stride;
    stride *= kst_max((uint64_t)extent->shape[axis], 1);
  }
  if (leading >= 0) extent->strides[0] = (int64_t)stride;
  if (self->has_no_segments || (self->is_void && has_columns)) extent->count = 0;
}

/* Measures the output with all outputs left out, so as to tell both shapes. */
static kst_status refuse_output(const lowering *self, const kst_member *output, kst_error *error) {
  const kst_request *given = self->given;
  kst_argument inputs[given->count + 1];
  kst_extent result;
  kst_request request = {given->plan, given->stream, inputs, 0, output->argument->name, &result};
  for (size_t i = 0; i < given->count; i++) {
    const kst_parameter *parameter =
        kst_spec_find_parameter(self->frame.spec, given->arguments[i].name);
    if (!parameter || parameter->kind != KST_PARAMETER_OUTPUT)
      inputs[request.count++] = given->arguments[i];
  }
  kst_strided own;
  KST_TRY(kst_strided_read(output->argument, output->leaf->type->size, &own, error));
  if (kst_lower_and_perform(&request, NULL) != KST_OK)
    return kst_fail_at(error, KST_INVALID, request.measured,
                       "has shape %s, which does not suit an input of shape %s",
                       kst_spell_shape(&own).text, kst_spell_shape(&self->frame.axes).text);
  return kst_fail_at(error, KST_INVALID, request.measured, "has shape %s, and the result has %s",
                     kst_spell_shape(&own).text,
                     kst_spell_tuple(result.shape, (int)result.ndim).text);
}

/* An input of one axis has results of two only if they are a table, which is run as one axis. */
static void flatten_table(const lowering *self, kst_member *output) {
  const kst_strided table = output->axes;
  if (!self->frame.spec->algorithm->axes.has_tables || self->frame.axes.ndim != 1) return;
  if (output->leaf->kind != KST_ARRAY || table.ndim != 2) return;
  kst_strided merged = {0};
  for (int axis = 0; axis < 2; axis++)
    kst_strided_append(&merged, table.shape[axis], table.strides[axis]);
  int64_t count = table.shape[0] * table.shape[1];
  if (merged.ndim > 1 && count) {
    output->axes.ndim = 1;
    output->table_width = table.shape[1];
    output->table_stride = table.strides[1];
    return;
  }
  output->axes = (kst_strided){1, {count}, {merged.ndim ? merged.strides[0] : table.strides[1]}};
}

static kst_status check_tables(const lowering *self, kst_error *error) {
  const kst_frame *frame = &self->frame;
  if (!frame->spec->algorithm->axes.has_tables || frame->axes.ndim != 1) return KST_OK;
  for (const kst_member *output = frame->members; output < frame->members + frame->member_count;
       output++) {
    const kst_layout *given = output->argument ? output->argument->layout : NULL;
    if (!output->leaf->written || !given || given->ndim != 2) continue;
    if (output->argument->flags & KST_ARGUMENT_NEW) continue;
    kst_extent extent;
    KST_TRY(measure_lowered(self, output->argument->name, &extent, error));
    if (extent.ndim != 2 || extent.shape[0] > given->shape[0] || extent.shape[1] != given->shape[1])
      return refuse_output(self, output, error);
  }
  return KST_OK;
}

static bool has_count(const kst_member *output) {
  const kst_argument *given = output->argument;
  return given && (output->leaf->kind == KST_ARRAY || given->count != KST_UNBOUNDED);
}

/* An array with no result axis would be taken as one row, and its items would stay in order. */
static kst_status check_rows_to_move(const kst_frame *frame, const kst_member *output,
                                     kst_error *error) {
  if (!frame->spec->shaped || !output->moves_rows || frame->chosen != 1) return KST_OK;
  if (output->leaf->kind != KST_ARRAY || !kst_frame_output_has_columns(frame, output))
    return KST_OK;
  if (!output->axes.ndim || output->axes.ndim >= frame->axes.ndim) return KST_OK;
  return kst_fail_at(error, KST_INVALID, kst_member_parameter(output)->name,
                     "has shape %s; a scatter or a reversal moves whole rows, so it needs the %d "
                     "axes of the input",
                     kst_spell_shape(&output->axes).text, frame->axes.ndim);
}

static kst_status align_outputs(lowering *self, kst_error *error) {
  kst_frame *frame = &self->frame;
  bool is_itemwise = frame->spec->algorithm->axes.kind == KST_ITEMWISE;
  for (size_t i = 0; i < frame->member_count; i++) {
    kst_member *output = &frame->members[i];
    if (!output->leaf->written) continue;
    flatten_table(self, output);
    KST_TRY(check_rows_to_move(frame, output, error));
    if (!kst_frame_align_output(frame, output)) return refuse_output(self, output, error);
    bool has_own_rows = is_itemwise && frame->axes.ndim && has_count(output) &&
                        output->axes.shape[0] != frame->axes.shape[0];
    frame->rows_are_fixed |= has_own_rows || (output->moves_rows && frame->chosen == 1);
    bool is_flat = __builtin_popcount(frame->chosen) == frame->lead_ndim;
    if (output->moves_rows && frame->chosen != 1 && !is_flat)
      return kst_fail_at(
          error, KST_INVALID, output->role->name,
          "a scatter or a reversal moves whole rows, and so works only along axis 0");
    if (is_itemwise && output->leaf->kind != KST_ARRAY && !frame->rows_are_fixed &&
        frame->axes.ndim)
      output->axes.shape[0] = frame->axes.shape[0];
  }
  return KST_OK;
}

static kst_status count_results(const lowering *self, const kst_member *output, int64_t *results,
                                kst_error *error) {
  const kst_parameter *parameter = kst_member_parameter(output);
  kst_extent extent = {self->segments};
  if (!parameter->single) KST_TRY(measure_lowered(self, parameter->name, &extent, error));
  *results = (int64_t)(extent.count / self->segments);
  return KST_OK;
}

/* The count of a written sequence bounds the first axis of the results. */
static kst_status check_sequence_count(const lowering *self, const kst_member *output,
                                       kst_error *error) {
  int leading = self->arrangement.leading_axis;
  uint64_t needed = (uint64_t)output->axes.shape[leading < 0 ? 0 : leading];
  if (!has_count(output) || output->argument->count >= needed) return KST_OK;
  return kst_fail_at(error, KST_INVALID, output->argument->name,
                     "has a count of %" PRIu64 ", and the result's first axis has %" PRIu64,
                     output->argument->count, needed);
}

/* A written sequence numbers the results in C order. Unless the result axis is the outermost, that
 * takes its extent, which only a lowered run can tell. So the run is then lowered again. */
static kst_status size_written_sequences(lowering *self, kst_error *error) {
  const kst_frame *frame = &self->frame;
  int axis = kst_frame_first_chosen(frame);
  if (self->is_void || !frame->axes.ndim || (axis == 0 && self->segments == 1)) return KST_OK;
  if (frame->spec->algorithm->axes.kind == KST_ITEMWISE) return KST_OK;
  bool is_resized = false;
  for (size_t i = 0; i < frame->member_count; i++) {
    kst_member *output = &frame->members[i];
    if (!output->leaf->written || output->leaf->kind == KST_ARRAY || output->moves_rows) continue;
    if (axis >= 0) {
      int64_t results = 0;
      KST_TRY(count_results(self, output, &results, error));
      kst_frame_size_sequence(frame, output, results);
      is_resized = true;
    }
    KST_TRY(check_sequence_count(self, output, error));
  }
  return is_resized ? lower(self, error) : KST_OK;
}

/* The form refuses an output that is too short, but it would tell only counts. And with several
 * segments, one that is too long would have its results in the wrong places. */
static kst_status check_result_axes(const lowering *self, kst_error *error) {
  const kst_frame *frame = &self->frame;
  int axis = kst_frame_first_chosen(frame);
  for (size_t i = 0; axis >= 0 && i < frame->member_count; i++) {
    const kst_member *output = &frame->members[i];
    if (!output->leaf->written || output->leaf->kind != KST_ARRAY || !output->argument) continue;
    if (output->moves_rows || self->segments == 1) continue;
    int64_t results = 0;
    KST_TRY(count_results(self, output, &results, error));
    if (output->axes.shape[axis] != results) return refuse_output(self, output, error);
  }
  return KST_OK;
}

static const kst_member *find_output(const kst_frame *frame, const char *name) {
  for (size_t i = 0; i < frame->member_count; i++) {
    const kst_member *member = &frame->members[i];
    if (member->leaf->written && !strcmp(kst_member_parameter(member)->name, name)) return member;
  }
  return NULL;
}

/* With no results to write, only an output that has none of the empty axes would need a run. */
static kst_status check_void_run(const lowering *self, kst_error *error) {
  const kst_frame *frame = &self->frame;
  for (size_t i = 0; !self->has_no_segments && i < frame->member_count; i++) {
    const kst_member *output = &frame->members[i];
    if (output->leaf->written && !kst_frame_output_has_columns(frame, output))
      return kst_fail_at(error, KST_INVALID, kst_member_parameter(output)->name,
                         "cannot be written for rows that have no items; leave the rows out");
  }
  kst_extent unused;
  return measure_lowered(self, "scratch", &unused, error);
}

kst_status kst_lower_and_perform(const kst_request *request, kst_error *error) {
  const kst_spec *spec = kst_plan_spec(request->plan);
  if (request->count > KST_MAX_PARAMETERS + 1)
    return kst_fail(error, KST_INVALID, "there are more arguments than the plan takes");
  for (size_t i = 0; i < request->count; i++)
    if (!request->arguments[i].name)
      return kst_fail(error, KST_INVALID, "an argument's name is NULL");
  kst_member members[spec->slot_count];
  kst_view views[spec->slot_count], positions;
  kst_argument arguments[request->count + 2 * spec->slot_count + 3];
  lowering self = {request, .arguments = arguments, .views = views, .positions = &positions};

  KST_TRY(kst_frame_read(spec, request->arguments, request->count, members, &self.frame, error));
  KST_TRY(align_outputs(&self, error));
  const kst_strided whole = self.frame.axes;
  fill_empty_axes(&self);
  KST_TRY(lower(&self, error));
  KST_TRY(size_written_sequences(&self, error));
  KST_TRY(check_result_axes(&self, error));
  KST_TRY(check_tables(&self, error));
  if (!request->extent)
    return self.is_void ? check_void_run(&self, error) : kst_call_perform(&self.lowered, error);

  KST_TRY(measure_lowered(&self, request->measured, request->extent, error));
  const kst_member *output = find_output(&self.frame, request->measured);
  if (output) shape_result(&self, output, whole.shape, request->extent);
  return KST_OK;
}
