// The pieces of every reduction: folding strips and tiles, and concluding.
#include "templates/base/operators.cuh"
#include "templates/base/outlined.cuh"
#include "templates/iterators/boxed.cuh"
#include "templates/warp/warp.cuh"

namespace kst {

// The spec as a kernel that folds uses it: a bulky operator is out of line, and large accumulators
// are in boxes.
template <class Given>
struct folding : Given {
  using op = typename choose<Given::boxes_op, boxed_operator<typename Given::op>,
                             outlined_if<Given::outlines_op, typename Given::op>>::type;
  using input = typename boxing<typename op::result, typename Given::input>::iterator;
  using output = typename boxing<typename op::result, typename Given::output>::iterator;
  using unboxed_result = typename Given::output::value;
};

template <class Spec>
using accumulator_of = typename Spec::op::result;

// The operator for one whole strip. A few narrow integers add up in 32 bits, at half the cost.
template <class Op, class Item>
struct strip_operator {
  using type = Op;
};
template <class T, class Item>
struct strip_operator<built_in::sum<T>, Item> {
  static constexpr bool narrow = kind<T>::integer && !kind<Item>::real_float && sizeof(Item) < 4;
  using type = built_in::sum<typename choose<narrow, int32, T>::type>;
};
template <class T, class Item>
struct strip_operator<built_in::count_nonzero<T>, Item> {
  using type = built_in::count_nonzero<int32>;
};

template <class Strip, class Op, class Item>
KST_DEVICE typename Op::result fold_strip_by_calls(const slots &s, const Item *items, int64 first) {
  typename Op::result total = Op::lift(items[0], first);
  KST_EACH(k, Strip::items - 1) {
    total = Op::call(s, total, Op::lift(items[k + 1], first + Strip::place(k + 1)));
  }
  return total;
}

template <class Strip, class Op, class Item>
KST_DEVICE typename Op::result fold_strip(Op *, const slots &s, const Item *items, int64 first) {
  return fold_strip_by_calls<Strip, Op>(s, items, first);
}

// Positions within the strip are small constants, which are quicker to carry than 64 bits. And a
// 16-bit float stays widened between comparisons. At least one item is live.
template <class Strip, class Pair, bool Least, class Item>
KST_DEVICE Pair fold_strip(built_in::position<Pair, Least> *, const slots &s, const Item *items,
                           int64 first, unsigned live = Strip::all) {
  using T = decltype(Pair::value);
  struct local_pair {
    typename choose<kind<T>::real_float && sizeof(T) == 2, float, T>::type value;
    int64 index;
  };
  using Op = built_in::position<local_pair, Least>;
  local_pair total = {};
  KST_EACH_LIVE(k) {
    const local_pair next = Op::lift(convert<T>(items[k]), Strip::place(k));
    const bool follows = live & ((1u << k) - 1);
    total = follows ? extend((Op *)nullptr, s, total, next) : next;
  }
  return {T(total.value), first + (unsigned)total.index};
}

template <class Spec, class Strip>
KST_DEVICE accumulator_of<Spec> fold_whole(const slots &s, const typename Spec::input::value *items,
                                           int64 first) {
  using op = typename strip_operator<typename Spec::op, typename Spec::input::value>::type;
  return fold_strip<Strip>((op *)nullptr, s, items, first);
}

template <class Strip, class Op, class T, class Item>
KST_DEVICE void absorb_by_calls(const slots &s, maybe<T> &total, const Item *items, int64 first,
                                unsigned live) {
  KST_EACH_LIVE(k) absorb<Op>(s, total, Op::lift(items[k], first + Strip::place(k)));
}

template <class Strip, class Op, class T, class Item>
KST_DEVICE void absorb_strip(Op *, const slots &s, maybe<T> &total, const Item *items, int64 first,
                             unsigned live) {
  absorb_by_calls<Strip, Op>(s, total, items, first, live);
}

template <class Strip, class Pair, bool Least, class Item>
KST_DEVICE void absorb_strip(built_in::position<Pair, Least> *op, const slots &s,
                             maybe<Pair> &total, const Item *items, int64 first, unsigned live) {
  using Op = built_in::position<Pair, Least>;
  if (live) absorb<Op>(s, total, fold_strip<Strip>(op, s, items, first, live));
}

// Folds the live items of a strip into `total`.
template <class Spec, class Strip>
KST_DEVICE void fold_live(const slots &s, maybe<accumulator_of<Spec>> &total,
                          const typename Spec::input::value *items, int64 first, unsigned live) {
  absorb_strip<Strip>((typename Spec::op *)nullptr, s, total, items, first, live);
}

// A warp folds the items from `begin` to `end` that lie in the tiles at `origin`, `origin + step`
// and so on. Folding the lanes' results gives the total. To keep order, the warp folds across its
// lanes after each tile; a commutative operator lets each lane keep its own total.
template <class Spec, int Items>
KST_DEVICE maybe<accumulator_of<Spec>> fold_tiles(const slots &s, int64 origin, int64 step,
                                                  int64 begin, int64 end) {
  using op = typename Spec::op;
  using input = typename Spec::input;
  using Strip = strip<Items, op::commutative ? input::vector : Items>;
  constexpr int tile = 32 * Items;
  const int lead = lane_index() * Strip::vector;
  maybe<accumulator_of<Spec>> total;
#pragma unroll 1
  for (; origin < end; origin += step) {
    const bool whole = origin >= begin && origin + tile <= end;
    unsigned live = Strip::all;
    if (!whole)
      live = Strip::between((int)greater<int64>(begin - origin, 0) - lead,
                            (int)lesser<int64>(end - origin, tile) - lead);
    typename input::value items[Items];
    input::template load<Strip>(s, origin + lead, live, items);
    maybe<accumulator_of<Spec>> mine;
    if (whole)
      absorb<op>(s, mine, fold_whole<Spec, Strip>(s, items, origin + lead));
    else
      fold_live<Spec, Strip>(s, mine, items, origin + lead, live);
    if (!op::commutative) mine = warp_fold<op>(s, mine);
    if (mine.present) absorb<op>(s, total, mine.value);
  }
  total.present &= op::commutative || lane_index() == 0;
  return total;
}

template <class Spec, class Init = typename Spec::init>
struct start {
  maybe<accumulator_of<Spec>> init;
  KST_DEVICE start(const slots &s)
      : init{get_as(s, (Init *)nullptr, (accumulator_of<Spec> *)nullptr), Init::given(s)} {}
};

template <class Spec>
struct start<Spec, absent> {
  maybe<accumulator_of<Spec>> init;
  KST_DEVICE start(const slots &) {}
};

// From a segment's fold to its result: init, the finishing step, and what empty segments give.
template <class Spec>
struct conclusion : start<Spec> {
  using op = typename Spec::op;
  using T = accumulator_of<Spec>;
  using result = typename Spec::output::value;
  static constexpr bool finishes = !same<typename Spec::finish, absent>::value;
  result empty;

  // With no finishing step all empty segments give one result, and `of` needs no branch.
  KST_DEVICE conclusion(const slots &s)
      : start<Spec>(s), empty(get_as(s, (typename Spec::empty *)nullptr, (result *)nullptr)) {
    if (!finishes && !Spec::empty::given(s)) empty = finish(s, of_nothing(), 0, 0, 0);
  }

  KST_DEVICE T of_nothing() const {
    return this->init.present ? T(this->init.value) : op::identity();
  }

  template <class X>
  static KST_DEVICE X step(absent *, const slots &, const X &x, int64, int64) {
    return x;
  }
  template <class Finish, class X>
  static KST_DEVICE typename Spec::unboxed_result step(Finish *, const slots &s, const X &x,
                                                       int64 index, int64 length) {
    return convert<typename Spec::unboxed_result>(Finish::call(s, x, index, length));
  }
  static KST_DEVICE result finish(const slots &s, const T &total, int64 index, int64 begin,
                                  int64 length) {
    auto folded = op::template conclude<typename Spec::folded>(s, total, begin, length);
    return convert<result>(step((typename Spec::finish *)nullptr, s, folded, index, length));
  }

  // `fold` is not used if `length` is 0. `index` counts from the run's first segment.
  KST_DEVICE result of(const slots &s, T fold, int64 index, int64 begin, int64 length) const {
    return of(s, length > 0, fold, index, begin, length);
  }

  // Most specs use neither `begin` nor `length`, and then nothing is spent on working them out.
  KST_DEVICE result of(const slots &s, bool filled, T fold, int64 index, int64 begin,
                       int64 length) const {
    if (!filled && (!finishes || Spec::empty::given(s))) return empty;
    if (!filled)
      fold = of_nothing();
    else if (this->init.present)
      fold = op::call(s, this->init.value, fold);
    return finish(s, fold, index, begin, length);
  }
};

} // namespace kst
