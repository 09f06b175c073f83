// SPDX-License-Identifier: GPL-2.0
/* What is sent correctly arrives intact, once and in order, however it is cut up.
 * The input is a plan, and so reaches sizes that an input of raw bytes does not.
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
	__le64 map[RDS_MAP_WORDS];
	struct outcome expected;
};

/* Each message starts elsewhere in the noise. */
static const u8 *payload_of(const struct rds_header *header)
{
	static u32 noise[(RDS_MAX_PAYLOAD + MAX_STEPS) / sizeof(u32)];
	static u32 filled, dice;

	while (filled < ARRAY_SIZE(noise))
		noise[filled++] = roll(&dice, U32_MAX);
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

static void send_planned_message(struct model *model, const struct step *step, bool twice)
{
	struct rds_header header = {
		.seq = model->expected.ack + 1,
		.cookie = step->cookie,
		.used_key = step->used_key,
		.len = step->len % (BIT(step->len_bits % (ilog2(RDS_MAX_PAYLOAD) + 1)) + 1),
		.sport = step->sport,
		.dport = MAX(step->dport, RDS_PORT_PROBE + 1),
		.flags = step->flags & RDS_BASE_FLAGS,
	};

	send_message(&model->sender, &header, payload_of(&header));
	expect_message(model, header);
	header.flags |= RDS_FLAG_RESENT;
	if (twice)
		send_message(&model->sender, &header, payload_of(&header));
}

static void take_step(struct model *model, const struct step *step)
{
	enum action action = step->action % NR_ACTIONS;

	if (action == TOGGLE_PORT) {
		((u8 *)model->map)[step->dport / 8] ^= BIT(step->dport % 8);
		send_map(&model->sender, model->map);
	} else {
		send_planned_message(model, step, action == SEND_TWICE);
	}
}

static void check_arrival(struct model *model)
{
	const struct sender *sender = &model->sender;
	struct outcome outcome = sender->tcp ? receive_stream(sender->data, sender->size, ROUGH) :
					       receive_frames(sender->data, sender->size, ROUGH);

	if (!bitmap_empty((const u8 *)model->map, RDS_MAP_BYTES * 8))
		digest_add(&model->expected.map, model->map, RDS_MAP_BYTES);
	assert(!outcome.failed);
	assert(outcome.messages == model->expected.messages);
	assert(outcome.ack == model->expected.ack);
	assert(outcome.map == model->expected.map);
}

void fuzz(const u8 *data, u32 size)
{
	const struct plan *plan = (const void *)data;
	struct model model = {};
	u32 nr_steps;

	if (size < sizeof(*plan))
		return;
	nr_steps = min((size - sizeof(*plan)) / sizeof(struct step), MAX_STEPS);
	model.sender = sender_open(plan->tcp & 1, plan->setup.extended & 1, plan->setup.dice);
	/* The largest step adds a little over 2 MiB. */
	for (u32 i = 0; i < nr_steps && model.sender.size < RDS_MAX_PAYLOAD; i++)
		take_step(&model, (const struct step *)(plan + 1) + i);
	check_arrival(&model);
}

static void add_plan(u32 protocol, u32 len)
{
	struct {
		struct plan plan;
		struct step steps[5];
	} __packed seed = {
		{ protocol & 1, { protocol >> 1, len } },
		{
			{ TOGGLE_PORT, .dport = 4000 },
			{ SEND_TWICE, .len_bits = 8, .len = 100, .cookie = 1 },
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
