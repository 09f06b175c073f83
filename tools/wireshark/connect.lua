-- SPDX-License-Identifier: GPL-2.0
-- What is said while a link is made: the features, joins, and the opening of a TCP stream.

local wire = require("wire")
local fields = require("fields")
local extended_protocol = require("extended")

local MAGIC, MAX_CHANNELS, RECORDS = wire.MAGIC, wire.MAX_CHANNELS, wire.RECORDS
local TEST_CHANNELS, TRANSPORTS = wire.TEST_CHANNELS, wire.TRANSPORTS
local has = wire.has
local f = fields.f
local read_record = extended_protocol.read_record

local FEATURE = { extended = 0x02, join = 0x04 }

-- Returns whether the four bytes of @range offer the extended protocol, and whether in a join.
local function features_in(range)
	local bits = range:tvb():raw(0, 3) == MAGIC and range:range(3, 1):uint() or 0
	local extended = has(bits, FEATURE.extended)

	return extended, extended and has(bits, FEATURE.join)
end

local function read_features(r)
	local range = r:take("features", 4)
	local extended, joins = features_in(range)

	r.tree:add(f["features.extended"], range, extended)
	r.tree:add(f["features.join"], range, joins)
	return extended, joins
end

local function read_peer_addresses(r, size)
	return { src = r:address("connect.src", size), dst = r:address("connect.dst", size) }
end

-- Makes the link a join. Returns a summary.
local function begin_join(r, join)
	r:expect(join.channel < MAX_CHANNELS + TEST_CHANNELS, "Unknown channel")
	r:expect(TRANSPORTS[join.transport], "Unknown transport")
	r.frame.join, r.frame.state.join = join, join
	return string.format("to join %s → %s TOS=%d %s Channel=%d", tostring(join.src.value),
			     tostring(join.dst.value), join.tos, TRANSPORTS[join.transport],
			     join.channel)
end

local function read_tcp_join(r)
	local join = read_peer_addresses(r, 16)

	join.tos = r:take("connect.tos", 1):uint()
	join.transport = r:take("connect.transport", 1):uint()
	join.channel = r:take("connect.channel", 1):uint()
	r:pull(1)
	r:take("token", 8)
	return begin_join(r, join)
end

local function read_opening(r)
	local extended, joins = read_features(r)

	r.frame.opens = true
	-- An earlier stream between the same ports may have been a join.
	r.frame.state.join = r.frame.state.answers
	if not extended then
		return r:name("opening", "of another protocol")
	end
	r.frame.state.protocol = "offered"
	r:name("opening", joins and read_tcp_join(r) or nil)
	r:expect(RECORDS[r:peek(1):uint()] == "greeting", "The opening has no greeting")
	read_record(r)
end

return {
	begin_join = begin_join,
	features_in = features_in,
	read_features = read_features,
	read_opening = read_opening,
	read_peer_addresses = read_peer_addresses,
}
