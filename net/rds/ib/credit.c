// SPDX-License-Identifier: GPL-2.0
/* Bounding the receive buffers that a link takes at the other end.
 *
 * Each frame takes one from a queue that other peers need too, and keeps it until the link is
 * polled there. The window counts bytes, so it would let small frames take them all from a receiver
 * that has stalled. But an ack shows that the frames up to its message have been polled. So no new
 * message starts while RDS_IB_CREDITS frames have had no such proof.
 */
#include "ib/link.h"

/* The latest message that had started by the frame that went out @age frames ago. */
static u64 rds_ib_credit_seq(const struct rds_ib_credit *credit, unsigned int age)
{
	return credit->seqs[(credit->frames - age) % RDS_IB_CREDITS];
}

/* A link waits only for an ack that it has asked for. The receiver kicks after its batch. */
bool rds_ib_credit_allows_message(const struct rds_ib_link *link)
{
	const struct rds_ib_credit *credit = &link->sender.credit;
	u64 acked = READ_ONCE(link->core.acked);

	return rds_ib_credit_seq(credit, RDS_IB_CREDITS) <= acked || credit->ack_wanted <= acked;
}

/* Has the message with @header ask for an ack, if half the credits have gone since one last did. */
void rds_ib_credit_start_message(struct rds_ib_link *link, struct rds_header *header)
{
	struct rds_ib_credit *credit = &link->sender.credit;
	u64 covered = max(READ_ONCE(link->core.acked), credit->ack_wanted);

	/* Stock has a receive queue for each link. */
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
