// SPDX-License-Identifier: GPL-2.0
/* The simulator's applications, which hold RDS to its promise:
 *
 * - A message arrives intact, at most once, and after all earlier ones that do.
 * - It is transmitted to only one life of its receiver.
 * - It is settled once. Then it has arrived, unless it was canceled, or was transmitted to a
 *   life that has ended.
 * - When the network works and nothing is left to do, all are settled and no port is congested.
 */
#include <linux/rds_ext.h>

#include "peer/congestion.h"
#include "socket/sock.h"
#include "test/sim.h"

#define SIM_PORT	2
#define SIM_BUSY_PORT	3	/* has no socket, and is congested at will */
#define SIM_MAX_LEN	(3 * RDS_SIM_PIECE)

/* Only the first failure is reported, since the others follow from it. */
bool rds_sim_check(struct rds_sim *sim, bool holds, const char *format, ...)
{
	va_list args;
	struct va_format what = { format, &args };

	if (holds || sim->failed)
		return holds;
	sim->failed = true;
	va_start(args, format);
	KUNIT_FAIL(sim->test, "%s, step %u: %pV", sim->schedule, sim->step, &what);
	va_end(args);
	return false;
}

static bool check_message(struct rds_sim_host *sender, unsigned int number, bool holds,
			  const char *or_else)
{
	return rds_sim_check(sender->sim, holds, "message %u of host %td %s", number,
			     sender - sender->sim->hosts, or_else);
}

/* The transport is not registered, so that no other socket can come by it. */
int rds_sim_open_socket(struct rds_sim_host *host)
{
	union rds_sockaddr name;
	int len = rds_addr_to_sockaddr(&host->id.local, SIM_PORT, &name);
	int err = sock_create_kern(&init_net, PF_RDS, SOCK_SEQPACKET, 0, &host->sock);

	if (err)
		return err;
	rds_sk(host->sock->sk)->transport = &host->transport;
	return kernel_bind(host->sock, (struct sockaddr_unsized *)&name, len);
}

void rds_sim_clear_fates(struct rds_sim_host *host)
{
	memset(host->fates, 0, sizeof(host->fates));
	host->nr_sent = 0;
	host->next_to_arrive = 0;
}

/* A payload starts with its number, and takes one to three frames. Returns its length. */
static size_t make_payload(u8 *payload, unsigned int number)
{
	size_t i, len = 1 + (11 + 13 * number) % SIM_MAX_LEN;

	for (i = 0; i < len; i++)
		payload[i] = number + 37 * i;
	return len;
}

/* Each message asks for a status, which shows when and how it was settled. */
bool rds_sim_send(struct rds_sim_host *host)
{
	struct {
		struct cmsghdr head;
		struct rds_asend_args args;
	} control = {
		{ CMSG_LEN(sizeof(control.args)), SOL_RDS, RDS_CMSG_ASYNC_SEND },
		{ .user_token = host->nr_sent, .flags = RDS_SEND_NOTIFY_ME },
	};
	union rds_sockaddr to;
	struct msghdr mh = {
		.msg_name = &to,
		.msg_namelen = rds_addr_to_sockaddr(&host->id.remote, SIM_PORT, &to),
		.msg_control = &control,
		.msg_controllen = sizeof(control),
		.msg_flags = MSG_DONTWAIT,
	};
	u8 payload[SIM_MAX_LEN];
	struct kvec vec = { payload, make_payload(payload, host->nr_sent) };
	int sent;

	if (host->nr_sent == RDS_SIM_MESSAGES)
		return false;
	sent = kernel_sendmsg(host->sock, &mh, &vec, 1, vec.iov_len);
	check_message(host, host->nr_sent++, sent == vec.iov_len, "was not accepted");
	return true;
}

bool rds_sim_cancel(struct rds_sim_host *host)
{
	struct rds_sock *rs = rds_sk(host->sock->sk);
	unsigned int i;

	if (list_empty(&rs->outbox.messages))
		return false;
	for (i = 0; i < host->nr_sent; i++)
		host->fates[i].canceled = true;
	rds_outbox_cancel(rs, NULL);
	return true;
}

bool rds_sim_flip_congestion(struct rds_sim_host *host)
{
	struct rds_home *home = rds_sk(host->sock->sk)->home;

	host->congested = !host->congested;
	rds_home_mark(home, SIM_BUSY_PORT, host->congested);
	rds_home_announce(home);
	return true;
}

void rds_sim_note_transmitted(struct rds_sim_host *host, const struct rds_message *msg,
			      unsigned int life)
{
	unsigned int number = msg->bytes[0];
	struct rds_sim_fate *fate = &host->fates[number];

	check_message(host, number, !fate->settled, "was transmitted after it was settled");
	check_message(host, number, !fate->sent_to || fate->sent_to == life,
		      "was replayed after a restart");
	fate->sent_to = life;
}

static void note_settled(struct rds_sim_host *host, unsigned int number, int status)
{
	struct rds_sim_fate *fate = &host->fates[number];

	check_message(host, number, !fate->settled, "was settled twice");
	fate->settled = true;
	if (status == RDS_RDMA_SUCCESS)
		check_message(host, number, fate->delivered, "succeeded, but has not arrived");
	else if (status == RDS_RDMA_DROPPED)
		check_message(host, number, fate->sent_to && fate->sent_to != host->other->life,
			      "was dropped, though no restart touched it");
	else
		check_message(host, number, status == RDS_RDMA_CANCELED && fate->canceled,
			      "failed for no reason");
}

static void note_arrived(struct rds_sim_host *sender, const u8 *payload, size_t len)
{
	unsigned int number = payload[0];
	u8 sent[SIM_MAX_LEN];

	if (!check_message(sender, number, number < sender->nr_sent &&
			   len == make_payload(sent, number) && !memcmp(payload, sent, len),
			   "arrived damaged"))
		return;
	check_message(sender, number, !sender->fates[number].delivered, "arrived twice");
	check_message(sender, number, number >= sender->next_to_arrive, "was overtaken");
	sender->fates[number].delivered = true;
	sender->next_to_arrive = number + 1;
}

static bool read_status(struct rds_sim_host *host)
{
	struct rds_sock *rs = rds_sk(host->sock->sk);
	struct rds_rdma_notify report;

	/* recvmsg() would give it only to a buffer in user space. */
	if (!rs->outbox.statuses.count ||
	    !rds_outbox_peek_reports(rs, &rs->outbox.statuses, &report, 1))
		return false;
	rds_outbox_consume_reports(rs, &rs->outbox.statuses, 1);
	note_settled(host, report.user_token, report.status);
	return true;
}

static bool read_message(struct rds_sim_host *host)
{
	u8 payload[SIM_MAX_LEN + 1] = {};
	struct kvec vec = { payload, sizeof(payload) };
	struct msghdr mh = {};
	int len = kernel_recvmsg(host->sock, &mh, &vec, 1, vec.iov_len, MSG_DONTWAIT);

	if (len < 0)
		return false;
	note_arrived(host->other, payload, len);
	return true;
}

/* After every move, so that a broken promise is put down to the move that broke it. */
void rds_sim_read(struct rds_sim_host *host)
{
	while (read_status(host) || read_message(host))
		;
}

void rds_sim_check_finished(struct rds_sim_host *host)
{
	struct rds_send_usage *total = &rds_sk(host->sock->sk)->sndbuf.total;
	struct rds_peer *peer = host->peer;
	unsigned int i;

	for (i = 0; i < host->nr_sent; i++)
		check_message(host, i, host->fates[i].settled, "hangs");
	rds_sim_check(host->sim, !total->payload && !total->memory && !peer->nr_messages &&
		      !peer->backlog, "a settled message is still counted");
	rds_sim_check(host->sim, !rds_peer_is_congested(peer, SIM_BUSY_PORT),
		      "a port that has cleared still seems congested");
}
