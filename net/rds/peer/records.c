// SPDX-License-Identifier: GPL-2.0
/* What each record of the extended protocol does, on either transport. */
#include "peer/congestion.h"
#include "peer/peer.h"

/* Starts what the record's payload goes into, if it has one of its own. */
static int rds_link_open_payload(struct rds_link *link, const struct rds_record *record)
{
	switch (record->type) {
	case RDS_RECORD_MESSAGE:
		if ((record->header.flags & RDS_FLAG_SILENT) && !link->request.count &&
		    !rds_header_is_knock(&record->header))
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

/* For any record after the greeting. The first @present bytes of its payload are
 * at @record->data; the caller adds the others.
 */
int rds_link_take_record(struct rds_link *link, const struct rds_record *record,
			 u32 present)
{
	int err;

	switch (record->type) {
	case RDS_RECORD_MESSAGE:
	case RDS_RECORD_OPERATION:
	case RDS_RECORD_REPLY:
	case RDS_RECORD_MORE:
		err = rds_link_open_payload(link, record);
		if (err || !link->partial)
			return err;
		return rds_link_append(link, record->data, present);
	case RDS_RECORD_INQUIRY:
		return rds_link_answer_inquiry(link, record);
	case RDS_RECORD_ACK:
		return rds_link_acked(link, record->ack);
	case RDS_RECORD_CONGESTION:
		return rds_peer_set_map_words(link->peer, record->data,
					      record->size / sizeof(struct rds_wire_map_word));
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
