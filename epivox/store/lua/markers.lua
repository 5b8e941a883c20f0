-- A marker lives in the first bucket on its key's path that had room when it was set. The path
-- leads through the buckets named by the key's first 0, 2, 4, ... 24 bits. Buckets stay small
-- enough for Redis's compact encoding, and their number grows with the number of markers.
local BUCKET_SIZE, MOST_BITS = 128, 24

local function buckets_of(key)
  local head, buckets = struct.unpack('>I3', key), {}
  for bits = 0, MOST_BITS, 2 do
    local number = math.floor(head / 2 ^ (MOST_BITS - bits))
    buckets[#buckets + 1] = string.format('epivox2:marker:%x', 2 ^ bits + number)
  end
  return buckets
end

local function bucket_holding(key)
  for _, bucket in ipairs(buckets_of(key)) do
    if redis.call('ZSCORE', bucket, key) then return bucket end
  end
end

local function bucket_with_room(key)
  local buckets = buckets_of(key)
  for _, bucket in ipairs(buckets) do
    if redis.call('ZCARD', bucket) < BUCKET_SIZE then return bucket end
  end
  return buckets[#buckets]
end
