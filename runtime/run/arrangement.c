/* Kernels are fastest when neighbouring lanes read neighbouring bytes. So the axes are put in the
 * order of the largest array's strides, as far as the algorithm allows, and the axes that lie
 * inside all the chosen ones become columns. For a sum over axis 1 of shape (8, 100, 30):
 *
 *   strides, in items    outer    chosen    columns    runs as
 *   (3000, 30, 1)        0        1         2          8 segments of 100 rows of 30
 *   (1, 240, 8)                   1         2, 0       one segment of 100 rows of 240
 *   (100, 1, 800)        2, 0     1                    240 segments of 100 items
 *
 * If each member's rows then have one stride, and its columns are contiguous, the form with plain
 * arrays runs. Otherwise the strided form does, with the same arrangement. That form also takes
 * several long segments whose items are not adjacent, since it reads those more quickly. */
#include "run/arrangement.h"

#include <stdlib.h>

#include "run/view.h"

enum {
  SHORT_RUN_BYTES = 64, /* a warp that reads less from each place wastes most of a line */
  WIDE_ROW = 64         /* columns */
};

const kst_slot *kst_form_slot(const kst_spec *form, const kst_member *member) {
  return (const kst_slot *)kst_spec_find_parameter(form, kst_member_parameter(member)->name);
}

int64_t kst_arrangement_count(const kst_arrangement *self, const kst_frame *frame, int begin,
                              int end) {
  int64_t count = 1;
  for (int place = begin; place < end; place++) count *= frame->axes.shape[self->order[place]];
  return count;
}

void kst_arrangement_apply(const kst_arrangement *self, const kst_member *member, kst_strided *rows,
                           kst_strided *columns) {
  rows->ndim = columns->ndim = 0;
  int leading = member->leaf->written ? self->leading_axis : -1;
  if (leading >= 0)
    kst_strided_append(rows, member->axes.shape[leading], member->axes.strides[leading]);
  for (int place = 0; place < member->axes.ndim; place++) {
    int axis = self->order[place];
    if (axis == leading) continue;
    kst_strided_append(place < self->row_end ? rows : columns, member->axes.shape[axis],
                       member->axes.strides[axis]);
  }
  if (member->table_width) kst_strided_append(rows, member->table_width, member->table_stride);
}

bool kst_arrangement_positions(const kst_arrangement *self, const kst_frame *frame,
                               kst_strided *rows) {
  int64_t strides[KST_MAX_AXES], stride = 1;
  for (int axis = frame->axes.ndim - 1; axis >= 0; axis--) {
    bool is_chosen = kst_axis_is_in(frame->chosen, axis);
    strides[axis] = is_chosen ? stride : 0;
    if (is_chosen) stride *= frame->axes.shape[axis];
  }
  rows->ndim = 0;
  kst_strided_append(rows, kst_arrangement_count(self, frame, 0, self->outer_end), 0);
  int outer_ndim = rows->ndim;
  for (int place = self->outer_end; place < self->row_end; place++)
    kst_strided_append(rows, frame->axes.shape[self->order[place]], strides[self->order[place]]);
  return rows->ndim > outer_ndim + 1;
}

/* Whether the arrangement's form can reach a member's items. */
static bool fits(const kst_arrangement *self, const kst_member *member) {
  if (kst_member_is_absent(member) || kst_iterator_is_uniform(member->leaf)) return true;
  const kst_slot *slot = kst_form_slot(self->spec, member);
  int64_t items = 0;
  kst_count_items(member->axes.shape, member->axes.ndim, &items);
  bool is_array = member->leaf->kind == KST_ARRAY;
  kst_strided rows, columns;
  kst_arrangement_apply(self, member, &rows, &columns);
  bool has_rows = kst_slot_has_rows(slot);
  bool is_spread = columns.ndim == 0 || (columns.ndim == 1 && !columns.strides[0]);
  if (!has_rows && !is_spread) return false;
  if (slot->view || (is_array && !items)) return true;
  if (rows.ndim > 1 || columns.ndim > 1) return false;

  int64_t item_stride = is_array ? (int64_t)member->leaf->type->size : 1;
  if (has_rows && columns.ndim && columns.strides[0] != item_stride) return false;
  int64_t width = has_rows && columns.ndim ? columns.shape[0] : 1;
  return is_array || !rows.ndim || rows.strides[0] == width;
}

static const kst_member *find_misfit(const kst_frame *frame, const kst_arrangement *self) {
  for (size_t i = 0; i < frame->member_count; i++)
    if (!fits(self, &frame->members[i])) return &frame->members[i];
  return NULL;
}

/* Sets the form that suits the order, with `strided` as its further flag. False if it has none, or
 * if a member does not fit it. */
static bool try_form(const kst_frame *frame, kst_arrangement *self, unsigned strided) {
  const kst_spec *spec = frame->spec;
  bool makes_segments = spec->algorithm->axes.kind != KST_ITEMWISE &&
                        kst_arrangement_count(self, frame, 0, self->outer_end) != 1;
  self->form = strided | (makes_segments ? KST_FORM_SEGMENTED : 0);
  bool has_columns = self->row_end < frame->axes.ndim;
  bool is_one_column = kst_arrangement_count(self, frame, self->row_end, frame->axes.ndim) == 1;
  bool needs_rows = !is_one_column || frame->has_segments || frame->lead_ndim < frame->axes.ndim;
  if (has_columns && (needs_rows || spec->forms[self->form | KST_FORM_ROWS]))
    self->form |= KST_FORM_ROWS;
  self->spec = spec->forms[self->form];
  return self->spec && !find_misfit(frame, self);
}

/* Lists the axes of `set` after the first `*count` of the order. */
static void list_axes(const kst_frame *frame, kst_axis_set set, bool by_strides,
                      kst_arrangement *self, int *count) {
  int first = *count;
  for (int axis = 0; axis < frame->axes.ndim; axis++)
    if (kst_axis_is_in(set, axis)) self->order[(*count)++] = axis;
  if (by_strides) kst_strided_sort_axes(&frame->axes, self->order + first, *count - first);
}

static void arrange(const kst_frame *frame, kst_axis_set columns, kst_arrangement *self) {
  const kst_spec *spec = frame->spec;
  int count = 0;
  list_axes(frame, ~(columns | frame->chosen), !spec->numbers_segments, self, &count);
  self->outer_end = count;
  const kst_axis_rule *rule = &spec->algorithm->axes;
  bool may_reorder = rule->kind == KST_FOLDS_AXES ? spec->folds_in_any_order : rule->in_any_order;
  list_axes(frame, frame->chosen, may_reorder, self, &count);
  self->row_end = count;
  self->leading_axis = rule->results_lead ? kst_frame_first_chosen(frame) : -1;
  list_axes(frame, columns, spec->shaped, self, &count);
}

/* A strided form can have a view of positions, and then takes the chosen axes in any order. Ties
 * then cost more, which does not pay where each row is a long run of memory anyway. */
static void arrange_for_views(const kst_frame *frame, kst_axis_set columns, kst_arrangement *self) {
  arrange(frame, columns, self);
  const kst_spec *strided = frame->spec->forms[KST_FORM_STRIDED];
  if (!strided || !strided->position_view || !strided->folds_in_any_order) return;
  if (kst_arrangement_count(self, frame, self->row_end, frame->axes.ndim) >= WIDE_ROW) return;
  kst_strided_sort_axes(&frame->axes, self->order + self->outer_end,
                        self->row_end - self->outer_end);
}

static kst_axis_set axes_from(int first) { return (kst_axis_set)(~0ULL << first); }

/* The axes that are not chosen, and that lie inside all that are. Where the innermost axis is a
 * short chosen one, those just outside it serve better: lanes then read whole lines between them.
 */
static kst_axis_set inner_axes(const kst_frame *frame, bool past_short_run) {
  kst_arrangement sorted;
  int count = 0;
  list_axes(frame, axes_from(0), true, &sorted, &count);
  if (past_short_run && count > 2 && kst_axis_is_in(frame->chosen, sorted.order[count - 1])) {
    int axis = sorted.order[count - 1];
    if (frame->axes.shape[axis] * llabs(frame->axes.strides[axis]) < SHORT_RUN_BYTES) count--;
  }
  kst_axis_set inner = 0;
  while (count-- > 0) {
    int axis = sorted.order[count];
    if (kst_axis_is_in(frame->chosen, axis) || !frame->axes.strides[axis]) break;
    inner |= 1U << axis;
  }
  return inner;
}

static kst_axis_set choose_columns(const kst_frame *frame, bool past_short_run) {
  const kst_spec *spec = frame->spec;
  if (frame->rows_are_fixed || frame->has_segments) return ~frame->chosen;
  if (spec->algorithm->axes.lead || !spec->forms[KST_FORM_ROWS]) return axes_from(frame->lead_ndim);
  if (!spec->numbers_segments) return inner_axes(frame, past_short_run);
  /* A segment's index is its place in the axes before the last chosen one. */
  int after_chosen = frame->chosen ? 32 - __builtin_clz(frame->chosen) : frame->axes.ndim;
  bool has_width = false;
  for (int axis = after_chosen; axis < frame->axes.ndim; axis++)
    has_width |= frame->axes.shape[axis] != 1;
  return has_width ? axes_from(after_chosen) : 0;
}

/* Whether the strided form would fold long segments, and gain by striping their items. */
static bool gains_by_striping(const kst_frame *frame, const kst_arrangement *self) {
  const kst_spec *strided = frame->spec->forms[KST_FORM_STRIDED];
  if (frame->spec->algorithm->axes.kind != KST_FOLDS_AXES) return false;
  if (!strided || !strided->folds_in_any_order || self->row_end < frame->axes.ndim) return false;
  if (kst_arrangement_count(self, frame, self->outer_end, self->row_end) < KST_LONG_SEGMENT)
    return false;
  kst_striping striping = KST_STRIPING_IS_NEEDLESS;
  for (size_t i = 0; i < frame->member_count; i++) {
    const kst_member *member = &frame->members[i];
    const kst_iterator *leaf = member->leaf;
    if (leaf->written || member->moves_rows || kst_iterator_is_uniform(leaf)) continue;
    kst_strided rows, columns;
    kst_arrangement_apply(self, member, &rows, &columns);
    size_t item_bytes = leaf->kind == KST_ARRAY ? leaf->type->size : 0;
    striping = kst_max(striping, kst_striping_of_rows(&rows, item_bytes));
  }
  return striping == KST_STRIPING_HELPS;
}

static bool arrange_segments(const kst_frame *frame, kst_arrangement *self) {
  kst_axis_set columns = choose_columns(frame, false);
  arrange(frame, columns, self);
  bool is_plain = try_form(frame, self, 0);
  bool is_segmented = self->form & KST_FORM_SEGMENTED;
  if (is_plain && !(is_segmented && gains_by_striping(frame, self))) return true;
  arrange_for_views(frame, columns, self);
  if (!gains_by_striping(frame, self)) arrange_for_views(frame, choose_columns(frame, true), self);
  return try_form(frame, self, KST_FORM_STRIDED);
}

/* Scattered stores cost more than scattered loads, so an output's strides go first. */
static const kst_strided *itemwise_guide(const kst_frame *frame) {
  for (size_t i = 0; i < frame->member_count; i++) {
    const kst_member *member = &frame->members[i];
    if (member->leaf->written && member->leaf->kind == KST_ARRAY && member->argument)
      return &member->axes;
  }
  return &frame->axes;
}

static bool arrange_itemwise(const kst_frame *frame, kst_arrangement *self) {
  int ndim = frame->axes.ndim;
  /* Arrays that a spec of rows takes run as that spec, so that a cache which holds it serves. */
  arrange(frame, ~frame->chosen, self);
  bool is_c_order = true;
  for (int axis = 0; axis < ndim; axis++) self->order[axis] = axis;
  const kst_strided *guide = itemwise_guide(frame);
  for (int axis = 1; axis < ndim; axis++)
    is_c_order &= !guide->strides[0] || llabs(guide->strides[axis]) <= llabs(guide->strides[0]);
  if (is_c_order && frame->spec->has_marks && try_form(frame, self, 0)) return true;

  kst_strided_sort_axes(guide, self->order, ndim);
  for (self->row_end = ndim; self->row_end >= (ndim > 0); self->row_end--)
    if (try_form(frame, self, 0)) return true;
  self->row_end = ndim;
  return try_form(frame, self, KST_FORM_STRIDED);
}

static kst_status refuse_misfit(const kst_member *misfit, kst_error *error) {
  kst_strided given = misfit->axes;
  if (misfit->leaf->kind == KST_ARRAY)
    KST_TRY(kst_strided_read(misfit->argument, misfit->leaf->type->size, &given, error));
  bool takes_rows = kst_slot_has_rows(misfit->leaf->slot);
  return kst_fail_at(error, KST_INVALID, kst_member_parameter(misfit)->name,
                     "has shape %s and strides %s, and this plan takes %s; with `shaped`, a spec "
                     "takes any shape and strides",
                     kst_spell_shape(&given).text, kst_spell_tuple(given.strides, given.ndim).text,
                     takes_rows ? "rows of one width whose items are contiguous" : "one dimension");
}

kst_status kst_arrange(const kst_frame *frame, kst_arrangement *arrangement, kst_error *error) {
  const kst_spec *spec = frame->spec;
  if (!spec->shaped) {
    arrange(frame, ~frame->chosen, arrangement);
    arrangement->form = 0;
    arrangement->spec = spec;
    const kst_member *misfit = find_misfit(frame, arrangement);
    return misfit ? refuse_misfit(misfit, error) : KST_OK;
  }
  bool is_itemwise = spec->algorithm->axes.kind == KST_ITEMWISE && !frame->rows_are_fixed;
  if ((is_itemwise ? arrange_itemwise : arrange_segments)(frame, arrangement)) return KST_OK;
  if (spec->forms[arrangement->form & ~KST_FORM_STRIDED] && !arrangement->spec)
    return kst_fail_at(error, KST_LIMIT, "input",
                       "has too many arrays to read them all through strides; make some of them "
                       "contiguous");
  if (frame->lead_ndim < frame->axes.ndim)
    return kst_fail_at(error, KST_INVALID, "input",
                       "has shape %s, and %s has %s; %s takes no rows, so give both the same shape",
                       kst_spell_shape(&frame->axes).text, spec->algorithm->axes.lead,
                       kst_spell_extents(frame->axes.shape, frame->lead_ndim).text,
                       spec->algorithm->name);
  return kst_fail_at(error, KST_INVALID, "input", "has shape %s, and here %s takes one dimension",
                     kst_spell_shape(&frame->axes).text, spec->algorithm->name);
}
