// What a call costs before its kernel runs: a cached start, and the host's part of a run.
#include <cstdio>
#include <filesystem>

#include <cuda.h>
#include <sqlite3.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "folds.cuh"

static const settings reduction = {
    {"algorithm", "reduce"}, {"input", "float32"}, {"op.expr", "a + b"}};

struct small_run {
  float_sum fold{1000};
  device_array<float> output{1};
  arguments given = fold.input() + arguments{output.as("output", "float32")};
};

// As many bytes as the reduction's kernel takes.
struct parameter_bytes {
  uint64_t words[16];
};
__global__ void empty_kernel(parameter_bytes) {}

static void launch_bare() {
  static const cudaFunction_t function = [] {
    cudaFunction_t found;
    check(cudaGetFuncBySymbol(&found, (const void *)empty_kernel));
    return found;
  }();
  parameter_bytes bytes = {};
  void *parameters[] = {&bytes};
  if (cuLaunchKernel(function, 1, 1, 1, 256, 1, 1, 0, nullptr, parameters, nullptr))
    require(false, "the bare launch failed");
}

// The queue is kept short and the two alternate, so that neither waits for the device.
static suite host_suite("host_cost", [] {
  small_run run;
  const plan ours(reduction);
  double own = 0, bare = 0;
  auto time = [](const work &launch) {
    check(cudaDeviceSynchronize());
    return 1e3 *
           host_time(
               [&] {
                 for (int i = 0; i < 100; i++) launch();
               },
               1) /
           100;
  };
  std::vector<std::pair<double, double>> pairs;
  for (int round = 0; round < 101; round++)
    pairs.push_back({time([&] { ours.run(run.given); }), time(launch_bare)});
  std::sort(pairs.begin(), pairs.end(),
            [](auto a, auto b) { return a.first - a.second < b.first - b.second; });
  std::tie(own, bare) = pairs[pairs.size() / 2];
  report("reduce of 1000", {{"us", own}, {"bare us", bare}, {"extra us", own - bare, 0, 0.5}});
});

static void execute(const std::string &file, const std::string &sql) {
  sqlite3 *database = nullptr;
  bool done = !sqlite3_open(file.c_str(), &database) &&
              !sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr);
  require(done, sqlite3_errmsg(database));
  sqlite3_close(database);
}

// Open, read, hash, load, launch and wait, with nothing of kstitch's around them.
static void start_bare(const std::string &file, CUmodule *module) {
  sqlite3 *database = nullptr;
  sqlite3_stmt *select = nullptr;
  sqlite3_open_v2(file.c_str(), &database, SQLITE_OPEN_READONLY, nullptr);
  sqlite3_prepare_v2(database, "SELECT blob FROM kernels LIMIT 1", -1, &select, nullptr);
  require(sqlite3_step(select) == SQLITE_ROW, "the cache has no row");
  const void *cubin = sqlite3_column_blob(select, 0);
  CUfunction function;
  require(XXH3_128bits(cubin, sqlite3_column_bytes(select, 0)).low64 &&
              !cuModuleLoadData(module, cubin) &&
              !cuModuleGetFunction(&function, *module, "kst_reduce"),
          "the cubin does not load");
  launch_bare();
  check(cudaDeviceSynchronize());
  sqlite3_finalize(select);
  sqlite3_close(database);
}

// From no library handle to the first result. What is freed afterwards is not timed.
static double start_cached(const std::string &file, const small_run &run, const char *jit) {
  kst_library *own = nullptr;
  kst_stream *on = nullptr;
  std::unique_ptr<plan> ours;
  const kst_setting options[] = {{"device", "gpu"}, {"cache", file.c_str()}, {"jit", jit}};
  auto start = [&] {
    check(kst_library_create(options, 3, &own, &error));
    check(kst_stream_create(own, nullptr, &on, &error));
    ours = std::make_unique<plan>(reduction, on);
    ours->run(run.given, on);
    check(kst_stream_synchronize(on, &error));
  };
  double time = host_time(start, 1);
  ours.reset();
  kst_stream_free(on);
  kst_library_free(own);
  return time;
}

static void time_starts(const std::string &name, const std::string &file, const small_run &run) {
  std::vector<double> own, bare;
  for (int round = 0; round < 21; round++) {
    own.push_back(start_cached(file, run, "off"));
    CUmodule module;
    bare.push_back(host_time([&] { start_bare(file, &module); }, 1));
    cuModuleUnload(module);
  }
  report(
      name,
      {{"ms", median(own)}, {"bare", median(bare)}, {"x bare", median(own) / median(bare), 0, 2}});
}

static suite start_suite("cached_start", [] {
  std::string folder = std::filesystem::temp_directory_path() / "kstitch-bench-XXXXXX";
  require(mkdtemp(folder.data()), "cannot make a temporary folder");
  std::string file = folder + "/cache.db";
  small_run run;
  start_cached(file, run, "on");
  time_starts("1 row", file, run);
  execute(file, "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 10000) "
                "INSERT INTO kernels SELECT NULL, randomblob(16), kind, version, target, compiler, "
                "build, created, used, checksum, spec, blob FROM n, kernels WHERE id = 1");
  time_starts("10,000 rows", file, run);
  std::filesystem::remove_all(folder);
});
