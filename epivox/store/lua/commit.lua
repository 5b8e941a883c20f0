-- This script makes one change. An absent text or block is false, since a list cannot hold nil.
local change = cmsgpack.unpack(ARGV[1])

local counting = #change.counts + #change.blocks + #change.markers > 0
if counting and redis.call('EXISTS', 'epivox2:dumping') == 1 then
  return redis.error_reply('a backup is reading it')
end

for _, expect in ipairs(change.expects) do
  local kind, key, text = unpack(expect)
  if redis.call('HGET', 'epivox2:documents:' .. kind, key) ~= text then return false end
end
for _, expect in ipairs(change.string_expects) do
  if redis.call('GET', expect[1]) ~= expect[2] then return false end
end
for _, block in ipairs(change.blocks) do
  local series, period, _, replaces = unpack(block)
  if redis.call('HGET', 'epivox2:blocks:' .. series, period) ~= replaces then return false end
end
for _, marker in ipairs(change.markers) do
  local key, _, must_be_new = unpack(marker)
  if must_be_new and bucket_holding(key) then return false end
end

for _, put in ipairs(change.puts) do
  local kind, key, text, expires = unpack(put)
  if text then
    redis.call('HSET', 'epivox2:documents:' .. kind, key, text)
    redis.call('ZADD', 'epivox2:expiry:' .. kind, expires, key)
    redis.call('SADD', 'epivox2:kinds', kind)
  else
    redis.call('HDEL', 'epivox2:documents:' .. kind, key)
    redis.call('ZREM', 'epivox2:expiry:' .. kind, key)
  end
end
for _, put in ipairs(change.string_puts) do
  if put[2] then redis.call('SET', put[1], put[2]) else redis.call('DEL', put[1]) end
end
for _, marker in ipairs(change.markers) do
  local key, expires_day, must_be_new = unpack(marker)
  local bucket = not must_be_new and bucket_holding(key) or bucket_with_room(key)
  if expires_day == 0 then
    redis.call('ZREM', bucket, key)
  else
    redis.call('ZADD', bucket, 'GT', expires_day, key)
  end
end
for _, block in ipairs(change.blocks) do
  redis.call('HSET', 'epivox2:blocks:' .. block[1], block[2], block[3])
end
for _, count in ipairs(change.counts) do
  local series, period, key, numbers = unpack(count)
  local name = 'epivox2:rows:' .. series .. '/' .. period
  local old = redis.call('HGET', name, key)
  for i, n in ipairs(cjson.decode('[' .. (old or '') .. ']')) do numbers[i] = numbers[i] + n end
  -- cjson would keep only 14 digits.
  local text = string.sub(string.format(string.rep(',%.0f', #numbers), unpack(numbers)), 2)
  if string.find(text, '[1-9]') then
    redis.call('HSET', name, key, text)
    redis.call('ZADD', 'epivox2:periods:' .. series, 0, period)
  elseif redis.call('HDEL', name, key) == 1 and redis.call('EXISTS', name) == 0 then
    redis.call('ZREM', 'epivox2:periods:' .. series, period)
  end
end
return true
