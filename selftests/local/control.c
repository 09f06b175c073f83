// SPDX-License-Identifier: GPL-2.0
/* Which control messages a send takes, and the one that asks for a report. */
#include "lib/atomic.h"
#include "lib/local.h"

static const char zeros[128];

TEST_F(host, malformed_control_headers_are_refused)
{
	static const size_t lengths[] = { 0, CMSG_LEN(0) - 1, 200, -1 };
	struct control control = {};

	control_add(&control, RDS_CMSG_RDMA_DEST, zeros, 8);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		memcpy(control.bytes, &lengths[i], sizeof(lengths[i]));
		EXPECT_ERRNO(EINVAL, send_with(&self->a, "x", 1, &control, 0))
			TH_LOG("for a length of %zu", lengths[i]);
	}
	expect_no_trace(&self->a, &self->b);
}

TEST_F(host, short_unknown_and_receive_only_controls_are_refused)
{
	static const struct {
		int type;
		size_t len;
	} refused[] = {
		{ RDS_CMSG_RDMA_ARGS, sizeof(struct rds_rdma_args) - 1 },
		{ RDS_CMSG_RDMA_MAP, sizeof(struct rds_get_mr_args) - 1 },
		{ RDS_CMSG_RDMA_DEST, sizeof(rds_rdma_cookie_t) - 1 },
		{ RDS_CMSG_ATOMIC_FADD, sizeof(struct rds_atomic_args) - 1 },
		{ RDS_CMSG_ATOMIC_CSWP,
		  sizeof(struct rds_short_atomic_args) - 1 },
		{ RDS_CMSG_MASKED_ATOMIC_FADD,
		  sizeof(struct rds_short_atomic_args) },
		{ RDS_CMSG_MASKED_ATOMIC_CSWP,
		  sizeof(struct rds_atomic_args) - 1 },
		{ RDS_CMSG_ASYNC_SEND, sizeof(struct rds_asend_args) - 1 },
		{ RDS_CMSG_RDMA_STATUS, sizeof(struct rds_rdma_notify) },
		{ RDS_CMSG_CONG_UPDATE, sizeof(uint64_t) },
		{ RDS_CMSG_RXPATH_LATENCY, sizeof(struct rds_cmsg_rx_trace) },
		{ RDS_CMSG_ZCOPY_COMPLETION, sizeof(struct rds_zcopy_cookies) },
		{ RDS_CMSG_ZCOPY_COOKIE, sizeof(uint32_t) },
		{ 0, 8 },
		{ -1, 8 },
		{ 9999, 8 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		EXPECT_ERRNO(EINVAL, send_control(&self->a, "x", refused[i].type,
						  zeros, refused[i].len))
			TH_LOG("for type %d", refused[i].type);
	}
	expect_no_trace(&self->a, &self->b);
}

TEST_F(host, controls_of_other_levels_are_skipped)
{
	struct cmsghdr foreign = {
		.cmsg_len = CMSG_LEN(0),
		.cmsg_level = IPPROTO_IP,
		.cmsg_type = RDS_CMSG_RDMA_ARGS,
	};
	struct control control = { .len = sizeof(foreign) };

	memcpy(control.bytes, &foreign, sizeof(foreign));
	ASSERT_EQ(5, send_with(&self->a, "plain", 5, &control, 0));
	hear(&self->b, "plain");
}

TEST_F(host, a_control_may_be_longer_than_its_data)
{
	uint64_t cookie[4] = { share(&self->a, &self->b, pages(PAGE), 1, 0) };

	must(send_control(&self->a, "padded", RDS_CMSG_RDMA_DEST, cookie,
			  sizeof(cookie)));
	EXPECT_EQ(cookie[0], hear(&self->b, "padded").cookie);
}

/* Adds one that would be accepted alone. @cookie is the sender's own. */
static void add_valid(struct control *control, int type, uint64_t cookie)
{
	struct rds_get_mr_args map = region_args(pages(8), 8, 0, NULL);
	struct atomic atomic = atomic_add(cookie, words(1), 1);

	atomic.type = type;
	if (type == RDS_CMSG_RDMA_ARGS)
		control_add_transfer(control, transfer_of(WRITE, cookie, "!", 1));
	else if (type == RDS_CMSG_RDMA_DEST)
		control_add(control, type, &cookie, sizeof(cookie));
	else if (type == RDS_CMSG_RDMA_MAP)
		control_add(control, type, &map, sizeof(map));
	else
		control_add_atomic(control, atomic);
}

static bool are_transfer_and_atomic(int one, int other)
{
	return one == RDS_CMSG_RDMA_ARGS && other >= RDS_CMSG_ATOMIC_FADD;
}

TEST_F(host, only_a_transfer_and_an_atomic_go_together)
{
	static const int types[] = {
		RDS_CMSG_RDMA_ARGS, RDS_CMSG_RDMA_DEST, RDS_CMSG_RDMA_MAP,
		RDS_CMSG_ATOMIC_FADD, RDS_CMSG_MASKED_ATOMIC_CSWP,
	};
	uint64_t cookie = share(&self->a, &self->b, pages(PAGE), PAGE, 0);
	size_t count = ARRAY_SIZE(types);

	for (size_t i = 0; i < count * count; i++) {
		int one = types[i / count], two = types[i % count];
		struct control both = {};

		if (are_transfer_and_atomic(one, two) ||
		    are_transfer_and_atomic(two, one))
			continue;
		add_valid(&both, one, cookie);
		add_valid(&both, two, cookie);
		EXPECT_ERRNO(EINVAL, send_with(&self->a, "x", 1, &both, 0))
			TH_LOG("for types %d and %d", one, two);
	}
	expect_no_trace(&self->a, &self->b);
}

TEST_F(anywhere, a_delivered_message_is_reported_once_on_request)
{
	uint64_t token = new_token();

	must(send_reported(&self->a, "reported", token));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, token));
	EXPECT_FALSE(has_nothing(&self->b));
	hear(&self->b, "reported");
	expect_no_trace(&self->b, &self->a);
}

TEST_F(host, only_one_flag_asks_for_a_report)
{
	struct rds_asend_args args = { 1, ~(uint64_t)RDS_SEND_NOTIFY_ME };
	int type = RDS_CMSG_ASYNC_SEND;

	must(send_control(&self->a, "quiet", type, &args, sizeof(args)));
	args = (struct rds_asend_args){ 2, ~0ULL };
	must(send_control(&self->a, "loud", type, &args, sizeof(args)));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, 2));
	hear(&self->b, "quiet");
	hear(&self->b, "loud");
}

TEST_F(host, a_report_goes_with_a_cookie)
{
	uint64_t cookie = share(&self->a, &self->b, pages(PAGE), PAGE, 0);
	struct control control = {};

	add_valid(&control, RDS_CMSG_RDMA_DEST, cookie);
	control_add_report(&control, 1);
	must(send_with(&self->a, "both", 4, &control, 0));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->a, 1));
	EXPECT_EQ(cookie, hear(&self->b, "both").cookie);
}

TEST_F(anywhere, a_message_whose_transfer_fails_is_reported_dropped)
{
	struct control control = {};

	add_valid(&control, RDS_CMSG_RDMA_ARGS, 0);
	control_add_report(&control, 1);
	must(send_with(&self->a, "lost", 4, &control, 0));
	EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(&self->a, 1));
	expect_no_trace(&self->a, &self->b);
}

TEST_F(host, a_send_that_fails_is_not_reported)
{
	struct control control = {};

	control_add_report(&control, 1);
	EXPECT_ERRNO(EFAULT, send_with(&self->a, bad_pointer(), 1, &control, 0));
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_HARNESS_MAIN
