// Reductions of rows. Rows and segment ends form one path, as items and ends do in one dimension,
// and each warp streams through one panel of one share. Its teams load a tile's rows in turn, which
// coalesces, and fold them from shared memory in runs, which keeps their order.
#include "fold_rows.cuh"
#include "lay_rows.cuh"
#include "segmented_reduce.cuh"

namespace kst {

struct marks {
  unsigned ended;  // segments, in this tile
  unsigned closes; // in some lane, if one ends with the tile
  unsigned clear;  // if none ended: no segment ends before this row
};

template <class T, int Rows>
struct row_tile {
  static_assert(Rows <= 8, "a team's heads fit in two words");
  T cell[32 * Rows]; // row by row, with a pack for each lane of a team
  union {
    uint8 head[32 * 8];
    chunk<8> heads[32];
  };

  // Marks the rows that follow the ends of segments `first` up to `last`, as far as those lie
  // within the tile's `high` rows. `end_of(i)` is how far into the tile segment i - 1 ends.
  template <class EndOf>
  KST_DEVICE marks mark(unsigned first, unsigned last, unsigned high, EndOf end_of) {
    constexpr int window = 3;
    marks seen = {};
#pragma unroll 1
    for (unsigned found = 32 * window; found == 32 * window; seen.ended += found) {
      const unsigned i = first + seen.ended + lane_index();
      unsigned ends[window];
      KST_EACH(w, window) ends[w] = end_of(lesser(i + 32 * w + 1, last));
      found = 0;
      KST_EACH(w, window) {
        if (i + 32 * w >= last) ends[w] = ~0u;
        if (ends[w] < high) head[ends[w] + ends[w] / Rows * (8 - Rows)] = 1;
        seen.closes |= ends[w] == high;
        found += __popc(ballot(ends[w] <= high));
      }
      if (!found && !seen.ended) seen.clear = shuffle(ends[0], 0);
    }
    return seen;
  }

  KST_DEVICE void clear_heads() { heads[lane_index()] = {}; }
  KST_DEVICE unsigned heads_of(int team) const {
    chunk<8> flags = heads[team];
    return (flags.part[0] | flags.part[1] << 4) * 0x01020408u >> 24;
  }
};

// Leaves, in the last row before each head and in each run's last, the fold since the head before.
// Rows past the tile's end count as heads, so the operator never meets them.
template <class Op, int Rows, class Seat, class T>
KST_DEVICE void scan_rows(const slots &s, const kst_row_layout &layout, const Seat &me, T *run,
                          unsigned heads, const T &carry) {
  const int lanes = layout.lanes;
  T total;
  if (me.own.count) {
    total = run[0];
    if (me.team == 0 && !(heads & 1)) total = Op::call(s, carry, total);
    KST_EACH(k, Rows - 1) {
      T next = run[(k + 1) * lanes];
      if (heads >> (k + 1) & 1) {
        run[k * lanes] = total;
        total = next;
      } else {
        total = Op::call(s, total, next);
      }
    }
  }
  if (layout.teams > 1) {
    unsigned restarts = ballot(heads && me.place == 0);
    // Rows of two have the fewest bytes for each instruction, so they skip a pack's idle columns.
    if (Seat::pack_columns > 2 && layout.width <= 2) {
      KST_EACH(c, lesser(2, +Seat::pack_columns)) {
        total.item[c] = warp_scan<typename Op::op>(s, total.item[c], restarts);
      }
    } else {
      int reach = lane_index() - (31 - __clz((restarts | 1) & lanes_through(lane_index())));
#pragma unroll 1
      for (int by = lanes; by + lanes <= 32; by *= 2) {
        T earlier = shuffle_up(total, by);
        if (me.own.count && by <= reach) total = Op::call(s, earlier, total);
      }
    }
    T before = shuffle_up(total, lanes);
    if (me.own.count && me.team > 0 && heads && !(heads & 1)) {
      T &opening = run[(__ffs(heads) - 2) * lanes];
      opening = Op::call(s, before, opening);
    }
  }
  if (me.own.count) run[(Rows - 1) * lanes] = total;
}

template <class Spec, int Threads, int Items>
KST_DEVICE void reduce_rows(const kst_segmented_reduce_parameters &p, const slots &s) {
  constexpr int rows = seat<Items>::lane_rows;
  using op = columnwise<Spec, seat<Items>::pack_columns>;
  using T = typename op::result;
  using input = across<typename Spec::input>;
  constexpr bool laid = !same<typename Spec::begin, absent>::value;
  const seat<Items> me(p.layout, warp_index<Threads>());
  const int lanes = p.layout.lanes, teams = p.layout.teams, tile = teams * rows;

  path<typename choose<laid, typename Spec::laid, typename Spec::offsets>::type> way{p, s};
  cut from, to;
  if (!way.find_share(me.turn, laid ? most_laid_rows : p.input_count, from, to)) return;
  auto &storage = shared<row_tile<T, rows>[Threads / 32]>()[warp_in_block()];
  storage.clear_heads();
  const conclusion<Spec> conclude(s);
  unsigned segment = from.segment, high, open = 0, clear = 0, decreases = 0;
  auto cell_in = [&](unsigned row) { return storage.cell[row * lanes + me.place]; };
  // A bad end gets the last live row, so that the operator is never given garbage.
  auto before = [&](unsigned end) { return cell_in(lesser(end - 1, greater(high, 1u) - 1)); };

  T opening;
  for (int64 origin = from.item;; origin += tile) {
    high = lesser<int64>(to.item - origin, tile);
    const auto row = me.rows_of(p.layout, origin, high);
    typename op::loaded items[rows] = {};
    if (!laid && row.live) input::load(s, row, me.own, items);
    const T carry = cell_in(tile - 1);
    sync_warp();

    auto end_of = [&](unsigned i) { return distance(origin, way.offset(i)); };
    const marks seen =
        clear > high ? marks{0, 0, clear} : storage.mark(segment, to.segment, high, end_of);
    const unsigned ended = seen.ended;
    clear = seen.clear - lesser<unsigned>(seen.clear, tile);
    if (laid && row.live) {
      auto real = trace_rows((typename Spec::begin *)nullptr, way, segment, ended, row);
      input::load(s, real, me.own, items);
    }
    if (me.own.count) {
      T *cell = storage.cell + lane_index();
      KST_EACH(k, rows) cell[k * teams * lanes] = op::lift(items[k], row.first + k * teams, me.own);
    }
    sync_warp();

    const int lead = me.team * rows;
    const unsigned past_end = (1 << rows) - (1 << clamp<int>(high - lead, 0, rows));
    const unsigned heads = storage.heads_of(me.team) | past_end | (!open && !lead);
    scan_rows<op, rows>(s, p.layout, me, storage.cell + lead * lanes + me.place, heads, carry);
    open = !ballot(seen.closes);
    sync_warp();
    storage.clear_heads();

    // Each team takes a segment, so that the results' stores coalesce.
    const bool owed = from.inside && segment == from.segment && ended;
    if (owed) opening = before(end_of(segment + 1));
#pragma unroll 1
    for (unsigned i = segment + owed + me.team; me.own.count && i < segment + ended; i += teams) {
      auto begin = way.offset(i), end = way.offset(i + 1);
      decreases |= end < begin;
      op::write(p, s, conclude, i, me.own, before(distance(origin, end)), begin,
                high ? end : begin);
    }
    segment += ended;
    if (to.item - origin <= tile) break;
  }
  if (decreases || segment != to.segment) report(s, KST_FAULT_OFFSETS_DECREASE);

  // Hand in the pieces of the segments that the two cuts run through.
  const int first_side = !from.inside || segment == from.segment;
#pragma unroll 1
  for (int side = first_side; high && side < 1 + to.inside; side++) {
    unsigned i = side ? to.segment : from.segment;
    int64 begin = way.bounded(i), end = way.bounded(i + 1);
    if (side) opening = before(high);
    if (join_rows<op>(p, s, me, way.share_of(begin, i), way.share_of(end - 1, i), opening) &&
        me.team == 0 && me.own.count)
      op::write(p, s, conclude, i, me.own, opening, begin, end);
  }
}

// Where fixed segments are short, or their packs fill the device, a thread folds one by itself.
template <class Spec, int Threads, int Items>
KST_DEVICE void reduce_whole_rows(const kst_segmented_reduce_parameters &p, const slots &s) {
  constexpr int rows = seat<Items>::lane_rows, pack_columns = seat<Items>::pack_columns;
  using op = columnwise<Spec, pack_columns>;
  const unsigned packs = (p.layout.width + pack_columns - 1) / pack_columns;
  const unsigned thread = block_index() * Threads + thread_index(), i = thread / packs;
  if (i >= p.segments) return;
  const int64 first = (int64)(thread % packs) * pack_columns;
  const columns own = {first, p.layout.width,
                       (int)lesser<int64>(p.layout.width - first, pack_columns)};
  const int64 begin = (p.first_segment + i) * p.length;

  typename op::result total;
#pragma unroll 1
  for (int done = 0; done < (int)p.length; done += rows) {
    const spaced_rows<rows> row = {begin + done, 1, (int)p.length - done};
    typename op::loaded items[rows];
    across<typename Spec::input>::load(s, row, own, items);
    KST_EACH(k, rows) if (k == 0 || k < row.live) {
      auto next = op::lift(items[k], row[k], own);
      total = k || done ? op::call(s, total, next) : next;
    }
  }
  op::write(p, s, conclusion<Spec>(s), i, own, total, begin, begin + p.length);
}

} // namespace kst
