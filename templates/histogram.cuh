// histogram. Each block counts in shared memory, and then adds to the 64-bit totals.
#include "bins.cuh"
#include "warp.cuh"

namespace kst {

KST_DEVICE unsigned long long *total_of(const kst_histogram_parameters &p, uint64 bin) {
  return (unsigned long long *)(p.totals + bin * p.stride);
}

// A block's counters. Items of one byte are counted by value and binned at the end; others by bin.
// Lanes spread over the copies of a counter: with 32 they never meet in a bank, whatever the data.
template <class Spec, int Threads>
struct tally : bins<Spec> {
  using item = typename Spec::input::value;
  using T = typename Spec::edge;
  using bins<Spec>::p;
  static constexpr bool by_value = sizeof(item) == 1;
  static constexpr unsigned cached = 1 << KST_HISTOGRAM_CACHE_BITS, vacant = ~0u;
  struct storage {
    unsigned word[bins<Spec>::counters];
  };
  unsigned *words = shared<storage>().word;
  T low = this->lowest(), high = this->highest();
  unsigned hit = vacant; // the last bin found in the cache, where lanes would queue to ask again
  unsigned missed = 0, misses = 0; // a run of one bin that is not in the cache

  KST_DEVICE tally(const bins<Spec> &edges) : bins<Spec>(edges) {}

  // An item in no bin gets p.bins, which has a counter too.
  template <bool Tiled, int N>
  KST_DEVICE void locate(const item *items, unsigned (&at)[N]) const {
    T xs[N];
    KST_EACH(k, N) xs[k] = convert<T>(items[k]);
    this->template find<Tiled>(xs, at);
    KST_EACH(k, N) if (!(xs[k] >= low && xs[k] <= high)) at[k] = p.bins;
  }

  template <bool Tiled, int N>
  KST_DEVICE void choose_counters(const item *items, unsigned (&at)[N]) const {
    if (!by_value) return locate<Tiled>(items, at);
    KST_EACH(k, N) at[k] = convert<uint8>(items[k]);
  }

  KST_DEVICE void start() const {
    unsigned used = p.copies ? (by_value ? 256 : p.bins + 1) * p.copies : 2 * cached;
#pragma unroll 1
    for (unsigned i = thread_index(); i < used; i += Threads)
      words[i] = p.copies || i < cached ? 0 : vacant;
    this->template prepare<Threads>();
    sync_block();
  }

  KST_DEVICE void count(unsigned counter) const {
    char *own = (char *)(words + (thread_index() & (p.copies - 1)));
    atomicAdd((unsigned *)(own + counter * (4 * p.copies)), 1u);
  }

  KST_DEVICE void add_to_total(unsigned bin, unsigned count) const {
    if (count && bin < p.bins) atomicAdd(total_of(p, bin), (unsigned long long)count);
  }

  // With too many bins, the first to come take the counters, and frequent ones come early. Each
  // block hashes differently, so that two frequent bins do not keep each other out of all.
  KST_DEVICE void count_cached(unsigned bin) {
    unsigned place = bin * (0x9e3779b1u + 0x85ebca6au * block_index()) / (~0u / cached + 1);
    unsigned owner = bin == hit ? bin : atomicCAS(words + cached + place, vacant, bin);
    if (owner == vacant || owner == bin) {
      hit = bin;
      atomicAdd(words + place, 1u);
    } else if (bin == missed) {
      misses++;
    } else {
      add_to_total(missed, misses);
      missed = bin, misses = 1;
    }
  }

  KST_DEVICE void finish() const {
    add_to_total(missed, misses);
    sync_block();
    unsigned used = by_value ? 256 : p.copies ? p.bins : cached, copies = greater(p.copies, 1u);
#pragma unroll 1
    for (unsigned i = thread_index(); i < used; i += Threads) {
      unsigned sum = 0, at[1] = {p.copies ? i : words[cached + i]};
#pragma unroll 2
      for (unsigned c = i; c < i + copies; c++) sum += words[i * copies + (c & (copies - 1))];
      item value = convert<item>(i);
      if (by_value) locate<false>(&value, at);
      add_to_total(at[0], sum);
    }
  }
};

template <class Spec, int Threads, int Items>
KST_DEVICE void count_items(const kst_histogram_parameters &p, const slots &s) {
  using input = typename Spec::input;
  using Strip = strip<Items, input::run>;
  tally<Spec, Threads> counters({p, s});
  counters.start();

#pragma unroll 1
  for (unsigned tile = block_index(); tile < p.tiles; tile += block_count()) {
    unsigned thread = thread_index(), warp = tile * (Threads / 32) + thread / 32, at[Items];
    typename input::value items[Items];
    input::template load<Strip>(s, p.head + warp * (32 * Items) + thread % 32 * Strip::run,
                                Strip::all, items);
    counters.template choose_counters<true>(items, at);
    KST_EACH(k, Items) counters.count(at[k]);
  }

  // The ends of the input; or all of it, where bins are coarse or too many.
  constexpr int batch = 2;
  unsigned tiled = p.tiles * (Threads * Items), begin = block_index() * p.share;
  unsigned end = lesser(begin + p.share, p.count - tiled);
#pragma unroll 1
  for (unsigned i = begin + thread_index(); i < end; i += batch * Threads) {
    unsigned at[batch];
    typename input::value items[batch];
    KST_EACH(k, batch) {
      unsigned loose = lesser(i + k * Threads, end - 1);
      items[k] = input::read(s, loose < p.head ? loose : loose + tiled);
    }
    counters.template choose_counters<false>(items, at);
    KST_EACH(k, batch) {
      if (i + k * Threads >= end) break;
      if (counters.by_value || p.copies)
        counters.count(at[k]);
      else
        counters.count_cached(at[k]);
    }
  }
  counters.finish();
}

template <class Spec, int Threads, int Items>
KST_DEVICE void histogram(const kst_histogram_parameters &p, const slots &s) {
  using output = typename Spec::output;
  uint64 first = block_index() * Threads + thread_index(), threads = block_count() * Threads;
  if (p.phases & KST_HISTOGRAM_CLEAR) {
#pragma unroll 1
    for (uint64 bin = first; bin < p.bins; bin += threads) {
      *total_of(p, bin) = 0;
      bins<Spec>{p, s}.check(bin);
    }
  }
  if (p.phases & KST_HISTOGRAM_COUNT) count_items<Spec, Threads, Items>(p, s);
  if (p.phases & KST_HISTOGRAM_WRITE) {
    sync_block();
#pragma unroll 1
    for (uint64 bin = first; bin < p.bins; bin += threads)
      output::write(s, bin, convert<typename output::value>((int64)load_relaxed(total_of(p, bin))));
  }
}

} // namespace kst
