-- Defines a new operator and gets its answer at once: the longest run of one byte in each word.
--
--   lua5.4 examples/longest_run.lua [WORD...]

local ks = require "kstitch"

local words = #arg > 0 and arg or { "bookkeeper", "brrrr", "stitch", "", "zzzzzz" }

-- What a stretch of text must tell its neighbours: how it starts and how it ends.
local stretch = ks.struct("stretch", { first = "uint8" }, { last = "uint8" }, { size = "int32" },
  { opening = "int32" }, { closing = "int32" }, { longest = "int32" })

local join = ks.Op { name = "join", source = [[
  stretch join(stretch a, stretch b) {
    int across = a.last == b.first ? a.closing + b.opening : 0;
    return {a.first, b.last, a.size + b.size,
            across && a.opening == a.size ? across : a.opening,
            across && b.closing == b.size ? across : b.closing,
            max(across, max(a.longest, b.longest))};
  }]] }

local offsets = { 0 }
for i, word in ipairs(words) do
  offsets[i + 1] = offsets[i] + #word
end

local text <close> = ks.buffer(table.concat(words))
local bytes = ks.map(text, ks.Op { expr = "{x, x, 1, 1, 1, 1}" }, stretch)
local longest = ks.segmented_reduce(bytes, join, {
  offsets = ks.buffer(offsets),
  finish = ks.Op { expr = "x.longest", to = "int32" },
  empty = 0,
}):totable()

local function serially(word)
  local best, run = 0, 0
  for i = 1, #word do
    run = i > 1 and word:byte(i) == word:byte(i - 1) and run + 1 or 1
    best = math.max(best, run)
  end
  return best
end

for i, word in ipairs(words) do
  print(("%3d  %s"):format(longest[i], word))
  assert(longest[i] == serially(word), "the device and a plain loop disagree")
end
local stats = ks.stats()
print(("%s: %d compiled in %.2f s, %d from the cache"):format(ks.device_info().name, stats.compiles,
  stats.compile_seconds, stats.disk_hits))
