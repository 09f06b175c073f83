// SPDX-License-Identifier: GPL-2.0
/* Two limits on what a flow may have in flight, besides the link's window.
 *
 * Keeping streams from delaying requests
 *
 * A stream is a flow that sends without waiting for answers, and a request is a message of any
 * other flow. Nothing can overtake a transmitted message, and a stream with a large send buffer
 * fills every queue on the path. So while other sockets send requests on a link, streams may have
 * only as much in flight as keeps the round trip short. The rest waits in their flows, where
 * requests can pass it. One ack at a time is timed. The limit falls by a quarter if that was slow,
 * and otherwise rises by a quarter if a flow has had to wait.
 *
 * The first request after a quiet second can still wait behind a whole window. The data of
 * transfers is not paced.
 *
 * Keeping a flow from flooding a socket that has little room
 *
 * A link's window describes only the sockets that it has delivered to since the previous ack, and
 * any other may have far less room. So a flow remembers the window that came with its own latest
 * ack, for the port of that message. To any other port it sends no more than a new link could.
 */
#include "channel/channel.h"

/* The bounds of the limit on streams, as a weight. */
#define RDS_PACE_MIN		SZ_128K
#define RDS_PACE_MAX		SZ_64M
/* Streams are limited for this long after a request. */
#define RDS_PACE_TIME		HZ
/* A round trip is slow if it takes more than twice the shortest one plus this. */
#define RDS_PACE_SLACK_NS	(200 * NSEC_PER_USEC)

/* Returns the weight in flight on the link at which streams have to wait. */
u32 rds_link_stream_window(const struct rds_link *link)
{
	const struct rds_pace *pace = &link->locked.pace;
	u32 window = READ_ONCE(link->locked.window);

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
	return rds_flow_is_streaming(flow) && !flow->closing &&
	       link->channel->in_flight >= rds_link_stream_window(link);
}

/* Whether @msg, the next of its flow, has to wait for an ack. It waits only if an ack has been
 * asked for, and so is sure to come. It never waits if its flow has nothing in flight, because
 * requests alone can fill the window and would starve it.
 */
bool rds_link_must_pace(struct rds_link *link, const struct rds_message *msg)
{
	lockdep_assert_held(&link->channel->lock);
	if (!link->extended || !msg->flow->nr_sequenced ||
	    link->locked.pace.ack_wanted <= link->locked.acked ||
	    !rds_flow_is_ahead(link, msg->flow, msg->header.dport))
		return false;
	link->locked.pace.has_stalled = true;
	return true;
}

/* Counts a message that is being sent. Returns true if it should ask for an ack, so that the flow's
 * window reopens in time.
 */
bool rds_flow_needs_ack(struct rds_flow *flow, const struct rds_header *header)
{
	u32 window = rds_flow_window(flow, header->dport);

	flow->unrequested = min(flow->unrequested + RDS_WEIGHT(header->len), flow->in_flight);
	return flow->unrequested >= window / 2 || flow->in_flight >= window;
}

/* Notes whether the message with @header is a request, and times its round trip if none is being
 * timed. The first messages of a stream look like requests, so a port's request is discounted once
 * that port streams.
 */
void rds_link_pace_sent(struct rds_link *link, const struct rds_flow *flow,
			const struct rds_header *header)
{
	struct rds_pace *pace = &link->locked.pace;

	if (rds_flow_is_streaming(flow)) {
		pace->stream_port = header->sport;
		if (pace->request_port == header->sport)
			pace->has_request = false;
	} else if (header->sport != pace->stream_port) {
		pace->request_port = header->sport;
		pace->has_request = true;
		pace->requested_at = jiffies;
	}
	if (!(header->flags & RDS_FLAG_ACK_WANTED))
		return;
	pace->ack_wanted = header->seq;
	if (!pace->timed_seq) {
		pace->timed_seq = header->seq;
		pace->timed_at = ktime_get_ns();
	}
}

static void rds_pace_adjust(struct rds_pace *pace, u64 round_trip)
{
	u32 limit = max_t(u32, pace->limit, RDS_PACE_MIN);

	pace->min_rtt = min_not_zero(pace->min_rtt, round_trip);
	if (round_trip > 2 * pace->min_rtt + RDS_PACE_SLACK_NS)
		pace->limit = limit - limit / 4;
	else if (pace->has_stalled)
		pace->limit = min_t(u32, limit + limit / 4, RDS_PACE_MAX);
}

/* Adjusts the limit and resumes paced flows after an ack. The receiver kicks after its batch. */
void rds_link_pace_acked(struct rds_link *link)
{
	struct rds_pace *pace = &link->locked.pace;

	lockdep_assert_held(&link->channel->lock);
	if (pace->timed_seq && pace->timed_seq <= link->locked.acked) {
		rds_pace_adjust(pace, ktime_get_ns() - pace->timed_at);
		pace->timed_seq = 0;
	}
	if (pace->has_stalled)
		rds_channel_resume_flows(link->channel, 0);
	pace->has_stalled = false;
}
