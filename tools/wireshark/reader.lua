-- SPDX-License-Identifier: GPL-2.0
-- A reader takes the fields of a frame in order, checks bounds, and adds the fields to the tree.
-- It covers the bytes of @tvb from @at to @stop, of which the capture may lack the last. The
-- readers of one frame share a @frame, which holds the new state and what has been found so far.
--
-- A frame means little without the *state* of its direction: the protocol, the payload that is
-- unfinished, and the join that made its link, if any. Wireshark shows packets again in any
-- order, so a state is never changed. Dissecting a frame makes a new one, and each packet
-- keeps the states that it started from.

local fields = require("fields")

local BITS = fields.BITS
local e, f, rds = fields.e, fields.f, fields.rds

local IPV4_MAPPED = string.rep("\0", 10) .. "\255\255"

local function copy(original)
	local result = {}

	for key, value in pairs(original) do
		result[key] = value
	end
	return result
end

local Reader = {}
Reader.__index = Reader

-- This is thrown to give up on a frame, once the reason is in the tree.
local GIVE_UP = {}

-- This stands in for the tree while bytes are only being tried.
local NOWHERE = {}
setmetatable(NOWHERE, { __index = function() return function() return NOWHERE end end })

function Reader:left()
	return self.stop - self.at
end

function Reader:captured()
	return math.max(0, math.min(self.stop, self.tvb:len()) - self.at)
end

-- Adds the expert item @what to the tree. A further argument replaces its usual text.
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

-- Returns a reader of the next @size bytes, which go under a tree item of their own. At least one
-- of them must be in the capture.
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

-- Reads a sequence number. Ours start from the time of day, so one that is near the capture's
-- time identifies RDS on a link whose start was not captured.
function Reader:seq(name)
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

return {
	GIVE_UP = GIVE_UP,
	NOWHERE = NOWHERE,
	announce = announce,
	copy = copy,
	read = read,
}
