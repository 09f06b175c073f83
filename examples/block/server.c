// SPDX-License-Identifier: MIT
/*
 * block-server ADDRESS PORT FILE
 *
 * The server keeps nothing about a client beyond the transfers under way. It drops a reply that it
 * cannot send at once, since the client asks again after its deadline. So it never waits for a
 * client, except in a cancel.
 */
#include "common.h"
#include "disk.h"

#define JOBS		64
#define JOB_TIMEOUT_MS	2000

/* A job is a request whose transfer is under way. The kernel uses @buffer until the completion. */
struct job {
	bool busy;
	int64_t started;
	union rds_address client;
	struct request request;
	struct block_buffer buffer;
};

struct server {
	int fd;
	int disk;
	struct job jobs[JOBS];	/* a job's token is its index plus 1 */
};

static void answer(struct server *server, const union rds_address *client,
		   const struct request *request, int result, uint64_t version)
{
	struct reply reply = { request->id, htobe64(version), htobe64(result) };

	rds_send(server->fd, client, &reply, sizeof(reply), NULL, MSG_DONTWAIT);
}

/*
 * Transfers to a host that has gone would wait for ever. So when there is no free job, old
 * ones are cancelled; their completions then free them for the next request. A cancel
 * blocks for about a second if a stalled link still holds the buffer.
 */
static struct job *find_free_job(struct server *server)
{
	struct job *job;

	for (job = server->jobs; job < server->jobs + JOBS; job++)
		if (!job->busy)
			return job;
	for (job = server->jobs; job < server->jobs + JOBS; job++)
		if (now_ms() - job->started > JOB_TIMEOUT_MS)
			rds_cancel_to(server->fd, &job->client);
	return NULL;
}

/*
 * Every transfer goes with a message. The message of an RDMA WRITE arrives after the data, so it
 * can be the answer. The message of an RDMA READ does not tell the client that we have the data,
 * let alone that it is stored: only our completion says whether the READ has succeeded.
 */
static int start_transfer(struct server *server, struct job *job, uint64_t cookie)
{
	struct rds_transfer transfer = {
		.cookie = cookie,
		.local = &job->buffer,
		.length = sizeof(job->buffer),
		.token = job - server->jobs + 1,
	};
	struct rds_extras extras = { .transfer = &transfer };
	struct reply reply = { .id = job->request.id, .result = htobe64(BLOCK_DONE) };
	uint32_t block = be32toh(job->request.block);

	if (be32toh(job->request.op) == BLOCK_WRITE) {
		/* The answer must wait for the disk, so this message is empty. */
		transfer.op = RDS_OP_READ;
		return rds_send(server->fd, &job->client, NULL, 0, &extras, MSG_DONTWAIT);
	}
	transfer.op = RDS_OP_WRITE;
	reply.version = htobe64(disk_read(server->disk, block, job->buffer.data));
	return rds_send(server->fd, &job->client, &reply, sizeof(reply), &extras, MSG_DONTWAIT);
}

static bool is_valid(const struct request *request)
{
	uint32_t op = be32toh(request->op);

	return (op == BLOCK_READ || op == BLOCK_WRITE) && be32toh(request->block) < BLOCKS;
}

static void on_request(struct server *server, const struct rds_message_event *message)
{
	const struct request *request = message->data;
	struct job *job;

	if (message->full_length != sizeof(*request))
		return;
	if (!message->cookie || !is_valid(request)) {
		answer(server, &message->from, request, BLOCK_INVALID, 0);
		return;
	}
	job = find_free_job(server);
	if (job) {
		job->started = now_ms();
		job->client = message->from;
		job->request = *request;
		job->busy = !start_transfer(server, job, message->cookie);
	}
	if (!job || !job->busy)
		answer(server, &message->from, request, BLOCK_AGAIN, 0);
}

/* The version is checked only now, since another write may have overtaken this one. */
static void commit(struct server *server, const struct job *job)
{
	uint32_t block = be32toh(job->request.block);
	uint64_t version = disk_version(server->disk, block);
	int result = BLOCK_STALE;

	if (version == be64toh(job->request.version)) {
		disk_write(server->disk, block, ++version, job->buffer.data);
		result = BLOCK_DONE;
	}
	answer(server, &job->client, &job->request, result, version);
}

static void on_completion(struct server *server, const struct rds_completion_event *completion)
{
	struct job *job = &server->jobs[completion->token - 1];

	job->busy = false;
	if (completion->status == RDS_RDMA_SUCCESS) {
		if (be32toh(job->request.op) == BLOCK_WRITE)
			commit(server, job);
		return;
	}
	/*
	 * The client died or revoked its window, or the link broke. The buffer may hold only part
	 * of the block, so it is not stored.
	 */
	warnx("block %u: %s", be32toh(job->request.block), rds_strstatus(completion->status));
	if (completion->status != RDS_RDMA_CANCELED)
		answer(server, &job->client, &job->request, BLOCK_AGAIN, 0);
}

int main(int argc, char **argv)
{
	static struct server server;
	const struct rds_event *event;
	struct rds_inbox *inbox;

	if (argc != 4)
		errx(2, "usage: block-server ADDRESS PORT FILE");
	server.fd = rds_open(argv[1], parse_number(argv[2], UINT16_MAX), NULL);
	if (server.fd < 0)
		die(argv[1]);
	server.disk = disk_open(argv[3]);
	inbox = rds_inbox_new(server.fd, sizeof(struct request), 16);
	if (!inbox)
		die("inbox");
	warnx("serving over %s", rds_transport_name(rds_get_transport(server.fd)));

	for (;;) {
		event = rds_next_event(inbox, 0);
		if (!event && errno != EINTR)
			die("receive");
		if (event && event->type == RDS_EVENT_MESSAGE)
			on_request(&server, &event->message);
		if (event && event->type == RDS_EVENT_COMPLETION)
			on_completion(&server, &event->completion);
	}
}
