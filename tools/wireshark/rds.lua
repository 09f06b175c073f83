-- SPDX-License-Identifier: GPL-2.0
-- A Wireshark dissector for RDS over TCP and RoCE v2; docs/wire.md has the layouts.
--
-- It is one file, so that it installs by copying. From the top: the fields, a reader that
-- checks bounds, payloads, the extended protocol, connecting, the base one, and the transports.
--
-- A frame means little without its direction's *state*: the protocol, the payload that is
-- unfinished, and the join that made its link, if any. Wireshark shows packets again in any
-- order, so a state is never changed. Dissecting a frame makes a new one, and each packet
-- keeps the states that it started from.

local rds = Proto("rds", "Reliable Datagram Sockets")

local TCP_PORT = 16385
local MAX_PAYLOAD = 1024 * 1024
local HEADER, FRAGMENT, MAP_BYTES = 48, 4096, 8192
local MIN_FRAME_LIMIT, MAX_FRAME = 16384, 32768
local MAGIC, MAX_OPENING = "RDX", 256
local PORT_PING, PORT_PROBE = 0, 1
local MAX_CHANNELS, TEST_CHANNELS = 16, 2
local ADDRESS_ENTRY, MAX_ADDRESSES = 18, 8
local IPV4_MAPPED = string.rep("\0", 10) .. "\255\255"

local FLAG = {
	map = 0x01, ack_wanted = 0x02, resent = 0x04, cookie = 0x08, key = 0x10, receipt = 0x20,
	finished = 0x40, silent = 0x80,
	-- In a base header, this takes the place of the receipt.
	has_size = 0x20,
}
local FEATURE = { extended = 0x02, join = 0x04 }
local CONGESTION = { full = 0x01 }
local REPLY = {
	transfer_refused = 0x01, atomic_refused = 0x02, no_port = 0x04, duplicate = 0x08,
	cpu_only = 0x10,
}
local ADDRESS = { rdma = 0x01, tcp = 0x02, added = 0x04 }
local RDMA, TCP = 0, 2
local TRANSPORTS = { [RDMA] = "RDMA", [TCP] = "TCP" }
local READ, WRITE, ADD, SWAP = 0, 1, 2, 3
local OPCODES = { [READ] = "READ", [WRITE] = "WRITE", [ADD] = "ADD", [SWAP] = "SWAP" }
local RECORDS = {
	"greeting", "message", "more", "congestion", "ack", "operation", "reply", "addresses",
	"goodbye",
}
local FIRST_OPTIONAL = 128

-- Fields

local f = {}

local function define(kind, name, label, ...)
	f[name] = ProtoField[kind]("rds." .. name, label, ...)
end

-- Returns the bits' fields, lowest first.
local function define_bits(name, label, width, masks, labels)
	local fields = {}

	define("uint" .. width, name, label, base.HEX)
	for _, entry in ipairs(labels) do
		define("bool", name .. "." .. entry[1], entry[2], width, nil, masks[entry[1]])
		fields[#fields + 1] = f[name .. "." .. entry[1]]
	end
	return fields
end

-- A field has one family, so the one for IPv6 has a 6 behind its name.
local function define_address(name, label)
	define("ipv4", name, label)
	define("ipv6", name .. "6", label)
end

define("string", "protocol", "Protocol")
define("string", "kind", "Kind")
define("uint64", "number", "Number")
define("uint64", "ack", "Ack")
define("uint64", "ack.reply", "Last reply received")
define("uint32", "ack.window", "Window")
define("uint32", "len", "Length")
define("uint16", "srcport", "Source port")
define("uint16", "dstport", "Destination port")
define("uint16", "port", "Source or destination port")
define("uint64", "cookie", "Cookie", base.HEX)
define("uint32", "key", "Key", base.HEX)
define("uint32", "used_key", "Used key", base.HEX)
define("bytes", "data", "Part of a payload")
define("bytes", "payload", "Payload")
define("uint32", "offset", "Offset in the payload")
define("uint16", "congested", "Congested port")
define("uint16", "full", "Full port")
define("uint64", "token", "Token", base.HEX)
define("uint8", "credit", "Credit")
define("uint16", "checksum", "Checksum", base.HEX)
define("string", "checksum.status", "Checksum status")
define("uint32", "option.version", "Version", base.HEX)
define("uint32", "option.rdma_bytes", "Size of the transfer")
define("uint8", "option.direction", "Direction", base.DEC, { "WRITE", "READ" })
define("uint16", "option.streams", "Streams")
define("uint32", "option.generation", "Generation", base.HEX)
define("uint8", "option.port_lanes", "Source ports name the lanes")
define("uint8", "option.unknown", "Unknown option")
define("none", "record", "Record")
define("uint8", "record.type", "Type", base.DEC, RECORDS)
define("uint16", "record.size", "Size")
define("uint64", "greeting.incarnation", "Incarnation", base.HEX)
define("uint64", "greeting.your_incarnation", "Your incarnation", base.HEX)
define("uint64", "greeting.delivered", "Delivered")
define("uint64", "greeting.last_reply", "Last reply saved")
define("uint32", "greeting.epoch", "Epoch")
define("uint32", "greeting.frame_limit", "Frame limit")
define("uint8", "greeting.channels", "Channels")
define("bool", "greeting.direct", "Transfers may be posted")
define("uint8", "greeting.unknown", "Unknown option")
define("uint8", "op", "Opcode", base.DEC, OPCODES)
define("uint64", "op.address", "Address", base.HEX)
define("uint32", "op.len", "Length")
define("uint64", "op.value", "Value", base.HEX)
define("uint64", "op.mask", "Mask", base.HEX)
define("uint64", "op.compare", "Compare", base.HEX)
define("uint64", "op.compare_mask", "Compare mask", base.HEX)
define("uint64", "reply.old_value", "Old value", base.HEX)
define("none", "address", "Address")
define_address("address.ip", "Address")
define("uint8", "address.prefix", "Prefix length")
define_address("connect.src", "Sender")
define_address("connect.dst", "Receiver")
define("uint16", "connect.version", "Version", base.HEX)
define("uint16", "connect.minors", "Known minor versions", base.HEX)
define("uint8", "connect.tos", "TOS")
define("uint8", "connect.transport", "Transport of the peer", base.DEC, TRANSPORTS)
define("uint8", "connect.channel", "Channel")
define("uint32", "connect.credits", "Credits")
define("uint32", "features", "Features", base.HEX)
define("bool", "features.extended", "Offers the extended protocol")
define("bool", "features.join", "Is a join")
define("none", "join", "This link is a join")
define_address("join.addr", "Address of the peer")
define("uint8", "join.tos", "TOS")
define("uint8", "join.transport", "Transport of the peer", base.DEC, TRANSPORTS)
define("uint8", "join.channel", "Channel")

local BITS = {
	flags = define_bits("flags", "Flags", 8, FLAG, {
		{ "map", "Congestion map" }, { "ack_wanted", "Ack wanted" }, { "resent", "Resent" },
		{ "cookie", "Has a cookie" }, { "key", "Has a used key" },
		{ "receipt", "Receipt wanted" }, { "finished", "Transfer finished" },
		{ "silent", "Silent" },
	}),
	congestion = define_bits("congestion", "Flags", 8, CONGESTION, {
		{ "full", "Map of full ports" },
	}),
	reply = define_bits("reply", "Flags", 8, REPLY, {
		{ "transfer_refused", "Transfer refused" }, { "atomic_refused", "Atomic refused" },
		{ "no_port", "Found no socket" }, { "duplicate", "Duplicate" },
		{ "cpu_only", "The adapter would have refused it" },
	}),
	["address.flags"] = define_bits("address.flags", "Flags", 8, ADDRESS, {
		{ "rdma", "Has an RDMA port that is up" }, { "tcp", "Takes TCP" },
		{ "added", "Added by an administrator" },
	}),
}
define("bool", "flags.has_size", "Has the size of a transfer", 8, nil, FLAG.has_size)
local BASE_FLAG_BITS = {
	f["flags.map"], f["flags.ack_wanted"], f["flags.resent"], f["flags.has_size"],
	f["flags.finished"],
}
rds.fields = f

local function problem(name, text, group, severity)
	return ProtoExpert.new("rds." .. name, text, expert.group[group], expert.severity[severity])
end

local e = {
	malformed = problem("malformed", "Malformed frame", "MALFORMED", "ERROR"),
	checksum = problem("bad_checksum", "Wrong checksum", "CHECKSUM", "ERROR"),
	truncated = problem("truncated", "The capture has only part of this", "UNDECODED", "WARN"),
	gap = problem("gap", "Something before this is missing", "SEQUENCE", "WARN"),
	refused = problem("refused", "Refused, or found no socket", "RESPONSE_CODE", "NOTE"),
	repeated = problem("repeated", "RoCE has sent this packet before", "SEQUENCE", "NOTE"),
}
rds.experts = e

local function has(flags, mask)
	return bit.band(flags, mask) ~= 0
end

local function copy(original)
	local result = {}

	for key, value in pairs(original) do
		result[key] = value
	end
	return result
end

local function zeroes(bytes)
	return not bytes:find("[^\0]")
end

-- The reader
--
-- It covers the bytes of @tvb from @at to @stop, of which the capture may lack the last.
-- The readers of one frame share a @frame: the new state, and what has been found so far.

local Reader = {}
Reader.__index = Reader

-- Thrown to give up on a frame, once the reason is in the tree.
local GIVE_UP = {}

-- Stands in for the tree while bytes are only being tried.
local NOWHERE = {}
setmetatable(NOWHERE, { __index = function() return function() return NOWHERE end end })

function Reader:left()
	return self.stop - self.at
end

function Reader:captured()
	return math.max(0, math.min(self.stop, self.tvb:len()) - self.at)
end

-- A text may follow, in place of the usual one.
function Reader:note(what, ...)
	self.tree:add_proto_expert_info(e[what], ...)
	self.frame[what] = true
end

function Reader:expect(holds, complaint)
	if not holds then
		self:note("malformed", complaint)
		error(GIVE_UP)
	end
end

function Reader:peek(size)
	self:expect(size <= self:left(), "Too short for its fields")
	if size > self:captured() then
		self:note("truncated")
		error(GIVE_UP)
	end
	return self.tvb(self.at, size)
end

function Reader:pull(size)
	local range = self:peek(size)

	self.at = self.at + size
	return range
end

function Reader:take(name, size, bits)
	local range = self:pull(size)
	local item = self.tree:add(f[name], range)

	for _, field in ipairs(bits or BITS[name] or {}) do
		item:add(field, range)
	end
	return range
end

-- Returns the @value of an address of 4 or 16 bytes, and the @suffix of its family's fields.
function Reader:address(name, size)
	local range = self:pull(size)

	if size == 16 and range:tvb():raw(0, 12) == IPV4_MAPPED then
		range = range:range(12, 4)
	end
	local suffix = range:len() == 4 and "" or "6"

	self.tree:add(f[name .. suffix], range)
	return { value = suffix == "" and range:ipv4() or range:ipv6(), suffix = suffix }
end

function Reader:derive(name, value)
	self.tree:add(f[name], value):set_generated()
end

-- A reader of the next @size bytes, under an item of their own. One must be in the capture.
function Reader:branch(field, size)
	local inner = setmetatable(copy(self), Reader)

	inner.stop = self.at + size
	inner.tree = self.tree:add(field, self.tvb(self.at, inner:captured()))
	self.at = inner.stop
	return inner
end

-- Says what this frame or record is.
function Reader:name(kind, details)
	local text = kind:gsub("^%l", string.upper) .. (details and " " .. details or "")

	self:derive("kind", kind)
	self.tree:append_text(": " .. text)
	table.insert(self.frame.summary, text)
end

-- Our numbers start from the time of day, which marks a link whose start was not captured.
function Reader:number(name)
	local range = self:take(name, 8)
	local seconds = range:range(0, 4):uint() * 2 ^ 32 / 1e9

	if math.abs(seconds - self.frame.pinfo.abs_ts) < 2 * 365 * 86400 then
		self.frame.timely = true
	end
	return range:uint64()
end

-- A join's packets have the addresses of its route, so only this tells whose frames they are.
local function show_join(tree, join)
	local item = tree:add(f.join):set_generated()

	for _, address in ipairs({ join.src, join.dst }) do
		item:add(f["join.addr" .. address.suffix], address.value):set_generated()
	end
	for _, name in ipairs({ "tos", "transport", "channel" }) do
		item:add(f["join." .. name], join[name]):set_generated()
	end
end

-- Runs @parse on @size bytes, with a @tree or NOWHERE. Returns the frame.
local function read(parse, tvb, at, size, pinfo, tree, state)
	local frame = { pinfo = pinfo, state = copy(state), summary = {} }
	local r = setmetatable({ tvb = tvb, at = at, stop = at + size, tree = tree, frame = frame },
			       Reader)

	if r:captured() > 0 then
		r = r:branch(rds, size)
	end
	if state.protocol then
		r:derive("protocol", state.protocol)
	end
	local done, failure = pcall(parse, r)
	if not done and failure ~= GIVE_UP then
		error(failure, 0)
	end
	if not done then
		frame.state.payload = nil
	end
	if frame.state.join then
		show_join(r.tree, frame.state.join)
	end
	return frame
end

-- Adds the frame to the packet's columns.
local function announce(frame)
	local pinfo = frame.pinfo
	local words = { frame.summary[1] and table.concat(frame.summary, "; ") }

	for _, what in ipairs({ "malformed", "checksum", "truncated" }) do
		words[#words + 1] = frame[what] and "[" .. what .. "]" or nil
	end
	local text = table.concat(words, " ")

	pinfo.cols.protocol = "RDS"
	if pinfo.private.rds_announced then
		pinfo.cols.info:append("; " .. text)
	else
		pinfo.cols.info:set(text)
	end
	pinfo.private.rds_announced = "yes"
end

-- Payloads
--
-- An unfinished one has its @len, how much of it has come (@have), and a list of the @pieces,
-- last first. It may have the @header of its message, and a function to @show the whole.

local function begin_payload(r, len, header, show)
	r:expect(len <= MAX_PAYLOAD, "Longer than 1 MiB")
	if r.frame.state.payload then
		r:note("gap", "The payload before this one is unfinished")
	end
	r.frame.state.payload = { len = len, have = 0, header = header, show = show }
end

local function reassemble(payload)
	local backwards, forwards = {}, {}
	local piece = payload.pieces

	while piece do
		backwards[#backwards + 1] = piece.bytes
		piece = piece.before
	end
	for i = #backwards, 1, -1 do
		forwards[#forwards + 1] = backwards[i]
	end
	return table.concat(forwards)
end

local function new_tvb(bytes, title)
	return ByteArray.new(bytes, true):tvb(title)
end

local function show_payload(r, range)
	r.tree:add(f.payload, range)
end

-- The rest of the reader's bytes are the next of the unfinished payload.
local function continue_payload(r)
	local payload = copy(r.frame.state.payload)
	local size, captured = r:left(), r:captured()
	local range = captured > 0 and r.tvb(r.at, captured)

	r:expect(size <= payload.len - payload.have, "More payload than is lacking")
	if captured < size then
		r:note("truncated")
		payload.holed = true
	end
	if range and captured < payload.len then
		r:derive("offset", payload.have)
		r.tree:add(f.data, range)
		payload.pieces = { bytes = r.tvb:raw(r.at, captured), before = payload.pieces }
	end
	r.at = r.stop
	payload.have = payload.have + size
	r.frame.state.payload = payload.have < payload.len and payload or nil
	if range and payload.have == payload.len and not payload.holed and r.tree ~= NOWHERE then
		local show = payload.show or show_payload

		show(r, payload.pieces and new_tvb(reassemble(payload), "RDS payload")() or range)
	end
end

local function show_orphan(r)
	r:note("gap", "The start of this is not in the capture")
	if r:captured() > 0 then
		r:take("data", r:captured())
	end
end

-- What both protocols have

local function read_ports(r, header)
	local source, destination = r:take("srcport", 2), r:take("dstport", 2)

	r.tree:add(f.port, source):set_hidden()
	r.tree:add(f.port, destination):set_hidden()
	header.source, header.destination = source:uint(), destination:uint()
end

local function message_kind(header)
	if header.destination == PORT_PING then
		return header.source == PORT_PROBE and "probe" or "ping"
	elseif header.source == PORT_PING then
		if header.destination ~= PORT_PROBE then
			return "pong"
		end
		return has(header.flags, FLAG.ack_wanted) and has(header.flags, FLAG.resent) and
		       "ack request" or "probe answer"
	elseif header.source == PORT_PROBE and header.len == 0 then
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

-- The extended protocol: a function for the body of each type of record

local bodies = {}

local GREETING_OPTIONS = {
	{ size = 4, field = "greeting.frame_limit", least = MIN_FRAME_LIMIT, most = math.huge },
	{ size = 8, field = "token" },
	{ size = 1, field = "greeting.channels", least = 1, most = MAX_CHANNELS },
	{ size = 0, field = "greeting.direct" },
}

local function read_greeting_option(r)
	local head = r:pull(2)
	local type, size = head:range(0, 1), head:range(1, 1):uint()
	local option = GREETING_OPTIONS[type:uint()]

	r:expect(size <= r:left(), "An option overruns the greeting")
	if not option then
		r.tree:add(f["greeting.unknown"], type)
		r.at = r.at + size
		return
	end
	r:expect(size == option.size, "An option has the wrong size")
	if size == 0 then
		r.tree:add(f[option.field], head, true)
		return
	end
	local value = r:take(option.field, size)

	r:expect(not option.least or value:uint() >= option.least and value:uint() <= option.most,
		 "An option is out of range")
end

function bodies.greeting(r)
	r:name("greeting")
	local incarnation = r:take("greeting.incarnation", 8):uint64()
	r:take("greeting.your_incarnation", 8)
	r:take("greeting.delivered", 8)
	r:take("greeting.last_reply", 8)
	r:take("greeting.epoch", 4)
	r:expect(incarnation ~= UInt64(0), "The incarnation is 0")
	while r:left() > 0 do
		read_greeting_option(r)
	end
end

function bodies.message(r, flags)
	local header = { flags = flags, number = r:number("number"), len = r:take("len", 4):uint() }
	local state = r.frame.state
	local probes = has(flags, FLAG.silent) and has(flags, FLAG.receipt) and header.len == 0 and
		       not has(flags, FLAG.key) and not state.operations

	read_ports(r, header)
	r:name(probes and "port probe" or message_kind(header), describe(header))
	state.operations = nil
	if has(flags, FLAG.cookie) then
		r.tree:add(f.key, r:take("cookie", 8):range(4, 4))
	end
	if has(flags, FLAG.key) then
		r.tree:add(f.key, r:take("used_key", 4)):set_hidden()
	end
	begin_payload(r, header.len, header)
	continue_payload(r)
end

function bodies.more(r)
	local payload = r.frame.state.payload

	r:name("more", "Bytes=" .. r:left())
	if not payload then
		return show_orphan(r)
	end
	if payload.header then
		r:derive("number", payload.header.number)
		r:derive("srcport", payload.header.source)
		r:derive("dstport", payload.header.destination)
		r.tree:add(f.port, payload.header.source):set_hidden()
		r.tree:add(f.port, payload.header.destination):set_hidden()
	end
	continue_payload(r)
end

function bodies.congestion(r, flags)
	local full = has(flags, CONGESTION.full)
	local ports, lowest = {}, 0

	while r:left() > 0 do
		local index = r:pull(2):uint()

		r:expect(index >= lowest and index < MAP_BYTES / 8, "A word is out of place")
		list_ports(r, full and f.full or f.congested, r:pull(8), index * 64, ports)
		lowest = index + 1
	end
	name_congestion(r, full and "Full" or "Ports", ports)
end

-- What follows the number, both in a record and at the start of a frame. Returns a summary.
local function finish_ack(r, number)
	r:take("ack.reply", 8)
	return string.format("%s Window=%d", tostring(number), r:take("ack.window", 4):uint())
end

function bodies.ack(r)
	r:name("ack", finish_ack(r, r:number("ack")))
	r:expect(r:left() == 0, "Too long for an ack")
end

function bodies.operation(r)
	local opcode, key = r:take("op", 1):uint(), r:take("key", 4):uint()

	r:take("op.address", 8)
	local len = r:take("op.len", 4):uint()
	r:expect(OPCODES[opcode], "Unknown opcode")
	r:name("operation", string.format("%s Key=0x%08x Len=%d", OPCODES[opcode], key, len))
	r.frame.state.operations = true
	r:expect(len <= MAX_PAYLOAD, "Longer than 1 MiB")
	if opcode == WRITE then
		begin_payload(r, len)
		continue_payload(r)
	elseif opcode ~= READ then
		for _, name in ipairs({ "op.value", "op.mask", "op.compare", "op.compare_mask" }) do
			r:take(name, 8)
		end
		r:expect(len == 8, "An atomic's length is not 8")
	end
	r:expect(r:left() == 0, "Too long for its operation")
end

local OUTCOMES = {
	{ REPLY.transfer_refused, "transfer refused" }, { REPLY.atomic_refused, "atomic refused" },
	{ REPLY.no_port, "found no socket" }, { REPLY.duplicate, "duplicate" },
}

function bodies.reply(r, flags)
	r:number("number")
	r:take("reply.old_value", 8)
	local len = r:take("len", 4):uint()
	local words = { "Len=" .. len }

	for _, outcome in ipairs(OUTCOMES) do
		words[#words + 1] = has(flags, outcome[1]) and outcome[2] or nil
	end
	r:name("reply", table.concat(words, ", "))
	if has(flags, REPLY.transfer_refused + REPLY.atomic_refused + REPLY.no_port) then
		r:note("refused")
	end
	r:expect(len == 0 or not has(flags, REPLY.transfer_refused + REPLY.duplicate),
		 "Data from a transfer that did not run")
	begin_payload(r, len)
	continue_payload(r)
end

local function read_address(record)
	record:peek(1)
	local r = record:branch(f.address, ADDRESS_ENTRY)
	local text = tostring(r:address("address.ip", 16).value)

	r.tree:append_text(": " .. text)
	r:expect(r:take("address.prefix", 1):uint() <= 128, "The prefix is too long")
	r:take("address.flags", 1)
	return text
end

function bodies.addresses(r)
	local count, texts = r:left() / ADDRESS_ENTRY, {}

	r:expect(count >= 1 and count <= MAX_ADDRESSES and count % 1 == 0,
		 "Not 1 to 8 whole addresses")
	while r:left() > 0 do
		texts[#texts + 1] = read_address(r)
	end
	r:name("addresses", table.concat(texts, ","))
end

function bodies.goodbye(r)
	r:name("goodbye")
	r:expect(r:left() == 0, "A goodbye is not empty")
end

-- The records that have flags: their field, and the bits that have a meaning.
local FLAG_FIELDS = { message = "flags", congestion = "congestion", reply = "reply" }
local KNOWN_FLAGS = { message = 0xff - FLAG.map, congestion = CONGESTION.full, reply = 0x1f }

local function read_record(frame)
	local size = 4 + frame:peek(4):range(2, 2):uint()

	frame:expect(size <= frame:left(), "A record overruns the frame")
	local r = frame:branch(f.record, size)
	local type = r:take("record.type", 1):uint()
	local kind = RECORDS[type]
	local flags = (FLAG_FIELDS[kind] and r:take(FLAG_FIELDS[kind], 1) or r:pull(1)):uint()

	r:take("record.size", 2)
	if type >= FIRST_OPTIONAL then
		return r:name("optional", "Type=" .. type)
	end
	r:expect(kind, "Unknown type of record")
	r:expect(not has(flags, 0xff - (KNOWN_FLAGS[kind] or 0)), "Unknown flags")
	bodies[kind](r, flags)
end

local function read_records(r)
	while r:left() > 0 do
		read_record(r)
	end
end

local function read_extended_frame(r)
	local summary = finish_ack(r, r:take("ack", 8):uint64())

	if r:left() == 0 then
		r:name("ack", summary)
	end
	read_records(r)
end

-- Connecting: features, joins and TCP's opening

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

-- The base protocol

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
	local header = { number = r:number("number"), ack = r:take("ack", 8):uint64() }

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
	return a.number == b.number and a.len == b.len and a.source == b.source and
	       a.destination == b.destination
end

-- On RDMA. Fragments do not say where they belong; only the last is short.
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

-- On TCP.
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

-- Whether a header that has been tried looks as senders make them.
local function is_usual(frame)
	local header = frame.header

	if not header or frame.unusual or frame.malformed then
		return false
	elseif header.flags == FLAG.map then
		return header.number == UInt64(0) and not header.has_ports and
		       (header.is_map or frame.opens)
	end
	return header.number ~= UInt64(0) and header.has_ports and
	       not has(header.flags, 0xff - FLAG.ack_wanted - FLAG.resent - FLAG.has_size -
				     FLAG.finished)
end

-- What has been learnt from the file so far; see rds.init().
local streams, tcp_joins, queue_pairs, requests, packets

function rds.init()
	streams, tcp_joins, queue_pairs, requests, packets = {}, {}, {}, {}, {}
end

-- These name a direction. The InfiniBand dissector overwrites pinfo.src, but not net_src.
local function forth(pinfo, ...)
	return table.concat({ tostring(pinfo.net_src), tostring(pinfo.net_dst), ... }, " ")
end

local function back(pinfo, ...)
	return table.concat({ tostring(pinfo.net_dst), tostring(pinfo.net_src), ... }, " ")
end

-- TCP
--
-- A direction's protocol is "offered" between its opening and the next frame, and nil while
-- it is not known where frames start. It is @claimed once a frame has been recognised.
-- The next @skip bytes end a frame that the capture cut short. Only the opening of the end that
-- dials shows a join, so the other direction is told which one it @answers.

local function try_base(tvb, at, pinfo)
	if tvb:len() - at < HEADER then
		return nil
	end
	local frame = read(read_base_message, tvb, at, HEADER + tvb(at + 16, 4):uint(), pinfo,
			   NOWHERE, {})

	return is_usual(frame) and frame or nil
end

-- Amid a segment, a header needs a second witness: our number, or another header behind it.
local function is_base(tvb, at, pinfo)
	local frame = try_base(tvb, at, pinfo)

	return frame and (at == 0 or frame.timely or
			  try_base(tvb, at + HEADER + frame.header.len, pinfo))
end

local function is_extended(tvb, at, pinfo)
	if not RECORDS[tvb(at, 1):uint()] then
		return false
	end
	local frame = read(read_records, tvb, at, math.huge, pinfo, NOWHERE, {})

	return frame.timely and not frame.malformed
end

-- Patterns that make the search quick, and how far into a frame each one starts: a base header
-- from the last byte of its number, a message, a reply, and an ack.
local LANDMARKS = {
	{ "[^\0]........\0[\0-\16]......[\0-\127]\0\0\0\0\0", 7, "base", is_base },
	{ "\2...[^\0].......\0[\0-\16]", 0, "extended", is_extended },
	{ "\7...[^\0]...............\0[\0-\16]", 0, "extended", is_extended },
	{ "\5\0\0\20", 0, "extended", is_extended },
}

-- Returns the offset of the first frame that can be recognised, and its protocol.
local function find_frame(tvb, pinfo)
	local bytes, first, protocol = tvb:raw(0, tvb:len()), tvb:len(), nil

	if is_base(tvb, 0, pinfo) then
		return 0, "base"
	elseif is_extended(tvb, 0, pinfo) then
		return 0, "extended"
	end
	for _, landmark in ipairs(LANDMARKS) do
		local pattern, depth, name, is_frame = table.unpack(landmark)
		local found = bytes:find(pattern, depth + 1)

		while found and found - 1 - depth < first do
			if is_frame(tvb, found - 1 - depth, pinfo) then
				first, protocol = found - 1 - depth, name
			end
			found = bytes:find(pattern, found + 1)
		end
	end
	return first, protocol
end

-- The frame after an opening shows what was agreed, since no base one starts like a record.
-- A header among records starts a new stream between the same ports.
local function protocol_of(state, tvb, at, pinfo)
	local type = tvb(at, 1):uint()

	if state.protocol == "offered" then
		return (RECORDS[type] or type >= FIRST_OPTIONAL) and "extended" or "base"
	elseif state.protocol == "extended" and type == 0 and try_base(tvb, at, pinfo) then
		return "base"
	end
	return state.protocol
end

-- Returns the size of the frame at @at, or nil if too little of it is there to tell.
local function frame_size(protocol, tvb, at)
	if protocol == "extended" then
		return tvb:len() - at >= 4 and 4 + tvb(at + 2, 2):uint() or nil
	elseif tvb:len() - at >= HEADER then
		local len = tvb(at + 16, 4):uint()

		return HEADER + (len <= MAX_PAYLOAD and len or 0)
	end
end

local function read_remainder(r)
	r:name("continuation")
	show_orphan(r)
end

local function read_skipped(r)
	r:name("continuation")
	r:note("truncated")
end

-- Each step takes some bytes at @at, and returns how many and the next state; or nothing.

local function step_skip(tvb, at, pinfo, tree, state)
	local size = math.min(state.skip, tvb:reported_len() - at)
	local frame = read(read_skipped, tvb, at, size, pinfo, tree, state)

	announce(frame)
	frame.state.skip = size < state.skip and state.skip - size or nil
	return size, frame.state
end

local function step_search(tvb, at, pinfo, tree, state)
	local size, protocol = find_frame(tvb(at):tvb(), pinfo)

	if not (protocol or state.claimed) then
		return
	end
	size = protocol and size or tvb:reported_len() - at
	if size > 0 then
		announce(read(read_remainder, tvb, at, size, pinfo, tree, { join = state.join }))
	end
	return size, { claimed = true, protocol = protocol }
end

local function step_frame(tvb, at, pinfo, tree, state)
	state = copy(state)
	state.protocol = protocol_of(state, tvb, at, pinfo)
	local size, there = frame_size(state.protocol, tvb, at), tvb:reported_len() - at

	if (size or math.huge) > there and pinfo.can_desegment > 0 and
	   tvb:len() == tvb:reported_len() then
		pinfo.desegment_offset = at
		pinfo.desegment_len = size and size - there or DESEGMENT_ONE_MORE_SEGMENT
		return
	end
	local frame = read(state.protocol == "base" and read_base_message or read_record, tvb, at,
			   size or math.huge, pinfo, tree, state)

	announce(frame)
	if frame.opens and not pinfo.visited then
		tcp_joins[forth(pinfo, pinfo.src_port, pinfo.dst_port)] = frame.join
	end
	if frame.malformed or not size then
		return there, { claimed = true }
	end
	frame.state.skip = size > there and size - there or nil
	return math.min(size, there), frame.state
end

-- TCP may call more than once for a packet, so the count of its steps is kept in @pinfo.
local function state_for_step(pinfo, stream)
	local step = tonumber(pinfo.private.rds_step or 1)
	local states = packets[pinfo.number] or {}

	packets[pinfo.number] = states
	if not pinfo.visited then
		local state = copy(streams[stream] or {})

		state.answers = tcp_joins[back(pinfo, pinfo.dst_port, pinfo.src_port)]
		state.join = tcp_joins[stream] or state.answers
		states[step] = state
	end
	return states[step] or {}, step
end

local retransmission = Field.new("tcp.analysis.retransmission")

function rds.dissector(tvb, pinfo, tree)
	local stream = forth(pinfo, pinfo.src_port, pinfo.dst_port)
	local at = 0

	-- TCP does not reassemble what the capture has cut short, and so passes its repeats on.
	if tvb:len() < tvb:reported_len() and retransmission() then
		return tvb:len()
	end
	while at < tvb:len() do
		local before, number = state_for_step(pinfo, stream)
		local step = before.skip and step_skip or
			     before.protocol and step_frame or step_search
		local size, after = step(tvb, at, pinfo, tree, before)

		if not size then
			return before.claimed and tvb:len() or 0
		end
		at = at + size
		pinfo.private.rds_step = tostring(number + 1)
		if not pinfo.visited then
			-- If a frame starts beyond what was captured, the place is lost.
			streams[stream] = at >= tvb:len() and at < tvb:reported_len() and
					  { claimed = true } or after
		end
	end
	return tvb:len()
end

DissectorTable.get("tcp.port"):add(TCP_PORT, rds)

-- RoCE
--
-- Wireshark's InfiniBand dissector offers every payload, and says the rest through its fields.
-- A direction is known by its addresses and its destination's queue pair. It has a @state, and
-- the packets of its SENDs by sequence number, so that their order and repeats do not matter.

local RDMA_PORTS = { [18634] = 4, [16385] = 16 } -- to the size of an address
local RDMA_PS_TCP = 0x06
local CM_REQUEST, CM_ACCEPT = 0x10, 0x13
local HANDSHAKE = 24
local SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY = 0, 1, 2, 4
local PSN_SPACE = 0x1000000
local TRANSPORT_HEADER = 12
local ROCE_OVERHEAD = 8 + TRANSPORT_HEADER + 4 -- with UDP's header and the CRC
local MAX_PACKETS = MAX_FRAME / 256

local function getter(name)
	local field = Field.new(name)

	-- The last is the innermost, if there is a tunnel.
	return function()
		local found = { field() }

		return found[1] and found[#found].value
	end
end

local get = {
	udp_length = getter("udp.length"),
	opcode = getter("infiniband.bth.opcode"),
	padding = getter("infiniband.bth.padcnt"),
	queue_pair = getter("infiniband.bth.destqp"),
	psn = getter("infiniband.bth.psn"),
	attribute = getter("infiniband.mad.attributeid"),
	request_id = getter("infiniband.cm.req"),
	request_space = getter("infiniband.cm.req.serviceid.protocol"),
	request_port = getter("infiniband.cm.req.serviceid.dport"),
	request_queue_pair = getter("infiniband.cm.req.localqpn"),
	accept_id = getter("infiniband.cm.rep.remotecommid"),
	accept_queue_pair = getter("infiniband.cm.rep.localqpn"),
}

local function read_handshake(r, kind, address_size)
	local peer = read_peer_addresses(r, address_size)
	local _, has_join_bit = features_in(r:peek(HANDSHAKE):range(HANDSHAKE - 4, 4))
	local joins = has_join_bit and kind == "request"
	local version = r:take("connect.version", 2):uint()

	r:take("connect.minors", 2)
	peer.tos, peer.transport = r:take("connect.tos", 1):uint(), RDMA
	peer.channel = (joins and r:take("connect.channel", 1) or r:pull(1)):uint()
	r:pull(2)
	r:take(joins and "token" or "ack", 8)
	r:take("connect.credits", 4)
	r.frame.extended = read_features(r)
	r:name(kind, joins and begin_join(r, peer) or
		     string.format("Version=%d.%d TOS=%d%s", bit.rshift(version, 8), version % 256,
				   peer.tos, r.frame.extended and " extended" or ""))
end

-- Returns whether it offers the extended protocol. A request's join is noted in @request.
local function show_handshake(tvb, pinfo, tree, kind, request)
	local size = request.address_size
	local frame = read(function(r) read_handshake(r, kind, size) end, tvb, 0,
			   2 * size + HANDSHAKE, pinfo, tree,
			   { join = kind == "accept" and request.join or nil })

	announce(frame)
	request.join = frame.state.join
	return frame.extended
end

-- Other protocols' requests are noted too, so that their queue pairs are left alone.
local function learn_request(pinfo)
	local key = forth(pinfo, get.request_id())
	local request = {
		address_size = get.request_space() == RDMA_PS_TCP and
			       RDMA_PORTS[get.request_port()],
		queue_pair = get.request_queue_pair(),
	}

	if not requests[key] or requests[key].queue_pair ~= request.queue_pair then
		requests[key] = request
	end
	return requests[key]
end

local function new_direction(protocol, join)
	return { state = { protocol = protocol, join = join }, sent = {} }
end

local function learn_link(pinfo, request, extended)
	local protocol = request.address_size and (extended and "extended" or "base") or nil

	request.accepted = true
	queue_pairs[forth(pinfo, request.queue_pair)] = new_direction(protocol, request.join)
	queue_pairs[back(pinfo, get.accept_queue_pair())] = new_direction(protocol, request.join)
end

local function dissect_private_data(tvb, pinfo, tree)
	local accepts = get.attribute() == CM_ACCEPT
	local request, extended = packets[pinfo.number], false

	if request == nil and accepts then
		request = requests[back(pinfo, get.accept_id())] or false
	elseif request == nil and get.attribute() == CM_REQUEST then
		request = learn_request(pinfo)
	end
	packets[pinfo.number] = request
	if not request then
		return false
	end
	if request.address_size then
		extended = show_handshake(tvb, pinfo, tree, accepts and "accept" or "request",
					  request)
	end
	if accepts and not request.accepted then
		learn_link(pinfo, request, extended)
	end
	return request.address_size and true or false
end

local function is_base_send(tvb, size, pinfo)
	local len = tvb:len() >= HEADER and tvb(16, 4):uint()

	if not len or not size and HEADER + len < tvb:len() then
		return false
	end
	local frame = read(read_base_frame, tvb, 0, size or HEADER + math.min(len, FRAGMENT), pinfo,
			   NOWHERE, {})

	return is_usual(frame) and frame.header.checksum == "good"
end

-- For a link whose start was not captured. @size is unknown if more packets are to come.
local function guess_protocol(tvb, size, pinfo)
	if is_base_send(tvb, size, pinfo) then
		return "base"
	end
	local frame = read(read_extended_frame, tvb, 0, size or math.huge, pinfo, NOWHERE, {})

	return frame.timely and not frame.malformed and "extended" or nil
end

-- Sequence numbers wrap; positions do not.
local function position_of(direction, psn)
	local last = direction.position or psn
	local ahead = (psn - last) % PSN_SPACE

	direction.position = last + ahead - (ahead < PSN_SPACE / 2 and 0 or PSN_SPACE)
	return direction.position
end

-- Returns the position of the packet that has @mark, going by @step; or nil, at a hole.
local function find_end(sent, position, step, mark)
	for at = position, position + step * MAX_PACKETS, step do
		if not (sent[at] and sent[at].bytes) then
			return nil
		elseif sent[at][mark] then
			return at
		end
	end
end

-- If the SEND is complete, returns its size, and its bytes up to the first that was not captured.
local function take_send(sent, position)
	local first = find_end(sent, position, -1, "first")
	local last = find_end(sent, position, 1, "last")
	local pieces, size, whole = {}, 0, true

	if not (first and last) then
		return nil
	end
	for at = first, last do
		pieces[#pieces + 1] = whole and sent[at].bytes or nil
		whole = whole and #sent[at].bytes == sent[at].size
		size = size + sent[at].size
		sent[at] = {}
	end
	return size, first < last and table.concat(pieces) or nil
end

-- Returns what there is to know about a packet of a SEND, or false if it is not RDS.
local function learn_packet(tvb, pinfo, opcode)
	local key = forth(pinfo, get.queue_pair())
	local size = math.max(0, get.udp_length() - ROCE_OVERHEAD - get.padding())
	local first = opcode == SEND_FIRST or opcode == SEND_ONLY
	local last = opcode == SEND_LAST or opcode == SEND_ONLY

	if first and not queue_pairs[key] then
		local protocol = guess_protocol(tvb, last and size or nil, pinfo)

		queue_pairs[key] = protocol and new_direction(protocol)
	end
	local direction = queue_pairs[key]
	if not (direction and direction.state.protocol) then
		return false
	end
	local position = position_of(direction, get.psn())
	local packet = { state = direction.state, repeated = direction.sent[position] ~= nil }

	if not packet.repeated then
		direction.sent[position] = {
			first = first, last = last, size = size,
			bytes = tvb:raw(0, math.min(size, tvb:len())),
		}
		packet.size, packet.joined = take_send(direction.sent, position)
		packet.incomplete = last and not packet.size
	end
	return packet, direction
end

local function read_part(r, packet)
	r:name(packet.repeated and "repeat" or "part", "of a SEND")
	if packet.repeated then
		r:note("repeated")
	elseif packet.incomplete then
		r:note("gap", "A packet of this SEND is missing so far")
	end
end

local function read_send(r)
	r:expect(r:left() <= MAX_FRAME, "Longer than 32 KiB")
	if r.frame.state.protocol == "base" then
		read_base_frame(r)
	else
		read_extended_frame(r)
	end
end

local function dissect_payload(tvb, pinfo, tree)
	local opcode = get.opcode()
	local packet, direction, frame = packets[pinfo.number], nil

	if pinfo.in_error_pkt or not get.udp_length() or not (opcode == SEND_FIRST or
	   opcode == SEND_MIDDLE or opcode == SEND_LAST or opcode == SEND_ONLY) then
		return false
	end
	if packet == nil then
		packet, direction = learn_packet(tvb, pinfo, opcode)
		packets[pinfo.number] = packet
	end
	if not packet then
		return false
	elseif packet.size then
		tvb = packet.joined and new_tvb(packet.joined, "RDS frame") or tvb
		frame = read(read_send, tvb, 0, packet.size, pinfo, tree, packet.state)
	else
		frame = read(function(r) read_part(r, packet) end, tvb, 0, tvb:len(), pinfo, tree,
			     packet.state)
	end
	announce(frame)
	if direction then
		direction.state = frame.state
	end
	return true
end

-- A Lua protocol can have only one heuristic, and one plain dissector.
local roce = Proto("rds_roce", "Reliable Datagram Sockets, connecting and cut packets on RoCE")
local transport_header = Field.new("infiniband.bth")

-- The InfiniBand dissector offers nothing of a packet that the capture has cut short, nor of
-- one that another heuristic has taken, as happens to a link's first frame in a second pass.
function roce.dissector(tvb, pinfo, tree)
	local header = transport_header()
	local start = header and header.offset + TRANSPORT_HEADER

	if start and start < tvb:len() and not pinfo.private.rds_announced then
		return dissect_payload(tvb(start):tvb(), pinfo, tree) and tvb:len() or 0
	end
	return 0
end

rds:register_heuristic("infiniband.payload", dissect_payload)
roce:register_heuristic("infiniband.mad.cm.private", dissect_private_data)
register_postdissector(roce)
