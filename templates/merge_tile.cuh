// A block's tile in shared memory, and how it is merged and sorted there.
//
// A comparator that is no strict weak order can make cuts cross, which would lose some items and
// repeat others. Such a merge is left undone, so the result is always a permutation.
#include "sorting.cuh"

namespace kst {

template <class Spec, int Threads, int Items>
struct merge_tile {
  using sort = sorting<Spec>;
  using item = typename sort::item;
  using value = typename sort::value;
  static constexpr int capacity = Threads * Items;
  // Users' code must not see what is no item. The built-in order may, which saves branches.
  static constexpr bool built_in =
      !given<typename Spec::key>::value && !given<typename Spec::less>::value;

  // A merge's last thread steps past the end, and uses nothing from there.
  union {
    item items[capacity + Items + 1];
    value values[capacity];
  };
  uint16 sources[sort::carries ? capacity + Items + 1 : 1]; // where each item was at first
  uint16 cuts[Threads];
  unsigned crossed[Threads]; // for each merge

  KST_DEVICE const item &at(int byte) const { return *(const item *)((const char *)items + byte); }

  // Starts a copy, which settle ends.
  template <class T>
  static KST_DEVICE void fetch(T *to, const kst_column &column, int64 origin, int count) {
    cells<T> from(column, origin);
    each_below<Threads, sort::batch>(count, [&](int i) { copy_early(to + i, &from[i]); });
  }
  static KST_DEVICE void settle() {
    await_copies();
    sync_block();
  }

  // Merges [low, middle) with [middle, high). The whole block calls it, for merges side by side;
  // this thread makes the strip `strip` of merge number `merge`, if it has such a strip.
  KST_DEVICE void merge(const kst_sort_parameters &p, const slots &s, int low, int middle, int high,
                        int strip, int merge) {
    const int before = strip * Items, count = lesser(high - low - before, +Items);
    bool active = strip >= 0 && count > 0 && low < middle && middle < high &&
                  sort::precedes(p, s, items[middle], items[middle - 1]);
    const int both = low + middle + before; // the sum of the two cursors
    int a = greater(low, both - high);
    if (active) {
#pragma unroll 1
      for (int most = lesser(middle, low + before); a < most;) {
        int probe = (a + most) >> 1;
        if (sort::precedes(p, s, items[both - 1 - probe], items[probe]))
          most = probe;
        else
          a = probe + 1;
      }
      cuts[thread_index()] = a;
    }
    sync_block();

    item merged[Items];
    uint16 moved[Items];
    if (active) {
      const int a_end = low + before + Items < high ? cuts[thread_index() + 1] : middle;
      const int b_end = both + count - a_end;
      if ((unsigned)(a_end - a) > (unsigned)count) atomicOr(&crossed[merge], 1u);
      // Cursors count bytes, which saves a multiplication for each item.
      constexpr int size = sizeof(item);
      const int a_stop = a_end * size, b_stop = b_end * size;
      int from_a = a * size, from_b = (both - a) * size;
      item left = at(from_a), right = at(from_b);
      KST_EACH(k, Items) {
        const bool rightward =
            built_in ? (from_b < b_stop) & ((from_a >= a_stop) | sort::precedes(p, s, right, left))
                     : from_b < b_stop && (from_a >= a_stop || sort::precedes(p, s, right, left));
        merged[k] = rightward ? right : left;
        if (sort::carries) moved[k] = sources[(unsigned)(rightward ? from_b : from_a) / size];
        if (rightward)
          right = at(from_b += size);
        else
          left = at(from_a += size);
      }
    }
    sync_block();
    if (active && !crossed[merge]) {
      KST_EACH(k, Items) if (k < count) {
        items[low + before + k] = merged[k];
        if (sort::carries) sources[low + before + k] = moved[k];
      }
    }
    sync_block();
  }

  // Sorts this thread's strip, where bit k of `links` lets items k and k + 1 change places.
  KST_DEVICE void sort_strip(const kst_sort_parameters &p, const slots &s, unsigned links) {
    const int first = thread_index() * Items;
    item strip[Items];
    uint16 moved[Items];
    KST_EACH(k, Items) strip[k] = items[first + k], moved[k] = first + k;
    // Neighbours alone are compared, which keeps equal items in order. A round sorts two more.
#pragma unroll 1
    for (unsigned chains = links, more = links; more;
         more = chains &= chains >> 1, chains &= chains >> 1) {
      KST_EACH(step, Items - 1) {
        const int k = step < Items / 2 ? 2 * step : 2 * (step - Items / 2) + 1;
        const bool linked = links >> k & 1;
        const bool swaps = built_in ? linked & sort::precedes(p, s, strip[k + 1], strip[k])
                                    : linked && sort::precedes(p, s, strip[k + 1], strip[k]);
        exchange(swaps, strip[k], strip[k + 1]);
        exchange(swaps, moved[k], moved[k + 1]);
      }
    }
    KST_EACH(k, Items) {
      items[first + k] = strip[k];
      if (sort::carries) sources[first + k] = moved[k];
    }
  }
  template <class T>
  static KST_DEVICE void exchange(bool swaps, T &a, T &b) {
    T first = swaps ? b : a;
    b = swaps ? a : b;
    a = first;
  }

  // Writes the items, and brings each column of values after them with `fetch_values(column)`.
  template <class Fetch>
  KST_DEVICE void write(const kst_sort_parameters &p, const kst_column *to, int64 origin, int count,
                        Fetch fetch_values) {
    cells<item> sorted(to[0], origin);
    each_below<Threads, sort::batch>(count, [&](int i) { sorted[i] = items[i]; });
#pragma unroll 1
    for (int column = 1; column <= sort::value_columns(p); column++) {
      sync_block();
      fetch_values(column);
      settle();
      cells<value> carried(to[column], origin);
      each_below<Threads, sort::batch>(count, [&](int i) { carried[i] = values[sources[i]]; });
    }
  }
};

// The passes that make one run of `length` items out of runs of `width`.
KST_DEVICE int passes_left(int64 width, int64 length) {
  int passes = 0;
#pragma unroll 1
  for (; width < length; width *= KST_WAYS) passes++;
  return passes;
}

// How a strip lies among segments.
struct strip_shape {
  unsigned links;
  int begin, end; // in the tile, of the segment that holds the strip's first item
};

// Sorts each segment within `count` items. `shape(first, live)` describes a strip that has some.
template <class Spec, int Threads, int Items, class Shape>
KST_DEVICE void sort_tile(const kst_sort_parameters &p, const slots &s, int64 origin, int count,
                          int side, Shape shape) {
  struct extents {
    uint16 begin[Threads], end[Threads];
    int longest; // of those that span strips
  };
  auto &tile = shared<merge_tile<Spec, Threads, Items>>();
  auto &segments = shared<extents>();
  const int thread = thread_index(), live = lesser(count - thread * Items, +Items);
  if (Spec::segmented) {
    if (thread == 0) segments.longest = 0;
    sync_block();
  }
  tile.fetch(tile.items, p.from[0], origin, count);
  strip_shape mine = {};
  if (live > 0) mine = shape(thread * Items, live);
  if (Spec::segmented) {
    segments.begin[thread] = mine.begin;
    segments.end[thread] = mine.end;
    if (mine.begin < thread * Items) atomicMax(&segments.longest, mine.end - mine.begin);
  }
  tile.crossed[thread] = false;
  tile.settle();
  const int longest = Spec::segmented ? segments.longest : count;
  if (live > 0) tile.sort_strip(p, s, mine.links);
  sync_block();

  // Of two sorted halves, only the segment that runs from one into the other is merged. Once no
  // segment is longer than a half, all the merges that are left fit side by side.
  bool last = false;
#pragma unroll 1
  for (int half = 1; half * Items < count && longest; half *= last ? 1 : 2) {
    const int middle = last ? (thread + half) & -2 * half : (thread & -2 * half) + half;
    int low = (middle - half) * Items, high = lesser((middle + half) * Items, count);
    int strip = thread - (middle - half);
    if (Spec::segmented) {
      low = greater<int>(low, segments.begin[middle % Threads]);
      high = lesser<int>(high, segments.end[middle % Threads]);
      strip = thread - (unsigned)low / Items;
    }
    tile.merge(p, s, low, middle * Items, high, strip, middle);
    if (last) break;
    last = Spec::segmented && longest <= half * Items + 1;
  }

  tile.write(p, p.side[side], origin, count, [&](int column) {
    if (!counts_up<Spec>(p.from[column]))
      return tile.fetch(tile.values, p.from[column], origin, count);
    each_below<Threads, 1>(count,
                           [&](int i) { count_up(tile.values[i], p.from[column], origin + i); });
  });
}

template <class Spec, int Threads, int Items>
KST_DEVICE void sort_tiles(const kst_sort_parameters &p, const slots &s) {
  const int64 origin = block_index() * p.tile;
  sort_tile<Spec, Threads, Items>(
      p, s, origin, (int)lesser(p.count - origin, p.tile), p.passes % 2,
      [](int, int live) { return strip_shape{(1u << (live - 1)) - 1}; });
}

} // namespace kst
