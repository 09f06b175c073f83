// SPDX-License-Identifier: GPL-2.0
/* A socket's lane: its TOS value, and the zone that reserves that value, if there is one.
 *
 * A socket stays on one lane, because there is no order between lanes and because its keys are
 * registered for its zone. It starts on lane 0, and may choose another once. Its first send,
 * registration or watch then fixes the lane for good. TCP has only lane 0.
 */
#include "socket/sock.h"

/* Moves the socket to lane @tos. The zones_lock is held so that nobody can add a zone for that lane
 * between the permission check and the move.
 */
static int rds_lane_enter(struct rds_sock *rs, u8 tos)
{
	struct rds_zone *zone;
	int err;

	mutex_lock(&rs->rn->zones_lock);
	zone = rds_zone_on_lane(rs->rn, tos);
	err = rds_zone_check_caller(zone);
	if (err)
		goto unlock;

	if (zone)
		refcount_inc(&zone->refs);
	WRITE_ONCE(rs->zone, zone);
	WRITE_ONCE(rs->tos, tos);
unlock:
	mutex_unlock(&rs->rn->zones_lock);
	return err;
}

/* A TCP socket ignores the TOS, as on stock. But a zone's TOS is refused, because the caller would
 * expect the zone's protection, which TCP cannot give.
 */
static int rds_lane_ignore(struct rds_sock *rs, u8 tos)
{
	int err;

	mutex_lock(&rs->rn->zones_lock);
	err = rds_zone_on_lane(rs->rn, tos) ? -EOPNOTSUPP : 0;
	mutex_unlock(&rs->rn->zones_lock);
	return err;
}

/* Handles SIOCRDSSETTOS. */
int rds_lane_choose(struct rds_sock *rs, u8 tos)
{
	int err;

	lock_sock(&rs->sk);
	if (!rs->transport || rs->transport->type == RDS_TRANS_LOOPBACK)
		err = -ENOTTY;
	else if (rs->tos || rs->lane_fixed)
		err = -EINVAL;
	else if (rs->transport->fabric)
		err = rds_lane_enter(rs, tos);
	else
		err = rds_lane_ignore(rs, tos);
	release_sock(&rs->sk);
	return err;
}

/* On return, the socket's TOS and zone will never change. May sleep, and may take lock_sock(). */
void rds_lane_fix(struct rds_sock *rs)
{
	/* Pairs with the release below. */
	if (smp_load_acquire(&rs->lane_fixed))
		return;
	lock_sock(&rs->sk);
	/* A caller that sees the lane fixed must also see the final TOS and zone. */
	smp_store_release(&rs->lane_fixed, true);
	release_sock(&rs->sk);
}

/* Drops the socket's reference to its zone at close, after its regions have been released. */
void rds_lane_leave(struct rds_sock *rs)
{
	if (rs->zone)
		refcount_dec(&rs->zone->refs);
}

/**
 * rds_lane_has_sockets() - test whether any open socket is on a lane
 * @rn: the namespace
 * @tos: the lane
 *
 * Context: May sleep. The caller holds the namespace's zones_lock, which keeps sockets from
 * choosing the lane.
 * Return: true if there is such a socket.
 */
bool rds_lane_has_sockets(struct rds_net *rn, u8 tos)
{
	struct rds_sock *rs;
	bool found = false;

	lockdep_assert_held(&rn->zones_lock);
	mutex_lock(&rn->sockets_lock);
	list_for_each_entry(rs, &rn->sockets, net_node)
		found |= rs->tos == tos;
	mutex_unlock(&rn->sockets_lock);
	return found;
}
