// SPDX-License-Identifier: GPL-2.0
#include <linux/cache.h>
#include <linux/sizes.h>

#include "settings.h"

struct rds_settings rds_settings __read_mostly = {
	.reconnect_min_delay_ms = 1,
	.reconnect_max_delay_ms = 1000,
	.max_unacked_packets = 8,
	.max_unacked_bytes = SZ_16M,
	.ping_enable = 1,
	.extensions = 1,
	.key_inquiry_ms = 5000,
	.peer_down_ms = 3000,
	.max_region_mib = SZ_256K,
	.max_user_keys = SZ_64K,
	.pin_cache_kib = SZ_32K,
	.wmem_default = SZ_512K,
	.rmem_default = SZ_4M,
};
