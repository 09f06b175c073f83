// SPDX-License-Identifier: GPL-2.0
/* Limiting the receive buffers that a link occupies at the other end.
 *
 * Each frame takes a buffer from a receive queue that other peers need too, and keeps it until the
 * link is polled there. The flow control window counts bytes, so it would let small frames take
 * every buffer of a receiver that has stalled.
 *
 * The wire has no credits, but an ack shows that the frames up to its message have been polled. So
 * no new message starts while RDS_IB_CREDITS frames are not covered by an ack. Other frames still
 * go, so a stalled link gains one keepalive for each tick.
 */
#include "ib/link.h"

/* Returns the sequence number of the latest message that had started @age frames ago. */
static u64 rds_ib_credit_seq(const struct rds_ib_credit *credit, unsigned int age)
{
	return credit->seqs[(credit->frames - age) % RDS_IB_CREDITS];
}

/* Tests whether a new message may start. A link waits only for an ack that it has asked for. When
 * that ack arrives, the receiver's kick at the end of its batch resumes sending.
 */
bool rds_ib_credit_allows_message(const struct rds_ib_link *link)
{
	const struct rds_ib_credit *credit = &link->sender.credit;
	u64 acked = rds_link_last_acked(&link->core);

	return rds_ib_credit_seq(credit, RDS_IB_CREDITS) <= acked || credit->ack_wanted <= acked;
}

/* Records that the message with @header is starting. It is made to ask for an ack if half of the
 * credits have been used since the latest message that was acknowledged or that asked for an ack.
 */
void rds_ib_credit_start_message(struct rds_ib_link *link, struct rds_header *header)
{
	struct rds_ib_credit *credit = &link->sender.credit;
	u64 covered = max(rds_link_last_acked(&link->core), credit->ack_wanted);

	/* Stock has a receive queue for each link, so it needs no protection. */
	if (!link->core.extended)
		return;
	if (rds_ib_credit_seq(credit, RDS_IB_CREDITS / 2) > covered)
		header->flags |= RDS_FLAG_ACK_WANTED;
	if (header->flags & RDS_FLAG_ACK_WANTED)
		credit->ack_wanted = header->seq;
	credit->started = header->seq;
}

void rds_ib_credit_use(struct rds_ib_credit *credit)
{
	credit->seqs[credit->frames++ % RDS_IB_CREDITS] = credit->started;
}
