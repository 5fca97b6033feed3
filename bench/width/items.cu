// The suite "width": transforms, selections, histograms and searches.
#include <cub/device/device_find.cuh>
#include <cub/device/device_for.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_partition.cuh>
#include <cub/device/device_select.cuh>
#include <cub/device/device_transform.cuh>
#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>

#include "trial.cuh"

static const char *const percent = "hash(i) % 100";

template <class T>
struct below {
  int bound;
  __device__ bool operator()(T x) const { return x < bound; }
};

template <uint64_t Draw, class T = drawn_type<Draw>>
static void transform(uint64_t items) {
  trial t("transform", items, Draw);
  const T *in = t.input<T>("input", items, percent);
  t.expression("op", "x * 2 - 1");
  T *ours = t.output<T>("output", items), *out = t.room<T>(items);
  auto op = [] __device__(T x) { return T(x * 2 - 1); };
  t.finish(ours, out, items,
           {[&] { check(cub::DeviceTransform::Transform(in, out, int(items), op)); }});
}
WIDTH_SUITE(transform, 5);

template <uint64_t Draw, class T = drawn_type<Draw>>
static void for_each(uint64_t items) {
  trial t("for_each", items, Draw);
  const T *in = t.input<T>("input", items, "i == 777 ? 101 : hash(i) % 100");
  int *ours = t.state("found"), *out = t.room<int>(1);
  t.expression("op", "x > 100 && (found[0] = x)");
  auto op = [out] __device__(T x) {
    if (x > 100) *out = x;
  };
  t.finish(ours, out, 1, {[&] { check(cub::DeviceFor::ForEachCopyN(in, int(items), op)); }});
}
WIDTH_SUITE(for_each, 6);

template <uint64_t Draw, class T = drawn_type<Draw>>
static void choose(uint64_t items, bool partition) {
  trial t(partition ? "partition" : "select", items, Draw);
  const T *in = t.input<T>("input", items, percent);
  const below<T> passes = {int(1 + mix(seed, Draw) % 99)};
  t.expression("predicate", "x < " + std::to_string(passes.bound));
  T *ours = t.output<T>("output", items), *out = t.room<T>(items);
  int64_t *count = t.output<int64_t>("output_count", 1);
  if (partition) t.output<T>("output_rejected", items);
  work peer = with_scratch([&](void *scratch, size_t &bytes) {
    return partition ? cub::DevicePartition::If(scratch, bytes, in, out, count, int(items), passes)
                     : cub::DeviceSelect::If(scratch, bytes, in, out, count, items, passes);
  });
  peer();
  t.finish(ours, out, fetch(count), {peer}, double(partition * (items - fetch(count)) * sizeof(T)));
}

template <uint64_t Draw>
static void selection(uint64_t items) {
  for (bool partition : {false, true}) choose<Draw>(items, partition);
}
WIDTH_SUITE(selection, 7);

template <uint64_t Draw, class T = drawn_type<Draw>>
static void unique(uint64_t items) {
  trial t("unique", items, Draw);
  const T *in = t.input<T>("input", items, t.runs());
  T *ours = t.output<T>("output", items), *out = t.room<T>(items);
  int64_t *count = t.output<int64_t>("output_count", 1);
  work peer = with_scratch([&](void *scratch, size_t &bytes) {
    return cub::DeviceSelect::Unique(scratch, bytes, in, out, count, items);
  });
  peer();
  t.finish(ours, out, fetch(count), {peer});
}
WIDTH_SUITE(unique, 8);

// Each bin holds a power of two of whole numbers, so that the two sides' edges agree. CUB is timed
// with counts of 32 bits, which are quicker.
template <uint64_t Draw, class T = drawn_type<Draw>>
static void histogram(uint64_t items) {
  using level = std::conditional_t<sizeof(T) < 4, int, T>;
  trial t("histogram", items, Draw);
  const int bins = 1 + int(t.pick("bins above", sizeof(T) == 1 ? 62 : 16000)), high = 2 * bins;
  const T *in = t.input<T>("input", items, "hash(i) % " + std::to_string(bins) + " * 2 + 1");
  t.number("bins", bins), t.value("low", 0), t.value("high", high);
  int64_t *ours = t.output<int64_t>("output", bins), *out = t.room<int64_t>(bins);
  unsigned *counts = t.room<unsigned>(bins);
  work peer = with_scratch([&](void *scratch, size_t &bytes) {
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, in, counts, bins + 1, level(0),
                                               level(high), int(items));
  });
  peer();
  each(bins, [=] __device__(uint64_t i) { out[i] = counts[i]; });
  t.finish(ours, out, bins, {peer});
}
WIDTH_SUITE(histogram, 9);

template <uint64_t Draw, class T = drawn_type<Draw>>
static void search(uint64_t items) {
  constexpr bool upper = Draw % 2;
  trial t(upper ? "upper_bound" : "lower_bound", items, Draw);
  const uint64_t count = t.pick("among", sizeof(T) == 1 ? 127 : sizeof(T) == 2 ? 32767 : 1 << 24);
  const T *in = t.input<T>("input", count, "i");
  const T *values = t.input<T>("values", items, "hash(i) % " + std::to_string(count));
  int64_t *ours = t.output<int64_t>("output", items), *out = t.room<int64_t>(items);
  work by_cub = with_scratch([&](void *scratch, size_t &bytes) {
    const cuda::std::less<> less;
    if constexpr (upper)
      return cub::DeviceFind::UpperBound(scratch, bytes, in, int(count), values, int(items), out,
                                         less);
    else
      return cub::DeviceFind::LowerBound(scratch, bytes, in, int(count), values, int(items), out,
                                         less);
  });
  work by_thrust = [&] {
    if constexpr (upper)
      thrust::upper_bound(thrust::cuda::par_nosync, in, in + count, values, values + items, out);
    else
      thrust::lower_bound(thrust::cuda::par_nosync, in, in + count, values, values + items, out);
  };
  t.finish(ours, out, items, {by_cub, by_thrust});
}
WIDTH_SUITE(search, 10);
