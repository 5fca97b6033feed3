/* A spec's segment indices read tables in scratch, which a kernel makes ahead of the algorithm's.
 */
#ifndef KST_ALGORITHMS_SEGMENT_INDEX_H
#define KST_ALGORITHMS_SEGMENT_INDEX_H

#include "algorithms/call.h"

/* Adds that kernel, after the algorithm's own. */
void kst_segment_index_tune(const kst_traits *traits, kst_tuning *tuning);

/* Counts the offsets, and places the tables after the scratch that the algorithm needs. */
kst_status kst_segment_index_place(kst_call *call, kst_needs *needs, kst_error *error);

/* Launches the kernel, once the scratch is reserved. */
kst_status kst_segment_index_tabulate(kst_call *call, kst_error *error);

#endif
