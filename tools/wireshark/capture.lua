-- SPDX-License-Identifier: GPL-2.0
-- What has been learnt from the capture so far. The transports fill it in the first pass.

local fields = require("fields")

local rds = fields.rds

local learnt = {}

-- Wireshark calls this before it reads a capture.
function rds.init()
	learnt.streams, learnt.tcp_joins = {}, {}
	learnt.queue_pairs, learnt.requests = {}, {}
	learnt.packets = {}
end

-- These two name a direction. The InfiniBand dissector overwrites pinfo.src, but not net_src.
local function forth(pinfo, ...)
	return table.concat({ tostring(pinfo.net_src), tostring(pinfo.net_dst), ... }, " ")
end

local function back(pinfo, ...)
	return table.concat({ tostring(pinfo.net_dst), tostring(pinfo.net_src), ... }, " ")
end

return {
	back = back,
	forth = forth,
	learnt = learnt,
}
