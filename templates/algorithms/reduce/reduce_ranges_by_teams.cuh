// The method of reduce_by_teams.cuh for begin and end, in which long segments cannot be found by a
// search. So blocks tell each other of them, in the same launch.
//
// A tile is what a block reads at once. A block whose long segments have too many tiles hands them
// over to the helpers, which are the grid's last blocks. They lay all such segments end to end,
// take equal shares of the tiles, and join their pieces. With shares of 4:
//
//   handed over   block 2: a segment of 9 tiles | block 7: segments of 1 and 6 tiles
//   shares        a a a a | a a a a | a b c c | c c c c
//
// A helper waits until every block has read its segments. No block waits before it has done that,
// and the helpers are too few to fill the device, so all blocks get to run.
#include "templates/algorithms/reduce/reduce_by_teams.cuh"

namespace kst {
namespace reduce {

// Gives the first warp the fold of the `length` items from `begin`. Each warp takes consecutive
// strips, whose loads are wide. The whole block calls it, or else one warp `alone`.
template <class Spec, int Threads, int Items>
KST_DEVICE accumulator_of<Spec> fold_in_strips(const slots &s, unsigned skew, int64 begin,
                                               unsigned length, bool alone) {
  constexpr unsigned tile = Threads * Items, warp_tile = 32 * Items;
  const unsigned lead = (begin + skew) & 31, past = lead + length;
  const unsigned each = alone ? past : (past + tile - 1) / tile * warp_tile;
  const unsigned warp = alone ? 0 : warp_in_block();
  const int64 origin = begin - lead;
  const auto part = fold_tiles<Spec, Items>(s, origin + warp * each, warp_tile, begin,
                                            origin + lesser((warp + 1) * each, past));
  auto fold_warp = [&](auto parts, unsigned) { return warp_fold<typename Spec::op>(s, parts); };
  return alone ? fold_warp(part, 5).value : fold_across_block<Threads>(part, fold_warp);
}

// The long segments that a block folds, which are its tasks. A position counts the tiles of all the
// segments that were handed over. Values that decide the way pass through a shuffle or a ballot,
// which shows the compiler that the lanes agree.
template <class Spec, int Threads, int Items>
struct long_ranges {
  static constexpr unsigned tile = Threads * Items;

  unsigned count, tiles;
  unsigned segment[Threads];
  // These are a helper's.
  unsigned position[Threads];
  unsigned warp_totals[Threads / 32];
  unsigned source, source_position; // the block whose segments are the tasks
  unsigned next_position;           // at which that block's segments end
  int shift;                        // of a share's length

  static KST_DEVICE unsigned long_tiles(const kst_teams_parameters &p,
                                        const team_segment<Spec> &own) {
    return own.is_long(p) ? (own.length + tile - 1) / tile : 0;
  }

  // Lists the block's own long segments, and gives the count of those that it keeps.
  KST_DEVICE unsigned list_own(const kst_teams_parameters &p, const team_segment<Spec> &own) {
    if (thread_index() == 0) count = tiles = next_position = 0;
    sync_block();
    if (const unsigned own_tiles = long_tiles(p, own)) {
      segment[atomicAdd(&count, 1u)] = own.index;
      atomicAdd(&tiles, own_tiles);
    }
    sync_block();
    const bool has_helpers = p.path.shares;
    const bool hands_over = has_helpers && tiles > p.path.uncut;
    if (has_helpers && thread_index() == 0) {
      if (hands_over) {
        send_tagged((uint64)p.handed, block_index(), p.path.epoch, tiles);
        fence();
      }
      const tagged arrival = 1 + ((tagged)hands_over << KST_ARRIVAL_BITS);
      atomicAdd(lift_to_epoch(p.arrivals, p.path.epoch), arrival);
    }
    return shuffle_word(hands_over ? 0 : count, 0);
  }

  // Waits for all blocks, and says whether any has handed its segments over.
  static KST_DEVICE bool any_is_handed_over(const kst_teams_parameters &p) {
    constexpr tagged handing = ((tagged)1 << 32) - (1 << KST_ARRIVAL_BITS);
    const tagged all_arrived = (tagged)p.path.epoch << 32 | block_count();
    auto &is_handed = shared<bool>();
    if (thread_index() == 0) {
      tagged arrivals;
      while (((arrivals = load_relaxed(p.arrivals)) & ~handing) != all_arrived) pause();
      is_handed = arrivals & handing;
      if (is_handed) fence();
    }
    sync_block();
    return ballot(is_handed);
  }

  struct sums {
    unsigned before, total;
  };

  KST_DEVICE sums sum_over_block(unsigned x) {
    const unsigned through = warp_running_sum(x);
    sync_block();
    if (lane_index() == 31) warp_totals[thread_index() / 32] = through;
    sync_block();
    const unsigned total = lane_index() < Threads / 32 ? warp_totals[lane_index()] : 0;
    const unsigned earlier_warps = warp_sum(lane_index() < thread_index() / 32 ? total : 0);
    return {earlier_warps + through - x, (unsigned)warp_sum(total)};
  }

  // Lists the segments that the next source block gives this share, and gives their count. That is
  // 0 once the share is done.
  KST_DEVICE unsigned list_shared(const kst_teams_parameters &p, const slots &s, unsigned share) {
    // A word with an older tag is that of a block which has kept its segments.
    auto handed_by = [&](unsigned block) {
      const tagged word = p.handed[block];
      return word >> 32 == p.path.epoch ? (unsigned)word : 0;
    };
    const unsigned each = (block_count() + Threads - 1) / Threads, first = thread_index() * each;
    unsigned handed = 0;
#pragma unroll 1
    for (unsigned i = first; i < lesser(first + each, block_count()); i++) handed += handed_by(i);
    const sums all = sum_over_block(handed);

    const int own_shift = share_shift(p.path, all.total);
    const unsigned low = share << own_shift, high = lesser(low + (1u << own_shift), all.total);
    const unsigned wanted = greater(next_position, low);
    if (ballot(wanted >= high)) return 0;
    if (wanted - all.before < handed) {
      unsigned block = first, start = all.before;
#pragma unroll 1
      while (start + handed_by(block) <= wanted) start += handed_by(block++);
      source = block;
      source_position = start;
      shift = own_shift;
      count = 0;
    }
    sync_block();

    kst_fault reported; // by the source block
    const team_segment<Spec> own(p, s, source, reported);
    const unsigned own_tiles = long_tiles(p, own);
    const sums in_source = sum_over_block(own_tiles);
    const unsigned start = source_position + in_source.before;
    if (own_tiles && start < high && start + own_tiles > low) {
      const unsigned task = atomicAdd(&count, 1u);
      segment[task] = own.index;
      position[task] = start;
    }
    if (thread_index() == 0) next_position = source_position + in_source.total;
    sync_block();
    KST_ASSERT(count > 0);
    return shuffle_word(count, 0);
  }

  // Folds one of the block's own segments, or the piece of another's that lies in its share.
  KST_DEVICE void fold(const kst_path &p, const slots &s, unsigned task, bool helps, unsigned share,
                       bool alone) {
    const unsigned index = segment[task];
    const kst_range range = segments_of<Spec>{p.segments, s}.unchecked(index);
    const unsigned length = range.end - range.begin;
    unsigned from = 0, to = length, first_share = share, last_share = share;
    if (helps) {
      const unsigned start = position[task], last = start + (length - 1) / tile;
      first_share = shuffle_word(start >> shift, 0);
      last_share = shuffle_word(last >> shift, 0);
      if (share > first_share) from = ((share << shift) - start) * tile;
      if (share < last_share) to = (((share + 1) << shift) - start) * tile;
    }
    KST_ASSERT(from < to);
    const auto piece = fold_in_strips<Spec, Threads, Items>(
        s, p.skew, shuffle(range.begin + from, 0), shuffle(to - from, 0), alone);
    if (alone || warp_in_block() == 0) {
      const auto whole = join<typename Spec::op>(p, s, share, first_share, last_share, piece);
      if (whole.present && lane_index() == 0)
        write_result<Spec>(p, s, index, range.begin, length, whole.value);
    }
    if (!alone) sync_block();
  }

  // With a task for each warp, as sliding windows give, warps work alone and need no barriers.
  KST_DEVICE void fold_all(const kst_path &p, const slots &s, unsigned tasks, bool helps,
                           unsigned share) {
    constexpr unsigned warps = Threads / 32;
    const bool alone = tasks >= warps;
#pragma unroll 1
    for (unsigned task = alone ? warp_in_block() : 0; task < tasks; task += alone ? warps : 1)
      fold(p, s, task, helps, share, alone);
  }
};

template <class Given, int Threads, int Items>
KST_DEVICE void reduce_ranges_by_teams(const kst_teams_parameters &p, const slots &s) {
  using Spec = folding<Given>;
  auto &tasks = shared<long_ranges<Spec, Threads, Items>>();
  kst_fault fault = KST_FAULT_NONE;
  const team_segment<Spec> own(p, s, block_index(), fault);
  unsigned count = tasks.list_own(p, own);
  fold_in_warp<Spec, lesser<int>(Items, KST_TEAM_ITEMS)>(p, s, own);

  const unsigned share = block_index() + p.path.shares - block_count();
  const bool is_helper = share < p.path.shares;
#pragma unroll 1
  for (bool helps = false;; helps = true) {
    tasks.fold_all(p.path, s, count, helps, share);
    if (!is_helper || (!helps && !tasks.any_is_handed_over(p))) break;
    count = tasks.list_shared(p, s, share);
    if (!count) break;
  }
  if (fault) report(s, fault);
}

} // namespace reduce
} // namespace kst
