// Merge sort. Blocks sort tiles; then each pass merges KST_WAYS runs into one, in two launches: one
// cuts the runs into tiles, and one merges those. A group is the runs that become one.
#include "merge_tile.cuh"

namespace kst {

static_assert(KST_WAYS >= 2 && (KST_WAYS & (KST_WAYS - 1)) == 0, "runs are merged in pairs");

// Whether any segment takes this pass.
template <class Spec>
KST_DEVICE bool pass_is_needed(const kst_sort_parameters &p) {
  return !Spec::segmented || (unsigned)p.counters[0] > p.pass;
}

struct run_group {
  int64 origin, length, width;

  KST_DEVICE int64 run_length(int run) const {
    return clamp<int64>(length - run * width, 0, width);
  }
};

// An item that is held for comparisons. A large one stays in memory.
template <class T, bool Small = sizeof(T) <= 16>
struct sample {
  T item;
  KST_DEVICE void set(const T &x) { item = x; }
  KST_DEVICE const T &get() const { return item; }
};
template <class T>
struct sample<T, false> {
  const T *item;
  KST_DEVICE void set(const T &x) { item = &x; }
  KST_DEVICE const T &get() const { return *item; }
};

// A cut says how many of the group's first `rank` items each run gives. Take the runs in steps, and
// order those by their last items: fewer than t + KST_WAYS - 1 steps' worth of items lie before the
// end of the t-th, so it is taken while that many are wanted. Whatever the comparator says, a cut
// lies in the runs and adds up.
//
// Alone, a thread takes one step at a time. It reads little, and at places that others read too.
template <class Spec>
KST_DEVICE void cut_alone(const kst_sort_parameters &p, const slots &s, const kst_column &column,
                          const run_group &group, int64 rank, int64 *result) {
  using item = typename sorting<Spec>::item;
  sample<item> ends[KST_WAYS];
  int64 cut[KST_WAYS] = {};
#pragma unroll 1
  for (int64 step = rank ? (int64)1 << (63 - __clzll(rank)) : 0; step; step /= 2) {
    unsigned moved = ~0u;
#pragma unroll 1
    for (; rank > KST_WAYS * (step - 1); rank -= step) {
      bool has[KST_WAYS];
      KST_EACH(run, KST_WAYS) {
        has[run] = cut[run] + step <= group.run_length(run);
        if (has[run] && moved >> run & 1)
          ends[run].set(
              *cells<item>(column, group.origin + run * group.width + cut[run] + step - 1));
      }
      sample<item> least = ends[0];
      moved = has[0];
      KST_EACH(run, KST_WAYS) {
        if (run && has[run] &&
            (!moved || sorting<Spec>::precedes(p, s, ends[run].get(), least.get()))) {
          least = ends[run];
          moved = 1u << run;
        }
      }
      KST_EACH(run, KST_WAYS) if (moved >> run & 1) cut[run] += step;
    }
  }
  KST_EACH(run, KST_WAYS) result[run] = cut[run];
}

// A warp takes several steps at a time, with a row of lanes for each run. It is for small sorts,
// which 32 bits can count.
template <class Spec>
KST_DEVICE void cut_together(const kst_sort_parameters &p, const slots &s, const kst_column &column,
                             const run_group &group, int rank, int64 *result) {
  using item = typename sorting<Spec>::item;
  constexpr int row = 32 / KST_WAYS, most_steps = row - 1;
  const int run = lane_index() / row, ahead = lane_index() % row, length = group.run_length(run);
  const cells<item> items(column, group.origin + run * group.width);
  sample<item> mine = {};
  int cut = 0;
#pragma unroll 1
  while (rank) {
    const int step = greater((rank + KST_WAYS - 1u) / (most_steps + KST_WAYS - 1), 1u);
    const bool has = cut + (ahead + 1) * step <= length;
    if (has) mine.set(items[cut + (ahead + 1) * step - 1]);
    const unsigned present = ballot(has);
    int before = ahead;
    KST_EACH(k, KST_WAYS - 1) {
      const int other = (run + k + 1) % KST_WAYS;
      const bool loses_ties = other > run;
      int passed = other * row;
#pragma unroll
      for (int by = row / 2; by; by /= 2) {
        const sample<item> theirs = shuffle(mine, passed + by - 1);
        const sample<item> a = loses_ties ? theirs : mine, b = loses_ties ? mine : theirs;
        const bool real = has & present >> (passed + by - 1);
        if (real && sorting<Spec>::precedes(p, s, a.get(), b.get()) == loses_ties) passed += by;
      }
      before += passed - other * row;
    }
    const int wanted = lesser(rank, most_steps);
    unsigned taken = ballot(has && before < wanted);
    if (!taken || __popc(taken) > wanted) taken = present & -present;
    cut += __popc(taken >> run * row & ((1 << row) - 1)) * step;
    rank -= __popc(taken) * step;
  }
  if (!ahead) result[run] = cut;
}

// A team, which is a thread or a warp, cuts where one window's tile starts. A block's last team
// only tells where the one before it ends. With segments, a window has a second merge, for the
// first tile of its segment.
template <class Spec, int Threads, int Items>
KST_DEVICE void merge_cuts(const kst_sort_parameters &p, const slots &s) {
  if (!pass_is_needed<Spec>(p)) return;
  const int teams = p.together ? Threads / 32 : Threads, warp = warp_in_block();
  const int team = p.together ? warp : thread_index();
  const int64 window = (int64)block_index() * (teams - 1) + team;
  kst_window segment = {0, 0, p.count, window};
  if (Spec::segmented) segment = p.windows[lesser(window, p.window_count)];
  const int64 place = segment.part & (KST_WAYS * p.run_tiles - 1), rank = place * p.tile;
  run_group group = {segment.begin + (segment.part - place) * p.tile, 0, p.run_tiles * p.tile};
  group.length = lesser(segment.end - group.origin, KST_WAYS * group.width);
  const int left = passes_left(group.width, segment.end - segment.begin);
  const bool merges = window < p.window_count && left && (segment.part || !Spec::segmented);

  int64 *cut = shared<int64[Threads * KST_WAYS]>() + team * KST_WAYS, *next = cut + KST_WAYS;
  if (p.together)
    cut_together<Spec>(p, s, p.side[left % 2][0], group, shuffle<int>(merges ? rank : 0, 0), cut);
  else
    cut_alone<Spec>(p, s, p.side[left % 2][0], group, merges ? rank : 0, cut);
  sync_block();
  if ((p.together && lane_index()) || team == teams - 1 || window >= p.window_count) return;

#pragma unroll 1
  for (int opening = 0; opening <= Spec::segmented; opening++) {
    kst_merge &merge = p.merges[window * (1 + Spec::segmented) + opening];
    const int64 before = opening ? 0 : rank, count = lesser(group.length - before, p.tile);
    const bool wanted = merges && (!opening || segment.part == 1);
    int64 edge = 0;
    bool crosses = false;
    merge.edge[0] = 0;
    KST_EACH(run, KST_WAYS) {
      int64 low = opening ? 0 : cut[run], high = opening ? cut[run] : next[run];
      if (before + count == group.length) high = group.run_length(run);
      crosses |= high < low || high > group.run_length(run);
      merge.start[run] = group.origin + run * group.width + low;
      merge.edge[run + 1] = (uint16)(edge += high - low);
    }
    merge.edge[KST_WAYS] = wanted ? (uint16)count : 0;
    merge.origin = group.origin + before;
    merge.side = (left + 1) % 2;
    // A group's second tile starts in a window where no other group's second tile does.
    merge.verdict = (uint32)(window - place + 1);
    if (wanted && (crosses || edge != count))
      p.counters[window - place + 1] = (uint64)p.epoch << 32;
  }
}

template <class Spec, int Threads, int Items>
KST_DEVICE void merge_runs(const kst_sort_parameters &p, const slots &s) {
  if (!pass_is_needed<Spec>(p)) return;
  auto &tile = shared<merge_tile<Spec, Threads, Items>>();
  const int thread = thread_index();
#pragma unroll 1
  for (int64 at = block_index(); at < p.window_count * (1 + Spec::segmented); at += block_count()) {
    auto &merge = shared<kst_merge>();
    sync_block();
    if (thread == 0) {
      merge = p.merges[at];
      // Where cuts cross, the group is copied as it is.
      if (merge.edge[KST_WAYS] && p.counters[merge.verdict] >> 32 == p.epoch) {
        merge.start[0] = merge.origin;
        KST_EACH(run, KST_WAYS - 1) merge.edge[run + 1] = merge.edge[KST_WAYS];
      }
    }
    sync_block();
    const int count = merge.edge[KST_WAYS];
    if (Spec::segmented && !count) continue;
    auto fetch_runs = [&](auto *to, int column) {
#pragma unroll 1
      for (int run = 0; run < KST_WAYS; run++)
        tile.fetch(to + merge.edge[run], p.side[!merge.side][column], merge.start[run],
                   merge.edge[run + 1] - merge.edge[run]);
    };
    fetch_runs(tile.items, 0);
    if (sorting<Spec>::carries)
      KST_EACH(k, Items) tile.sources[thread + k * Threads] = thread + k * Threads;
    tile.crossed[thread] = false;
    tile.settle();

    // Each merge of a level starts on a thread of its own. The tile is that much short of full.
#pragma unroll 1
    for (int half = 1; half < KST_WAYS; half *= 2) {
      int middle = half, strip = thread;
#pragma unroll 1
      for (; middle + half < KST_WAYS; middle += 2 * half) {
        int strips =
            (unsigned)(merge.edge[middle + half] - merge.edge[middle - half] + Items - 1) / Items;
        if (strip < strips) break;
        strip -= strips;
      }
      tile.merge(p, s, merge.edge[middle - half], merge.edge[middle], merge.edge[middle + half],
                 strip, middle);
    }
    tile.write(p, p.side[merge.side], merge.origin, count,
               [&](int column) { fetch_runs(tile.values, column); });
    if (!Spec::segmented) return;
  }
}

} // namespace kst
