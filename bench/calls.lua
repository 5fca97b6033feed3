-- What a warm call from Lua costs, back to back, at several sizes.
--
--   lua5.4 bench/calls.lua [MOST_ITEMS]
--
-- Plain Lua has only the processor's clock. CUDA waits by spinning, so that follows the wall's.

local ks = require "kstitch"

local most = tonumber(arg[1] or 1e9)

local function microseconds(call)
  local rounds, repeats = {}, 1
  while #rounds < 5 do
    local start = os.clock()
    for _ = 1, repeats do
      call()
    end
    ks.synchronize()
    local spent = os.clock() - start
    if spent < 0.04 then
      repeats = 2 * repeats
    else
      rounds[#rounds + 1] = 1e6 * spent / repeats
    end
  end
  table.sort(rounds)
  return rounds[3]
end

-- Each case gives its call, and what the last item of the result must be.
local function cases(x, count)
  local offsets = ks.transform(ks.counting(0, "int32", { step = 100, count = count // 100 + 1 }))
  local total, sums = ks.empty(1, "int64"), ks.empty(count // 100, "int64")
  local scaled = ks.empty(count, "int32")
  local scale = ks.Op { expr = "x * k", state = { k = { "int32", 3 } } }
  return {
    { "reduce, out given", count, function() return ks.reduce(x, "sum", { out = total }) end },
    { "reduce, allocating", count, function() return ks.reduce(x, "sum") end },
    { "segmented_reduce by 100", 100, function()
      return ks.segmented_reduce(x, "sum", { offsets = offsets, out = sums })
    end },
    { "transform with state", 3, function() return ks.transform(x, scale, { out = scaled }) end },
  }
end

print(("%-26s %12s %12s   on %s"):format("call", "int32 items", "us a call", ks.device_info().name))
for _, count in ipairs { 1000, 1000000, 1000000000 } do
  if count <= most then
    local x <close> = ks.transform(ks.constant(1, "int32", { count = count }))
    for _, case in ipairs(cases(x, count)) do
      local name, expected, call = table.unpack(case)
      local result = call()
      assert(result:item(#result) == expected, name .. " is wrong")
      print(("%-26s %12d %12.2f"):format(name, count, microseconds(call)))
    end
  end
end
