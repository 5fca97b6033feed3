// The built-in operators. Each is commutative, and has a true identity.
#include "templates/base/lexicographic.cuh"

namespace kst {
namespace built_in {

// Integers wrap, so they are worked on unsigned.
template <class T>
using wrapping = typename choose<kind<T>::integer,
                                 typename choose<sizeof(T) == 8, uint64, uint32>::type, T>::type;

template <class T>
KST_DEVICE bool is_nan(T x) {
  return x != x;
}

// What min and max ask of a type. `wins` says whether they choose a over b. With NanWins they
// choose a NaN over a number, and otherwise the number. In `wins_or_ties` a NaN always wins.
template <class T, bool Least, bool HasColumns = !kind<T>::digits || kind<T>::complex>
struct extreme {
  static KST_DEVICE T worst() { return Least ? kst_limits<T>::highest() : kst_limits<T>::lowest(); }
  template <bool NanWins>
  static KST_DEVICE bool wins(T a, T b) {
    return (Least ? a < b : a > b) || is_nan(NanWins ? a : b);
  }
  static KST_DEVICE bool wins_or_ties(T a, T b) { return (Least ? a <= b : a >= b) || is_nan(a); }
};

template <class T, bool Least>
struct extreme<T, Least, true> {
  static KST_DEVICE T worst() {
    T x = {};
    fill_columns(x, Least);
    return x;
  }
  template <bool NanWins>
  static KST_DEVICE bool wins(const T &a, const T &b) {
    const int found = compare_columns<Least == NanWins>(a, b);
    return Least ? found < 0 : found > 0;
  }
  static KST_DEVICE bool wins_or_ties(const T &a, const T &b) { return !wins<true>(b, a); }
};
template <class T>
using least = extreme<T, true>;
template <class T>
using greatest = extreme<T, false>;

#define KST_OPERATOR(name, start, expression)                                                      \
  template <class T>                                                                               \
  struct name : function<T, true> {                                                                \
    static KST_DEVICE T identity() { return T(start); }                                            \
    static KST_DEVICE T call(const slots &, T a, T b) { return T(expression); }                    \
  };
KST_OPERATOR(sum, 0, wrapping<T>(a) + wrapping<T>(b))
KST_OPERATOR(prod, 1, wrapping<T>(a) * wrapping<T>(b))
KST_OPERATOR(min, least<T>::worst(), least<T>::template wins<true>(a, b) ? a : b)
KST_OPERATOR(max, greatest<T>::worst(), greatest<T>::template wins<true>(a, b) ? a : b)
KST_OPERATOR(nanmin, least<T>::worst(), least<T>::template wins<false>(a, b) ? a : b)
KST_OPERATOR(nanmax, greatest<T>::worst(), greatest<T>::template wins<false>(a, b) ? a : b)
KST_OPERATOR(any, false, a | b)
KST_OPERATOR(all, true, a &b)
KST_OPERATOR(bit_and, -1, a &b)
KST_OPERATOR(bit_or, 0, a | b)
KST_OPERATOR(bit_xor, 0, a ^ b)
#undef KST_OPERATOR

template <class T>
struct nansum : sum<T> {
  template <class Item>
  static KST_DEVICE T lift(Item item, int64) {
    return is_nan(item) ? T(0) : convert<T>(item);
  }
};

template <class T>
struct count_nonzero : sum<T> {
  template <class Item>
  static KST_DEVICE T lift(Item item, int64) {
    return convert<bool>(item);
  }
};

template <class T>
struct mean : sum<T> {
  template <class Folded>
  static KST_DEVICE T conclude(const slots &, T total, int64, int64 length) {
    return T(total / convert<typename choose<sizeof(T) <= 2, float, T>::type>(length));
  }
};

// The first NaN, or else the first extreme. Pair has a `value` and an `index`.
// templates/warp/view_positions.cuh has the form with a View.
template <class Pair, bool Least, class View = void>
struct position : function<Pair, true> {
  using T = decltype(Pair::value);

  static KST_DEVICE Pair identity() { return {extreme<T, Least>::worst(), -1}; }
  template <class Item>
  static KST_DEVICE Pair lift(Item item, int64 at) {
    return {convert<T>(item), at};
  }
  // `precedes` is given the two indices, and settles a tie.
  template <class Precedes>
  static KST_DEVICE Pair winner(Pair a, Pair b, Precedes precedes) {
    bool a_wins = extreme<T, Least>::template wins<true>(a.value, b.value);
    bool b_wins = extreme<T, Least>::template wins<true>(b.value, a.value);
    return (a_wins == b_wins ? precedes(a.index, b.index) : a_wins) ? a : b;
  }
  static KST_DEVICE Pair call(const slots &, Pair a, Pair b) {
    return winner(a, b, [](int64 i, int64 j) { return i < j; });
  }
  template <class Folded>
  static KST_DEVICE Folded conclude(const slots &, Pair x, int64 begin, int64 length) {
    if (length) x.index -= begin;
    return part(x, (Folded *)nullptr);
  }
  static KST_DEVICE Pair part(Pair x, Pair *) { return x; }
  static KST_DEVICE int64 part(Pair x, int64 *) { return x.index; }
};

template <class Pair, class View = void>
using argmin = position<Pair, true, View>;
template <class Pair, class View = void>
using argmax = position<Pair, false, View>;

} // namespace built_in

// Folds in what a thread has met after all that is in `total`.
template <class Op, class T>
KST_DEVICE T extend(Op *, const slots &s, const T &total, const T &later) {
  return Op::call(s, total, later);
}

// The earlier of two positions wins a tie, so here they need not be compared.
template <class Pair, bool Least>
KST_DEVICE Pair extend(built_in::position<Pair, Least> *, const slots &, const Pair &total,
                       const Pair &later) {
  using order = built_in::extreme<decltype(Pair::value), Least>;
  return order::wins_or_ties(total.value, later.value) ? total : later;
}

} // namespace kst
