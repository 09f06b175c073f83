// SPDX-License-Identifier: GPL-2.0
/* Registering memory: what is refused, what it costs, and what is left. */
#include "lib/local.h"
#include "lib/pins.h"

TEST_F(host, a_cookie_is_a_key_and_an_address_with_the_offset_in_the_first_page)
{
	char *memory = pages(2 * PAGE);
	uint64_t first = region_map(&self->a, memory + 123, PAGE, 0);
	uint64_t second = region_map(&self->a, memory + 123, PAGE, 0);

	EXPECT_EQ(123, (first >> 32) % PAGE);
	EXPECT_EQ(123, (second >> 32) % PAGE);
	EXPECT_NE(first, second);
}

TEST_F(local, both_options_register_with_no_connection)
{
	char *memory = pages(PAGE);
	uint64_t cookie = region_get(&self->a, memory, 1, 0);
	struct rds_get_mr_for_dest_args args = {
		.vec = { (uintptr_t)memory + 1, 1 },
		.cookie_addr = (uintptr_t)&cookie,
	};

	EXPECT_EQ(RDS_RDMA_SUCCESS,
		  transfer_run(&self->b, transfer_of(WRITE, cookie, "o", 1)));
	must(set_raw(self->a.fd, RDS_GET_MR_FOR_DEST, &args, sizeof(args)));
	EXPECT_EQ(RDS_RDMA_SUCCESS,
		  transfer_run(&self->b, transfer_of(WRITE, cookie, "k", 1)));
	EXPECT_STREQ("ok", memory);
}

TEST_F(host, the_first_message_can_map_a_region)
{
	/* No other case has made a connection on this lane. */
	sock_set_tos(&self->a, 201);
	must(region_try_map(&self->a, pages(PAGE), PAGE));
	EXPECT_NE(0, cookie_receive(&self->b));
}

TEST_F(host, an_unbound_socket_cannot_register)
{
	struct sock unbound = { .fd = self->unbound };

	EXPECT_ERRNO(ENOTCONN, region_try(&unbound, pages(PAGE), PAGE));
}

TEST_F(host, arguments_must_have_their_exact_size)
{
	static const struct {
		int option;
		socklen_t len;
	} calls[] = {
		{ RDS_GET_MR, sizeof(struct rds_get_mr_args) },
		{ RDS_GET_MR_FOR_DEST,
		  sizeof(struct rds_get_mr_for_dest_args) },
		{ RDS_FREE_MR, sizeof(struct rds_free_mr_args) },
	};
	char *zeros = pages(PAGE);
	int fd = self->a.fd;

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		int option = calls[i].option, len = calls[i].len;

		EXPECT_ERRNO(EINVAL, set_raw(fd, option, zeros, len - 1));
		EXPECT_ERRNO(EINVAL, set_raw(fd, option, zeros, len + 1));
		EXPECT_ERRNO(EFAULT, set_raw(fd, option, bad_pointer(), len));
	}
}

TEST_F(host, bad_ranges_are_refused_and_leave_no_pin)
{
	char *memory = pages(MIB + 2 * PAGE);
	struct rds_get_mr_args huge = { .vec = { (uintptr_t)memory, 1ULL << 32 } };
	struct rds_get_mr_args wraps = { .vec = { -(uint64_t)PAGE, 2 * PAGE } };
	const struct sock *sock = &self->a;
	long pinned = pinned_pages();

	EXPECT_ERRNO(EINVAL, region_try(sock, memory, 0));
	EXPECT_ERRNO(EINVAL, set_raw(sock->fd, RDS_GET_MR, &huge, sizeof(huge)));
	EXPECT_ERRNO(EINVAL, set_raw(sock->fd, RDS_GET_MR, &wraps, sizeof(wraps)));
	EXPECT_ERRNO(EMSGSIZE, region_try(sock, memory, MIB + PAGE + 1));
	EXPECT_ERRNO(EFAULT, region_try(sock, bad_pointer(), 1));
	EXPECT_ERRNO(EFAULT, region_try(sock, read_only_pages(PAGE), PAGE));
	EXPECT_ERRNO(EFAULT, region_try(sock, pages(8 * PAGE), 8 * PAGE + 1));
	wait_until(pinned_pages() <= pinned);
}

TEST_F(host, a_cookie_that_cannot_be_stored_leaves_no_pin)
{
	struct rds_get_mr_args args;
	long pinned = pinned_pages();

	args = region_args(pages(MIB), MIB, 0, bad_pointer());
	EXPECT_ERRNO(EFAULT,
		     set_raw(self->a.fd, RDS_GET_MR, &args, sizeof(args)));
	sock_close(&self->a);
	wait_until(pinned_pages() <= pinned);
}

TEST_F(host, a_send_that_fails_releases_the_region_it_mapped)
{
	uint64_t cookie = 0;
	struct rds_get_mr_args args = region_args(pages(MIB), MIB, 0, &cookie);
	struct control control = {};
	long pinned = pinned_pages();

	pin_cache_off();
	control_add(&control, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	set_receive_limit(&self->b, 4 * KIB);
	send_numbered(&self->a, 1, 16 * KIB);
	ping(&self->a);
	EXPECT_ERRNO(ENOBUFS,
		     send_with(&self->a, "x", 1, &control, MSG_DONTWAIT));
	/* Stock stores the dead cookie, and lets go of the pages only when it is told to. */
	if (is_stock(this_side())) {
		EXPECT_ERRNO(EINVAL, cookie_send(&self->a, cookie));
		must(region_free(&self->a, 0, 0));
	} else {
		EXPECT_EQ(0, cookie);
	}
	wait_until(pinned_pages() <= pinned);
}

TEST_F(local, a_region_is_freed_once_and_only_by_its_socket)
{
	uint64_t cookie = region_map(&self->a, pages(PAGE), PAGE, 0);

	EXPECT_ERRNO(EINVAL, region_free(&self->b, cookie, 0));
	EXPECT_ERRNO(EINVAL, cookie_send(&self->b, cookie));
	EXPECT_ERRNO(0, region_free(&self->a, cookie | 99ULL << 32, 0));
	EXPECT_ERRNO(EINVAL, region_free(&self->a, cookie, 0));
	EXPECT_ERRNO(EINVAL, cookie_send(&self->a, cookie));
	EXPECT_ERRNO(0, region_free(&self->a, 0, 0));
}

TEST_F(host, many_regions_are_freed_in_any_order)
{
	unsigned int count = scaled(100);
	uint64_t cookies[100];
	char *memory = pages(PAGE);

	for (unsigned int i = 0; i < count; i++)
		cookies[i] = region_get(&self->a, memory + i, 1 + i, 0);
	/* 37 has no factor in common with any count, so each is hit once. */
	for (unsigned int i = 0; i < count; i++)
		ASSERT_EQ(0, region_free(&self->a, cookies[i * 37 % count],
					 i % 2 ? RDS_RDMA_INVALIDATE : 0));
}

TEST_F(host, pages_are_pinned_until_the_region_is_freed)
{
	long pinned = pinned_pages();
	uint64_t cookie;

	pin_cache_off();
	cookie = region_get(&self->a, pages(MIB + 1) + 1, MIB, 0);
	EXPECT_GE(pinned_pages(), 257);
	must(region_free(&self->a, cookie, RDS_RDMA_INVALIDATE));
	wait_until(pinned_pages() <= pinned);
}

TEST_F(host, close_unpins_even_memory_that_was_unmapped)
{
	long pinned = pinned_pages();
	char *memory = pages(MIB);

	region_get(&self->a, memory, MIB, 0);
	must(munmap(memory, MIB));
	EXPECT_GE(pinned_pages(), 256);
	sock_close(&self->a);
	wait_until(pinned_pages() <= pinned);
}

TEST_F(host, a_user_who_may_lock_nothing_may_not_register)
{
	limit_locked_memory(0);
	region_map(&self->a, pages(PAGE), PAGE, 0);
	become_nobody();
	EXPECT_ERRNO(EPERM, region_try_map(&self->a, pages(PAGE), PAGE));
}

TEST_F(host, regions_are_charged_to_the_user_while_they_live)
{
	uint64_t cookie;

	ping(&self->a);
	pin_allowance_off();
	limit_locked_memory(16 * PAGE);
	become_nobody();
	ASSERT_EQ(ENOMEM, error_of(region_try_map(&self->a, pages(17 * PAGE),
						  17 * PAGE)));
	EXPECT_ERRNO(EFAULT, region_try(&self->a, pages(PAGE), 2 * PAGE));
	cookie = region_get(&self->a, pages(16 * PAGE), 16 * PAGE, 0);
	EXPECT_ERRNO(ENOMEM, region_try(&self->b, pages(PAGE), 1));

	must(region_free(&self->a, cookie, RDS_RDMA_INVALIDATE));
	EXPECT_ERRNO(0, region_try(&self->b, pages(16 * PAGE), 16 * PAGE));
	sock_close(&self->b);
	EXPECT_ERRNO(0, region_try(&self->a, pages(16 * PAGE), 16 * PAGE));
}

TEST_HARNESS_MAIN
