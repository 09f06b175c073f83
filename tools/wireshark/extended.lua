-- SPDX-License-Identifier: GPL-2.0
-- The extended protocol. @bodies has a function that reads the body of each type of record.

local wire = require("wire")
local fields = require("fields")
local payloads = require("payloads")
local messages = require("messages")

local CONGESTION, FIRST_OPTIONAL, FLAG = wire.CONGESTION, wire.FIRST_OPTIONAL, wire.FLAG
local MAP_BYTES, MAX_CHANNELS, MAX_PAYLOAD = wire.MAP_BYTES, wire.MAX_CHANNELS, wire.MAX_PAYLOAD
local MIN_FRAME_LIMIT, OPCODES, READ = wire.MIN_FRAME_LIMIT, wire.OPCODES, wire.READ
local RECORDS, REPLY, WRITE = wire.RECORDS, wire.REPLY, wire.WRITE
local has = wire.has
local f = fields.f
local begin_payload, continue_payload = payloads.begin_payload, payloads.continue_payload
local show_orphan = payloads.show_orphan
local describe, list_ports = messages.describe, messages.list_ports
local message_kind, name_congestion = messages.message_kind, messages.name_congestion
local read_ports = messages.read_ports

local ADDRESS_ENTRY, MAX_ADDRESSES = 18, 8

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
	local header = { flags = flags, seq = r:seq("number"), len = r:take("len", 4):uint() }
	local state = r.frame.state
	local is_probe = has(flags, FLAG.silent) and has(flags, FLAG.receipt) and
			 header.len == 0 and not has(flags, FLAG.key) and not state.operations

	read_ports(r, header)
	r:name(is_probe and "port probe" or message_kind(header), describe(header))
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
		r:derive("number", payload.header.seq)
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

-- Reads what follows an ack's sequence number, in a record or at the start of a frame.
-- Returns a summary.
local function finish_ack(r, seq)
	r:take("ack.reply", 8)
	return string.format("%s Window=%d", tostring(seq), r:take("ack.window", 4):uint())
end

function bodies.ack(r)
	r:name("ack", finish_ack(r, r:seq("ack")))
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
	r:seq("number")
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

return {
	read_extended_frame = read_extended_frame,
	read_record = read_record,
	read_records = read_records,
}
