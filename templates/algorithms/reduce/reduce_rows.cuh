// Reductions of rows. Rows and segment ends form one merge path, as items and ends do in one
// dimension, and each warp works through one panel of one share, a tile at a time.
//
// A lane holds a pack of up to 4 neighbouring columns, and a team of lanes a panel of packs. With a
// width of 40, a team has 10 lanes, so a warp has 3 teams; each takes 7 rows of a tile of 21.
//
// Every column is folded in the order of its rows, and never meets another column.
#include "templates/algorithms/reduce/fold_rows.cuh"
#include "templates/algorithms/reduce/lay_rows.cuh"
#include "templates/algorithms/reduce/row_tile.cuh"
#include "templates/segments/path.cuh"

namespace kst {
namespace reduce {

// Folds a lane's rows of some whole tiles into its `total`. No segment ends in them, so this takes
// half the instructions that a scan does. `row` is the tile before the first.
template <class Spec, class Op, int Rows>
KST_DEVICE void fold_tiles_after(const slots &s, spaced_rows<Rows> row, unsigned tiles,
                                 const columns &own, typename Op::result &total) {
#pragma unroll 1
  for (; tiles; tiles--) {
    row.origin += row.part.count;
    typename Op::loaded items[Rows];
    across<typename Spec::input>::load(s, row, own, items);
    // A wide accumulator leaves a tile too few bytes to cover the wait for memory.
    const int64 next_tile = row[0] + row.part.count;
    if (sizeof(accumulator_of<Spec>) > 8)
      prefetch_packs<Rows>((typename Spec::input *)nullptr, s, next_tile, row.part.step, own);
    KST_EACH(k, Rows) total = Op::extend(s, total, Op::lift(items[k], row[k], own));
  }
}

template <class Spec, int Threads, int Items>
KST_DEVICE void reduce_panel(const kst_rows_parameters &p, const slots &s, kst_fault &fault) {
  constexpr int rows = seat<Items>::lane_rows;
  using op = columnwise<Spec, seat<Items>::pack_columns>;
  using T = typename op::result;
  using input = across<typename Spec::input>;
  constexpr bool laid = given<typename Spec::begin>::value;
  constexpr int window = Spec::gathered ? 1 : rows > 8 ? 4 : 3;
  // Wider packs run at the speed of memory even if every tile is scanned.
  constexpr bool skips_scans = segments_of<Spec>::by_length && sizeof(typename op::loaded) <= 8;
  const seat<Items> me(p.layout, warp_index<Threads>());
  const unsigned teams = p.layout.teams, tile = teams * rows;
  // Teams load in turn only where that coalesces: wider ones fill whole lines by themselves.
  const bool transposes = rows > 1 && !Spec::gathered && p.layout.lanes < 8;

  path<typename choose<laid, typename Spec::laid, typename Spec::offsets>::type> way(p.path, s);
  cut from, to;
  if (!way.find_share(me.turn, from, to, fault)) return;
  auto &storage = shared<row_tile<op, rows>[Threads / 32]>()[warp_in_block()];
  storage.clear_heads();
  if (!segments_of<Spec>::by_length && lane_index() == 0) storage.ends_decrease = false;
  const conclusion<Spec> conclude(s);
  // The fold of a segment that began in an earlier share waits in scratch, not in registers.
  const unsigned owed = from.inside ? from.segment : ~0u;
  unsigned segment = from.segment, high;

  maybe<T> carry;
  for (int64 origin = from.item;; origin += tile) {
    const unsigned first = segment;
    unsigned ahead = lesser<int64>(to.item - origin, 2 * tile);
    keep_whole(ahead); // or it is worked out again at each use
    high = lesser(ahead, tile);
    if (high) {
      spaced_rows<rows> row = {origin,
                               transposes ? me.in_turn(p.layout, high) : me.in_stretches(high)};
      typename op::loaded items[rows];
      if (!laid) input::load(s, row, me.own, items);
      auto end_of = [&](unsigned i) { return distance(origin, way.offset(i)); };
      const tile_ends seen = storage.template mark<window>(segment, to.segment, high, end_of);
      segment += seen.ended;
      if (laid) {
        auto real = trace_rows((typename Spec::begin *)nullptr, way, first, seen.ended, row);
        input::load(s, real, me.own, items);
      }
      const unsigned heads = storage.heads_of(me.team, high);

      // Deep inside a segment, each lane keeps a total of its own if the order allows.
      const bool deep = (Spec::op::commutative || teams == 1) && ahead == 2 * tile && !seen.ended &&
                        seen.next > ahead;
      if (transposes && !deep) {
        if (!laid && teams == 32 && ahead == 2 * tile && lane_index() == 0)
          Spec::input::prefetch(s, origin + tile, 32 * rows);
        storage.transpose(p.layout, me, items);
        row.part = me.in_stretches(high);
      }
      carry = {storage.scan_stretch(s, items, origin, row.part, me.own, heads, carry), true};
      if (deep && skips_scans) {
        // The last whole tile before an end or a cut must be scanned.
        const unsigned more = (unsigned)lesser<int64>(to.item - origin, seen.next - 1) / tile - 2;
        if (me.works()) fold_tiles_after<Spec, op>(s, row, more, me.own, carry.value);
        origin += more * tile;
      }
      if (deep) continue;
      carry = {storage.scan_teams(s, p.layout, me, heads, carry.value),
               !(me.team | ballot(seen.closes))};
      sync_warp();
      storage.clear_heads();
    } else {
      segment = to.segment;
    }

    // Each team takes a segment, so that the results' stores coalesce. The barrier also keeps the
    // compiler from making a copy of the loop for each condition in it.
#pragma unroll 1
    for (unsigned base = first; base < segment; base += teams) {
      sync_warp();
      if (me.team >= lesser(segment - base, teams)) continue;
      const unsigned i = base + me.team;
      auto begin = way.offset(i), end = way.offset(i + 1);
      if (end < begin) storage.ends_decrease = true;
      // A bad end gets the last live row, so that the operator is never given garbage.
      const unsigned last = lesser(distance(origin, end) - 1, greater(high, 1u) - 1);
      const T fold = storage.through(p.layout, last)[me.place];
      if (i == owed)
        publish(p.path.partials, partial_of(p, me, 2 * me.turn), fold);
      else
        op::write(p.path.segments, s, conclude, i, me.own, fold, begin, high ? end : begin);
    }
    if (ahead <= tile) break;
  }
  sync_warp();
  if (!segments_of<Spec>::by_length && (storage.ends_decrease || segment != to.segment))
    fault = KST_FAULT_OFFSETS_DECREASE;

  // Hand in the pieces of the segments that the two cuts stretch through.
  const int first_side = !from.inside || segment == from.segment;
#pragma unroll 1
  for (int side = first_side; high && side < 1 + to.inside; side++) {
    unsigned i = side ? to.segment : from.segment;
    int64 begin = way.bounded(i), end = way.bounded(i + 1);
    T piece;
    if (me.team == 0)
      piece = side ? storage.through(p.layout, high - 1)[me.place]
                   : published<T>(p.path.partials, partial_of(p, me, 2 * me.turn));
    if (join_rows<op>(p, s, me, way.share_of(begin, i), way.share_of(end - 1, i), piece) &&
        me.team == 0)
      op::write(p.path.segments, s, conclude, i, me.own, piece, begin, end);
  }
}

template <class Spec, int Threads, int Items>
KST_DEVICE void reduce_rows(const kst_rows_parameters &p, const slots &s) {
  kst_fault fault = KST_FAULT_NONE;
  reduce_panel<folding<Spec>, Threads, Items>(p, s, fault);
  if (!segments_of<Spec>::by_length && fault) report(s, fault);
}

// Where fixed segments are short, or their packs fill the device, a thread folds one by itself.
template <class Given, int Threads, int Items>
KST_DEVICE void reduce_whole_rows(const kst_whole_rows_parameters &p, const slots &s) {
  using Spec = folding<Given>;
  constexpr int rows = seat<Items>::lane_rows, pack_columns = seat<Items>::pack_columns;
  using op = columnwise<Spec, pack_columns>;
  const unsigned packs = (p.layout.width + pack_columns - 1) / pack_columns;
  const unsigned thread = block_index() * Threads + thread_index(), i = thread / packs;
  if (i >= (unsigned)p.segments.count) return;
  const columns own = pack_at<pack_columns>(p.layout.width, thread % packs);
  const int64 begin = (p.segments.first + i) * p.segments.length;

  typename op::result total;
#pragma unroll 1
  for (unsigned done = 0; done < (unsigned)p.segments.length; done += rows) {
    const spaced_rows<rows> row = {begin, {done, 1, (unsigned)p.segments.length}};
    typename op::loaded items[rows];
    across<typename Spec::input>::load(s, row, own, items);
    KST_EACH(k, rows) if (k == 0 || row.part.is_live(k)) {
      auto next = op::lift(items[k], row[k], own);
      total = k || done ? op::extend(s, total, next) : next;
    }
  }
  op::write(p.segments, s, conclusion<Spec>(s), i, own, total, begin, begin + p.segments.length);
}

} // namespace reduce
} // namespace kst
