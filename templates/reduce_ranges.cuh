// segmented_reduce over begin and end, which may come in any order, so there is no path to search.
// In the first pass each warp takes a group of segments, folds the short ones and weighs the rest.
// The second pass lays those end to end, and gives each warp an equal share.
#include "fold.cuh"
#include "segmented_reduce.h"

namespace kst {

// Folds each lane's range. The ranges are cut into aligned strips, and lanes take strips in turn.
template <class Spec, int Items>
KST_DEVICE accumulator_of<Spec> fold_ranges(const slots &s, int64 begin, unsigned length,
                                            unsigned skew) {
  using op = typename Spec::op;
  using Strip = strip<Items>;
  const int lane = lane_index();
  unsigned strips = length ? ((unsigned)(begin + skew) % Items + length + Items - 1) / Items : 0;
  const bool spread = ballot(strips > 1);
  unsigned through = spread ? warp_running_sum(strips) : lane + 1;
  unsigned before = through - (spread ? strips : 1), total = spread ? shuffle(through, 31) : 32;

  accumulator_of<Spec> result, carry;
#pragma unroll 1
  for (unsigned base = 0; base < total; base += 32) {
    int64 from = begin;
    unsigned count = length, rank = 0;
    if (spread) {
      int owner = 0;
      KST_EACH(level, 5) {
        if (shuffle(through, owner + (16 >> level) - 1) <= base + lane) owner += 16 >> level;
      }
      from = shuffle(begin, owner);
      count = shuffle(length, owner);
      rank = base + lane - shuffle(before, owner);
    }
    int lead = (int)((unsigned)(from + skew) % Items - rank * Items);
    unsigned live = Strip::between(lead, lead + (int)count);
    typename Spec::input::value items[Items];
    Spec::input::template load<Strip>(s, from - lead, live, items);
    maybe<accumulator_of<Spec>> mine;
    mine.value = carry;
    mine.present = lane == 0 && rank > 0;
    fold_live<Spec, Strip>(s, mine, items, from - lead, live);
    if (!spread) return mine.value;

    auto scanned = warp_scan<op>(s, mine.value, ballot(rank == 0 || !live));
    auto closing = shuffle(scanned, (through - 1) % 32);
    if (through - 1 - base < 32) result = closing;
    carry = shuffle(scanned, 31);
  }
  return result;
}

struct located {
  unsigned index;
  int64 before, total;
};

// Among at most KST_GROUPS_PER_CLUSTER groups laid end to end, the one that holds `position`.
KST_DEVICE located locate(uint64 groups, unsigned first, unsigned count, int64 position) {
  constexpr int each = KST_GROUPS_PER_CLUSTER / 32;
  int64 weights[each], mine = 0;
  KST_EACH(k, each) {
    unsigned i = lane_index() * each + k;
    weights[k] = i < count ? published<int64>(groups, 2 * (first + i)) : 0;
    mine += weights[k];
  }
  int64 through = warp_running_sum(mine);
  located found = {lane_index() * (unsigned)each, through - mine, shuffle(through, 31)};
  bool passing = true;
  KST_EACH(k, each - 1) {
    passing &= found.before + weights[k] <= position;
    found.before += passing ? weights[k] : 0;
    found.index += passing;
  }
  return shuffle(found, __popc(ballot(through <= position)) % 32);
}

// The groups' records, and after them each cluster's total weight in a record of its own.
struct group_table {
  const kst_segmented_reduce_parameters &p;

  KST_DEVICE kst_segment_group &operator[](unsigned i) const {
    return ((kst_segment_group *)p.groups)[i];
  }
  KST_DEVICE unsigned groups_in(unsigned cluster) const {
    return lesser<unsigned>(p.group_count - cluster * KST_GROUPS_PER_CLUSTER,
                            KST_GROUPS_PER_CLUSTER);
  }
  KST_DEVICE located cluster_at(int64 position) const {
    return locate(p.groups, p.group_count, (p.group_count - 1) / KST_GROUPS_PER_CLUSTER + 1,
                  position);
  }
  KST_DEVICE located group_at(unsigned cluster, int64 position) const {
    return locate(p.groups, cluster * KST_GROUPS_PER_CLUSTER, groups_in(cluster), position);
  }

  KST_DEVICE void record(unsigned group, const kst_segment_group &left) const {
    unsigned cluster = group / KST_GROUPS_PER_CLUSTER;
    if (lane_index() == 0) (*this)[group] = left;
    if (!ballot(lane_index() == 0 &&
                arrives_last(p.counters, cluster, p.epoch, groups_in(cluster))))
      return;
    sync_warp();
    int64 weight = group_at(cluster, 0).total;
    if (lane_index() == 0) (*this)[p.group_count + cluster].weight = weight;
  }
};

template <class Spec, int Threads, int Items>
KST_DEVICE void reduce_ranges(const kst_segmented_reduce_parameters &p, const slots &s) {
  const int lane = lane_index();
  const unsigned warp = warp_index<Threads>();
  const group_table table{p};
  const conclusion<Spec> conclude(s);
  // More would overflow a warp's count of strips. Weights stop at one that is sure to be refused.
  constexpr int64 most_items = 1 << 30, too_heavy = most_items << 16;

  // The first pass has one group. The second has those that hold positions `low` to `high`.
  int64 low = 0, high = 1, position = 0, share_length = 0;
  if (!p.second_pass && warp >= p.group_count) return;
#pragma unroll 1
  while (position < high) {
    unsigned group = warp;
    kst_segment_group left = {0, ~0u, ~0u};
    if (p.second_pass) {
      located cluster = table.cluster_at(position);
      if (!share_length) {
        share_length = greater<int64>((uint64)(cluster.total + p.shares - 1) / p.shares, 1024);
        if (share_length > most_items) return report(s, KST_FAULT_TOO_MANY_ITEMS);
        position = low = warp * share_length;
        high = lesser(low + share_length, cluster.total);
        continue;
      }
      located found = table.group_at(cluster.index, position - cluster.before);
      group = cluster.index * KST_GROUPS_PER_CLUSTER + found.index;
      position = cluster.before + found.before;
      left = table[group];
    }
    const unsigned group_end = lesser((group + 1) * p.group_segments, p.segments);
    const int64 stop = p.second_pass ? lesser(position + left.weight, high) : 1;
    unsigned base = p.second_pass ? left.first : group * p.group_segments, spent = 0;

    // The next 32 ranges are on their way while these are folded.
    int64 next_begin = 0, next_end = 0;
    auto fetch = [&](unsigned i) {
      next_begin = i < group_end ? (int64)Spec::begin::read(s, i) : 0;
      next_end = i < group_end ? (int64)Spec::end::read(s, i) : 0;
    };
    fetch(base + lane);
#pragma unroll 1
    for (; base < group_end && position < stop; base += 32) {
      const unsigned i = base + lane;
      const int64 begin = next_begin, end = next_end;
      fetch(i + 32);
      int64 length = end > begin ? end - begin : 0;
      if (end > begin && (begin < 0 || end > p.input_count)) {
        report(s, KST_FAULT_OFFSETS_OUTSIDE);
        length = 0;
      }
      const bool deferred = length > (base < left.spent ? KST_SHORT_ITEMS : KST_TINY_ITEMS);
      int64 start = 0, skipped = 0, taken = deferred || p.second_pass ? 0 : length;
      if (ballot(deferred)) {
        int64 through = warp_running_sum(deferred ? lesser(length, too_heavy) : 0),
              weight = shuffle(through, 31);
        if (p.second_pass) {
          start = position + through - length;
          skipped = greater<int64>(low - start, 0);
          if (deferred) taken = greater<int64>(lesser(high - start, length) - skipped, 0);
          position += weight;
        } else {
          left.weight = lesser(left.weight + weight, too_heavy);
          left.first = lesser(left.first, base);
        }
      } else if (p.second_pass) {
        continue;
      }
      auto fold = fold_ranges<Spec, Items>(s, taken ? begin + skipped : 0, taken, p.skew);

      bool done = p.second_pass ? taken && taken == length : i < group_end && !deferred;
      for (unsigned pieces = ballot(taken && taken < length); pieces; pieces &= pieces - 1) {
        int owner = __ffs(pieces) - 1;
        int64 opening = shuffle(start, owner), closing = shuffle(start + length - 1, owner);
        unsigned holder = (uint64)(lane ? closing : opening) / share_length;
        auto whole = join<typename Spec::op>(p, s, warp, shuffle(holder, 0), shuffle(holder, 1),
                                             shuffle(fold, owner));
        if (whole.present && lane == owner) fold = whole.value, done = true;
      }
      if (done) Spec::output::write(s, i, conclude.of(s, fold, p.first_segment + i, begin, length));

      // One lane over its part of the budget is reason enough, and needs no sum.
      spent += taken > KST_TINY_ITEMS ? taken : 0;
      if (!p.second_pass && ballot(spent > p.group_budget / 8))
        left.spent = lesser(left.spent, base + 32);
    }
    if (!p.second_pass) return table.record(group, left);
    position = stop;
  }
}

} // namespace kst
