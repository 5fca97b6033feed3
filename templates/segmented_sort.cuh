// segmented_sort. Each block takes what starts in its window: whole segments that fit a tile, which
// it finishes, and tiles of longer ones, counted from their own starts, which the passes of
// merge_sort.cuh then merge. So a segment costs what sorting it alone would.
#include "merge_sort.cuh"
#include "rank_sort.cuh"
#include "sort_segments.cuh"

namespace kst {

template <class Spec, int Threads, int Items>
KST_DEVICE void rank_segments(const kst_sort_parameters &p, const slots &s) {
  const segments_of<Spec> segments{p, s};
  const int at = warp_index<Threads>();
  const kst_range own = segments.around(lesser<int64>(at, p.count - 1));
  place_by_rank<Spec, Threads>(p, s, at, (int)own.begin, (int)own.end);
  segments.template check<Threads>();
}

template <class Spec, int Threads, int Items>
KST_DEVICE void lay_out_ranges(const kst_sort_parameters &p, const slots &s) {
  segments_of<Spec>{p, s}.template lay_out<Threads>();
}

// Checks the segments and describes the windows.
template <class Spec, int Threads, int Items>
KST_DEVICE void find_windows(const kst_sort_parameters &p, const slots &s) {
  const segments_of<Spec> segments{p, s};
  const int64 thread = (int64)block_index() * Threads + thread_index();
  if (thread <= p.window_count) {
    kst_window window = segments.window(thread, lesser(thread * p.tile, p.count));
    const int64 part = thread - window.begin / p.tile;
    if (window.begin + part * p.tile < window.end) window.part = part;
    p.windows[thread] = window;
    if (window.part == 1 || thread == 0)
      atomicMax(p.counters,
                (unsigned long long)p.epoch << 32 | passes_left(p.tile, window.end - window.begin));
  }
  if (thread < 2) p.ticket[thread] = 0;
  segments.template check<Threads>();
}

// Where a tile's segments end, as its threads' strips see it.
template <int Threads, int Items>
struct strip_ends {
  unsigned ends[Threads];              // a bit for each item that is the last of its segment
  unsigned ending[Threads / 32];       // a bit for each strip that has such an item
  uint16 begin[Threads], end[Threads]; // of the segment that runs into each strip
  int longest;                         // of those

  KST_DEVICE void post(unsigned links) {
    const unsigned own = ~links & ((1u << Items) - 1), lanes = ballot(own);
    ends[thread_index()] = own;
    if (lane_index() == 0) ending[thread_index() / 32] = lanes;
    if (thread_index() == 0) longest = 0;
  }

  // Between two barriers, after `post`. The last strip always has an end.
  KST_DEVICE void measure() {
    const int thread = thread_index();
    const unsigned own = ending[thread / 32], onward = ~0u << lane_index();
    int back = thread / 32, ahead = back, first = 0;
    unsigned before = own & ~onward, after = own & onward;
#pragma unroll 1
    while (!before && back) before = ending[--back];
#pragma unroll 1
    while (!after) after = ending[++ahead];
    back = 32 * back + 31 - __clz(before), ahead = 32 * ahead + __ffs(after) - 1;
    if (before) first = back * Items + 32 - __clz(ends[back]);
    const int past = ahead * Items + __ffs(ends[ahead]);
    begin[thread] = first, end[thread] = past;
    if (first < thread * Items) atomicMax(&longest, past - first);
  }
};

// Sorts each segment within a span.
template <class Spec, int Threads, int Items>
KST_DEVICE void sort_span(const kst_sort_parameters &p, const slots &s, kst_range span,
                          const kst_window &window, int side) {
  auto &tile = pinned(shared<merge_tile<Spec, Threads, Items>>());
  auto &strips = shared<strip_ends<Threads, Items>>();
  const int thread = thread_index(), count = (int)(span.end - span.begin);
  tile.fetch(tile.items, p.from[0], span.begin, count);
  const unsigned links =
      segments_of<Spec>{p, s}.template links<Threads, Items>(strips.ends, span, window) &
      ((1u << clamp(count - 1 - thread * Items, 0, +Items)) - 1);
  strips.post(links);
  tile.crossed[thread] = false;
  tile.settle();
  strips.measure();
  if (thread * Items < count) tile.sort_strip(p, s, links & ((1u << (Items - 1)) - 1));
  sync_block();

  // Of two sorted halves, only the segment that runs from one into the other is merged. Once no
  // segment is longer than a half, all the merges that are left fit side by side.
  const int longest = strips.longest;
#pragma unroll 1
  for (int half = 1; half * Items < count && longest; half *= 2) {
    const bool last = longest <= half * Items;
    const int middle = last ? thread & -half : (thread & -2 * half) + half;
    const int low = greater<int>((middle - half) * Items, strips.begin[middle]);
    const int high = lesser<int>((middle + half) * Items, strips.end[middle]);
    tile.merge(p, s, low, middle * Items, high, thread - (last ? middle : middle - half), middle);
    if (last) break;
  }
  tile.write(p, p.side[side], span.begin, count,
             [&](int column) { tile.fetch_values(p, 0, p.from[column], span.begin, count); });
}

template <class Spec, int Threads, int Items>
KST_DEVICE void sort_segments(const kst_sort_parameters &p, const slots &s) {
  const kst_window &here = p.windows[block_index()], &next = p.windows[block_index() + 1];

  // In turn: a later tile of a long segment, whole segments, and the start of the last segment,
  // unless all of that fits in with them.
#pragma unroll 1
  for (int turn = !here.part; turn < 3; turn++) {
    const kst_window &window = turn ? next : here;
    int64 begin = window.begin + (turn ? 0 : here.part * p.tile);
    int64 end = lesser(window.end, begin + p.tile);
    int side = passes_left(p.tile, window.end - window.begin) % 2;
    if (turn && next.begin < here.end) return;
    if (turn == 1) {
      turn += end == next.end && end - here.end <= Threads * Items;
      end = turn == 1 ? begin : end;
      begin = here.end;
      side = 0;
    }
    if (begin >= end) continue;
    sort_span<Spec, Threads, Items>(p, s, {begin, end}, window, side);
    if (turn < 2) sync_block();
  }
}

// All the passes in one launch, since only the device knows how many there are. A pass is tasks
// that cut and then tasks that merge. Blocks take them in order, and so wait only for ones that
// run.
template <class Spec, int Threads, int Items>
KST_DEVICE void merge_passes(const kst_sort_parameters &p, const slots &s) {
  const unsigned passes = joins_pieces<Spec>(p) ? 1 : (unsigned)p.counters[0];
  if (!passes) return;
  auto &tile = pinned(shared<merge_tile<Spec, Threads, Items>>());
  unsigned &ticket = shared<unsigned>(), *finished = p.ticket + 1;
  const unsigned tasks = p.cutting + block_count();
#pragma unroll 1
  for (;;) {
    if (thread_index() == 0) {
      const unsigned taken = ticket = atomicAdd(p.ticket, 1u), task = taken % tasks;
      const unsigned needed = taken - (task < p.cutting ? task : task - p.cutting);
      while (taken < passes * tasks && load_relaxed(finished) < needed) pause();
      fence();
    }
    sync_block();
    const unsigned pass = ticket / tasks, task = ticket % tasks;
    if (pass >= passes) return;
    if (task < p.cutting) {
      int64 run_tiles = p.run_tiles;
#pragma unroll 1
      for (unsigned i = 0; i < pass; i++) run_tiles *= KST_WAYS;
      cut_windows<Spec, Threads>(p, s, task, run_tiles, p.epoch + pass, tile.lent);
      sync_block();
    } else {
#pragma unroll 1
      for (int64 at = 2 * (task - p.cutting); at < 2 * p.window_count;
           at += at % 2 ? 2 * block_count() - 1 : 1) {
        make_tile(p, s, tile, at, p.epoch + pass, false);
        sync_block();
      }
    }
    if (thread_index() == 0) {
      fence();
      atomicAdd(finished, 1u);
    }
  }
}

} // namespace kst
