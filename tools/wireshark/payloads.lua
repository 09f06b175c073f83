-- SPDX-License-Identifier: GPL-2.0
-- Reassembles payloads that span several frames or records.
--
-- An unfinished payload has its @len, how much of it has come (@have), and a list of the @pieces,
-- last first. It may have the @header of its message, and a function to @show the whole.

local wire = require("wire")
local fields = require("fields")
local reader = require("reader")

local MAX_PAYLOAD = wire.MAX_PAYLOAD
local f = fields.f
local NOWHERE = reader.NOWHERE
local copy = reader.copy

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

return {
	begin_payload = begin_payload,
	continue_payload = continue_payload,
	new_tvb = new_tvb,
	show_orphan = show_orphan,
}
