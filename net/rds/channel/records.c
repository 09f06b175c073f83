// SPDX-License-Identifier: GPL-2.0
/* The records of the extended protocol, on either transport: dispatching those that arrive, and
 * writing the updates that announce this host's state. record.c has the encoding.
 */
#include "peer/peer.h"

/* Starts the payload of @record, or for RDS_RECORD_MORE checks that it fits the unfinished one. */
static int rds_link_open_payload(struct rds_link *link, const struct rds_record *record)
{
	if (rds_channel_tests_routes(link->channel))
		return -EPROTO;

	switch (record->type) {
	case RDS_RECORD_MESSAGE:
		/* A silent message must have an operation or a used key, or be a port probe. */
		if ((record->header.flags & RDS_FLAG_SILENT) && !link->rx.request.count &&
		    !record->header.used_key && !rds_header_is_port_probe(&record->header))
			return -EPROTO;
		return rds_link_begin(link, &record->header);
	case RDS_RECORD_OPERATION:
		return rds_link_take_operation(link, &record->operation);
	case RDS_RECORD_REPLY:
		return rds_link_expect(link, &record->header, rds_link_take_reply);
	default:
		if (!link->rx.partial || record->size > rds_link_missing(link))
			return -EPROTO;
		return 0;
	}
}

static int rds_link_take_addresses(struct rds_link *link, const struct rds_record *record)
{
	struct rds_addresses addresses;

	rds_wire_get_addresses(record, &addresses);
	return rds_peer_set_remote_addresses(link->channel->peer, &addresses);
}

/**
 * rds_link_take_record() - pass up a record of the extended protocol
 * @link: a link that has been greeted
 * @record: the parsed record, which the caller keeps
 * @present: how many bytes of the record's payload are at its data member. The caller adds the rest
 *     with rds_link_append(), or with rds_link_room() and rds_link_filled().
 *
 * A record without a payload must be complete. An optional record of unknown type is ignored.
 *
 * Context: The link's receiver. May sleep, except in a nowait batch, which takes only messages,
 *          their continuations and acks.
 * Return: 0 on success. -EAGAIN if nothing has changed and the call may be repeated, by a worker if
 *         this was a nowait batch. After any other error, such as -EPROTO or -ENOMEM, the transport
 *         must fail the link and pass up nothing more.
 */
int rds_link_take_record(struct rds_link *link, const struct rds_record *record,
			 u32 present)
{
	int err;

	if (link->rx.delivery.nowait && record->type != RDS_RECORD_MESSAGE &&
	    record->type != RDS_RECORD_MORE && record->type != RDS_RECORD_ACK)
		return -EAGAIN;

	switch (record->type) {
	case RDS_RECORD_MESSAGE:
	case RDS_RECORD_OPERATION:
	case RDS_RECORD_REPLY:
	case RDS_RECORD_MORE:
		err = rds_link_open_payload(link, record);
		if (err || !link->rx.partial)
			return err;
		return rds_link_append(link, record->data, present);
	case RDS_RECORD_ACK:
		return rds_link_take_ack(link, &record->ack);
	case RDS_RECORD_CONGESTION:
		if (rds_channel_tests_routes(link->channel))
			return -EPROTO;
		return rds_channel_set_map_words(link->channel, record->map, record->data,
						 record->size / sizeof(struct rds_wire_map_word));
	case RDS_RECORD_ADDRESSES:
		return rds_link_take_addresses(link, record);
	case RDS_RECORD_GOODBYE:
		rds_link_take_goodbye(link);
		return 0;
	case RDS_RECORD_GREETING:
		return -EPROTO;
	default:
		return 0;
	}
}
EXPORT_SYMBOL_GPL(rds_link_take_record);

/**
 * rds_link_put_update() - write the next update record that is due
 * @link: an extended link
 * @to: a buffer of at least RDS_CONGESTION_MAX bytes
 *
 * The update counts as sent from here on. Each record has the whole of its map or list as it is
 * now, so changes merge, and none can be lost or reordered.
 *
 * Context: A sender. Does not sleep.
 * Return: the size of the record, or 0 if none is due.
 */
u32 rds_link_put_update(struct rds_link *link, void *to)
{
	struct rds_peer *peer = link->channel->peer;
	struct rds_addresses addresses;

	if (rds_link_take_update(link, RDS_UPDATE_CONGESTED))
		return rds_wire_put_congestion(to, RDS_MAP_CONGESTED,
					       peer->laddr->maps[RDS_MAP_CONGESTED]);
	if (rds_link_take_update(link, RDS_UPDATE_FULL))
		return rds_wire_put_congestion(to, RDS_MAP_FULL, peer->laddr->maps[RDS_MAP_FULL]);
	if (rds_link_take_update(link, RDS_UPDATE_ADDRESSES)) {
		rds_peer_local_addresses(peer, &addresses);
		WRITE_ONCE(link->tx.addresses_sent, rds_addresses_hash(&addresses));
		return rds_wire_put_addresses(to, &addresses);
	}
	if (rds_link_take_update(link, RDS_UPDATE_GOODBYE))
		return rds_wire_put_goodbye(to);
	return 0;
}
EXPORT_SYMBOL_GPL(rds_link_put_update);
