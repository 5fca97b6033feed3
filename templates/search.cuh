// lower_bound and upper_bound. A resident grid plants the top of the search in shared memory, and
// sweeps the values.
#include "bisect.cuh"
#include "order.cuh"
#include "search.h"

namespace kst {

template <class Spec, int Threads, int Items, class Position>
KST_DEVICE void search_with(const kst_search_parameters &p, const slots &s) {
  using key = typename Spec::key;
  using output = typename Spec::output;
  auto &tree = shared<search_tree<key, nodes_within(KST_SEARCH_TREE_BYTES, sizeof(key))>>();
  auto read = [&](uint64 i) { return convert<key>(Spec::input::read(s, i)); };
  tree.template plant<Threads>(p.bisection, read);
  sync_block();

  unsigned threads = block_count() * Threads;
#pragma unroll 1
  for (unsigned i = block_index() * Threads + thread_index(); i < p.count; i += Items * threads) {
    // Past the end, the last value stands in: one real value, whose probes every lane shares.
    key values[Items];
    KST_EACH(k, Items) {
      values[k] = convert<key>(Spec::values::read(s, lesser(i + k * threads, p.count - 1)));
    }
    Position at[Items];
    tree.search(p.bisection, at, read, [&](const key &item, int k) {
      return Spec::upper ? !order<Spec>::precedes(s, values[k], item)
                         : order<Spec>::precedes(s, item, values[k]);
    });
    KST_EACH(k, Items) {
      if (i + k * threads < p.count)
        output::write(s, i + k * threads, convert<typename output::value>((int64)at[k]));
    }
  }
}

// Positions of 32 bits halve the instructions of a step.
template <class Spec, int Threads, int Items>
KST_DEVICE void search(const kst_search_parameters &p, const slots &s) {
  if (p.bisection.count >> 31)
    search_with<Spec, Threads, Items, uint64>(p, s);
  else
    search_with<Spec, Threads, Items, unsigned>(p, s);
}

} // namespace kst
