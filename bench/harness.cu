#include "harness.cuh"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <map>

#include <cub/device/device_reduce.cuh>

kst_library *library;
kst_stream *stream;
kst_error error;
uint64_t seed = 1;
bool with_peers = true;
FILE *records;

static FILE *json;
static const char *current_suite;
static int misses;

void require(bool right, const std::string &what) {
  if (right) return;
  fprintf(stderr, "bench: %s: %s\n", current_suite ? current_suite : "set-up", what.c_str());
  exit(1);
}

void check(kst_status status) { require(status == KST_OK, error.message); }
void check(cudaError_t status) {
  if (status != cudaSuccess) require(false, cudaGetErrorString(status));
}

static auto &suites() {
  static std::map<std::string, std::vector<void (*)()>> all;
  return all;
}

suite::suite(const char *name, void (*function)()) { suites()[name].push_back(function); }

bool same_bytes(const void *a, const void *b, uint64_t bytes) {
  check(kst_stream_synchronize(stream, &error));
  device_array<bool> differs = generate<bool>(1, [] __device__(uint64_t) { return false; });
  each(bytes, [=, found = differs.data] __device__(uint64_t i) {
    if (((const char *)a)[i] != ((const char *)b)[i]) *found = true;
  });
  return !differs.at(0);
}

plan::plan(const settings &given, kst_stream *on) {
  check(kst_plan_from_settings(on, given.data(), given.size(), &handle, &error));
}

uint64_t plan::scratch_bytes(const arguments &given) const {
  kst_extent extent;
  check(kst_measure(handle, stream, given.data(), given.size(), "scratch", &extent, &error));
  return extent.count;
}

work with_scratch(const std::function<cudaError_t(void *, size_t &)> &call) {
  size_t bytes = 0;
  check(call(nullptr, bytes));
  auto scratch = std::make_shared<device_array<char>>(bytes);
  return [=]() mutable { check(call(scratch->data, bytes)); };
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

double device_time(const work &run) {
  constexpr int most = 21;
  static cudaEvent_t events[most + 1];
  for (cudaEvent_t &event : events)
    if (!event) check(cudaEventCreate(&event));
  // The first run warms up, and says how many more fit in 20 ms. They are queued behind one that
  // is not timed, so that the device never waits for the host.
  double first = host_time([&] { run(), check(cudaDeviceSynchronize()); }, 1);
  int repeats = std::clamp(int(20 / first), first > 50 ? 1 : 5, most);
  if (first < 20) run();
  check(cudaEventRecord(events[0]));
  for (int i = 1; i <= repeats; i++) run(), check(cudaEventRecord(events[i]));
  check(cudaDeviceSynchronize());
  std::vector<double> times;
  for (int i = 0; i < repeats; i++) {
    float elapsed = 0;
    check(cudaEventElapsedTime(&elapsed, events[i], events[i + 1]));
    times.push_back(elapsed);
  }
  return median(times);
}

double host_time(const work &run, int repeats) {
  std::vector<double> times;
  for (int i = 0; i < repeats; i++) {
    auto start = std::chrono::steady_clock::now();
    run();
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
            .count());
  }
  return median(times);
}

double queued_time(const work &run) {
  int queued = 1;
  auto queue = [&] {
    for (int i = 0; i < queued; i++) run();
    check(cudaDeviceSynchronize());
  };
  // The first run warms up, and the second says how many fit in 5 ms.
  double first = host_time(queue, 1);
  if (first > 500) return first;
  queued = std::clamp(int(5 / host_time(queue, 1)), 1, 500);
  return host_time(queue, first > 5 ? 3 : 5) / queued;
}

double peer_time(const work &run) { return with_peers ? device_time(run) : NAN; }

static double measure_rate() {
  auto items =
      generate<float>(1 << 28, [] __device__(uint64_t i) { return float(mix(0, i) % 15); });
  device_array<float> total(1);
  double time = device_time(with_scratch([&](void *scratch, size_t &bytes) {
    return cub::DeviceReduce::Sum(scratch, bytes, items.data, total.data, int(items.count));
  }));
  report("flat CUB reduce", {{"ms", time}, {"GB/s", items.bytes() / time / 1e6}});
  return items.bytes() / time;
}

double floor_time(double bytes) {
  static const double rate = measure_rate();
  return bytes / rate;
}

double geometric_mean(const std::vector<double> &values) {
  double logs = 0;
  for (double value : values) logs += std::log(value);
  return std::exp(logs / values.size());
}

// Names are the suites' own literals, which hold nothing that JSON would escape.
void report(const std::string &name, const std::vector<figure> &figures) {
  static const char *comma = "";
  printf("%-34s", name.c_str());
  if (json)
    fprintf(json, "%s\n{\"suite\": \"%s\", \"case\": \"%s\"", comma, current_suite, name.c_str());
  comma = ",";
  for (const figure &one : figures) {
    if (!std::isfinite(one.value)) continue;
    printf(" %s %.4g", one.name, one.value);
    if (json) fprintf(json, ", \"%s\": %.6g", one.name, one.value);
    if ((!one.least || one.value >= one.least) && (!one.most || one.value <= one.most)) continue;
    printf(" (MISSES %g)", one.least + one.most);
    misses++;
  }
  printf("\n");
  if (json) fprintf(json, "}");
  fflush(stdout);
}

static void start(const char *cache) {
  // Freed arrays stay in the pool, so that cases do not wait for the driver.
  cudaMemPool_t pool;
  uint64_t keep = UINT64_MAX;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  const kst_setting options[] = {{"device", "gpu"}, {"cache", cache}};
  check(kst_library_create(options, 2, &library, &error));
  check(kst_stream_create(library, nullptr, &stream, &error));
  cudaDeviceProp device;
  check(cudaGetDeviceProperties(&device, 0));
  printf("%s, CUB %d.%d, seed %lu; times in ms unless marked\n", device.name, CUB_MAJOR_VERSION,
         CUB_MINOR_VERSION, seed);
}

int main(int count, char **words) {
  std::vector<std::string> chosen;
  const char *cache = "off";
  for (int i = 1; i < count; i++) {
    std::string word = words[i];
    if (word == "--no-peers") {
      with_peers = false;
    } else if (word == "--seed" && i + 1 < count) {
      seed = strtoull(words[++i], nullptr, 10);
    } else if (word == "--json" && i + 1 < count) {
      require((json = fopen(words[++i], "w")), strerror(errno));
    } else if (word == "--records" && i + 1 < count) {
      require((records = fopen(words[++i], "w")), strerror(errno));
    } else if (word == "--cache" && i + 1 < count) {
      cache = words[++i];
    } else if (suites().count(word)) {
      chosen.push_back(word);
    } else {
      fprintf(stderr, "usage: bench [--no-peers] [--seed N] [--json FILE] [--records FILE] "
                      "[--cache FILE] [SUITE...]\nsuites:");
      for (auto &entry : suites()) fprintf(stderr, " %s", entry.first.c_str());
      fprintf(stderr, "\n");
      return 2;
    }
  }
  if (chosen.empty())
    for (auto &entry : suites()) chosen.push_back(entry.first);
  // Cold compiles must not be served by the driver's own cache.
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  start(cache);
  if (json) fprintf(json, "[");
  for (const std::string &name : chosen) {
    printf("== %s\n", current_suite = name.c_str());
    for (auto part : suites()[name]) part();
  }
  if (json) fprintf(json, "\n]\n"), fclose(json);
  printf("%d targets missed\n", misses);
}
