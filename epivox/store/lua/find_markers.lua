-- This script returns the marked keys that begin with some bytes. A whole key needs no search.
local start = cmsgpack.unpack(ARGV[1])
if #start == 16 then return bucket_holding(start) and {start} or {} end
local found = {}
for _, bucket in ipairs(buckets_of(start)) do
  for _, key in ipairs(redis.call('ZRANGE', bucket, 0, -1)) do
    if string.sub(key, 1, #start) == start then found[#found + 1] = key end
  end
end
return found
