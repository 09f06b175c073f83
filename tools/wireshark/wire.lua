-- SPDX-License-Identifier: GPL-2.0
-- The constants of the wire format that several parts need, and two tests of bits and bytes.
-- docs/wire.md has the layouts.

local MAX_PAYLOAD = 1024 * 1024
local HEADER, FRAGMENT, MAP_BYTES = 48, 4096, 8192
local MIN_FRAME_LIMIT, MAX_FRAME = 16384, 32768
local MAGIC, MAX_OPENING = "RDX", 256
local MAX_CHANNELS, TEST_CHANNELS = 16, 2

local FLAG = {
	map = 0x01, ack_wanted = 0x02, resent = 0x04, cookie = 0x08, key = 0x10, receipt = 0x20,
	finished = 0x40, silent = 0x80,
	-- In a base header, this takes the place of the receipt.
	has_size = 0x20,
}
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

local function has(flags, mask)
	return bit.band(flags, mask) ~= 0
end

local function zeroes(bytes)
	return not bytes:find("[^\0]")
end

return {
	ADDRESS = ADDRESS,
	CONGESTION = CONGESTION,
	FIRST_OPTIONAL = FIRST_OPTIONAL,
	FLAG = FLAG,
	FRAGMENT = FRAGMENT,
	HEADER = HEADER,
	MAGIC = MAGIC,
	MAP_BYTES = MAP_BYTES,
	MAX_CHANNELS = MAX_CHANNELS,
	MAX_FRAME = MAX_FRAME,
	MAX_OPENING = MAX_OPENING,
	MAX_PAYLOAD = MAX_PAYLOAD,
	MIN_FRAME_LIMIT = MIN_FRAME_LIMIT,
	OPCODES = OPCODES,
	RDMA = RDMA,
	READ = READ,
	RECORDS = RECORDS,
	REPLY = REPLY,
	TEST_CHANNELS = TEST_CHANNELS,
	TRANSPORTS = TRANSPORTS,
	WRITE = WRITE,
	has = has,
	zeroes = zeroes,
}
