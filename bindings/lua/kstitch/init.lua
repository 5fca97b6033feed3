-- kstitch: parallel algorithms for NVIDIA GPUs, with operators given as source text.

local buffers = require "kstitch.buffers"
local core = require "kstitch.core"
local define = require "kstitch.call"
local library = require "kstitch.library"
local types = require "kstitch.types"

-- An algorithm is one row, in the library's own words.
--
--   list part   the one or two operands that are given by position; others come in a last table
--   arguments   those that are no part of the spec: values, numbers, and arrays whose type the spec
--               does not state. Any other operand is an iterator, an operator, a type or a setting.
--   outputs     what a call returns, by default {"output"}; `out` and `dtype` mean the first. One
--               that is not given is allocated, and one that the spec lacks is left out.
local algorithms = {
  reduce = { "input", "op", arguments = { "init", "empty" } },
  segmented_reduce = { "input", "op", arguments = { "init", "empty", "length", "segments" } },
  scan = { "input", "op", arguments = { "init" } },
  segmented_scan = { "input", "op", arguments = { "init", "length", "segments" } },
  reduce_by_key = {
    "input",
    "op",
    arguments = { "init" },
    outputs = { "output", "output_keys", "output_lengths", "output_count" },
  },
  select = { "input", "predicate", outputs = { "output", "output_count" } },
  partition = {
    "input",
    "predicate",
    outputs = { "output", "output_second", "output_rejected", "output_count" },
  },
  unique = { "input", outputs = { "output", "output_keys", "output_count" } },
  transform = { "input", "op" },
  for_each = { "input", "op" },
  histogram = { "input", arguments = { "bins", "low", "high" } },
  lower_bound = { "input", "values" },
  upper_bound = { "input", "values" },
  sort = {
    "input",
    arguments = { "begin_bit", "end_bit" },
    outputs = { "output", "output_values" },
  },
  argsort = { "input", arguments = { "begin_bit", "end_bit" } },
  segmented_sort = {
    "input",
    arguments = { "length", "segments" },
    outputs = { "output", "output_values" },
  },
}

function core.Error:__tostring()
  return self.where .. self.message
end

local kstitch = {
  version = core.version,
  Error = core.Error,
  Stream = library.Stream,
  buffer = buffers.buffer,
  configure = library.configure,
  device_info = library.device_info,
  empty = buffers.empty,
  stats = library.stats,
  struct = types.struct,
  synchronize = library.synchronize,
  trim = library.trim,
}
for name, constructor in pairs(require "kstitch.operands") do
  kstitch[name] = constructor
end
for name, row in pairs(algorithms) do
  kstitch[name] = define(name, row)
end
return kstitch
