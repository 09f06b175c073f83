// SPDX-License-Identifier: GPL-2.0
/* An adapter's keys. Each is a fast-registration MR over exactly the bytes asked
 * for, addressed from the offset of the first byte in its page.
 *
 * There are two ways to revoke one. Invalidating it is quick, and leaves the MR
 * for reuse under a new key. Deregistering it needs no queue pair and cannot
 * fail, so it is what follows any trouble. It is also the only safe way on a
 * software adapter, where a packet that is being copied when the invalidation
 * completes still lands afterwards.
 */
#include <linux/module.h>

#include "ib/device.h"
#include "ib/key.h"

#define RDS_IB_MAX_SPARE	1024
/* Only a key's last byte is ours to change. Stop before it comes round again. */
#define RDS_IB_MAX_USES		255

static int rds_ib_reuse_mrs = -1;
module_param_named(reuse_mrs, rds_ib_reuse_mrs, int, 0444);
MODULE_PARM_DESC(reuse_mrs,
		 "Revoke keys by invalidation and reuse their MRs: 0, 1, or -1 where that is safe (default)");

/* Its window owns it from bind to revoke, and then the device's spare list may.
 * @mr and @sgt change only under the device's @presence.
 */
struct rds_ib_key {
	struct rds_key core;
	struct rds_ib_device *dev;	/* held while a window owns the key */
	struct list_head node;
	enum rds_ib_key_class class;
	unsigned int uses;
	struct ib_mr *mr;		/* NULL once deregistered */
	struct sg_table sgt;

	spinlock_t lock;		/* covers these two, and syncing */
	bool mapped;
	bool cpu_is_current;		/* synced for the CPU since it was offered */
};

static struct rds_ib_key *rds_ib_key(struct rds_key *core)
{
	return container_of(core, struct rds_ib_key, core);
}

static bool rds_ib_reuses_mrs(const struct rds_ib_device *dev)
{
	if (rds_ib_reuse_mrs >= 0)
		return rds_ib_reuse_mrs;
	/* hns has fast registration, but no local invalidation. */
	return !ib_uses_virt_dma(dev->ib) && dev->ib->ops.driver_id != RDMA_DRIVER_HNS;
}

static struct rds_ib_key *rds_ib_key_take_spare(struct rds_ib_keys *keys,
						enum rds_ib_key_class class)
{
	struct rds_ib_key *key;

	spin_lock(&keys->lock);
	key = list_first_entry_or_null(&keys->spare[class], struct rds_ib_key, node);
	if (key) {
		list_del(&key->node);
		keys->nr_spare[class]--;
	}
	spin_unlock(&keys->lock);
	return key;
}

static bool rds_ib_key_keep_spare(struct rds_ib_keys *keys, struct rds_ib_key *key)
{
	bool kept;

	spin_lock(&keys->lock);
	kept = keys->nr_spare[key->class] < RDS_IB_MAX_SPARE;
	if (kept) {
		list_add_tail(&key->node, &keys->spare[key->class]);
		keys->nr_spare[key->class]++;
	}
	spin_unlock(&keys->lock);
	return kept;
}

static struct rds_ib_key *rds_ib_key_alloc(struct rds_ib_device *dev,
					   unsigned int nr_pages)
{
	unsigned int limit = dev->ib->attrs.max_fast_reg_page_list_len;
	bool large = nr_pages > RDS_IB_SMALL_PAGES;
	enum rds_ib_key_class class = large ? RDS_IB_KEY_LARGE : RDS_IB_KEY_SMALL;
	struct rds_ib_key *key;
	struct ib_mr *mr;

	if (nr_pages > limit)
		return ERR_PTR(-EMSGSIZE);
	key = rds_ib_key_take_spare(&dev->keys, class);
	if (key)
		return key;

	if (rds_ib_reuses_mrs(dev))
		nr_pages = min_t(unsigned int, limit,
				 large ? RDS_IB_LARGE_PAGES : RDS_IB_SMALL_PAGES);
	key = kzalloc(sizeof(*key), GFP_KERNEL);
	if (!key)
		return ERR_PTR(-ENOMEM);
	mr = ib_alloc_mr(dev->pd, IB_MR_TYPE_MEM_REG, nr_pages);
	if (IS_ERR(mr)) {
		kfree(key);
		return ERR_PTR(-ENOMEM);
	}
	/* A driver may hand out the very key that was last deregistered. */
	ib_update_fast_reg_key(mr, atomic_inc_return(&dev->keys.next_byte));
	key->core.ops = &rds_ib_key_ops;
	key->dev = dev;
	key->class = class;
	key->mr = mr;
	spin_lock_init(&key->lock);
	return key;
}

static int rds_ib_key_map(struct rds_ib_key *key, const struct rds_pin *pin)
{
	struct scatterlist *sg;
	unsigned int i;

	if (sg_alloc_table(&key->sgt, pin->nr_runs, GFP_KERNEL))
		return -ENOMEM;
	for_each_sgtable_sg(&key->sgt, sg, i)
		sg_set_page(sg, pin->runs[i].bv_page, pin->runs[i].bv_len,
			    pin->runs[i].bv_offset);

	if (ib_dma_map_sgtable_attrs(key->dev->ib, &key->sgt, DMA_BIDIRECTIONAL, 0)) {
		sg_free_table(&key->sgt);
		return -EBUSY;
	}
	key->mapped = true;
	key->cpu_is_current = false;
	return 0;
}

/* With bounce buffers, unmapping copies. Once the application has been told that
 * the data is in, it may have written there, and the copy would undo that.
 */
static void rds_ib_key_unmap(struct rds_ib_key *key)
{
	bool mapped;

	spin_lock(&key->lock);
	mapped = key->mapped;
	key->mapped = false;
	spin_unlock(&key->lock);
	if (!mapped)
		return;

	ib_dma_unmap_sgtable_attrs(key->dev->ib, &key->sgt, DMA_BIDIRECTIONAL,
				   key->cpu_is_current ? DMA_ATTR_SKIP_CPU_SYNC : 0);
	sg_free_table(&key->sgt);
}

static int rds_ib_key_register(struct rds_ib_key *key)
{
	struct ib_mr *mr = key->mr;
	struct ib_reg_wr reg = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = mr,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ |
			  IB_ACCESS_REMOTE_WRITE,
	};

	if (ib_map_mr_sg(mr, key->sgt.sgl, key->sgt.nents, NULL, PAGE_SIZE) !=
	    key->sgt.nents)
		return -EBUSY;
	mr->iova = offset_in_page(mr->iova);
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	reg.key = mr->rkey;

	key->uses++;
	key->core.cookie = rds_cookie(mr->rkey, mr->iova);
	return rds_ib_control_run(&key->dev->control, &reg.wr);
}

static void rds_ib_key_deregister(struct rds_ib_key *key)
{
	ib_dereg_mr(key->mr);
	key->mr = NULL;
	rds_ib_key_unmap(key);
}

static struct rds_ib_key *rds_ib_key_create(struct rds_ib_device *dev,
					    const struct rds_addr *addr,
					    const struct rds_pin *pin)
{
	struct rds_ib_key *key;
	int err;

	lockdep_assert_held(&dev->presence);
	if (dev->removed)
		return ERR_PTR(-ENODEV);
	err = rds_ib_control_open(&dev->control, dev->pd, addr);
	if (err)
		return ERR_PTR(err == -ENOMEM ? err : -ENODEV);
	key = rds_ib_key_alloc(dev, pin->nr_pages);
	if (IS_ERR(key))
		return key;

	err = rds_ib_key_map(key, pin) ?: rds_ib_key_register(key);
	if (err) {
		rds_ib_key_deregister(key);
		kfree(key);
		return ERR_PTR(err);
	}
	spin_lock(&dev->keys.lock);
	list_add(&key->node, &dev->keys.live);
	spin_unlock(&dev->keys.lock);
	return key;
}

static struct rds_key *rds_ib_key_bind(const struct rds_addr *addr,
				       const struct rds_pin *pin)
{
	struct rds_ib_device *dev = rds_ib_device_under(addr);
	struct rds_ib_key *key;

	if (!dev)
		return ERR_PTR(-ENODEV);

	down_read(&dev->presence);
	key = rds_ib_key_create(dev, addr, pin);
	/* The control queue pair may have been dead already. It is new now. */
	if (key == ERR_PTR(-EIO))
		key = rds_ib_key_create(dev, addr, pin);
	up_read(&dev->presence);

	if (!IS_ERR(key))
		return &key->core;
	rds_ib_device_put(dev);
	return ERR_PTR(key == ERR_PTR(-EIO) ? -EAGAIN : PTR_ERR(key));
}

static bool rds_ib_key_invalidate(struct rds_ib_key *key)
{
	struct ib_send_wr wr = {
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = key->mr->rkey,
	};

	return rds_ib_reuses_mrs(key->dev) && key->uses < RDS_IB_MAX_USES &&
	       !rds_ib_control_run(&key->dev->control, &wr);
}

static void rds_ib_key_destroy(struct rds_ib_key *key)
{
	struct rds_ib_keys *keys = &key->dev->keys;

	lockdep_assert_held(&key->dev->presence);
	spin_lock(&keys->lock);
	list_del(&key->node);
	spin_unlock(&keys->lock);

	if (key->mr && rds_ib_key_invalidate(key)) {
		rds_ib_key_unmap(key);
		if (rds_ib_key_keep_spare(keys, key))
			return;
	}
	if (key->mr)
		rds_ib_key_deregister(key);
	kfree(key);
}

static void rds_ib_key_revoke(struct rds_key *core)
{
	struct rds_ib_key *key = rds_ib_key(core);
	struct rds_ib_device *dev = key->dev;

	down_read(&dev->presence);
	rds_ib_key_destroy(key);
	up_read(&dev->presence);
	rds_ib_device_put(dev);
}

static void rds_ib_key_sync(struct rds_ib_key *key, bool for_cpu)
{
	spin_lock(&key->lock);
	if (key->mapped && !ib_uses_virt_dma(key->dev->ib)) {
		struct device *dma = key->dev->ib->dma_device;

		if (for_cpu)
			dma_sync_sgtable_for_cpu(dma, &key->sgt, DMA_BIDIRECTIONAL);
		else
			dma_sync_sgtable_for_device(dma, &key->sgt, DMA_BIDIRECTIONAL);
		key->cpu_is_current = for_cpu;
	}
	spin_unlock(&key->lock);
}

static void rds_ib_key_sync_for_cpu(struct rds_key *core)
{
	rds_ib_key_sync(rds_ib_key(core), true);
}

static void rds_ib_key_sync_for_device(struct rds_key *core)
{
	rds_ib_key_sync(rds_ib_key(core), false);
}

/* Page by page, since behind an IOMMU a segment's pages are not adjacent. */
static void rds_ib_key_sync_pages(struct rds_ib_key *key, size_t offset, size_t len)
{
	struct scatterlist *sg = key->sgt.sgl;
	size_t step;

	for (; len; len -= step, offset += step) {
		dma_addr_t dma;

		for (; offset >= sg_dma_len(sg); sg = sg_next(sg))
			offset -= sg_dma_len(sg);
		dma = sg_dma_address(sg) + offset;
		step = min_t(size_t, len, PAGE_SIZE - offset_in_page(dma));
		dma_sync_single_for_device(key->dev->ib->dma_device, dma, step,
					   DMA_BIDIRECTIONAL);
	}
}

/* No more than that, or it would undo what the adapter is writing elsewhere. */
static void rds_ib_key_sync_range(struct rds_key *core, size_t offset, size_t len)
{
	struct rds_ib_key *key = rds_ib_key(core);

	spin_lock(&key->lock);
	if (key->mapped && !ib_uses_virt_dma(key->dev->ib))
		rds_ib_key_sync_pages(key, offset, len);
	spin_unlock(&key->lock);
}

const struct rds_key_ops rds_ib_key_ops = {
	.bind = rds_ib_key_bind,
	.revoke = rds_ib_key_revoke,
	.sync_for_cpu = rds_ib_key_sync_for_cpu,
	.sync_for_device = rds_ib_key_sync_for_device,
	.sync_range_for_device = rds_ib_key_sync_range,
};

void rds_ib_keys_init(struct rds_ib_keys *keys)
{
	enum rds_ib_key_class class;

	spin_lock_init(&keys->lock);
	INIT_LIST_HEAD(&keys->live);
	for (class = 0; class < RDS_IB_KEY_CLASSES; class++)
		INIT_LIST_HEAD(&keys->spare[class]);
}

/* The adapter is going. Live keys die, but stay listed for their windows. */
void rds_ib_keys_exit(struct rds_ib_device *dev)
{
	enum rds_ib_key_class class;
	struct rds_ib_key *key;

	lockdep_assert_held_write(&dev->presence);
	list_for_each_entry(key, &dev->keys.live, node)
		rds_ib_key_deregister(key);

	for (class = 0; class < RDS_IB_KEY_CLASSES; class++) {
		while ((key = rds_ib_key_take_spare(&dev->keys, class))) {
			rds_ib_key_deregister(key);
			kfree(key);
		}
	}
}
