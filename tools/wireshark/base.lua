-- SPDX-License-Identifier: GPL-2.0
-- The base protocol: its header and options, fragments on RDMA, and messages on TCP.

local wire = require("wire")
local fields = require("fields")
local reader = require("reader")
local payloads = require("payloads")
local messages = require("messages")
local connect = require("connect")

local FLAG, FRAGMENT, HEADER, MAGIC = wire.FLAG, wire.FRAGMENT, wire.HEADER, wire.MAGIC
local MAP_BYTES, MAX_OPENING, MAX_PAYLOAD = wire.MAP_BYTES, wire.MAX_OPENING, wire.MAX_PAYLOAD
local has, zeroes = wire.has, wire.zeroes
local BASE_FLAG_BITS = fields.BASE_FLAG_BITS
local f = fields.f
local GIVE_UP = reader.GIVE_UP
local begin_payload, continue_payload = payloads.begin_payload, payloads.continue_payload
local show_orphan = payloads.show_orphan
local describe, list_ports = messages.describe, messages.list_ports
local message_kind, name_congestion = messages.message_kind, messages.name_congestion
local read_ports = messages.read_ports
local read_opening = connect.read_opening

local function read_cookie_option(r)
	local range = r:pull(8)
	local key = range:range(0, 4)

	r.tree:add(f.cookie, range, UInt64(key:uint(), range:range(4, 4):uint()))
	r.tree:add(f.key, key)
end

local function read_key_option(r)
	r.tree:add(f.key, r:take("used_key", 4)):set_hidden()
end

local function read_size_option(r)
	r:take("option.rdma_bytes", 4)
	r:take("option.direction", 1)
	r:pull(3)
end

local OPTIONS = {
	{ size = 4, field = "option.version" },
	{ size = 4, read = read_key_option },
	{ size = 8, read = read_cookie_option },
	{ size = 8, read = read_size_option },
	{ size = 2, field = "option.streams" },
	{ size = 4, field = "option.generation" },
	[8] = { size = 1, field = "option.port_lanes" },
}

-- Options carry no length, so the first unknown one ends the list.
local function read_options(r)
	local stop = r.at + 16

	while r.at < stop do
		local type = r:pull(1)
		local option = OPTIONS[type:uint()]

		if type:uint() == 0 then
			break
		elseif not option or r.at + option.size > stop then
			r.tree:add(f["option.unknown"], type)
			r.frame.unusual = true
			break
		elseif option.read then
			option.read(r)
		else
			r:take(option.field, option.size)
		end
	end
	if r.at < stop and not zeroes(r:pull(stop - r.at):tvb():raw()) then
		r.frame.unusual = true
	end
end

local function checksum_status(header)
	local sum = 0

	if zeroes(header:sub(31, 32)) then
		return "absent"
	end
	for at = 1, HEADER, 2 do
		sum = sum + header:byte(at) * 256 + header:byte(at + 1)
	end
	return sum % 0xffff == 0 and "good" or "bad"
end

local function read_header(r)
	local start = r.at
	local header = { seq = r:seq("number"), ack = r:take("ack", 8):uint64() }

	header.len = r:take("len", 4):uint()
	read_ports(r, header)
	header.flags = r:take("flags", 1, BASE_FLAG_BITS):uint()
	r:take("credit", 1)
	r.frame.unusual = r:pull(4):uint() ~= 0
	r:take("checksum", 2)
	read_options(r)
	header.checksum = checksum_status(r.tvb:raw(start, HEADER))
	header.is_map = header.flags == FLAG.map and header.len == MAP_BYTES
	header.has_ports = header.source ~= 0 or header.destination ~= 0
	r.frame.header = header
	return header
end

local function show_map(r, range)
	name_congestion(r, "Ports", list_ports(r, f.congested, range, 0, {}))
end

local function begin_base_payload(r, header)
	if header.flags ~= FLAG.map then
		r:name(message_kind(header), describe(header))
	elseif not header.is_map then
		r:name("ignored", "map Len=" .. header.len)
	elseif r:captured() < MAP_BYTES then
		r:name("fragment", "of a congestion map")
	end
	begin_payload(r, header.len, header, header.is_map and show_map or nil)
end

local function same_message(a, b)
	return a.seq == b.seq and a.len == b.len and a.source == b.source and
	       a.destination == b.destination
end

-- Reads a frame on RDMA. Fragments do not carry their offset, and only the last one is short.
local function read_base_frame(r)
	local header = read_header(r)
	local payload = r.frame.state.payload

	r:derive("checksum.status", header.checksum)
	if header.checksum == "bad" then
		r:note("checksum")
		error(GIVE_UP)
	end
	if r:left() == 0 and header.flags ~= FLAG.map and not header.has_ports then
		return r:name("ack", tostring(header.ack))
	end
	local continues = payload and same_message(payload.header, header)
	local due = math.min(FRAGMENT, header.len - (continues and payload.have or 0))

	if r:left() ~= due then
		r:expect(header.len > FRAGMENT and r:left() == header.len % FRAGMENT,
			 "The fragment has the wrong size")
		r.frame.state.payload = nil
		r:name("fragment", describe(header))
		return show_orphan(r)
	elseif not continues then
		begin_base_payload(r, header)
	elseif not header.is_map then
		r:name("fragment", describe(header))
	end
	continue_payload(r)
end

-- Reads a message on TCP.
local function read_base_message(r)
	local header = read_header(r)

	r:expect(header.len <= MAX_PAYLOAD, "Longer than 1 MiB")
	if header.flags == FLAG.map and header.len >= 4 and header.len <= MAX_OPENING and
	   r:peek(3):tvb():raw() == MAGIC then
		return read_opening(r)
	end
	begin_base_payload(r, header)
	continue_payload(r)
end

-- Returns whether the header of a frame that was only tried looks like one from a real sender.
local function is_usual(frame)
	local header = frame.header

	if not header or frame.unusual or frame.malformed then
		return false
	elseif header.flags == FLAG.map then
		return header.seq == UInt64(0) and not header.has_ports and
		       (header.is_map or frame.opens)
	end
	return header.seq ~= UInt64(0) and header.has_ports and
	       not has(header.flags, 0xff - FLAG.ack_wanted - FLAG.resent - FLAG.has_size -
				     FLAG.finished)
end

return {
	is_usual = is_usual,
	read_base_frame = read_base_frame,
	read_base_message = read_base_message,
}
