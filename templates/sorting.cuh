// What the sorts share: keys and their order, columns, and the copies to and from iterators.
#include "order.cuh"
#include "sort.h"
#include "warp.cuh"

namespace kst {

template <class T>
using unsigned_of = typename choose<sizeof(T) == 8, uint64, uint32>::type;

template <class Spec>
struct sorting {
  using item = typename Spec::input::value;
  using value = given_or<typename Spec::carried, uint8>;
  static constexpr bool carries = given<typename Spec::carried>::value;

  static KST_DEVICE const item &key(const slots &, const item &x, absent *) { return x; }
  template <class Key>
  static KST_DEVICE typename Key::result key(const slots &s, const item &x, Key *) {
    return Key::call(s, x);
  }
  static KST_DEVICE decltype(auto) key(const slots &s, const item &x) {
    return key(s, x, (typename Spec::key *)nullptr);
  }

  // Unsigned numbers in the order of order.cuh.
  template <class T>
  static KST_DEVICE unsigned_of<T> encode(T x) {
    using U = unsigned_of<T>;
    using exact = typename choose<sizeof(T) == 1, uint8,
                                  typename choose<sizeof(T) == 2, uint16, U>::type>::type;
    constexpr U top = (U)1 << (8 * sizeof(T) - 1), all = top | (top - 1);
    U bits = kst_bit_cast<exact>(x);
    if (!kind<T>::real_float) return bits ^ kind<T>::is_signed * top ^ Spec::descending * all;
    constexpr U infinity = top - (top >> kind<T>::exponents);
    U size = bits & (top - 1);
    return size > infinity ? all : (bits >= top) != Spec::descending ? top - size : top + size;
  }
  static KST_DEVICE auto bits(const slots &s, const item &x) { return encode(key(s, x)); }

  static KST_DEVICE bool precedes(const kst_sort_parameters &, const slots &s, const item &a,
                                  const item &b, answer<false>) {
    return order<Spec>::precedes(s, key(s, a), key(s, b));
  }
  static KST_DEVICE bool precedes(const kst_sort_parameters &p, const slots &s, const item &a,
                                  const item &b, answer<true>) {
    auto mask = (decltype(bits(s, a)))(p.key_mask << p.key_shift);
    return (bits(s, a) & mask) < (bits(s, b) & mask);
  }
  static KST_DEVICE bool precedes(const kst_sort_parameters &p, const slots &s, const item &a,
                                  const item &b) {
    return precedes(p, s, a, b, answer<Spec::radix>());
  }

  // Of items that a thread copies at a time.
  static constexpr int batch = sizeof(item) > 16 || sizeof(value) > 16 ? 1 : 4;

  // How many columns follow the items'.
  static KST_DEVICE int value_columns(const kst_sort_parameters &p) {
    return Spec::positions ? p.columns - 1 : carries;
  }
};

// A column from one item on, so that the rest takes 32-bit indices.
template <class T>
struct cells {
  char *address;
  int stride;

  KST_DEVICE cells(const kst_column &column, int64 origin)
      : address(column.address + origin * column.stride), stride(column.stride) {}
  KST_DEVICE cells(char *first, int step) : address(first), stride(step) {}
  KST_DEVICE T &operator*() const { return *(T *)address; }
  KST_DEVICE T &operator[](int i) const { return *(T *)strided(address, i, stride); }
};

// Calls `visit` for this thread's share of `count` items, Batch at a time.
template <int Threads, int Batch, class Visit>
KST_DEVICE void each_below(int count, Visit visit) {
#pragma unroll 1
  for (int i = thread_index(), left = count - i; left > 0;
       i += Batch * Threads, left -= Batch * Threads)
    KST_EACH(k, Batch) if (left > k * Threads) visit(i + k * Threads);
}

// Whether a column of values is made up, and not read.
template <class Spec>
KST_DEVICE bool counts_up(const kst_column &column) {
  return Spec::positions && !column.address;
}

template <class T>
KST_DEVICE void count_up(T &, const kst_column &, int64) {}
KST_DEVICE void count_up(uint32 &part, const kst_column &column, int64 position) {
  part = (uint32)(position >> column.shift) & column.mask;
}

// This thread's items in a copy between a column and an iterator. Such copies have kernels of their
// own, so users' iterators are compiled just once.
template <int Threads, int Items>
struct copier {
  using Strip = strip<Items, 1>;
  const slots &s;
  int64 first;
  unsigned live;

  KST_DEVICE copier(const kst_sort_parameters &p, const slots &all)
      : s(all), first((int64)warp_index<Threads>() * (32 * Items) + lane_index()),
        live(Strip::below((int)lesser<int64>(p.count - first, Strip::span))) {}

  template <class T>
  KST_DEVICE void read(const kst_column &column, T *xs) const {
    const cells<T> from(column, first);
    KST_EACH_LIVE(k) xs[k] = from[Strip::place(k)];
  }
  template <class Output, class T>
  KST_DEVICE void write(const T *xs) const {
    typename Output::value converted[Items];
    KST_EACH_LIVE(k) converted[k] = convert<typename Output::value>(xs[k]);
    Output::template store<Strip>(s, first, live, converted);
  }

  template <class Input>
  KST_DEVICE void stage(const kst_column &column, Input *) const {
    typename Input::value xs[Items];
    Input::template load<Strip>(s, first, live, xs);
    const cells<typename Input::value> to(column, first);
    KST_EACH_LIVE(k) to[Strip::place(k)] = xs[k];
  }
  KST_DEVICE void stage(const kst_column &, absent *) const {}

  template <class T, class Output>
  KST_DEVICE void deliver(const kst_column &column, Output *) const {
    T xs[Items];
    read(column, xs);
    write<Output>(xs);
  }
  template <class T>
  KST_DEVICE void deliver(const kst_column &, absent *) const {}

  template <class Spec>
  KST_DEVICE void deliver_all(const kst_sort_parameters &p, answer<false>) const {
    using sort = sorting<Spec>;
    if (p.copied & 1) deliver<typename sort::item>(p.side[0][0], (typename Spec::output *)nullptr);
    if (p.copied & 2)
      deliver<typename sort::value>(p.side[0][1], (typename Spec::values_output *)nullptr);
  }
  template <class Spec>
  KST_DEVICE void deliver_all(const kst_sort_parameters &p, answer<true>) const {
    uint32 low[Items], high[Items] = {};
    int64 positions[Items];
    read(p.side[0][1], low);
    if (p.columns > 2) read(p.side[0][2], high);
    KST_EACH_LIVE(k) positions[k] = (int64)high[k] << p.from[2].shift | low[k];
    write<typename Spec::output>(positions);
  }
};

// Reads the inputs that cannot serve as columns.
template <class Spec, int Threads, int Items>
KST_DEVICE void sort_stage(const kst_sort_parameters &p, const slots &s) {
  const copier<Threads, Items> copy(p, s);
  if (p.copied & 1) copy.stage(p.from[0], (typename Spec::input *)nullptr);
  if (p.copied & 2) copy.stage(p.from[1], (typename Spec::values *)nullptr);
}

// Writes the outputs that did not serve as side 0.
template <class Spec, int Threads, int Items>
KST_DEVICE void sort_deliver(const kst_sort_parameters &p, const slots &s) {
  copier<Threads, Items>(p, s).template deliver_all<Spec>(p, answer<Spec::positions>());
}

} // namespace kst
