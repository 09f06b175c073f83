/* SPDX-License-Identifier: GPL-2.0 */
/* Two hosts, each a real socket and a real peer, joined by a simulated network. Nothing happens
 * but by a move, and moves are made one at a time, so a schedule of them always ends the same.
 */
#ifndef RDS_TEST_SIM_H
#define RDS_TEST_SIM_H

#include <kunit/test.h>
#include <linux/kfifo.h>

#include "test/owner.h"

#define RDS_SIM_PIECE		8	/* the payload of a frame */
#define RDS_SIM_MESSAGES	64	/* from each host, in one schedule */
/* The same in every life, as if the clock had been set back, so that numbers are reused. */
#define RDS_SIM_FIRST_NUMBER	BIT_ULL(40)

enum rds_sim_protocol {
	RDS_SIM_EXTENDED,
	RDS_SIM_BASE,
	RDS_SIM_ALTERNATING,
	RDS_SIM_EARLY_GREETING,	/* extended; as on TCP, the dialler greets unanswered */
};

enum rds_sim_kind { RDS_SIM_REQUEST, RDS_SIM_ACCEPT, RDS_SIM_READY, RDS_SIM_HANGUP, RDS_SIM_DATA };

/* As on RDMA, a handshake can be lost, but a connection's data has no gaps. */
struct rds_sim_frame {
	enum rds_sim_kind kind;
	unsigned int connection;
	unsigned int life;		/* of its sender */
	bool extended;

	u64 ack;
	bool has_map;
	struct rds_wire_map_word map;
	struct rds_record record;
	u8 payload[RDS_SIM_PIECE];
};

/* What is known to have happened to a message. */
struct rds_sim_fate {
	unsigned int sent_to;		/* the life of the receiver; 0 until transmitted */
	bool canceled;
	bool delivered;
	bool settled;
};

struct rds_sim_host {
	struct rds_sim *sim;
	struct rds_sim_host *other;
	struct rds_peer_id id;
	struct rds_peer *peer;
	unsigned int life;		/* counts its starts */
	u64 moved_at;			/* which of the first steps were its own */

	/* network.c's */
	struct rds_transport transport;
	struct list_head links;		/* those not yet closed */
	DECLARE_KFIFO(wire, struct rds_sim_frame, 16);	/* on their way to it */
	bool stalled;			/* nothing comes off that wire */

	/* promise.c's */
	struct socket *sock;
	unsigned int nr_sent;
	unsigned int next_to_arrive;	/* of those; the least that may */
	struct rds_sim_fate fates[RDS_SIM_MESSAGES];
	bool congested;
};

struct rds_sim {
	struct kunit *test;
	struct rds_sim_host hosts[2];	/* the lower address first */
	enum rds_sim_protocol protocol;
	unsigned int nr_connections;
	char schedule[64];		/* these two are for a failure to name */
	unsigned int step;
	bool failed;
};

/* A move returns false, and changes nothing, if it is not possible now. */
typedef bool (*rds_sim_move)(struct rds_sim_host *host);

/* sim.c */
int rds_sim_init(struct kunit *test);
void rds_sim_exit(struct kunit *test);
void rds_sim_begin(struct rds_sim *sim);
bool rds_sim_make(struct rds_sim_host *host, rds_sim_move move);
bool rds_sim_pass_time(struct rds_sim *sim);
bool rds_sim_step_fairly(struct rds_sim *sim, unsigned int *turn);
void rds_sim_heal(struct rds_sim *sim);
void rds_sim_end(struct rds_sim *sim);
bool rds_sim_restart(struct rds_sim_host *host);
bool rds_sim_restart_noticed(struct rds_sim_host *host);
bool rds_sim_break_both(struct rds_sim_host *host);
bool rds_sim_forget(struct rds_sim_host *host);
bool rds_sim_stall(struct rds_sim_host *host);

/* network.c */
void rds_sim_plug_in(struct rds_sim_host *host);
void rds_sim_unplug(struct rds_sim_host *host);
bool rds_sim_run_owner(struct rds_sim_host *host);
bool rds_sim_request(struct rds_sim_host *host);
bool rds_sim_transmit(struct rds_sim_host *host);
bool rds_sim_receive(struct rds_sim_host *host);
bool rds_sim_time_out(struct rds_sim_host *host);
bool rds_sim_idle(struct rds_sim_host *host);
bool rds_sim_break(struct rds_sim_host *host);
bool rds_sim_break_silently(struct rds_sim_host *host);
bool rds_sim_lose_frame(struct rds_sim_host *host);
bool rds_sim_stray_request(struct rds_sim_host *host);

/* promise.c */
__printf(3, 4) bool rds_sim_check(struct rds_sim *sim, bool holds, const char *format, ...);
int rds_sim_open_socket(struct rds_sim_host *host);
void rds_sim_clear_fates(struct rds_sim_host *host);
bool rds_sim_send(struct rds_sim_host *host);
bool rds_sim_cancel(struct rds_sim_host *host);
bool rds_sim_flip_congestion(struct rds_sim_host *host);
void rds_sim_note_transmitted(struct rds_sim_host *host, const struct rds_message *msg,
			      unsigned int life);
void rds_sim_read(struct rds_sim_host *host);
void rds_sim_check_finished(struct rds_sim_host *host);

#endif
