// segmented_reduce beside CUB and the floor, in every form, over every shape.
#include <cub/device/device_segmented_reduce.cuh>

#include "folds.cuh"
#include "shapes.cuh"

enum class form { offsets, ranges, fixed };

struct timing {
  double ours, floor, cub, hinted;
};

static settings settings_of(form kind) {
  settings spec = {{"algorithm", "segmented_reduce"}};
  if (kind == form::offsets) return spec + settings{{"offsets", "int32"}};
  return kind == form::fixed ? spec : spec + settings{{"begin", "int32"}, {"end", "int32"}};
}

template <class Fold>
timing time_case(const Fold &fold, form kind, const shape &lengths, uint64_t items,
                 double (*time)(const work &) = device_time) {
  using R = typename Fold::result;
  const segments cut = make_segments(lengths, items);
  const int *begin = cut.offsets.data;
  auto ends = generate<int>(kind == form::ranges ? cut.count : 0,
                            [=] __device__(uint64_t i) { return begin[i + 1]; });
  const int *end = kind == form::ranges ? ends.data : begin + 1;
  device_array<R> output(cut.count);
  const R init = Fold::identity();
  arguments given = fold.input() + arguments{output.as("output", fold.result_type),
                                             {"init", fold.result_type, &init}};
  if (kind == form::offsets) given.push_back(cut.offsets.as("offsets", "int32"));
  if (kind == form::fixed) given.push_back({"length", nullptr, nullptr, cut.longest});
  if (kind == form::ranges)
    given = given + arguments{{"begin", "int32", begin, cut.count}, ends.as("end", "int32")};

  const plan ours(settings_of(kind) + fold.spec());
  ours.run(given);
  require(same_bytes(output.data, fold_plainly(fold, begin, cut.count, items).data, output.bytes()),
          "wrong result for " + lengths.name);
  double positions = kind == form::fixed ? 0 : cut.offsets.bytes() + ends.bytes();
  timing result = {time([&] { ours.run(given); }),
                   floor_time(fold.bytes() + positions + output.bytes()), NAN, NAN};
  if constexpr (!Fold::ordered) {
    auto in = fold.iterator();
    typename Fold::op op;
    auto peer_time = [&](const work &run) { return with_peers ? time(run) : NAN; };
    // Hinted is CUB told the longest segment, through its dispatch, as c.parallel does.
    auto with_hint = [&](size_t longest) {
      return peer_time(with_scratch([&](void *scratch, size_t &bytes) {
        return cub::detail::segmented_reduce::dispatch(scratch, bytes, in, output.data, cut.count,
                                                       begin, end, op, init, longest, nullptr);
      }));
    };
    if (kind == form::fixed)
      result.cub = peer_time(with_scratch([&](void *scratch, size_t &bytes) {
        return cub::DeviceSegmentedReduce::Reduce(scratch, bytes, in, output.data, cut.count,
                                                  int(cut.longest), op, init);
      }));
    else
      result.hinted = with_hint(cut.longest);
    if (kind == form::offsets && std::is_same_v<Fold, float_sum>) result.cub = with_hint(0);
  }
  return result;
}

static void report(const std::string &name, timing t, double of_floor, double of_peer) {
  report(name, {{"ms", t.ours},
                {"floor", t.floor},
                {"CUB", t.cub},
                {"hinted", t.hinted},
                {"of floor", t.floor / t.ours, of_floor},
                {"x best CUB", std::fmin(t.cub, t.hinted) / t.ours, of_peer}});
}

constexpr uint64_t standard_items = 1 << 28;

static suite offsets_suite("offsets", [] {
  float_sum fold(standard_items);
  std::vector<double> over_cub, over_hinted;
  for (const shape &lengths : shapes) {
    timing t = time_case(fold, form::offsets, lengths, standard_items);
    report(lengths.name, t, lengths.kind == shape::fixed && lengths.parameter <= 4 ? 0.8 : 0.9, 0);
    over_cub.push_back(t.cub / t.ours);
    over_hinted.push_back(t.hinted / t.ours);
  }
  report("geometric mean",
         {{"x CUB", geometric_mean(over_cub), 13}, {"x hinted", geometric_mean(over_hinted), 3.3}});
});

static suite ranges_suite("begin_end", [] {
  float_sum fold(standard_items);
  for (const shape &lengths : shapes)
    report(lengths.name, time_case(fold, form::ranges, lengths, standard_items), 0.75, 0);
});

static suite fixed_suite("fixed", [] {
  for (uint64_t length : {1, 2, 3, 4, 7, 16, 64, 100, 256, 1000, 1024, 16384, 1 << 20, 1 << 26}) {
    uint64_t items = standard_items / length * length;
    shape lengths = {std::to_string(length), shape::fixed, double(length)};
    report(lengths.name, time_case(float_sum(items), form::fixed, lengths, items), 0.9, 0.97);
  }
});

template <class Fold>
void time_kind(const std::string &name, const Fold &fold, uint64_t items, double of_floor) {
  for (int row : {0, 2, 4, 6, 11, 12})
    report(name + ", " + shapes[row].name, time_case(fold, form::offsets, shapes[row], items),
           of_floor, 0.95);
  for (int row : {2, 6})
    report(name + ", fixed " + shapes[row].name, time_case(fold, form::fixed, shapes[row], items),
           of_floor, 0.95);
}

static suite types_suite("types", [] {
  uint64_t n = standard_items;
  time_kind("int8", summed<int8_t, int32_t>(n, "int8", "int32"), n, 0.5);
  time_kind("int16", summed<int16_t, int32_t>(n, "int16", "int32"), n, 0.75);
  time_kind("float64", summed<double, double>(n, "float64", "float64"), n, 0.75);
  time_kind("struct", struct_sum(n / 4), n / 4, 0.75);
  time_kind("ordered", composed(n), n, 0.75);
  time_kind("misaligned", float_sum(n, 1), n, 0.75);
  time_kind("map", mapped_sum(n), n, 0.75);
  time_kind("zip", zipped_sum(n), n, 0.75);
});

static suite drawn_suite("drawn", [] {
  for (uint64_t i = 0; i < 18; i++) {
    uint64_t draw = mix(seed, i),
             items = uint64_t(1e3 * std::pow(2e6, (i + draw % 97 / 97.0) / 18));
    shape lengths = drawn_shape(draw, items);
    form kind = lengths.kind == shape::fixed ? form::fixed : form(draw / 6 % 2);
    if (kind == form::fixed) items -= items % uint64_t(lengths.parameter);
    const char *names[] = {" offsets, ", " begin/end, ", " "};
    report(std::to_string(items) + names[int(kind)] + lengths.name,
           time_case(float_sum(items), kind, lengths, items), 0, 0.9);
  }
});

// Runs that are over in microseconds, timed back to back.
template <class Make>
void time_midsize(const char *type, Make make_fold, std::initializer_list<form> forms) {
  const char *names[] = {" offsets, ", " begin/end, ", " fixed, "};
  for (uint64_t size : {1000, 10000, 100000, 1000000, 4000000, 10000000})
    for (form kind : forms)
      for (int row : {1, 2, 4, 6, 9, 10, 11, 12, 13, 14}) {
        const shape &lengths = shapes[row];
        bool is_even = lengths.kind == shape::fixed;
        uint64_t items = is_even ? size - size % uint64_t(lengths.parameter) : size;
        if (!items || (kind == form::fixed && !is_even)) continue;
        timing t = time_case(make_fold(items), kind, lengths, items, queued_time);
        report(std::to_string(size) + " " + type + names[int(kind)] + lengths.name,
               {{"us", 1e3 * t.ours}, {"x best CUB", std::fmin(t.cub, t.hinted) / t.ours, 0.95}});
      }
}

static suite midsize_suite("midsize", [] {
  auto floats = [](uint64_t n) { return float_sum(n); };
  auto shorts = [](uint64_t n) { return summed<int16_t, int32_t>(n, "int16", "int32"); };
  time_midsize("float32", floats, {form::offsets, form::ranges, form::fixed});
  time_midsize("int16", shorts, {form::offsets});
  time_midsize("ordered", [](uint64_t n) { return composed(n); }, {form::offsets, form::ranges});
});

// Sliding windows overlap, so they are far longer than their count suggests.
static void time_windows(uint64_t items, int step, int length) {
  const float_sum fold(items);
  const uint64_t count = (items - length) / step + 1;
  auto begin = generate<int>(count, [=] __device__(uint64_t i) { return int(i) * step; });
  auto end = generate<int>(count, [=] __device__(uint64_t i) { return int(i) * step + length; });
  device_array<float> output(count), expected(count);
  const plan ours(settings_of(form::ranges) + fold.spec());
  const arguments given =
      fold.input() +
      arguments{begin.as("begin", "int32"), end.as("end", "int32"), output.as("output", "float32")};
  const work own = [&] { ours.run(given); };
  const work hinted = with_scratch([&](void *scratch, size_t &bytes) {
    return cub::detail::segmented_reduce::dispatch(scratch, bytes, fold.iterator(), expected.data,
                                                   count, begin.data, end.data, float_sum::op{},
                                                   0.0f, length, nullptr);
  });
  const std::string name =
      std::to_string(items) + ", " + std::to_string(length) + " every " + std::to_string(step);
  own(), hinted();
  require(same_bytes(output.data, expected.data, output.bytes()), "wrong result for " + name);
  double time = queued_time(own);
  report(name, {{"us", 1e3 * time}, {"x hinted", queued_time(hinted) / time}});
}

static suite windows_suite("windows", [] {
  for (uint64_t items : {1000000, 6000000})
    for (int step : {16, 256})
      for (int length : {100, 800, 2048, 20000}) time_windows(items, step, length);
});

__global__ static void sum_by_threads(const float *items, const int64_t *offsets, uint64_t segments,
                                      float *sums) {
  uint64_t i = blockIdx.x * uint64_t(blockDim.x) + threadIdx.x;
  if (i >= segments) return;
  float sum = 0;
  for (int64_t at = offsets[i], end = offsets[i + 1]; at < end; at++) sum += items[at];
  sums[i] = sum;
}

// Short segments by int64 offsets, beside the plainest kernel that one could write for them.
static void time_short(const shape &lengths, uint64_t items, double of_floor, double of_plain) {
  const float_sum fold(items);
  const segments cut = make_segments(lengths, items);
  const int *narrow = cut.offsets.data;
  auto offsets = generate<int64_t>(cut.count + 1, [=] __device__(uint64_t i) { return narrow[i]; });
  device_array<float> output(cut.count), plain(cut.count);
  const plan ours(settings{{"algorithm", "segmented_reduce"}, {"offsets", "int64"}} + fold.spec());
  const arguments given =
      fold.input() + arguments{offsets.as("offsets", "int64"), output.as("output", "float32")};
  auto run_plain = [&] {
    sum_by_threads<<<cut.count / 256 + 1, 256>>>(fold.iterator(), offsets.data, cut.count,
                                                 plain.data);
  };
  ours.run(given);
  run_plain();
  require(same_bytes(output.data, plain.data, output.bytes()), "wrong result for " + lengths.name);
  double time = queued_time([&] { ours.run(given); });
  double floor = floor_time(fold.bytes() + offsets.bytes() + output.bytes());
  report(std::to_string(items) + ", " + lengths.name,
         {{"us", 1e3 * time},
          {"of floor", floor / time, of_floor},
          {"x a thread each", queued_time(run_plain) / time, of_plain}});
}

static suite short_suite("short", [] {
  time_short({"uniform 0..8", shape::uniform, 8}, 1 << 24, 0, 0.95);
  time_short({"Poisson 11", shape::poisson, 11}, standard_items, 0.92, 0);
});
