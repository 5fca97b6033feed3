-- Assertions that the Lua tests share.

local ks = require "kstitch"

local check = {}

-- Tells integers from floats, and lists a table's keys in order.
local function show(value)
  if type(value) ~= "table" then
    return value ~= value and "nan" or ("%q"):format(value)
  end
  local entries = {}
  for key, item in pairs(value) do
    entries[#entries + 1] = key .. " = " .. show(item)
  end
  table.sort(entries)
  return "{" .. table.concat(entries, ", ") .. "}"
end

function check.equal(got, expected)
  if show(got) ~= show(expected) then
    error(("expected %s, got %s"):format(show(expected), show(got)), 2)
  end
end

function check.items(buffer, expected)
  return check.equal(buffer:totable(), expected)
end

-- The call raises a kstitch.Error whose message holds `words`.
function check.fails(words, f, ...)
  local passed, raised = pcall(f, ...)
  if passed or getmetatable(raised) ~= ks.Error or not raised.message:find(words, 1, true) then
    error(('expected "%s", got %s'):format(words, passed and "no error" or raised), 2)
  end
  return raised
end

return check
