// reduce beside CUB, from a thousand items up, and the host loop past 2^31 segments.
#include <cub/device/device_reduce.cuh>

#include "folds.cuh"

// CUB does not keep order, so an ordered operator is held against its sum of as many bytes.
template <class Fold>
void time_reduce(const std::string &name, const Fold &fold, uint64_t items, double of_peer) {
  using R = typename Fold::result;
  device_array<R> output(1);
  const R init = Fold::identity();
  const arguments given = fold.input() + arguments{output.as("output", fold.result_type),
                                                   {"init", fold.result_type, &init}};
  const plan ours(settings{{"algorithm", "reduce"}} + fold.spec());
  ours.run(given);
  require(same_bytes(output.data, fold_plainly(fold, nullptr, 1, items).data, sizeof(R)),
          "wrong result for " + name);
  std::conditional_t<Fold::ordered, cuda::std::plus<>, typename Fold::op> op;
  work peer = with_scratch([&](void *scratch, size_t &bytes) {
    return cub::DeviceReduce::Reduce(scratch, bytes, fold.iterator(), output.data, int(items), op,
                                     init);
  });
  auto time = items <= 1e7 ? queued_time : device_time;
  double own = time([&] { ours.run(given); }), cub = time(peer);
  report(name, {{"us", 1e3 * own}, {"CUB us", 1e3 * cub}, {"x CUB", cub / own, of_peer}});
}

static suite reduce_suite("reduce", [] {
  for (uint64_t n : {1000, 10000, 100000, 1000000, 10000000, 1 << 26, 1 << 28})
    time_reduce("float32, " + std::to_string(n), float_sum(n), n,
                n == 1 << 28                  ? 0.98
                : n == 100000 || n == 1000000 ? 2
                                              : 0.9);
  uint64_t n = 1 << 28;
  time_reduce("ordered, 2^28", composed(n), n, 0.95);
  time_reduce("int8, 2^28", summed<int8_t, int64_t>(n, "int8", "int64"), n, 0.9);
  time_reduce("float64, 2^28", summed<double, double>(n, "float64", "float64"), n, 0.9);
  time_reduce("struct, 2^26", struct_sum(n / 4), n / 4, 0.9);
  time_reduce("misaligned, 2^28", float_sum(n, 1), n, 0.9);
  time_reduce("zip, 2^28", zipped_sum(n), n, 0.9);
});

static double time_segments(uint64_t count, double of_rate) {
  const plan ours({{"algorithm", "segmented_reduce"},
                   {"op", "max"},
                   {"input.map.of.counting", "uint64"},
                   {"input.map.to", "uint8"},
                   {"input.map.expr", "x % 251"},
                   {"offsets.counting", "int64"}});
  device_array<uint8_t> output(count);
  const arguments given = {{"offsets.counting", "int64", nullptr, count + 1},
                           output.as("output", "uint8")};
  ours.run(given);
  auto expected = generate<uint8_t>(count, [] __device__(uint64_t i) { return uint8_t(i % 251); });
  require(same_bytes(output.data, expected.data, count), "wrong result");
  double time = device_time([&] { ours.run(given); }), rate = count / time / 1e6;
  report(std::to_string(count) + " segments",
         {{"ms", time},
          {"G/s", rate},
          {"of 2^30's", rate / of_rate, 0.95},
          {"scratch MiB", ours.scratch_bytes(given) / 1048576.0, 0, 64}});
  return rate;
}

static suite billions_suite("billions",
                            [] { time_segments((1ULL << 31) + 5, time_segments(1 << 30, NAN)); });
