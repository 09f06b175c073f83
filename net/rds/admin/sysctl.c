// SPDX-License-Identifier: GPL-2.0
/* The net.rds sysctls. They apply to the whole host, so only the initial namespace has them. */
#include <linux/sizes.h>
#include <linux/sysctl.h>
#include <net/net_namespace.h>

#include "admin/admin.h"
#include "record.h"
#include "settings.h"

/* A region's list of pages is one allocation, which must stay below 2 GiB. */
static int rds_region_mib_max = SZ_1M - 1;
static int rds_channels_max = RDS_MAX_CHANNELS;

/* @min and @max point to the limits on the value. NULL means that there is no limit. */
#define RDS_SYSCTL(name, min, max) {			\
	.procname = #name,				\
	.data = &rds_settings.name,			\
	.maxlen = sizeof(int),				\
	.mode = 0644,					\
	.proc_handler = proc_dointvec_minmax,		\
	.extra1 = min,					\
	.extra2 = max,					\
}

static struct ctl_table rds_sysctls[] = {
	RDS_SYSCTL(reconnect_min_delay_ms,
		   SYSCTL_ONE, &rds_settings.reconnect_max_delay_ms),
	RDS_SYSCTL(reconnect_max_delay_ms,
		   &rds_settings.reconnect_min_delay_ms, NULL),
	RDS_SYSCTL(max_unacked_packets, NULL, NULL),
	RDS_SYSCTL(max_unacked_bytes, NULL, NULL),
	RDS_SYSCTL(ping_enable, NULL, NULL),
	RDS_SYSCTL(extensions, SYSCTL_ZERO, SYSCTL_ONE),
	RDS_SYSCTL(max_channels, SYSCTL_ONE, &rds_channels_max),
	RDS_SYSCTL(key_inquiry_ms, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(peer_down_ms, SYSCTL_ONE_THOUSAND, NULL),
	RDS_SYSCTL(link_idle_ms, SYSCTL_ONE_HUNDRED, NULL),
	RDS_SYSCTL(linger_ms, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(max_user_linger_kib, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(max_region_mib, SYSCTL_ONE, &rds_region_mib_max),
	RDS_SYSCTL(max_user_keys, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(max_user_pin_kib, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(pin_cache_kib, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(wmem_default, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(rmem_default, SYSCTL_ZERO, NULL),
	RDS_SYSCTL_END
};

static struct ctl_table_header *rds_sysctl_header;

int rds_sysctl_init(void)
{
	rds_sysctl_header = register_net_sysctl(&init_net, "net/rds", rds_sysctls);
	if (!rds_sysctl_header && IS_ENABLED(CONFIG_SYSCTL))
		return -ENOMEM;
	return 0;
}

void rds_sysctl_exit(void)
{
	unregister_net_sysctl_table(rds_sysctl_header);
}
