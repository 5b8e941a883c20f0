-- This script returns the marked keys that begin with some bytes.
local start = cmsgpack.unpack(ARGV[1])
local found = {}
for _, bucket in ipairs(buckets_of(start)) do
  for _, key in ipairs(redis.call('ZRANGE', bucket, 0, -1)) do
    if string.sub(key, 1, #start) == start then found[#found + 1] = key end
  end
end
return found
