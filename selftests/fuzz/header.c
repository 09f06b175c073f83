// SPDX-License-Identifier: GPL-2.0
/* Fuzzes the base header and its options, as RDMA and TCP parse them. A header that parses must
 * survive encoding and parsing again, except for the fields that its transport does not send.
 */
#include "lib/fuzz.h"

struct frame {
	struct rds_header header;
	u64 ack;
};

static u32 put_base(void *to, const void *what)
{
	const struct frame *frame = what;

	rds_wire_put_base(to, &frame->header, frame->ack);
	return sizeof(struct rds_wire_base);
}

static u32 put_stream(void *to, const void *header)
{
	rds_wire_put_stream(to, header);
	return sizeof(struct rds_wire_base);
}

static void check_base_round_trip(struct frame frame)
{
	struct rds_wire_base wire;
	struct frame again;

	encode_checked(put_base, &frame, &wire, sizeof(wire));
	assert(!ip_compute_csum(&wire, sizeof(wire)));
	assert(!rds_wire_get_base(&wire, sizeof(wire), &again.header, &again.ack));
	/* No message has both: a socket refuses a cookie with a transfer. */
	if (frame.header.used_key)
		frame.header.cookie = 0;
	assert(same_header(&frame.header, &again.header) && frame.ack == again.ack);
}

static void check_stream_round_trip(struct rds_header header)
{
	struct rds_wire_base wire;
	struct rds_header again;

	encode_checked(put_stream, &header, &wire, sizeof(wire));
	assert(!wire.ack && !wire.checksum);
	assert(!rds_wire_get_stream(&wire, &again));
	/* These are not sent on TCP. */
	header.cookie = 0;
	header.used_key = 0;
	header.flags &= ~RDS_FLAG_ACK_WANTED;
	assert(same_header(&header, &again));
}

/* The generation option follows the count of streams, and must change no other field. */
static void check_generation_round_trip(const struct rds_header *header, u32 generation)
{
	struct rds_header plain, again;
	struct rds_wire_base wire;

	rds_wire_put_stream(&wire, header);
	assert(!rds_wire_get_generation(&wire) && !rds_wire_get_stream(&wire, &plain));
	if (!rds_header_is_ctl(header))
		return;
	rds_wire_put_generation(&wire, generation);
	assert(rds_wire_get_generation(&wire) == generation);
	assert(!rds_wire_get_stream(&wire, &again) && same_header(&plain, &again));
}

static void check_fields(const struct rds_header *header, const u8 *data)
{
	assert(header->seq == get_unaligned_be64(data));
	assert(header->len == get_unaligned_be32(data + 16));
	assert(header->sport == get_unaligned_be16(data + 20));
	assert(header->dport == get_unaligned_be16(data + 22));
	assert(header->flags == (data[24] == RDS_FLAG_MAP ? data[24] : data[24] & RDS_BASE_FLAGS));
}

static void check_base(const u8 *data, u32 size)
{
	const struct rds_wire_base *wire = (const void *)data;
	struct frame frame;
	int err = rds_wire_get_base(data, size, &frame.header, &frame.ack);

	if (size < sizeof(*wire)) {
		assert(err == -EPROTO);
	} else if (wire->checksum && ip_compute_csum(wire, sizeof(*wire))) {
		assert(err == -EBADMSG);
	} else {
		assert(!err && frame.ack == be64_to_cpu(wire->ack));
		check_fields(&frame.header, data);
		check_base_round_trip(frame);
	}
}

static void check_stream(const u8 *data)
{
	struct rds_wire_base *wire = exact_copy(data, sizeof(*wire));
	struct rds_header header;
	int err = rds_wire_get_stream(wire, &header);

	assert(err == (be32_to_cpu(wire->len) > RDS_MAX_PAYLOAD ? -EPROTO : 0));
	if (!err) {
		check_fields(&header, data);
		check_stream_round_trip(header);
		check_generation_round_trip(&header, rds_wire_get_generation(wire));
	}
	free(wire);
}

void fuzz(const u8 *data, u32 size)
{
	check_base(data, size);
	if (size >= sizeof(struct rds_wire_base))
		check_stream(data);
}

/* Adds seeds in which more and more short options push @last towards the end of the header. */
static void add_option_lists(enum rds_wire_option last)
{
	struct rds_wire_base wire = {};

	for (u32 at = 0; at < sizeof(wire.options); at += 1 + sizeof(__be16)) {
		wire.options[at] = last;
		add_seed(&wire, sizeof(wire));
		wire.options[at] = RDS_OPTION_PATHS;
	}
}

/* Adds the options that stock 7.3 sends in a control ping, and in the message after a transfer. */
static void add_lists_of_stock(void)
{
	struct rds_wire_base ctl_ping = {
		.sport = cpu_to_be16(RDS_PORT_CTL_PING),
		.options = { RDS_OPTION_PATHS, 0, 8, RDS_OPTION_GENERATION, 1, 2, 3, 4,
			     RDS_OPTION_PORT_LANES },
	};
	struct rds_wire_base transfer = {
		.flags = 0x20,
		.options = { RDS_OPTION_USED_KEY, 1, 2, 3, 4,
			     RDS_OPTION_RDMA_BYTES, 0, 3, 3, 3, 1 },
	};
	struct rds_header header;
	u64 ack;

	assert(rds_wire_get_generation(&ctl_ping) == 0x01020304);
	assert(!rds_wire_get_base(&transfer, sizeof(transfer), &header, &ack));
	assert(header.used_key == 0x01020304 && !header.cookie && !header.flags);
	add_seed(&ctl_ping, sizeof(ctl_ping));
	add_seed(&transfer, sizeof(transfer));
}

void make_seeds(void)
{
	static const struct rds_header headers[] = {
		{ .seq = 1, .len = RDS_MAX_PAYLOAD, .sport = 4000, .dport = 4001 },
		{ .seq = 2, .cookie = 0x1122334455667788, .flags = RDS_FLAG_ACK_WANTED },
		{ .seq = 3, .used_key = 0x11223344, .flags = RDS_FLAG_FINISHED },
		{ .sport = RDS_PORT_CTL_PING },
		{ .len = RDS_MAP_BYTES, .flags = RDS_FLAG_MAP },
	};
	struct rds_wire_base wire;

	for (u32 i = 0; i < ARRAY_SIZE(headers); i++) {
		check_base_round_trip((struct frame) { headers[i], i });
		rds_wire_put_base(&wire, &headers[i], i);
		add_seed(&wire, sizeof(wire));
		/* Few mutations would pass the checksum, so add a seed without one. */
		wire.checksum = 0;
		add_seed(&wire, sizeof(wire));
		rds_wire_put_stream(&wire, &headers[i]);
		add_seed(&wire, sizeof(wire));
	}
	add_option_lists(RDS_OPTION_USED_KEY);
	add_option_lists(RDS_OPTION_COOKIE);
	add_option_lists(RDS_OPTION_GENERATION);
	add_option_lists(RDS_OPTION_PORT_LANES);
	add_lists_of_stock();
}
