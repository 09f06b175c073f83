-- SPDX-License-Identifier: GPL-2.0
-- Finds the frames in a TCP stream.
--
-- A direction's protocol is "offered" between its opening and the next frame, and nil while
-- it is not known where frames start. It is @claimed once a frame has been recognised.
-- The next @skip bytes end a frame that the capture cut short. Only the opening of the end that
-- dials shows a join, so the other direction is told which one it @answers.

local wire = require("wire")
local fields = require("fields")
local reader = require("reader")
local payloads = require("payloads")
local extended_protocol = require("extended")
local base_protocol = require("base")
local capture = require("capture")

local FIRST_OPTIONAL, HEADER, MAX_PAYLOAD = wire.FIRST_OPTIONAL, wire.HEADER, wire.MAX_PAYLOAD
local RECORDS = wire.RECORDS
local rds = fields.rds
local NOWHERE = reader.NOWHERE
local announce, copy, read = reader.announce, reader.copy, reader.read
local show_orphan = payloads.show_orphan
local read_record, read_records = extended_protocol.read_record, extended_protocol.read_records
local is_usual, read_base_message = base_protocol.is_usual, base_protocol.read_base_message
local back, forth, learnt = capture.back, capture.forth, capture.learnt

local TCP_PORT = 16385

local function try_base(tvb, at, pinfo)
	if tvb:len() - at < HEADER then
		return nil
	end
	local frame = read(read_base_message, tvb, at, HEADER + tvb(at + 16, 4):uint(), pinfo,
			   NOWHERE, {})

	return is_usual(frame) and frame or nil
end

-- In the middle of a segment, bytes that look like a header need more evidence: a sequence number
-- that fits the time of day, or another header behind the message.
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
-- from the last byte of its sequence number, a message, a reply, and an ack.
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
		learnt.tcp_joins[forth(pinfo, pinfo.src_port, pinfo.dst_port)] = frame.join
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
	local states = learnt.packets[pinfo.number] or {}

	learnt.packets[pinfo.number] = states
	if not pinfo.visited then
		local state = copy(learnt.streams[stream] or {})

		state.answers = learnt.tcp_joins[back(pinfo, pinfo.dst_port, pinfo.src_port)]
		state.join = learnt.tcp_joins[stream] or state.answers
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
			learnt.streams[stream] = at >= tvb:len() and at < tvb:reported_len() and
					  { claimed = true } or after
		end
	end
	return tvb:len()
end

DissectorTable.get("tcp.port"):add(TCP_PORT, rds)
