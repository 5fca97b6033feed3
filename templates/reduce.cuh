// reduce. Each warp folds tiles of 32 strips; each block folds its warps; and the last block to
// finish folds the blocks, always in the same order.
#include "fold.cuh"
#include "reduce.h"

namespace kst {

// In order, a warp takes consecutive tiles and folds across its lanes after each. A commutative
// operator lets the grid sweep memory together, and each lane keep its own total.
template <class Spec, int Threads, int Items>
KST_DEVICE maybe<accumulator_of<Spec>> fold_tiles(const kst_reduce_parameters &p, const slots &s) {
  using op = typename Spec::op;
  using input = typename Spec::input;
  using Strip = strip<Items, op::commutative ? input::run : Items>;
  constexpr int tile = 32 * Items;

  int64 origin = warp_index<Threads>() * (op::commutative ? tile : p.share) - p.skew;
  int64 end = op::commutative ? p.count : lesser(origin + p.share, p.count);
  int64 step = op::commutative ? (int64)block_count() * Threads * Items : tile;
  maybe<accumulator_of<Spec>> total;
  for (; origin < end; origin += step) {
    int lead = lane_index() * Strip::run;
    typename input::value items[Items];
    maybe<accumulator_of<Spec>> mine;
    bool whole = origin >= 0 && origin + tile <= end;
    unsigned live = Strip::all;
    if (!whole)
      live = Strip::between((int)-lesser<int64>(origin, 0) - lead,
                            (int)lesser<int64>(end - origin, tile) - lead);
    input::template load<Strip>(s, origin + lead, live, items);
    if (whole)
      fold_live<Spec, Strip>(s, mine, items, origin + lead, Strip::all);
    else
      fold_live<Spec, Strip>(s, mine, items, origin + lead, live);
    if (!op::commutative) mine = warp_fold<op>(s, mine);
    if (mine.present) absorb<op>(s, total, mine.value);
  }
  total.present &= op::commutative || lane_index() == 0;
  return total;
}

template <class T, int Warps>
struct block_partials {
  T value[Warps];
  bool present[Warps], last;
};

template <class Spec, int Threads, int Items>
KST_DEVICE void reduce(const kst_reduce_parameters &p, const slots &s) {
  using op = typename Spec::op;
  constexpr int warps = Threads / 32;
  auto &block = shared<block_partials<accumulator_of<Spec>, warps>>();
  auto total = fold_tiles<Spec, Threads, Items>(p, s);

#pragma unroll 1
  for (bool whole = block_count() == 1;; whole = true) {
    total = warp_fold<op>(s, total);
    if (lane_index() == 0) {
      block.value[thread_index() / 32] = total.value;
      block.present[thread_index() / 32] = total.present;
    }
    sync_block();
    if (thread_index() == 0) {
      constexpr int unrolled = sizeof(total.value) <= 16 ? warps : 1;
#pragma unroll unrolled
      for (int warp = 1; warp < warps; warp++)
        if (block.present[warp]) absorb<op>(s, total, block.value[warp]);
      if (whole) {
        Spec::output::write(s, 0, conclusion<Spec>(s).of(s, total.value, 0, 0, p.count));
      } else {
        publish(p.partials, block_index(), total.value);
        block.last = arrives_last(p.counter, 0, p.epoch, block_count());
      }
    }
    if (whole) return;
    sync_block();
    if (!block.last) return;
    total = fold_published<op>(s, p.partials, block_count(), thread_index(), Threads,
                               [](unsigned i) { return i; });
  }
}

} // namespace kst
