// SPDX-License-Identifier: GPL-2.0
/* Injects faults into the calls that register memory, bind windows, and start RDMA operations. */
#include "lib/atomic.h"
#include "lib/fault_send.h"

/* Registrations and regions */

static uint64_t handle;

/* The arguments of the next setsockopt(). */
static struct {
	int name;
	const void *value;
	socklen_t len;
} option;

static long make_set(void)
{
	return set_raw(a.fd, option.name, option.value, option.len);
}

static void sweep_option(int name, const void *value, socklen_t len, struct call call)
{
	option.name = name;
	option.value = value;
	option.len = len;
	call.make = make_set;
	sweep(call);
}

static void expect_dead(uint64_t key)
{
	CHECK(reach(&b, READ, key, 0, inbox, SPAN) == RDS_RDMA_REMOTE_ERROR);
}

static struct rds_free_mr_args key_to_free;

static void prepare_key(void)
{
	cookie = region_get(&a, memory, SPAN, 0);
	key_to_free.cookie = cookie;
}

static void expect_key_live(void)
{
	expect_key(cookie);
}

static void expect_key_dead(void)
{
	expect_dead(cookie);
}

static void expect_region(void)
{
	cookie = window_over(&a, handle, 0, SPAN);
	expect_new_key();
	must(pool_free(&a, handle));
}

static struct rds_region_free_args region_to_free;

static void prepare_region(void)
{
	region_to_free.handle = pool_add(&a, memory, SPAN, RDS_ACCESS_ALL);
}

static void expect_region_gone(void)
{
	CHECK(error_of(pool_free(&a, region_to_free.handle)) == ENOENT);
}

static void register_memory(void)
{
	struct rds_get_mr_args get = region_args(memory, SPAN, 0, &cookie);
	struct rds_get_mr_for_dest_args for_dest = {
		.vec = get.vec,
		.cookie_addr = get.cookie_addr,
	};
	struct rds_region_add_args add = { get.vec.addr, SPAN, (uintptr_t)&handle, RDS_ACCESS_ALL };
	struct rds_region_share_args share = { .fd = b.fd, .handle_addr = add.handle_addr };

	sweep_option(RDS_GET_MR, &get, sizeof(get),
		     keyed((struct call){ "GET_MR", .expect_all = expect_new_key }));
	sweep_option(RDS_GET_MR_FOR_DEST, &for_dest, sizeof(for_dest),
		     keyed((struct call){ "GET_MR_FOR_DEST", .expect_all = expect_new_key }));
	sweep_option(RDS_FREE_MR, &key_to_free, sizeof(key_to_free),
		     (struct call){ "FREE_MR", prepare_key, NULL, expect_key_live,
				    .expect_all = expect_key_dead });
	sweep_option(RDS_REGION_ADD, &add, sizeof(add),
		     (struct call){ "REGION_ADD", .expect_all = expect_region });
	sweep_option(RDS_REGION_FREE, &region_to_free, sizeof(region_to_free),
		     (struct call){ "REGION_FREE", prepare_region,
				    .expect_all = expect_region_gone });

	share.handle = pool_add(&b, memory, SPAN, RDS_ACCESS_ALL);
	sweep_option(RDS_REGION_SHARE, &share, sizeof(share),
		     (struct call){ "REGION_SHARE", .expect_all = expect_region });
	/* A handle left on a would keep the region, and its charge. */
	must(pool_free(&b, share.handle));
	CHECK(pages_uncharged() == ALLOWANCE);
}

/* Windows */

static uint64_t pool, old_cookie;
static struct rds_window_args window;

static void prepare_window(void)
{
	window = window_of(pool, 0, SPAN, RDS_ACCESS_ALL);
	window.cookie_addr = (uintptr_t)&cookie;
	cookie = 0;
	old_cookie = 0;
}

static void prepare_rebind(void)
{
	prepare_window();
	old_cookie = window_over(&a, pool, 0, SPAN);
	cookie = old_cookie;
	window.old_cookie = old_cookie;
	window.flags |= RDS_RDMA_NOTIFY_ME | RDS_RDMA_FENCE;
	window.user_token = seed;
}

static void prepare_unbind(void)
{
	prepare_rebind();
	window.length = 0;
}

static void compose_rebind(void)
{
	prepare_rebind();
	compose_reported();
	control_add(&message.control, RDS_CMSG_WINDOW_BIND, &window, sizeof(window));
}

static void expect_old_window(void)
{
	CHECK(!is_ready(&a, POLLIN));
	if (old_cookie)
		expect_key(old_cookie);
	CHECK(has_nothing(&b));
}

static void expect_unbound(void)
{
	CHECK(transfer_status(&a, seed) == RDS_RDMA_SUCCESS);
	expect_dead(old_cookie);
}

static void expect_rebound(void)
{
	expect_unbound();
	expect_new_key();
}

static void expect_rebound_by_message(void)
{
	CHECK(take_message() == cookie);
	CHECK(transfer_status(&a, seed) == RDS_RDMA_SUCCESS);
	expect_rebound();
}

static struct call binding(const char *name, void (*prepare)(void), void (*expect_all)(void))
{
	return (struct call){ name, prepare, make_send, expect_old_window, expect_all,
			      .makes_key = true };
}

static void bind_windows(void)
{
	struct call by_message = binding("by message", compose_rebind, expect_rebound_by_message);
	struct rds_sync_range range = { .length = SPAN };
	struct rds_sync_args sync = { (uintptr_t)&range, 1, RDS_SYNC_FOR_DEVICE };

	pool = pool_add(&a, memory, SPAN, RDS_ACCESS_ALL);
	by_message.error = ENOBUFS;
	sweep_option(RDS_WINDOW_BIND, &window, sizeof(window),
		     binding("bind", prepare_window, expect_new_key));
	sweep_option(RDS_WINDOW_BIND, &window, sizeof(window),
		     binding("rebind", prepare_rebind, expect_rebound));
	sweep(by_message);
	sweep_option(RDS_WINDOW_BIND, &window, sizeof(window),
		     binding("unbind", prepare_unbind, expect_unbound));

	cookie = window_over(&a, pool, 0, SPAN);
	range.cookie = cookie;
	sweep_option(RDS_SYNC, &sync, sizeof(sync),
		     (struct call){ "SYNC", .expect_all = expect_key_live });
	must(window_unbind(&a, cookie));
	/* A window that was left behind would make it busy. */
	CHECK(!pool_free(&a, pool));
}

/* Transfers and atomics */

#define WORD 40

/* The cookie of @remote, which @b has registered. */
static uint64_t exported;

static void compose_transfer(uint64_t direction)
{
	struct transfer transfer = transfer_of(direction | RDS_RDMA_NOTIFY_ME, exported,
					       memory, SPAN);

	compose(SMALL);
	pattern_fill(direction == WRITE ? memory : remote, SPAN, seed);
	memset(direction == WRITE ? remote : memory, 0, SPAN);
	transfer.token = seed;
	control_add_transfer(&message.control, transfer);
}

static void compose_write(void)
{
	compose_transfer(WRITE);
}

static void compose_read(void)
{
	compose_transfer(READ);
}

static void expect_no_transfer(void)
{
	expect_silence();
	CHECK(is_zero(memory, SPAN) || is_zero(remote, SPAN));
}

static void expect_transfer(void)
{
	expect_status_and_message();
	CHECK(has_pattern(memory, SPAN, seed) && has_pattern(remote, SPAN, seed));
}

static struct call transferring(const char *name, void (*prepare)(void))
{
	struct call call = sending(name, prepare, expect_transfer);

	call.expect_nothing = expect_no_transfer;
	return call;
}

/* Each turns WORD into WORD + 1. */
static struct atomic next_atomic;

static void compose_atomic(void)
{
	compose(SMALL);
	*(uint64_t *)remote = WORD;
	*(uint64_t *)memory = 0;
	next_atomic.args.flags = RDS_RDMA_NOTIFY_ME;
	next_atomic.args.user_token = seed;
	control_add_atomic(&message.control, next_atomic);
}

static void expect_no_atomic(void)
{
	expect_silence();
	CHECK(*(uint64_t *)remote == WORD && !*(uint64_t *)memory);
}

static void expect_atomic(void)
{
	expect_status_and_message();
	CHECK(*(uint64_t *)remote == WORD + 1 && *(uint64_t *)memory == WORD);
}

static void sweep_atomic(const char *name, struct atomic atomic)
{
	struct call call = sending(name, compose_atomic, expect_atomic);

	next_atomic = atomic;
	call.expect_nothing = expect_no_atomic;
	sweep(call);
}

static void send_operations(void)
{
	struct atomic add, swap;

	exported = region_get(&b, remote, SPAN, 0);
	add = atomic_add(exported, (uint64_t *)memory, 1);
	swap = atomic_swap(exported, (uint64_t *)memory, WORD, WORD + 1);
	sweep(transferring("WRITE", compose_write));
	sweep(transferring("READ", compose_read));
	sweep_atomic("FADD", add);
	sweep_atomic("CSWP", swap);
	sweep_atomic("MASKED_FADD", add_masked(add, 1ULL << 31));
	sweep_atomic("MASKED_CSWP", swap_masked(swap, 0xff, 0xff));
}

TEST_F(faulty, memory_and_operations)
{
	register_memory();
	bind_windows();
	send_operations();
}

TEST_HARNESS_MAIN
