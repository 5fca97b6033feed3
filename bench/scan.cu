// scan and segmented_scan beside CUB.
#include <cub/device/device_scan.cuh>

#include "passes.cuh"

// `lead` moves the output off its alignment, as when offsets are made of counts.
template <class Fold>
void time_scan(const std::string &name, const Fold &fold, uint64_t items, double of_peer,
               uint64_t lead = 0) {
  using R = typename Fold::result;
  device_array<R> output(items + lead), expected(items + lead);
  const R init = Fold::identity();
  const arguments given =
      fold.input() + arguments{{"output", fold.result_type, output.data + lead, items},
                               {"init", fold.result_type, &init}};
  const plan ours(settings{{"algorithm", "scan"}, {"exclusive", "true"}} + fold.spec());
  work own = [&] { ours.run(given); };
  work peer = with_scratch([&](void *scratch, size_t &bytes) {
    return cub::DeviceScan::ExclusiveScan(scratch, bytes, fold.iterator(), expected.data + lead,
                                          typename Fold::op{}, init, int(items));
  });
  own(), peer();
  require_same(output, expected, name);
  race(name, items, fold.bytes() + items * sizeof(R), own, peer, of_peer);
}

static suite scan_suite("scan", [] {
  const uint64_t n = full_size;
  time_scan("float32, 2^28", float_sum(n), n, 1.05);
  time_scan("ordered, 2^28", composed(n), n, 1.05);
  time_scan("misaligned input, 2^28", float_sum(n, 1), n, 0.9);
  time_scan("misaligned output, 2^28", float_sum(n), n, 0.9, 1);
  time_scan("int8, 2^28", summed<int8_t, int8_t>(n, "int8", "int8"), n, 0.9);
  time_scan("int32 to int64, 2^28", summed<int32_t, int64_t>(n, "int32", "int64"), n, 0.9);
  time_scan("struct, 2^26", struct_sum(n / 4), n / 4, 0.9);
  for (uint64_t size : drawn_sizes())
    time_scan("float32, " + std::to_string(size), float_sum(size), size, 0.9);
});

// CUB takes a key for each item, where kstitch takes offsets or a length.
static void time_segmented(const shape &lengths, uint64_t items, bool fixed, double of_peer) {
  const std::string name = sized((fixed ? "length " : "offsets, ") + lengths.name, items);
  const float_sum fold(items);
  const segments cut = make_segments(lengths, items);
  const device_array<int> keys = keys_of(cut, items);
  device_array<float> output(items), expected(items);
  kst_argument cuts = {"offsets", "int32", cut.offsets.data, cut.count + 1};
  if (fixed) cuts = {"length", nullptr, nullptr, cut.longest};
  const arguments given = fold.input() + arguments{output.as("output", "float32"), cuts};
  const plan ours(settings{{"algorithm", "segmented_scan"}} + fold.spec() +
                  (fixed ? settings{} : settings{{"offsets", "int32"}}));
  work own = [&] { ours.run(given); };
  work peer = with_scratch([&](void *scratch, size_t &bytes) {
    return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, keys.data, fold.iterator(),
                                              expected.data, int(items));
  });
  own(), peer();
  require_same(output, expected, name);
  race(name, items, 8.0 * items + (fixed ? 0 : 4.0 * cut.count), own, peer, of_peer);
}

static suite segmented_suite("segmented_scan", [] {
  for (const shape &lengths : run_shapes()) time_segmented(lengths, full_size, false, 1.2);
  time_segmented(shapes[2], full_size, true, 1.2);
  for (uint64_t size : drawn_sizes())
    time_segmented(drawn_shape(mix(seed, size), size), size, false, 0.9);
});
