-- The library of this Lua state and its streams, opened when they are first needed.

local core = require "kstitch.core"
local nodes = require "kstitch.nodes"

-- `plans` is the cache of kstitch.call, which must go when the library does.
local library = { plans = {} }

local handle, default_stream

local function current()
  handle = handle or core.library {}
  return handle
end

function library.configure(options)
  local settings = nodes.from_entries(options or {}, "options").shape.settings
  for i = 1, #settings, 2 do
    settings[i] = settings[i]:sub(2)
  end
  local opened = core.library(settings)
  if default_stream then
    core.synchronize(default_stream)
  end
  handle, default_stream, library.plans = opened, nil, {}
end

function library.stream(given)
  if given == nil then
    default_stream = default_stream or core.stream(current(), false)
    return default_stream
  elseif getmetatable(given) ~= core.Stream then
    core.refuse("stream", "expected a kstitch.Stream, not " .. nodes.describe(given))
  end
  return given
end

function library.Stream(device)
  return core.stream(current(), true, device)
end

core.Stream.synchronize = core.synchronize
core.Stream.__close = core.Stream.close

function library.synchronize(stream)
  core.synchronize(library.stream(stream))
end

function library.trim(stream)
  collectgarbage()
  core.trim(library.stream(stream))
end

function library.stats()
  return core.stats(current())
end

function library.device_info(device)
  return core.device_info(current(), device)
end

return library
