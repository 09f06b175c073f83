-- SPDX-License-Identifier: GPL-2.0
-- Wireshark has Lua 5.2 or later, and gives a dissector these.
std = "lua52"
max_line_length = 100
read_globals = {
	"ByteArray", "DESEGMENT_ONE_MORE_SEGMENT", "DissectorTable", "Field", "Proto", "ProtoExpert",
	"ProtoField", "UInt64", "base", "bit", "expert", "register_postdissector",
}
