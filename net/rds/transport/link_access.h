/* SPDX-License-Identifier: GPL-2.0 */
/* The inline functions through which a transport reads and changes the core's state of a link. The
 * opening of transport/link.h defines the contexts that they name.
 */
#ifndef RDS_TRANSPORT_LINK_ACCESS_H
#define RDS_TRANSPORT_LINK_ACCESS_H

#include "transport/link.h"

/**
 * rds_link_answered() - note that the other host has answered a step of a connection attempt
 * @link: the link
 *
 * The host evidently exists, so if the answer was slow, the owner gives the attempt more time
 * instead of starting over.
 *
 * Context: Any context.
 */
static inline void rds_link_answered(struct rds_link *link)
{
	WRITE_ONCE(link->silence.answered_at, jiffies | 1);
}

/**
 * rds_link_missing() - get how much of the current payload has yet to arrive
 * @link: the link
 *
 * Context: The link's receiver.
 * Return: the number of bytes, or 0 between messages.
 */
static inline u32 rds_link_missing(const struct rds_link *link)
{
	return link->rx.partial ? link->rx.partial->header.len - link->rx.filled : 0;
}

/**
 * rds_flag_test_and_clear() - consume a flag that another context sets
 * @flag: the flag
 *
 * If the flag was set with release semantics, whatever was written before that is visible after
 * this returns true. A flag that is clear, as it usually is, costs only a read.
 *
 * Context: Any context.
 * Return: true if the flag was set.
 */
static inline bool rds_flag_test_and_clear(atomic_t *flag)
{
	if (!atomic_read(flag))
		return false;
	return atomic_xchg(flag, 0);
}

/**
 * rds_link_schedule_update() - make an update due on a link
 * @link: the link
 * @update: the update to send
 *
 * Context: Any context. The caller kicks the link next.
 */
static inline void rds_link_schedule_update(struct rds_link *link, enum rds_update update)
{
	/* The sender that clears the bit must see the state that the update announces. */
	smp_mb__before_atomic();
	set_bit(update, &link->shared.updates);
}

/**
 * rds_link_take_update() - claim an update that is due
 * @link: the link
 * @update: the update to test for
 *
 * The caller must read the state to announce only after this call. A later change then makes the
 * update due again, so none is missed.
 *
 * Context: A sender.
 * Return: true if the update was due, and the caller has to send it.
 */
static inline bool rds_link_take_update(struct rds_link *link, enum rds_update update)
{
	if (!test_bit(update, &link->shared.updates))
		return false;
	return test_and_clear_bit(update, &link->shared.updates);
}

/**
 * rds_link_has_updates() - test whether any update is due
 * @link: the link
 *
 * On a base link only RDS_UPDATE_CONGESTED counts, because that protocol has no other update.
 *
 * Context: Any context.
 * Return: true if one is due.
 */
static inline bool rds_link_has_updates(const struct rds_link *link)
{
	unsigned long known = link->extended ? ~0UL : BIT(RDS_UPDATE_CONGESTED);

	return READ_ONCE(link->shared.updates) & known;
}

/**
 * rds_link_owes_ack() - test whether an ack would tell the other end anything new
 * @link: the link
 *
 * Such an ack may wait for a frame that is sent anyway, unless rds_link_ack_is_due().
 *
 * Context: A sender. In any other context the result is only a hint.
 * Return: true if a message or a reply has been received since the last rds_link_make_ack().
 */
static inline bool rds_link_owes_ack(const struct rds_link *link)
{
	return link->tx.ack_sent != atomic64_read(&link->rx.received) ||
	       link->tx.replied_sent != atomic64_read(&link->rx.replied);
}

/**
 * rds_link_agree_protocol() - note which protocol the other end offers
 * @link: the link
 * @extended: the other end offers the extended protocol
 *
 * The link uses the extended protocol only if both ends offer it.
 *
 * Context: Any context, before rds_link_established().
 */
static inline void rds_link_agree_protocol(struct rds_link *link, bool extended)
{
	link->extended &= extended;
}

/**
 * rds_link_is_established() - test whether frames can flow on a link
 * @link: the link
 *
 * Context: The link's receiver, or a caller that the transport has ordered after the receiver.
 * Return: true once rds_link_established() has succeeded.
 */
static inline bool rds_link_is_established(const struct rds_link *link)
{
	return link->rx.established;
}

/**
 * rds_link_is_greeted() - test whether the other end's greeting has been accepted
 * @link: the link
 *
 * Context: The link's receiver.
 * Return: true once rds_link_greeted() has succeeded.
 */
static inline bool rds_link_is_greeted(const struct rds_link *link)
{
	return link->rx.greeted;
}

/**
 * rds_link_has_failed() - test whether a link has ended
 * @link: the link
 *
 * Context: Any context.
 * Return: true after rds_link_fail(), or once the owner has begun to close its current link.
 */
static inline bool rds_link_has_failed(const struct rds_link *link)
{
	return READ_ONCE(link->shared.failed);
}

/**
 * rds_link_drain() - mark a link as one that is to be replaced
 * @link: the link
 *
 * The transport must then send no new message on the link, finish what it has begun, and call
 * rds_link_fail(). The owner calls this on a channel's current link. A transport calls it only on a
 * link that it has not offered yet.
 *
 * Context: Any context.
 */
static inline void rds_link_drain(struct rds_link *link)
{
	WRITE_ONCE(link->shared.draining, true);
}

/**
 * rds_link_is_draining() - test whether a link is to finish its work and then fail
 * @link: the link
 *
 * Context: Any context.
 * Return: true after rds_link_drain().
 */
static inline bool rds_link_is_draining(const struct rds_link *link)
{
	return READ_ONCE(link->shared.draining);
}

/**
 * rds_link_set_peer_kept() - note whether the other end still has a draining link open
 * @link: the link
 * @kept: the other end has acknowledged something that was sent after the drain began
 *
 * A host that keeps this link although it has offered another is using several at once. Each of
 * those has its own sequence numbers, so the core must not compare them to detect duplicates.
 *
 * Context: A sender.
 */
static inline void rds_link_set_peer_kept(struct rds_link *link, bool kept)
{
	link->shared.peer_kept_link = kept;
}

/**
 * rds_link_begin_nowait() - begin a batch of receives that must not sleep
 * @link: the link
 *
 * Until rds_link_end_nowait(), a call that would sleep returns -EAGAIN instead.
 *
 * Context: The link's receiver.
 */
static inline void rds_link_begin_nowait(struct rds_link *link)
{
	link->rx.delivery.nowait = true;
}

/**
 * rds_link_end_nowait() - end the batch that rds_link_begin_nowait() began
 * @link: the link
 *
 * Context: The link's receiver.
 */
static inline void rds_link_end_nowait(struct rds_link *link)
{
	link->rx.delivery.nowait = false;
}

/**
 * rds_link_is_nowait() - test whether the receiver must not sleep
 * @link: the link
 *
 * Context: The link's receiver.
 * Return: true between rds_link_begin_nowait() and rds_link_end_nowait().
 */
static inline bool rds_link_is_nowait(const struct rds_link *link)
{
	return link->rx.delivery.nowait;
}

/**
 * rds_link_set_last_chance() - note whether a message that is refused would be lost
 * @link: the link
 * @last_chance: the other end will not resend what the transport is about to pass up, as when a
 *	base link on TCP is read to its end before it is closed
 *
 * Normally a message that its socket cannot admit holds up the link. With @last_chance, a socket
 * may exceed its limit by more. A message that still does not fit is discarded, so that those
 * behind it can reach their sockets.
 *
 * Context: The link's receiver.
 */
static inline void rds_link_set_last_chance(struct rds_link *link, bool last_chance)
{
	link->rx.delivery.last_chance = last_chance;
}

/**
 * rds_link_header_begun() - note that only a part of the next header has arrived
 * @link: the link
 *
 * The time of the first such call for a header goes into its message's latency trace.
 *
 * Context: The link's receiver.
 */
static inline void rds_link_header_begun(struct rds_link *link)
{
	if (!link->rx.first_byte_at)
		link->rx.first_byte_at = ktime_get_ns();
}

/**
 * rds_link_header_done() - note that a header has been passed up
 * @link: the link
 *
 * This clears the time that rds_link_header_begun() recorded.
 *
 * Context: The link's receiver.
 */
static inline void rds_link_header_done(struct rds_link *link)
{
	link->rx.first_byte_at = 0;
}

/**
 * rds_link_partial_header() - get the header of the message being received
 * @link: the link
 *
 * Context: The link's receiver.
 * Return: the header, or NULL between messages.
 */
static inline const struct rds_header *rds_link_partial_header(const struct rds_link *link)
{
	return link->rx.partial ? &link->rx.partial->header : NULL;
}

/**
 * rds_link_last_acked() - get how far the other end has acknowledged
 * @link: the link
 *
 * Context: Any context.
 * Return: the highest sequence number that was acknowledged on this link.
 */
static inline u64 rds_link_last_acked(const struct rds_link *link)
{
	return READ_ONCE(link->locked.acked);
}

/**
 * rds_link_schedule_ack() - make an ack due, even with nothing else to send
 * @link: the link
 *
 * Context: Any context. The caller sends or kicks next.
 */
static inline void rds_link_schedule_ack(struct rds_link *link)
{
	atomic_set(&link->shared.ack_due, 1);
}

/**
 * rds_link_ack_is_due() - test whether an ack must be sent without delay
 * @link: the link
 *
 * Context: Any context.
 * Return: true from when an ack becomes due until the next rds_link_make_ack().
 */
static inline bool rds_link_ack_is_due(const struct rds_link *link)
{
	return atomic_read(&link->shared.ack_due);
}

/**
 * rds_link_take_ctl_pong() - consume the arrival of a control pong
 * @link: the link
 *
 * Context: A sender.
 * Return: true if a control pong has arrived since the last call.
 */
static inline bool rds_link_take_ctl_pong(struct rds_link *link)
{
	return rds_flag_test_and_clear(&link->rx.ctl_pong_received);
}

/**
 * rds_link_retained_memory() - get the memory used by the clones that await a control pong
 * @link: the link
 *
 * Context: A sender.
 * Return: the size in bytes.
 */
static inline size_t rds_link_retained_memory(const struct rds_link *link)
{
	return link->tx.retained_memory;
}

/**
 * rds_link_peer_generation() - get the generation of a stock peer
 * @link: the link
 *
 * Context: The link's receiver.
 * Return: the value that was last passed to rds_link_take_generation(), or 0 if none is known.
 */
static inline u32 rds_link_peer_generation(const struct rds_link *link)
{
	return link->peer_state->generation;
}

/**
 * rds_link_peer_is_restored() - test whether the peer had a link before it was last freed
 * @link: the link
 *
 * Such a peer was restored from a tombstone, which does not keep the contents of
 * rds_link_peer_priv().
 *
 * Context: Any context.
 * Return: true if it had one.
 */
static inline bool rds_link_peer_is_restored(const struct rds_link *link)
{
	return link->peer_state->restored;
}

#define RDS_PEER_PRIV_SIZE	sizeof(unsigned long)

/**
 * rds_link_peer_priv() - get the transport's private storage in the link's peer
 * @link: the link
 *
 * The storage starts as zeroes, and lasts from one link to the next. The core never reads it.
 *
 * Context: Only for a link of channel 0, in its receiver or in the dial operation.
 * Return: a pointer to RDS_PEER_PRIV_SIZE bytes.
 */
static inline void *rds_link_peer_priv(const struct rds_link *link)
{
	return &link->peer_state->priv;
}

#endif
