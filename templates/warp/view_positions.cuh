// argmin and argmax over several axes that are read in the order of memory, and not in C order.
//
// An accumulator's index counts the items as they are read. A view turns that count into the
// position in C order. For the transpose of a matrix of 2 by 3:
//
//   read as item   0 1 2 3 4 5
//   position       0 2 4 1 3 5
//
// That takes divisions, so it is done only for the result, and to settle a tie.
#include "templates/iterators/view.cuh"
#include "templates/warp/fold.cuh"

namespace kst {

// The slot of that view. It is all zeros if the items are read in C order.
template <int At>
struct position_view {
  static KST_DEVICE const kst_view_slot &given(const slots &s) {
    return slot<kst_view_slot, At>(s);
  }
  static KST_DEVICE bool reorders(const slots &s) { return given(s).axes[0].inverse; }
  static KST_DEVICE view_place locate(const slots &s, int64 item) {
    return locate_in_view(given(s), 0, item);
  }
  // Along the innermost axis, positions rise as the items are read. So items that stay on it need
  // no division for their ties.
  static KST_DEVICE bool rises(const slots &s, int64 first, int64 last) {
    return !reorders(s) || (int64)locate(s, first).reach >= last - first;
  }
  // Out of line, since kernels meet ties at hundreds of unrolled places.
  static __device__ __attribute__((noinline)) bool precedes(const slots &s, int64 a, int64 b) {
    return reorders(s) ? locate(s, a).offset < locate(s, b).offset : a < b;
  }
};

namespace built_in {

template <class Pair, bool Least, int At>
struct position<Pair, Least, position_view<At>> : position<Pair, Least> {
  using in_c_order = position<Pair, Least>;
  using view = position_view<At>;

  static KST_DEVICE Pair call(const slots &s, Pair a, Pair b) {
    return in_c_order::winner(a, b, [&](int64 i, int64 j) { return view::precedes(s, i, j); });
  }
  template <class Folded>
  static KST_DEVICE Folded conclude(const slots &s, Pair x, int64 begin, int64 length) {
    if (length && view::reorders(s)) x.index = begin + view::locate(s, x.index).offset;
    return in_c_order::template conclude<Folded>(s, x, begin, length);
  }
};

} // namespace built_in

// Only a tie needs the positions, and in C order the earlier item wins that too.
template <class Pair, bool Least, int At>
KST_DEVICE Pair extend(built_in::position<Pair, Least, position_view<At>> *, const slots &s,
                       const Pair &total, const Pair &later) {
  using order = built_in::extreme<decltype(Pair::value), Least>;
  using view = position_view<At>;
  bool stays = order::wins_or_ties(total.value, later.value);
  if (view::reorders(s) & stays & order::wins_or_ties(later.value, total.value))
    stays = view::precedes(s, total.index, later.index);
  return stays ? total : later;
}

template <class Strip, class Pair, bool Least, int At, class Item>
KST_DEVICE Pair fold_strip(built_in::position<Pair, Least, position_view<At>> *, const slots &s,
                           const Item *items, int64 first) {
  using op = built_in::position<Pair, Least, position_view<At>>;
  if (op::view::rises(s, first, first + Strip::place(Strip::items - 1)))
    return fold_strip<Strip>((typename op::in_c_order *)nullptr, s, items, first);
  return fold_strip_by_calls<Strip, op>(s, items, first);
}

template <class Strip, class Pair, bool Least, int At, class Item>
KST_DEVICE void absorb_strip(built_in::position<Pair, Least, position_view<At>> *, const slots &s,
                             maybe<Pair> &total, const Item *items, int64 first, unsigned live) {
  using op = built_in::position<Pair, Least, position_view<At>>;
  // A shorter strip gains too little to pay for the registers.
  if (Strip::items <= 16) return absorb_by_calls<Strip, op>(s, total, items, first, live);
  if (!live) return;
  if (!op::view::rises(s, first + Strip::first_place(live), first + Strip::last_place(live)))
    return absorb_by_calls<Strip, op>(s, total, items, first, live);
  const Pair own = fold_strip<Strip>((typename op::in_c_order *)nullptr, s, items, first, live);
  absorb<op>(s, total, own);
}

} // namespace kst
