// transform and for_each beside a copy of as many bytes, and beside CUB.
#include <cub/device/device_transform.cuh>

#include "folds.cuh"

static double copy_time(double bytes) {
  static const double rate = [] {
    device_array<float> from(1 << 28), to(1 << 28);
    return 2.0 * to.bytes() / device_time([&] {
             check(cudaMemcpyAsync(to.data, from.data, to.bytes(), cudaMemcpyDeviceToDevice));
           });
  }();
  return bytes / rate;
}

static void compare(const std::string &name, uint64_t bytes, const work &ours, const work &peer) {
  bool large = bytes >= 1 << 30;
  auto time = bytes < 1e8 ? queued_time : device_time;
  double own = time(ours), cub = with_peers && peer ? time(peer) : NAN;
  report(name, {{"us", 1e3 * own},
                {"of a copy", large ? copy_time(bytes) / own : NAN, 0.98},
                {"x CUB", cub / own, 0.9}});
}

template <class T, class R>
struct affine {
  __device__ R operator()(T x) const { return R(x * 3 + 1); }
};

template <class T, class R>
void time_unary(const char *from, const char *to, uint64_t n, int from_lead = 0, int to_lead = 0) {
  std::string name = std::string(from) + " to " + to + ", " + std::to_string(n);
  if (from_lead + to_lead)
    name += " at " + std::to_string(from_lead) + ", " + std::to_string(to_lead);
  auto items = whole_numbers<T>(n + from_lead, seed);
  device_array<R> results(n + to_lead);
  const T *input = items.data + from_lead;
  R *output = results.data + to_lead;
  const plan ours(
      {{"algorithm", "transform"}, {"input", from}, {"output", to}, {"op.expr", "x * 3 + 1"}});
  const arguments given = {{"input", from, input, n}, {"output", to, output, n}};
  ours.run(given);
  auto expected = generate<R>(n, [=] __device__(uint64_t i) { return affine<T, R>()(input[i]); });
  require(same_bytes(output, expected.data, expected.bytes()), "wrong result for " + name);
  compare(
      name, n * (sizeof(T) + sizeof(R)), [&] { ours.run(given); },
      [&] { check(cub::DeviceTransform::Transform(input, output, int64_t(n), affine<T, R>())); });
}

static void time_binary(uint64_t n) {
  auto a = whole_numbers<float>(n, seed), b = whole_numbers<float>(n, seed + 1);
  auto expected =
      generate<float>(n, [x = a.data, y = b.data] __device__(uint64_t i) { return x[i] + y[i]; });
  const plan ours({{"algorithm", "transform"},
                   {"input.zip.a", "float32"},
                   {"input.zip.b", "float32"},
                   {"op.unpack", "true"},
                   {"op.expr", "a + b"}});
  const arguments given = {a.as("input.zip.a", "float32"), b.as("input.zip.b", "float32"),
                           a.as("output", "float32")};
  ours.run(given);
  require(same_bytes(a.data, expected.data, a.bytes()), "wrong sum");
  compare(
      "a += b, " + std::to_string(n), 3 * a.bytes(), [&] { ours.run(given); },
      [&] {
        check(cub::DeviceTransform::Transform(cuda::std::make_tuple(a.data, b.data), a.data,
                                              int64_t(n), cuda::std::plus<>()));
      });
}

static void time_for_each(uint64_t n) {
  auto items = whole_numbers<float>(n, seed);
  device_array<float> output(n);
  const plan ours({{"algorithm", "for_each"},
                   {"input.zip.x", "float32"},
                   {"input.zip.i.counting", "uint32"},
                   {"op.unpack", "true"},
                   {"op.expr", "y[i] = x"},
                   {"op.state.y.array", "float32"}});
  const arguments given = {items.as("input.zip.x", "float32"), output.as("op.state.y", "float32")};
  ours.run(given);
  require(same_bytes(output.data, items.data, items.bytes()), "wrong result for for_each");
  compare(
      "for_each, " + std::to_string(n), 2 * items.bytes(), [&] { ours.run(given); }, nullptr);
}

static suite transform_suite("transform", [] {
  uint64_t n = 1 << 28;
  time_unary<float, float>("float32", "float32", n);
  time_unary<float, float>("float32", "float32", n, 1, 1);
  time_unary<float, float>("float32", "float32", n, 1, 0);
  time_unary<int8_t, int8_t>("int8", "int8", 4 * n);
  time_unary<double, double>("float64", "float64", n / 2);
  time_unary<int8_t, float>("int8", "float32", n);
  time_binary(n);
  time_for_each(n);
  for (uint64_t most : {2e3, 2e5, 2e6, 2e7, 1e9})
    time_unary<float, float>("float32", "float32", most - mix(seed, most) % (most / 2));
});
