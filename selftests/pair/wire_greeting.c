// SPDX-License-Identifier: GPL-2.0
/* How a link of the extended protocol starts, on both transports: the greeting and its options. */
#include "lib/ext_rig.h"

#define UNKNOWN_OPTION 200

TEST_F(ext, a_link_starts_with_the_greeting_the_maps_and_the_addresses)
{
	struct ext_mock *mock = &self->mock;
	struct in6_addr own = addr_as_ipv6(self->sock.to);
	bool rdma = !over_tcp(&self->sock);
	const struct frame *record;

	ext_link_up(mock);
	if (on(A))
		return;
	EXPECT_NE(0, mock->theirs.incarnation);
	EXPECT_EQ(0, mock->theirs.your_incarnation);
	EXPECT_EQ(0, mock->theirs.delivered);
	EXPECT_EQ(0, mock->theirs.last_reply);
	EXPECT_EQ(0, mock->theirs.epoch);
	EXPECT_EQ(rdma ? 32 * KIB : 0, mock->theirs.frame_limit);
	EXPECT_NE(0, mock->theirs.token);
	EXPECT_LE(mock->theirs.channels, 16);
	EXPECT_EQ(rdma, mock->theirs.posted);

	for (int flags = 0; flags <= MAP_OF_FULL; flags++) {
		record = ext_mock_expect(mock, CONGESTION);
		EXPECT_EQ(flags, record->bytes[1]);
		EXPECT_EQ(RECORD_HEAD, record->len);
	}

	record = ext_mock_expect(mock, ADDRESSES);
	EXPECT_EQ(0, (record->len - RECORD_HEAD) % ADDRESS_LEN);
	EXPECT_EQ(0, memcmp(record->bytes + RECORD_HEAD, &own, sizeof(own)));
	EXPECT_NE(0, frame_number(record, RECORD_HEAD + ADDRESS_LEN - 1, 1) &
		     (rdma ? ADDRESS_RDMA : ADDRESS_TCP));
}

TEST_F(ext, the_next_greeting_says_what_has_arrived)
{
	struct ext_mock *mock = &self->mock;
	uint64_t incarnation;

	ext_link_up(mock);
	ext_exchange(mock);
	if (on(A))
		return;
	incarnation = mock->theirs.incarnation;
	ext_mock_relink(mock);
	EXPECT_EQ(incarnation, mock->theirs.incarnation);
	EXPECT_EQ(INCARNATION, mock->theirs.your_incarnation);
	EXPECT_EQ(mock->sent, mock->theirs.delivered);
	EXPECT_EQ(1, mock->theirs.epoch);

	/* A restart begins the next epoch, in which the sequence numbers may start over. */
	mock->ours = (struct greeting){ .incarnation = INCARNATION + 1 };
	ext_mock_relink(mock);
	mock->sent = 0;
	ext_mock_expect_nothing(mock);
	ext_mock_relink(mock);
	EXPECT_EQ(INCARNATION + 1, mock->theirs.your_incarnation);
	EXPECT_EQ(mock->sent, mock->theirs.delivered);
	EXPECT_EQ(2, mock->theirs.epoch);
}

/* Read as an option, its value would be a frame limit that is too small. */
static void add_unknown_option(struct frame *options)
{
	frame_add_number(options, UNKNOWN_OPTION, 1);
	frame_add_number(options, 6, 1);
	frame_add_number(options, OPTION_FRAME_LIMIT, 1);
	frame_add_number(options, 4, 1);
	frame_add_number(options, 1, 4);
}

TEST_F(ext, unknown_options_are_skipped)
{
	struct frame *options = frame_new();

	add_unknown_option(options);
	frame_add_number(options, UNKNOWN_OPTION + 1, 1);
	frame_add_number(options, 0, 1);
	self->mock.ours.raw_options = options;
	self->mock.ours.frame_limit = FRAME_MAX;
	ext_link_up(&self->mock);
	ext_exchange(&self->mock);
}

/* Corrupts the greeting in one way, and returns its name, or NULL after the last. */
static const char *corrupt(struct greeting *greeting, struct frame *options, int kind)
{
	switch (kind) {
	case 0:
		greeting->incarnation = 0;
		return "no incarnation";
	case 1:
		greeting->frame_limit = 16 * KIB - 1;
		return "tiny frames";
	case 2:
		add_unknown_option(options);
		greeting->frame_limit = 16 * KIB - 1;
		return "tiny frames, behind an unknown option";
	case 3:
		frame_add_number(options, UNKNOWN_OPTION, 1);
		return "an option without its size";
	case 4:
		add_unknown_option(options);
		options->len--;
		return "an unknown option that is cut short";
	case 5:
		frame_add_number(options, OPTION_TOKEN, 1);
		frame_add_number(options, 8, 1);
		frame_add_number(options, 1, 7);
		return "a token that is cut short";
	case 6:
		frame_add_number(options, OPTION_TOKEN, 1);
		frame_add_number(options, 7, 1);
		frame_add_number(options, 1, 7);
		return "a token of the wrong size";
	case 7:
		frame_add_number(options, OPTION_CHANNELS, 1);
		frame_add_number(options, 1, 1);
		frame_add_number(options, 0, 1);
		return "no channels";
	case 8:
		greeting->channels = 17;
		return "too many channels";
	}
	return NULL;
}

static void expect_bad_greeting(struct ext_mock *mock, const struct frame *record)
{
	if (on(B))
		ext_mock_connect(mock);
	ext_expect_drop(mock, record, ext_mock_open);
}

TEST_F(ext, drops_a_greeting_that_is_invalid)
{
	for (int kind = 0;; kind++) {
		struct frame *options = frame_new(), *record = frame_new();
		struct greeting greeting = { .incarnation = INCARNATION, .raw_options = options };
		const char *name = corrupt(&greeting, options, kind);

		if (!name)
			break;
		announce(name);
		add_greeting(record, greeting);
		expect_bad_greeting(&self->mock, record);
	}
	ext_link_up(&self->mock);
	ext_exchange(&self->mock);
}

TEST_F(ext, drops_a_short_greeting)
{
	struct frame *record = frame_new();

	add_greeting(record, self->mock.ours);
	record->bytes[RECORD_HEAD - 1]--;
	record->len--;
	expect_bad_greeting(&self->mock, record);
}

TEST_F(ext, drops_a_message_in_place_of_the_greeting)
{
	struct frame *record = frame_new();

	add_message(record, &self->sock, 1, 5, "early");
	expect_bad_greeting(&self->mock, record);
	if (on(A))
		EXPECT_TRUE(has_nothing(&self->sock));
}

TEST_HARNESS_MAIN
