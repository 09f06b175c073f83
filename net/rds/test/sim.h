/* SPDX-License-Identifier: GPL-2.0 */
/* The simulator: tests of delivery in which the order of events is chosen, not left to chance.
 *
 * Exactly-once delivery goes wrong only when a link breaks at a particular moment, such as after
 * a message has arrived but before its ack has. Tests on a real network seldom hit such a moment,
 * and cannot repeat it. The simulator runs two hosts in one thread, with real sockets, peers and
 * channels, and replaces everything below them:
 *
 *                   hosts[0], "lower"                    hosts[1], "higher"
 *   application.c   sends, cancels, reads                sends, cancels, reads
 *   (real code)     sockets, peer, channels              sockets, peer, channels
 *   network.c       transmit -----> queue of frames ---> receive
 *   network.c       receive <------ queue of frames <--- transmit
 *
 * Nothing runs by itself. owner.c holds each channel's work item and timer, and a frame stays in
 * its queue, the "wire", until the test takes it off. The test drives everything by moves:
 *
 * - A move is one small action of one host on one channel: run the owner, transmit a frame, receive
 *   a frame, or let a deadline pass. Faults are moves too: break the link, lose a frame, restart.
 * - A step is a move that has been made, and a schedule is a series of steps. A schedule has the
 *   same result in every run, so a failure can be repeated from its name or seed.
 *
 * A test runs a schedule like this:
 *
 * 1. rds_sim_begin() starts both hosts, with no link between them.
 * 2. rds_sim_make() makes each move. The host then reads its sockets, and promise.c checks every
 *    message and status against its log of what was sent.
 * 3. rds_sim_end() heals the network, which means that it ends all faults and makes moves until
 *    none is left. Every message must then be complete, and effect.c checks the memory that the
 *    operations worked on.
 *
 * scenario-test.c has schedules that are written by hand, and is the place to start reading.
 * delivery-test.c generates schedules. frames.c fills and parses the frames, rdma.c plays the
 * adapters, and ports.c has the routes. Fenced READs and TCP routes are not simulated.
 *
 * The simulator has no locks, since only one move runs at a time.
 */
#ifndef RDS_TEST_SIM_H
#define RDS_TEST_SIM_H

#include <linux/kfifo.h>

#include "test/owner.h"
#include "test/sender.h"

#define RDS_SIM_PIECE		8	/* bytes of a message that fit in one frame */
#define RDS_SIM_MAX_LEN		(3 * RDS_SIM_PIECE)	/* the longest message */
#define RDS_SIM_MESSAGES	64	/* the most that a host sends in one schedule */
#define RDS_SIM_SOCKETS		2	/* on each host */
#define RDS_SIM_BUSY_PORT	9	/* a port with no socket, which a move marks as congested */
#define RDS_SIM_CHANNELS	4	/* two for messages, and the two that test routes */
#define RDS_SIM_ROUTES		(RDS_TEST_PORTS * RDS_TEST_PORTS)
#define RDS_SIM_TRACKED_STEPS	128	/* steps for which we record the host that moved */
/* A host starts at this sequence number after every restart, as if its clock had been set back.
 * That is the hard case, because the other host sees the same sequence numbers again.
 */
#define RDS_SIM_FIRST_SEQ	BIT_ULL(40)

/* The protocol that new links speak. */
enum rds_sim_protocol {
	RDS_SIM_EXTENDED,
	RDS_SIM_BASE,
	RDS_SIM_ALTERNATING,	/* extended and base, by turns */
	RDS_SIM_EARLY_GREETING,	/* extended, with the greeting in the request, as on TCP */
};

/* What a schedule exercises besides plain messages. All of these need the extended protocol.
 * With failover or spreading, each host has two RDMA ports.
 */
enum rds_sim_feature {
	RDS_SIM_OPERATIONS	= BIT(0),
	RDS_SIM_FLOW_CONTROL	= BIT(1),
	RDS_SIM_FAILOVER	= BIT(2),
	RDS_SIM_SPREADING	= BIT(3),
};

/* The kinds of frame. The first four stand for the connection manager's packets. */
enum rds_sim_kind {
	RDS_SIM_REQUEST,
	RDS_SIM_ACCEPT,
	RDS_SIM_READY,
	RDS_SIM_HANGUP,
	RDS_SIM_DATA,
	/* The adapters exchange these for a posted transfer. */
	RDS_SIM_TRANSFER,
	RDS_SIM_ANSWER,
	RDS_SIM_REFUSAL,
};

/**
 * struct rds_sim_cell - the remote memory that one socket's operations on another work on
 * @written: a WRITE fills this with its message's index plus one
 * @added: an atomic adds the bit of its message's index
 *
 * A READ fetches the whole cell, and so shows which operations ran before it.
 */
struct rds_sim_cell {
	u8 written[2 * RDS_SIM_PIECE];
	u64 added;
};

/**
 * struct rds_sim_frame - one packet on a wire
 * @kind: what the frame is for
 * @connection: identifies the pair of links that the frame travels between
 * @route: the index of the route that it takes
 * @boot: the sender's boot count
 * @extended: in a request or an accept, whether the link speaks the extended protocol
 * @ack: the ack that every data frame carries
 * @record: at most one record, in its parsed form
 * @payload: the payload of @record, or the bytes of a posted transfer
 * @updates_size: the number of bytes in @updates
 * @updates: encoded update records, with room for one of each kind
 * @handshake: a request's private data
 *
 * As on RDMA, a connection's data has no gaps: once a frame is lost, so are all later ones.
 */
struct rds_sim_frame {
	enum rds_sim_kind kind;
	unsigned int connection;
	unsigned int route;
	unsigned int boot;
	bool extended;

	struct rds_ack ack;
	struct rds_record record;
	u8 payload[sizeof(struct rds_sim_cell)];
	u32 updates_size;
	union {
		u8 updates[80];
		struct rds_handshake handshake;
	};
};

/* One host's end of a channel. Each has its own wire, so that channels can overtake each other. */
struct rds_sim_channel {
	struct rds_channel *core;
	/* These frames are on their way to this end. None arrives while the wire is stalled. */
	DECLARE_KFIFO(wire, struct rds_sim_frame, 16);
	bool stalled;
	/* The last request that was lost on the wire, which rds_sim_stray_request() can deliver
	 * late. Its connection is 0 if there is none.
	 */
	struct rds_sim_frame lost_request;
};

enum rds_sim_transfer { RDS_SIM_NO_TRANSFER, RDS_SIM_READ, RDS_SIM_WRITE };
/* The adapter and the CPU both accept a good key, only the CPU a CPU key, and neither a bad one. */
enum rds_sim_key { RDS_SIM_GOOD_KEY, RDS_SIM_CPU_KEY, RDS_SIM_BAD_KEY };

/**
 * struct rds_sim_send - what an application asks to send
 * @from: the index of the sending socket
 * @to: the index of the receiving socket, on the other host
 * @transfer: the transfer that goes with the message, if any
 * @atomic: an atomic add goes with the message
 * @key: the key that the operations use
 * @silent: the operations run, but the message is not delivered
 * @receipt: the message asks for a receipt
 * @unreported: the READ is run as if it had asked for no status, although it gets one
 *
 * All zeroes is a plain message between the two hosts' first sockets.
 */
struct rds_sim_send {
	u8 from;
	u8 to;
	enum rds_sim_transfer transfer;
	bool atomic;
	enum rds_sim_key key;
	bool silent;
	bool receipt;
	bool unreported;
};

/* The parts of a send that each get a status. */
enum rds_sim_part { RDS_SIM_OF_MESSAGE, RDS_SIM_OF_TRANSFER, RDS_SIM_OF_ATOMIC, RDS_SIM_PARTS };

/* A message's index is its position in its sender's log. */
#define RDS_SIM_TOKEN(index, part)	((index) * RDS_SIM_PARTS + (part))
#define RDS_SIM_PENDING			(-1)

/**
 * struct rds_sim_log_entry - what is known to have happened to one message
 * @send: what the application asked for
 * @restarts: how many of the other host's restarts the sender had noticed at the time
 * @sent_to: the receiver's boot count at the last transmission, or 0 before the first
 * @channel: the channel of that transmission
 * @returned: a later greeting has shown that the message did not arrive
 * @reply_forgotten: the receiver freed its peer while it may have held this message's reply
 * @canceled: the application has canceled the message
 * @delivered: the receiving application has read the message
 * @status: the status of each part, or RDS_SIM_PENDING
 */
struct rds_sim_log_entry {
	struct rds_sim_send send;
	u32 restarts;
	unsigned int sent_to;
	unsigned int channel;
	bool returned;
	bool reply_forgotten;
	bool canceled;
	bool delivered;
	int status[RDS_SIM_PARTS];
};

/* The memory of a host's applications, which fits in one page. */
struct rds_sim_memory {
	/* Each socket has a window, with a cell for each socket of the other host. */
	struct rds_sim_cell windows[RDS_SIM_SOCKETS][RDS_SIM_SOCKETS];
	/* Each message has local buffers for its operations. */
	struct {
		struct rds_sim_cell transfer;
		u64 old_value;
	} buffers[RDS_SIM_MESSAGES];
};

struct rds_sim_socket {
	struct socket *sock;
	u64 cookies[RDS_SIM_BAD_KEY];	/* the good key and the CPU key of the socket's window */
	bool full;
};

/* A host and its sockets last for the whole case. A restart replaces only its peer. */
struct rds_sim_host {
	struct rds_sim *sim;
	struct rds_sim_host *other;
	struct rds_peer_id id;
	struct rds_peer *peer;
	/* The boot count starts at 1. It tells the checks which incarnation a frame came from. */
	unsigned int boot;
	/* A bit is set for each step that this host made. */
	DECLARE_BITMAP(moved_at, RDS_SIM_TRACKED_STEPS);

	/* network.c and ports.c maintain these. */
	struct rds_transport transport;
	struct list_head links;		/* the links that are not yet closed */
	struct rds_sim_channel channels[RDS_SIM_CHANNELS];
	unsigned long ports_down;
	int address_changes;		/* the namespace's count, when we last set the addresses */

	/* application.c maintains these. */
	struct rds_sim_socket sockets[RDS_SIM_SOCKETS];
	struct page *page;
	struct rds_sim_memory *memory;
	struct rds_region region;
	bool congested;

	/* promise.c logs the messages that this host has sent. */
	unsigned int nr_sent;
	struct rds_sim_log_entry log[RDS_SIM_MESSAGES];
	/* For each sending and receiving socket, this is the lowest index that may still arrive. */
	unsigned int next_to_arrive[RDS_SIM_SOCKETS][RDS_SIM_SOCKETS];
};

/**
 * struct rds_sim - the state of one KUnit case, which may run many schedules
 * @test: the case
 * @hosts: the host with the lower address, and then the other
 * @protocol: set by the case before rds_sim_begin()
 * @features: bits of &enum rds_sim_feature, set likewise
 * @nr_channels: how many of each host's channels are in use
 * @channel: the channel on which the current move is made
 * @nr_connections: the number of requests so far, which identifies the latest
 * @silent_routes: a bit for each route that loses every frame
 * @schedule: the name of the schedule, for the report of a failure
 * @step: the number of steps so far
 * @failed: a check has failed, so the case should end
 */
struct rds_sim {
	struct kunit *test;
	struct rds_sim_host hosts[2];
	enum rds_sim_protocol protocol;
	unsigned int features;
	unsigned int nr_channels;
	unsigned int channel;
	unsigned int nr_connections;
	unsigned long silent_routes;
	char schedule[64];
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
	return RDS_PORT_CTL_PING + 1 + socket;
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
bool rds_sim_step_fairly(struct rds_sim *sim, unsigned int *cursor);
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
bool rds_sim_expire_refusal(struct rds_sim_host *host);

/* ports.c */
unsigned int rds_sim_route_index(const struct rds_sim_host *host, const struct rds_route_id *id);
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
bool rds_sim_check_message(struct rds_sim_host *sender, unsigned int index, bool holds,
			   const char *complaint);
size_t rds_sim_make_payload(u8 *payload, unsigned int index);
void rds_sim_clear_log(struct rds_sim_host *host);
unsigned int rds_sim_note_sent(struct rds_sim_host *host, const struct rds_sim_send *send);
void rds_sim_note_transmitted(struct rds_sim_host *host, const struct rds_message *msg,
			      unsigned int boot);
void rds_sim_note_greeted(struct rds_sim_host *host, unsigned int boot);
void rds_sim_note_replies_forgotten(struct rds_sim_host *host);
void rds_sim_note_status(struct rds_sim_host *host, u64 token, int status);
void rds_sim_note_arrived(struct rds_sim_host *sender, unsigned int to, const u8 *payload,
			  size_t len);
bool rds_sim_waits_for_open_port(const struct rds_sim_host *host);
void rds_sim_check_finished(struct rds_sim_host *host);

/* effect.c */
void rds_sim_check_effects(struct rds_sim_host *host);

#endif
