// What every sort knows of its spec: the types of items and values, the keys and their order, and
// the way to the outputs.
#include "templates/base/keys.cuh"
#include "templates/warp/warp.cuh"

namespace kst {
namespace sort {

// Writes to an output that a spec may leave out.
template <class Output, class T>
KST_DEVICE void send(const slots &s, int64 i, const T &x, Output *) {
  Output::write(s, i, convert<typename Output::value>(x));
}
template <class T>
KST_DEVICE void send(const slots &, int64, const T &, absent *) {}

template <class Spec>
struct sorting : keys<Spec> {
  using keys<Spec>::key;
  using keys<Spec>::encode;
  using item = typename Spec::input::value;
  using value = given_or<typename Spec::carried, uint8>;
  static constexpr bool carries = given<typename Spec::carried>::value;

  // argsort sends no items, and its values are positions.
  using item_output = typename choose<Spec::positions, absent, typename Spec::output>::type;
  using value_output =
      typename choose<Spec::positions, typename Spec::output, typename Spec::output_values>::type;

  // Of items that a thread copies at a time.
  static constexpr int batch = sizeof(item) > 16 || sizeof(value) > 16 ? 1 : 4;

  static KST_DEVICE auto bits(const slots &s, const item &x) { return encode(key(s, x)); }

  // Only the bits from begin_bit up to end_bit, if the spec takes those.
  static KST_DEVICE auto bits(const slots &s, const item &x, uint64 key_mask) {
    const auto all = bits(s, x);
    return Spec::takes_bits ? all & (decltype(all))key_mask : all;
  }

  static KST_DEVICE value read_value(const slots &s, int64 i) {
    return read_value(s, i, (typename Spec::values *)nullptr);
  }
  template <class Values>
  static KST_DEVICE value read_value(const slots &s, int64 i, Values *) {
    return Values::read(s, i);
  }
  static KST_DEVICE value read_value(const slots &, int64 i, absent *) { return (value)i; }

  static KST_DEVICE void send_item(const slots &s, int64 to, const item &x) {
    send(s, to, x, (item_output *)nullptr);
  }
  template <class T>
  static KST_DEVICE void send_value(const slots &s, int64 to, const T &x) {
    send(s, to, x, (value_output *)nullptr);
  }
};

// precedes(a, b) says whether the item a comes before the item b. Without `InWindow`, the window of
// bits must be the whole key.
template <class Spec, bool InWindow = Spec::takes_bits>
struct item_order {
  using sort = sorting<Spec>;
  using item = typename sort::item;
  const slots &s;
  uint64 key_mask;

  KST_DEVICE bool operator()(const item &a, const item &b) const {
    return compare(a, b, answer<InWindow>());
  }
  KST_DEVICE bool compare(const item &a, const item &b, answer<false>) const {
    return sort::key_precedes(s, sort::key(s, a), sort::key(s, b));
  }
  KST_DEVICE bool compare(const item &a, const item &b, answer<true>) const {
    return sort::bits(s, a, key_mask) < sort::bits(s, b, key_mask);
  }
};

} // namespace sort
} // namespace kst
