// A single pass over the items. Each warp reads its span, stages what it will write, and sums it
// up; learns the fold of all earlier spans' summaries; and then writes.
#include "look_back.h"
#include "warp.cuh"

namespace kst {

// A word that blocks share has its launch's epoch in the high half. So it needs no clearing, and
// its low half needs no fence.
using tagged = unsigned long long;

KST_DEVICE void lift_to_epoch(tagged *word, unsigned epoch) {
  atomicMax(word, (tagged)epoch << 32);
}

// Tiles go to blocks in the order in which those start, so a block waits only for ones that run.
KST_DEVICE unsigned take_tile(const kst_pass &p) {
  struct ticket {
    unsigned tile;
  };
  if (block_count() == 1) return 0;
  if (thread_index() == 0) {
    lift_to_epoch((tagged *)p.counters, p.epoch);
    shared<ticket>().tile = (unsigned)atomicAdd((tagged *)p.counters, 1ULL);
  }
  sync_block();
  return shared<ticket>().tile;
}

template <class T>
struct node {
  static constexpr int count = words<T>::count;
  tagged *word;

  KST_DEVICE node(const kst_pass &p, unsigned index)
      : word((tagged *)p.counters + (KST_TICKET_WORDS + index * count)) {}

  KST_DEVICE void post(unsigned epoch, const T &value) const {
    words<T> both;
    both.word[count - 1] = 0;
    both.value = value;
    KST_EACH(w, count) store_relaxed(word + w, (tagged)epoch << 32 | both.word[w]);
  }

  // The whole warp loops as one, which needs no independent scheduling of its lanes.
  KST_DEVICE T await(unsigned epoch, bool wanted, const T &otherwise) const {
    words<T> both;
    both.value = otherwise;
#pragma unroll 1
    for (;; pause()) {
      if (wanted) {
        wanted = false;
        KST_EACH(w, count) {
          tagged seen = load_relaxed(word + w);
          both.word[w] = (unsigned)seen;
          wanted |= (unsigned)(seen >> 32) != epoch;
        }
      }
      if (!ballot(wanted)) return both.value;
    }
  }
};

// Gives each warp the fold of the summaries of all warps before it, in the whole run.
//
// Warps make a tile, tiles a group and groups a cluster. A prefix is joined from one scan at each
// level, so its association follows from its position, never from which blocks came first. Only
// clusters wait for each other in a chain, and they are too long for that to cost anything.
template <class Op, int Threads, class T>
KST_DEVICE maybe<T> look_back(const kst_pass &p, const slots &s, unsigned tile, const T &summary) {
  constexpr int warps = Threads / 32;
  enum { groups_before, tiles_before, warps_through };
  auto &folds = shared<T[warps_through + warps]>();
  const int lane = lane_index(), warp = warp_in_block();
  const unsigned group = tile / KST_GROUP_TILES, cluster = group / KST_CLUSTER_GROUPS;
  const int in_group = tile % KST_GROUP_TILES, in_cluster = group % KST_CLUSTER_GROUPS;
  const unsigned tile_node = KST_CARRY_NODES + tile;
  const unsigned cluster_node = KST_CARRY_NODES + (block_count() + 31) / 32 * 32 + 32 * cluster;
  const bool last = tile == block_count() - 1, after_groups = group || p.follows;
  if (lane == 0) folds[warps_through + warp] = summary;
  sync_block();

  // Two warps wait at once. Lanes that take no part count as heads, so the operator never meets
  // them.
  if (warp == 0) {
    T own = warp_scan<Op, warps>(s, lane < warps ? folds[warps_through + lane] : summary,
                                 ~lanes_through(warps - 1));
    if (lane < warps) folds[warps_through + lane] = own;
    own = shuffle(own, warps - 1);
    if (lane == 0 && !last) node<T>(p, tile_node).post(p.epoch, own);
    T tiles = node<T>(p, tile_node - in_group + lane).await(p.epoch, lane < in_group, own);
    tiles = warp_scan<Op>(s, tiles, ~lanes_through(in_group));
    if (lane == 31 && in_group == 31)
      node<T>(p, cluster_node + 1 + in_cluster).post(p.epoch, tiles);
    if (lane == in_group - 1) folds[tiles_before] = tiles;
  }
  if (warp == 1 % warps && after_groups) {
    const bool carried = !cluster && !lane, opens = !cluster && !p.follows;
    const unsigned epoch = p.epoch - carried;
    T groups = node<T>(p, carried ? epoch % 2 : cluster_node + lane)
                   .await(epoch, lane >= opens && lane <= in_cluster, summary);
    groups = warp_scan<Op>(s, groups, ~lanes_through(in_cluster) | 2 * opens);
    if (lane == in_cluster) folds[groups_before] = groups;
  }
  sync_block();

  maybe<T> prefix{folds[after_groups ? groups_before : tiles_before], after_groups || in_group};
  if (after_groups && in_group) prefix.value = Op::call(s, prefix.value, folds[tiles_before]);
  if (warp) absorb<Op>(s, prefix, folds[warps_through + warp - 1]);

  const bool closes = last ? p.followed : in_group == 31 && in_cluster == KST_CLUSTER_GROUPS - 1;
  if (closes && thread_index() == Threads - 1) {
    maybe<T> through = prefix;
    absorb<Op>(s, through, summary);
    node<T>(p, last ? p.epoch % 2 : cluster_node + 32).post(p.epoch, through.value);
  }
  return prefix;
}

} // namespace kst
