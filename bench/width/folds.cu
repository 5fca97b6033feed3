// The suite "width": reductions and scans.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <thrust/iterator/transform_iterator.h>

#include "../shapes.cuh"
#include "trial.cuh"

// An operator with its result type, for a drawn type. Items are small whole numbers, so that sums
// are exact in any order.
template <uint64_t Draw>
struct drawn_fold {
  using T = drawn_type<Draw>;
  static constexpr uint64_t choice = built_draw(~Draw, 4);
  using R = std::conditional_t<choice || std::is_floating_point_v<T>, T,
                               std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;
  using limits = cuda::std::numeric_limits<R>;
  struct larger {
    __device__ R operator()(R a, R b) const { return a < b ? b : a; }
  };
  struct widen {
    __host__ __device__ R operator()(T x) const { return x; }
  };
  using op = std::tuple_element_t<
      choice, std::tuple<cuda::std::plus<R>, cuda::minimum<R>, cuda::maximum<R>, larger>>;
  static constexpr R identity = choice == 0 ? R(0) : choice == 1 ? limits::max() : limits::lowest();

  static const T *input(trial &t) {
    const T *items = t.input<T>("input", t.items, "int(hash(i) % 15) - 7");
    const char *names[] = {"sum", "min", "max"};
    if (choice == 3)
      t.expression("op", "a < b ? b : a");
    else
      t.built_in("op", names[choice]);
    return items;
  }
  // CUB's forms by key accumulate in their input's type.
  static auto widened(const T *items) {
    if constexpr (std::is_same_v<T, R>)
      return items;
    else
      return thrust::make_transform_iterator(items, widen{});
  }
};

template <uint64_t Draw, class F = drawn_fold<Draw>, class R = typename F::R>
static void reduce(uint64_t items) {
  trial t("reduce", items, Draw);
  auto in = F::input(t);
  R *ours = t.output<R>("output", 1), *out = t.room<R>(1);
  t.finish(ours, out, 1, {with_scratch([&](void *scratch, size_t &bytes) {
             return cub::DeviceReduce::Reduce(scratch, bytes, in, out, int(items), typename F::op{},
                                              R(F::identity));
           })});
}
WIDTH_SUITE(reduce, 0);

template <uint64_t Draw, class F = drawn_fold<Draw>, class R = typename F::R>
static void segmented_reduce(uint64_t items) {
  trial t("segmented_reduce", items, Draw);
  const int *offsets = t.offsets();
  auto in = F::input(t);
  const R init = F::choice == 1 ? 100 : 0;
  t.value("init", init);
  R *ours = t.output<R>("output", t.segments), *out = t.room<R>(t.segments);
  t.finish(ours, out, t.segments, {with_scratch([&](void *scratch, size_t &bytes) {
             return cub::detail::segmented_reduce::dispatch(scratch, bytes, in, out, t.segments,
                                                            offsets, offsets + 1, typename F::op{},
                                                            init, t.longest, nullptr);
           })});
}
WIDTH_SUITE(segmented_reduce, 1);

template <uint64_t Draw, class F = drawn_fold<Draw>, class R = typename F::R>
static void scan(uint64_t items) {
  trial t("scan", items, Draw);
  auto in = F::input(t);
  R *ours = t.output<R>("output", items), *out = t.room<R>(items);
  t.finish(ours, out, items, {with_scratch([&](void *scratch, size_t &bytes) {
             return cub::DeviceScan::InclusiveScanInit(scratch, bytes, in, out, typename F::op{},
                                                       R(F::identity), int(items));
           })});
}
WIDTH_SUITE(scan, 2);

template <uint64_t Draw, class F = drawn_fold<Draw>, class R = typename F::R>
static void segmented_scan(uint64_t items) {
  trial t("segmented_scan", items, Draw);
  const int *offsets = t.offsets();
  const device_array<int> keys = keys_of(offsets, t.segments, t.items);
  auto in = F::widened(F::input(t));
  R *ours = t.output<R>("output", t.items), *out = t.room<R>(t.items);
  t.finish(ours, out, t.items, {with_scratch([&](void *scratch, size_t &bytes) {
             return cub::DeviceScan::InclusiveScanByKey(scratch, bytes, keys.data, in, out,
                                                        typename F::op{}, int(t.items));
           })});
}
WIDTH_SUITE(segmented_scan, 3);

template <uint64_t Draw, class F = drawn_fold<Draw>, class R = typename F::R>
static void reduce_by_key(uint64_t items) {
  using K = drawn_type<Draw + 100>;
  trial t("reduce_by_key", items, Draw);
  auto in = F::widened(F::input(t));
  const K *keys = t.input<K>("keys", items, t.runs());
  R *ours = t.output<R>("output", items), *out = t.room<R>(items);
  K *out_keys = t.output<K>("output_keys", items);
  int64_t *count = t.output<int64_t>("output_count", 1);
  work peer = with_scratch([&](void *scratch, size_t &bytes) {
    return cub::DeviceReduce::ReduceByKey(scratch, bytes, keys, out_keys, in, out, count,
                                          typename F::op{}, int(items));
  });
  peer();
  t.finish(ours, out, fetch(count), {peer}, double(fetch(count) * sizeof(K)));
}
WIDTH_SUITE(reduce_by_key, 4);
