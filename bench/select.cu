// select, partition, unique and reduce_by_key beside CUB.
#include <cub/device/device_partition.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_select.cuh>

#include "passes.cuh"

struct below {
  int bound;
  __device__ bool operator()(int x) const { return x >> 24 < bound; }
};

// Their high bytes run from 0 to 6.
static device_array<int> sevenths(uint64_t items) {
  return generate<int>(items, [key = seed] __device__(uint64_t i) {
    uint64_t bits = mix(key, i);
    return int(bits % 7 << 24 | bits >> 40);
  });
}

// An output of ours, and CUB's.
template <class T>
struct pair_of {
  device_array<T> ours, peers;
  explicit pair_of(uint64_t count) : ours(count), peers(count) {}
  void check(const std::string &name) const { require_same(ours, peers, name); }
};

static void time_select(uint64_t items, int kept, bool flagged, double of_peer) {
  const std::string name =
      sized((flagged ? "flags, " : "select, ") + std::to_string(kept) + " in 7", items);
  const device_array<int> input = sevenths(items);
  const auto flags = generate<bool>(
      items, [=, x = input.data] __device__(uint64_t i) { return x[i] >> 24 < kept; });
  pair_of<int> output(items);
  pair_of<int64_t> count(1);
  const plan ours(settings{{"algorithm", "select"}, {"input", "int32"}} +
                  (flagged ? settings{{"flags", "bool"}}
                           : settings{{"predicate.expr", "x >> 24 < bound"},
                                      {"predicate.state.bound", "int32"}}));
  kst_argument choice = {"predicate.state.bound", "int32", &kept};
  if (flagged) choice = flags.as("flags", "bool");
  const arguments given = {input.as("input", "int32"), output.ours.as("output", "int32"),
                           count.ours.as("output_count", "int64"), choice};
  work own = [&] { ours.run(given); };
  work peer = with_scratch([&](void *scratch, size_t &bytes) {
    return flagged ? cub::DeviceSelect::Flagged(scratch, bytes, input.data, flags.data,
                                                output.peers.data, count.peers.data, items)
                   : cub::DeviceSelect::If(scratch, bytes, input.data, output.peers.data,
                                           count.peers.data, items, below{kept});
  });
  own(), peer();
  output.check(name), count.check(name);
  race(name, items, (4.0 + flagged) * items + 4.0 * count.ours.at(0), own, peer, of_peer);
}

static void time_partition(uint64_t items, bool three, double of_peer) {
  const std::string name = sized(three ? "three ways" : "two ways", items);
  const device_array<int> input = sevenths(items);
  pair_of<int> first(items), second(items), rejected(items);
  pair_of<int64_t> counts(2);
  const plan ours(
      settings{{"algorithm", "partition"}, {"input", "int32"}, {"predicate.expr", "x >> 24 < 3"}} +
      (three ? settings{{"second_predicate.expr", "x >> 24 < 5"}} : settings{}));
  const arguments given =
      arguments{input.as("input", "int32"), first.ours.as("output", "int32"),
                rejected.ours.as("output_rejected", "int32"),
                counts.ours.as("output_count", "int64")} +
      (three ? arguments{second.ours.as("output_second", "int32")} : arguments{});
  // CUB's two-way form reverses the rejected, so its three-way form is the reference for both.
  work own = [&] { ours.run(given); };
  work peer = with_scratch([&](void *scratch, size_t &bytes) {
    return cub::DevicePartition::If(scratch, bytes, input.data, first.peers.data, second.peers.data,
                                    rejected.peers.data, counts.peers.data, int(items), below{3},
                                    below{three ? 5 : 3});
  });
  own(), peer();
  first.check(name), second.check(name), rejected.check(name);
  require(same_bytes(counts.ours.data, counts.peers.data, three ? 16 : 8),
          "wrong count for " + name);
  if (!three)
    peer = with_scratch([&](void *scratch, size_t &bytes) {
      return cub::DevicePartition::If(scratch, bytes, input.data, first.peers.data,
                                      counts.peers.data, int(items), below{3});
    });
  race(name, items, 8.0 * items, own, peer, of_peer);
}

enum job { unique, unique_by_key, reduce_by_key };

static void time_runs(job kind, const shape &lengths, uint64_t items, double of_peer) {
  const char *names[] = {"unique, ", "unique by key, ", ""};
  const std::string name = sized(names[kind] + lengths.name, items);
  const device_array<int> keys = keys_of(make_segments(lengths, items), items);
  const float_sum fold(items);
  pair_of<int> kept(items);
  pair_of<float> output(items);
  pair_of<int64_t> count(1);
  const settings specs[] = {{{"algorithm", "unique"}, {"input", "int32"}},
                            {{"algorithm", "unique"}, {"input", "float32"}, {"keys", "int32"}},
                            settings{{"algorithm", "reduce_by_key"}, {"keys", "int32"}} +
                                fold.spec()};
  const plan ours(specs[kind]);
  const arguments given =
      arguments{count.ours.as("output_count", "int64")} +
      (kind == unique ? arguments{keys.as("input", "int32"), kept.ours.as("output", "int32")}
                      : fold.input() + arguments{keys.as("keys", "int32"),
                                                 kept.ours.as("output_keys", "int32"),
                                                 output.ours.as("output", "float32")});
  work own = [&] { ours.run(given); };
  work peer = with_scratch([&](void *scratch, size_t &bytes) {
    if (kind == unique)
      return cub::DeviceSelect::Unique(scratch, bytes, keys.data, kept.peers.data, count.peers.data,
                                       items);
    if (kind == unique_by_key)
      return cub::DeviceSelect::UniqueByKey(scratch, bytes, keys.data, fold.iterator(),
                                            kept.peers.data, output.peers.data, count.peers.data,
                                            int(items));
    return cub::DeviceReduce::ReduceByKey(scratch, bytes, keys.data, kept.peers.data,
                                          fold.iterator(), output.peers.data, count.peers.data,
                                          cuda::std::plus<>{}, int(items));
  });
  own(), peer();
  kept.check(name), output.check(name), count.check(name);
  race(name, items, (kind == unique ? 4.0 : 8.0) * (items + count.ours.at(0)), own, peer, of_peer);
}

static suite select_suite("select", [] {
  for (int kept : {3, 0, 7}) time_select(full_size, kept, false, 1.05);
  time_select(full_size, 3, true, 1.05);
  for (bool three : {false, true}) time_partition(full_size, three, 1.05);
  for (job kind : {unique, unique_by_key})
    for (int row : {0, 1, 5}) time_runs(kind, shapes[row], full_size, 1.05);
  for (uint64_t size : drawn_sizes()) time_select(size, 1 + int(mix(seed, size) % 6), false, 0.9);
});

static suite by_key_suite("reduce_by_key", [] {
  for (const shape &lengths : run_shapes()) time_runs(reduce_by_key, lengths, full_size, 1.2);
  for (uint64_t size : drawn_sizes())
    time_runs(reduce_by_key, drawn_shape(mix(seed, size), size), size, 0.9);
});
