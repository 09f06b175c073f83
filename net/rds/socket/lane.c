// SPDX-License-Identifier: GPL-2.0
/* A socket's lane: its TOS, and the zone that goes with that. It keeps to one, since there
 * is no order between lanes, and its keys are made for its zone. TCP has only lane 0.
 */
#include "socket/sock.h"

/* Under rn->zones_lock, so that a zone is never added over a socket. */
static int rds_lane_enter(struct rds_sock *rs, u8 tos)
{
	struct rds_zone *zone;
	int err;

	mutex_lock(&rs->rn->zones_lock);
	zone = rds_zone_on_lane(rs->rn, tos);
	err = rds_zone_check_caller(zone);
	if (!err) {
		if (zone)
			refcount_inc(&zone->refs);
		WRITE_ONCE(rs->zone, zone);
		WRITE_ONCE(rs->tos, tos);
	}
	mutex_unlock(&rs->rn->zones_lock);
	return err;
}

/* Any other TOS is ignored, as by stock. But a zone's promises protection, which TCP lacks. */
static int rds_lane_ignore(struct rds_sock *rs, u8 tos)
{
	int err;

	mutex_lock(&rs->rn->zones_lock);
	err = rds_zone_on_lane(rs->rn, tos) ? -EOPNOTSUPP : 0;
	mutex_unlock(&rs->rn->zones_lock);
	return err;
}

int rds_lane_choose(struct rds_sock *rs, u8 tos)
{
	int err;

	lock_sock(&rs->sk);
	if (!rs->transport || rs->transport->type == RDS_TRANS_LOOPBACK)
		err = -ENOTTY;
	else if (rs->tos || rs->lane_fixed)
		err = -EINVAL;
	else if (rs->transport->type == RDS_TRANS_IB)
		err = rds_lane_enter(rs, tos);
	else
		err = rds_lane_ignore(rs, tos);
	release_sock(&rs->sk);
	return err;
}

/* On return, the socket's @tos and @zone will never change. */
void rds_lane_fix(struct rds_sock *rs)
{
	/* Pairs with the release below. */
	if (smp_load_acquire(&rs->lane_fixed))
		return;
	lock_sock(&rs->sk);
	/* Whoever sees it fixed also sees what it was fixed at. */
	smp_store_release(&rs->lane_fixed, true);
	release_sock(&rs->sk);
}

/* The socket has let go of its regions. */
void rds_lane_leave(struct rds_sock *rs)
{
	if (rs->zone)
		refcount_dec(&rs->zone->refs);
}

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
