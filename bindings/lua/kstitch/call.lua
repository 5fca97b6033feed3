-- The one way of every algorithm: operands -> plan -> new outputs -> run.
--
-- Plans hang in a tree with a level for each operand, by its name and its shape. So a warm call
-- builds no key and no settings: it walks the tree, and gathers the arguments' values on the way.

local buffers = require "kstitch.buffers"
local core = require "kstitch.core"
local library = require "kstitch.library"
local nodes = require "kstitch.nodes"
local types = require "kstitch.types"

local getmetatable, next, rawlen, type = getmetatable, next, rawlen, type
local classes, Buffer, ARGUMENT = nodes.classes, buffers.Buffer, nodes.ARGUMENT

-- Past this many branches the tree starts afresh. The library keeps the kernels.
local MOST_BRANCHES = 4096

local function new_branch(parent, name, shape)
  local plans = library.plans
  plans.size = (plans.size or 0) + 1
  if plans.size > MOST_BRANCHES then
    library.plans = {}
  end
  return { parent = parent, name = name, shape = shape, children = {} }
end

local function descend(branch, values, row, name, given)
  local key, shape = given, nil
  if row.is_argument[name] then
    key, shape = ARGUMENT, ARGUMENT
    values[#values + 1] = getmetatable(given) == Buffer and given.array or given
  elseif type(given) == "table" or type(given) == "number" then
    if not classes[getmetatable(given)] then
      given = (name == "options" and nodes.from_entries or nodes.from)(given, name)
    end
    shape = given.shape
    key = shape.signature
    for i = 1, rawlen(given) do
      values[#values + 1] = given[i]
    end
  end
  local by_shape = branch.children[name]
  local child = by_shape and by_shape[key]
  if not child then
    child = new_branch(branch, name, shape or nodes.from(given, tostring(name)).shape)
    branch.children[name] = by_shape or {}
    branch.children[name][key] = child
  end
  return child
end

local function role_of(row, name)
  return (name == "out" or name == "dtype") and row.outputs[1] or name
end

-- For each of the row's outputs: the option that holds it, or else the arrays to allocate for it.
local function list_results(row, spec, names, options_by_role)
  local is_given, results = {}, {}
  for _, name in ipairs(names) do
    is_given[name] = true
  end
  for _, role in ipairs(row.outputs) do
    local before = #results
    for _, name in ipairs(core.outputs(spec)) do
      if not is_given[name] and (name .. "."):sub(1, #role + 1) == role .. "." then
        local dtype = types.from_handle(core.parameter_type(spec, name))
        results[#results + 1] = { name = name, dtype = dtype }
        names[#names + 1] = name
      end
    end
    if #results == before and options_by_role[role] then
      results[before + 1] = { option = options_by_role[role] }
    end
  end
  return results
end

local function make_kernel(row, branch, stream)
  local parts, options_by_role = {}, {}
  while branch do
    local role = role_of(row, branch.name)
    if type(role) ~= "string" then
      core.refuse("options", "expected a table of names and values; kstitch.buffer makes a buffer")
    elseif options_by_role[role] then
      core.refuse(role, ("give only one of %s and %s"):format(branch.name, options_by_role[role]))
    end
    options_by_role[role] = branch.name
    table.insert(parts, 1, { shape = branch.shape })
    table.insert(parts, 1, role)
    branch = branch.parent
  end
  local whole = nodes.join(parts)
  local spec, names = nodes.spec(whole), whole.shape.names
  local results = list_results(row, spec, names, options_by_role)
  return { plan = core.plan(stream, spec), names = names, results = results }
end

local NO_OPTIONS = {}

local function perform(row, ...)
  local operands = { ... }
  local options = operands[#row + 1]
  if options == nil then
    options = NO_OPTIONS
  elseif type(options) ~= "table" or classes[getmetatable(options)] then
    core.refuse("options", "expected a table of names and values, not " .. nodes.describe(options))
  end

  local branch, values = library.plans[row], { nil, nil, nil, nil }
  if not branch then
    branch = new_branch(nil, "algorithm", nodes.from(row.name).shape)
    library.plans[row] = branch
  end
  for i = 1, #row do
    if operands[i] ~= nil then
      branch = descend(branch, values, row, row[i], operands[i])
    end
  end
  for name, given in next, options do
    if name ~= "stream" then
      branch = descend(branch, values, row, name, given)
    end
  end

  local stream = library.stream(options.stream)
  local kernel = branch.kernel or make_kernel(row, branch, stream)
  branch.kernel = kernel
  local plan, names, results = kernel.plan, kernel.names, kernel.results
  local returned = operands -- reused, to save a table
  for i = 1, #results do
    local result = results[i]
    if result.option then
      returned[i] = options[result.option]
    else
      local count, width = core.measure(plan, stream, names, values, result.name)
      returned[i] = buffers.allocate(stream, result.dtype, count, width)
      values[#values + 1] = returned[i].array
    end
  end
  core.run(plan, stream, names, values)
  return table.unpack(returned, 1, #results)
end

-- Makes an algorithm's function from its row, which kstitch/init.lua describes.
return function(name, row)
  row.name, row.outputs, row.is_argument = name, row.outputs or { "output" }, {}
  for _, argument in ipairs(row.arguments or {}) do
    row.is_argument[argument] = true
  end
  return function(...)
    return perform(row, ...)
  end
end
