// A warp's tile of rows: marking where segments end in it, and scanning between the marks. Each
// team scans a stretch of rows in registers, and the warp then scans the teams' totals.
#include "templates/warp/rows.cuh"

namespace kst {
namespace reduce {

struct tile_ends {
  unsigned ended;  // segments, in this tile
  unsigned closes; // in some lane, if one ends with the tile
  unsigned next;   // if none ended, the rows to the next end
};

// `Op` is columnwise.
template <class Op, int Rows>
struct row_tile {
  static_assert(Rows <= 16, "a team's heads fit in one chunk");
  static constexpr int head_bytes = Rows <= 8 ? 8 : 16; // of each team
  using T = typename Op::result;
  using loaded = typename Op::loaded;

  union {
    loaded staged[Rows > 1 ? 32 * Rows : 1]; // row by row, with a pack for each lane of a team
    T scanned[Rows][32]; // by the row of a stretch and the lane, so that stores never conflict
  };
  union {
    uint8 head[32 * head_bytes];
    chunk<head_bytes> heads[32];
  };
  bool ends_decrease; // kept here, since the kernel has no register to spare

  // Exact for a tile's rows, at half the cost of a division.
  static KST_DEVICE unsigned team_of(unsigned row) { return row * (65536 / Rows + 1) >> 16; }

  // Marks the rows that follow the ends of segments `first` up to `last`, as far as those lie
  // within the tile's `high` rows. `end_of(i)` is how far into the tile segment i - 1 ends. Each
  // lane reads `Window` ends at once, to wait for memory less often.
  template <int Window, class EndOf>
  KST_DEVICE tile_ends mark(unsigned first, unsigned last, unsigned high, EndOf end_of) {
    tile_ends seen = {};
    sync_warp();
#pragma unroll 1
    for (unsigned found = 32 * Window; found == 32 * Window; seen.ended += found) {
      const unsigned i = first + seen.ended + lane_index();
      unsigned ends[Window];
      KST_EACH(w, Window) ends[w] = end_of(lesser(i + 32 * w + 1, last));
      found = 0;
      KST_EACH(w, Window) {
        if (i + 32 * w >= last) ends[w] = ~0u;
        if (ends[w] < high) head[ends[w] + team_of(ends[w]) * (head_bytes - Rows)] = 1;
        seen.closes |= ends[w] == high;
        found += __popc(ballot(ends[w] <= high));
      }
      seen.next = shuffle(ends[0], 0);
    }
    sync_warp();
    return seen;
  }

  KST_DEVICE void clear_heads() { heads[lane_index()] = {}; }

  // Rows past the tile's end count as heads, so the operator never meets them.
  KST_DEVICE unsigned heads_of(unsigned team, unsigned high) const {
    const chunk<head_bytes> flags = heads[team % 32];
    const unsigned past_end = (1 << Rows) - (1 << clamp<int>(high - team * Rows, 0, Rows));
    unsigned bits = past_end;
    KST_EACH(k, head_bytes / 8) {
      bits |= gather_flags(flags.part[2 * k] | flags.part[2 * k + 1] << 4) << 8 * k;
    }
    return bits;
  }

  // The first pack of the fold that ends with this row.
  KST_DEVICE T *through(const kst_row_layout &layout, unsigned row) {
    const unsigned team = team_of(row);
    return scanned[row - team * Rows] + team * layout.lanes;
  }

  // From rows that the teams took in turn to a stretch for each.
  template <class Seat>
  KST_DEVICE void transpose(const kst_row_layout &layout, const Seat &me, loaded *items) {
    const int lanes = layout.lanes, teams = layout.teams;
    loaded *turn = staged + lane_index(),
           *stretch = staged + (me.team % 32 * Rows * lanes + me.place);
    if (me.works()) KST_EACH(k, Rows) turn[k * teams * lanes] = items[k];
    sync_warp();
    KST_EACH(k, Rows) items[k] = stretch[k * lanes];
    sync_warp();
  }

  // Leaves, in the last row before each head, the fold since the head before. Gives the rest's.
  KST_DEVICE T scan_stretch(const slots &s, const loaded *items, int64 origin, const spacing &part,
                            const columns &own, unsigned heads, const maybe<T> &carry) {
    T total = Op::lift(items[0], origin + part.lead, own);
    if (carry.present && !(heads & 1)) total = Op::call(s, carry.value, total);
    KST_EACH(k, Rows - 1) {
      const T next = Op::lift(items[k + 1], origin + (part.lead + (k + 1) * part.step), own);
      if (heads >> (k + 1) & 1) {
        scanned[k][lane_index()] = total;
        total = next;
      } else {
        total = Op::extend(s, total, next);
      }
    }
    return total;
  }

  // Adds what came before each stretch to its first fold, and stores its last. The first team gets
  // the last team's.
  template <class Seat>
  KST_DEVICE T scan_teams(const slots &s, const kst_row_layout &layout, const Seat &me,
                          unsigned heads, T total) {
    const int lane = lane_index(), lanes = layout.lanes;
    // The lanes whose segment reaches back `by` lanes. Later rounds need no vote.
    unsigned reaching = ballot(!heads && me.team);
#pragma unroll 1
    for (int by = lanes; reaching; reaching &= reaching << by, by *= 2) {
      const T earlier = shuffle_up(total, by);
      if (reaching >> lane & 1) total = Op::call(s, earlier, total);
    }
    scanned[Rows - 1][lane] = total;
    const T before = shuffle(total, lane - lanes + (lane < lanes ? layout.teams * lanes : 0));
    if (me.team && heads && !(heads & 1)) {
      T &first = scanned[__ffs(heads) - 2][lane];
      first = Op::call(s, before, first);
    }
    return before;
  }
};

} // namespace reduce
} // namespace kst
