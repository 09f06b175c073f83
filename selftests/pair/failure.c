// SPDX-License-Identifier: GPL-2.0
/* When a transfer of b's fails, who is told and what else is harmed. */
#include "lib/pair.h"

#define PIECE (32 * KIB)

static uint64_t stale_cookie(const struct sock *sock)
{
	uint64_t cookie;

	cookie = on(A) ? export_memory(sock, pages(PAGE), PAGE, 0) : import_cookie(sock);
	greet(sock);
	if (on(A))
		must(region_free(sock, cookie, RDS_RDMA_INVALIDATE));
	meet();
	return cookie;
}

static void start_write(const struct sock *sock, uint64_t cookie,
			uint64_t flags, uint64_t token)
{
	struct transfer put = transfer_of(WRITE | flags, cookie, "!", 1);

	put.token = token;
	must(transfer_start(sock, put));
}

TEST_F(exporting, plain_messages_around_a_stale_key_are_unharmed)
{
	const struct sock *sock = &self->sock;
	struct stream stream = stream_on(sock, 6 * KIB);
	uint64_t stale = stale_cookie(sock);

	if (on(B)) {
		stream_send(&stream, 10);
		start_write(sock, stale, RDS_RDMA_NOTIFY_ME, 7);
		stream_send(&stream, 10);
		EXPECT_REFUSAL(transfer_status(sock, 7));
	} else {
		stream_receive(&stream, 20);
	}
	greet(sock);
}

TEST_F(exporting, a_failure_is_silent_unless_recverr_is_on)
{
	const struct sock *sock = &self->sock;
	uint64_t stale = stale_cookie(sock);

	if (on(B)) {
		start_write(sock, stale, 0, 1);
		say(sock, "behind the failure");
	} else {
		hear(sock, "behind the failure");
	}
	greet(sock);
	if (on(B)) {
		must(set_option(sock->fd, SOL_RDS, RDS_RECVERR, 1));
		start_write(sock, stale, 0, 2);
		EXPECT_REFUSAL(transfer_status(sock, 2));
	}
	meet();
	greet(sock);
}

/* Takes a status for each of the tokens below @count, in any order. */
static void collect_statuses(const struct sock *sock, int *statuses,
			     unsigned int count)
{
	uint64_t seen = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct received got = receive(sock, NULL, 0, 0);
		uint64_t token = got.status.user_token;

		if (!got.has_status)
			fail("only %u of %u transfers were reported", i, count);
		if (token >= count || seen & 1ULL << token)
			fail("transfer %lu was reported again", token);
		seen |= 1ULL << token;
		statuses[token] = got.status.status;
	}
}

TEST_F(exporting, a_stale_key_fails_no_other_transfer)
{
	static const bool is_stale[] = { 0, 0, 1, 0, 0, 1, 1, 0 };
	const struct sock *sock = &self->sock;
	int statuses[ARRAY_SIZE(is_stale)];
	uint64_t stale, good;

	skip_if_any_stock("drops every transfer that is on the link");
	stale = stale_cookie(sock);
	if (on(A)) {
		export_memory(sock, pages(PAGE), PAGE, 0);
		for (int i = 0; i < 5; i++)
			hear(sock, "done");
	} else {
		good = import_cookie(sock);
		for (size_t i = 0; i < ARRAY_SIZE(is_stale); i++)
			start_write(sock, is_stale[i] ? stale : good,
				    RDS_RDMA_NOTIFY_ME, i);
		collect_statuses(sock, statuses, ARRAY_SIZE(statuses));
		for (size_t i = 0; i < ARRAY_SIZE(is_stale); i++)
			EXPECT_EQ(is_stale[i] ? RDS_RDMA_REMOTE_ERROR :
						RDS_RDMA_SUCCESS, statuses[i]);
	}
	meet();
	greet(sock);
}

#define CROWD 64

static void take_stale_cookies(const struct sock *sock, uint64_t *cookies)
{
	char *page = pages(PAGE);

	for (int i = 0; i < CROWD; i++)
		cookies[i] = on(A) ? export_memory(sock, page, PAGE, 0) : import_cookie(sock);
	for (int i = 0; on(A) && i < CROWD; i++)
		must(region_free(sock, cookies[i], RDS_RDMA_INVALIDATE));
	meet();
}

static void expect_in_order(const struct sock *sock, uint64_t token, int status)
{
	int got = transfer_status(sock, token);

	if (got != status)
		fail("transfer %lu has status %d, not %d", token, got, status);
}

/* Each has a message and a good transfer behind it, and one more comes late. */
TEST_F(first_link, a_crowd_of_stale_keys_costs_one_link_at_most)
{
	const struct sock *sock = &self->sock;
	uint64_t good = on(A) ? export_memory(sock, pages(PAGE), PAGE, 0) : import_cookie(sock);
	uint64_t stale[CROWD], refused, resets = peer_resets(sock), since;

	inquire_about_keys();
	take_stale_cookies(sock, stale);
	refused = counter("send_drop_bad_key");
	since = now_ms();
	for (int i = 0; i < CROWD; i++) {
		if (on(A)) {
			hear(sock, "between");
			hear(sock, "done");
			continue;
		}
		start_write(sock, stale[i], RDS_RDMA_NOTIFY_ME, 2 * i);
		say(sock, "between");
		start_write(sock, good, RDS_RDMA_NOTIFY_ME, 2 * i + 1);
	}
	if (on(B)) {
		for (int i = 0; i < 2 * CROWD; i++)
			expect_in_order(sock, i, i % 2 ? RDS_RDMA_SUCCESS : RDS_RDMA_REMOTE_ERROR);
		TH_LOG("all were reported after %lu ms", now_ms() - since);
		EXPECT_EQ(RDS_RDMA_REMOTE_ERROR,
			  transfer_run(sock, transfer_of(READ, stale[0], pages(PAGE), 1)));
		EXPECT_EQ(refused + CROWD + 1, counter("send_drop_bad_key"));
	}
	greet(sock);
	EXPECT_LE(peer_resets(sock), resets + !over_tcp(sock));
}

/* On RDMA a refusal breaks the link, which is the adapters' doing. */
TEST_F(on_tcp, a_bad_key_or_range_keeps_the_link)
{
	const struct sock *sock = &self->sock;
	struct sock other = pair_open_beside(sock);
	uint64_t link = link_identity(sock);
	struct transfer bad[] = {
		transfer_of(WRITE, 0, "!", 1),
		transfer_of(READ, 0, pages(PAGE), 1),
	};

	skip_unless_transfers(variant->transport);
	if (on(A)) {
		export_memory(sock, pages(PAGE), PAGE, 0);
	} else {
		uint64_t cookie = import_cookie(sock);

		for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
			bad[i].cookie = cookie ^ 1;
			EXPECT_REFUSAL(transfer_run(sock, bad[i]));
			bad[i].cookie = cookie;
			EXPECT_REFUSAL(transfer_run(&other, bad[i]));
			bad[i].offset = PAGE;
			EXPECT_REFUSAL(transfer_run(sock, bad[i]));
		}
	}
	meet();
	greet(sock);
	greet(&other);
	EXPECT_EQ(link, link_identity(sock));
}

#define PIECES 16
#define ALL_PIECES ((1ULL << PIECES) - 1)

/* Piece i holds pattern i, and its message is the letter 'a' + i. */
static void start_pieces(const struct sock *sock, uint64_t cookie)
{
	for (int i = 0; i < PIECES; i++) {
		char letter[2] = { 'a' + i };
		struct transfer put =
			transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, cookie,
				    pattern_pages(PIECE, i), PIECE);

		put.offset = i * PIECE;
		put.token = i;
		put.text = letter;
		must(transfer_start(sock, put));
	}
}

/* b's part. Each piece must have been written, or else have @other_status. */
static void report_pieces(const struct sock *sock, int other_status)
{
	int statuses[PIECES];

	collect_statuses(sock, statuses, PIECES);
	for (int i = 0; i < PIECES; i++)
		if (statuses[i] != RDS_RDMA_SUCCESS && statuses[i] != other_status)
			fail("piece %d has status %d", i, statuses[i]);
	say(sock, ".");
}

/* a's part. Returns the pieces whose message came, each after its data. */
static uint64_t hear_pieces(const struct sock *sock, const char *region)
{
	uint64_t heard = 0;
	char letter;

	while (must(recv(sock->fd, &letter, 1, 0)) && letter != '.') {
		int i = letter - 'a';

		if (heard >> i)
			fail("the message of piece %d is repeated or late", i);
		if (!has_pattern(region + i * PIECE, PIECE, i))
			fail("piece %d was announced but not written", i);
		heard |= 1ULL << i;
	}
	return heard;
}

TEST_F(exporting, transfers_cut_by_a_reset_each_succeed_once)
{
	const struct sock *sock = &self->sock;
	char *region = pages(PIECES * PIECE);

	skip_if_stock(A, "does not reconnect while it holds a region");
	skip_if_stock(B, "can report success and still drop the message");
	if (on(A)) {
		export_memory(sock, region, PIECES * PIECE, 0);
		EXPECT_EQ(ALL_PIECES, hear_pieces(sock, region));
	} else {
		start_pieces(sock, import_cookie(sock));
		must(reset_link(sock));
		report_pieces(sock, RDS_RDMA_SUCCESS);
	}
	greet(sock);
}

TEST_F(exporting, cancelled_transfers_are_each_reported_once)
{
	const struct sock *sock = &self->sock;
	char *region = pages(PIECES * PIECE);

	if (on(A)) {
		export_memory(sock, region, PIECES * PIECE, 0);
		hear_pieces(sock, region);
	} else {
		start_pieces(sock, import_cookie(sock));
		must(cancel_sent(sock));
		report_pieces(sock, RDS_RDMA_CANCELED);
	}
	greet(sock);
}

TEST_F(exporting, closing_in_mid_transfer_leaves_no_pin)
{
	struct sock doomed = pair_open_beside(&self->sock);
	long pinned = pinned_pages();

	if (on(A)) {
		export_memory(&doomed, pages(PIECES * PIECE), PIECES * PIECE, 0);
	} else {
		start_pieces(&doomed, import_cookie(&doomed));
		sock_close(&doomed);
		wait_until(pinned_pages() <= pinned);
	}
	meet();
	greet(&self->sock);
}

TEST_HARNESS_MAIN
