// segmented_reduce over offsets or a fixed length. Items and segment ends form one path, of which
// each warp takes an equal share. It streams through its share a tile at a time, with no help from
// other warps, and joins them only for a long segment that a cut runs through.
#include "fold.cuh"
#include "segmented_reduce.h"

namespace kst {

// Where a share starts or ends. It is `inside` a segment that has items on both sides.
struct cut {
  int64 item;
  unsigned segment;
  bool inside;
};

template <class Offsets>
struct path {
  static constexpr bool fixed = same<Offsets, absent>::value;
  const kst_segmented_reduce_parameters &p;
  const slots &s;
  int64 first, last, share_length;

  template <class Given>
  KST_DEVICE int64 offset(unsigned i, Given *) const {
    return Given::read(s, i);
  }
  KST_DEVICE int64 offset(unsigned i, absent *) const { return (p.first_segment + i) * p.length; }
  KST_DEVICE int64 offset(unsigned i) const { return offset(i, (Offsets *)nullptr); }

  // Bad offsets are reported where each is compared with the next; until then they must be
  // harmless.
  KST_DEVICE int64 bounded(unsigned i) const { return clamp(offset(i), first, last); }

  KST_DEVICE int64 position(int64 item, unsigned segment) const {
    return item - first + (int64)segment * KST_SEGMENT_WEIGHT;
  }
  KST_DEVICE int64 length() const { return position(last, p.segments); }

  // How many segments end by position `at`. Each half of the warp searches for its own, 16 ways.
  KST_DEVICE unsigned segments_by(int64 at) const {
    if (fixed) return at ? (uint64)(at + KST_SEGMENT_WEIGHT) / (p.length + KST_SEGMENT_WEIGHT) : 0;
    unsigned low = at < length() ? 0 : p.segments, high = at ? p.segments : 0;
#pragma unroll 1
    while (ballot(low < high)) {
      unsigned step = (high - low + 15) / 16, probe = low + (lane_index() % 16 + 1) * step - 1;
      bool passed = step && probe < high && position(bounded(probe + 1), probe) <= at;
      low += step * __popc(ballot(passed) >> (lane_index() & 16) & 0xffff);
      if (step) high = lesser(high, low + step - 1);
    }
    return low;
  }

  KST_DEVICE cut cut_before(unsigned share) const {
    int64 at = lesser(share * share_length, length());
    unsigned segment = lesser(segments_by(at), p.segments);
    int64 begin = bounded(segment), end = bounded(lesser(segment + 1, p.segments));
    int64 item = at - position(0, segment);
    bool inside = end - begin > KST_UNCUT_ITEMS && begin < item && item < end;
    return {inside ? item : begin, segment, inside};
  }
};

// Column-major and padded, so that neither lanes' strips nor runs of short segments share a bank.
template <class T, int Items>
struct tile_storage {
  union {
    uint8 head[32 * Items];
    chunked<uint8, strip<Items>> heads[32];
  };
  T scanned[Items][34];

  KST_DEVICE T &through(unsigned item) { return scanned[item % Items][item / Items]; }
  KST_DEVICE void clear_heads() { heads[lane_index()] = {}; }

  KST_DEVICE unsigned take_heads() {
    words<chunked<uint8, strip<Items>>> flags = {};
    flags.value = heads[lane_index()];
    clear_heads();
    unsigned bits = 0;
    KST_EACH(w, flags.count) bits |= flags.word[w] * 0x01020408u >> 24 << 4 * w;
    return bits;
  }
};

// Leaves, at the last item before each head and at the tile's end, the fold since the head before.
// Items that are not live count as heads, so the operator never meets them.
template <class Spec, int Items, class T>
KST_DEVICE T scan_tile(const slots &s, tile_storage<T, Items> &storage,
                       const typename Spec::input::value *items, int64 first, unsigned heads,
                       const T &carry) {
  using op = typename Spec::op;
  int lane = lane_index();
  T total = op::lift(items[0], first);
  if (lane == 0 && !(heads & 1)) total = op::call(s, carry, total);
  KST_EACH(k, Items - 1) {
    T next = op::lift(items[k + 1], first + k + 1);
    if (heads >> (k + 1) & 1) {
      storage.scanned[k][lane] = total;
      total = next;
    } else {
      total = op::call(s, total, next);
    }
  }
  total = warp_scan<op>(s, total, ballot(heads));
  storage.scanned[Items - 1][lane] = total;
  T before = shuffle_up(total, 1);
  if (lane > 0 && heads && !(heads & 1)) {
    T &opening = storage.scanned[__ffs(heads) - 2][lane];
    opening = op::call(s, before, opening);
  }
  return shuffle(total, 31);
}

template <class Spec, int Threads, int Items>
KST_DEVICE void segmented_reduce(const kst_segmented_reduce_parameters &p, const slots &s) {
  using op = typename Spec::op;
  using input = typename Spec::input;
  using T = accumulator_of<Spec>;
  using Strip = strip<Items>;
  constexpr int tile = 32 * Items, window = 2;
  const int lane = lane_index();
  const unsigned share = warp_index<Threads>();

  // Find the share.
  path<typename Spec::offsets> way{p, s};
  way.first = way.offset(0);
  way.last = way.offset(p.segments);
  if (way.first < 0 || way.last > p.input_count || way.last < way.first) {
    bool outside = way.first < 0 || greater(way.first, way.last) > p.input_count;
    if (share == 0) report(s, outside ? KST_FAULT_OFFSETS_OUTSIDE : KST_FAULT_OFFSETS_DECREASE);
    return;
  }
  way.share_length = greater<int64>((uint64)(way.length() + p.shares - 1) / p.shares, tile);
  if (share * way.share_length >= way.length()) return;
  cut mine = way.cut_before(share + lane / 16);
  const cut from = shuffle(mine, 0), to = shuffle(mine, 16);
  if (to.segment < from.segment || to.item < from.item)
    return report(s, KST_FAULT_OFFSETS_DECREASE);

  auto &storage = shared<tile_storage<T, Items>[Threads / 32]>()[thread_index() / 32];
  storage.clear_heads();
  sync_warp();
  const conclusion<Spec> conclude(s);
  unsigned segment = from.segment;
  int64 origin = from.item - ((from.item + p.skew) & 31);
  int low = from.item - origin, high;
  bool open = false, owes_piece = from.inside, decreases = false;
  T carry, piece;

  for (;; origin += tile, low = 0) {
    high = lesser<int64>(to.item - origin, tile);
    unsigned live = Strip::between(low - lane * Items, high - lane * Items);
    typename input::value items[Items];
    input::template load<Strip>(s, origin + lane * Items, live, items);

    // Mark where segments start, and count those that end in this tile.
    unsigned ended = 0, closes = 0;
    if (!open) storage.head[low] = 1;
#pragma unroll 1
    for (unsigned found = 32 * window; found == 32 * window; ended += found) {
      uint64 ends[window];
      KST_EACH(k, window) {
        unsigned i = segment + ended + 32 * k + lane;
        ends[k] = i < to.segment ? (uint64)way.offset(i + 1) - origin : tile + 1;
      }
      found = 0;
      KST_EACH(k, window) {
        if (ends[k] < high) storage.head[ends[k]] = 1;
        closes |= ends[k] == high;
        found += __popc(ballot(ends[k] <= high));
      }
    }
    sync_warp();
    unsigned heads = (storage.take_heads() | ~live) & Strip::all;
    carry = scan_tile<Spec>(s, storage, items, origin + lane * Items, heads, carry);
    open = !ballot(closes);
    sync_warp();

    // Each lane takes a segment, so that the results' stores coalesce.
    if (owes_piece && ended) {
      piece = storage.through((unsigned)(way.offset(++segment) - origin - 1) % tile);
      owes_piece = false;
      ended--;
    }
#pragma unroll 1
    for (unsigned i = segment + lane; i < segment + ended; i += 32) {
      int64 begin = way.offset(i), end = way.offset(i + 1);
      decreases |= end < begin;
      T fold = storage.through((unsigned)(end - origin - 1) % tile);
      Spec::output::write(
          s, i, conclude.of(s, fold, p.first_segment + i, begin, end > begin ? end - begin : 0));
    }
    segment += ended;
    if (to.item - origin <= tile) break;
  }
  if (decreases || segment != to.segment) report(s, KST_FAULT_OFFSETS_DECREASE);

    // Hand in the pieces of the segments that the two cuts run through.
#pragma unroll 1
  for (int side = !from.inside || owes_piece; side < 1 + to.inside; side++) {
    unsigned i = side ? to.segment : from.segment;
    int64 begin = way.bounded(i), end = way.bounded(i + 1);
    unsigned holder = (uint64)way.position(lane ? end - 1 : begin, i) / way.share_length;
    if (side) piece = storage.through((unsigned)(high - 1) % tile);
    auto whole = join<op>(p, s, share, shuffle(holder, 0), shuffle(holder, 1), piece);
    if (whole.present && lane == 0)
      Spec::output::write(s, i,
                          conclude.of(s, whole.value, p.first_segment + i, begin, end - begin));
  }
}

} // namespace kst
