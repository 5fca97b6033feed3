local check = require "check"
local ks = require "kstitch"
local library = require "kstitch.library"

local test, equal, items, fails = host.test, check.equal, check.items, check.fails

local function settled_objects()
  collectgarbage()
  collectgarbage()
  ks.trim()
  return host.driver_objects()
end

test("close_and_collection_each_give_memory_back", function()
  ks.empty(1, "int8")
  local before = settled_objects()
  local kept, view
  do
    local x <close> = ks.buffer({ 1, 2 }, "int32")
    kept, view = x, x:slice(2)
    view:close()
    items(view, { 2 })
    equal(host.driver_objects(), before + 1)
  end
  equal(settled_objects(), before)
  kept:close()
  fails("the buffer is closed", view.item, view)
  fails("input: the buffer is closed", ks.reduce, kept, "sum")

  local reversed = ks.reverse(ks.buffer({ 1, 2, 3 }, "int32"):slice(2))
  equal(settled_objects(), before + 1)
  items(ks.transform(reversed), { 3, 2 })
  before = settled_objects()
  reversed[1] = nil
  equal(settled_objects(), before - 1)
end)

test("garbage_buffers_are_collected_though_luas_own_heap_is_still", function()
  for _, mode in ipairs { "generational", "incremental" } do
    collectgarbage(mode)
    local before, most = settled_objects(), 0
    for _ = 1, 12 do
      ks.empty(64 << 20, "int8")
      most = math.max(most, host.driver_objects() - before)
    end
    assert(most <= 7, most)
  end
  ks.trim()
end)

test("a_large_result_finds_the_dead_one_freed_however_much_is_alive", function()
  local _ <close> = ks.empty(600 << 20, "int8")
  local x, most = ks.buffer { 1 }, 0
  ks.transform(x)
  local before = settled_objects()
  for _ = 1, 3 do
    ks.empty(600 << 20, "int8")
    ks.transform(x):close()
    most = math.max(most, host.driver_objects() - before)
  end
  assert(most <= 1, most)
end)

test("a_buffer_closed_in_the_midst_of_a_call_is_an_error", function()
  local x = ks.buffer({ 1 }, "complex64")
  local init = setmetatable({}, { __index = function()
    x:close()
    return 0
  end })
  fails("the buffer is closed", ks.reduce, x, "sum", { init = init })
end)

test("a_finalizer_that_outlives_its_buffer_gets_an_error", function()
  local raised
  do
    local holder = setmetatable({}, { __gc = function(self)
      raised = select(2, pcall(self.buffer.totable, self.buffer))
    end })
    holder.buffer = ks.buffer({ { 1 } }, ks.struct("late", { n = "int8" }))
  end
  settled_objects()
  equal(raised.message, "buffer: the buffer is closed")
end)

test("any_failed_allocation_or_driver_call_is_an_error_that_leaks_nothing", function()
  local function work()
    library.plans = {}
    local box = ks.struct("box", { n = "int32" })
    local x = ks.buffer({ { 1 }, { 2 } }, box):field "n"
    return ks.reduce(x, "sum", { init = 4 }):item()
  end
  work()
  local before = settled_objects()
  for _, kind in ipairs { "lua", "library", "driver" } do
    local n, reached = 0, true
    while reached do
      n = n + 1
      local passed, result
      reached, passed, result = host.failing(kind, n, work)
      local clean = getmetatable(result) == ks.Error or result == "not enough memory"
      assert(passed and result == 7 or reached and clean, tostring(result))
    end
    assert(n > 10)
    equal(work(), 7)
    equal(settled_objects(), before)
  end
end)

test("failed_calls_do_not_pile_up", function()
  local x = ks.buffer { 1 }
  local function kilobytes_after(first, last)
    for i = first, last do
      pcall(ks.reduce, x, "unknown" .. i)
    end
    collectgarbage()
    return collectgarbage "count"
  end
  local before = kilobytes_after(1, 0)
  local each = (kilobytes_after(1, 1000) - before) / 1000
  assert(kilobytes_after(1001, 15000) - before < 5000 * each)
end)

test("configure_starts_afresh_and_earlier_buffers_stay_valid", function()
  local x = ks.buffer({ 1, 2, 3 }, "int32")
  fails("chunck", ks.configure, { chunck = 7 })
  fails("or a list of paths", ks.configure, { cache_readonly = { 1 } })
  ks.configure { jit = false, cache = "off", cache_limit = 2 ^ 30, cache_readonly = { "a", "b" } }
  equal(fails("reduce", ks.reduce, x, "sum").status, "KST_NOT_CACHED")
  equal(ks.stats().compiles, 0)
  ks.configure()
  equal(ks.reduce(x, "sum"):item(), 6)
  equal(ks.device_info().simulated, os.getenv("KSTITCH_DEVICE") ~= "gpu")
end)
