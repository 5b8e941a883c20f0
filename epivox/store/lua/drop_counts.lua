-- This script deletes the rows and blocks of some series before a period.
local names, before = unpack(cmsgpack.unpack(ARGV[1]))
for _, series in ipairs(names) do
  local index, blocks = 'epivox2:periods:' .. series, 'epivox2:blocks:' .. series
  for _, period in ipairs(redis.call('ZRANGE', index, '-', '(' .. before, 'BYLEX')) do
    redis.call('DEL', 'epivox2:rows:' .. series .. '/' .. period)
    redis.call('ZREM', index, period)
  end
  for _, period in ipairs(redis.call('HKEYS', blocks)) do
    if period < before then redis.call('HDEL', blocks, period) end
  end
end
