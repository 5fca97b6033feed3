// segmented_sort. Each block takes what starts in its window: whole segments that fit a tile, which
// it finishes, and tiles of longer ones, counted from their own starts, which the passes of
// merge_sort.cuh then merge. So a segment costs what sorting it alone would.
#include "merge_sort.cuh"

namespace kst {

template <class Offsets>
struct segment_offsets {
  const kst_sort_parameters &p;
  const slots &s;

  template <class Given>
  KST_DEVICE int64 at(int64 i, Given *) const {
    return Given::read(s, i);
  }
  KST_DEVICE int64 at(int64 i, absent *) const { return i * p.length; }
  KST_DEVICE int64 at(int64 i) const { return at(i, (Offsets *)nullptr); }

  // The first of [low, high) above `position`, or `high`. It is likely within `step` of `low`.
  KST_DEVICE int64 first_above(int64 position, int64 low, int64 high, int64 step) const {
#pragma unroll 1
    while (low < high) {
      int64 probe = low + lesser(step - 1, (high - low) >> 1);
      if (at(probe) > position)
        high = probe;
      else
        low = probe + 1, step = lesser(2 * step, high);
    }
    return low;
  }

  // Whether offset i ends a segment. Items outside all segments are copied.
  KST_DEVICE bool ends_segment(int64 i) const { return i > 0 && i < p.offset_count; }
};

// Checks the offsets and describes the windows. However bad the offsets, segments lie in the input.
template <class Spec, int Threads, int Items>
KST_DEVICE void find_windows(const kst_sort_parameters &p, const slots &s) {
  const segment_offsets<typename Spec::offsets> offsets{p, s};
  const int64 thread = (int64)block_index() * Threads + thread_index();
  if (thread <= p.window_count) {
    const int64 position = lesser(thread * p.tile, p.count);
    const int64 i = offsets.first_above(position - 1, 0, p.offset_count, p.offset_count);
    kst_window window = {i, position, position, 0};
    if (offsets.ends_segment(i)) {
      window.begin = clamp<int64>(offsets.at(i - 1), 0, position);
      window.end = clamp(offsets.at(i), position, p.count);
    }
    const int64 part = thread - window.begin / p.tile;
    if (window.begin + part * p.tile < window.end) window.part = part;
    p.windows[thread] = window;
    if (window.part == 1 || thread == 0)
      atomicMax(p.counters,
                (unsigned long long)p.epoch << 32 | passes_left(p.tile, window.end - window.begin));
  }
  if (!given<typename Spec::offsets>::value) return;
  bool outside = false, decreases = false;
#pragma unroll 2
  for (int64 i = thread; i < p.offset_count; i += (int64)block_count() * Threads) {
    int64 offset = offsets.at(i);
    outside |= (uint64)offset > (uint64)p.count;
    decreases |= offset < offsets.at(greater<int64>(i - 1, 0));
  }
  if (outside || decreases)
    report(s, outside ? KST_FAULT_OFFSETS_OUTSIDE : KST_FAULT_OFFSETS_DECREASE);
}

template <class Spec, int Threads, int Items>
KST_DEVICE void sort_segments(const kst_sort_parameters &p, const slots &s) {
  const segment_offsets<typename Spec::offsets> offsets{p, s};
  const kst_window &here = p.windows[block_index()], &next = p.windows[block_index() + 1];

  // In turn: a later tile of a long segment, whole segments, and the start of the last segment,
  // unless all of that fits in with them.
#pragma unroll 1
  for (int piece = !here.part; piece < 3; piece++) {
    const kst_window &window = piece ? next : here;
    int64 begin = window.begin + (piece ? 0 : here.part * p.tile);
    int64 end = lesser(window.end, begin + p.tile);
    int side = passes_left(p.tile, window.end - window.begin) % 2;
    if (piece && next.begin < here.end) return;
    if (piece == 1) {
      piece += end == next.end && end - here.end <= Threads * Items;
      end = piece == 1 ? begin : end;
      begin = here.end;
      side = 0;
    }
    if (begin >= end) continue;

    const int count = (int)(end - begin);
    sort_tile<Spec, Threads, Items>(p, s, begin, count, side, [&](int first, int live) {
      strip_shape shape = {};
      int64 i = here.offsets_before, step = p.offset_count;
#pragma unroll 1
      for (int k = 0, past; k < live; k = past, i++, step = 1) {
        const int64 position = begin + first + k;
        i = offsets.first_above(position, i, next.offsets_before, step);
        past = k + 1;
        if (!offsets.ends_segment(i)) {
          i--;
          continue;
        }
        past = (int)(clamp(offsets.at(i), position + 1, end) - begin) - first;
        shape.links |= (1u << (lesser(past, live) - 1)) - (1u << k);
        if (k) continue;
        shape.begin = (int)(clamp(offsets.at(i - 1), begin, position) - begin);
        shape.end = first + past;
      }
      return shape;
    });
  }
}

} // namespace kst
