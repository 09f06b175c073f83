-- SPDX-License-Identifier: GPL-2.0
-- What both protocols have: a message's ports and kind, and maps of congested ports.

local wire = require("wire")
local fields = require("fields")

local FLAG = wire.FLAG
local has = wire.has
local f = fields.f

local PORT_PING, PORT_CONTROL = 0, 1

local function read_ports(r, header)
	local source, destination = r:take("srcport", 2), r:take("dstport", 2)

	r.tree:add(f.port, source):set_hidden()
	r.tree:add(f.port, destination):set_hidden()
	header.source, header.destination = source:uint(), destination:uint()
end

local function message_kind(header)
	if header.destination == PORT_PING then
		return header.source == PORT_CONTROL and "probe" or "ping"
	elseif header.source == PORT_PING then
		if header.destination ~= PORT_CONTROL then
			return "pong"
		end
		return has(header.flags, FLAG.ack_wanted) and has(header.flags, FLAG.resent) and
		       "ack request" or "probe answer"
	elseif header.source == PORT_CONTROL and header.len == 0 then
		return "heartbeat"
	end
	return "message"
end

local function describe(header)
	return string.format("%d → %d Len=%d%s", header.source, header.destination, header.len,
			     has(header.flags, FLAG.resent) and " resent" or "")
end

-- Calls @found with each bit that is set in @range, counted from the first byte's lowest.
local function each_bit(range, found)
	local bytes = range:tvb():raw()

	for at in bytes:gmatch("()[^\0]") do
		for place = 0, 7 do
			if has(bytes:byte(at), bit.lshift(1, place)) then
				found((at - 1) * 8 + place, range:range(at - 1, 1))
			end
		end
	end
end

local function list_ports(r, field, range, first, ports)
	each_bit(range, function(place, byte)
		r.tree:add(field, byte, first + place)
		ports[#ports + 1] = first + place
	end)
	return ports
end

local function name_congestion(r, label, ports)
	local shown = math.min(#ports, 8)
	local list = table.concat(ports, ",", 1, shown) .. (shown < #ports and ",…" or "")

	r:name("congestion", label .. "=" .. (shown > 0 and list or "none"))
end

return {
	describe = describe,
	list_ports = list_ports,
	message_kind = message_kind,
	name_congestion = name_congestion,
	read_ports = read_ports,
}
