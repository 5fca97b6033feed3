local check = require "check"
local ks = require "kstitch"

local test, equal, items, fails = host.test, check.equal, check.items, check.fails

test("every_scalar_type_comes_back_from_a_table_and_from_a_string", function()
  local samples = {
    bool = { true, false },
    int8 = { -128, 127 },
    int16 = { -32768, 32767 },
    int32 = { -1 << 31, 7 },
    int64 = { math.mininteger, math.maxinteger },
    uint8 = { 0, 255 },
    uint16 = { 65535, 1 },
    uint32 = { 0xffffffff, 1 },
    uint64 = { 0xffffffffffffffff, 1 },
    float16 = { 65504.0, -0.5, 0 / 0 },
    bfloat16 = { 2.0 ^ 100, -math.huge },
    float32 = { 0.25, math.huge },
    float64 = { 0.1, -0.0 },
    complex64 = { { re = 1.5, im = -2.0 } },
    complex128 = { { re = 0.1, im = 0.0 } },
  }
  for dtype, values in pairs(samples) do
    local buffer = ks.buffer(values, dtype)
    equal({ buffer.dtype, #buffer }, { dtype, #values })
    items(buffer, values)
    items(ks.buffer(buffer:tostring(), dtype), values)
  end
  equal(ks.buffer({ 1, -2 }, "int16"):tostring(), string.pack("<i2i2", 1, -2))
  items(ks.buffer({ 3, { 1, 2 } }, "complex64"), { { re = 3.0, im = 0.0 }, { re = 1.0, im = 2.0 } })
end)

test("with_no_type_a_buffer_holds_lua_values_as_they_are", function()
  items(ks.buffer { 1, 2 }, { 1, 2 })
  items(ks.buffer { 1, 2.5 }, { 1.0, 2.5 })
  items(ks.buffer { true }, { true })
  items(ks.buffer "a\0", { 97, 0 })
  items(ks.buffer {}, {})
  equal(ks.buffer(""):tostring(), "")
end)

local span = ks.struct("span", { lo = "int8" }, { hi = "float64" })
local patch = ks.struct("patch", { spans = { span, 2 } }, { weights = "uint16[2]" })

test("structs_are_tables_by_name_or_by_position", function()
  equal({ span.size, patch.size }, { 16, 40 })
  local buffer = ks.buffer({ { { { 1, 2 }, { hi = 4, lo = 3 } }, weights = { 5, 6 } } }, patch)
  assert(buffer.dtype == patch)
  local spans = { { lo = 1, hi = 2.0 }, { lo = 3, hi = 4.0 } }
  equal(buffer:item(), { spans = spans, weights = { 5, 6 } })
  equal(ks.buffer({ { -1, 0.5 } }, span):tostring(), string.pack("<!8bd", -1, 0.5))
  items(buffer:field "spans", { spans })
end)

test("slices_fields_and_rows_share_their_buffers_memory", function()
  local buffer = ks.buffer({ { 1, 2 }, { 3, 4 }, { 5, 6 } }, span)
  buffer:slice(2):field("lo"):write { -3, -5 }
  buffer:field("hi"):slice(1, 1):write(string.pack("<d", 9))
  items(buffer, { { lo = 1, hi = 9.0 }, { lo = -3, hi = 4.0 }, { lo = -5, hi = 6.0 } })
  equal(buffer:field("lo"):tostring(), "\1\xfd\xfb")
  equal(buffer:item(2), { lo = -3, hi = 4.0 })
  items(buffer:slice(4), {})

  local rows = ks.buffer("abcdef", "uint8", { width = 2 })
  rows:slice(2, 2):write { { 1, 2 } }
  items(rows, { { 97, 98 }, { 1, 2 }, { 101, 102 } })
  equal(tostring(rows), "kstitch.Buffer: 3 x 2 uint8")
end)

test("bad_contents_are_refused_and_change_nothing", function()
  local buffer = ks.buffer({ 1, 2 }, "int8")
  fails("300 does not fit int8", buffer.write, buffer, { 3, 300 })
  fails("2.5 does not fit int8", buffer.write, buffer, { 3, 2.5 })
  fails("expected int8, not a string", buffer.write, buffer, { 3, "4" })
  fails("expected 2 items", buffer.write, buffer, { 3 })
  fails("their 2 bytes", buffer.write, buffer, "abc")
  items(buffer, { 1, 2 })
  fails("0 to 1 is not within 1 to 2", buffer.slice, buffer, 0, 1)
  fails("not within", buffer.item, buffer, 3)
  fails("has 2 items", buffer.item, buffer)
  fails('no field "lo"', buffer.field, buffer, "lo")
  fails('not "float"', ks.buffer, { 1 }, "float")
  fails("3 bytes are no whole number", ks.buffer, "abc", "int16")
  fails("expected a list or a string", ks.buffer, { lo = 1 })
  fails("expected a list or a string", ks.buffer, 3)
  fails("is not known; give one", ks.buffer, { { 1, 2 } })
  fails('the field "hi" of span is missing', ks.buffer, { { lo = 1 } }, span)
  fails("span has only 2 fields", ks.buffer, { { 1, 2, 3 } }, span)
  fails("span has only 2 fields", ks.buffer, { { lo = 1, hi = 2, mid = 3 } }, span)
  fails("no keys but 1 to 2", ks.buffer, { 1, 2, x = 3 })
  fails("no keys but 1 to 1", ks.buffer, { { 1, x = 3 } }, "int8", { width = 1 })
  fails("read it with item or totable", function()
    return buffer[1]
  end)
  fails("expected a list of 2 int8", ks.buffer, { { 1 } }, "int8", { width = 2 })
  fails("widht: unknown option", ks.empty, 1, "int8", { widht = 2 })
  fails("width: expected a whole number", ks.empty, 1, "int8", { width = 0 })
  fails("count: expected a whole number", ks.empty, -1, "int8")
  fails("overflows", ks.empty, 1 << 62, "int8", { width = 8 })
  equal(fails("bytes", ks.empty, 1 << 50, "int8").status, "KST_NO_MEMORY")
  fails("give each entry its own", ks.struct, "span", { lo = "int8", hi = "int8" })
  fails('unknown type "float"', ks.struct, "span", { lo = "float" })
  fails("expected a name and fields", ks.struct, "span")
end)
