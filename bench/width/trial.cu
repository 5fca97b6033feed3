#include "trial.cuh"

#include <cmath>

#include "../shapes.cuh"

using std::to_string;

static uint64_t size_of(const char *type) { return kst_type_size(kst_type_named(type)); }

// `output[i] = f(i)`, or with `summed` the sum of those before it.
static void fill(const char *type, void *output, uint64_t count, const std::string &source,
                 bool summed) {
  settings spec = {{"algorithm", summed ? "scan" : "transform"},
                   {"input.map.of.counting", "int64"},
                   {"input.map.source", source.c_str()},
                   {"input.map.name", "f"},
                   {"input.map.to", type},
                   {"output", type}};
  if (summed) spec.insert(spec.end(), {{"op", "sum"}, {"exclusive", "true"}});
  plan(spec).run(
      {{"input.map.of.counting", nullptr, nullptr, count}, {"output", type, output, count}});
}

trial::trial(const char *algorithm, uint64_t count, uint64_t draw)
    : items(count), key(mix(seed, draw)), label(algorithm), spec{{"algorithm", algorithm}} {
  note({"algorithm", algorithm});
  check(kst_stream_trim(stream, &error)); // the largest cases need all of the device's memory
}

void trial::note(const std::vector<std::string> &words) {
  for (const std::string &word : words) record += word + (&word == &words.back() ? "\n" : "\t");
}

uint64_t trial::pick(const char *what, uint64_t most) {
  auto picked = uint64_t(std::pow(most, mix(key, ++picks) % 1001 / 1000.0));
  label += std::string(", ") + what + " " + to_string(picked);
  return picked;
}

std::string trial::source_of(const char *type, const std::string &formula) const {
  return "uint64 hash(uint64 i) { i = (i + " + to_string(seed) +
         ") * 0x9e3779b97f4a7c15; i = (i ^ i >> 31) * 0xd6e8feb86659fd93; return i ^ i >> 32; } "
         "double unit(uint64 i) { return ((hash(i) >> 11) + 0.5) / (1ULL << 53); } " +
         type + " f(int64 i) { return " + formula + "; }";
}

void *trial::argument(const char *name, const char *type, uint64_t count) {
  given.push_back({name, type, room<char>(count * size_of(type)), count});
  return const_cast<void *>(given.back().data);
}

void *trial::input(const char *name, const char *type, uint64_t count, const std::string &formula) {
  void *data = argument(name, type, count);
  fill(type, data, count, source_of(type, formula), false);
  spec.push_back({name, type});
  note({"array", name, type, to_string(count), source_of(type, formula)});
  label += std::string(", ") + type;
  moved += double(count * size_of(type));
  return data;
}

std::string trial::runs() {
  const std::string mean = to_string(pick("runs of", 1000));
  return "int64(hash((i + hash(i / " + mean + ") % " + mean + ") / " + mean + "))";
}

const int *trial::offsets() {
  const uint64_t kind = mix(key, 0) % 5;
  const char *names[] = {"even", "uniform", "Pareto", "log-normal", "mostly empty"};
  const char *spreads[] = {"1", "2 * unit(i)", "0.3 * pow(unit(i), -1 / 1.2)",
                           "0.3 * exp(1.5 * normcdfinv(unit(i)))",
                           "hash(~i) % 10 ? 0 : 20 * unit(i)"};
  const uint64_t mean = pick(names[kind], std::min<uint64_t>(items / 16, 10000));
  const std::string formula = "fmin(0.5 + " + to_string(mean) + ".0 * (" + spreads[kind] + "), " +
                              to_string(items / 4) + ".0)";

  for (uint64_t drawn = items / mean + 2; !segments; drawn *= 2) {
    device_array<int64_t> starts(drawn);
    fill("int64", starts.data, drawn, source_of("int64", formula), true);
    if (uint64_t(starts.at(drawn - 1)) <= items) continue;
    segments = count_below(starts, items + 1) - 1;
    items = starts.at(segments);
  }
  auto *data = (int *)argument("offsets", "int32", segments + 1);
  fill("int32", data, segments + 1, source_of("int32", formula), true);
  spec.push_back({"offsets", "int32"});
  note({"sums", "offsets", "int32", to_string(segments + 1), source_of("int32", formula)});
  moved += 4.0 * double(segments);
  longest = longest_segment(data, segments);
  return data;
}

int *trial::state(const char *name) {
  const std::string key = std::string("op.state.") + name;
  spec.push_back({keep(key + ".array"), "int32"});
  auto *data = (int *)argument(keep(key), "int32", 1);
  check(cudaMemsetAsync(data, 0, sizeof *data));
  note({"state", name});
  return data;
}

void trial::built_in(const char *key, const char *name) {
  spec.push_back({key, name});
  note({"built_in", key, name});
  label += std::string(", ") + name;
}

void trial::expression(const char *key, const std::string &text) {
  spec.push_back({keep(std::string(key) + ".expr"), keep(text)});
  note({"expression", key, text});
  label += ", " + text;
}

void trial::number(const char *name, uint64_t number) {
  given.push_back({name, nullptr, nullptr, number});
  note({"number", name, to_string(number)});
}

void trial::value(const char *name, int64_t value) {
  given.push_back({name, "int64", &values.emplace_back(value)});
  note({"number", name, to_string(value)});
}

void trial::finish(const char *type, const void *result, const void *expected, uint64_t count,
                   const std::vector<work> &peers) {
  const uint64_t size = size_of(type);
  const plan ours(spec);
  cudaMemPool_t pool;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  check(cudaDeviceSynchronize());
  check(cudaMemPoolTrimTo(pool, 0));
  ours.run(given);
  peers.front()();
  require(same_bytes(result, expected, count * size), "wrong result for " + label);

  for (uint64_t i = 0; i < std::min<uint64_t>(count, 4); i++) {
    const uint64_t at = mix(key, i) % count;
    char item[8], text[32];
    double real = 0;
    check(cudaMemcpy(item, (const char *)expected + at * size, size, cudaMemcpyDeviceToHost));
    check(kst_type_convert(kst_type_named("float64"), &real, kst_type_named(type), item, &error));
    snprintf(text, sizeof text, "%.17g", real);
    note({"expect", to_string(at), text});
  }

  const double own = queued_time([&] { ours.run(given); });
  const double floor = floor_time(moved + double(count * size));
  double cub = NAN;
  for (const work &peer : peers)
    if (with_peers) cub = std::fmin(cub, queued_time(peer));
  label = to_string(items) + " " + label;
  report(label, {{"us", 1e3 * own},
                 {"CUB us", 1e3 * cub},
                 {"x CUB", cub / own, 0.9},
                 {"of floor", items > 1e7 ? floor / own : NAN}});
  note({"timed", label, to_string(1e3 * own), to_string(1e3 * cub), to_string(1e3 * floor)});
  if (records) fputs(record.c_str(), records), fflush(records);
}
