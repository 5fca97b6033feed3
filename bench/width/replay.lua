-- For replay.py: runs the cases that the suite "width" recorded, and prints their microseconds.
--
--   lua5.4 replay.lua RECORDS
--
-- Plain Lua has only the processor's clock. CUDA waits by spinning, so that follows the wall's.

local ks = require "kstitch"

local function seconds(call, repeats)
  local start = os.clock()
  for _ = 1, repeats do
    call()
  end
  ks.synchronize()
  return (os.clock() - start) / repeats
end

local function microseconds(call)
  seconds(call, 1)
  local once, rounds = seconds(call, 1), {}
  for round = 1, once > 0.005 and 3 or 5 do
    rounds[round] = seconds(call, math.max(1, math.min(500, math.floor(0.005 / once))))
  end
  table.sort(rounds)
  return 1e6 * rounds[#rounds // 2 + 1]
end

local function formula(dtype, count, source)
  local indices = ks.counting(0, "int64", { count = tonumber(count) })
  return ks.map(indices, ks.Op { source = source, name = "f" }, dtype)
end

local algorithm, given, state, expected
local steps = {}

function steps.algorithm(name)
  algorithm, given, state, expected = name, {}, {}, {}
  ks.trim()
end

function steps.array(name, ...)
  given[name] = ks.transform(formula(...))
end

function steps.sums(name, dtype, ...)
  given[name] = ks.scan(formula(dtype, ...), "sum", { exclusive = true, dtype = dtype })
end

function steps.state(name)
  state[name] = ks.buffer({ 0 }, "int32")
end

function steps.built_in(name, word)
  given[name] = word
end

function steps.expression(name, text)
  given[name] = ks.Op { expr = text, state = next(state) and state }
end

function steps.number(name, text)
  given[name] = tonumber(text)
end

function steps.expect(place, text)
  expected[tonumber(place) + 1] = tonumber(text) + 0.0
end

function steps.timed(label)
  local operands = {}
  for _, name in ipairs { "input", "op", "predicate", "values" } do
    operands[#operands + 1], given[name] = given[name], nil
  end
  operands[#operands + 1] = given
  local function call()
    return ks[algorithm](table.unpack(operands))
  end
  local made = call()
  local result = made or select(2, next(state))
  for place, value in pairs(expected) do
    assert(result:item(place) + 0.0 == value, "wrong result for " .. label)
  end
  if made then
    made:close()
  end
  print(microseconds(call))
end

for line in io.lines(arg[1]) do
  local words = {}
  for word in line:gmatch "[^\t]+" do
    words[#words + 1] = word
  end
  steps[words[1]](table.unpack(words, 2))
end
