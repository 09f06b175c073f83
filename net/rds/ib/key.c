// SPDX-License-Identifier: GPL-2.0
/* A domain's keys. Each is a fast-registration MR over exactly the bytes of one window.
 *
 * To create a key, we take a spare MR or allocate one, map the window's pages for DMA, and register
 * the MR under a new rkey. ib/register.c posts that work request and waits for it.
 *
 * There are two ways to revoke a key. A local invalidation is quick, and leaves the MR to be
 * reused. Deregistering the MR is slower but needs no queue pair, so it is used after any error. It
 * is also the only safe way on some adapters: see rds_ib_can_invalidate(). The pages are unmapped
 * afterwards.
 *
 * A cookie can outlive its key, the adapter and even this boot, and must then open nothing. But the
 * driver chooses the upper 24 bits of an rkey. It may hand them out again at once, and it starts
 * over on a new device. That leaves us the low byte, and the 32-bit address (the iova) by which the
 * peer reaches the MR. Both start at random, and a stale cookie has to match both. For one-page
 * windows on 4 KiB pages, the odds of that are 1 in 2^28 even if the driver's bits are the same.
 *
 * When a domain is removed, all its MRs are deregistered at once. The structs of live keys remain
 * until their windows revoke them.
 */
#include <linux/hash.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/rds_ext.h>

#include "ib/device.h"
#include "ib/dma.h"
#include "ib/driver.h"
#include "ib/key.h"
#include "ib/register.h"

/* Between two uses, an MR waits behind at least this many others, so that its rkeys recur slowly.
 */
#define RDS_IB_MIN_SPARE	64
/* The spare MRs of each size, divided among the shards. Any shard may keep 2 * RDS_IB_MIN_SPARE. */
#define RDS_IB_MAX_SPARE	1024
/* Each shard that is used costs a queue pair. */
#define RDS_IB_MAX_SHARDS	64U
/* Enough to try a control queue pair that had already failed, then a new one, and then a link. */
#define RDS_IB_KEY_ATTEMPTS	3

static int rds_ib_reuse_mrs = -1;
module_param_named(reuse_mrs, rds_ib_reuse_mrs, int, 0444);
MODULE_PARM_DESC(reuse_mrs,
		 "Revoke keys by invalidation and reuse their MRs: 0, 1, or -1 where that is safe (default)");

/**
 * struct rds_ib_key - an MR, and the memory that is registered in it
 * @core: the core's part of the key
 * @domain: the domain; the key holds a reference while a window owns it
 * @shard: the shard that the MR belongs to
 * @live_node: the entry in a shard's tree of live keys
 * @spare_node: the entry in a spare list of @shard
 * @class: the size class of the MR
 * @access: the RDS_ACCESS_* rights; constant while the key is live
 * @len: the length of the window; constant while the key is live
 * @page_addr: the remote address of the MR's first page
 * @mr: the MR, or NULL once it has been deregistered
 * @dma: the DMA mapping of the window
 *
 * A window owns the key from bind to revoke. After that it is freed, or goes on a spare list. @mr
 * and @dma change only under the domain's removal_sem.
 */
struct rds_ib_key {
	struct rds_key core;
	struct rds_ib_domain *domain;
	struct rds_ib_key_shard *shard;
	struct rb_node live_node;
	struct list_head spare_node;
	enum rds_ib_key_class class;
	u32 access;
	size_t len;
	u32 page_addr;
	struct ib_mr *mr;
	struct rds_ib_dma dma;
};

static struct rds_ib_key *rds_ib_key(struct rds_key *core)
{
	return container_of(core, struct rds_ib_key, core);
}

static u32 rds_ib_key_rkey(const struct rb_node *live_node)
{
	return rds_cookie_key(rb_entry(live_node, struct rds_ib_key, live_node)->core.cookie);
}

static bool rds_ib_key_less(struct rb_node *a, const struct rb_node *b)
{
	return rds_ib_key_rkey(a) < rds_ib_key_rkey(b);
}

static int rds_ib_key_compare(const void *wanted, const struct rb_node *node)
{
	u32 rkey = *(const u32 *)wanted;

	if (rkey < rds_ib_key_rkey(node))
		return -1;
	return rkey > rds_ib_key_rkey(node);
}

static struct rds_ib_key_shard *rds_ib_shard_of_rkey(const struct rds_ib_keys *keys, u32 rkey)
{
	return &keys->shards[reciprocal_scale(hash_32(rkey, 32), keys->nr_shards)];
}

/* Adds @key to the tree of live keys, or removes it. */
static void rds_ib_key_list(struct rds_ib_key *key, bool live)
{
	struct rds_ib_key_shard *shard;

	shard = rds_ib_shard_of_rkey(&key->domain->keys, rds_cookie_key(key->core.cookie));
	spin_lock(&shard->lock);
	if (live)
		rb_add(&key->live_node, &shard->live, rds_ib_key_less);
	else
		rb_erase(&key->live_node, &shard->live);
	spin_unlock(&shard->lock);
}

static bool rds_ib_reuses_mrs(const struct rds_ib_domain *domain, enum rds_ib_key_class class)
{
	if (class == RDS_IB_KEY_OVERSIZE)
		return false;
	if (rds_ib_reuse_mrs >= 0)
		return rds_ib_reuse_mrs;
	return rds_ib_can_invalidate(domain->ib);
}

/* Takes the oldest spare key of @class, unless the shard has no more than @reserve of them. */
static struct rds_ib_key *rds_ib_key_get_spare(struct rds_ib_key_shard *shard,
					       enum rds_ib_key_class class, unsigned int reserve)
{
	struct rds_ib_key *key = NULL;

	spin_lock(&shard->lock);
	if (shard->nr_spare[class] > reserve) {
		key = list_first_entry(&shard->spare[class], struct rds_ib_key, spare_node);
		list_del(&key->spare_node);
		shard->nr_spare[class]--;
	}
	spin_unlock(&shard->lock);
	return key;
}

/* Returns false if the spare list is full, in which case the caller still owns @key. */
static bool rds_ib_key_put_spare(struct rds_ib_key *key)
{
	unsigned int quota = RDS_IB_MAX_SPARE / key->domain->keys.nr_shards;
	struct rds_ib_key_shard *shard = key->shard;
	bool has_room;

	spin_lock(&shard->lock);
	has_room = shard->nr_spare[key->class] < max(quota, 2U * RDS_IB_MIN_SPARE);
	if (has_room) {
		list_add_tail(&key->spare_node, &shard->spare[key->class]);
		shard->nr_spare[key->class]++;
	}
	spin_unlock(&shard->lock);
	return has_room;
}

static enum rds_ib_key_class rds_ib_key_class(unsigned long nr_pages)
{
	if (nr_pages > RDS_IB_LARGE_PAGES)
		return RDS_IB_KEY_OVERSIZE;
	if (nr_pages > RDS_IB_SMALL_PAGES)
		return RDS_IB_KEY_LARGE;
	return RDS_IB_KEY_SMALL;
}

static unsigned int rds_ib_key_class_pages(enum rds_ib_key_class class)
{
	return class == RDS_IB_KEY_SMALL ? RDS_IB_SMALL_PAGES : RDS_IB_LARGE_PAGES;
}

static struct rds_ib_key *rds_ib_key_alloc(struct rds_ib_domain *domain,
					   struct rds_ib_key_shard *shard,
					   enum rds_ib_key_class class, unsigned int nr_pages)
{
	struct rds_ib_key *key = kzalloc_obj(*key);
	struct ib_mr *mr;

	if (!key)
		return ERR_PTR(-ENOMEM);
	mr = ib_alloc_mr(domain->pd, IB_MR_TYPE_MEM_REG,
			 nr_pages * (PAGE_SIZE / rds_ib_mr_page_size(domain->ib)));
	if (IS_ERR(mr)) {
		kfree(key);
		return ERR_PTR(-EAGAIN);
	}
	/* The driver may return the rkey that was last deregistered, so vary the low byte. */
	ib_update_fast_reg_key(mr, atomic_inc_return(&domain->keys.next_byte));
	key->core.ops = &rds_ib_key_ops;
	key->domain = domain;
	key->shard = shard;
	key->class = class;
	key->mr = mr;
	key->page_addr = get_random_u32() & PAGE_MASK;
	rds_ib_dma_init(&key->dma, domain->ib);
	return key;
}

static struct rds_ib_key *rds_ib_key_obtain(struct rds_ib_domain *domain,
					    struct rds_ib_key_shard *shard,
					    const struct rds_span *span)
{
	u32 max_pages = rds_ib_mr_max_pages(domain->ib);
	unsigned long nr_pages = rds_span_pages(span);
	enum rds_ib_key_class class = rds_ib_key_class(nr_pages);
	struct rds_ib_key *key;

	if (nr_pages > max_pages || span->len > domain->ib->attrs.max_mr_size)
		return ERR_PTR(-EMSGSIZE);
	if (!rds_ib_reuses_mrs(domain, class))
		return rds_ib_key_alloc(domain, shard, class, nr_pages);

	nr_pages = min(max_pages, rds_ib_key_class_pages(class));
	key = rds_ib_key_get_spare(shard, class, RDS_IB_MIN_SPARE);
	if (key)
		return key;
	return rds_ib_key_alloc(domain, shard, class, nr_pages);
}

/* Gives the MR its next rkey. The rkeys repeat after 256 uses, so the MR then moves past every
 * address that it has had. No cookie recurs until the addresses wrap, which takes a large MR about
 * a million uses.
 */
static void rds_ib_key_advance(struct rds_ib_key *key)
{
	u8 byte = ib_inc_rkey(key->mr->rkey);

	ib_update_fast_reg_key(key->mr, byte);
	if (!byte)
		key->page_addr += rds_ib_key_class_pages(key->class) * PAGE_SIZE;
}

/* A key that allows only atomics gives the adapter no rights, because the CPU runs atomics. It
 * still gets an MR, so that no other key can have the same rkey.
 */
static int rds_ib_key_register(struct rds_ib_key *key, const struct rds_key_spec *spec)
{
	struct ib_mr *mr = key->mr;
	struct ib_reg_wr reg = { .wr.opcode = IB_WR_REG_MR, .mr = mr };
	int err;

	if (spec->access & RDS_ACCESS_READ)
		reg.access |= IB_ACCESS_REMOTE_READ;
	if (spec->access & RDS_ACCESS_WRITE)
		reg.access |= IB_ACCESS_REMOTE_WRITE | IB_ACCESS_LOCAL_WRITE;
	err = rds_ib_dma_fill_mr(&key->dma, mr);
	if (err)
		return err;
	rds_ib_key_advance(key);
	/* Adapters take the offset into the first page from the address. */
	mr->iova = key->page_addr | spec->span.offset;
	reg.key = mr->rkey;

	key->core.cookie = rds_cookie(mr->rkey, mr->iova);
	return rds_ib_register(key->domain, &key->shard->control, spec->addr, &reg.wr);
}

static void rds_ib_key_unmap(struct rds_ib_key *key)
{
	rds_ib_dma_unmap(&key->dma, !READ_ONCE(key->core.cpu_is_current));
}

/* Deregistration fails only if the firmware is stuck. The key may then still work, so its pages are
 * leaked rather than given to another user.
 */
static void rds_ib_key_deregister(struct rds_ib_key *key)
{
	int err = ib_dereg_mr(key->mr);

	key->mr = NULL;
	if (err) {
		ibdev_err_ratelimited(key->domain->ib,
				      "RDS cannot revoke a key: error %d. Reset the adapter\n",
				      err);
		rds_ib_dma_abandon(&key->dma);
	}
	rds_ib_key_unmap(key);
}

static struct rds_ib_key *rds_ib_key_create(struct rds_ib_domain *domain,
					    struct rds_ib_key_shard *shard,
					    const struct rds_key_spec *spec)
{
	struct rds_ib_key *key;
	int err;

	lockdep_assert_held(&domain->removal_sem);
	if (domain->removed)
		return ERR_PTR(-ENODEV);
	key = rds_ib_key_obtain(domain, shard, &spec->span);
	if (IS_ERR(key))
		return key;

	/* On failure no peer has had the key, so unmapping must not sync for the CPU. */
	key->core.cpu_is_current = true;
	err = rds_ib_dma_map(&key->dma, &spec->span, spec->access & RDS_ACCESS_WRITE);
	if (err)
		goto deregister;
	err = rds_ib_key_register(key, spec);
	if (err)
		goto deregister;

	key->core.cpu_is_current = false;
	key->access = spec->access;
	key->len = spec->span.len;
	rds_ib_key_list(key, true);
	return key;

deregister:
	rds_ib_key_deregister(key);
	kfree(key);
	return ERR_PTR(err);
}

/**
 * rds_ib_key_bind_in() - create a live key in a domain
 * @domain: the domain, to which the new key takes a reference of its own
 * @spec: the memory and the rights
 *
 * Context: May sleep.
 * Return: the key, or an ERR_PTR(): -ENODEV if the domain or the address has gone; -EMSGSIZE if the
 * memory is too large for an MR; -EAGAIN if no MR could be allocated or registered; -EBUSY if the
 * memory could not be mapped; -EINTR if the caller was killed; or -ENOMEM.
 */
struct rds_key *rds_ib_key_bind_in(struct rds_ib_domain *domain, const struct rds_key_spec *spec)
{
	struct rds_ib_keys *keys = &domain->keys;
	struct rds_ib_key_shard *shard = &keys->shards[raw_smp_processor_id() % keys->nr_shards];
	struct rds_ib_key *key;
	unsigned int attempt;

	percpu_down_read(&domain->removal_sem);
	for (attempt = 0; attempt < RDS_IB_KEY_ATTEMPTS; attempt++) {
		key = rds_ib_key_create(domain, shard, spec);
		if (key != ERR_PTR(-EIO) || fatal_signal_pending(current))
			break;
	}
	percpu_up_read(&domain->removal_sem);

	if (key == ERR_PTR(-EIO))
		return ERR_PTR(-EAGAIN);
	if (IS_ERR(key))
		return ERR_CAST(key);
	kref_get(&domain->refs);
	return &key->core;
}

static struct rds_key *rds_ib_key_bind(const struct rds_key_spec *spec)
{
	struct rds_ib_domain *domain;
	struct rds_key *key;

	domain = rds_ib_domain_get_by_addr(spec->net, spec->addr, spec->zone);
	if (IS_ERR(domain))
		return ERR_CAST(domain);
	key = rds_ib_key_bind_in(domain, spec);
	rds_ib_domain_put(domain);
	return key;
}

/* One of the MR's pages is not counted, so that the length fits at any alignment. */
static s64 rds_ib_key_max_len(struct net *net, const struct rds_addr *addr)
{
	struct rds_ib_domain *domain = rds_ib_domain_get_by_addr(net, addr, NULL);
	u64 len = 0;

	if (IS_ERR(domain))
		return PTR_ERR(domain) == -ENOMEM ? -ENOMEM : 0;
	percpu_down_read(&domain->removal_sem);
	if (!domain->removed)
		len = min((rds_ib_mr_max_pages(domain->ib) - 1ULL) * PAGE_SIZE,
			  domain->ib->attrs.max_mr_size);
	percpu_up_read(&domain->removal_sem);
	rds_ib_domain_put(domain);
	return len;
}

/* Returns true if the key has been invalidated, and false if its MR must be deregistered instead.
 */
static bool rds_ib_key_invalidate(struct rds_ib_key *key)
{
	struct ib_send_wr wr = {
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = key->mr->rkey,
	};

	if (!rds_ib_reuses_mrs(key->domain, key->class))
		return false;
	return rds_ib_control_run(&key->shard->control, &wr) == 0;
}

static void rds_ib_key_destroy(struct rds_ib_key *key)
{
	lockdep_assert_held(&key->domain->removal_sem);
	rds_ib_key_list(key, false);

	/* Removing the domain has already deregistered the MR. */
	if (!key->mr) {
		kfree(key);
		return;
	}

	if (rds_ib_key_invalidate(key)) {
		rds_ib_key_unmap(key);
		if (rds_ib_key_put_spare(key))
			return;
	}
	rds_ib_key_deregister(key);
	kfree(key);
}

static void rds_ib_key_revoke(struct rds_key *core)
{
	struct rds_ib_key *key = rds_ib_key(core);
	struct rds_ib_domain *domain = key->domain;

	percpu_down_read(&domain->removal_sem);
	rds_ib_key_destroy(key);
	percpu_up_read(&domain->removal_sem);
	rds_ib_domain_put(domain);
}

static void rds_ib_key_sync(struct rds_key *core, size_t offset, size_t len, enum rds_side side)
{
	rds_ib_dma_sync(&rds_ib_key(core)->dma, offset, len, side);
}

const struct rds_key_ops rds_ib_key_ops = {
	.bind = rds_ib_key_bind,
	.max_len = rds_ib_key_max_len,
	.revoke = rds_ib_key_revoke,
	.sync = rds_ib_key_sync,
};

static bool rds_ib_key_allows(const struct rds_ib_key *key, const struct rds_operation *op)
{
	u64 offset = op->addr - rds_cookie_base(key->core.cookie);

	return (key->access & rds_operation_access(op)) && offset < key->len &&
	       op->len <= key->len - offset;
}

/* Tests whether the adapter would allow @op at present, if it were posted on a link of the domain.
 */
bool rds_ib_keys_allow(struct rds_ib_keys *keys, const struct rds_operation *op)
{
	struct rds_ib_key_shard *shard = rds_ib_shard_of_rkey(keys, op->key);
	struct rb_node *node;
	bool allowed;

	spin_lock(&shard->lock);
	node = rb_find(&op->key, &shard->live, rds_ib_key_compare);
	allowed = node && rds_ib_key_allows(rb_entry(node, struct rds_ib_key, live_node), op);
	spin_unlock(&shard->lock);
	return allowed;
}

int rds_ib_keys_init(struct rds_ib_keys *keys)
{
	struct rds_ib_key_shard *shard;
	enum rds_ib_key_class class;

	atomic_set(&keys->next_byte, get_random_u32());
	keys->nr_shards = min_t(unsigned int, nr_cpu_ids, RDS_IB_MAX_SHARDS);
	keys->shards = kvzalloc_objs(*keys->shards, keys->nr_shards);
	if (!keys->shards)
		return -ENOMEM;

	for (shard = keys->shards; shard < keys->shards + keys->nr_shards; shard++) {
		rds_ib_control_init(&shard->control, shard - keys->shards);
		spin_lock_init(&shard->lock);
		for (class = 0; class < RDS_IB_KEY_CLASSES; class++)
			INIT_LIST_HEAD(&shard->spare[class]);
	}
	return 0;
}

static void rds_ib_shard_deregister(struct rds_ib_key_shard *shard)
{
	enum rds_ib_key_class class;
	struct rds_ib_key *key, *next;

	rbtree_postorder_for_each_entry_safe(key, next, &shard->live, live_node)
		rds_ib_key_deregister(key);

	for (class = 0; class < RDS_IB_KEY_CLASSES; class++) {
		while ((key = rds_ib_key_get_spare(shard, class, 0))) {
			rds_ib_key_deregister(key);
			kfree(key);
		}
	}
}

/* Deregisters every MR of a domain that is being removed. Live keys stop working, but stay in their
 * trees until their windows revoke them.
 */
void rds_ib_keys_exit(struct rds_ib_domain *domain)
{
	unsigned int i;

	lockdep_assert_held_write(&domain->removal_sem);
	for (i = 0; i < domain->keys.nr_shards; i++)
		rds_ib_shard_deregister(&domain->keys.shards[i]);
}

void rds_ib_keys_close_controls(struct rds_ib_keys *keys)
{
	unsigned int i;

	for (i = 0; i < keys->nr_shards; i++)
		rds_ib_control_exit(&keys->shards[i].control);
}
