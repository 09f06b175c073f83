// SPDX-License-Identifier: GPL-2.0
/* What each record of the extended protocol does, on either transport; and the writing of those
 * that say how things stand.
 */
#include "peer/peer.h"

/* Starts what the record's payload goes into, if it has one of its own. */
static int rds_link_open_payload(struct rds_link *link, const struct rds_record *record)
{
	if (rds_channel_tests_routes(link->channel))
		return -EPROTO;

	switch (record->type) {
	case RDS_RECORD_MESSAGE:
		if ((record->header.flags & RDS_FLAG_SILENT) && !link->request.count &&
		    !record->header.used_key && !rds_header_is_knock(&record->header))
			return -EPROTO;
		return rds_link_begin(link, &record->header);
	case RDS_RECORD_OPERATION:
		return rds_link_take_operation(link, &record->operation);
	case RDS_RECORD_REPLY:
		return rds_link_expect(link, &record->header, rds_link_take_reply);
	default:
		return link->partial && record->size <= rds_link_missing(link) ? 0 : -EPROTO;
	}
}

static int rds_link_take_addresses(struct rds_link *link, const struct rds_record *record)
{
	struct rds_addresses addresses;

	rds_wire_get_addresses(record, &addresses);
	return rds_peer_set_remote_addresses(link->channel->peer, &addresses);
}

/* For any record after the greeting. The first @present bytes of its payload are
 * at @record->data; the caller adds the others.
 */
int rds_link_take_record(struct rds_link *link, const struct rds_record *record,
			 u32 present)
{
	int err;

	if (link->delivery.nowait && record->type != RDS_RECORD_MESSAGE &&
	    record->type != RDS_RECORD_MORE && record->type != RDS_RECORD_ACK)
		return -EAGAIN;

	switch (record->type) {
	case RDS_RECORD_MESSAGE:
	case RDS_RECORD_OPERATION:
	case RDS_RECORD_REPLY:
	case RDS_RECORD_MORE:
		err = rds_link_open_payload(link, record);
		if (err || !link->partial)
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

/* Writes the next record of enum rds_update that is due, in at most RDS_CONGESTION_MAX bytes.
 * Returns its size, or 0 if there is none.
 *
 * Each states the whole of its subject as it is now. So changes merge, and none can be lost or
 * reordered.
 */
u32 rds_link_put_update(struct rds_link *link, void *to)
{
	struct rds_peer *peer = link->channel->peer;
	struct rds_addresses addresses;

	if (rds_link_lower(link, RDS_UPDATE_CONGESTED))
		return rds_wire_put_congestion(to, RDS_MAP_CONGESTED,
					       peer->home->maps[RDS_MAP_CONGESTED]);
	if (rds_link_lower(link, RDS_UPDATE_FULL))
		return rds_wire_put_congestion(to, RDS_MAP_FULL, peer->home->maps[RDS_MAP_FULL]);
	if (rds_link_lower(link, RDS_UPDATE_ADDRESSES)) {
		rds_peer_local_addresses(peer, &addresses);
		WRITE_ONCE(link->addresses_sent, rds_addresses_hash(&addresses));
		return rds_wire_put_addresses(to, &addresses);
	}
	return rds_link_lower(link, RDS_UPDATE_GOODBYE) ? rds_wire_put_goodbye(to) : 0;
}
EXPORT_SYMBOL_GPL(rds_link_put_update);
