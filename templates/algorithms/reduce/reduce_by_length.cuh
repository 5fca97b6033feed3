// Segments of one length under a commutative operator, as in a reduction along the last axis. A
// team of lanes takes a segment's strips in turn, and each lane keeps a total of its own. So lanes
// meet once for each segment, where the merge path has them scan every tile. With a length of 768,
// strips of 16 and teams of 8, each lane folds 6 strips.
//
// A long segment is cut into pieces, a warp for each, which then join.
#include "templates/algorithms/reduce/reduce_by_length.h"
#include "templates/algorithms/reduce/team_fold.cuh"
#include "templates/grid/join.cuh"

namespace kst {
namespace reduce {

// The warp's share is one piece, or else a whole segment for each of its teams.
template <class Spec, class Strip>
KST_DEVICE void fold_share(const kst_length_parameters &p, const slots &s, unsigned share) {
  using op = typename Spec::op;
  constexpr int Items = Strip::items;
  const kst_segment_counts &segments = p.path.segments;
  const unsigned team = (share << (5 - p.team_shift)) + (lane_index() >> p.team_shift);
  const unsigned rank = lane_index() & ((1u << p.team_shift) - 1);
  const unsigned segment = team / p.pieces, piece = team - segment * p.pieces;
  const bool exists = segment < (unsigned)segments.count;
  if (!ballot(exists)) return;

  const int64 begin = (segments.first + segment) * segments.length;
  const int64 skipped = (int64)piece * p.piece_length;
  const int length = exists ? lesser<int64>(segments.length - skipped, p.piece_length) : 0;
  // The first strip starts early enough for wide loads.
  const int lead = misalignment((typename Spec::input *)nullptr, s, begin + skipped, p.path.skew) %
                   Strip::vector;

  maybe<accumulator_of<Spec>> total;
#pragma unroll 1
  for (int at = rank * Strip::vector - lead; exists && at < length; at += Items << p.team_shift) {
    const int64 first = begin + skipped + at;
    const bool whole = at >= 0 && at + Strip::span <= length;
    const unsigned live = whole ? Strip::all : Strip::between(-at, length - at);
    typename Spec::input::value items[Items];
    Spec::input::template load<Strip>(s, first, live, items);
    if (whole)
      absorb<op>(s, total, fold_whole<Spec, Strip>(s, items, first));
    else
      fold_live<Spec, Strip>(s, total, items, first, live);
  }
  total = {fold_across_team<op>(s, total, p.team_shift), exists};
  if (p.pieces > 1)
    total = join<op>(p.path, s, share, share - piece, share - piece + p.pieces - 1, total.value);
  if (!total.present || rank != 0) return;
  const int64 index = segments.first + segment;
  Spec::output::write(s, segment,
                      conclusion<Spec>(s).of(s, true, total.value, index, begin, segments.length));
}

template <class Spec, int Threads, int Items>
KST_DEVICE void reduce_by_length(const kst_length_parameters &p, const slots &s) {
  fold_share<folding<Spec>, strip<Items>>(p, s, warp_index<Threads>());
}

// A sum over the first and last axes of (256, 2048, 49) has segments that lie in runs of 49 items.
// Few of those allow a wide load, so the items are striped: lanes take them in turn. Segments can
// share lines of memory, so neighbouring warps take the same piece of neighbouring segments.
template <class Spec, int Threads, int Items>
KST_DEVICE void reduce_striped(const kst_length_parameters &p, const slots &s) {
  KST_ASSERT(p.team_shift == 5);
  const unsigned warp = warp_index<Threads>(), segments = p.path.segments.count;
  const unsigned piece = warp / segments, segment = warp % segments;
  if (piece < p.pieces)
    fold_share<folding<Spec>, strip<Items, 1>>(p, s, segment * p.pieces + piece);
}

} // namespace reduce
} // namespace kst
