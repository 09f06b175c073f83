// SPDX-License-Identifier: GPL-2.0
/* RDS_SEGMENT cuts one send into messages, and RDS_GRO joins messages in one receive. */
#include <sys/mman.h>

#include "lib/cookie.h"
#include "lib/local.h"

static void skip_on_stock(void)
{
	skip_if_stock(this_side(), "has neither option");
}

static ssize_t send_cut(const struct sock *sock, const void *data, size_t len, uint32_t size)
{
	struct control control = {};

	control_add(&control, RDS_CMSG_SEGMENT, &size, sizeof(size));
	return send_with(sock, data, len, &control, 0);
}

/* The next receive, with that much @room, must give @text in messages of @size, or 0 for one. */
static void expect_run(const struct sock *sock, size_t room, const char *text, uint32_t size)
{
	char data[256] = {};
	struct received got = receive(sock, data, room, 0);

	if (got.len != (ssize_t)strlen(text) || strcmp(data, text) || got.segment_size != size)
		fail("got '%s' by %u, not '%s' by %u", data, got.segment_size, text, size);
}

TEST_F(anywhere, a_send_is_cut_into_messages)
{
	static const uint32_t sizes[] = { 1, 100, PAGE, 5000 };
	char *got = pages(PAGE * 2);

	skip_on_stock();
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t len = (RDS_MAX_SEGMENTS - 1) * sizes[i] + 1;
		char *data = pattern_pages(len, i);

		ASSERT_EQ((ssize_t)len, send_cut(&self->a, data, len, sizes[i]));
		for (size_t at = 0; at < len; at += sizes[i]) {
			ssize_t expected = len - at < sizes[i] ? len - at : sizes[i];

			ASSERT_EQ(expected, receive(&self->b, got, PAGE * 2, 0).len);
			ASSERT_EQ(0, memcmp(got, data + at, expected));
		}
	}
	expect_no_trace(&self->a, &self->b);
}

TEST_F(host, the_control_message_overrides_the_option)
{
	skip_on_stock();
	EXPECT_ERRNO(EINVAL, set_option(self->a.fd, SOL_RDS, RDS_SEGMENT, -1));
	must(set_option(self->a.fd, SOL_RDS, RDS_SEGMENT, 2));
	EXPECT_EQ(2, get_option(self->a.fd, SOL_RDS, RDS_SEGMENT));
	say(&self->a, "abc");
	must(send_cut(&self->a, "whole", 5, 0));
	hear(&self->b, "ab");
	hear(&self->b, "c");
	hear(&self->b, "whole");
}

TEST_F(anywhere, a_send_that_fails_queues_no_segment)
{
	char *data = pages(2 * PAGE);

	skip_on_stock();
	EXPECT_ERRNO(EINVAL, send_cut(&self->a, data, RDS_MAX_SEGMENTS + 1, 1));
	must(mprotect(data + PAGE, PAGE, PROT_NONE));
	EXPECT_ERRNO(EFAULT, send_cut(&self->a, data, 2 * PAGE, 1000));
	must(set_option(self->a.fd, SOL_RDS, RDS_SEGMENT, 2));
	EXPECT_ERRNO(EINVAL, send_reported(&self->a, "abc", 1));
	must(set_option(self->a.fd, SOL_RDS, RDS_SEGMENT, 0));
	expect_no_trace(&self->a, &self->b);
}

TEST_F(stranded, segments_fill_the_send_buffer_and_a_cancel_frees_it)
{
	char *data = pages(PAGE);

	skip_on_stock();
	set_send_limit(&self->a, PAGE);
	must(send_cut(&self->a, data, PAGE, 100));
	EXPECT_ERRNO(EAGAIN, send_bytes(&self->a, "x", 1, 0));
	must(cancel_sent(&self->a));
	EXPECT_EQ((ssize_t)PAGE, send_cut(&self->a, data, PAGE, 100));
}

TEST_F(host, a_run_ends_at_another_size_or_sender)
{
	struct sock other = sock_open(addr_at(self->a.name, 0));

	skip_on_stock();
	other.to = self->b.name;
	must(set_option(self->b.fd, SOL_RDS, RDS_GRO, 1));
	must(send_cut(&self->a, "aabbc", 5, 2));
	must(send_cut(&self->a, "de", 2, 1));
	must(send_cut(&self->a, "ffgg", 4, 2));
	must(send_cut(&other, "hhiijj", 6, 2));
	say(&other, "");
	say(&other, "");
	expect_run(&self->b, 100, "aabbc", 2);
	expect_run(&self->b, 100, "de", 1);
	expect_run(&self->b, 100, "ffgg", 2);
	expect_run(&self->b, 5, "hhii", 2);
	expect_run(&self->b, 100, "jj", 0);
	expect_run(&self->b, 100, "", 0);
	expect_run(&self->b, 100, "", 0);
	EXPECT_TRUE(has_nothing(&self->b));
}

TEST_F(host, a_message_with_a_cookie_comes_alone)
{
	uint64_t cookie;

	skip_on_stock();
	cookie = region_get(&self->a, pages(PAGE), PAGE, 0);
	must(set_option(self->b.fd, SOL_RDS, RDS_GRO, 1));
	say(&self->a, "a");
	must(send_control(&self->a, "b", RDS_CMSG_RDMA_DEST, &cookie, sizeof(cookie)));
	say(&self->a, "c");
	expect_run(&self->b, 100, "a", 0);
	EXPECT_EQ(cookie, hear(&self->b, "b").cookie);
	expect_run(&self->b, 100, "c", 0);
}

TEST_F(host, a_call_that_cannot_be_told_the_size_gets_one_message)
{
	char data[8];

	skip_on_stock();
	must(set_option(self->b.fd, SOL_RDS, RDS_GRO, 1));
	must(send_cut(&self->a, "aabbcc", 6, 2));
	EXPECT_EQ(2, receive(&self->b, data, sizeof(data), MSG_PEEK).len);
	EXPECT_EQ(2, recv(self->b.fd, data, sizeof(data), 0));
	expect_run(&self->b, 100, "bbcc", 2);
}

TEST_F(host, a_bad_buffer_costs_no_message_of_a_run)
{
	char *data = pages(2 * PAGE);

	skip_on_stock();
	must(mprotect(data + PAGE, PAGE, PROT_NONE));
	must(set_option(self->b.fd, SOL_RDS, RDS_GRO, 1));
	must(send_cut(&self->a, "aabbcc", 6, 2));
	EXPECT_ERRNO(EFAULT, receive(&self->b, data + PAGE - 3, 6, 0).len);
	expect_run(&self->b, 100, "aabbcc", 2);
}

/* Each size fits the memory of the one before, which held other bytes. */
TEST_F(anywhere, a_message_shows_nothing_of_the_one_before)
{
	static const size_t sizes[] = { 300, 200, 301, 3 * PAGE, 2 * PAGE + 1, 3 * PAGE - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		send_numbered(&self->a, i, sizes[i]);
		receive_numbered(&self->b, i, sizes[i]);
		ping(&self->a);
	}
}

TEST_HARNESS_MAIN
