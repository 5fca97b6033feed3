// What every suite uses: device arrays, plans, timing and the report.
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include <cuda_runtime.h>

#include <kstitch/kstitch.h>

using settings = std::vector<kst_setting>;
using arguments = std::vector<kst_argument>;
using work = std::function<void()>;

extern kst_library *library;
extern kst_stream *stream; // the default CUDA stream, which the peers use too
extern kst_error error;
extern uint64_t seed; // of the data, and of the cases that nobody tuned for
extern bool with_peers;
extern FILE *records; // where the suite "width" writes its cases, or NULL

// Each ends the program on failure.
void check(kst_status status);
void check(cudaError_t status);
void require(bool right, const std::string &what);

// `static suite name("name", function);` adds a suite, or a part to one.
struct suite {
  suite(const char *name, void (*function)());
};

__host__ __device__ constexpr uint64_t mix(uint64_t seed, uint64_t i) {
  uint64_t x = (seed + i + 1) * 0x9e3779b97f4a7c15 + seed;
  for (int round = 0; round < 2; round++) x = (x ^ x >> 31) * 0xd6e8feb86659fd93;
  return x ^ x >> 32;
}

template <class F>
__global__ void each_kernel(uint64_t count, F f) {
  for (uint64_t i = blockIdx.x * 256ULL + threadIdx.x; i < count; i += gridDim.x * 256ULL) f(i);
}

template <class F>
void each(uint64_t count, F f) {
  each_kernel<<<8192, 256>>>(count, f);
  check(cudaGetLastError());
}

template <class T>
T fetch(const T *from) {
  T value;
  check(cudaMemcpy(&value, from, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

// Starts poisoned.
template <class T>
struct device_array {
  T *data = nullptr;
  uint64_t count;

  explicit device_array(uint64_t items) : count(items) {
    check(cudaMallocAsync(&data, bytes() + 1, nullptr));
    poison();
  }
  device_array(device_array &&other) : data(other.data), count(other.count) {
    other.data = nullptr;
  }
  ~device_array() {
    if (data) cudaFreeAsync(data, nullptr);
  }
  uint64_t bytes() const { return count * sizeof(T); }
  void poison() { check(cudaMemsetAsync(data, 0xa5, bytes())); }
  T at(uint64_t i) const { return fetch(data + i); }
  kst_argument as(const char *name, const char *type) const { return {name, type, data, count}; }
};

template <class T, class F>
device_array<T> generate(uint64_t count, F f) {
  device_array<T> array(count);
  each(count, [f, data = array.data] __device__(uint64_t i) { data[i] = f(i); });
  return array;
}

bool same_bytes(const void *a, const void *b, uint64_t bytes);

class plan {
  kst_plan *handle = nullptr;

public:
  explicit plan(const settings &spec, kst_stream *on = stream);
  plan(const plan &) = delete;
  ~plan() { kst_plan_free(handle); }
  void run(const arguments &given, kst_stream *on = stream) const {
    if (kst_run(handle, on, given.data(), given.size(), &error)) check(error.status);
  }
  uint64_t scratch_bytes(const arguments &given) const;
};

// A call in CUB's style, `call(scratch, bytes)`, with its scratch made beforehand.
work with_scratch(const std::function<cudaError_t(void *, size_t &)> &call);

// Medians, in milliseconds: of CUDA events around each call; of a call's part in a long queue of
// them; and of the host's clock around each call.
double device_time(const work &run);
double queued_time(const work &run);
double host_time(const work &run, int repeats);

// The device time of a peer, or NaN when peers are off. Figures that are NaN are left out.
double peer_time(const work &run);

// The time that these bytes take at the rate of a flat CUB reduce, measured once.
double floor_time(double bytes);

double median(std::vector<double> values);
double geometric_mean(const std::vector<double> &values);

struct figure {
  const char *name;
  double value;
  double least = 0, most = 0; // its target, where it has one
};

void report(const std::string &name, const std::vector<figure> &figures);
