-- Buffers: typed device memory, from and to tables and strings.

local core = require "kstitch.core"
local library = require "kstitch.library"
local nodes = require "kstitch.nodes"
local types = require "kstitch.types"

local buffers = {}

local Buffer = nodes.class "Buffer"
buffers.Buffer = Buffer

-- As an operand, a buffer of a zip's items is the zip of its fields.
local function unzip(self)
  local parts = {}
  for i, field in ipairs(self.item_type.fields) do
    parts[2 * i - 1], parts[2 * i] = ".zip." .. field.name, self:field(field.name)
  end
  local zip = nodes.join(parts)
  self.shape = zip.shape
  return table.move(zip, 1, #zip, 1, self)
end

local function wrap(array, dtype, count, width)
  local self = setmetatable({
    array,
    array = array,
    shape = width and width ~= 0 and dtype.rows_shape or dtype.array_shape,
    item_type = dtype,
    dtype = dtype.fields and dtype or dtype.name,
    count = count,
    width = width ~= 0 and width or nil,
  }, Buffer)
  return dtype.is_zip and not self.width and unzip(self) or self
end

-- A width of 0 means one dimension.
function buffers.allocate(stream, dtype, count, width)
  return wrap(core.array(stream, dtype.handle, count, width), dtype, math.tointeger(count), width)
end

local OPTIONS = { stream = true, width = true }

local function width_of(options)
  local width = math.type(options.width) and math.tointeger(options.width)
  if options.width ~= nil and not (width and width > 0) then
    core.refuse("width", "expected a whole number from 1 up, not " .. tostring(options.width))
  end
  return width or 0
end

function buffers.empty(count, dtype, options)
  options = nodes.options(options, OPTIONS)
  local stream = library.stream(options.stream)
  return buffers.allocate(stream, types.from(dtype, "dtype"), count, width_of(options))
end

-- Floats if there is one among them, so that nothing is lost.
local function type_of_list(values)
  for i = 1, #values do
    if math.type(values[i]) == "float" then
      return "float64"
    end
  end
  return #values > 0 and types.of_value(values[1], "dtype") or "float64"
end

function buffers.buffer(values, dtype, options)
  options = nodes.options(options, OPTIONS)
  local count
  if type(values) == "string" then
    dtype = types.from(dtype or "uint8", "dtype")
    local size = dtype.size * math.max(width_of(options), 1)
    if size <= 0 or #values % size ~= 0 then
      core.refuse("values", ("%d bytes are no whole number of items of %d"):format(#values, size))
    end
    count = #values // size
  elseif nodes.is_table(values) and (#values > 0 or not next(values)) then
    dtype, count = dtype or type_of_list(values), #values
  else
    core.refuse("values", "expected a list or a string, not " .. nodes.describe(values))
  end
  local self = buffers.empty(count, dtype, options)
  core.write(self.array, values)
  return self
end

function Buffer:__len()
  return self.count
end

function Buffer:__tostring()
  local width = self.width and " x " .. self.width or ""
  return ("kstitch.Buffer: %d%s %s"):format(self.count, width, self.item_type.name)
end

function Buffer:close()
  self.array:close()
end
Buffer.__close = Buffer.close

function Buffer:slice(first, last)
  local from, to = math.tointeger(first), math.tointeger(last or self.count)
  if not (from and to and from >= 1 and to >= from - 1 and to <= self.count) then
    core.refuse("slice", ("%s to %s is not within 1 to %d"):format(first, to or last, self.count))
  end
  local count = to - from + 1
  return wrap(core.slice(self.array, from - 1, count), self.item_type, count, self.width)
end

function Buffer:field(name)
  for i, field in ipairs(not self.width and self.item_type.fields or {}) do
    if field.name == name then
      local array = core.field(self.array, i - 1, field.dtype.handle)
      return wrap(array, field.dtype, self.count, field.length)
    end
  end
  core.refuse("field", ('%s has no field "%s"'):format(self, name))
end

function Buffer:totable()
  return core.read_table(self.array)
end

function Buffer:tostring()
  return core.read_string(self.array)
end

function Buffer:item(index)
  if index == nil and self.count ~= 1 then
    core.refuse("item", ("the buffer has %d items; say which"):format(self.count))
  end
  return core.read_table(index and self:slice(index, index).array or self.array)[1]
end

function Buffer:write(values)
  core.write(self.array, values)
  return self
end

return buffers
