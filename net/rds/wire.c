// SPDX-License-Identifier: GPL-2.0
/* Encoders and parsers for wire.h. A parser trusts nothing that it is given. */
#include <linux/export.h>

#include "wire.h"

static_assert(sizeof(struct rds_wire_base) == 48);
static_assert(offsetof(struct rds_wire_base, checksum) == 30);

/**
 * rds_wire_find_option() - find an option in a base header
 * @wire: the header as it arrived
 * @wanted: an enum rds_wire_option
 *
 * Options carry no length, so the first one of an unknown type ends the list.
 *
 * Context: Any context.
 * Return: the option's value, which lies wholly inside @wire but is not aligned; or NULL.
 */
const u8 *rds_wire_find_option(const struct rds_wire_base *wire, u8 wanted)
{
	static const u8 value_size[] = {
		[RDS_OPTION_VERSION] = 4,
		[RDS_OPTION_USED_KEY] = 4,
		[RDS_OPTION_COOKIE] = 8,
		[RDS_OPTION_RDMA_BYTES] = 8,
		[RDS_OPTION_PATHS] = 2,
		[RDS_OPTION_GENERATION] = 4,
		[RDS_OPTION_PORT_LANES] = 1,
	};
	unsigned int at = 0;

	while (at < sizeof(wire->options)) {
		u8 type = wire->options[at++];
		u8 size = type < ARRAY_SIZE(value_size) ? value_size[type] : 0;

		if (!size || at + size > sizeof(wire->options))
			break;
		if (type == wanted)
			return wire->options + at;
		at += size;
	}
	return NULL;
}
EXPORT_SYMBOL_GPL(rds_wire_find_option);

/**
 * rds_wire_get_header() - read what a base header says about its message
 * @wire: the header as it arrived
 * @header: filled in, without the flags that the base protocol does not have
 *
 * The caller checks the length and any checksum.
 *
 * Context: Any context.
 */
void rds_wire_get_header(const struct rds_wire_base *wire, struct rds_header *header)
{
	const u8 *used_key = rds_wire_find_option(wire, RDS_OPTION_USED_KEY);
	const u8 *cookie = rds_wire_find_option(wire, RDS_OPTION_COOKIE);

	*header = (struct rds_header) {
		.seq = be64_to_cpu(wire->seq),
		.len = be32_to_cpu(wire->len),
		.sport = be16_to_cpu(wire->sport),
		.dport = be16_to_cpu(wire->dport),
		.flags = wire->flags,
	};
	if (header->flags != RDS_FLAG_MAP)
		header->flags &= RDS_BASE_FLAGS;
	if (used_key)
		header->used_key = get_unaligned_be32(used_key);
	if (cookie)
		header->cookie = rds_swap_halves(get_unaligned_be64(cookie));
}
EXPORT_SYMBOL_GPL(rds_wire_get_header);
