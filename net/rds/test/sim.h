/* SPDX-License-Identifier: GPL-2.0 */
/* Two hosts, each with real sockets and a real peer, joined by a simulated network. Nothing happens
 * but by a move, and moves are made one at a time, so a schedule of them always ends the same.
 */
#ifndef RDS_TEST_SIM_H
#define RDS_TEST_SIM_H

#include <linux/kfifo.h>

#include "test/owner.h"
#include "test/sender.h"

#define RDS_SIM_PIECE		8	/* the payload of a frame */
#define RDS_SIM_MAX_LEN		(3 * RDS_SIM_PIECE)	/* of a message */
#define RDS_SIM_MESSAGES	64	/* from each host, in one schedule */
#define RDS_SIM_SOCKETS		2	/* on each host */
#define RDS_SIM_BUSY_PORT	9	/* has no socket, and is congested at will */
#define RDS_SIM_CHANNELS	4	/* two for messages, and the two that test routes */
#define RDS_SIM_ROUTES		(RDS_TEST_PORTS * RDS_TEST_PORTS)
#define RDS_SIM_NOTED_STEPS	128
/* The same in every life, as if the clock had been set back, so that numbers are reused. */
#define RDS_SIM_FIRST_NUMBER	BIT_ULL(40)

enum rds_sim_protocol {
	RDS_SIM_EXTENDED,
	RDS_SIM_BASE,
	RDS_SIM_ALTERNATING,
	RDS_SIM_EARLY_GREETING,	/* extended; as on TCP, the dialler greets unanswered */
};

/* These need the extended protocol. With either of the last two, each host has two ports. */
enum rds_sim_feature {
	RDS_SIM_OPERATIONS	= BIT(0),
	RDS_SIM_FLOW_CONTROL	= BIT(1),
	RDS_SIM_FAILOVER	= BIT(2),
	RDS_SIM_SPREADING	= BIT(3),
};

enum rds_sim_kind {
	RDS_SIM_REQUEST,
	RDS_SIM_ACCEPT,
	RDS_SIM_READY,
	RDS_SIM_HANGUP,
	RDS_SIM_DATA,
	/* These three are between the adapters. */
	RDS_SIM_TRANSFER,
	RDS_SIM_ANSWER,
	RDS_SIM_REFUSAL,
};

/* What the operations between two sockets work on. A READ takes all of it. */
struct rds_sim_cell {
	u8 written[2 * RDS_SIM_PIECE];	/* each byte is the latest WRITE's number plus one */
	u64 added;			/* an atomic adds the bit of its number */
};

/* As on RDMA, a handshake can be lost, but a connection's data has no gaps. */
struct rds_sim_frame {
	enum rds_sim_kind kind;
	unsigned int connection;
	unsigned int route;
	unsigned int life;		/* of its sender */
	bool extended;

	struct rds_ack ack;
	struct rds_record record;
	u8 payload[sizeof(struct rds_sim_cell)];
	u32 updates_size;
	union {
		u8 updates[80];		/* enough for one of each kind */
		struct rds_handshake handshake;
	};
};

/* A host's end of a channel. Each has its own wire, so that channels can overtake each other. */
struct rds_sim_channel {
	struct rds_channel *core;
	DECLARE_KFIFO(wire, struct rds_sim_frame, 16);	/* on their way to it */
	bool stalled;			/* nothing comes off that wire */
	struct rds_sim_frame lost_request;	/* the latest for it, unless its connection is 0 */
};

enum rds_sim_transfer { RDS_SIM_NO_TRANSFER, RDS_SIM_READ, RDS_SIM_WRITE };
enum rds_sim_key { RDS_SIM_GOOD_KEY, RDS_SIM_CPU_KEY, RDS_SIM_BAD_KEY };

/* What an application asks for. All zeroes is a plain message between the first sockets. */
struct rds_sim_send {
	u8 from;
	u8 to;
	enum rds_sim_transfer transfer;
	bool atomic;
	enum rds_sim_key key;		/* these two count only with one of those */
	bool silent;
	bool receipt;
	bool unreported;		/* its READ is run as if it had asked for no status */
};

/* The parts of a send that each get a status. */
enum rds_sim_part { RDS_SIM_OF_MESSAGE, RDS_SIM_OF_TRANSFER, RDS_SIM_OF_ATOMIC, RDS_SIM_PARTS };

#define RDS_SIM_TOKEN(number, part)	((number) * RDS_SIM_PARTS + (part))
#define RDS_SIM_PENDING			(-1)

/* What is known to have happened to a message. */
struct rds_sim_fate {
	struct rds_sim_send send;
	u32 restarts;			/* that its host had noticed when it was sent */
	unsigned int sent_to;		/* the life of the receiver; 0 until transmitted */
	unsigned int channel;		/* of that transmission */
	bool returned;			/* a greeting since then has shown it not to have arrived */
	bool reply_forgotten;
	bool canceled;
	bool delivered;
	int status[RDS_SIM_PARTS];
};

/* One page of each host. */
struct rds_sim_memory {
	struct rds_sim_cell windows[RDS_SIM_SOCKETS][RDS_SIM_SOCKETS];	/* by owner, by sender */
	struct {
		struct rds_sim_cell transfer;
		u64 old_value;
	} buffers[RDS_SIM_MESSAGES];
};

struct rds_sim_socket {
	struct socket *sock;
	u64 cookies[RDS_SIM_BAD_KEY];	/* both are for its window */
	bool full;
};

struct rds_sim_host {
	struct rds_sim *sim;
	struct rds_sim_host *other;
	struct rds_peer_id id;
	struct rds_peer *peer;
	unsigned int life;		/* counts its starts */
	DECLARE_BITMAP(moved_at, RDS_SIM_NOTED_STEPS);	/* which of the first steps were its own */

	/* network.c's and ports.c's */
	struct rds_transport transport;
	struct list_head links;		/* those not yet closed */
	struct rds_sim_channel channels[RDS_SIM_CHANNELS];
	unsigned long ports_down;
	int addresses_as_of;		/* the namespace's count of changes */

	/* application.c's */
	struct rds_sim_socket sockets[RDS_SIM_SOCKETS];
	struct page *page;
	struct rds_sim_memory *memory;
	struct rds_region region;
	bool congested;

	/* promise.c's */
	unsigned int nr_sent;
	struct rds_sim_fate fates[RDS_SIM_MESSAGES];
	unsigned int next_to_arrive[RDS_SIM_SOCKETS][RDS_SIM_SOCKETS];	/* the least that may */
};

struct rds_sim {
	struct kunit *test;
	struct rds_sim_host hosts[2];	/* the lower address first */
	enum rds_sim_protocol protocol;
	unsigned int features;
	unsigned int nr_channels;	/* of each host's, those in use */
	unsigned int channel;		/* the one of them that a move is made on */
	unsigned int nr_connections;
	unsigned long silent_routes;
	char schedule[64];		/* these two are for a failure to name */
	unsigned int step;
	bool failed;
};

static inline bool rds_sim_is_lower(const struct rds_sim_host *host)
{
	return host == host->sim->hosts;
}

static inline struct rds_sim_host *rds_sim_next_host(const struct rds_sim_host *host)
{
	return host->other > host ? host->other : NULL;
}

static inline struct rds_sim_channel *rds_sim_channel(struct rds_sim_host *host)
{
	return &host->channels[host->sim->channel];
}

static inline u16 rds_sim_port(unsigned int socket)
{
	return RDS_PORT_PROBE + 1 + socket;
}

static inline struct rds_sock *rds_sim_sock(struct rds_sim_host *host, unsigned int socket)
{
	return rds_sk(host->sockets[socket].sock->sk);
}

static inline bool rds_sim_has_operation(const struct rds_sim_send *send)
{
	return send->transfer || send->atomic;
}

/* A move returns false, and changes nothing, if it is not possible now. */
typedef bool (*rds_sim_move)(struct rds_sim_host *host);

/* sim.c */
int rds_sim_init(struct kunit *test);
void rds_sim_exit(struct kunit *test);
void rds_sim_begin(struct rds_sim *sim);
void rds_sim_count_step(struct rds_sim_host *host);
bool rds_sim_make(struct rds_sim_host *host, unsigned int channel, rds_sim_move move);
bool rds_sim_try(struct rds_sim *sim, unsigned int choice, bool may_request);
bool rds_sim_pass_time(struct rds_sim *sim);
bool rds_sim_step_fairly(struct rds_sim *sim, unsigned int *turn);
void rds_sim_serve_open_ports(struct rds_sim *sim);
void rds_sim_heal(struct rds_sim *sim);
void rds_sim_end(struct rds_sim *sim);
bool rds_sim_restart(struct rds_sim_host *host);
bool rds_sim_restart_noticed(struct rds_sim_host *host);
bool rds_sim_break_both(struct rds_sim_host *host);
bool rds_sim_forget(struct rds_sim_host *host);
bool rds_sim_stall(struct rds_sim_host *host);
bool rds_sim_crowd(struct rds_sim_host *host);

/* network.c */
void rds_sim_plug_in(struct rds_sim_host *host);
void rds_sim_unplug(struct rds_sim_host *host);
bool rds_sim_run_owner(struct rds_sim_host *host);
bool rds_sim_request(struct rds_sim_host *host);
bool rds_sim_receive(struct rds_sim_host *host);
bool rds_sim_time_out(struct rds_sim_host *host);
bool rds_sim_idle(struct rds_sim_host *host);
bool rds_sim_break(struct rds_sim_host *host);
bool rds_sim_break_silently(struct rds_sim_host *host);
bool rds_sim_lose_frame(struct rds_sim_host *host);
bool rds_sim_stray_request(struct rds_sim_host *host);

/* frames.c */
bool rds_sim_transmit(struct rds_sim_host *host);

/* rdma.c */
bool rds_sim_complete(struct rds_sim_host *host);
bool rds_sim_outlast_refusal(struct rds_sim_host *host);

/* ports.c */
unsigned int rds_sim_route_number(const struct rds_sim_host *host, const struct rds_route_id *id);
struct rds_route_id rds_sim_route_id(const struct rds_sim_host *host, unsigned int route);
bool rds_sim_route_works(const struct rds_sim *sim, unsigned int route);
void rds_sim_set_addresses(struct rds_sim_host *host);
void rds_sim_set_ports_down(struct rds_sim_host *host, unsigned long down);
void rds_sim_repair_routes(struct rds_sim *sim);

/* application.c */
int rds_sim_open_sockets(struct rds_sim_host *host);
void rds_sim_close_sockets(struct rds_sim_host *host);
bool rds_sim_submit(struct rds_sim_host *host, const struct rds_sim_send *send);
bool rds_sim_send(struct rds_sim_host *host);
bool rds_sim_cancel_socket(struct rds_sim_host *host, unsigned int socket);
bool rds_sim_cancel(struct rds_sim_host *host);
bool rds_sim_flip_congestion(struct rds_sim_host *host);
void rds_sim_set_full(struct rds_sim_host *host, unsigned int socket, bool full);
void rds_sim_read(struct rds_sim_host *host);

/* promise.c */
__printf(3, 4) bool rds_sim_check(struct rds_sim *sim, bool holds, const char *format, ...);
bool rds_sim_check_message(struct rds_sim_host *sender, unsigned int number, bool holds,
			   const char *or_else);
size_t rds_sim_make_payload(u8 *payload, unsigned int number);
void rds_sim_clear_fates(struct rds_sim_host *host);
unsigned int rds_sim_note_sent(struct rds_sim_host *host, const struct rds_sim_send *send);
void rds_sim_note_transmitted(struct rds_sim_host *host, const struct rds_message *msg,
			      unsigned int life);
void rds_sim_note_greeted(struct rds_sim_host *host, unsigned int life);
void rds_sim_note_replies_forgotten(struct rds_sim_host *host);
void rds_sim_note_status(struct rds_sim_host *host, u64 token, int status);
void rds_sim_note_arrived(struct rds_sim_host *sender, unsigned int to, const u8 *payload,
			  size_t len);
bool rds_sim_waits_for_open_port(const struct rds_sim_host *host);
void rds_sim_check_finished(struct rds_sim_host *host);

/* effect.c */
void rds_sim_check_effects(struct rds_sim_host *host);

#endif
