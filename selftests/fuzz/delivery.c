// SPDX-License-Identifier: GPL-2.0
/* Checks that correctly sent messages arrive intact, once and in order, however they are cut up.
 * Each request for a receipt must be answered, and the last maps that were sent must hold.
 *
 * The input is a plan of messages, duplicates and map changes, which lib/sender.c encodes. A plan
 * reaches messages of 1 MiB, which an input of raw bytes does not.
 */
#include "lib/sender.h"

#define MAX_STEPS	8

struct plan {
	u8 tcp;		/* bit 0 */
	struct link_setup setup;
} __packed;

enum action { SEND, SEND_TWICE, TOGGLE_PORT, NR_ACTIONS };

struct step {
	u8 action;
	u8 flags;
	u8 len_bits;
	u32 len;
	u16 sport;
	u16 dport;
	u32 used_key;
	u64 cookie;
} __packed;

struct model {
	struct sender sender;
	__le64 maps[RDS_NR_MAPS][RDS_MAP_WORDS];
	struct outcome expected;
};

/* Each payload starts at a different offset in one buffer of random bytes. */
static const u8 *payload_of(const struct rds_header *header)
{
	static u32 noise[(RDS_MAX_PAYLOAD + MAX_STEPS) / sizeof(u32)];
	static u32 filled, rng;

	while (filled < ARRAY_SIZE(noise))
		noise[filled++] = random_below(&rng, U32_MAX);
	return (const u8 *)noise + header->seq;
}

/* The base protocol does not carry all of a header. */
static void expect_message(struct model *model, struct rds_header header)
{
	if (!model->sender.extended && (model->sender.tcp || header.used_key))
		header.cookie = 0;
	if (!model->sender.extended && model->sender.tcp) {
		header.used_key = 0;
		header.flags &= ~RDS_FLAG_ACK_WANTED;
	}
	digest_add_header(&model->expected.messages, &header);
	digest_add(&model->expected.messages, payload_of(&header), header.len);
	model->expected.ack = header.seq;
}

/* Odd ports have no socket. */
static void expect_reply(struct model *model, const struct rds_header *header, bool duplicate)
{
	struct rds_header reply = { .seq = header->seq };

	if (duplicate)
		reply.flags = RDS_REPLY_DUPLICATE;
	else if (header->dport & 1)
		reply.flags = RDS_REPLY_NO_PORT;
	if (header->flags & RDS_FLAG_RECEIPT)
		digest_add_header(&model->expected.replies, &reply);
}

static void send_planned_message(struct model *model, const struct step *step, bool twice)
{
	u8 flags = RDS_BASE_FLAGS | (model->sender.extended ? RDS_FLAG_RECEIPT : 0);
	struct rds_header header = {
		.seq = model->expected.ack + 1,
		.cookie = step->cookie,
		.used_key = step->used_key,
		.len = step->len % (BIT(step->len_bits % (ilog2(RDS_MAX_PAYLOAD) + 1)) + 1),
		.sport = step->sport,
		.dport = MAX(step->dport, RDS_PORT_CTL_PING + 1),
		.flags = step->flags & flags,
	};

	send_message(&model->sender, &header, payload_of(&header));
	expect_message(model, header);
	expect_reply(model, &header, false);
	if (!twice)
		return;
	header.flags |= RDS_FLAG_RESENT;
	send_message(&model->sender, &header, payload_of(&header));
	expect_reply(model, &header, true);
}

static void take_step(struct model *model, const struct step *step)
{
	enum action action = step->action % NR_ACTIONS;

	if (action == TOGGLE_PORT) {
		enum rds_map_kind kind = model->sender.extended ? step->flags % RDS_NR_MAPS : 0;

		((u8 *)model->maps[kind])[step->dport / 8] ^= BIT(step->dport % 8);
		send_map(&model->sender, kind, model->maps[kind]);
	} else {
		send_planned_message(model, step, action == SEND_TWICE);
	}
}

static void check_arrival(struct model *model)
{
	const struct sender *sender = &model->sender;
	struct outcome outcome;

	if (sender->tcp)
		outcome = receive_stream(sender->data, sender->size, STRESS_BENIGN);
	else
		outcome = receive_frames(sender->data, sender->size, STRESS_BENIGN);

	for (int kind = 0; kind < RDS_NR_MAPS; kind++) {
		if (!bitmap_empty((const u8 *)model->maps[kind], RDS_MAP_BYTES * 8))
			digest_add(&model->expected.maps[kind], model->maps[kind], RDS_MAP_BYTES);
		assert(outcome.maps[kind] == model->expected.maps[kind]);
	}
	assert(!outcome.failed);
	assert(outcome.messages == model->expected.messages);
	assert(outcome.ack == model->expected.ack);
	assert(outcome.replies == model->expected.replies);
}

void fuzz(const u8 *data, u32 size)
{
	const struct plan *plan = (const void *)data;
	struct model model = {};
	struct link_setup setup;
	u32 nr_steps;

	if (size < sizeof(*plan))
		return;
	nr_steps = min((size - sizeof(*plan)) / sizeof(struct step), MAX_STEPS);
	setup = plan->setup;
	/* The higher channels only test routes, and carry no messages. */
	setup.channel %= RDS_MAX_CHANNELS;
	model.sender = sender_open(plan->tcp & 1, setup);
	/* The largest step adds a little over 2 MiB. */
	for (u32 i = 0; i < nr_steps && model.sender.size < RDS_MAX_PAYLOAD; i++)
		take_step(&model, (const struct step *)(plan + 1) + i);
	check_arrival(&model);
}

static void add_plan(u32 protocol, u32 len)
{
	struct {
		struct plan plan;
		struct step steps[6];
	} __packed seed = {
		{ protocol & 1, { protocol >> 1, 0, len } },
		{
			{ TOGGLE_PORT, .dport = 4000 },
			{ SEND_TWICE, RDS_FLAG_RECEIPT, .len_bits = 8, .len = 100, .cookie = 1 },
			{ TOGGLE_PORT, RDS_MAP_FULL, .dport = 4001 },
			{ TOGGLE_PORT, .dport = 65535 },
			{ TOGGLE_PORT, .dport = 4000 },
			{ SEND, .len_bits = ilog2(2 * len - 1), .len = len, .used_key = 1 },
		},
	};

	add_seed(&seed, sizeof(seed));
}

void make_seeds(void)
{
	for (u32 protocol = 0; protocol < 4; protocol++) {
		add_plan(protocol, 1);
		add_plan(protocol, RDS_BASE_FRAGMENT + 1);
		add_plan(protocol, RDS_MAX_PAYLOAD);
	}
}
