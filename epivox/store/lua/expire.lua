-- This script deletes some of what has expired, and returns whether there may be more.
local now, urgent = unpack(cmsgpack.unpack(ARGV[1]))

for _, kind in ipairs(redis.call('SMEMBERS', 'epivox2:kinds')) do
  local index = 'epivox2:expiry:' .. kind
  local keys = redis.call('ZRANGE', index, '-inf', now, 'BYSCORE', 'LIMIT', 0, 1000)
  if #keys > 0 then
    redis.call('HDEL', 'epivox2:documents:' .. kind, unpack(keys))
    redis.call('ZREM', index, unpack(keys))
    return true
  end
end

-- An index of what is kept for each screening would double its size, so that is swept once an
-- hour instead, or at once if memory is needed. The workers share one cursor.
local hour = tostring(math.floor(now / 3600))
local swept, cursor = unpack(redis.call('HMGET', 'epivox2:sweep', 'hour', 'cursor'))
if not cursor or cursor == '0' then
  if swept == hour and not urgent then return false end
  swept, cursor = hour, '0'
end
local next_cursor, names = unpack(redis.call('SCAN', cursor, 'MATCH', 'epivox2:*', 'COUNT', 1000))
for _, name in ipairs(names) do
  if string.find(name, '^epivox2:marker:') then
    redis.call('ZREMRANGEBYSCORE', name, '-inf', math.floor(now / 86400))
  elseif string.find(name, '^epivox2:%.') then
    if struct.unpack('>I4', redis.call('GETRANGE', name, 0, 3)) <= now then
      redis.call('DEL', name)
    end
  end
end
redis.call('HSET', 'epivox2:sweep', 'hour', swept, 'cursor', next_cursor)
return true
