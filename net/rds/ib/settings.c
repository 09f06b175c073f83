// SPDX-License-Identifier: GPL-2.0
/* Stock's module parameters and sysctls for this transport. Only rds_ib_retry_count has an effect.
 * The others tune things that do not exist here, and are accepted so that a host's configuration
 * still loads.
 */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sysctl.h>

#include "ib/link.h"

/* The default is not the maximum of 7, because Soft-RoCE takes 7 to mean unlimited retries. */
unsigned int rds_ib_retry_count = 6;
module_param(rds_ib_retry_count, uint, 0444);
MODULE_PARM_DESC(rds_ib_retry_count, "Retransmissions before a link that we dial fails, 0 to 7");

static unsigned int rds_ib_mr_1m_pool_size = 4096;
module_param(rds_ib_mr_1m_pool_size, uint, 0444);
MODULE_PARM_DESC(rds_ib_mr_1m_pool_size, "Accepted for compatibility; has no effect");

static unsigned int rds_ib_mr_8k_pool_size = 348160;
module_param(rds_ib_mr_8k_pool_size, uint, 0444);
MODULE_PARM_DESC(rds_ib_mr_8k_pool_size, "Accepted for compatibility; has no effect");

static struct {
	unsigned long max_send_wr;
	unsigned long max_recv_wr;
	unsigned long max_unsignaled_wr;
	unsigned long max_recv_allocation;
	int flow_control;
} rds_ib_unused = {
	.max_send_wr = 256,
	.max_recv_wr = 1024,
	.max_unsignaled_wr = 16,
};

static unsigned long rds_ib_wr_max = U32_MAX;
static unsigned long rds_ib_unsignaled_max = 64;

#define RDS_IB_SYSCTL(name, min, max) {			\
	.procname = #name,				\
	.data = &rds_ib_unused.name,			\
	.maxlen = sizeof(long),				\
	.mode = 0644,					\
	.proc_handler = proc_doulongvec_minmax,		\
	.extra1 = min,					\
	.extra2 = max,					\
}

static struct ctl_table rds_ib_sysctls[] = {
	RDS_IB_SYSCTL(max_send_wr, SYSCTL_LONG_ONE, &rds_ib_wr_max),
	RDS_IB_SYSCTL(max_recv_wr, SYSCTL_LONG_ONE, &rds_ib_wr_max),
	RDS_IB_SYSCTL(max_unsignaled_wr, SYSCTL_LONG_ONE, &rds_ib_unsignaled_max),
	RDS_IB_SYSCTL(max_recv_allocation, NULL, NULL),
	{
		.procname = "flow_control",
		.data = &rds_ib_unused.flow_control,
		.maxlen = sizeof(int),
		.mode = 0644,
		.proc_handler = proc_dointvec,
	},
	RDS_SYSCTL_END
};

static struct ctl_table_header *rds_ib_sysctl_header;

int rds_ib_sysctl_init(void)
{
	rds_ib_unused.max_recv_allocation = totalram_pages() / 3 * (PAGE_SIZE / RDS_BASE_FRAGMENT);
	rds_ib_sysctl_header = register_net_sysctl(&init_net, "net/rds/ib", rds_ib_sysctls);
	if (!rds_ib_sysctl_header && IS_ENABLED(CONFIG_SYSCTL))
		return -ENOMEM;
	return 0;
}

void rds_ib_sysctl_exit(void)
{
	unregister_net_sysctl_table(rds_ib_sysctl_header);
}
