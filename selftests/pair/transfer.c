// SPDX-License-Identifier: GPL-2.0
/* Host a exports memory by its cookie, and b reads and writes it. */
#include "lib/pair.h"
#include "lib/reach.h"

#define FENCED_READ (READ | RDS_RDMA_FENCE)

/* b's part: the region holds pattern 1, and is to hold pattern 2. */
static void read_then_write(const struct sock *sock, uint64_t cookie,
			    size_t len)
{
	char *copy = pages(len + 3) + 3, *update = pattern_pages(len, 2);

	if (transfer_run(sock, transfer_of(FENCED_READ, cookie, copy, len)))
		fail("the read of %zu bytes failed", len);
	if (!has_pattern(copy, len, 1))
		fail("the read of %zu bytes brought the wrong ones", len);
	if (transfer_run(sock, transfer_of(WRITE, cookie, update, len)))
		fail("the write of %zu bytes failed", len);
}

/* a's part, before and after it hands over the cookie. */
static char *unaligned_region(size_t len)
{
	char *region = pages(len + PAGE + 1) + PAGE - 7;

	pattern_fill(region, len, 1);
	return region;
}

static void await_read_then_write(const struct sock *sock, const char *region,
				  size_t len)
{
	hear(sock, "done");
	hear(sock, "done");
	if (!has_pattern(region, len, 2) || region[-1] || region[len])
		fail("the write of %zu bytes left the wrong ones", len);
}

TEST_F(pair, a_region_mapped_by_a_message_is_read_and_written)
{
	static const size_t sizes[] = { 1, 8, PAGE, 8 * KIB + 1, 65 * KIB };

	skip_unless_transfers(variant->transport);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const struct sock *sock = &self->sock;
		char *region = unaligned_region(sizes[i]);
		uint64_t cookie;

		/* The answer to a message may come ahead of its transfer's status. */
		meet();
		if (on(B)) {
			read_then_write(sock, cookie_receive(sock), sizes[i]);
			continue;
		}
		cookie = region_map(sock, region, sizes[i], 0);
		await_read_then_write(sock, region, sizes[i]);
		EXPECT_ERRNO(0, region_free(sock, cookie, 0));
	}
}

TEST_F(exporting, a_read_has_finished_when_its_message_arrives)
{
	const struct sock *sock = &self->sock;
	char *region = unaligned_region(MIB), *copy = pages(MIB);

	if (on(A)) {
		export_memory(sock, region, MIB, 0);
		hear(sock, "done");
		hear(sock, "behind it");
	} else {
		must(transfer_start(sock,
				    transfer_of(FENCED_READ, import_cookie(sock), copy, MIB)));
		say(sock, "behind it");
	}
	meet();
	if (on(B)) {
		EXPECT_EQ(0, memcmp(copy + MIB - PAGE, region + MIB - PAGE, PAGE));
		EXPECT_TRUE(has_pattern(copy, MIB, 1));
	}
	meet();
}

/* Such a READ's pages cannot be let go of in softirq, so its completion goes to the worker. */
TEST_F(exporting, statuses_stay_in_order_without_the_pin_cache)
{
	const struct sock *sock = &self->sock;
	char *copies = pages(40 * PAGE);
	uint64_t cookie;

	skip_if_stock(B, "has no pin cache");
	if (on(A)) {
		export_memory(sock, pattern_pages(PAGE, 1), PAGE, 0);
		meet();
		return;
	}
	sysctl_set("/proc/sys/net/rds/pin_cache_kib", 0);
	cookie = import_cookie(sock);
	for (int i = 0; i < 40; i++) {
		struct transfer transfer = transfer_of(i % 4 == 3 ? WRITE : READ, cookie,
						       copies + i * PAGE, PAGE);

		if (i % 4 == 3)
			pattern_fill(transfer.local, PAGE, 1);
		transfer.flags |= RDS_RDMA_NOTIFY_ME | RDS_RDMA_SILENT;
		transfer.token = i;
		transfer.text = "";
		must(transfer_start(sock, transfer));
	}
	for (int i = 0; i < 40; i++) {
		ASSERT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, i));
		ASSERT_TRUE(has_pattern(copies + i * PAGE, PAGE, 1));
	}
	meet();
}

TEST_F(exporting, a_whole_mib_moves_at_any_alignment)
{
	char *region = unaligned_region(MIB);

	if (on(A)) {
		export_memory(&self->sock, region, MIB, 0);
		await_read_then_write(&self->sock, region, MIB);
	} else {
		read_then_write(&self->sock, import_cookie(&self->sock), MIB);
	}
}

TEST_F(fresh, registration_needs_no_connection)
{
	const struct sock *sock = &self->sock;
	char *region = unaligned_region(PAGE);
	uint64_t cookie;

	skip_unless_transfers(variant->transport);
	skip_if_stock(A, "refuses RDS_GET_MR");
	if (on(B)) {
		read_then_write(sock, cookie_receive(sock), PAGE);
		return;
	}
	cookie = region_get(sock, region, PAGE, 0);
	EXPECT_FALSE(link_is_up(sock));
	must(cookie_send(sock, cookie));
	await_read_then_write(sock, region, PAGE);
}

TEST_F(fresh, a_first_message_can_map_a_region)
{
	char *region = unaligned_region(PAGE);

	skip_unless_transfers(variant->transport);
	skip_if_stock(A, "maps nothing until the link is up");
	if (on(A)) {
		region_map(&self->sock, region, PAGE, 0);
		await_read_then_write(&self->sock, region, PAGE);
	} else {
		read_then_write(&self->sock, cookie_receive(&self->sock), PAGE);
	}
}

TEST_F(pair, a_region_can_be_registered_for_a_destination)
{
	const struct sock *sock = &self->sock;
	char *region = unaligned_region(PAGE);
	uint64_t cookie = 0;
	struct rds_get_mr_for_dest_args args = {
		.vec = { (uintptr_t)region, PAGE },
		.cookie_addr = (uintptr_t)&cookie,
	};

	skip_unless_transfers(variant->transport);
	skip_if_stock(A, "refuses RDS_GET_MR_FOR_DEST");
	if (on(B)) {
		read_then_write(sock, learn(), PAGE);
		return;
	}
	memcpy(&args.dest_addr, &sock->to, sizeof(sock->to));
	must(setsockopt(sock->fd, SOL_RDS, RDS_GET_MR_FOR_DEST, &args,
			sizeof(args)));
	tell(cookie);
	await_read_then_write(sock, region, PAGE);
}

TEST_F(exporting, a_cookie_can_be_sent_again)
{
	const struct sock *sock = &self->sock;
	uint64_t cookie;

	if (on(A)) {
		cookie = region_map(sock, pages(PAGE) + 77, 100, 0);
		must(cookie_send(sock, cookie));
	} else {
		cookie = cookie_receive(sock);
		EXPECT_EQ(77, (cookie >> 32) % PAGE);
		EXPECT_EQ(cookie, cookie_receive(sock));
	}
	EXPECT_EQ(cookie, swap(cookie));
}

TEST_F(exporting, an_offset_picks_a_part_of_the_region)
{
	const struct sock *sock = &self->sock;
	char *region = pages(4 * PAGE) + 1000;
	struct transfer put;

	if (on(A)) {
		export_memory(sock, region, 3 * PAGE, 0);
		hear(sock, "done");
		EXPECT_TRUE(is_zero(region, 7000));
		EXPECT_TRUE(has_pattern(region + 7000, 500, 4));
		EXPECT_TRUE(is_zero(region + 7500, 3 * PAGE - 7500));
	} else {
		put = transfer_of(WRITE, import_cookie(sock), pattern_pages(500, 4),
				  500);
		put.offset = 7000;
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(sock, put));
	}
}

static void scatter_and_gather(const struct sock *sock, size_t count,
			       size_t max_len)
{
	struct scatter *pieces = scatter_new(count, max_len);
	char *region = unaligned_region(pieces->len);
	uint64_t cookie;

	if (on(A)) {
		export_memory(sock, region, pieces->len, 0);
		await_read_then_write(sock, region, pieces->len);
		return;
	}
	cookie = import_cookie(sock);
	if (transfer_run(sock, transfer_scattered(READ, cookie, pieces)) ||
	    !scatter_has_pattern(pieces, 1))
		fail("the read into %zu segments failed", count);
	scatter_fill(pieces, 2);
	if (transfer_run(sock, transfer_scattered(WRITE, cookie, pieces)))
		fail("the write from %zu segments failed", count);
}

TEST_F(exporting, local_segments_may_be_scattered_and_unaligned)
{
	scatter_and_gather(&self->sock, 2, 10);
	scatter_and_gather(&self->sock, 9, 3 * PAGE);
	scatter_and_gather(&self->sock, 33, PAGE);
	scatter_and_gather(&self->sock, 1024, 200);
}

TEST_F(exporting, after_a_fenced_read_the_owner_may_reuse_its_memory)
{
	const struct sock *sock = &self->sock;
	char *memory = pattern_pages(256 * KIB, on(A) ? 1 : 9);
	struct transfer get;

	if (on(A)) {
		export_memory(sock, memory, 256 * KIB, 0);
		hear(sock, "done");
		/* From the end, which the read reaches last. */
		for (size_t end = 256 * KIB; end; end -= PAGE)
			memset(memory + end - PAGE, 0, PAGE);
	} else {
		get = transfer_of(FENCED_READ, import_cookie(sock), memory, 256 * KIB);
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(sock, get));
		EXPECT_TRUE(has_pattern(memory, 256 * KIB, 1));
	}
}

/*
 * Host b loses the data for a while, and so has to read again. A message that had gone ahead
 * would make a reuse its memory before that.
 */
static void expect_message_behind_read(const struct sock *sock)
{
	char *memory = pattern_pages(PAGE, this_side());
	uint64_t cookie = on(A) ? export_memory(sock, memory, PAGE, 0) : import_cookie(sock);

	if (on(A)) {
		meet();
		sleep_ms(200);
		if (!has_nothing(sock))
			memset(memory, 0, PAGE);
		meet();
		hear(sock, "done");
		memset(memory, 0, PAGE);
	} else {
		outage_begin(sock->transport);
		must(transfer_start(sock,
				    transfer_of(READ | RDS_RDMA_NOTIFY_ME, cookie, memory, PAGE)));
		meet();
		meet();
		outage_end();
		if (transfer_status(sock, 0))
			fail("the read failed");
		if (!has_pattern(memory, PAGE, A))
			fail("the read brought what the owner wrote after its message");
	}
	greet(sock);
}

TEST_F(exporting, a_message_follows_its_read_even_without_a_fence)
{
	skip_if_stock(B, "lets the message overtake the read");
	expect_message_behind_read(&self->sock);
}

TEST_F(on_rdma, a_message_follows_its_read_in_the_base_protocol_too)
{
	struct sock sock;

	skip_if_any_stock("has no extensions to turn off");
	sysctl_set("/proc/sys/net/rds/extensions", 0);
	sock = pair_open_lane(AF_INET, fresh_lane());
	greet(&sock);
	expect_message_behind_read(&sock);
}

/* Host b copies a's first half to its second, without waiting for the reads. */
TEST_F(exporting, a_write_stays_behind_a_fenced_read)
{
	const struct sock *sock = &self->sock;
	const size_t piece = 256, half = 32 * piece;
	char *memory = pages(2 * half);
	struct transfer step;
	uint64_t cookie;

	if (on(A)) {
		pattern_fill(memory, half, 3);
		export_memory(sock, memory, 2 * half, 0);
		for (size_t at = 0; at < 2 * half; at += piece)
			hear(sock, "done");
		EXPECT_TRUE(has_pattern(memory + half, half, 3));
	} else {
		cookie = import_cookie(sock);
		for (size_t at = 0; at < half; at += piece) {
			step = transfer_of(FENCED_READ, cookie, memory + at, piece);
			step.offset = at;
			must(transfer_start(sock, step));
			step.flags = WRITE;
			step.offset = half + at;
			must(transfer_start(sock, step));
		}
	}
	greet(sock);
}

TEST_F(exporting, success_is_reported_only_on_request)
{
	const struct sock *sock = &self->sock;
	struct transfer put;

	if (on(A)) {
		export_memory(sock, pages(PAGE), PAGE, 0);
		hear(sock, "done");
		hear(sock, "done");
	} else {
		put = transfer_of(WRITE, import_cookie(sock), "!", 1);
		must(transfer_start(sock, put));
		must(set_option(sock->fd, SOL_RDS, RDS_RECVERR, 1));
		must(transfer_start(sock, put));
	}
	greet(sock);
	EXPECT_TRUE(has_nothing(sock));
}

TEST_F(exporting, many_transfers_are_each_reported_in_order)
{
	const struct sock *sock = &self->sock;
	unsigned int count = scaled(300);
	char *memory = pages(count * 100);
	struct transfer put;

	skip_if_stock(B, "reports transfers out of order");
	if (on(A)) {
		export_memory(sock, memory, count * 100, 0);
		for (unsigned int i = 0; i < count; i++) {
			hear(sock, "done");
			ASSERT_TRUE(has_pattern(memory + i * 100, 100, i));
		}
		return;
	}
	put = transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, import_cookie(sock), NULL, 100);
	for (put.token = 0; put.token < count; put.token++) {
		put.offset = put.token * 100;
		put.local = memory + put.offset;
		pattern_fill(put.local, 100, put.token);
		must(transfer_start(sock, put));
	}
	for (unsigned int i = 0; i < count; i++)
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, i));
}

TEST_F(exporting, a_silent_transfer_brings_no_message_unless_it_has_a_payload)
{
	const struct sock *sock = &self->sock;
	char *region = pages(PAGE);
	struct transfer put;

	if (on(A)) {
		export_memory(sock, region, PAGE, 0);
		hear(sock, "done");
		EXPECT_STREQ("ab", region);
		return;
	}
	put = transfer_of(WRITE | RDS_RDMA_SILENT, import_cookie(sock), "a", 1);
	put.text = "";
	must(transfer_start(sock, put));
	put = transfer_of(put.flags, put.cookie, "b", 1);
	put.offset = 1;
	must(transfer_start(sock, put));
}

TEST_F(exporting, a_silent_transfer_is_reported_without_other_traffic)
{
	const struct sock *sock = &self->sock;
	char *memory = pattern_pages(PAGE, this_side());
	struct transfer get;

	skip_if_stock(B, "reports it only after later traffic");
	if (on(A)) {
		export_memory(sock, memory, PAGE, 0);
	} else {
		get = transfer_of(READ | RDS_RDMA_SILENT, import_cookie(sock), memory,
				  PAGE);
		get.text = "";
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(sock, get));
		EXPECT_TRUE(has_pattern(memory, PAGE, A));
	}
	meet();
	greet(sock);
}

/* The frame that proves it must not wait for the next heartbeat. */
TEST_F(on_rdma, a_silent_read_on_soft_roce_is_followed_by_a_frame_at_once)
{
	const struct sock *sock = &self->sock;
	uint64_t cookie, frames;

	skip_if_stock(B, "has no such counter");
	if (!device_is_soft() || has_profile())
		skip("other adapters' READs need no proof");
	if (on(A)) {
		export_memory(sock, pages(PAGE), PAGE, 0);
	} else {
		cookie = import_cookie(sock);
		frames = counter("send_frames");
		must(reach_start(sock, READ, cookie, 0, pages(PAGE), PAGE));
		EXPECT_GT(counter("send_frames"), frames);
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, 0));
	}
	meet();
}

TEST_F(exporting, both_hosts_read_each_other_at_once)
{
	const struct sock *sock = &self->sock;
	struct sock for_statuses = pair_open_beside(&self->sock);
	char *copy = pages(128 * KIB);
	struct transfer get;

	export_memory(sock, pattern_pages(128 * KIB, this_side()), 128 * KIB, 0);
	get = transfer_of(READ, import_cookie(sock), copy, 128 * KIB);
	for_statuses.to = sock->to;
	meet();
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(&for_statuses, get));
	EXPECT_TRUE(has_pattern(copy, 128 * KIB, other_side()));
	hear(sock, "done");
}

/* Far more than the link can buffer, so neither may wait for the other to read. */
TEST_F(extended, many_large_reads_each_way_do_not_deadlock)
{
	const struct sock *sock = &self->sock;
	struct sock for_statuses = pair_open_beside(sock);
	unsigned int count = over_tcp(sock) ? 12 : 2;
	char *copies = pages(count * MIB);
	struct transfer get;

	export_memory(sock, pattern_pages(MIB, this_side()), MIB, 0);
	get = transfer_of(READ | RDS_RDMA_NOTIFY_ME, import_cookie(sock), NULL, MIB);
	for_statuses.to = sock->to;
	for (get.token = 0; get.token < count; get.token++) {
		get.local = copies + get.token * MIB;
		must(transfer_start(&for_statuses, get));
	}
	for (unsigned int i = 0; i < count; i++) {
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&for_statuses, i));
		EXPECT_TRUE(has_pattern(copies + i * MIB, MIB, other_side()));
		hear(sock, "done");
	}
}

TEST_F(exporting, no_page_stays_pinned_on_either_host)
{
	struct sock *sock = &self->sock;
	char *region = unaligned_region(64 * PAGE);
	long pinned = pinned_pages();

	if (on(A)) {
		export_memory(sock, region, 64 * PAGE, 0);
		EXPECT_GE(pinned_pages(), 64);
		await_read_then_write(sock, region, 64 * PAGE);
	} else {
		read_then_write(sock, import_cookie(sock), 64 * PAGE);
	}
	greet(sock);
	sock_close(sock);
	wait_until(pinned_pages() <= pinned);
}

TEST_HARNESS_MAIN
