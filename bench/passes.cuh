// What the suites of single-pass algorithms share. CUB's result is also the reference.
#pragma once

#include "folds.cuh"
#include "shapes.cuh"

constexpr uint64_t full_size = 1 << 28;

// A few sizes that nobody tuned for, one from each part of 10^3 to 10^9.
inline std::vector<uint64_t> drawn_sizes() {
  std::vector<uint64_t> sizes;
  for (int part = 0; part < 6; part++)
    sizes.push_back(uint64_t(std::pow(10, 3 + part + mix(seed, part) % 1000 / 1000.0)));
  return sizes;
}

inline std::string sized(const std::string &name, uint64_t items) {
  if (items == full_size) return name + ", 2^28";
  return name + ", " + std::to_string(items);
}

// Both have run once. `bytes` are those that must move.
inline void race(const std::string &name, uint64_t items, double bytes, const work &ours,
                 const work &peer, double of_peer) {
  auto time = items <= 1e7 ? queued_time : device_time;
  double own = time(ours), cub = with_peers ? time(peer) : NAN;
  report(name, {{"us", 1e3 * own},
                {"CUB us", 1e3 * cub},
                {"x CUB", cub / own, of_peer},
                {"of floor", items > 1e7 ? floor_time(bytes) / own : NAN}});
}

template <class T>
void require_same(const device_array<T> &ours, const device_array<T> &peers,
                  const std::string &name) {
  require(same_bytes(ours.data, peers.data, ours.bytes()), "wrong result for " + name);
}

inline device_array<int> keys_of(const segments &cut, uint64_t items) {
  return keys_of(cut.offsets.data, cut.count, items);
}

// The shapes that differ most, and one from the seed.
inline std::vector<shape> run_shapes() {
  return {shapes[0], shapes[1],  shapes[2],  shapes[5],
          shapes[8], shapes[11], shapes[14], drawn_shape(mix(seed, 7), full_size)};
}
