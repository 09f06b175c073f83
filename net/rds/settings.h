/* SPDX-License-Identifier: GPL-2.0 */
/* The values of the sysctls under net.rds, which apply to every namespace; see rds(7). */
#ifndef RDS_SETTINGS_H
#define RDS_SETTINGS_H

/* Any of these can change at any time, so read them with READ_ONCE(). */
struct rds_settings {
	int reconnect_min_delay_ms;
	int reconnect_max_delay_ms;
	int max_unacked_packets;
	int max_unacked_bytes;
	int ping_enable;
	int extensions;
	int max_channels;
	int key_inquiry_ms;
	int peer_down_ms;
	int link_idle_ms;
	int linger_ms;
	int max_user_linger_kib;
	int max_region_mib;
	int max_user_keys;
	int max_user_pin_kib;
	int pin_cache_kib;
	int wmem_default;
	int rmem_default;
};

extern struct rds_settings rds_settings;

void rds_settings_init(void);

#endif
