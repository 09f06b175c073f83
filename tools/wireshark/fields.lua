-- SPDX-License-Identifier: GPL-2.0
-- The protocol as Wireshark knows it: its fields, in @f, and its expert items, in @e.

local wire = require("wire")

local ADDRESS, CONGESTION, FLAG = wire.ADDRESS, wire.CONGESTION, wire.FLAG
local OPCODES, RECORDS, REPLY = wire.OPCODES, wire.RECORDS, wire.REPLY
local TRANSPORTS = wire.TRANSPORTS

local rds = Proto("rds", "Reliable Datagram Sockets")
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

return {
	BASE_FLAG_BITS = BASE_FLAG_BITS,
	BITS = BITS,
	e = e,
	f = f,
	rds = rds,
}
