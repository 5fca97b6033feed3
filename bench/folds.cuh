// Kinds of reduction, each as a spec and as C++ for CUB and for the reference. Their values are
// whole numbers and their operators exact, so every result is checked by its bytes.
#pragma once

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include "harness.cuh"

template <class T>
device_array<T> whole_numbers(uint64_t count, uint64_t key) {
  return generate<T>(count, [=] __device__(uint64_t i) { return T(int(mix(key, i) % 15) - 7); });
}

template <class T, class R>
struct summed {
  using result = R;
  static constexpr bool ordered = false;
  const char *type, *result_type;
  uint64_t count, lead;
  device_array<T> items;

  summed(uint64_t n, const char *item_type, const char *sum_type, uint64_t misaligned = 0)
      : type(item_type), result_type(sum_type), count(n), lead(misaligned),
        items(whole_numbers<T>(n + misaligned, seed)) {}
  settings spec() const { return {{"input", type}, {"op", "sum"}, {"output", result_type}}; }
  arguments input() const { return {{"input", type, items.data + lead, count}}; }
  const T *iterator() const { return items.data + lead; }
  uint64_t bytes() const { return count * sizeof(T); }
  static R identity() { return 0; }
  using op = cuda::std::plus<>;
};

struct float_sum : summed<float, float> {
  explicit float_sum(uint64_t n, uint64_t misaligned = 0)
      : summed(n, "float32", "float32", misaligned) {}
};

struct square {
  __host__ __device__ float operator()(float x) const { return x * fabsf(x); }
};

struct mapped_sum : float_sum {
  using float_sum::float_sum;
  settings spec() const {
    return {{"input.map.of", type}, {"input.map.expr", "x * fabsf(x)"}, {"op", "sum"}};
  }
  arguments input() const { return {items.as("input.map.of", type)}; }
  auto iterator() const { return thrust::make_transform_iterator(items.data, square{}); }
};

struct product_at {
  const float *a, *b;
  __host__ __device__ float operator()(int64_t i) const { return a[i] * b[i]; }
};

struct zipped_sum : float_sum {
  device_array<float> others;
  explicit zipped_sum(uint64_t n) : float_sum(n), others(whole_numbers<float>(n, ~seed)) {}
  settings spec() const {
    return {{"input.map.of.zip.0", type},
            {"input.map.of.zip.1", type},
            {"input.map.to", type},
            {"input.map.expr", "x.v0 * x.v1"},
            {"op", "sum"}};
  }
  arguments input() const {
    return {items.as("input.map.of.zip.0", type), others.as("input.map.of.zip.1", type)};
  }
  auto iterator() const {
    return thrust::make_transform_iterator(thrust::counting_iterator<int64_t>(0),
                                           product_at{items.data, others.data});
  }
  uint64_t bytes() const { return 2 * items.bytes(); }
};

struct four {
  float x, y, z, w;
};

struct struct_sum {
  using result = four;
  static constexpr bool ordered = false;
  const char *result_type = "four";
  device_array<float> parts;

  explicit struct_sum(uint64_t n) : parts(whole_numbers<float>(4 * n, seed)) {}
  settings spec() const {
    return {{"types.four.x", "float32"},
            {"types.four.y", "float32"},
            {"types.four.z", "float32"},
            {"types.four.w", "float32"},
            {"input", "four"},
            {"op.commutative", "true"},
            {"op.expr", "{a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}"}};
  }
  arguments input() const { return {{"input", "four", parts.data, parts.count / 4}}; }
  const four *iterator() const { return (const four *)parts.data; }
  uint64_t bytes() const { return parts.bytes(); }
  static four identity() { return {}; }
  struct op {
    __device__ four operator()(four a, four b) const {
      return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
    }
  };
};

// Composes the maps x -> low half * x + high half, which does not commute.
struct composed {
  using result = uint32_t;
  static constexpr bool ordered = true;
  const char *result_type = "uint32";
  device_array<uint32_t> items;

  static device_array<uint32_t> odd_words(uint64_t n, uint64_t key) {
    return generate<uint32_t>(n, [=] __device__(uint64_t i) { return uint32_t(mix(key, i)) | 1; });
  }
  explicit composed(uint64_t n) : items(odd_words(n, seed)) {}
  settings spec() const {
    return {{"input", "uint32"},
            {"op.expr", "a * (b & 0xffff) % 65536 + (a >> 16 << 16) * b + (b >> 16 << 16)"}};
  }
  arguments input() const { return {items.as("input", "uint32")}; }
  const uint32_t *iterator() const { return items.data; }
  uint64_t bytes() const { return items.bytes(); }
  static uint32_t identity() { return 1; }
  struct op {
    __device__ uint32_t operator()(uint32_t a, uint32_t b) const {
      return a * (b & 0xffff) % 65536 + (a >> 16 << 16) * b + (b >> 16 << 16);
    }
  };
};

template <class T>
std::vector<T> operator+(std::vector<T> a, const std::vector<T> &b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// A plain left fold by one thread for each segment, which takes whole blocks of items at once.
template <class Fold>
device_array<typename Fold::result> fold_plainly(const Fold &fold, const int *offsets,
                                                 uint64_t segments, uint64_t items) {
  using R = typename Fold::result;
  constexpr int block = 4096;
  auto in = fold.iterator();
  typename Fold::op op;
  R identity = Fold::identity();
  auto blocks = generate<R>(items / block, [=] __device__(uint64_t b) {
    R total = identity;
    for (int i = 0; i < block; i++) total = op(total, R(in[b * block + i]));
    return total;
  });
  return generate<R>(segments, [=, whole = blocks.data] __device__(uint64_t s) {
    R total = identity;
    for (int64_t i = offsets ? offsets[s] : 0, end = offsets ? offsets[s + 1] : items; i < end;) {
      bool aligned = i % block == 0 && i + block <= end;
      total = op(total, aligned ? whole[i / block] : R(in[i]));
      i += aligned ? block : 1;
    }
    return total;
  });
}
