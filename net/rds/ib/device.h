/* SPDX-License-Identifier: GPL-2.0 */
/* An RDMA adapter, and what all links and keys on it share. */
#ifndef RDS_IB_DEVICE_H
#define RDS_IB_DEVICE_H

#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

#include "addr.h"
#include "ib/control.h"
#include "ib/key.h"

/* A reference keeps only this struct. The adapter can be used by a link for as
 * long as it is on @links, and by others under @presence while not @removed.
 *
 * Lock order: @presence, then @lock.
 */
struct rds_ib_device {
	struct kref refs;
	struct list_head node;		/* in the module's list */
	struct ib_device *ib;
	struct ib_pd *pd;

	struct rw_semaphore presence;
	bool removed;			/* written under both locks */

	struct mutex lock;		/* covers @links and @pool */
	struct list_head links;
	wait_queue_head_t link_gone;
	struct rds_ib_pool *pool;	/* what new links receive into, if shared */

	struct rds_ib_control control;
	struct rds_ib_keys keys;
};

int rds_ib_devices_init(void);
void rds_ib_devices_exit(void);

struct rds_ib_device *rds_ib_device_get(const struct ib_device *ib);
struct rds_ib_device *rds_ib_device_under(const struct rds_addr *addr);
void rds_ib_device_put(struct rds_ib_device *dev);
struct rdma_cm_id *rds_ib_bind_id(const struct rds_addr *addr);
bool rds_ib_owns_address(struct net *net, const struct rds_addr *addr);

#endif
