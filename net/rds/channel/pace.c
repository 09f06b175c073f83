// SPDX-License-Identifier: GPL-2.0
/* Keeping streams from delaying requests, and from flooding a reader that has little room.
 *
 * Nothing can pass a message that has been transmitted, and a stream with a large send buffer
 * fills every queue on its way. So while other sockets send requests on the link, streams may have
 * only so much in flight as leaves the round trip short. The rest waits in their flows.
 *
 * A link's window tells only of the sockets that it has fed since the previous ack, and any other
 * may have far less room. So a flow keeps the window that came with its own latest ack, for that
 * message's port. To any other port it sends no more than a new link could.
 */
#include "channel/channel.h"

#define RDS_PACE_MIN		SZ_128K
#define RDS_PACE_MAX		SZ_64M
/* Streams are limited for so long after a request. */
#define RDS_PACE_TIME		HZ
/* A round trip may take twice the shortest, and this much more. */
#define RDS_PACE_SLACK_NS	(200 * NSEC_PER_USEC)

/* The most weight that streams may have in flight now. */
u32 rds_link_stream_window(const struct rds_link *link)
{
	const struct rds_pace *pace = &link->pace;
	u32 window = READ_ONCE(link->window);

	if (!pace->has_request || jiffies - pace->requested_at > RDS_PACE_TIME)
		return window;
	return min(window, max_t(u32, pace->limit, RDS_PACE_MIN));
}

static u32 rds_flow_window(const struct rds_flow *flow, u16 port)
{
	if (flow->window && port == flow->window_port)
		return flow->window;
	return RDS_INITIAL_WINDOW;
}

static bool rds_flow_is_ahead(const struct rds_link *link, const struct rds_flow *flow, u16 port)
{
	if (flow->in_flight >= rds_flow_window(flow, port))
		return true;
	return rds_flow_streams(flow) && !flow->closing &&
	       link->channel->in_flight >= rds_link_stream_window(link);
}

/* Whether @msg, the next of its flow, has to wait. It does so only for an ack that is sure to come,
 * and never with nothing in flight, since requests alone can fill the window.
 */
bool rds_link_paces(struct rds_link *link, const struct rds_message *msg)
{
	lockdep_assert_held(&link->channel->lock);
	if (!link->extended || !msg->flow->nr_numbered || link->pace.ack_wanted <= link->acked ||
	    !rds_flow_is_ahead(link, msg->flow, msg->header.dport))
		return false;
	link->pace.has_stalled = true;
	return true;
}

/* Counts a message that is going out, and returns true if its flow's window needs an ack. */
bool rds_flow_needs_ack(struct rds_flow *flow, const struct rds_header *header)
{
	u32 window = rds_flow_window(flow, header->dport);

	flow->unrequested = min(flow->unrequested + RDS_WEIGHT(header->len), flow->in_flight);
	return flow->unrequested >= window / 2 || flow->in_flight >= window;
}

/* A message of @flow goes out with @header. Every stream begins like a request. */
void rds_link_pace_sent(struct rds_link *link, const struct rds_flow *flow,
			const struct rds_header *header)
{
	struct rds_pace *pace = &link->pace;

	if (rds_flow_streams(flow)) {
		pace->streamer = header->sport;
		pace->has_request &= pace->requester != header->sport;
	} else if (header->sport != pace->streamer) {
		pace->requester = header->sport;
		pace->has_request = true;
		pace->requested_at = jiffies;
	}
	if (!(header->flags & RDS_FLAG_ACK_WANTED))
		return;
	pace->ack_wanted = header->seq;
	if (!pace->timed) {
		pace->timed = header->seq;
		pace->timed_at = ktime_get_ns();
	}
}

static void rds_pace_adjust(struct rds_pace *pace, u64 round_trip)
{
	u32 limit = max_t(u32, pace->limit, RDS_PACE_MIN);

	pace->shortest = min_not_zero(pace->shortest, round_trip);
	if (round_trip > 2 * pace->shortest + RDS_PACE_SLACK_NS)
		pace->limit = limit - limit / 4;
	else if (pace->has_stalled)
		pace->limit = min_t(u32, limit + limit / 4, RDS_PACE_MAX);
}

/* The link's ack has advanced. The receiver kicks after its batch. */
void rds_link_pace_acked(struct rds_link *link)
{
	struct rds_pace *pace = &link->pace;

	lockdep_assert_held(&link->channel->lock);
	if (pace->timed && pace->timed <= link->acked) {
		rds_pace_adjust(pace, ktime_get_ns() - pace->timed_at);
		pace->timed = 0;
	}
	if (pace->has_stalled)
		rds_channel_resume_flows(link->channel, 0);
	pace->has_stalled = false;
}
