// The pieces of every reduction: folding strips, joining warps' partial results, and concluding.
#include "operators.cuh"
#include "warp.cuh"

namespace kst {

template <class Spec>
using accumulator_of = typename Spec::op::result;

template <class Spec, class Strip>
KST_DEVICE void fold_live(const slots &s, maybe<accumulator_of<Spec>> &total,
                          const typename Spec::input::value *items, int64 first, unsigned live) {
  using op = typename Spec::op;
  KST_EACH_LIVE(k) absorb<op>(s, total, op::lift(items[k], first + Strip::place(k)));
}

// Counts one arrival among `expected`, and tells the last that all the others' writes are visible.
// The first arrival of a launch lifts the counter to its epoch, whatever earlier runs left there.
KST_DEVICE bool arrives_last(uint64 counters, unsigned index, unsigned epoch, unsigned expected) {
  auto counter = (unsigned long long *)counters + index;
  fence();
  atomicMax(counter, (unsigned long long)epoch << 32);
  bool last = (unsigned)atomicAdd(counter, 1ULL) == expected - 1;
  if (last) fence();
  return last;
}

template <class T>
KST_DEVICE void publish(uint64 partials, unsigned index, const T &value) {
  words<T> both;
  both.word[both.count - 1] = 0;
  both.value = value;
  KST_EACH(w, both.count)((unsigned *)partials)[(uint64)index * both.count + w] = both.word[w];
}

template <class T>
KST_DEVICE T published(uint64 partials, unsigned index) {
  words<T> both;
  KST_EACH(w, both.count) {
    both.word[w] = load_fresh((unsigned *)partials + (uint64)index * both.count + w);
  }
  return both.value;
}

// This thread's part of `count` published values, of which `threads` take equal runs in order.
template <class Op, class Place>
KST_DEVICE maybe<typename Op::result> fold_published(const slots &s, uint64 partials,
                                                     unsigned count, int thread, int threads,
                                                     Place place) {
  using T = typename Op::result;
  constexpr int batch = sizeof(T) <= 8 ? 4 : 1;
  unsigned each = (count + threads - 1) / threads, end = lesser(each * (thread + 1), count);
  maybe<T> total;
#pragma unroll 1
  for (unsigned i = each * thread; i < end; i += batch) {
    T values[batch];
    KST_EACH(k, batch) values[k] = published<T>(partials, place(lesser(i + k, end - 1)));
    KST_EACH(k, batch) if (i + k < end) absorb<Op>(s, total, values[k]);
  }
  return total;
}

// A segment is cut between the shares `first` to `last`, each a warp's. Each brings its piece; the
// last to come gets the whole. A share holds the start of at most one such segment, and at most one
// piece of an earlier one, so it needs one counter and two partials.
template <class Op, class Parameters, class T>
KST_DEVICE maybe<T> join(const Parameters &p, const slots &s, unsigned share, unsigned first,
                         unsigned last, const T &piece) {
  bool mine = false;
  if (lane_index() == 0) {
    publish(p.partials, 2 * share + (share == first), piece);
    mine = arrives_last(p.counters, first, p.epoch, last - first + 1);
  }
  if (!ballot(mine)) return {};
  sync_warp();
  return warp_fold<Op>(s, fold_published<Op>(s, p.partials, last - first + 1, lane_index(), 32,
                                             [=](unsigned i) { return 2 * (first + i) + !i; }));
}

template <class Spec, class Init = typename Spec::init>
struct start {
  maybe<accumulator_of<Spec>> init;
  KST_DEVICE start(const slots &s) : init{Init::get(s), Init::given(s)} {}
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
  KST_DEVICE conclusion(const slots &s) : start<Spec>(s), empty(Spec::empty::get(s)) {
    if (!finishes && !Spec::empty::given(s)) empty = finish(s, of_nothing(), 0, 0, 0);
  }

  KST_DEVICE T of_nothing() const { return this->init.present ? T(this->init.value) : op::identity(); }

  template <class X>
  static KST_DEVICE X step(absent *, const slots &, const X &x, int64, int64) {
    return x;
  }
  template <class Finish, class X>
  static KST_DEVICE typename Finish::result step(Finish *, const slots &s, const X &x, int64 index,
                                                 int64 length) {
    return Finish::call(s, x, index, length);
  }
  static KST_DEVICE result finish(const slots &s, const T &total, int64 index, int64 begin,
                                  int64 length) {
    auto folded = op::template conclude<typename Spec::folded>(total, begin, length);
    return convert<result>(step((typename Spec::finish *)nullptr, s, folded, index, length));
  }

  // `fold` is not used if `length` is 0. `index` counts from the run's first segment.
  KST_DEVICE result of(const slots &s, T fold, int64 index, int64 begin, int64 length) const {
    if (!length && (!finishes || Spec::empty::given(s))) return empty;
    if (!length)
      fold = of_nothing();
    else if (this->init.present)
      fold = op::call(s, this->init.value, fold);
    return finish(s, fold, index, begin, length);
  }
};

} // namespace kst
