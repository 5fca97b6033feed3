// lower_bound and upper_bound. A resident grid plants the top of the search in shared memory, and
// sweeps the values, one to a thread: more at once crowd the upper levels out of the caches.
#include "bisect.cuh"
#include "order.cuh"
#include "search.h"

namespace kst {

template <class Spec, int Threads, class Position>
KST_DEVICE void search_with(const kst_search_parameters &p, const slots &s) {
  using key = typename Spec::key;
  using output = typename Spec::output;
  auto &tree = shared<search_tree<key, nodes_within(KST_SEARCH_TREE_BYTES, sizeof(key))>>();
  auto read = [&](uint64 i) { return convert<key>(Spec::input::read(s, i)); };
  tree.template plant<Threads>(p.bisection, read);
  sync_block();

  unsigned thread = thread_index();
  if (thread >= p.share) return;
#pragma unroll 1
  for (unsigned i = block_index() * p.share + thread; i < p.count; i += block_count() * p.share) {
    key value = convert<key>(Spec::values::read(s, i));
    Position at[1];
    tree.search(p.bisection, at, read, [&](const key &item, int) {
      return Spec::upper ? !order<Spec>::precedes(s, value, item)
                         : order<Spec>::precedes(s, item, value);
    });
    output::write(s, i, convert<typename output::value>((int64)at[0]));
  }
}

// Positions of 32 bits halve the instructions of a step.
template <class Spec, int Threads, int Items>
KST_DEVICE void search(const kst_search_parameters &p, const slots &s) {
  if (p.bisection.count >> 31)
    search_with<Spec, Threads, uint64>(p, s);
  else
    search_with<Spec, Threads, unsigned>(p, s);
}

} // namespace kst
