// Multiway merge sort. Blocks sort tiles; then each pass merges KST_WAYS runs into one, in two
// launches: one cuts the runs into tiles, and one merges those. 20 tiles take three passes:
//
//   tiles in each run   1 (20 runs)  ->  4 4 4 4 4  ->  16 4  ->  20
//   buffer              1                0              1         0
//
// Ties go to the earlier run, so the sort is stable. Whatever the comparator says, each pass writes
// every item once: a group whose cuts cross is copied as it is. merge_sort.h defines the words.
#include "templates/algorithms/sort/merge_cuts.cuh"
#include "templates/algorithms/sort/merge_tile.cuh"

namespace kst {
namespace sort {

// Writes a tile of joined pieces to the outputs.
template <class Spec, int Threads, int Items, class Fetch>
KST_DEVICE void deliver_tile(const kst_piece &piece, const slots &s,
                             const merge_tile<Spec, Threads, Items> &tile, Fetch fetch_column,
                             answer<true>) {
  using sort = sorting<Spec>;
  const kst_merge &merge = tile.recipe;
  const int count = merge.edge[KST_WAYS];
  const int64 origin = merge.origin;
  each_below<Threads, 1>(count, [&](int i) { sort::send_item(s, origin + i, tile.items[i]); });
  if (!sort::carries) return;
  sync_block();
  fetch_column(KST_VALUE_COLUMN);
  settle();
  const kst_column &high = piece.buffer[0][KST_HIGH_COLUMN];
  each_below<Threads, 1>(count, [&](int i) {
    const int at = tile.sources[i];
    int run = 0;
    if (high.address) KST_EACH(k, KST_WAYS - 1) run += at >= merge.edge[k + 1];
    const int64 from = merge.start[run] + at - merge.edge[run];
    deliver_value<Spec>(s, origin + i, tile.values[at], high, from);
  });
}
template <class Tile, class Fetch>
KST_DEVICE void deliver_tile(const kst_piece &, const slots &, const Tile &, Fetch, answer<false>) {
}

// Makes tile `at` of a pass, or sorts it if it is `fresh`. Both take the same code, because the
// code of a merge is most of what there is to compile.
template <class Spec, int Threads, int Items>
KST_DEVICE void make_tile(const kst_merge_pass &p, const slots &s,
                          merge_tile<Spec, Threads, Items> &tile, int64 at, unsigned epoch,
                          bool fresh, int first_buffer = 0) {
  using Tile = merge_tile<Spec, Threads, Items>;
  using key_type = typename keys<Spec>::key_type;
  constexpr bool has_float_window = Spec::takes_bits && kind<key_type>::real_float;
  kst_merge &merge = tile.recipe;
  const int thread = thread_index();
  if (thread == 0) {
    bool whole = fresh;
    if (fresh) {
      merge.origin = at * p.tile;
      merge.edge[0] = 0;
      merge.edge[KST_WAYS] = (uint16)lesser(p.piece.count - at * p.tile, p.tile);
      merge.buffer = first_buffer;
    } else {
      // Where cuts cross, the group is copied as it is.
      merge = p.merges[at];
      if (!Spec::segmented || merge.edge[KST_WAYS])
        whole = p.crossed[Spec::segmented ? merge.group : 0] >> 32 == epoch;
    }
    if (whole) {
      merge.start[0] = merge.origin;
      KST_EACH(run, KST_WAYS - 1) merge.edge[run + 1] = merge.edge[KST_WAYS];
    }
  }
  sync_block();
  const int count = merge.edge[KST_WAYS];
  if (Spec::segmented && !count) return;
  KST_ASSERT(count <= p.tile && merge.origin + count <= p.piece.count);
  const kst_column *from = p.piece.buffer[!merge.buffer];
#pragma unroll 1
  for (int run = 0; merge.edge[run] < count; run++)
    fetch<Spec, Threads>(tile.items + merge.edge[run], from[KST_ITEM_COLUMN], merge.start[run],
                         merge.edge[run + 1] - merge.edge[run]);
  // Any real item pads the tile, but one that another block sorts in place could be read half new.
  if (Tile::eager && !Tile::built_in && thread <= Items)
    copy_early(tile.items + count + thread, &*cells<typename sorting<Spec>::item>(
                                                from[KST_ITEM_COLUMN], fresh ? at * p.tile : 0));
  if (sorting<Spec>::carries)
    KST_EACH(k, Items) tile.sources[thread + k * Threads] = thread + k * Threads;
  tile.crossed[thread] = false;
  settle();
  const item_order<Spec> precedes{s, p.key_mask};
  constexpr int brief = Tile::short_strip;
  const int length = !Spec::radix && count <= (Threads - KST_WAYS / 2) * brief ? brief : Items;
  if (fresh) {
    const int live = lesser(count - thread * length, length);
    if (live > 0) tile.sort_strip(precedes, (1u << (live - 1)) - 1, length);
    sync_block();
  }

#pragma unroll 1
  for (int half = 1; fresh ? half * length < count : half < KST_WAYS; half *= 2) {
    int strip = thread & (2 * half - 1), name = thread - strip + half;
    int low = (name - half) * length, middle = name * length;
    int high = lesser((name + half) * length, count);
    // Each merge of runs starts on a thread of its own. The tile is that much short of full.
    if (!fresh) {
#pragma unroll 1
      for (strip = thread, name = half;; name += 2 * half) {
        low = merge.edge[name - half], middle = merge.edge[name], high = merge.edge[name + half];
        const int strips =
            length < Items ? (high - low + brief - 1u) / brief : (high - low + Items - 1u) / Items;
        if (strip < strips || name + half == KST_WAYS) break;
        strip -= strips;
      }
    }
    // Of two pieces, only the segment that runs from one into the other is merged.
    if (Spec::segmented && joins_pieces<Spec>(p)) {
      const kst_window &seam = p.windows[lesser(tiles_before_piece(p, name), p.window_count)];
      low = (int)clamp<int64>(seam.begin - merge.origin, low, middle);
      high = (int)clamp<int64>(seam.end - merge.origin, middle, high);
    }
    // Floats compare sooner as they are than by their encoded bits, which only a window needs.
    if (has_float_window && p.key_mask == (bits_of<key_type>)~0UL)
      tile.merge(item_order<Spec, false>{s}, low, middle, high, strip, name, length);
    else
      tile.merge(precedes, low, middle, high, strip, name, length);
  }

  auto fetch_column = [&](int column) {
#pragma unroll 1
    for (int run = 0; merge.edge[run] < count; run++)
      fetch_values<Spec, Threads>(tile.values + merge.edge[run], from[column], p.piece.base,
                                  merge.start[run], merge.edge[run + 1] - merge.edge[run]);
  };
  if (joins_pieces<Spec>(p))
    deliver_tile(p.piece, s, tile, fetch_column, answer<Spec::pieces>());
  else
    tile.write(p.piece, p.piece.buffer[merge.buffer], merge.origin, count, fetch_column);
}

template <class Spec, int Threads, int Items>
KST_DEVICE void merge_cuts(const kst_merge_cuts_parameters &p, const slots &s) {
  cut_windows<Spec, Threads>(p.pass, s, p.by_warps, block_index(), p.pass.run_tiles, p.pass.epoch,
                             shared<int64[Threads * KST_WAYS]>());
}

// Beside radix sort, it only joins pieces.
template <class Spec, int Threads, int Items>
KST_DEVICE void merge_tiles(const kst_merge_tiles_parameters &p, const slots &s) {
  auto &tile = pinned(shared<merge_tile<Spec, Threads, Items>>());
  const bool fresh = !Spec::radix && !p.pass.run_tiles;
  make_tile(p.pass, s, tile, block_index(), p.pass.epoch, fresh, p.first_buffer);
}

} // namespace sort
} // namespace kst
