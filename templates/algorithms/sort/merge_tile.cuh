// A block's tile in shared memory, and how it is merged and sorted there. A strip is the items that
// one thread makes. It finds where its strip starts in two runs by merge path (Odeh and others),
// which is a binary search, and then merges alone. With strips of 3:
//
//   runs     1 4 6 7 | 2 3 9
//   cuts     strip 0 starts at (0, 0), strip 1 at (1, 2), and strip 2 at (4, 2)
//   strips   1 2 3 | 4 6 7 | 9
//
// A comparator that is no strict weak order can make cuts cross, which would lose some items and
// repeat others. Such a merge is left undone, so the result is always a permutation.
#include "templates/algorithms/sort/columns.cuh"
#include "templates/algorithms/sort/merge_sort.h"

namespace kst {
namespace sort {

template <class Spec, int Threads, int Items>
struct merge_tile {
  using sort = sorting<Spec>;
  using item = typename sort::item;
  using value = typename sort::value;
  static constexpr int capacity = Threads * Items;
  // A tile that is half empty can take short strips, and so more threads and less time.
  static constexpr int short_strip = Items / 2 | 1;
  static constexpr bool built_in =
      !given<typename Spec::key>::value && !given<typename Spec::less>::value;
  // Comparing what need not be compared saves branches. Users' code may then see copies of items
  // as padding, but never items of two segments.
  static constexpr bool eager = built_in || !Spec::segmented;

  // Equal integers with no values cannot be told apart. A network of bytes would spill registers.
  static constexpr bool may_be_unstable =
      built_in && !sort::carries && kind<item>::integer && sizeof(item) > 1;

  // A merge's last thread steps past the end, and uses nothing from there.
  union {
    item items[capacity + Items + 1];
    value values[capacity];
    int64 lent[Spec::segmented ? Threads * KST_WAYS : 1]; // to a kernel that also cuts
  };
  uint16 sources[sort::carries ? capacity + Items + 1 : 1]; // where each item was at first
  uint16 cuts[Threads];
  unsigned crossed[Threads]; // for each merge
  kst_merge recipe;          // in a merge pass

  KST_DEVICE const item &at(int byte) const { return *(const item *)((const char *)items + byte); }

  // Merges [low, middle) with [middle, high). The whole block calls it, for merges side by side;
  // this thread makes the strip `strip` of merge number `merge`, if it has such a strip.
  template <class Order>
  KST_DEVICE void merge(const Order &precedes, int low, int middle, int high, int strip, int merge,
                        int length = Items) {
    KST_ASSERT(high <= capacity && merge < Threads);
    const int before = strip * length, count = lesser(high - low - before, length);
    bool active = strip >= 0 && count > 0 && low < middle && middle < high &&
                  precedes(items[middle], items[middle - 1]);
    const int both = low + middle + before; // the sum of the two cursors
    int a = greater(low, both - high);
    if (active) {
#pragma unroll 1
      for (int most = lesser(middle, low + before); a < most;) {
        int probe = (a + most) >> 1;
        if (precedes(items[both - 1 - probe], items[probe]))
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
      const int a_end = low + before + length < high ? cuts[thread_index() + 1] : middle;
      const int b_end = both + count - a_end;
      if ((unsigned)(a_end - a) > (unsigned)count) atomicOr(&crossed[merge], 1u);
      // Cursors count bytes, which saves a multiplication for each item. They are one item ahead,
      // so that a read waits for nothing but the comparison.
      constexpr int size = sizeof(item);
      const int a_stop = a_end * size, b_stop = b_end * size;
      int next_a = (a + 1) * size, next_b = (both - a + 1) * size;
      item left = items[a], right = items[both - a];
      KST_EACH(k, Items) {
        if (k == short_strip && length < Items) break;
        const bool has_a = next_a <= a_stop, has_b = next_b <= b_stop;
        const bool rightward = eager ? (has_b & precedes(right, left)) | !has_a
                                     : has_b && (!has_a || precedes(right, left));
        merged[k] = rightward ? right : left;
        if (sort::carries) moved[k] = sources[(unsigned)(rightward ? next_b : next_a) / size - 1];
        if (rightward)
          right = at(next_b), next_b += size;
        else
          left = at(next_a), next_a += size;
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
  KST_DEVICE void sort_strip(const item_order<Spec> &precedes, unsigned links, int length = Items) {
    const int first = thread_index() * length;
    auto is_own = [&](int k) { return k < short_strip || length == Items; };
    item strip[Items];
    uint16 moved[Items];
    KST_EACH(k, Items) strip[k] = is_own(k) ? items[first + k] : strip[0], moved[k] = first + k;
    // Odd-even transposition sort compares only neighbours, which keeps equal items in order. Each
    // round sorts two more items, so it also shortens every chain of links by two.
#pragma unroll 1
    for (unsigned chains = links, more = links; more;
         more = chains &= chains >> 1, chains &= chains >> 1) {
      KST_EACH(step, Items - 1) {
        const int k = step < Items / 2 ? 2 * step : 2 * (step - Items / 2) + 1;
        const bool linked = links >> k & 1;
        const bool swaps = eager ? linked & precedes(strip[k + 1], strip[k])
                                 : linked && precedes(strip[k + 1], strip[k]);
        exchange(swaps, strip[k], strip[k + 1]);
        exchange(swaps, moved[k], moved[k + 1]);
      }
    }
    KST_EACH(k, Items) if (is_own(k)) {
      items[first + k] = strip[k];
      if (sort::carries) sources[first + k] = moved[k];
    }
  }

  // The same with half the comparisons, by Batcher's merge exchange (Knuth's Algorithm 5.2.2M). It
  // is not stable. A network also sorts any range of its items, if it leaves the others alone.
  KST_DEVICE void sort_strip_by_network(const item_order<Spec> &precedes, unsigned links) {
    constexpr int top = log2_of((Items - 1) | 1); // the highest bit of an index
    item *const own = items + thread_index() * Items;
    item strip[Items];
    KST_EACH(k, Items) strip[k] = own[k];
    KST_EACH(stage, top + 1) KST_EACH(round, top + 1) if (round <= stage) {
      const int bit = 1 << (top - stage), distance = round ? (2 << (top - round)) - bit : bit;
      KST_EACH(k, Items) if (k + distance < Items && (k & bit) == (round ? bit : 0)) {
        const bool linked = !(~links & ((1u << distance) - 1) << k);
        exchange(linked & precedes(strip[k + distance], strip[k]), strip[k], strip[k + distance]);
      }
    }
    KST_EACH(k, Items) own[k] = strip[k];
  }

  template <class T>
  static KST_DEVICE void exchange(bool swaps, T &a, T &b) {
    T first = swaps ? b : a;
    b = swaps ? a : b;
    a = first;
  }

  // Writes the items, and brings each column of values after them with `fetch_column(column)`.
  template <class Fetch>
  KST_DEVICE void write(const kst_piece &piece, const kst_column *to, int64 origin, int count,
                        Fetch fetch_column) {
    cells<item> sorted(to[KST_ITEM_COLUMN], origin);
    each_below<Threads, sort::batch>(count, [&](int i) { sorted[i] = items[i]; });
#pragma unroll 1
    for (int column = 1; column <= value_columns<Spec>(piece); column++) {
      sync_block();
      fetch_column(column);
      settle();
      cells<value> carried(to[column], origin);
      each_below<Threads, sort::batch>(count, [&](int i) { carried[i] = values[sources[i]]; });
    }
  }
};

} // namespace sort
} // namespace kst
