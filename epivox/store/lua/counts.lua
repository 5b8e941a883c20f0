-- This script reads some series. It joins a series' rows into one string, because redis-py would
-- take longer over many small ones than Redis does.
local names, first, last, with_blocks = unpack(cmsgpack.unpack(ARGV[1]))
local found = {}
for _, series in ipairs(names) do
  local lines, blocks = {}, {}
  local index = 'epivox2:periods:' .. series
  for _, period in ipairs(redis.call('ZRANGE', index, '[' .. first, '[' .. last, 'BYLEX')) do
    local fields = redis.call('HGETALL', 'epivox2:rows:' .. series .. '/' .. period)
    for i = 1, #fields, 2 do
      lines[#lines + 1] = period .. '\n' .. fields[i] .. '\n' .. fields[i + 1]
    end
  end
  for _, period in ipairs(with_blocks and redis.call('HKEYS', 'epivox2:blocks:' .. series) or {}) do
    -- Lua compares by the server's locale, in which only digits are sure to sort as bytes do.
    if (first == '' or first <= period) and (last == '~' or period <= last) then
      blocks[#blocks + 1] = period
      blocks[#blocks + 1] = redis.call('HGET', 'epivox2:blocks:' .. series, period)
    end
  end
  found[#found + 1] = {table.concat(lines, '\n'), blocks}
end
return cmsgpack.pack(found)
