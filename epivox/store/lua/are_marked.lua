-- This script returns a 1 for each key that has a marker, and a 0 for each other one.
local found = {}
for i, key in ipairs(cmsgpack.unpack(ARGV[1])) do found[i] = bucket_holding(key) and 1 or 0 end
return found
