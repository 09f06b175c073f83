// SPDX-License-Identifier: GPL-2.0
/*
 * What a does on the next link about messages, operations and replies that the last one left in
 * doubt. The mock never sends again by itself, and its greeting says what the case wants.
 */
#include "lib/atomic.h"
#include "lib/ext_rig.h"
#include "lib/report.h"

#define COOKIE 0x1238abcdef01
#define ADDEND 77
#define OLD_VALUE 0x0102030405060708

/* The mock adds 1 to a's word with a silent message. Returns the reply that this should get. */
static struct reply add_one(struct ext_mock *mock, uint64_t cookie, uint64_t old)
{
	struct frame *records = frame_new();

	add_fetch_add(records, cookie, 1);
	add_empty_message(records, mock->sock, ++mock->sent, FLAG_SILENT);
	ext_mock_send(mock, records);
	return (struct reply){ .sequence = mock->sent, .old = old };
}

static uint64_t share_word(struct ext_mock *mock, uint64_t *word)
{
	*word = OLD_VALUE;
	ext_link_up(mock);
	return on(A) ? export_memory(mock->sock, word, sizeof(*word), 0) : learn();
}

static void acknowledge_reply(struct ext_mock *mock, struct reply reply)
{
	mock->ack.reply = reply.sequence;
	ext_mock_ack(mock, 0);
	ext_mock_expect_nothing(mock);
}

TEST_F(ext, a_reply_goes_again_on_each_link_until_it_is_acknowledged)
{
	struct ext_mock *mock = &self->mock;
	uint64_t *word = words(1), cookie = share_word(mock, word);
	struct reply first, second;

	if (on(A)) {
		meet();
		EXPECT_EQ(OLD_VALUE + 2, *word);
		return;
	}
	first = add_one(mock, cookie, OLD_VALUE);
	second = add_one(mock, cookie, OLD_VALUE + 1);
	ext_mock_expect_reply(mock, first);
	ext_mock_expect_reply(mock, second);

	ext_mock_relink(mock);
	EXPECT_EQ(second.sequence, mock->theirs.delivered);
	EXPECT_EQ(second.sequence, mock->theirs.last_reply);
	ext_mock_expect_reply(mock, first);
	ext_mock_expect_reply(mock, second);
	acknowledge_reply(mock, first);

	ext_mock_relink(mock);
	EXPECT_EQ(second.sequence, mock->theirs.last_reply);
	ext_mock_expect_reply(mock, second);
	acknowledge_reply(mock, second);

	ext_mock_relink(mock);
	EXPECT_EQ(0, mock->theirs.last_reply);
	ext_mock_expect_nothing(mock);
	meet();
}

TEST_F(ext, a_saved_reply_has_what_was_read_at_the_time)
{
	struct ext_mock *mock = &self->mock;
	struct reply reply = { .sequence = 1, .data = "before" };
	struct frame *records = frame_new();
	uint64_t *word = words(1), cookie = share_word(mock, word);

	memcpy(word, "before", 6);
	meet();
	if (on(B)) {
		add_transfer(records, OP_READ, cookie, 6, "");
		add_empty_message(records, &self->sock, reply.sequence, FLAG_SILENT);
		ext_mock_send(mock, records);
		ext_mock_expect_reply(mock, reply);
	}
	meet();
	memcpy(word, "later.", 6);
	meet();
	if (on(B)) {
		mock->sent = reply.sequence;
		ext_mock_relink(mock);
		ext_mock_expect_reply(mock, reply);
		acknowledge_reply(mock, reply);
	}
}

TEST_F(ext, a_new_incarnation_gets_no_saved_reply)
{
	struct ext_mock *mock = &self->mock;
	uint64_t cookie = share_word(mock, words(1));

	if (on(A))
		return;
	ext_mock_expect_reply(mock, add_one(mock, cookie, OLD_VALUE));
	mock->ours = (struct greeting){ .incarnation = INCARNATION + 1 };
	ext_mock_relink(mock);
	ext_mock_expect_nothing(mock);
}

TEST_F(ext, only_what_was_not_delivered_goes_again_with_a_higher_sequence_number)
{
	struct ext_mock *mock = &self->mock;
	struct header lost, again;

	ext_link_up(mock);
	if (on(A)) {
		must(send_reported(&self->sock, "delivered", 1));
		meet();
		must(send_reported(&self->sock, "lost", 2));
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->sock, 1));
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->sock, 2));
		return;
	}
	mock->ours.delivered = ext_mock_hear(mock, "delivered").sequence;
	meet();
	lost = ext_mock_hear(mock, "lost");

	ext_mock_relink(mock);
	again = ext_mock_hear(mock, "lost");
	EXPECT_GT(again.sequence, lost.sequence);
	EXPECT_EQ(0, again.flags & FLAG_RETRANSMITTED);
	ext_mock_ack(mock, again.sequence);
	ext_mock_expect_nothing(mock);
}

static void start_atomic(const struct sock *sock, uint64_t *old, uint64_t token)
{
	struct atomic add = atomic_add(COOKIE, old, ADDEND);

	add.args.flags = RDS_RDMA_NOTIFY_ME;
	add.args.user_token = token;
	must(atomic_start(sock, add));
}

/* Returns the sequence number of its message. */
static uint64_t expect_atomic(struct ext_mock *mock)
{
	struct frame *expected = frame_new();

	add_fetch_add(expected, COOKIE, ADDEND);
	frame_expect_start(ext_mock_expect(mock, OPERATION), expected, "the atomic");
	return ext_mock_hear(mock, "done").sequence;
}

TEST_F(ext, an_atomic_that_was_not_delivered_goes_again)
{
	struct ext_mock *mock = &self->mock;
	uint64_t *old = words(1), lost, again;

	ext_link_up(mock);
	if (on(A)) {
		start_atomic(&self->sock, old, 1);
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->sock, 1));
		EXPECT_EQ(OLD_VALUE, *old);
		return;
	}
	lost = expect_atomic(mock);
	ext_mock_relink(mock);
	again = expect_atomic(mock);
	EXPECT_GT(again, lost);
	ext_mock_reply(mock, (struct reply){ .sequence = again, .old = OLD_VALUE });
}

TEST_F(ext, an_atomic_that_was_delivered_waits_for_its_saved_reply_and_so_does_the_next)
{
	struct ext_mock *mock = &self->mock;
	uint64_t *old = words(2), first, second;

	ext_link_up(mock);
	if (on(A)) {
		start_atomic(&self->sock, &old[0], 1);
		meet();
		start_atomic(&self->sock, &old[1], 2);
		meet();
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->sock, 1));
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->sock, 2));
		EXPECT_EQ(OLD_VALUE, old[0]);
		EXPECT_EQ(OLD_VALUE + ADDEND, old[1]);
		return;
	}
	first = expect_atomic(mock);
	mock->ours.delivered = first;
	mock->ours.last_reply = first;
	ext_mock_relink(mock);
	ext_mock_expect_nothing(mock);
	meet();
	meet();
	ext_mock_expect_nothing(mock);

	ext_mock_reply(mock, (struct reply){ .sequence = first, .old = OLD_VALUE });
	second = expect_atomic(mock);
	ext_mock_reply(mock, (struct reply){ .sequence = second, .old = OLD_VALUE + ADDEND });
}

TEST_F(ext, a_saved_reply_that_has_come_before_is_acknowledged_and_ignored)
{
	struct ext_mock *mock = &self->mock;
	struct reply reply = { .old = OLD_VALUE };
	uint64_t *old = words(1);

	ext_link_up(mock);
	if (on(A)) {
		start_atomic(&self->sock, old, 1);
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->sock, 1));
		*old = 0;
		meet();
	} else {
		reply.sequence = expect_atomic(mock);
		ext_mock_reply(mock, reply);
		meet();
		mock->ours.delivered = reply.sequence;
		mock->ours.last_reply = reply.sequence;
		ext_mock_relink(mock);
		ext_mock_reply(mock, reply);
		ext_mock_expect_nothing(mock);
		EXPECT_EQ(reply.sequence, mock->their_ack.reply);
	}
	meet();
	ext_exchange(mock);
	EXPECT_EQ(0, *old);
}

TEST_F(ext, a_receipt_comes_on_the_next_link)
{
	struct ext_mock *mock = &self->mock;
	struct reply receipt = { .flags = REPLY_NO_PORT };

	ext_link_up(mock);
	if (on(A)) {
		EXPECT_EQ(RDS_RDMA_NO_PORT, delivery_of(&self->sock, "tracked"));
		return;
	}
	receipt.sequence = ext_mock_hear(mock, "tracked").sequence;
	mock->ours.delivered = receipt.sequence;
	mock->ours.last_reply = receipt.sequence;
	ext_mock_relink(mock);
	ext_mock_reply(mock, receipt);
}

/*
 * The mock greets as a host that has had a base link with a's address meanwhile, and that has
 * met a again since then if @met_again. Its delivered number then says nothing of the first link.
 */
static void change_epoch(struct ext_mock *mock, bool met_again)
{
	mock->ours.delivered = 0;
	mock->ours.epoch += met_again ? 2 : 1;
	if (!met_again)
		mock->ours.your_incarnation = 0;
	ext_mock_relink(mock);
}

TEST_F(ext, in_another_epoch_a_message_keeps_its_sequence_number_and_is_flagged)
{
	struct ext_mock *mock = &self->mock;
	struct header first, again;

	ext_link_up(mock);
	if (on(A)) {
		must(send_reported(&self->sock, "in doubt", 1));
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->sock, 1));
		return;
	}
	first = ext_mock_hear(mock, "in doubt");
	EXPECT_EQ(0, first.flags & FLAG_RETRANSMITTED);
	for (int met_again = 0; met_again <= 1; met_again++) {
		change_epoch(mock, met_again);
		again = ext_mock_hear(mock, "in doubt");
		EXPECT_EQ(first.sequence, again.sequence);
		EXPECT_NE(0, again.flags & FLAG_RETRANSMITTED);
	}
	ext_mock_ack(mock, first.sequence);
}

TEST_F(ext, in_another_epoch_an_operation_is_dropped)
{
	struct ext_mock *mock = &self->mock;
	uint64_t *old = words(1);

	ext_link_up(mock);
	for (int met_again = 0; met_again <= 1; met_again++) {
		if (on(A)) {
			start_atomic(&self->sock, old, 1);
			EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(&self->sock, 1));
		} else {
			expect_atomic(mock);
			change_epoch(mock, met_again);
			ext_mock_expect_nothing(mock);
		}
		meet();
	}
	ext_exchange(mock);
}

TEST_F(ext_rdma, a_write_that_has_completed_is_not_repeated_with_its_message)
{
	struct ext_mock *mock = &self->mock;
	char *page = pages(PAGE);
	uint64_t cookie;

	mock->ours.posted = true;
	ext_link_up(mock);
	if (on(A)) {
		memcpy(page, "written", 7);
		EXPECT_EQ(RDS_RDMA_SUCCESS,
			  transfer_run(&self->sock, transfer_of(WRITE, learn(), page, 7)));
		meet();
		return;
	}
	cookie = mock_export(&self->rdma, page);
	tell(cookie);
	ext_mock_hear(mock, "done");
	EXPECT_STREQ("written", page);

	meet();
	memset(page, 0, PAGE);

	/* The greeting says that the message has not arrived. */
	ext_mock_relink(mock);
	ext_mock_hear(mock, "done");
	EXPECT_STREQ("", page);
}

TEST_HARNESS_MAIN
