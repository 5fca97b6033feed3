/* What the host files of reduce and segmented_reduce share. */
#ifndef KST_ALGORITHMS_REDUCE_SEGMENTED_REDUCE_H
#define KST_ALGORITHMS_REDUCE_SEGMENTED_REDUCE_H

#include "algorithms/pieces/fold.h"
#include "algorithms/pieces/segments.h"
#include "templates/algorithms/reduce/reduce_by_length.h"
#include "templates/algorithms/reduce/reduce_by_teams.h"
#include "templates/algorithms/reduce/reduce_ranges.h"
#include "templates/algorithms/reduce/reduce_rows.h"
#include "templates/algorithms/reduce/segmented_reduce.h"

enum { KST_REDUCTION_PARTS = KST_WITH_FINISH | KST_WITH_EMPTY | KST_OVER_AXES };

typedef struct kst_reduce_config {
  kst_reduction reduction;
  kst_segments segments;
  /* These two are for rows. */
  kst_iterator laid; /* scratch: the offsets of begin and end's segments, laid end to end */
  bool gathered;     /* all the input's rows are */
} kst_reduce_config;

typedef struct kst_reduce_job {
  kst_segment_counts counts;
  kst_chunk_function *launch; /* which `size` chooses, and the host loop calls */
  const kst_kernel *kernel;   /* where that function serves several */
  union {
    kst_path path; /* with which each of the others starts */
    kst_path_parameters along;
    kst_teams_parameters teams;
    kst_ranges_parameters ranges;
    kst_rows_parameters rows;
    kst_length_parameters by_length;
  };
  kst_lay_parameters lay;
} kst_reduce_job;

extern const kst_algorithm kst_segmented_reduce_algorithm;

/* The job's counts as one launch of the host loop sees them. */
static inline kst_segment_counts kst_reduce_chunk(const kst_reduce_job *job, uint64_t first,
                                                  uint32_t count) {
  return (kst_segment_counts){job->counts.items, (int64_t)first, count, job->counts.length};
}

/* Rows of one column are items to the kernels for items, which are much quicker on so few bytes.
 * Gathered rows wait for memory either way, so their specs are spared those kernels. */
static inline bool kst_reduce_has_item_kernels(const kst_spec *spec) {
  const kst_reduce_config *self = spec->config;
  return !spec->rows || (!self->gathered && !self->segments.begin);
}

static inline bool kst_reduce_takes_items(const kst_call *call) {
  return call->width <= 1 && kst_reduce_has_item_kernels(call->spec);
}

/* segmented_reduce.c: shares of the merge path, which the kernels for begin and end use too. */
kst_demand kst_share_demand(const kst_reduce_config *self);
void kst_shares_divide(const kst_call *call, const kst_kernel *kernel,
                       const kst_segment_counts *counts, kst_path *path);
void kst_shares_add_joins(kst_call *call, kst_path *path, uint64_t least_counters);

/* Adds the roles that both algorithms' kernels need beside the fold's and the segments'. */
kst_status kst_reduce_declare_rows(kst_spec *spec, kst_error *error);

/* Each `size` below needs the job's counts, of at least one segment. */

/* These two return false, and do nothing, for a run that is too large for their kernels. */
extern const kst_kernel kst_reduce_by_blocks, kst_reduce_by_teams, kst_reduce_ranges_by_teams;
bool kst_reduce_by_blocks_size(kst_call *call, kst_reduce_job *job);
bool kst_reduce_by_teams_size(kst_call *call, kst_reduce_job *job);

/* These two return false, and do nothing, for a run that other kernels serve better. */
extern const kst_kernel kst_reduce_by_length, kst_reduce_striped;
bool kst_reduce_striped_size(kst_call *call, kst_reduce_job *job);
bool kst_reduce_by_length_size(kst_call *call, kst_reduce_job *job);

extern const kst_kernel kst_reduce_short_ranges, kst_reduce_long_ranges;
void kst_reduce_ranges_size(kst_call *call, kst_reduce_job *job);

extern const kst_kernel kst_reduce_rows, kst_reduce_narrow_rows, kst_reduce_whole_rows,
    kst_lay_rows;
void kst_reduce_rows_size(kst_call *call, kst_reduce_job *job);

#endif
