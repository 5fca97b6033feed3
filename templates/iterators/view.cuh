// A view reads an iterator through a shape and strides. Its position is taken apart into an index
// on each axis, and the indices times the strides give the position in what it wraps. For the first
// 3 columns of a matrix of 10, the axes are (extent 3, stride 1) and (outermost, stride 10), so
// position 7 is column 1 of row 2, which is item 21.
//
// Divisions are by invariant integers, as Granlund and Montgomery do them: with a multiplication.
// All of a lane's positions that lie in one stretch of the innermost axis share one division.
#include "templates/iterators/iterators.cuh"

namespace kst {

struct view_place {
  int64 offset;
  uint64 reach; // the positions that follow on the innermost axis
};

KST_DEVICE uint64 divide_by_extent(const kst_view_slot &given, int axis, uint64 position) {
  return __umul64hi(position, given.axes[axis].inverse) >> given.shifts[axis];
}

// Takes `position` apart over the group of axes that starts at `axis`.
KST_DEVICE view_place locate_in_view(const kst_view_slot &given, int axis, uint64 position) {
  view_place found = {0, ~0UL};
#pragma unroll 1
  for (; given.axes[axis].inverse; axis++) {
    const uint64 outer = divide_by_extent(given, axis, position);
    const uint64 index = position - outer * given.axes[axis].extent;
    if ((int64)found.reach < 0) found.reach = given.axes[axis].extent - 1 - index;
    found.offset += index * given.axes[axis].stride;
    position = outer;
  }
  found.offset += position * given.axes[axis].stride;
  return found;
}

// Sets offsets[k], for each bit k of `wanted`, to that of position `first + distance(k)`. Distances
// are unsigned. Those of 32 bits must not decrease.
template <int N, class Distance>
KST_DEVICE void locate_each(const kst_view_slot &given, int axis, int64 first, Distance distance,
                            unsigned wanted, int64 (&offsets)[N]) {
  using Count = decltype(distance(0));
  KST_EACH(k, N) offsets[k] = 0;
#pragma unroll 1
  while (wanted) {
    Count lead = 0;
    KST_EACH(k, N) if (wanted >> (N - 1 - k) & 1) lead = distance(N - 1 - k);
    const view_place found = locate_in_view(given, axis, first + lead);
    const Count reach = lesser<uint64>(found.reach, Count(-1));
    unsigned reached = 0;
    KST_EACH(k, N) {
      const Count ahead = distance(k) - lead;
      if (wanted >> k & 1) offsets[k] = found.offset + ahead * (uint64)given.axes[axis].stride;
      reached |= (ahead <= reach) << k;
    }
    wanted &= ~reached;
  }
}

template <class T, int At, class Of>
struct view : itemwise<view<T, At, Of>, T> {
  static constexpr int vector = Of::vector;

  static KST_DEVICE const kst_view_slot &given(const slots &s) {
    return slot<kst_view_slot, At>(s);
  }
  static KST_DEVICE int64 locate(const slots &s, int64 i) {
    return given(s).origin + locate_in_view(given(s), 0, given(s).base + i).offset;
  }
  static KST_DEVICE T read(const slots &s, int64 i) { return Of::read(s, locate(s, i)); }
  static KST_DEVICE void write(const slots &s, int64 i, const T &x) {
    Of::write(s, locate(s, i), x);
  }

  // Calls `visit` with each live item's place in the strip, and in what is viewed. A batch at a
  // time, since each offset takes two registers.
  template <class Strip, class Visit>
  static KST_DEVICE void each_place(const slots &s, int64 i, unsigned live, Visit visit) {
    constexpr int batch = lesser(8, Strip::items & -Strip::items);
    KST_EACH(b, Strip::items / batch) {
      const unsigned own = live >> b * batch & strip<batch>::all;
      auto distance = [&](int k) -> unsigned { return Strip::place(b * batch + k); };
      int64 offsets[batch];
      locate_each(given(s), 0, given(s).base + i, distance, own, offsets);
      KST_EACH(k, batch) if (own >> k & 1) visit(b * batch + k, given(s).origin + offsets[k]);
    }
  }

  // Whether a strip's live items lie as a strip does in what is viewed, and where that starts.
  template <class Strip>
  static KST_DEVICE bool is_consecutive(const slots &s, int64 i, unsigned live, int64 &start) {
    if (given(s).axes[0].stride != 1 || !live) return false;
    const int first = Strip::first_place(live), last = Strip::last_place(live);
    const view_place found = locate_in_view(given(s), 0, given(s).base + i + first);
    start = given(s).origin + found.offset - first;
    return found.reach >= (unsigned)(last - first);
  }

  // A strip's items, and the same bytes as chunks. A group is the items of one wide access.
  template <class Strip>
  union grouped {
    using group = strip<lesser(+vector, Strip::vector & -Strip::vector)>;
    using both = chunked<T, group>;
    using part_type = chunk<both::bytes>;
    static constexpr int groups = Strip::items / group::items;

    T item[Strip::items];
    part_type part[groups * both::count];
  };

  template <class Strip>
  static KST_DEVICE bool is_wide(const slots &s, int64 i) {
    constexpr int items = grouped<Strip>::group::items;
    return items > 1 && given(s).row_vector >= items && (given(s).base + i) % items == 0;
  }

  // Only an array has memory. The host gives any other iterator's view vectors of one item.
  template <class Item, int ArrayAt>
  static KST_DEVICE char *address(array<Item, ArrayAt> *, const slots &s, int64 offset) {
    return s.word[ArrayAt / 8] + (given(s).origin + offset) * sizeof(T);
  }
  static KST_DEVICE char *address(const void *, const slots &, int64) { return nullptr; }

  // Calls `visit` with the place among the strip's chunks, and the address, of each live chunk.
  template <class Strip, class Visit>
  static KST_DEVICE void each_chunk(const slots &s, int64 i, unsigned live, Visit visit) {
    using Grouped = grouped<Strip>;
    constexpr int items = Grouped::group::items, chunks = Grouped::both::count;
    unsigned live_groups = 0;
    KST_EACH(g, Grouped::groups) live_groups |= !!(live >> g * items & Grouped::group::all) << g;
    auto distance = [](int g) -> unsigned { return Strip::place(g * items); };
    int64 offsets[Grouped::groups];
    locate_each(given(s), 0, given(s).base + i, distance, live_groups, offsets);
    KST_EACH(g, Grouped::groups) if (live_groups >> g & 1) {
      auto first = (typename Grouped::part_type *)address((Of *)nullptr, s, offsets[g]);
      KST_EACH(c, chunks) visit(g * chunks + c, first + c);
    }
  }

  // Where runs are short, an item lies as it would in one long run, plus a gap for each run that
  // has ended since the strip's first item. False if the strip reaches past the second axis.
  template <class Strip>
  static KST_DEVICE bool load_from_short_runs(const slots &s, int64 i, unsigned live, T *xs) {
    const kst_view_slot &view = given(s);
    if (!view.run_inverse || !(live & 1)) return false;
    const uint64 position = view.base + i, run = divide_by_extent(view, 0, position);
    const unsigned run_length = view.axes[0].extent, along = position - run * run_length;
    auto runs_ended = [&](int k) -> int {
      return __umulhi(along + Strip::place(k), view.run_inverse);
    };
    const view_place found = locate_in_view(view, 1, run);
    if ((uint64)runs_ended(31 - __clz(live)) > found.reach) return false;

    const char *first = address((Of *)nullptr, s, found.offset + along);
    const int gap_bytes = (view.axes[1].stride - run_length) * (int)sizeof(T);
    KST_EACH(k, Strip::items) {
      const T *unbroken = (const T *)(first + (int64)runs_ended(k) * gap_bytes);
      xs[k] = live >> k & 1 ? unbroken[Strip::place(k)] : T();
    }
    return true;
  }

  template <class Strip>
  static KST_DEVICE void load(const slots &s, int64 i, unsigned live, T *xs) {
    using part = typename grouped<Strip>::part_type;
    constexpr bool lanes_take_turns = vector > 1 && Strip::vector == 1 && Strip::items > 1;
    if (lanes_take_turns && load_from_short_runs<Strip>(s, i, live, xs)) return;
    int64 start;
    if (is_consecutive<Strip>(s, i, live, start))
      return Of::template load<Strip>(s, start, live, xs);
    grouped<Strip> loaded = {};
    if (is_wide<Strip>(s, i)) {
      each_chunk<Strip>(s, i, live, [&](int c, const part *from) {
        loaded.part[c] = load_chunk(from, answer<Strip::passing>());
      });
    } else {
      each_place<Strip>(s, i, live, [&](int k, int64 at) { loaded.item[k] = Of::read(s, at); });
    }
    keep_packed<T>(loaded.part);
    KST_EACH(k, Strip::items) xs[k] = loaded.item[k];
  }

  template <class Strip>
  static KST_DEVICE void store(const slots &s, int64 i, unsigned live, const T *xs) {
    using part = typename grouped<Strip>::part_type;
    int64 start;
    if (is_consecutive<Strip>(s, i, live, start))
      return Of::template store<Strip>(s, start, live, xs);
    if (live != Strip::all || !is_wide<Strip>(s, i))
      return each_place<Strip>(s, i, live, [&](int k, int64 at) { Of::write(s, at, xs[k]); });
    grouped<Strip> stored;
    KST_EACH(k, Strip::items) stored.item[k] = xs[k];
    each_chunk<Strip>(s, i, live, [&](int c, part *to) { *to = stored.part[c]; });
  }
};

// A map derives from what it wraps, so this serves the map of a view too.
template <class T, int At, int ArrayAt>
KST_DEVICE unsigned misalignment(const view<T, At, array<T, ArrayAt>> *, const slots &s, int64 i,
                                 unsigned) {
  const int64 place = view<T, At, array<T, ArrayAt>>::locate(s, i);
  // Results may depend on an array's address only modulo 16 bytes.
  const unsigned skew = (uint64)array<T, ArrayAt>::at(s, 0) % 16 / sizeof(T);
  return (uint64)(place + skew) % 32;
}

} // namespace kst
