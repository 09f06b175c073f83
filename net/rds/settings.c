// SPDX-License-Identifier: GPL-2.0
/* The default values of the sysctls under net.rds. admin/sysctl.c lets them be changed. */
#include <linux/cache.h>
#include <linux/mm.h>
#include <linux/sizes.h>

#include "record.h"
#include "settings.h"

struct rds_settings rds_settings __read_mostly = {
	.reconnect_min_delay_ms = 1,
	.reconnect_max_delay_ms = 1000,
	.max_unacked_packets = 8,
	.max_unacked_bytes = SZ_16M,
	.ping_enable = 1,
	.extensions = 1,
	.max_channels = RDS_MAX_CHANNELS,
	.key_inquiry_ms = 5000,
	.peer_down_ms = 3000,
	.link_idle_ms = 60000,
	.linger_ms = 10000,
	.max_region_mib = SZ_256K,
	.max_user_keys = SZ_64K,
	.pin_cache_kib = SZ_32K,
	/* These are larger than stock's. With less, a stream's sender and receiver take turns. */
	.wmem_default = SZ_8M,
	.rmem_default = SZ_4M,
};

/* Fill in the defaults that depend on the host's memory: a sixteenth of it, up to 1 GiB. */
void __init rds_settings_init(void)
{
	unsigned long ram_kib = totalram_pages() * (PAGE_SIZE / SZ_1K);
	int allowance_kib = min(ram_kib / 16, (unsigned long)SZ_1G / SZ_1K);

	rds_settings.max_user_linger_kib = allowance_kib;
	rds_settings.max_user_pin_kib = allowance_kib;
}
