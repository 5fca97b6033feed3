// The suite "width": sorts.
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "trial.cuh"

static const char *const scattered = "int64(hash(i))";

template <uint64_t Draw, class T = drawn_type<Draw>>
static void radix_sort(uint64_t items) {
  trial t("sort", items, Draw);
  const T *in = t.input<T>("input", items, scattered);
  T *ours = t.output<T>("output", items), *out = t.room<T>(items);
  t.finish(ours, out, items, {with_scratch([&](void *scratch, size_t &bytes) {
             return cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, int(items));
           })});
}
WIDTH_SUITE(radix_sort, 11);

// The peer is handed the positions.
template <uint64_t Draw, class T = drawn_type<Draw>>
static void argsort(uint64_t items) {
  trial t("argsort", items, Draw);
  const T *in = t.input<T>("input", items, scattered);
  const auto positions = generate<int64_t>(items, [] __device__(uint64_t i) { return int64_t(i); });
  int64_t *ours = t.output<int64_t>("output", items), *out = t.room<int64_t>(items);
  T *sorted = t.room<T>(items);
  t.finish(ours, out, items, {with_scratch([&](void *scratch, size_t &bytes) {
             return cub::DeviceRadixSort::SortPairs(scratch, bytes, in, sorted, positions.data, out,
                                                    int(items));
           })});
}
WIDTH_SUITE(argsort, 12);

template <uint64_t Draw, class T = drawn_type<Draw>>
static void merge_sort(uint64_t items) {
  trial t("sort", items, Draw);
  const T *in = t.input<T>("input", items, scattered);
  t.expression("less", "a > b");
  T *ours = t.output<T>("output", items), *out = t.room<T>(items);
  t.finish(ours, out, items, {with_scratch([&](void *scratch, size_t &bytes) {
             return cub::DeviceMergeSort::StableSortKeysCopy(scratch, bytes, in, out, int(items),
                                                             cuda::std::greater<T>());
           })});
}
WIDTH_SUITE(merge_sort, 13);

template <uint64_t Draw, class T = drawn_type<Draw>>
static void segmented_sort(uint64_t items) {
  trial t("segmented_sort", items, Draw);
  const int *offsets = t.offsets();
  const T *in = t.input<T>("input", t.items, scattered);
  T *ours = t.output<T>("output", t.items), *out = t.room<T>(t.items);
  t.finish(ours, out, t.items, {with_scratch([&](void *scratch, size_t &bytes) {
             return cub::DeviceSegmentedSort::StableSortKeys(scratch, bytes, in, out, t.items,
                                                             t.segments, offsets, offsets + 1);
           })});
}
WIDTH_SUITE(segmented_sort, 14);
