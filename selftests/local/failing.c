// SPDX-License-Identifier: GPL-2.0
/*
 * Each call, with its first allocation or user copy failing, then its second, and so on.
 * It must succeed whole, or fail and leave nothing, so that it can be made again.
 */
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "lib/atomic.h"
#include "lib/fault.h"
#include "lib/pooled.h"
#include "lib/zerocopy.h"

#include <linux/capability.h>
#include <linux/ipv6.h>

#define SMALL 100
/* Takes chunks of three sizes. */
#define LARGE (41 * KIB)
#define SPAN (2 * PAGE)
#define WORD 40
/* What a rebind needs, so that one key that stays charged is missed. */
#define KEY_SHARE 2
#define MOST_FAULTS 500

struct call {
	const char *name;
	void (*prepare)(void);
	long (*make)(void);		/* one system call, and nothing else */
	void (*expect_nothing)(void);	/* after a failure */
	void (*expect_all)(void);	/* after a success; releases what the call made */
	int error;			/* what it may give besides ENOMEM and EFAULT */
	bool makes_key;
	bool may_need_nothing;
};

/* The calls are a's. */
static struct sock a, b, spare;
static char *payload, *inbox, *memory, *remote;
static uint64_t pool, lent, cookie, old_cookie, handle, seed;

static struct {
	size_t len;
	int flags;
	struct control control;
} message;

static struct {
	int name;
	const void *value;
	socklen_t len;
	long result;
} option;

static char progress[128];

#define CHECK(condition)						\
	do {								\
		if (!(condition))					\
			fail("%s: not true: %s", progress, #condition);	\
	} while (0)

static bool is_documented(const struct call *call, int error)
{
	if (call->makes_key && a.transport == RDS_TRANS_IB && (error == EAGAIN || error == EBUSY))
		return true;
	return error == ENOMEM || error == EFAULT || error == call->error;
}

static void prepare(const struct call *call)
{
	/* A range that is still pinned would need fewer allocations. */
	pin_cache_drop(&a);
	seed++;
	if (call->prepare)
		call->prepare();
}

/* Returns whether the call got as far as the fault. With @nth 0 there is none. */
static bool attempt(const struct call *call, unsigned int nth)
{
	uint64_t stored;
	bool injected;
	int error;

	snprintf(progress, sizeof(progress), "%s, fault %u", call->name, nth);
	prepare(call);
	stored = cookie;
	fault_arm(nth);
	error = error_of(call->make());
	injected = fault_disarm() && nth;

	if (error && !(injected && is_documented(call, error)))
		fail("%s: %s", progress, strerror(error));
	CHECK(!error || cookie == stored);
	if (error && call->expect_nothing)
		call->expect_nothing();
	if (error && call->make() < 0)
		fail("%s: the call failed again: %m", progress);
	call->expect_all();
	return injected;
}

static long pins_held(void)
{
	pin_cache_drop(&a);
	pin_cache_drop(&b);
	return pinned_pages();
}

static int pages_uncharged(void)
{
	static char *range;
	int count = ALLOWANCE;
	uint64_t probe;

	range = range ?: pages(ALLOWANCE * PAGE);
	while (pool_try(&a, range, count * PAGE, RDS_ACCESS_ALL, &probe))
		CHECK(errno == ENOMEM && --count);
	must(pool_free(&a, probe));
	return count;
}

static void try_each_fault(struct call call)
{
	unsigned int nth = 1;

	/* Or this program's own page faults would use some faults up. */
	attempt(&call, 0);
	while (attempt(&call, nth))
		CHECK(++nth < MOST_FAULTS);
	CHECK(nth > 1 || call.may_need_nothing);
}

/* For a call that handles memory. A key or a handle that it left behind shows by its pins. */
static void sweep(struct call call)
{
	int uncharged = pages_uncharged();
	long pins = pins_held();

	try_each_fault(call);
	wait_until(pins_held() == pins);
	wait_until(pages_uncharged() == uncharged);
}

static long make_socket(void)
{
	spare.fd = socket(PF_RDS, SOCK_SEQPACKET, 0);
	return spare.fd;
}

static void expect_no_new_socket(void)
{
	size_t here = addr_equal(addr_at(a.name, 0), addr_at(b.name, 0)) ? 2 : 1;

	/* One more is the socket that asks. */
	CHECK(info_count(RDS6_INFO_SOCKETS) == here + 1);
}

static void expect_spare_bound(void)
{
	spare.to = b.name;
	CHECK(get_option(spare.fd, SOL_RDS, SO_RDS_TRANSPORT) == a.transport);
	expect_no_trace(&spare, &b);
	sock_close(&spare);
}

/* Only TCP has to be asked for. Elsewhere, a failure must not change the choice. */
static void preset_spare(void)
{
	if (a.transport == RDS_TRANS_TCP)
		must(set_option(spare.fd, SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_TCP));
}

static long make_bind(void)
{
	return bind_to(spare.fd, addr_at(a.name, 0));
}

static void expect_socket(void)
{
	preset_spare();
	must(make_bind());
	expect_spare_bound();
}

static void prepare_bind(void)
{
	spare.fd = sock_unbound();
	preset_spare();
}

static void expect_spare_unbound(void)
{
	spare.to = b.name;
	CHECK(error_of(send_bytes(&spare, "", 0, 0)) == ENOTCONN);
}

static void prepare_connect(void)
{
	prepare_bind();
	must(make_bind());
}

static long make_connect(void)
{
	return connect_to(spare.fd, b.name);
}

static void expect_unconnected(void)
{
	CHECK(error_of(send(spare.fd, "", 0, 0)) == ENOTCONN);
}

static void expect_connected(void)
{
	must(send(spare.fd, "connected", 9, 0));
	hear(&b, "connected");
	sock_close(&spare);
}

static void prepare_close(void)
{
	prepare_connect();
	spare.name = name_of(spare.fd);
	spare.to = spare.name;
	spare.transport = a.transport;
	region_get(&spare, memory, SPAN, 0);
	window_over(&spare, pool_add(&spare, memory, SPAN, RDS_ACCESS_ALL), 0, SPAN);
	say(&spare, "unread");
}

static long make_close(void)
{
	return close(spare.fd);
}

static void expect_port_free(void)
{
	spare = sock_like(&spare);
	CHECK(has_nothing(&spare));
	sock_close(&spare);
}

static void compose(size_t len)
{
	memset(&message, 0, sizeof(message));
	message.len = len;
	pattern_fill(payload, len, seed);
}

static void compose_small(void)
{
	compose(SMALL);
}

static void compose_large(void)
{
	compose(LARGE);
}

static long make_send(void)
{
	long sent = send_with(&a, payload, message.len, &message.control, message.flags);

	CHECK(sent < 0 || sent == (long)message.len);
	return sent;
}

static void expect_silence(void)
{
	expect_no_trace(&a, &b);
	CHECK(!is_ready(&a, POLLIN));
}

/* Returns the cookie that came with it. */
static uint64_t take_message(void)
{
	struct received got = receive(&b, inbox, LARGE, 0);

	CHECK(got.len == (ssize_t)message.len && has_pattern(inbox, message.len, seed));
	return got.cookie;
}

static void expect_message(void)
{
	CHECK(!take_message());
	CHECK(has_nothing(&b) && !is_ready(&a, POLLIN));
}

/* The socket layer says ENOBUFS when it has no memory for the control messages. */
static struct call sending(const char *name, void (*prepare)(void), void (*expect_all)(void))
{
	return (struct call){ name, prepare, make_send, expect_silence, expect_all,
			      .error = ENOBUFS };
}

static struct call keyed(struct call call)
{
	call.makes_key = true;
	return call;
}

static void compose_reported(void)
{
	compose(SMALL);
	control_add_report(&message.control, seed);
}

static void expect_status_and_message(void)
{
	CHECK(transfer_status(&a, seed) == RDS_RDMA_SUCCESS);
	expect_message();
}

static void compose_zerocopy(void)
{
	uint32_t number = seed;

	compose(SPAN);
	message.flags = MSG_ZEROCOPY;
	control_add(&message.control, RDS_CMSG_ZCOPY_COOKIE, &number, sizeof(number));
}

static void expect_completion_and_message(void)
{
	zerocopy_wait(&a, seed, 1);
	expect_message();
}

static struct cable cable;

/* A new address is a new peer, and much quicker to make than a namespace. */
static void compose_for_new_peer(void)
{
	struct in6_ifreq request = { .ifr6_prefixlen = 64, .ifr6_ifindex = cable.high.ifindex };
	int fd;

	netns_enter(cable.high.netns);
	cable.high.addr.v6.sin6_addr.s6_addr[8]++;
	request.ifr6_addr = cable.high.addr.v6.sin6_addr;
	fd = must(socket(AF_INET6, SOCK_DGRAM, 0));
	must(ioctl(fd, SIOCSIFADDR, &request));
	/* It is tentative for a moment. */
	wait_until(!bind_to(fd, cable.high.addr));
	close(fd);
	cable_open_ends(&cable, &a, &b);
	compose(SMALL);
}

static void expect_key(uint64_t key)
{
	pattern_fill(memory, SPAN, seed);
	CHECK(reach(&b, READ, key, 0, inbox, SPAN) == RDS_RDMA_SUCCESS);
	CHECK(has_pattern(inbox, SPAN, seed));
}

static void expect_dead(uint64_t key)
{
	CHECK(reach(&b, READ, key, 0, inbox, SPAN) == RDS_RDMA_REMOTE_ERROR);
}

static void expect_new_key(void)
{
	expect_key(cookie);
	must(region_free(&a, cookie, RDS_RDMA_INVALIDATE));
}

static void expect_key_in_message(void)
{
	CHECK(take_message() == cookie);
	expect_new_key();
}

static void compose_dest(void)
{
	compose(SMALL);
	cookie = region_get(&a, memory, SPAN, 0);
	control_add(&message.control, RDS_CMSG_RDMA_DEST, &cookie, sizeof(cookie));
}

/* The report is allocated last, so that there is a key to take back. */
static void compose_map(void)
{
	struct rds_get_mr_args args = region_args(memory, SPAN, 0, &cookie);

	compose_reported();
	control_add(&message.control, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
}

static void expect_mapped(void)
{
	CHECK(transfer_status(&a, seed) == RDS_RDMA_SUCCESS);
	expect_key_in_message();
}

static void compose_transfer(uint64_t direction)
{
	struct transfer transfer = transfer_of(direction | RDS_RDMA_NOTIFY_ME, lent, memory, SPAN);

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

static struct {
	long len;
	struct cmsghdr header;
	char data[128];
} taken;

/* Asks for no name: the socket layer copies that, when RDS has let go of the message. */
static long make_receive(void)
{
	struct iovec halves[] = { { inbox, SMALL / 2 }, { inbox + SMALL / 2, LARGE } };
	struct msghdr msg = {
		.msg_iov = halves,
		.msg_iovlen = ARRAY_SIZE(halves),
		.msg_control = &taken.header,
		.msg_controllen = CMSG_SPACE(sizeof(taken.data)),
	};

	memset(&taken, 0, sizeof(taken));
	taken.len = recvmsg(a.fd, &msg, MSG_DONTWAIT | message.flags);
	return taken.len;
}

static void deliver(void)
{
	must(send_with(&b, payload, message.len, &message.control, 0));
	wait_ready(&a, POLLIN);
}

static void deliver_small(void)
{
	compose(SMALL);
	deliver();
}

static void deliver_large(void)
{
	compose(LARGE);
	deliver();
}

static void deliver_for_peeking(void)
{
	deliver_large();
	message.flags = MSG_PEEK;
}

static void deliver_cookie(void)
{
	compose(SMALL);
	control_add(&message.control, RDS_CMSG_RDMA_DEST, &lent, sizeof(lent));
	deliver();
}

static void deliver_status(void)
{
	compose_reported();
	must(make_send());
	take_message();
	wait_ready(&a, POLLIN);
}

static void deliver_completion(void)
{
	compose_zerocopy();
	must(make_send());
	take_message();
	message.flags = 0;
	wait_ready(&a, POLLIN);
}

static void expect_still_readable(void)
{
	CHECK(is_ready(&a, POLLIN));
}

static void expect_payload(void)
{
	CHECK(taken.len == (long)message.len && has_pattern(inbox, message.len, seed));
	if (message.flags & MSG_PEEK)
		discard(&a, 1);
	CHECK(!is_ready(&a, POLLIN));
}

static void expect_control(int type, const void *start, size_t len)
{
	CHECK(taken.header.cmsg_type == type && !memcmp(taken.data, start, len));
	CHECK(!is_ready(&a, POLLIN));
}

static void expect_cookie(void)
{
	expect_payload();
	expect_control(RDS_CMSG_RDMA_DEST, &lent, sizeof(lent));
}

static void expect_status(void)
{
	expect_control(RDS_CMSG_RDMA_STATUS, &seed, sizeof(seed));
}

static void expect_completion(void)
{
	uint32_t one_cookie[] = { 1, seed };

	expect_control(RDS_CMSG_ZCOPY_COMPLETION, one_cookie, sizeof(one_cookie));
}

static struct call receiving(const char *name, void (*prepare)(void), void (*expect_all)(void))
{
	return (struct call){ name, prepare, make_receive, expect_still_readable,
			      .expect_all = expect_all };
}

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

static long make_get(void)
{
	option.len = LARGE;
	option.result = getsockopt(a.fd, SOL_RDS, option.name, inbox, &option.len);
	return option.result;
}

static void clear_inbox(void)
{
	memset(inbox, 0xff, PAGE);
}

/* The answer without a fault is the same, but for numbers that acks still move. */
static void expect_answer(void)
{
	bool moves = option.name == RDS_INFO_COUNTERS || option.name == RDS_INFO_TCP_SOCKETS ||
		     option.name == RDS6_INFO_TCP_SOCKETS;
	socklen_t len = LARGE;

	CHECK(getsockopt(a.fd, SOL_RDS, option.name, payload, &len) == option.result);
	CHECK(len == option.len);
	CHECK(!memcmp(inbox, payload, moves && len ? sizeof(uint32_t) : len));
}

/* As on stock, the RDS_INFO options say EAGAIN if they cannot store their records. */
static void try_getting(int name)
{
	char title[32];
	struct call call = { title, clear_inbox, make_get, .expect_all = expect_answer };

	snprintf(title, sizeof(title), "getsockopt %d", name);
	option.name = name;
	call.error = name >= RDS_INFO_FIRST ? EAGAIN : 0;
	try_each_fault(call);
}

/* The caller is charged as another user, but stays root to count pins. */
static void become_chargeable(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	limit_locked_memory(ALLOWANCE * PAGE);
	must(setresuid(65534, 0, 0));
	must(syscall(SYS_capget, &header, sets));
	sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	must(syscall(SYS_capset, &header, sets));
}

static void begin(struct __test_metadata *test)
{
	test_begin(test);
	skip_if_stock(this_side(), "is not held to this");
	faults_enable();
	sysctl_set(MAX_USER_KEYS, KEY_SHARE);
	payload = pattern_pages(LARGE, 1);
	inbox = pattern_pages(LARGE + PAGE, 1);
	memory = pattern_pages(SPAN, 1);
	remote = pattern_pages(SPAN, 1);
	become_chargeable();
}

FIXTURE(faulty)
{
};

FIXTURE_VARIANT(faulty)
{
	int transport;
	int family;
	bool apart;
};

FIXTURE_VARIANT_ADD(faulty, loopback) { TRANS_LOOPBACK, .family = AF_INET6 };
FIXTURE_VARIANT_ADD(faulty, rdma) { RDS_TRANS_IB, .family = AF_INET };
FIXTURE_VARIANT_ADD(faulty, apart) { RDS_TRANS_TCP, AF_INET, true };

FIXTURE_SETUP(faulty)
{
	begin(_metadata);
	if (variant->apart)
		open_apart(IPV4, &a, &b);
	else
		open_two(variant->transport, variant->family, &a, &b);
	ping(&a);
}

FIXTURE_TEARDOWN(faulty)
{
}

static void open_and_close(void)
{
	static const struct call calls[] = {
		/* The socket layer says ENFILE when it has no memory for an inode. */
		{ "socket", NULL, make_socket, expect_no_new_socket, expect_socket,
		  .error = ENFILE },
		{ "connect", prepare_connect, make_connect, expect_unconnected,
		  .expect_all = expect_connected },
		/* It cannot fail, and with nothing left to send it has no need of memory. */
		{ "close", prepare_close, make_close, NULL, expect_port_free,
		  .may_need_nothing = true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		sweep(calls[i]);
}

static void bind_address(void)
{
	struct call call = { "bind", prepare_bind, make_bind, .expect_all = expect_spare_bound };

	call.expect_nothing = expect_spare_unbound;
	try_each_fault(call);
}

static void send_messages(void)
{
	try_each_fault(sending("small", compose_small, expect_message));
	try_each_fault(sending("large", compose_large, expect_message));
	try_each_fault(sending("ASYNC_SEND", compose_reported, expect_status_and_message));
	sweep(sending("RDMA_DEST", compose_dest, expect_key_in_message));
	sweep(keyed(sending("RDMA_MAP", compose_map, expect_mapped)));
	if (a.transport != RDS_TRANS_TCP)
		return;
	zerocopy_enable(&a);
	sweep(sending("zero-copy", compose_zerocopy, expect_completion_and_message));
}

static void send_operations(void)
{
	struct atomic add, swap;

	lent = region_get(&b, remote, SPAN, 0);
	add = atomic_add(lent, (uint64_t *)memory, 1);
	swap = atomic_swap(lent, (uint64_t *)memory, WORD, WORD + 1);
	sweep(transferring("WRITE", compose_write));
	sweep(transferring("READ", compose_read));
	sweep_atomic("FADD", add);
	sweep_atomic("CSWP", swap);
	sweep_atomic("MASKED_FADD", add_masked(add, 1ULL << 31));
	sweep_atomic("MASKED_CSWP", swap_masked(swap, 0xff, 0xff));
}

static void receive_messages(void)
{
	lent = region_get(&b, remote, SPAN, 0);
	try_each_fault(receiving("small", deliver_small, expect_payload));
	try_each_fault(receiving("large", deliver_large, expect_payload));
	try_each_fault(receiving("peek", deliver_for_peeking, expect_payload));
	try_each_fault(receiving("cookie", deliver_cookie, expect_cookie));
	try_each_fault(receiving("status", deliver_status, expect_status));
	if (a.transport != RDS_TRANS_TCP)
		return;
	zerocopy_enable(&a);
	try_each_fault(receiving("completion", deliver_completion, expect_completion));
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

/* The cases are few, because new namespaces take longer than the faults do. */
TEST_F(faulty, sockets_and_messages)
{
	open_and_close();
	send_messages();
	receive_messages();
	bind_address();
}

TEST_F(faulty, memory_and_operations)
{
	register_memory();
	bind_windows();
	send_operations();
}

/* For the cases that open their own sockets. */
FIXTURE(once)
{
};

FIXTURE_SETUP(once)
{
	begin(_metadata);
}

FIXTURE_TEARDOWN(once)
{
}

TEST_F(once, the_first_message_to_a_host)
{
	cable = open_apart(IPV6, &a, &b);
	try_each_fault(sending("first", compose_for_new_peer, expect_message));
}

TEST_F(once, zerocopy_within_a_host)
{
	open_two(RDS_TRANS_TCP, AF_INET, &a, &b);
	zerocopy_enable(&a);
	sweep(sending("zero-copy", compose_zerocopy, expect_completion_and_message));
}

TEST_F(once, getting_options_and_information)
{
	open_apart(IPV4, &a, &b);
	ping(&a);
	deliver_small();
	/* An ack must not empty a queue between two looks at it. */
	must(set_raw(a.fd, RDS_CANCEL_SENT_TO, NULL, 0));

	try_getting(RDS_RECVERR);
	try_getting(RDS_CONG_MONITOR);
	try_getting(SO_RDS_TRANSPORT);
	for (int name = RDS_INFO_FIRST; name <= RDS_INFO_LAST; name++)
		if (error_of(get_raw(a.fd, name, inbox, LARGE)) != ENOPROTOOPT)
			try_getting(name);
}

TEST_HARNESS_MAIN
