// histogram beside CUB, whose counts have 32 bits where ours have 64.
#include <cub/device/device_histogram.cuh>

#include "harness.cuh"

enum shape { uniform, skewed, constant };

// From 0 up to 1. Half of the skewed values lie in the first 2^-16 of that.
static __device__ double draw(shape kind, uint64_t bits) {
  float fraction = float(bits >> 40) * 0x1p-24f;
  return kind == uniform ? fraction : kind == skewed ? __powf(fraction, 16) : 0.4;
}

template <class T>
void time_histogram(const char *type, uint64_t n, int bins, int high, shape kind,
                    bool even = true) {
  using edge = std::conditional_t<std::is_integral_v<T>, double, T>;
  using level = std::conditional_t<std::is_integral_v<T>, int, T>;
  const char *shapes[] = {"", " skewed", " constant"};
  std::string name = std::string(type) + shapes[kind] + ", " + std::to_string(n) + " in " +
                     std::to_string(bins) + (even ? "" : " given");
  auto items = generate<T>(
      n, [=, key = seed] __device__(uint64_t i) { return T(high * draw(kind, mix(key, i))); });
  auto edges = generate<edge>(bins + 1, [=] __device__(uint64_t i) {
    return edge(i == bins ? high : double(high) / bins * i);
  });
  auto expected = generate<unsigned long long>(bins, [] __device__(uint64_t) { return 0; });
  each(n, [bins, x = items.data, e = edges.data, counts = expected.data] __device__(uint64_t i) {
    int bin = 0;
    for (int step = 1 << 31 - __clz(bins); step; step /= 2)
      if (bin + step < bins && e[bin + step] <= x[i]) bin += step;
    unsigned alike = __match_any_sync(__activemask(), bin);
    if (threadIdx.x % 32 == __ffs(alike) - 1) atomicAdd(counts + bin, 1ULL * __popc(alike));
  });

  device_array<int64_t> output(bins);
  const int low = 0;
  settings spec = {{"algorithm", "histogram"}, {"input", type}};
  arguments given = {items.as("input", type), output.as("output", "int64")};
  if (even) {
    given.insert(given.end(), {{"bins", nullptr, nullptr, uint64_t(bins)},
                               {"low", "int32", &low},
                               {"high", "int32", &high}});
  } else {
    spec.push_back({"edges", type});
    given.push_back(edges.as("edges", type));
  }
  const plan ours(spec);
  ours.run(given);
  require(same_bytes(output.data, expected.data, output.bytes()), "wrong result for " + name);

  auto counts = (unsigned *)output.data;
  work peer = with_scratch([&](void *scratch, size_t &bytes) {
    if constexpr (std::is_same_v<T, float>)
      if (!even)
        return cub::DeviceHistogram::HistogramRange(scratch, bytes, items.data, counts, bins + 1,
                                                    edges.data, int(n));
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, items.data, counts, bins + 1,
                                               level(0), level(high), int(n));
  });
  auto time = n <= 2e6 ? queued_time : device_time;
  double own = time([&] { ours.run(given); }), cub = with_peers ? time(peer) : NAN;
  report(name, {{"us", 1e3 * own},
                {"of the floor", n > 1e8 ? floor_time(items.bytes()) / own : NAN},
                {"x CUB", cub / own, n > 1e8 ? 1 : 0.9}});
}

static suite histogram_suite("histogram", [] {
  uint64_t n = 1 << 28;
  for (shape kind : {uniform, skewed, constant}) {
    time_histogram<uint8_t>("uint8", 2 * n, 256, 256, kind);
    for (int bins : {256, 10000, 250000}) time_histogram<float>("float32", n, bins, 1, kind);
    time_histogram<float>("float32", n, 256, 1, kind, false);
  }
  time_histogram<float>("float32", n, 5000, 1, uniform, false);
  time_histogram<int32_t>("int32", n, 100, 1000, uniform);
  for (uint64_t most : {2e3, 2e4, 2e5, 2e6, 2e7, 1e9})
    time_histogram<float>("float32", most - mix(seed, most) % (most / 2),
                          2 + mix(seed, most + 1) % 250, 7, uniform);
});
