-- SPDX-License-Identifier: GPL-2.0
-- Finds the connect requests and the frames in RoCE packets.
--
-- Wireshark's InfiniBand dissector offers every payload, and says the rest through its fields.
-- A direction is known by its addresses and its destination's queue pair. It has a @state, and
-- the packets of its SENDs by sequence number, so that their order and repeats do not matter.

local wire = require("wire")
local fields = require("fields")
local reader = require("reader")
local payloads = require("payloads")
local extended_protocol = require("extended")
local connect = require("connect")
local base_protocol = require("base")
local capture = require("capture")

local FRAGMENT, HEADER, MAX_FRAME, RDMA = wire.FRAGMENT, wire.HEADER, wire.MAX_FRAME, wire.RDMA
local rds = fields.rds
local NOWHERE = reader.NOWHERE
local announce, read = reader.announce, reader.read
local new_tvb = payloads.new_tvb
local read_extended_frame = extended_protocol.read_extended_frame
local begin_join, features_in = connect.begin_join, connect.features_in
local read_features, read_peer_addresses = connect.read_features, connect.read_peer_addresses
local is_usual, read_base_frame = base_protocol.is_usual, base_protocol.read_base_frame
local back, forth, learnt = capture.back, capture.forth, capture.learnt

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

	if not learnt.requests[key] or learnt.requests[key].queue_pair ~= request.queue_pair then
		learnt.requests[key] = request
	end
	return learnt.requests[key]
end

local function new_direction(protocol, join)
	return { state = { protocol = protocol, join = join }, sent = {} }
end

local function learn_link(pinfo, request, extended)
	local protocol = request.address_size and (extended and "extended" or "base") or nil

	request.accepted = true
	learnt.queue_pairs[forth(pinfo, request.queue_pair)] = new_direction(protocol, request.join)
	learnt.queue_pairs[back(pinfo, get.accept_queue_pair())] = new_direction(protocol, request.join)
end

local function dissect_private_data(tvb, pinfo, tree)
	local accepts = get.attribute() == CM_ACCEPT
	local request, extended = learnt.packets[pinfo.number], false

	if request == nil and accepts then
		request = learnt.requests[back(pinfo, get.accept_id())] or false
	elseif request == nil and get.attribute() == CM_REQUEST then
		request = learn_request(pinfo)
	end
	learnt.packets[pinfo.number] = request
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

-- Guesses the protocol of a link whose start was not captured. @size is nil if the SEND has more
-- packets to come.
local function guess_protocol(tvb, size, pinfo)
	if is_base_send(tvb, size, pinfo) then
		return "base"
	end
	local frame = read(read_extended_frame, tvb, 0, size or math.huge, pinfo, NOWHERE, {})

	return frame.timely and not frame.malformed and "extended" or nil
end

-- Turns a packet sequence number, which wraps, into a position, which does not.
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

	if first and not learnt.queue_pairs[key] then
		local protocol = guess_protocol(tvb, last and size or nil, pinfo)

		learnt.queue_pairs[key] = protocol and new_direction(protocol)
	end
	local direction = learnt.queue_pairs[key]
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
	local packet, direction, frame = learnt.packets[pinfo.number], nil

	if pinfo.in_error_pkt or not get.udp_length() or not (opcode == SEND_FIRST or
	   opcode == SEND_MIDDLE or opcode == SEND_LAST or opcode == SEND_ONLY) then
		return false
	end
	if packet == nil then
		packet, direction = learn_packet(tvb, pinfo, opcode)
		learnt.packets[pinfo.number] = packet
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
