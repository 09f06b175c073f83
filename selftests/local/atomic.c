// SPDX-License-Identifier: GPL-2.0
/* Atomics, where a owns the word and b changes it. */
#include "lib/atomic.h"
#include "lib/local.h"

#define TOP_BYTE 0xff00000000000000

/* Two registered words, and one for their old values. */
struct target {
	uint64_t *word;
	uint64_t *old;
	uint64_t cookie;
};

/* Stock cannot register this way, so it never gets to stall on an atomic. */
static struct target target_of(const struct sock *owner, uint64_t flags)
{
	struct target target = { .word = words(3) + 1, .old = words(1) };

	target.cookie =
		region_get(owner, target.word, 2 * sizeof(uint64_t), flags);
	return target;
}

static struct atomic increment(const struct target *target)
{
	return atomic_add(target->cookie, target->old, 1);
}

static const struct sum {
	uint64_t word, add, nocarry_mask, result;
} sums[] = {
	{ 40, 2, 0, 42 },
	{ 0xffffffff, 1, 0, 0x100000000 },
	{ 5, -6, 0, -1 },
	{ -1, 1, 0, 0 },
	{ 0xffffffff, 1, 0x80000000, 0 },
	{ 0x01ff01ff, 0x01010101, 0x80808080, 0x02000200 },
	{ 0x0f, 0x01, 0x80, 0x10 },
	{ 0xff, 0x01, 0x01, 0xfe },
	{ 0x0123456789abcdef, -1, -1, 0xfedcba9876543210 },
};

TEST_F(anywhere, a_sum_carries_except_where_the_mask_forbids)
{
	struct target t = target_of(&self->a, 0);

	for (const struct sum *sum = sums; sum < sums + ARRAY_SIZE(sums); sum++) {
		struct atomic add = atomic_add(t.cookie, t.old, sum->add);

		if (sum->nocarry_mask)
			add = add_masked(add, sum->nocarry_mask);
		*t.word = sum->word;
		ASSERT_EQ(RDS_RDMA_SUCCESS, atomic_run(&self->b, add));
		hear(&self->a, "done");
		EXPECT_EQ(sum->word, *t.old);
		EXPECT_EQ(sum->result, *t.word);
	}
}

static const struct swap {
	uint64_t word, compare, swap, compare_mask, swap_mask, result;
} swaps[] = {
	{ 7, 7, TOP_BYTE, -1, -1, TOP_BYTE },
	{ 7, 8, 9, -1, -1, 7 },
	{ TOP_BYTE | 7, 7, 9, -1, -1, TOP_BYTE | 7 },
	{ 0x1234, 0xff34, 0xabcd, 0x00ff, 0xff00, 0xab34 },
	{ 0x1234, 0x1235, 0xabcd, 0x00ff, 0xff00, 0x1234 },
	{ 0x1234, 0, -1, 0, TOP_BYTE, TOP_BYTE | 0x1234 },
	{ 0x1234, 0x1234, -1, -1, 0, 0x1234 },
};

TEST_F(anywhere, a_swap_compares_and_replaces_the_bits_under_its_masks)
{
	struct target t = target_of(&self->a, 0);

	for (const struct swap *s = swaps; s < swaps + ARRAY_SIZE(swaps); s++) {
		struct atomic swap =
			atomic_swap(t.cookie, t.old, s->compare, s->swap);

		if (~(s->compare_mask & s->swap_mask))
			swap = swap_masked(swap, s->compare_mask, s->swap_mask);
		*t.word = s->word;
		ASSERT_EQ(RDS_RDMA_SUCCESS, atomic_run(&self->b, swap));
		hear(&self->a, "done");
		EXPECT_EQ(s->word, *t.old);
		EXPECT_EQ(s->result, *t.word);
	}
}

TEST_F(host, the_plain_forms_ignore_the_masks)
{
	struct target t = target_of(&self->a, 0);
	struct atomic add = add_masked(increment(&t), -1);
	struct atomic swap = atomic_swap(t.cookie, t.old, 3, 9);

	add.type = RDS_CMSG_ATOMIC_FADD;
	swap.args.m_cswp.swap_mask = -1;
	*t.word = 1;
	EXPECT_EQ(RDS_RDMA_SUCCESS, atomic_run(&self->b, add));
	EXPECT_EQ(RDS_RDMA_SUCCESS, atomic_run(&self->b, swap));
	EXPECT_EQ(2, *t.word);
}

TEST_F(host, atomics_of_rdma_sockets_are_counted_by_kind)
{
	uint64_t adds = counter("ib_atomic_fadd");
	uint64_t compares = counter("ib_atomic_cswp");
	struct target t = target_of(&self->a, 0);

	atomic_run(&self->b, increment(&t));
	atomic_run(&self->b, add_masked(increment(&t), 1));
	atomic_run(&self->b, atomic_swap(t.cookie, t.old, 0, 0));
	EXPECT_EQ(adds + 2, counter("ib_atomic_fadd"));
	EXPECT_EQ(compares + 1, counter("ib_atomic_cswp"));
}

TEST_F(host, oracles_short_form_adds_and_swaps)
{
	struct target t = target_of(&self->a, 0);
	struct rds_short_atomic_args args = {
		.cookie = t.cookie,
		.local_addr = (uintptr_t)t.old,
		.remote_addr = sizeof(uint64_t),
		.swap_add = 5,
		.compare = 12,
		.flags = RDS_RDMA_NOTIFY_ME,
		.user_token = 1,
	};

	t.word[1] = 7;
	must(send_control(&self->b, "", RDS_CMSG_ATOMIC_FADD, &args, sizeof(args)));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->b, 1));
	EXPECT_EQ(12, t.word[1]);
	must(send_control(&self->b, "", RDS_CMSG_ATOMIC_CSWP, &args, sizeof(args)));
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->b, 1));
	EXPECT_EQ(5, t.word[1]);
	EXPECT_EQ(12, *t.old);
}

TEST_F(anywhere, the_word_must_be_aligned_and_inside_the_region)
{
	static const int64_t refused[] = { 1, 4, 16, -8, 1LL << 32 };
	struct target t = target_of(&self->a, 0);
	struct atomic add = increment(&t);

	*t.old = 99;
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		add.args.remote_addr = refused[i];
		EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, atomic_run(&self->b, add));
	}
	EXPECT_TRUE(is_zero(t.word - 1, 4 * sizeof(uint64_t)));
	EXPECT_EQ(99, *t.old);
	expect_no_trace(&self->b, &self->a);

	add.args.remote_addr = sizeof(uint64_t);
	EXPECT_EQ(RDS_RDMA_SUCCESS, atomic_run(&self->b, add));
	EXPECT_EQ(1, t.word[1]);
}

TEST_F(host, a_word_that_the_region_only_begins_is_refused)
{
	uint64_t *word = words(1);
	uint64_t cookie = region_get(&self->a, word, sizeof(*word) - 1, 0);

	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR,
		  atomic_run(&self->b, atomic_add(cookie, words(1), 1)));
	EXPECT_EQ(0, *word);
}

TEST_F(apart, an_unknown_key_is_refused_and_recverr_says_so)
{
	must(set_option(self->b.fd, SOL_RDS, RDS_RECVERR, 1));
	must(atomic_start(&self->b, atomic_add(1, words(1), 1)));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, transfer_status(&self->b, 0));
	expect_no_trace(&self->b, &self->a);
}

TEST_F(host, a_base_peer_runs_neither_atomic_nor_transfer)
{
	struct target t;

	sysctl_set("/proc/sys/net/rds/extensions", 0);
	open_apart(IPV4, &self->a, &self->b);
	t = target_of(&self->b, 0);
	EXPECT_EQ(RDS_RDMA_UNSUPPORTED, atomic_run(&self->a, increment(&t)));
	EXPECT_EQ(RDS_RDMA_UNSUPPORTED,
		  transfer_run(&self->a, transfer_of(WRITE, t.cookie, "!", 1)));
	/* With no status to say so, the call itself must. */
	EXPECT_ERRNO(EOPNOTSUPP, atomic_start(&self->a, increment(&t)));
	expect_no_trace(&self->a, &self->b);
	EXPECT_EQ(0, *t.word);
	EXPECT_EQ(2, counter("send_drop_unsupported"));
}

TEST_F(host, the_key_must_be_the_destinations)
{
	struct target own = target_of(&self->b, 0);

	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, atomic_run(&self->b, increment(&own)));
	EXPECT_EQ(0, *own.word);
}

TEST_F(host, the_old_value_needs_an_aligned_and_writable_place)
{
	void *places[] = { pages(PAGE) + 4, read_only_pages(PAGE), bad_pointer() };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		EXPECT_ERRNO(EFAULT,
			     atomic_start(&self->b, atomic_add(1, places[i], 1)));
	expect_no_trace(&self->b, &self->a);
}

TEST_F(anywhere, an_atomic_can_be_silent_and_uses_up_no_key)
{
	struct target t = target_of(&self->a, RDS_RDMA_USE_ONCE);
	struct atomic add = increment(&t);

	add.args.flags = RDS_RDMA_SILENT;
	add.text = "";
	EXPECT_EQ(RDS_RDMA_SUCCESS, atomic_run(&self->b, add));
	add.text = "a payload is never silent";
	EXPECT_EQ(RDS_RDMA_SUCCESS, atomic_run(&self->b, add));
	hear(&self->a, add.text);
	EXPECT_EQ(2, *t.word);
	EXPECT_ERRNO(0, region_free(&self->a, t.cookie, 0));
}

/* The transfer has token 1 and writes 41. The atomic has token 2. */
static void write_then_increment(const struct sock *sock, const struct target *t,
				 uint64_t write_at, uint64_t write_flags,
				 uint64_t add_flags)
{
	static uint64_t value = 41;
	struct atomic add = increment(t);
	struct control control = {};
	struct transfer put;

	put = transfer_of(WRITE | RDS_RDMA_NOTIFY_ME | write_flags, t->cookie,
			  &value, sizeof(value));
	put.offset = write_at;
	put.token = 1;
	add.args.flags = RDS_RDMA_NOTIFY_ME | add_flags;
	add.args.user_token = 2;
	/* The order of the control messages does not matter. */
	control_add_atomic(&control, add);
	control_add_transfer(&control, put);
	must(send_with(sock, "", 0, &control, 0));
}

TEST_F(anywhere, the_transfer_runs_first_and_both_must_be_silent_for_silence)
{
	struct target t = target_of(&self->a, 0);

	for (int i = 0; i < 4; i++) {
		write_then_increment(&self->b, &t, 0, i & 1 ? RDS_RDMA_SILENT : 0,
				     i & 2 ? RDS_RDMA_SILENT : 0);
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->b, 1));
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->b, 2));
		EXPECT_EQ(41, *t.old);
		EXPECT_EQ(42, *t.word);
		if (i != 3)
			hear(&self->a, "");
		expect_no_trace(&self->b, &self->a);
	}
}

TEST_F(anywhere, the_atomic_behind_a_failed_transfer_is_dropped)
{
	struct target t = target_of(&self->a, 0);

	write_then_increment(&self->b, &t, PAGE, 0, 0);
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, transfer_status(&self->b, 1));
	EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(&self->b, 2));
	expect_no_trace(&self->b, &self->a);
	EXPECT_EQ(0, *t.word);
}

/* One sender is on the owner's host, the other behind a link. */
TEST_F(apart, every_increment_of_two_senders_sees_a_value_of_its_own)
{
	struct sock senders[] = { sock_open(self->cable.low.addr), self->b };
	unsigned int count = scaled(100);
	struct target t = target_of(&self->a, 0);
	uint64_t *olds = words(count);
	char *seen = pages(count);

	senders[0].to = self->a.name;
	for (unsigned int i = 0; i < count; i++) {
		struct atomic add = atomic_add(t.cookie, &olds[i], 1);

		add.args.flags = RDS_RDMA_NOTIFY_ME;
		add.args.user_token = i;
		must(atomic_start(&senders[i % 2], add));
	}
	for (unsigned int i = 0; i < count; i++) {
		ASSERT_EQ(RDS_RDMA_SUCCESS, transfer_status(&senders[i % 2], i));
		ASSERT_LT(olds[i], count);
		ASSERT_FALSE(seen[olds[i]]++);
	}
	EXPECT_EQ(count, *t.word);
}

TEST_HARNESS_MAIN
