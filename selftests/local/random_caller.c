// SPDX-License-Identifier: GPL-2.0
/*
 * An ordinary user makes every call with arguments that are mostly right, so that a wrong
 * one gets past the first check. RDS_SEED chooses another series of calls.
 *
 * No address is made up: memory is the arena or unusable, and a destination is one of the
 * case's two sockets.
 */
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "lib/local.h"
#include "lib/pins.h"
#include "lib/window.h"
#include "lib/zerocopy.h"

#define ROUNDS 3
#define MOST_ROUNDS 10
#define CALLS 600
#define ARENA (MIB + 2 * PAGE)
#define OUTPUT (2 * PAGE)
#define UNTOUCHED 0xa5
#define MOST_WORDS 24
#define REMEMBERED 4
#define NOBODY 65534
#define WINDOW_FLAGS (RDS_RDMA_NOTIFY_ME | RDS_RDMA_USE_ONCE | RDS_RDMA_FENCE | RDS_RDMA_INVALIDATE)

#define PICK(choices) ((choices)[below(ARRAY_SIZE(choices))])

/* An option or a control message. field() explains @layout, a letter for every 64 bits. */
struct form {
	int number;
	size_t size;
	const char *layout;
	int errors[7];		/* besides EINVAL and EFAULT */
	bool may_never_work;
	bool has_worked;
};

#define FORM(name, type, letters, ...) { name, sizeof(type), .layout = letters, __VA_ARGS__ }
#define ERRORS(...) .errors = { __VA_ARGS__ }
#define SELDOM .may_never_work = true

static struct form options[] = {
	FORM(RDS_CANCEL_SENT_TO, union addr, "pppp", ERRORS(ENOTCONN)),
	FORM(RDS_GET_MR, struct rds_get_mr_args, "alCf", ERRORS(ENOTCONN, ENOMEM, EMSGSIZE)),
	FORM(RDS_GET_MR_FOR_DEST, struct rds_get_mr_for_dest_args, "pppp000000000000alCf",
	     ERRORS(ENOTCONN, ENOMEM, EMSGSIZE)),
	FORM(RDS_FREE_MR, struct rds_free_mr_args, "bf"),
	FORM(RDS_RECVERR, int, "i"),
	FORM(RDS_CONG_MONITOR, int, "i"),
	FORM(SO_RDS_TRANSPORT, int, "i", ERRORS(EOPNOTSUPP, ENOPROTOOPT, EPERM), SELDOM),
	FORM(SO_RDS_TRANSPORT_UEK, int, "i", ERRORS(EOPNOTSUPP, ENOPROTOOPT), SELDOM),
	FORM(SO_RDS_MSG_RXPATH_LATENCY, struct rds_rx_trace_so, "x"),
	FORM(SO_TIMESTAMP_OLD, int, "i"),
	FORM(SO_TIMESTAMP_NEW, int, "i"),
	FORM(RDS_CONN_RESET, struct rds_reset, "00", ERRORS(EPERM, EOPNOTSUPP), SELDOM),
	FORM(RDS6_CONN_RESET, struct rds6_reset, "00000", ERRORS(EPERM), SELDOM),
	FORM(RDS_REGION_ADD, struct rds_region_add_args, "alHr",
	     ERRORS(ENOTCONN, ENOMEM, EMSGSIZE)),
	FORM(RDS_REGION_FREE, struct rds_region_free_args, "hz", ERRORS(ENOTCONN, ENOENT, EBUSY)),
	FORM(RDS_REGION_SHARE, struct rds_region_share_args, "dgHz",
	     ERRORS(ENOTCONN, EBADF, ENOENT)),
	FORM(RDS_WINDOW_BIND, struct rds_window_args, "bhsuCwt",
	     ERRORS(ENOTCONN, EAGAIN, ENOENT, EACCES, ERANGE, EMSGSIZE)),
	FORM(RDS_SYNC, struct rds_sync_args, "Rny", ERRORS(ENOTCONN, EMSGSIZE, ENOENT, ERANGE)),
	FORM(RDS_CANCEL_TOKEN, struct rds_cancel_token_args, "tz", ERRORS(ENOTCONN, ENOENT),
	     SELDOM),
	FORM(RDS_PEER_MONITOR, int, "i", ERRORS(ENOTCONN)),
	FORM(RDS_GRO, int, "i"),
	FORM(RDS_CANCEL_HOST, union addr, "pppp", ERRORS(ENOTCONN), SELDOM),
	FORM(RDS_PORT_WATCH, union addr, "pppp", ERRORS(ENOTCONN, EOPNOTSUPP, ENETUNREACH), SELDOM),
	FORM(RDS_PORT_UNWATCH, union addr, "pppp", ERRORS(ENOTCONN, ENOENT), SELDOM),
	FORM(RDS_PEER_DOWN_MS, int, "i", SELDOM),
};

static struct form controls[] = {
	FORM(RDS_CMSG_RDMA_ARGS, struct rds_rdma_args, "kslVnft"),
	FORM(RDS_CMSG_RDMA_DEST, uint64_t, "c"),
	FORM(RDS_CMSG_RDMA_MAP, struct rds_get_mr_args, "alCf"),
	FORM(RDS_CMSG_ATOMIC_FADD, struct rds_atomic_args, "kasttttft"),
	FORM(RDS_CMSG_ATOMIC_CSWP, struct rds_atomic_args, "kasttttft"),
	FORM(RDS_CMSG_ATOMIC_FADD, struct rds_short_atomic_args, "kasttft"),
	FORM(RDS_CMSG_ATOMIC_CSWP, struct rds_short_atomic_args, "kasttft"),
	FORM(RDS_CMSG_MASKED_ATOMIC_FADD, struct rds_atomic_args, "kasttttft"),
	FORM(RDS_CMSG_MASKED_ATOMIC_CSWP, struct rds_atomic_args, "kasttttft"),
	FORM(RDS_CMSG_ASYNC_SEND, struct rds_asend_args, "tt"),
	FORM(RDS_CMSG_SEND_REPORT, struct rds_send_report_args, "tz"),
	FORM(RDS_CMSG_WINDOW_BIND, struct rds_window_args, "bhsuCwt"),
	FORM(RDS_CMSG_SEGMENT, uint32_t, "i"),
	FORM(RDS_CMSG_DEADLINE, uint32_t, "i"),
	FORM(RDS_CMSG_ZCOPY_COOKIE, uint32_t, "t", SELDOM),
};

/* Options that do not exist, and control messages that cannot be sent. */
static const int no_options[] = { -1, 0, 4, 12, RDS_LIMITS, 78, RDS_INFO_FIRST, INT_MAX, INT_MIN };
static const int no_controls[] = {
	-1, 0, RDS_CMSG_RDMA_STATUS, RDS_CMSG_CONG_UPDATE, RDS_CMSG_RXPATH_LATENCY,
	RDS_CMSG_ZCOPY_COMPLETION, 14, 15, 16, 17, 18, 31, 32, 63, RDS_CMSG_PEER_EVENT,
	RDS_CMSG_GRO, RDS_CMSG_PORT_EVENT, RDS_CMSG_TX_TIMESTAMP, 72, INT_MAX, INT_MIN,
};

/* Some of what it remembers has been released since. */
static struct side_state {
	struct sock sock;
	uint64_t cookies[REMEMBERED];
	uint64_t handles[REMEMBERED];
} sides[2], *caller, *other;

/* Where the call's cookie or handle is to go, and where it is then remembered. */
static char *stored;
static uint64_t *memo;

static char *arena, *hole, *read_only, *edge, *untouched, *outputs[3];
static struct rds_iovec *segments;
static struct rds_sync_range *ranges;
static uint64_t seed, state, began;
static unsigned int calls;

static uint64_t random_word(void)
{
	uint64_t word = state += 0x9e3779b97f4a7c15;

	word = (word ^ word >> 32) * 0xd6e8feb86659fd93;
	return word ^ word >> 32;
}

static unsigned int below(unsigned int limit)
{
	return (uint32_t)random_word() % limit;
}

static bool rarely(void)
{
	return !below(14);
}

static uint64_t boundary(void)
{
	static const uint64_t edges[] = {
		0, 8, UIO_MAXIOV, PAGE, MIB, MIB + PAGE, 1ULL << 31, 1ULL << 32, 1ULL << 63,
		-(uint64_t)PAGE,
	};
	uint64_t value = PICK(edges);

	return value + below(3) - 1;
}

static uint64_t or_boundary(uint64_t usual)
{
	return rarely() ? boundary() : usual;
}

static uint64_t unreadable(void)
{
	uint64_t places[] = { 0, (uintptr_t)hole, 1ULL << 47, -(uint64_t)PAGE, UINT64_MAX };

	return PICK(places);
}

static uint64_t or_unreadable(const void *usual)
{
	return rarely() ? unreadable() : (uintptr_t)usual;
}

static uint64_t or_unwritable(void *usual)
{
	void *places[] = { read_only, arena + ARENA - 1 };

	if (!rarely())
		return (uintptr_t)usual;
	return below(2) ? unreadable() : (uintptr_t)PICK(places);
}

static void *pointer(uint64_t address)
{
	return (void *)(uintptr_t)address;
}

static uint64_t some_memory(void)
{
	size_t offset = 8 * below(PAGE / 2);

	return or_unwritable(arena + offset + rarely());
}

static uint64_t some_length(void)
{
	static const size_t lengths[] = { 128, 1000, PAGE, 3 * PAGE };

	return or_boundary(PICK(lengths));
}

static uint64_t some_flags(uint64_t known)
{
	uint64_t flags = random_word() & known;

	return rarely() ? flags | 1ULL << below(64) : flags;
}

static uint64_t some_rights(void)
{
	return below(2) ? RDS_ACCESS_ALL : some_flags(RDS_ACCESS_ALL);
}

static uint64_t some_segments(void)
{
	for (int i = 0; i < 2; i++) {
		segments[i].addr = some_memory();
		segments[i].bytes = or_boundary(64);
	}
	return or_unreadable(segments);
}

static uint64_t some_ranges(void)
{
	for (int i = 0; i < 2; i++) {
		ranges[i].cookie = or_boundary(PICK(caller->cookies));
		ranges[i].offset = or_boundary(0);
		ranges[i].length = or_boundary(8);
	}
	return or_unreadable(ranges);
}

static uint64_t place_for(uint64_t *remembered)
{
	memo = remembered + below(REMEMBERED);
	return or_unwritable(stored);
}

static uint64_t part_of_name(size_t index)
{
	uint64_t words[4] = {};

	memcpy(words, &other->sock.name, sizeof(other->sock.name));
	return words[index];
}

static uint64_t field(char letter, size_t index)
{
	switch (letter) {
	case 'a':
		return some_memory();
	case 'b': /* an old cookie, or none */
		return below(2) ? 0 : or_boundary(PICK(caller->cookies));
	case 'c':
		return or_boundary(PICK(caller->cookies));
	case 'd': /* the descriptor to share from */
		return or_boundary(other->sock.fd);
	case 'f': /* the classic flags */
		return some_flags(0x7f);
	case 'g': /* a handle to share */
		return or_boundary(PICK(other->handles));
	case 'h':
		return or_boundary(PICK(caller->handles));
	case 'i':
		return or_boundary(below(RDS_TRANS_COUNT + 1));
	case 'k': /* a key to use */
		return or_boundary(PICK(other->cookies));
	case 'l':
		return some_length();
	case 'n': /* a count */
		return or_boundary(1 + below(2));
	case 'p':
		return part_of_name(index);
	case 'r':
		return some_rights();
	case 's': /* an offset */
		return or_boundary(8 * below(4));
	case 't': /* a token or an operand */
		return or_boundary(random_word());
	case 'u': /* a window's length; 0 unbinds */
		return rarely() ? 0 : or_boundary(64);
	case 'w':
		return some_rights() | some_flags(WINDOW_FLAGS);
	case 'x': /* positions to trace */
		return or_boundary(random_word() & 0x03020103);
	case 'y':
		return or_boundary(below(2) ? RDS_SYNC_FOR_CPU : RDS_SYNC_FOR_DEVICE);
	case 'z': /* reserved */
		return or_boundary(0);
	case 'C':
		return place_for(caller->cookies);
	case 'H':
		return place_for(caller->handles);
	case 'R':
		return some_ranges();
	case 'V':
		return some_segments();
	default:
		return 0;
	}
}

static void fill_in(const struct form *form, uint64_t *words)
{
	for (size_t i = 0; form->layout[i]; i++)
		words[i] = field(form->layout[i], i);
}

static size_t or_wrong_size(size_t size)
{
	size_t sizes[] = { 0, 1, size - 1, size + 1, size + 8 };

	return rarely() ? PICK(sizes) : size;
}

/* A copy that ends where the mapping does, so that reading too much shows; or a bad one. */
static void *as_input(const void *value, size_t size)
{
	size_t fits = size && rarely() ? size - 1 : size;

	return pointer(or_unreadable(memcpy(edge - fits, value, fits)));
}

static void complain(const char *call, int number, const char *problem)
{
	fail("RDS_SEED=%llu, call %u, %s %d: %s", (unsigned long long)seed, calls, call, number,
	     problem);
}

/* @errors ends with 0. Returns whether the call succeeded. */
static bool judge(const char *call, int number, long result, const int *errors)
{
	int error = error_of(result);

	if (now_ms() - began > timeout_ms() / 4)
		complain(call, number, "it did not return promptly");
	if (!error || error == EINVAL || error == EFAULT)
		return !error;
	while (*errors != error)
		if (!*errors++)
			complain(call, number, strerror(error));
	return false;
}

/* Also makes the buffer as new. */
static void expect_within(const char *call, int number, char *buffer, size_t len)
{
	len = len < OUTPUT ? len : OUTPUT;
	if (memcmp(buffer + len, untouched, OUTPUT - len))
		complain(call, number, "it wrote beyond the length");
	memset(buffer, UNTOUCHED, len);
}

static void remember_stored(const char *call, int number, bool succeeded)
{
	if (!memo)
		return;
	if (succeeded && memcmp(stored, untouched, sizeof(*memo)))
		memcpy(memo, stored, sizeof(*memo));
	expect_within(call, number, stored, sizeof(*memo));
	memo = NULL;
}

static void call_setsockopt(void)
{
	static const socklen_t huge[] = { INT_MAX, 1U << 31, UINT_MAX };
	struct form *form = &PICK(options);
	size_t size = or_wrong_size(form->size);
	uint64_t words[MOST_WORDS] = {};
	void *value;
	bool worked;

	fill_in(form, words);
	value = as_input(words, size);
	size = below(50) ? size : PICK(huge);
	worked = judge("setsockopt", form->number,
		       set_raw(caller->sock.fd, form->number, value, size), form->errors);
	if (worked && (form->number == RDS6_CONN_RESET ||
		       (form->number == RDS_CONN_RESET && size == sizeof(struct rds_reset))))
		complain("setsockopt", form->number, "an ordinary user may reset links");
	form->has_worked |= worked;
	remember_stored("setsockopt", form->number, worked);
}

static void call_unknown_option(void)
{
	int number = PICK(no_options);

	if (error_of(set_raw(caller->sock.fd, number, arena, below(64))) != ENOPROTOOPT)
		complain("setsockopt", number, "it is not unknown");
}

static void call_getsockopt(void)
{
	static const int errors[] = { ENOPROTOOPT, ENOTCONN, 0 };
	static const int info_errors[] = { ENOPROTOOPT, ENOSPC, EAGAIN, 0 };
	int plain = below(8) ? PICK(options).number : RDS_LIMITS;
	int number = below(2) ? plain : RDS_INFO_FIRST - 1 + (int)below(20);
	socklen_t room = below(2) ? or_boundary(OUTPUT) : below(100), len = room;
	void *value = pointer(or_unwritable(outputs[0]));
	long result = getsockopt(caller->sock.fd, SOL_RDS, number, value,
				 pointer(or_unreadable(&len)));
	bool faulted = error_of(result) == EFAULT || error_of(result) == EAGAIN;

	if (!judge("getsockopt", number, result, number < RDS_INFO_FIRST ? errors : info_errors))
		len = faulted ? room : 0;
	if (len > room)
		complain("getsockopt", number, "it returned more than there was room for");
	expect_within("getsockopt", number, outputs[0], len);
}

static void call_ioctl(void)
{
	static const int errors[] = { ENOTTY, 0 };
	int command = SIOCPROTOPRIVATE + below(rarely() ? 16 : 2);
	bool worked;

	if (command == SIOCRDSSETTOS)
		*arena = boundary();
	worked = judge("ioctl", command,
		       ioctl(caller->sock.fd, command,
			     pointer(or_unwritable(command == SIOCRDSSETTOS ? arena : outputs[0]))),
		       errors);
	expect_within("ioctl", command, outputs[0], worked ? sizeof(rds_tos_t) : 0);
}

static struct form *add_control(struct control *control)
{
	struct form *form = &PICK(controls);
	uint64_t words[MOST_WORDS] = {};

	if (rarely()) {
		control_add(control, PICK(no_controls), words, 72);
		return NULL;
	}
	fill_in(form, words);
	control_add(control, form->number, words, or_wrong_size(form->size));
	return form;
}

/* Never to another valid length, which would turn the next header into an address. */
static void break_first_header(struct control *control)
{
	size_t lengths[] = { 0, CMSG_LEN(0) - 1, control->len + 1, INT_MAX, SIZE_MAX };

	memcpy(control->bytes, &PICK(lengths), sizeof(*lengths));
}

static union addr some_destination(void)
{
	union addr to = rarely() ? caller->sock.name : other->sock.name;

	if (rarely())
		to = addr_at(to, 0);
	if (!below(40))
		to = loopback_addr(to.any.sa_family == AF_INET ? AF_INET6 : AF_INET);
	if (!below(40))
		to.any.sa_family = AF_UNSPEC;
	return to;
}

static int some_send_flags(const struct form *form)
{
	static const int odd[] = { MSG_ZEROCOPY, MSG_OOB, MSG_MORE, MSG_EOR, MSG_NOSIGNAL };

	if (rarely())
		return PICK(odd);
	return form && form->number == RDS_CMSG_ZCOPY_COOKIE ? MSG_ZEROCOPY : 0;
}

static void call_sendmsg(void)
{
	static const int errors[] = {
		EAGAIN, ENOBUFS, EMSGSIZE, ENOTCONN, EOPNOTSUPP, ENOMEM, ENOENT, EACCES, ERANGE, 0,
	};
	struct control control = {};
	struct form *form = rarely() ? NULL : add_control(&control);
	int number = form ? form->number : 0, flags = some_send_flags(form);
	union addr to = some_destination();
	struct iovec payload;
	struct msghdr msg = { .msg_iov = &payload, .msg_iovlen = 1 };
	bool worked;

	if (!below(6))
		add_control(&control);
	if (!below(30))
		break_first_header(&control);
	payload.iov_base = pointer(or_unreadable(arena));
	payload.iov_len = rarely() ? 0 : some_length();
	msg.msg_name = below(30) ? (void *)&to : hole;
	msg.msg_namelen = or_wrong_size(addr_len(to));
	msg.msg_control = as_input(control.bytes, control.len);
	msg.msg_controllen = control.len;

	worked = judge("sendmsg", number, sendmsg(caller->sock.fd, &msg, flags), errors);
	if (form)
		form->has_worked |= worked;
	remember_stored("sendmsg", number, worked);
}

static size_t least(size_t one, size_t another)
{
	return one < another ? one : another;
}

static void call_recvmsg(void)
{
	static const int errors[] = { EAGAIN, 0 };
	static const int choices[] = { 0, 0, 0, 0, MSG_PEEK, MSG_TRUNC, MSG_OOB, MSG_ERRQUEUE };
	size_t room = below(OUTPUT), name_room = below(32), control_room = below(160);
	struct iovec payload = { pointer(or_unwritable(outputs[0])), room };
	struct msghdr msg = { .msg_iov = &payload, .msg_iovlen = 1 };
	int flags = PICK(choices);
	ssize_t len;

	msg.msg_name = pointer(or_unwritable(outputs[1]));
	msg.msg_namelen = name_room;
	msg.msg_control = pointer(or_unwritable(outputs[2]));
	msg.msg_controllen = control_room;
	len = recvmsg(caller->sock.fd, &msg, flags);
	if (judge("recvmsg", flags, len, errors)) {
		if (msg.msg_controllen > control_room ||
		    (len > (ssize_t)room && flags != MSG_TRUNC))
			complain("recvmsg", flags, "it returned more than there was room for");
		room = least(room, len);
		name_room = least(name_room, msg.msg_namelen);
		control_room = msg.msg_controllen;
	}
	expect_within("recvmsg", flags, outputs[0], room);
	expect_within("recvmsg", flags, outputs[1], name_room);
	expect_within("recvmsg", flags, outputs[2], control_room);
}

static void call_something(void)
{
	static void (* const kinds[])(void) = {
		call_setsockopt, call_setsockopt, call_setsockopt, call_setsockopt, call_setsockopt,
		call_sendmsg, call_sendmsg, call_sendmsg, call_sendmsg, call_recvmsg, call_recvmsg,
		call_getsockopt, call_ioctl,
	};
	unsigned int side = below(2);

	caller = &sides[side];
	other = &sides[!side];
	calls++;
	began = now_ms();
	if (below(50))
		PICK(kinds)();
	else
		call_unknown_option();
}

static const char last_words[] = "still in working order";

/* Reads all that there is, and says whether the last words were among it. */
static bool drain(const struct sock *sock)
{
	char text[sizeof(last_words) + 1];
	bool heard = false;
	ssize_t len;

	while ((len = recv(sock->fd, text, sizeof(text), 0)) >= 0)
		heard |= len == sizeof(last_words) && !memcmp(text, last_words, len);
	if (errno != EAGAIN)
		fail("reading what was left: %m");
	return heard;
}

static void expect_carried(struct sock *from, const struct sock *to)
{
	from->to = to->name;
	wait_until(!drain(to) && send_bytes(from, last_words, sizeof(last_words), 0) > 0);
	wait_until(drain(to));
}

FIXTURE(dialling)
{
	struct cable cable;
};

FIXTURE_VARIANT(dialling)
{
	int transport;
	int family;
	bool apart;
};

FIXTURE_VARIANT_ADD(dialling, unbound) { RDS_TRANS_NONE, .family = AF_INET };
FIXTURE_VARIANT_ADD(dialling, loopback) { TRANS_LOOPBACK, .family = AF_INET };
FIXTURE_VARIANT_ADD(dialling, rdma) { RDS_TRANS_IB, .family = AF_INET };
FIXTURE_VARIANT_ADD(dialling, tcp) { RDS_TRANS_TCP, .family = AF_INET6 };
FIXTURE_VARIANT_ADD(dialling, apart) { RDS_TRANS_TCP, AF_INET, true };

static char *output_buffer(void)
{
	return memset(pages(OUTPUT), UNTOUCHED, OUTPUT);
}

static void map_buffers(void)
{
	arena = pages(ARENA);
	hole = bad_pointer();
	read_only = read_only_pages(PAGE);
	edge = pages(PAGE) + PAGE;
	untouched = output_buffer();
	stored = output_buffer();
	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++)
		outputs[i] = output_buffer();

	ranges = (void *)pages(RDS_SYNC_MAX_RANGES * sizeof(*ranges));
	segments = (void *)pages(UIO_MAXIOV * sizeof(*segments));
	for (size_t i = 0; i < UIO_MAXIOV; i++)
		segments[i] = (struct rds_iovec){ (uintptr_t)arena + i, 1 };
}

FIXTURE_SETUP(dialling)
{
	test_begin(_metadata);
	skip_if_stock(this_side(), "is not held to this");
	seed = asked_for("RDS_SEED", 1);
	state = seed + ((uint64_t)variant->transport << 40) + ((uint64_t)variant->apart << 50);
	map_buffers();
	limit_locked_memory(2 * MIB);
	if (variant->apart)
		self->cable = cable_between(netns_new(), netns_new(), IPV4);
}

FIXTURE_TEARDOWN(dialling)
{
}

/* Root stays the saved user, for entering namespaces and counting pins. */
static void become(uid_t user)
{
	must(setresuid(user, user, 0));
}

static void open_here(struct sock *sock, int transport, int family)
{
	union addr addr = addr_for(transport, family);

	if (transport == RDS_TRANS_NONE)
		*sock = (struct sock){ .fd = sock_unbound(), .name = addr };
	else
		*sock = sock_open_on(transport, addr);
}

/* The address suits whichever transport has been preset by now. */
static void bind_late(struct sock *sock)
{
	must(bind_to(sock->fd, sock->name));
	sock->name = name_of(sock->fd);
}

/* So that the first calls already have something to name. */
static void register_some(struct side_state *side)
{
	for (int i = 0; i < REMEMBERED; i++) {
		side->cookies[i] = region_get(&side->sock, arena, 4 * PAGE, 0);
		side->handles[i] = pool_add(&side->sock, arena, PAGE, RDS_ACCESS_ALL);
	}
}

static void play_round(bool unbound)
{
	for (int i = 0; i < 2; i++) {
		set_blocking(&sides[i].sock, false);
		zerocopy_enable(&sides[i].sock);
		if (!unbound)
			register_some(&sides[i]);
	}
	for (int i = 0; i < (unbound ? CALLS / 4 : CALLS); i++)
		call_something();
	for (int i = 0; unbound && i < 2; i++)
		bind_late(&sides[i].sock);
	expect_carried(&sides[0].sock, &sides[1].sock);
	expect_carried(&sides[1].sock, &sides[0].sock);
	sock_close(&sides[0].sock);
	sock_close(&sides[1].sock);
	memset(sides, 0, sizeof(sides));
}

static const struct form *yet_to_work(const struct form *forms, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!forms[i].has_worked && !forms[i].may_never_work)
			return &forms[i];
	return NULL;
}

/* Calls that were all refused at the door would show nothing. */
static void expect_each_worked(const char *call, const struct form *forms, size_t count)
{
	const struct form *form = yet_to_work(forms, count);

	if (form)
		complain(call, form->number, "it never succeeded");
}

/* Over a link, which calls succeed also depends on when acks arrive. */
static bool needs_round(int round, bool over_a_link)
{
	if (round < ROUNDS)
		return true;
	return over_a_link && round < MOST_ROUNDS &&
	       (yet_to_work(options, ARRAY_SIZE(options)) ||
		yet_to_work(controls, ARRAY_SIZE(controls)));
}

TEST_F(dialling, does_no_harm)
{
	bool unbound = variant->transport == RDS_TRANS_NONE;
	long pins = pinned_pages();

	for (int round = 0; needs_round(round, variant->apart); round++) {
		if (variant->apart)
			cable_open_ends(&self->cable, &sides[0].sock, &sides[1].sock);
		become(NOBODY);
		for (int i = 0; !variant->apart && i < 2; i++)
			open_here(&sides[i].sock, variant->transport, variant->family);
		play_round(unbound);
		become(0);
		wait_until(pinned_pages() == pins);
	}
	EXPECT_EQ(ALLOWANCE, allowance_left());
	if (unbound || getenv("RDS_SEED"))
		return;
	expect_each_worked("setsockopt", options, ARRAY_SIZE(options));
	expect_each_worked("sendmsg", controls, ARRAY_SIZE(controls));
}

TEST_HARNESS_MAIN
