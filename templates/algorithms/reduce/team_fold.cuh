// A team of threads folds one range of items. The team's size is a run-time value, and items are
// read one by one, so the code is short: it compiles quickly, and starts quickly on the device.
#include "templates/warp/fold.cuh"

namespace kst {
namespace reduce {

// Reads every `step`th item from `first` on, as far as they lie among the next `left`.
template <class Input, class T, int N>
KST_DEVICE void read_spaced(Input *, const slots &s, int64 first, unsigned step, unsigned left,
                            T (&items)[N]) {
  KST_EACH(k, N) if (k == 0 || k * step < left) items[k] = Input::read(s, first + k * step);
}

// Stepping a pointer saves a 64-bit multiplication for each item.
template <class T, int At, int N>
KST_DEVICE void read_spaced(array<T, At> *, const slots &s, int64 first, unsigned step,
                            unsigned left, T (&items)[N]) {
  const char *place = (const char *)array<T, At>::at(s, first);
  const int64 bytes = step * array<T, At>::given(s).stride;
  KST_EACH(k, N) {
    if (k == 0 || k * step < left) items[k] = *(const T *)place;
    place += bytes;
  }
}

// How 2^shift threads divide `length` items. They take them in turn, which coalesces, if the
// operator allows. Otherwise each takes consecutive ones. The threads that get any come first.
template <bool InTurn>
struct division {
  unsigned first, step, stop; // of this thread's items

  KST_DEVICE division(unsigned length, unsigned rank, unsigned shift) {
    unsigned each = (length + (1u << shift) - 1) >> shift;
    // With such a stride, a warp's loads would all meet in a bank or two of the L1 cache.
    if (each % 16 == 0) each++;
    first = InTurn ? rank : rank * each;
    step = InTurn ? 1u << shift : 1;
    stop = InTurn ? length : lesser(first + each, length);
  }
};

// This thread's part of the `length` items from `begin`, as thread `rank` of 2^shift.
template <class Spec, int Items>
KST_DEVICE maybe<accumulator_of<Spec>> fold_part(const slots &s, int64 begin, unsigned length,
                                                 unsigned rank, unsigned shift) {
  using op = typename Spec::op;
  const division<op::commutative> own(length, rank, shift);
  maybe<accumulator_of<Spec>> total;
#pragma unroll 1
  for (unsigned i = own.first; i < own.stop; i += Items * own.step) {
    const int64 first = begin + i;
    const unsigned left = own.stop - i;
    typename Spec::input::value items[Items];
    read_spaced((typename Spec::input *)nullptr, s, first, own.step, left, items);
    absorb<op>(s, total, op::lift(items[0], first));
    KST_EACH(k, Items) if (k && k * own.step < left) {
      const accumulator_of<Spec> next = op::lift(items[k], first + k * own.step);
      total.value = extend((op *)nullptr, s, total.value, next);
    }
  }
  return total;
}

// Gives the first lane of each team of 2^shift the fold of its lanes' parts, in order. The whole
// warp calls it. In each team, the lanes whose parts are present come first.
template <class Op, class T>
KST_DEVICE T fold_across_team(const slots &s, maybe<T> part, unsigned shift) {
  const unsigned present = ballot(part.present);
#pragma unroll 1
  for (unsigned by = 1; by < 1u << shift; by *= 2) {
    const T later = shuffle_down(part.value, by);
    const bool takes = !(lane_index() & (2 * by - 1)) && present >> lane_index() >> by & 1;
    if (takes) part.value = Op::call(s, part.value, later);
  }
  return part.value;
}

// Gives thread 0 the fold of the threads' parts. `fold_warp(part, shift)` must give a warp's first
// lane that of its first 2^shift lanes. The whole block calls it, and a barrier must come between
// two calls.
template <int Threads, class T, class FoldWarp>
KST_DEVICE T fold_across_block(maybe<T> part, FoldWarp fold_warp) {
  constexpr unsigned warps = Threads / 32;
  struct warp_folds {
    T value[warps];
    bool present[warps];
  };
  auto &folds = shared<warp_folds>();
  // The first turn folds each warp's lanes, and the second the warps.
#pragma unroll 1
  for (bool of_warps = false;; of_warps = true) {
    part = fold_warp(part, of_warps ? log2_of(warps) : 5);
    if (of_warps) return part.value;
    if (lane_index() == 0) {
      folds.value[thread_index() / 32] = part.value;
      folds.present[thread_index() / 32] = part.present;
    }
    sync_block();
    part.value = folds.value[lane_index() % warps];
    part.present = thread_index() < warps && folds.present[lane_index() % warps];
  }
}

} // namespace reduce
} // namespace kst
